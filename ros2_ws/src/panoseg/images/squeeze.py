"""Fewer rows for a panorama's poles, which the projection stretches and which show little detail."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from panoseg.images.arrays import GRID, ROW_MULTIPLE, Size

# Strips from the top down: each one's height, in degrees of a 360° wide picture, and how many of its rows become one.
Squeeze = tuple[tuple[float, float], ...]
# Where the strips meet: the share of the picture above, and the row of the network's input.
Cuts = tuple[tuple[float, int], ...]

SAME_SHAPE = 0.05  # of the height


class Layout(NamedTuple):
    """A network's input. With no cuts, it is the picture resized."""

    size: Size
    cuts: Cuts = ()


def squeezed(size: Size, squeeze: Squeeze) -> Layout:
    """The input for a picture that would otherwise be seen at `size`. One of another shape shows other latitudes."""
    heights, factors = np.reshape(squeeze, (-1, 2)).T
    if abs(heights.sum() * size[0] / (360 * size[1]) - 1) > SAME_SHAPE:
        return Layout(size)
    shares = heights / heights.sum()
    counts = np.rint(size[1] * shares / factors).astype(int)
    rows = max(GRID, math.ceil(counts.sum() / ROW_MULTIPLE) * ROW_MULTIPLE)
    if rows >= size[1]:
        return Layout(size)
    counts[np.argmax(size[1] * shares - counts)] += rows - counts.sum()  # the other strips keep their ratios
    return Layout(
        (size[0], rows), tuple(zip(shares.cumsum()[:-1].tolist(), counts.cumsum()[:-1].tolist(), strict=True))
    )


def strips(cuts: Cuts, height: int, rows: int) -> list[tuple[slice, slice]]:
    """Each strip's rows in a picture of `height`, and in an input of `rows`. One with no row joins its neighbour."""
    edges = [(0, 0)]
    for share, row in cuts:
        if edges[-1][0] < (line := round(share * height)) < height and edges[-1][1] < row < rows:
            edges.append((line, row))
    return [(slice(top[0], end[0]), slice(top[1], end[1])) for top, end in pairwise([*edges, (height, rows)])]


def picture_rows(cuts: Cuts, height: int, rows: int) -> np.ndarray:
    """The way back: for each row of a picture, the input's row at its centre."""
    return np.concatenate(
        [
            target.start + nearest(target.stop - target.start, source.stop - source.start)
            for source, target in strips(cuts, height, rows)
        ]
    )


def nearest(old: int, new: int) -> np.ndarray:
    """For each of `new` pixels, the one of `old` at its centre."""
    return (2 * np.arange(new) + 1) * old // (2 * new)
