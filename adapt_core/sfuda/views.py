"""A logged frame as the target's input and as the source's larger view."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from adapt_core.data.augment import rescale
from adapt_core.models.base import SegmentationModel
from adapt_core.panoramas.colours import ColourSettings, colour_gains, white_point_gains
from adapt_core.sfuda.projections import STRIPS
from adapt_core.sfuda.settings import Cut, Hyperparameters
from panoseg.frames.frame import evenly_spaced
from panoseg.images.arrays import Size, size_of
from panoseg.images.scaling import scale_frame

CELL = 32  # the deepest features' stride


@dataclass(frozen=True)
class Views:
    input_size: Size
    view_size: Size
    gains: np.ndarray  # (3,), which bring the log's colours to those of the source's training data
    colours: ColourSettings
    usable: np.ndarray  # bool at `view_size`, false on the robot's body

    @classmethod
    def of(
        cls,
        source: SegmentationModel,
        frames: Sequence[np.ndarray],
        input_size: Size,
        body: np.ndarray | None,
        settings: Hyperparameters,
    ) -> "Views":
        size = view_size(input_size, settings)
        spread = (frames[index] for index in evenly_spaced(len(frames), settings.colours.frames))
        ignored = np.zeros(size[::-1], np.uint8) if body is None else rescale(body.astype(np.uint8), size)
        gains = colour_gains(source, spread, body, settings.colours)
        return cls(input_size, size, gains, settings.colours, ignored == 0)

    def image(self, rgb: np.ndarray) -> np.ndarray:
        return scale_frame(rgb, self.input_size)

    def view(self, rgb: np.ndarray) -> np.ndarray:
        # A view may have fewer rows than the frame, yet more columns, and rows must still be averaged.
        rows = scale_frame(rgb, (min(size_of(rgb)[0], self.view_size[0]), self.view_size[1]))
        return scale_frame(rows, self.view_size)

    def shown(self, view: np.ndarray, cut: Cut) -> np.ndarray:
        gains = white_point_gains(view, self.colours) if cut.bright else self.gains
        size = self.view_size[0], max(CELL, round(cut.rows * self.view_size[1]))
        return cv2.transform(scale_frame(view, size), np.diag(gains))


def view_size(input_size: Size, settings: Hyperparameters) -> Size:
    (width, height), step = input_size, STRIPS * CELL
    zoom = float(np.clip(settings.view_width / width, 1, settings.most_zoom))
    rows = round(min(zoom * height, settings.view_height * max(1, width / settings.view_width)))
    return max(1, round(zoom * width / step)) * step, rows
