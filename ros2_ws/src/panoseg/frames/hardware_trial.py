"""Comparing a hardware decoder's pictures with the software decoder's."""

import statistics
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from panoseg.errors import PanosegError
from panoseg.frames.frame import Frame
from panoseg.frames.pictures import av, picture_frame
from panoseg.images.arrays import size_of

TELLING_PICTURES = 5
MOST_ERROR, MOST_LOCAL_ERROR = 3.0, 24.0  # levels: over the picture, and in any one of its cells
CELLS = (32, 32)
LEAST_CONTRAST = 16.0  # a flatter picture looks alike in either range
_BT709, _BT601 = 1, 5  # as FFmpeg numbers them


class Colours(NamedTuple):
    """What a decoder's YUV means. Converters change it, and their caps are no proof."""

    full_range: bool
    matrix: int

    def frame(self, planes: np.ndarray, stamp_ns: int = 0) -> Frame:
        picture = av.VideoFrame.from_numpy_buffer(planes, format="yuvj420p" if self.full_range else "yuv420p")
        picture.colorspace, picture.color_range = self.matrix, 1 + self.full_range
        return picture_frame(picture, stamp_ns)


CANDIDATES = {
    "jpeg": [Colours(full_range, _BT601) for full_range in (True, False)],
    "h264": [Colours(full_range, matrix) for matrix in (_BT601, _BT709) for full_range in (False, True)],
}


class Trial:
    """Only a picture that tells the ranges apart, and itself from the one before, counts towards passing."""

    def __init__(self, codec: str) -> None:
        self.pictures = self._telling = 0
        self._errors = dict.fromkeys(CANDIDATES[codec], 0.0)
        self._previous: np.ndarray | None = None
        self._time_shares: deque[float] = deque(maxlen=2 * TELLING_PICTURES)

    @property
    def passed(self) -> bool:
        return self._telling >= TELLING_PICTURES

    @property
    def colours(self) -> Colours:
        return min(self._errors, key=self._errors.__getitem__)

    @property
    def is_slower(self) -> bool:
        return statistics.median(self._time_shares) > 1

    def add(self, planes: np.ndarray, software: Frame, time_share: float) -> None:
        """`time_share` is the hardware's time over the software's. A wrong picture raises."""
        small = max(CELLS[0], software.size[0] // 4), max(CELLS[1], software.size[1] // 4)
        expected = software.reduced(small)
        differences = {each: cv2.absdiff(each.frame(planes).reduced(small), expected) for each in self._errors}
        for colours, difference in differences.items():
            self._errors[colours] += _mean(difference)
        difference = differences[self.colours]
        error, worst = _mean(difference), cv2.resize(difference, CELLS, interpolation=cv2.INTER_AREA).mean(2).max()
        if error > MOST_ERROR or worst > MOST_LOCAL_ERROR:
            raise PanosegError(f"its picture differs from the software's by {error:.1f} levels, in places {worst:.0f}")
        previous, self._previous = self._previous, expected
        if previous is not None and size_of(previous) == size_of(expected):
            is_own = _mean(cv2.absdiff(previous, expected)) > 2 * error + 0.5
            self._telling += bool(is_own and cv2.meanStdDev(expected)[1].mean() >= LEAST_CONTRAST)
        self._time_shares.append(time_share)
        self.pictures += 1


def _mean(levels: np.ndarray) -> float:
    return cv2.norm(levels, cv2.NORM_L1) / levels.size
