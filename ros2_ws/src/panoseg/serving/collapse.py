"""Telling a collapsed model from a merely different one.

An adapted model may disagree with its parent on half the pixels and be right, so disagreement counts for nothing.
Only an output that has lost all structure counts, and only on frames where the previous model still finds some.
"""

from collections import deque
from enum import Enum

import numpy as np

from panoseg.segmenter import Result
from panoseg.tasks import UNLABELLED, Task

_UNIFORM = 0.97  # share of the largest class in a collapsed panorama
_VARIED = 0.8  # and at most this in one that has structure
_CLEAR_WIRES = 0.002  # share of the frame
_CONFIDENT = 170
_TRACE_OF_WIRES = _CLEAR_WIRES / 40
_FLOODED, _NOT_FLOODED = 0.5, 0.1  # shares of wire
_BLANK_FRAME = 4  # deviation in grey levels, as under a lens cap
_LEAST_EVIDENCE = 3  # frames


class Look(Enum):
    SOUND = "sound"
    UNIFORM = "one class fills the frame"
    NO_WIRES = "it finds no wires"
    FLOODED = "wires fill the frame"
    UNCLEAR = "unclear"


def look_of(task: Task, result: Result) -> Look:
    if task == "panorama":
        return Look.UNIFORM if _largest_share(result.mask) >= _UNIFORM else Look.SOUND
    wires = _share(result.mask == 1)
    return Look.NO_WIRES if wires < _TRACE_OF_WIRES else Look.FLOODED if wires > _FLOODED else Look.SOUND


def confirmed(look: Look, previous: Result, rgb: np.ndarray) -> Look:
    """`look` if the previous model's result on the same frame shows it to be a fault, else UNCLEAR."""
    if look is Look.UNIFORM:
        at_fault = _largest_share(previous.mask) <= _VARIED
    elif look is Look.NO_WIRES:
        clear_wires = _share((previous.mask == 1) & (previous.confidence >= _CONFIDENT))
        at_fault = _CLEAR_WIRES <= clear_wires <= _FLOODED
    else:
        at_fault = _share(previous.mask == 1) < _NOT_FLOODED
    return look if at_fault and rgb[::3, ::3].std(axis=(0, 1)).max() > _BLANK_FRAME else Look.UNCLEAR


class CollapseWatch:
    """Collapse is a fault on most of the last frames, with no sound frame among them."""

    def __init__(self, frames: int) -> None:
        self._looks: deque[Look] = deque(maxlen=frames)

    def add(self, look: Look) -> None:
        self._looks.append(look)

    def fault(self) -> str | None:
        faults = [look for look in self._looks if look is not Look.UNCLEAR]
        if Look.SOUND in faults or len(faults) < _LEAST_EVIDENCE or 2 * len(faults) <= (self._looks.maxlen or 0):
            return None
        return f"its output collapsed on {len(faults)} live frames: {faults[-1].value}, unlike for the previous model"


def _share(pixels: np.ndarray) -> float:
    return np.count_nonzero(pixels) / pixels.size


def _largest_share(mask: np.ndarray) -> float:
    counts = np.bincount(mask[::4, ::4].ravel(), minlength=UNLABELLED + 1)[:UNLABELLED]
    return counts.max() / counts.sum() if counts.any() else 1.0
