"""Frames kept on disk and decoded on demand, so that memory does not grow with a log."""

import hashlib
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import overload

import cv2
import numpy as np

from adapt_core.data.variety import Variety, signature, varied_order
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
        return _read(self.paths[index], cv2.IMREAD_COLOR)

    def pick(self, indices: Iterable[int]) -> "FrameSet":
        return FrameSet(self.paths[index] for index in indices)

    def spread(self, count: int) -> "FrameSet":
        """At most `count` frames, evenly spaced."""
        return self.pick(evenly_spaced(len(self), count))

    def by_variety(self) -> "FrameSet":
        """The same frames, ordered so that the first few, however many, show as much of the log as they can."""
        return self.pick(self._variety.order)

    def view_count(self) -> int:
        """How many of `by_variety()` show something new. The others repeat them, as a parked robot's frames do."""
        return self._variety.view_count

    @cached_property
    def _variety(self) -> Variety:
        if not self.paths:
            return Variety([], 0)
        with ThreadPoolExecutor(max(1, cv2.getNumThreads())) as pool:
            return varied_order(np.stack(list(pool.map(_signature_of, self.paths))))


def pixel_checksum(rgb: np.ndarray) -> bytes:
    """Tells a frame again where only its pixels are passed on."""
    return hashlib.sha256(np.ascontiguousarray(rgb).data).digest()


def _signature_of(path: Path) -> np.ndarray:
    is_jpeg = path.suffix.lower() in (".jpg", ".jpeg")  # only these decode faster at an eighth of their size
    return signature(_read(path, cv2.IMREAD_REDUCED_COLOR_8 if is_jpeg else cv2.IMREAD_COLOR))


def _read(path: Path, mode: int) -> np.ndarray:
    bgr = cv2.imread(str(path), mode | cv2.IMREAD_IGNORE_ORIENTATION)
    if bgr is None:
        raise PanosegError(f"{path} is not a readable image")
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
