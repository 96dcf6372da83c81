"""Scores against labels. Counts are pooled over the set, and intervals come from resampling its frames."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from panoseg.images.arrays import Size, size_of
from panoseg.images.class_ids import UNLABELLED
from panoseg.scoring.differences import Difference, paired_differences
from panoseg.scoring.wire_widths import LEAST_TOLERANCE_PX, WIDTH_NAMES, tolerance_px, width_bins

RESAMPLES = 1000


class FrameScore(NamedTuple):
    """One frame against its label."""

    counts: np.ndarray
    confusion: np.ndarray  # label by prediction
    error: float  # 0 to 1; ranks the frames
    size: Size


class Scorer(ABC):
    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self.counts: list[np.ndarray] = []
        self.confusion: Any = 0
        self.sizes: set[Size] = set()

    def add(self, score: FrameScore) -> None:
        self.counts.append(score.counts)
        self.confusion = self.confusion + score.confusion
        self.sizes.add(score.size)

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

    def differences(self, other: "Scorer") -> dict[str, Difference]:
        """Each measure less that of another model, which was scored on the same labels."""
        return paired_differences(self.counts, other.counts, self.measures)

    @abstractmethod
    def measures(self, counts: np.ndarray | None = None) -> dict[str, float | None]:
        """The scores as one flat table, in percent."""

    def scores(self, counts: np.ndarray | None = None) -> dict[str, Any]:
        return self._scores(np.sum(self.counts, axis=0) if counts is None else counts)

    @abstractmethod
    def compare(self, mask: np.ndarray, label: np.ndarray) -> FrameScore:
        """Changes nothing, so frames can be compared on several threads."""

    @abstractmethod
    def wrong(self, mask: np.ndarray, label: np.ndarray) -> np.ndarray:
        """Where the mask is in error."""

    @abstractmethod
    def _scores(self, counts: np.ndarray) -> dict[str, Any]: ...


class ClassScorer(Scorer):
    """IoU of each class that the labels contain, and their mean. A prediction outside every group is a miss."""

    def __init__(self, groups: Mapping[str, Sequence[str]], model_classes: Sequence[str]) -> None:
        super().__init__(list(groups))
        position = {member: index for index, members in enumerate(groups.values()) for member in members}
        self._merged = np.full(256, len(groups), np.uint8)
        self._merged[: len(model_classes)] = [position.get(name, len(groups)) for name in model_classes]

    def compare(self, mask: np.ndarray, label: np.ndarray) -> FrameScore:
        n, known = len(self.names), label != UNLABELLED
        pairs = label[known].astype(np.uint16) * (n + 1) + self._merged[mask[known]]
        confusion = np.bincount(pairs, minlength=n * (n + 1)).reshape(n, n + 1)
        hits, truth, said = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)[:n]
        error = (len(pairs) - hits.sum()) / max(len(pairs), 1)
        return FrameScore(np.concatenate([hits, truth, said]), confusion, float(error), size_of(label))

    def wrong(self, mask: np.ndarray, label: np.ndarray) -> np.ndarray:
        return (cv2.LUT(mask, self._merged) != label) & (label != UNLABELLED)

    def measures(self, counts: np.ndarray | None = None) -> dict[str, float | None]:
        scores = self.scores(counts)
        return {"miou": scores["miou"]} | {f"iou {name}": value for name, value in scores["iou"].items()}

    def _scores(self, counts: np.ndarray) -> dict[str, Any]:
        rows = zip(self.names, *counts.reshape(3, -1).tolist(), strict=True)
        iou: dict[str, Any] = {name: _percent(hits, truth + said - hits) for name, hits, truth, said in rows if truth}
        return {"miou": round(float(np.mean(list(iou.values()))), 2) if iou else None, "iou": iou}


class WireCounts(NamedTuple):
    """Pixels, but for the last two. "Near" is within 3 px, and "close" within the frame's scaled tolerance."""

    hits: int
    said: int
    truth: int
    said_near: int
    truth_near: int
    said_close: int
    truth_close: int
    pixels: int
    frames_with_false_wire: int
    frames_seen: int


