"""What a person marked in a frame."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from adapt_core.data.frames import FrameSet
from panoseg.camera import Geometry
from panoseg.images.arrays import Size


class Mark(NamedTuple):
    """A labelme shape. In a file, its points are in the camera's own pixels: the frame's, or the stitched one's."""

    label: str
    points: tuple[tuple[float, float], ...]
    shape_type: str = "point"


class LabelledFrame(NamedTuple):
    path: Path  # of the still, which is stitched and levelled
    marks: list[Mark]  # their points are shares of the still's width and height
    flags: set[str]
    labelme: Path | None
    mask: Path | None
    geometry: Geometry  # that levelled it
    size: Size  # in the camera's own pixels
    is_logged: bool = True  # or else it is from an earlier flight

    @property
    def rgb(self) -> np.ndarray:
        return FrameSet([self.path])[0]
