"""Bringing a frame to the network's size, and its labels back."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from panoseg.images.arrays import ParallelFor, Result, Size, serial_for, size_of
from panoseg.images.squeeze import Cuts, Layout, nearest, picture_rows, strips

MAX_PERIOD = 24  # source pixels; beyond this OpenCV is as quick


def scale_frame(rgb: np.ndarray, size: Size, parallel_for: ParallelFor = serial_for) -> np.ndarray:
    """Shrink by area, or enlarge bilinearly. Cheaper ways to shrink change about 1% of a mask."""
    height, width = rgb.shape[:2]
    if (width, height) == size:
        return np.ascontiguousarray(rgb)
    if width < size[0] or height < size[1]:
        return cv2.resize(rgb, size, interpolation=cv2.INTER_LINEAR)
    if has_short_period((width, height), size):
        return _shrink_periodic(rgb, size, parallel_for)
    return cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)


def laid_out(
    image: np.ndarray, layout: Layout, scale: Callable[[np.ndarray, Size], np.ndarray] = scale_frame
) -> np.ndarray:
    """A picture as a network's input, strip by strip."""
    (width, rows), cuts = layout
    if not cuts:
        return scale(image, layout.size)
    joined = np.empty((rows, width, *image.shape[2:]), image.dtype)
    for source, target in strips(cuts, len(image), rows):
        joined[target] = scale(image[source], (width, target.stop - target.start))
    return joined


def has_short_period(frame: Size, size: Size) -> bool:
    """Whether this is a shrinking whose weights soon repeat. OpenCV is quick by itself at whole factors."""
    sides = list(zip(frame, size, strict=True))
    repeats_soon = all(old >= new and old // math.gcd(old, new) <= MAX_PERIOD for old, new in sides)
    return repeats_soon and any(old % new for old, new in sides)


def area_overlaps(source: int, target: int, channels: int) -> np.ndarray:
    """For one period, the overlap of each source value (columns) with each target value (rows), in whole units."""
    repeats = math.gcd(source, target)
    source, target = source // repeats, target // repeats
    overlap = np.eye(source).repeat(target, axis=0).reshape(target, source, source).sum(axis=1)
    return np.kron(overlap, np.eye(channels)).astype(np.float32)


def scale_result(result: Result, size: Size, cuts: Cuts = ()) -> Result:
    """Give each pixel the label at its centre. All the work is copying whole rows."""
    if size_of(result.mask) == size and not cuts:
        return result
    # Not OpenCV's nearest resize: it breaks ties differently along a row, so a turned panorama would differ.
    columns, rows = nearest(result.mask.shape[1], size[0]), picture_rows(cuts, size[1], len(result.mask))
    wide = (cv2.transpose(cv2.transpose(plane).take(columns, axis=0)) for plane in result)
    return Result(*(plane.take(rows, axis=0) for plane in wide))


def shrink_region(region: np.ndarray, size: Size) -> np.ndarray:
    """Shrink a bool region without losing its thin parts. The result is 0 or 1."""
    return (cv2.resize(region.view(np.uint8) * np.uint8(255), size, interpolation=cv2.INTER_AREA) > 0).view(np.uint8)


def _shrink_periodic(rgb: np.ndarray, size: Size, parallel_for: ParallelFor) -> np.ndarray:
    """OpenCV's area resize where the weights repeat: 3840 to 1024 makes 4 pixels of every 15.

    It takes about half of OpenCV's time (benchmarks/resize_speed.py), and serves the CPUs that have no OpenVINO.
    """
    down = _area_weights(len(rgb), size[1], channels=1)
    across = np.ascontiguousarray(_area_weights(rgb.shape[1], size[0], channels=3).T)
    bands = rgb.reshape(-1, down.shape[1], rgb.shape[1] * 3)
    shrunk = np.empty((len(bands), len(down), size[0] * 3), np.uint8)
    pieces = math.gcd(bands.shape[2], 12)  # products this small do not wake BLAS threads

    def shrink(indices: range) -> None:
        band = np.empty(bands.shape[1:], np.float32)
        rows = np.empty((len(down), bands.shape[2]), np.float32)
        band_pieces, row_pieces = (part.reshape(len(part), pieces, -1).swapaxes(0, 1) for part in (band, rows))
        for index in indices:
            band[:] = bands[index]
            np.matmul(down, band_pieces, out=row_pieces)
            pixels = rows.reshape(len(down), -1, len(across)) @ across
            cv2.convertScaleAbs(pixels.reshape(len(down), -1), shrunk[index])

    parallel_for(shrink, range(len(bands)))
    return shrunk.reshape(size[1], size[0], 3)


def _area_weights(source: int, target: int, channels: int) -> np.ndarray:
    overlaps = area_overlaps(source, target, channels)
    return overlaps / overlaps[0].sum()
