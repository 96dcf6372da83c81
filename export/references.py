"""Reference frames: a few network inputs that show as many classes as possible, with the float model's masks."""

from collections.abc import Callable, Sequence

import numpy as np

from export.scenes import drawn_scenes
from panoseg.frames.frame import evenly_spaced
from panoseg.heads import Task, head_of
from panoseg.images.arrays import Size, size_of
from panoseg.images.scaling import laid_out
from panoseg.images.squeeze import Squeeze, squeezed

KEPT = 3
CANDIDATES = 6
ENOUGH_PIXELS = 2000  # of a class, to measure its IoU well

Pair = tuple[np.ndarray, np.ndarray]


def choose_references(
    label: Callable[[np.ndarray], np.ndarray],
    frames: Sequence[np.ndarray],
    task: Task,
    input_size: Size,
    squeeze: Squeeze = (),
) -> list[Pair]:
    """Pick among `frames`, or among drawn scenes when there are none or the model finds only one class in them."""

    def labelled(rgb: np.ndarray) -> Pair:
        seen = laid_out(rgb, squeezed(size_of(rgb), squeeze))
        return seen, label(seen)

    picks = evenly_spaced(len(frames), CANDIDATES)
    inputs = (head_of(task).reference_input(frames[index], input_size) for index in picks)
    candidates = list(map(labelled, inputs))
    if np.count_nonzero(sum(_areas(mask) for _, mask in candidates) >= ENOUGH_PIXELS // 10) < 2:
        candidates += map(labelled, drawn_scenes(task, input_size, KEPT))
    chosen: list[Pair] = []
    shown = np.zeros(256)
    while candidates and len(chosen) < KEPT:
        # The logarithm favours the frame that adds a rare class over one with more of the common ones.
        gains = [np.log1p((shown + _areas(mask)) / ENOUGH_PIXELS).sum() for _, mask in candidates]
        chosen.append(candidates.pop(int(np.argmax(gains))))
        shown += _areas(chosen[-1][1])
    return chosen


def _areas(mask: np.ndarray) -> np.ndarray:
    return np.bincount(mask.ravel(), minlength=256)
