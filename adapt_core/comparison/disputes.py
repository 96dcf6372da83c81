"""Where two models disagree, and a sample of those points in which each class counts as it does in mIoU.

To first order, a pixel that goes from a wrong class a to the right class b raises the sum of the IoUs by 1/Ua + 1/Ub,
where U is a class's area in either model's masks. Points are drawn in proportion to that weight. The difference in mIoU
is then about the mean answer (+1, 0 or -1) times the total weight, which is 100 less the mIoU between the two models.

Where an outline has only moved a little, a person can hardly tell, and answers are close to coin flips. Such points
count for less, but not for nothing: a model that only fattens every pole must still lose.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from adapt_core.comparison.record import Point
from adapt_core.gate.evidence import near
from panoseg.bundle import Manifest
from panoseg.errors import PanosegError
from panoseg.images.arrays import size_of
from panoseg.images.class_ids import UNLABELLED
from panoseg.labels.classes import Groups, plain
from panoseg.scoring.wire_widths import tolerance_px

WIRE_ANSWERS = ("not a wire", "wire")
# Of the pixels. A rarer class counts for less than a whole one, or a model's stray specks would decide.
RARE_CLASS, RARE_WIRES = 1e-3, 1e-4
LONGEST_SAMPLED_SIDE = 2048
SMALL_SHIFT = 1 / 512  # of the frame's longer side: about the radius of the ring that marks a question on the page
SHIFT_WEIGHT = 1 / 3


class Vocabulary(NamedTuple):
    """One set of names for the classes of both models."""

    names: list[str]
    scored: np.ndarray  # whether each counts in the mean
    tables: list[np.ndarray]  # for each model, from its class ids to positions in `names`
    are_wires: bool

    @classmethod
    def of(cls, candidate: Manifest, baseline: Manifest, groups: Groups | None = None) -> "Vocabulary":
        """With `groups`, only those are scored, and a class outside them keeps its own name."""
        if candidate.head.sees_wires:
            return cls(list(WIRE_ANSWERS), np.array([False, True]), [np.arange(256, dtype=np.uint8)] * 2, True)
        known = {plain(member): name for name, members in (groups or {}).items() for member in (name, *members)}
        said = [[known.setdefault(plain(name), name) for name in one.classes] for one in (candidate, baseline)]
        names = list(dict.fromkeys([*said[0], *said[1]]))
        shared = set(said[0]) & set(said[1])
        if not (shared & set(groups) if groups else shared) or len(names) > UNLABELLED:
            raise PanosegError(
                f"{candidate.title} and {baseline.title} have no class to compare; say with --classes which of their "
                "classes mean the same, such as `- path: [road, sidewalk]`"
            )
        tables = [np.full(256, UNLABELLED, np.uint8) for _ in said]
        for table, own in zip(tables, said, strict=True):
            table[: len(own)] = [names.index(name) for name in own]
        return cls(names, np.array([not groups or name in groups for name in names]), tables, False)

    @property
    def is_shared(self) -> bool:
        """Whether both models can say every name. If not, a name can give its model away."""
        return set(self.tables[0]) == set(self.tables[1])


class FrameDisputes(NamedTuple):
    frame: str
    points: np.ndarray  # (n, 2): x and y
    said: np.ndarray  # (n, 2): by the candidate and by the baseline
    is_shift: np.ndarray  # (n,): whether an outline has only moved a little
    areas: np.ndarray  # of each name: the pixels that either model gives it
    pixels: int  # that both models label
    pixels_each: int  # that a point stands for
    radius: int

    @classmethod
    def of(cls, frame: str, masks: Sequence[np.ndarray], vocabulary: Vocabulary) -> "FrameDisputes":
        """`masks` are the candidate's and the baseline's. A wire is disputed only if the other has none nearby."""
        radius = tolerance_px(size_of(masks[0]))
        step = 1 if vocabulary.are_wires else -(-max(masks[0].shape) // LONGEST_SAMPLED_SIDE)
        new, old = (cv2.LUT(mask[::step, ::step], table) for mask, table in zip(masks, vocabulary.tables, strict=True))
        known = (new != UNLABELLED) & (old != UNLABELLED)
        differ = known & (new != old)
        count = len(vocabulary.names)
        areas = np.bincount(new[known], minlength=count) + np.bincount(old[differ], minlength=count)
        if vocabulary.are_wires:
            differ &= ~(near(new == 1, radius) & near(old == 1, radius))
        points = (np.argwhere(differ)[:, ::-1] * step).astype(np.uint16)
        said = np.stack([new[differ], old[differ]], axis=1)
        is_shift = _is_found_nearby(new, old, differ) & _is_found_nearby(old, new, differ)
        return cls(frame, points, said, is_shift, areas * step**2, int(known.sum()) * step**2, step**2, radius)


def _is_found_nearby(mask: np.ndarray, other: np.ndarray, disputed: np.ndarray) -> np.ndarray:
    """For each disputed pixel, whether its class in `mask` is within a small shift in `other`."""
    said, reach = mask[disputed], round(SMALL_SHIFT * max(mask.shape))
    found = np.zeros(len(said), bool)
    for name in np.unique(said):
        found |= (said == name) & near(other == name, reach)[disputed]
    return found


class Disputes:
    def __init__(self, frames: Sequence[FrameDisputes], vocabulary: Vocabulary) -> None:
        self._frames, self._vocabulary = frames, vocabulary
        areas = np.sum([frame.areas for frame in frames], axis=0) * vocabulary.scored
        rare = (RARE_WIRES if vocabulary.are_wires else RARE_CLASS) * sum(frame.pixels for frame in frames)
        counted = np.maximum(areas, max(rare, 1))
        self._class_weights = 100 * vocabulary.scored / counted / max((areas / counted).sum(), 1)
        self._frame_weights = np.array([self._weights(frame).sum() for frame in frames])
        # Points of IoU: the lead of a model that is right in every dispute.
        self.at_stake = float(np.sum([self._stakes(frame).sum() for frame in frames]))
        # The share of that which is left when small shifts count for less.
        self.counted = float(self._frame_weights.sum() / self.at_stake) if self.at_stake else 1.0

    def draw(self, count: int, rng: np.random.Generator) -> list[Point]:
        """Independent draws, so any first few of them are a fair sample too."""
        if not self.at_stake:
            return []
        points, shares = [], rng.multinomial(count, self._frame_weights / self._frame_weights.sum())
        for frame, share in zip(self._frames, shares, strict=True):
            if share:
                weights = self._weights(frame)
                drawn = rng.choice(len(weights), share, p=weights / weights.sum())
                points += [self._point(frame, index) for index in drawn]
        return [points[index] for index in rng.permutation(count)]

    def _weights(self, frame: FrameDisputes) -> np.ndarray:
        return self._stakes(frame) * np.where(frame.is_shift, SHIFT_WEIGHT, 1)

    def _stakes(self, frame: FrameDisputes) -> np.ndarray:
        return (self._class_weights[frame.said[:, 0]] + self._class_weights[frame.said[:, 1]]) * frame.pixels_each

    def _point(self, frame: FrameDisputes, index: int) -> Point:
        names = self._vocabulary.names
        candidate, baseline = (names[position] for position in frame.said[index])
        # In the order of the alphabet, which says nothing about the models.
        offered = {candidate, baseline} if self._vocabulary.is_shared else set(names)
        x, y = frame.points[index].tolist()
        return Point(
            frame=frame.frame,
            x=x,
            y=y,
            radius=frame.radius,
            choices=tuple(sorted(offered, reverse=self._vocabulary.are_wires)),
            candidate=candidate,
            baseline=baseline,
        )
