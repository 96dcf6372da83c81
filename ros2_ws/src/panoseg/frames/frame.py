"""One camera frame, and the limits that every frame must keep."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from panoseg.errors import PanosegError
from panoseg.images.arrays import Size
from panoseg.poses import Viewpoint

MAX_SIDE = 16_384
MAX_PIXELS = 80_000_000
REDUCTIONS = (2, 4, 8)


class FrameError(PanosegError):
    """A frame cannot be decoded. The frames after it may be fine."""


def check_size(size: Size) -> None:
    width, height = size
    if min(size) <= 0:
        raise FrameError(f"the image is empty ({width}x{height}); check that the camera is streaming")
    if max(size) > MAX_SIDE or width * height > MAX_PIXELS:
        raise FrameError(
            f"the image is {width}x{height}, over the limit of {MAX_SIDE} pixels a side "
            f"and {MAX_PIXELS // 10**6} megapixels; scale it down"
        )


@dataclass(eq=False)
class Frame:
    """Pixels are decoded on first use, so a skipped frame costs nothing, and that use may raise `FrameError`."""

    size: Size
    decode: Callable[[int], np.ndarray] = field(repr=False)  # takes the reduction: 1 unless `jpeg` or `reducible`
    jpeg: bytes | None = field(default=None, repr=False)
    stamp_ns: int = 0
    frame_id: str = ""
    name: str = "0"
    viewpoint: Viewpoint = field(default_factory=Viewpoint, repr=False)
    reducible: bool = False
    # The frame at a small size, from a few of its pixels, where that is much quicker than `decode`.
    sample: Callable[[Size], np.ndarray] | None = field(default=None, repr=False)
    _decoded: dict[int, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_rgb(cls, rgb: np.ndarray, stamp_ns: int = 0) -> "Frame":
        return cls((rgb.shape[1], rgb.shape[0]), lambda _: rgb, stamp_ns=stamp_ns, name=str(stamp_ns))

    @property
    def rgb(self) -> np.ndarray:
        return self._at(1)

    def reduced(self, min_size: Size) -> np.ndarray:
        """The frame at `min_size` or larger: as decoded already, or JPEG and video at 1/2, 1/4 or 1/8 if that fits."""
        sides = list(zip(self.size, min_size, strict=True))
        fitting = [1] + [
            reduction
            for reduction in (REDUCTIONS if self.jpeg or self.reducible else ())
            if all(side % reduction == 0 and side // reduction >= least for side, least in sides)
        ]
        return self._at(max([reduction for reduction in fitting if reduction in self._decoded] or fitting))

    def _at(self, reduction: int) -> np.ndarray:
        if reduction not in self._decoded:
            self._decoded[reduction] = self.decode(reduction)
        return self._decoded[reduction]


def evenly_spaced(length: int, most: int) -> list[int]:
    """Indices into a sequence of frames, from its first to its last."""
    return np.linspace(0, length - 1, min(most, length)).round().astype(int).tolist()
