"""Choosing the points whose answers would teach the probe most."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

CANDIDATES_PER_FRAME = 2000
DOUBTFUL_SHARE = 0.03


def candidate_places(
    rng: np.random.Generator, body: np.ndarray | None = None, count: int = CANDIDATES_PER_FRAME
) -> Tensor:
    """At most (count, 2) places in one levelled frame, none on its `body` mask."""
    places = rng.random((count, 2), np.float32)
    if body is not None:
        x, y = (places.astype(float) * body.shape[::-1]).astype(int).T
        places = places[~body[y, x]]
    return torch.from_numpy(places)


def most_useful(
    probabilities: Tensor, features: Tensor, asked: Tensor, count: int, rng: np.random.Generator
) -> list[int]:
    """Up to `count` indices into n candidates, from their (n, K) probabilities and (n, C) features.

    They are drawn from those with the smallest margin, as k-means++ draws: the less a point is like the others and
    like those in `asked`, (m, C), the likelier. So what a person has skipped is seldom asked again.
    """
    first, second = probabilities.topk(2, dim=1).values.T
    doubtful = (first - second).argsort()[: max(count, round(DOUBTFUL_SHARE * len(first)))]
    vectors = functional.normalize(features[doubtful])
    likeness = functional.pad(vectors @ functional.normalize(asked).T, (0, 1)).amax(1)
    is_open, chosen = np.ones(len(doubtful)), []
    for _ in range(min(count, len(doubtful))):
        odds = is_open * (1 - likeness).clamp(min=1e-6).double().square().cpu().numpy()
        index = rng.choice(len(odds), p=odds / odds.sum())
        is_open[index], likeness = 0, likeness.maximum(vectors @ vectors[index])
        chosen.append(int(doubtful[index]))
    return chosen
