"""Frames kept on disk and decoded on demand, so that memory does not grow with a log."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import overload

import cv2
import numpy as np

from panoseg.errors import PanosegError
from panoseg.frames.frame import evenly_spaced


class FrameSet(Sequence[np.ndarray]):
    """A sequence of RGB frames."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.paths = tuple(paths)

    @classmethod
    def of_files(cls, paths: Iterable[Path | str]) -> "FrameSet":
        return cls(map(Path, paths))

    def __len__(self) -> int:
        return len(self.paths)

    @overload
    def __getitem__(self, index: int) -> np.ndarray: ...
    @overload
    def __getitem__(self, index: slice) -> "FrameSet": ...
    def __getitem__(self, index: int | slice) -> "np.ndarray | FrameSet":
        if isinstance(index, slice):
            return FrameSet(self.paths[index])
        bgr = cv2.imread(str(self.paths[index]), cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
        if bgr is None:
            raise PanosegError(f"{self.paths[index]} is not a readable image")
        return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)

    def pick(self, indices: Iterable[int]) -> "FrameSet":
        return FrameSet(self.paths[index] for index in indices)

    def spread(self, count: int) -> "FrameSet":
        """At most `count` frames, evenly spaced."""
        return self.pick(evenly_spaced(len(self), count))
