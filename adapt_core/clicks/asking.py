"""Choosing the points whose answers would teach the probe most."""

import numpy as np
import torch
from torch import Tensor

CANDIDATES_PER_FRAME = 2000
DOUBTFUL_SHARE = 0.05


def candidate_places(
    rng: np.random.Generator, body: np.ndarray | None = None, count: int = CANDIDATES_PER_FRAME
) -> Tensor:
    """At most (count, 2) places in one levelled frame, none on its `body` mask."""
    places = rng.random((count, 2), np.float32)
    if body is not None:
        x, y = (places * body.shape[::-1]).astype(int).T
        places = places[~body[y, x]]
    return torch.from_numpy(places)


def most_useful(
    probabilities: Tensor, features: Tensor, asked: Tensor, count: int, rng: np.random.Generator
) -> list[int]:
    """Indices into n candidates, from their (n, K) probabilities and (n, C) features.

    `asked` holds the (m, C) features of all points that were clicked, answered or skipped.
    """
    first, second = probabilities.topk(2, dim=1).values.T
    doubtful = (first - second).argsort()[: max(count, round(DOUBTFUL_SHARE * len(first)))]
    return rng.permutation(doubtful.tolist())[:count].tolist()
