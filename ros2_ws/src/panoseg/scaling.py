"""Bringing a panorama to the network's size, and its labels back."""

import cv2
import numpy as np

from panoseg.bundle.manifest import GRID, MIN_PANORAMA_WIDTH, row_multiple
from panoseg.engines.base import Result, Size, size_of


def tallest(input_size: Size) -> int:
    """The most rows that a panorama network is given: a full sphere's, or the bundle's own if it has more."""
    return max(input_size[1], input_size[0] // 2)


def network_size(frame_size: Size, input_size: Size) -> Size:
    """The bundle's width, which sets the pixels per degree that the model knows, at the frame's own aspect.

    A frame too tall for that is no panorama, and is made narrower instead.
    """
    aspect = frame_size[1] / frame_size[0]
    width, rows, most = input_size[0], row_multiple("panorama"), tallest(input_size)
    if width * aspect > most + rows:
        width = min(width, max(MIN_PANORAMA_WIDTH, int(most / aspect) // GRID * GRID))
    return width, min(max(GRID, round(width * aspect / rows) * rows), most)


def scale_frame(rgb: np.ndarray, size: Size) -> np.ndarray:
    """Resize by area."""
    if size_of(rgb) == size:
        return np.ascontiguousarray(rgb)
    return cv2.resize(rgb, size, interpolation=cv2.INTER_AREA if rgb.shape[1] > size[0] else cv2.INTER_LINEAR)


def scale_result(result: Result, size: Size) -> Result:
    """Give each pixel the label at its centre."""
    if size_of(result.mask) == size:
        return result
    return Result(*(cv2.resize(plane, size, interpolation=cv2.INTER_NEAREST_EXACT) for plane in result))
