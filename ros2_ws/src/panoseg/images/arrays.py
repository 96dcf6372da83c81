"""The sizes and results that all parts pass to each other."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Size = tuple[int, int]  # width, height

ParallelFor = Callable[[Callable[[range], None], range], None]  # splits a range of jobs among threads

GRID = 32  # the networks' coarsest stride
ROW_MULTIPLE = 8  # of a panorama network's input: finer than the grid, to keep the aspect


class Result(NamedTuple):
    mask: np.ndarray  # uint8 class ids, (H, W)
    confidence: np.ndarray  # uint8, 255 x the probability of that class


def serial_for(work: Callable[[range], None], items: range) -> None:
    """The `ParallelFor` of a single thread."""
    work(items)


def size_of(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]
