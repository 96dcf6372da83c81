"""Scores against labels. Counts are pooled over the set, and intervals come from resampling its frames."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from panoseg.labels.classes import Groups
from panoseg.tasks import UNLABELLED

TOLERANCE_PX = 3
RESAMPLES = 1000


class Comparison(NamedTuple):
    """One frame against its label."""

    counts: np.ndarray
    confusion: np.ndarray  # label by prediction
    error: float  # 0 to 1; ranks the frames


class Scorer(ABC):
    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self.counts: list[np.ndarray] = []
        self.confusion: Any = 0

    def add(self, comparison: Comparison) -> None:
        self.counts.append(comparison.counts)
        self.confusion = self.confusion + comparison.confusion

    def intervals(self) -> dict[str, tuple[float, float]]:
        """The 95% interval of each measure. One frame has none."""
        counts, rng = np.array(self.counts, float), np.random.default_rng(0)
        frames = len(counts)
        draws = (np.bincount(rng.integers(frames, size=frames), minlength=frames) for _ in range(RESAMPLES))
        samples = [self.measures(draw @ counts) for draw in draws] if frames > 1 else []
        intervals = {}
        for name in self.measures():
            if values := [value for sample in samples if (value := sample.get(name)) is not None]:
                low, high = np.percentile(values, [2.5, 97.5]).round(4).tolist()
                intervals[name] = low, high
        return intervals

    def measures(self, counts: np.ndarray | None = None) -> dict[str, float | None]:
        """The scores as one flat table, in percent."""
        scores = self.scores(counts)
        per_class = scores.pop("iou") if isinstance(scores["iou"], dict) else {}
        return scores | {f"iou {name}": value for name, value in per_class.items()}

    def scores(self, counts: np.ndarray | None = None) -> dict[str, Any]:
        return self._scores(np.sum(self.counts, axis=0) if counts is None else counts)

    @abstractmethod
    def compare(self, mask: np.ndarray, label: np.ndarray) -> Comparison:
        """Changes nothing, so frames can be compared on several threads."""

    @abstractmethod
    def wrong(self, mask: np.ndarray, label: np.ndarray) -> np.ndarray:
        """Where the mask is in error."""

    @abstractmethod
    def _scores(self, counts: np.ndarray) -> dict[str, Any]: ...


class ClassScorer(Scorer):
    """IoU of each class that the labels contain, and their mean. A prediction outside every group is a miss."""

    def __init__(self, groups: Groups, model_classes: Sequence[str]) -> None:
        super().__init__(list(groups))
        position = {member: index for index, members in enumerate(groups.values()) for member in members}
        self._merged = np.full(256, len(groups), np.uint8)
        self._merged[: len(model_classes)] = [position.get(name, len(groups)) for name in model_classes]

    def compare(self, mask: np.ndarray, label: np.ndarray) -> Comparison:
        n, known = len(self.names), label != UNLABELLED
        pairs = label[known].astype(np.uint16) * (n + 1) + self._merged[mask[known]]
        confusion = np.bincount(pairs, minlength=n * (n + 1)).reshape(n, n + 1)
        hits, truth, said = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)[:n]
        error = (len(pairs) - hits.sum()) / max(len(pairs), 1)
        return Comparison(np.concatenate([hits, truth, said]), confusion, float(error))

    def wrong(self, mask: np.ndarray, label: np.ndarray) -> np.ndarray:
        return (cv2.LUT(mask, self._merged) != label) & (label != UNLABELLED)

    def _scores(self, counts: np.ndarray) -> dict[str, Any]:
        rows = zip(self.names, *counts.reshape(3, -1).tolist(), strict=True)
        iou: dict[str, Any] = {name: _percent(hits, truth + said - hits) for name, hits, truth, said in rows if truth}
        return {"miou": round(float(np.mean(list(iou.values()))), 2) if iou else None, "iou": iou}


class WireScorer(Scorer):
    """Wire IoU; precision and recall within 3 pixels; and the share of pixels called wire far from any."""

    def compare(self, mask: np.ndarray, label: np.ndarray) -> Comparison:
        known = label != UNLABELLED
        said, truth = (mask == 1) & known, label == 1
        regions = said & truth, said, truth, said & _near(truth), truth & _near(said), known
        counts = np.array([np.count_nonzero(region) for region in regions])
        hits, said_n, truth_n, said_near, truth_near, pixels = counts
        confusion = np.array([[pixels - truth_n - said_n + hits, said_n - hits], [truth_n - hits, hits]])
        return Comparison(counts, confusion, float(said_n - said_near + truth_n - truth_near) / max(pixels, 1))

    def wrong(self, mask: np.ndarray, label: np.ndarray) -> np.ndarray:
        said, truth = (mask == 1) & (label != UNLABELLED), label == 1
        return (said & ~_near(truth)) | (truth & ~_near(said))

    def _scores(self, counts: np.ndarray) -> dict[str, Any]:
        hits, said, truth, said_near, truth_near, pixels = counts.tolist()
        return {
            "iou": _percent(hits, said + truth - hits) if truth else None,
            "precision_3px": _percent(said_near, said),
            "recall_3px": _percent(truth_near, truth),
            "false_wire_pixels_percent": _percent(said - said_near, pixels, digits=4),
        }


def _near(region: np.ndarray) -> np.ndarray:
    y, x = np.ogrid[-TOLERANCE_PX : TOLERANCE_PX + 1, -TOLERANCE_PX : TOLERANCE_PX + 1]
    return cv2.dilate(region.view(np.uint8), (x**2 + y**2 <= TOLERANCE_PX**2).astype(np.uint8)).view(bool)


def _percent(part: float, whole: float, digits: int = 2) -> float | None:
    return round(100 * part / whole, digits) if whole else None