class WireScorer(Scorer):
    """Wire IoU; precision and recall within a tolerance; recall by wire width; and false wires."""

    def __init__(self, names: Sequence[str], tolerance: int | None = None) -> None:
        """`tolerance` is in pixels. By default it grows with the frame."""
        super().__init__(names)
        self._tolerance = (lambda _: tolerance) if tolerance else tolerance_px

    def compare(self, mask: np.ndarray, label: np.ndarray) -> FrameScore:
        known, tolerance = label != UNLABELLED, self._tolerance(size_of(label))
        said, truth, unknown = (mask == 1) & known, label == 1, (mask == UNLABELLED) & known
        near = close = _matched(said, truth, LEAST_TOLERANCE_PX)
        if tolerance > LEAST_TOLERANCE_PX:
            close = _matched(said, truth, tolerance)
        right, found = close[0], close[1] & ~unknown
        regions = said & truth, said, truth, *near, *close, known
        n = WireCounts._make([*map(_count, regions), _has_false_wire(said, right), _count(known & ~unknown) > 0])
        bins = width_bins(truth)
        by_width = [np.bincount(bins[region], minlength=len(WIDTH_NAMES)) for region in (found, truth)]
        unknown_wire, unknown_rest = _count(unknown & truth), _count(unknown & ~truth)
        confusion = [
            [n.pixels - n.truth - n.said + n.hits - unknown_rest, n.said - n.hits, unknown_rest],
            [n.truth - n.hits - unknown_wire, n.hits, unknown_wire],
        ]
        error = (n.said - n.said_close + n.truth - _count(found) + unknown_rest) / max(n.pixels, 1)
        return FrameScore(np.concatenate([n, *by_width]), np.array(confusion), error, size_of(label))

    def wrong(self, mask: np.ndarray, label: np.ndarray) -> np.ndarray:
        known = label != UNLABELLED
        said, truth = (mask == 1) & known, label == 1
        right, found = _matched(said, truth, self._tolerance(size_of(label)))
        return (said & ~right) | (truth & ~found) | ((mask == UNLABELLED) & known)

    def measures(self, counts: np.ndarray | None = None) -> dict[str, float | None]:
        scores = self.scores(counts)
        pooled = {key: value for key, value in scores.items() if not isinstance(value, dict | list)}
        return pooled | scores["recall_by_width"]

    def _scores(self, counts: np.ndarray) -> dict[str, Any]:
        n = WireCounts._make(counts[: len(WireCounts._fields)].tolist())
        found, labelled = counts[len(n) :].reshape(2, -1).tolist()
        return {
            "iou": _percent(n.hits, n.said + n.truth - n.hits) if n.truth else None,
            "precision_3px": _percent(n.said_near, n.said),
            "recall_3px": _percent(n.truth_near, n.truth),
            "false_wire_pixels_percent": _percent(n.said - n.said_near, n.pixels, digits=4) if n.frames_seen else None,
            "tolerance_px": sorted({self._tolerance(size) for size in self.sizes}),
            "precision_at_tolerance": _percent(n.said_close, n.said),
            "recall_at_tolerance": _percent(n.truth_close, n.truth),
            "false_wire_frames_percent": _percent(n.frames_with_false_wire, n.frames_seen),
            "recall_by_width": dict(zip(WIDTH_NAMES, map(_percent, found, labelled), strict=True)),
            "pixels_by_width": dict(zip(WIDTH_NAMES, labelled, strict=True)),
        }


def _matched(said: np.ndarray, truth: np.ndarray, tolerance: int) -> tuple[np.ndarray, np.ndarray]:
    """The pixels of each region that lie within `tolerance` of the other."""
    y, x = np.ogrid[-tolerance : tolerance + 1, -tolerance : tolerance + 1]
    disc = (x**2 + y**2 <= tolerance**2).astype(np.uint8)
    around_truth, around_said = (cv2.dilate(region.view(np.uint8), disc).view(bool) for region in (truth, said))
    return said & around_truth, truth & around_said


def _has_false_wire(said: np.ndarray, right: np.ndarray) -> bool:
    """Whether some connected piece of wire is mostly wrong. The fringe of a true wire, drawn too wide, is not."""
    count, pieces = cv2.connectedComponents(said.view(np.uint8))
    sizes, right_sizes = (np.bincount(pieces[region], minlength=count) for region in (said, right))
    return bool((2 * right_sizes < sizes).any())


def _count(region: np.ndarray) -> int:
    return int(np.count_nonzero(region))


def _percent(part: float, whole: float, digits: int = 2) -> float | None:
    return round(100 * part / whole, digits) if whole else None
