"""Faint wires laid over real frames. A model is barely sure of them, so they are the first that a timid one loses."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from adapt_core.data.augment import Rng, log_uniform, photograph
from adapt_core.renderer.canvas import heading, somewhere, trace
from adapt_core.renderer.conductors import add_wire, wire_colour
from panoseg.images.arrays import size_of
from panoseg.wires.pyramid import level_sizes, shrunk

PICTURES, WIRES_PER_PICTURE = 8, 8
WIDTHS = 1, 20  # pixels of the pyramid's base level
OPACITIES = 0.2, 0.8


class FaintWires(NamedTuple):
    rgb: np.ndarray
    centres: np.ndarray  # true along each wire's centre line, so that wires count by length and not by width


def faint_pictures(frames: Sequence[np.ndarray], seed: int) -> Iterator[FaintWires]:
    """The frames in turn, at the base level of their pyramids."""
    rng = np.random.default_rng(seed)
    for index in range(PICTURES if frames else 0):
        frame = frames[index % len(frames)]
        yield with_faint_wires(rng, shrunk(frame, level_sizes(size_of(frame))[-1]), WIRES_PER_PICTURE)


def with_faint_wires(rng: Rng, rgb: np.ndarray, count: int) -> FaintWires:
    shape = rgb.shape[:2]
    centres = np.zeros(shape, bool)
    for _ in range(count):
        middle, reach = somewhere(rng, shape), heading(rng.uniform(0, np.pi)) * sum(shape)
        stroke = trace(shape, middle - reach, middle + reach, (log_uniform(rng, *WIDTHS),) * 2, rng.normal(0, 15))
        add_wire(rng, opaque := rgb.copy(), np.zeros(shape, np.uint8), stroke, wire_colour(rng))
        opacity = log_uniform(rng, *OPACITIES)
        rgb = cv2.addWeighted(opaque, opacity, rgb, 1 - opacity, 0)
        on_centre = np.abs(stroke.offset) <= 0.5
        centres[stroke.rows[on_centre], stroke.columns[on_centre]] = True
    return FaintWires(photograph(rng, rgb), centres)
