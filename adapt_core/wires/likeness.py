"""Which of a model's marks look like those that a person refuted."""

from collections.abc import Iterable

import cv2
import numpy as np
import torch
from torch import Tensor

from adapt_core.foundation.probe import fit_probe
from adapt_core.models.base import SegmentationModel, resize
from adapt_core.renderer.conductors import add_span
from adapt_core.training.device import training_device
from adapt_core.training.inference import as_teacher, channels_first
from panoseg.images.arrays import size_of
from panoseg.wires.pyramid import level_sizes, shrunk

LEAST_WIRE_PICTURES = 24
WIRE_PICTURE = 384  # pixels each way
L2 = 0.02


class Likeness:
    """A linear probe on each mark's mean decoder features: refuted marks against wires rendered on the same frames.

    Real wires can look like refuted marks too, so a like mark is only in doubt, and is never taught as background.
    """

    def __init__(self, model: SegmentationModel, refuted: Iterable[tuple[np.ndarray, np.ndarray]]) -> None:
        """`refuted` gives at least one frame, each with a mask of its false marks."""
        self._model, rng = as_teacher(model), np.random.default_rng(0)
        bases, false, wires = [], [], []
        for rgb, marks in refuted:
            bases.append(_base_of(rgb))
            false.append(self._described(bases[-1], marks)[1])
        for index in range(max(len(bases), LEAST_WIRE_PICTURES)):
            base = bases[index % len(bases)]
            top, left = rng.integers(np.maximum(np.array(base.shape[:2]) - WIRE_PICTURE, 0) + 1)
            picture = base[top : top + WIRE_PICTURE, left : left + WIRE_PICTURE].copy()
            add_span(rng, picture, label := np.zeros(picture.shape[:2], np.uint8))
            wires.append(self._described(picture, label == 1, only_found=True)[1])
        features = torch.cat(false + wires)
        labels = (torch.arange(len(features)) < sum(map(len, false))).long()
        self._probe = fit_probe(features, labels, 2, 1 / labels.bincount()[labels], L2)

    def __call__(self, rgb: np.ndarray, marks: np.ndarray) -> np.ndarray:
        """On each of `marks`, a mask of any size, the probability that it is of the refuted kind. 0 elsewhere."""
        if not marks.any():
            return np.zeros(marks.shape, np.float32)
        pieces, features = self._described(_base_of(rgb), marks)
        return np.pad(self._probe.logits(features).softmax(1)[:, 1].numpy(), (1, 0))[pieces]

    @torch.no_grad()
    def _described(self, rgb: np.ndarray, marks: np.ndarray, only_found: bool = False) -> tuple[np.ndarray, Tensor]:
        """The connected marks, numbered from 1, and their (n, C) features."""
        output = self._model(channels_first(torch.tensor(rgb, device=training_device())[None]))
        if only_found:
            marks = marks & (resize(output.logits, marks.shape)[0].argmax(0) == 1).cpu().numpy()
        count, pieces = cv2.connectedComponents(marks.view(np.uint8))
        features, (y, x) = output.features[0].float().cpu(), np.nonzero(marks)
        at_marks = features[:, y * features.shape[1] // marks.shape[0], x * features.shape[2] // marks.shape[1]].T
        numbers = torch.from_numpy(pieces[y, x] - 1).long()
        sums = torch.zeros(count - 1, len(features)).index_add_(0, numbers, at_marks)
        return pieces, sums / numbers.bincount(minlength=count - 1)[:, None]


def _base_of(rgb: np.ndarray) -> np.ndarray:
    return shrunk(rgb, level_sizes(size_of(rgb))[-1])
