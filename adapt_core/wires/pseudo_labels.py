"""From any teacher's probabilities to labels for a UAV frame, by the fact that wires are long and nearly straight."""

import cv2
import numpy as np
from pydantic import PositiveInt

from adapt_core.data.augment import rescale
from adapt_core.training.parts import Teacher
from adapt_core.training.settings import Part, Settings
from adapt_core.wires.teacher import finest_map
from panoseg.images.arrays import size_of
from panoseg.images.class_ids import UNLABELLED
from panoseg.wires.pyramid import level_sizes, shrunk


class PseudoLabelSettings(Settings):
    # Probabilities of wire.
    sure: Part = 0.8
    possible: Part = 0.3
    outline: Part = 0.5  # where a wire ends
    # Lengths, as shares of the frame's shorter side, which counts as at most `longest_side` pixels of the base level.
    long: Part = 0.25
    short: Part = 0.2
    longest_side: PositiveInt = 600
    corridor_width: PositiveInt = 9


def wire_label(probability: np.ndarray, settings: PseudoLabelSettings) -> np.ndarray:
    """Long, sure finds are wires. Short ones are background, unless they lie where a found wire would go on.

    All between is left unlabelled, as is the whole line of each wire, so that its faint parts are never denied.
    """
    zoom = fineness(probability)
    scale = min(settings.longest_side * zoom, *probability.shape)
    sure, outline = probability > settings.sure, settings.outline
    cores, _ = long_pieces(sure, settings.long * scale)
    wire = (probability > outline) & grown(cores, 2 * zoom)
    long, cut_off = long_pieces(probability > settings.possible, settings.short * scale)
    doubtful = grown(long | (cut_off & sure), zoom)
    doubtful |= corridors(wire, round(settings.long * scale / 2), settings.corridor_width * zoom)
    # The pixels that border a wire stay background, or nothing would keep wires from growing wider.
    label = np.where(doubtful & ~(grown(wire, 2 * zoom) & (probability <= outline)), UNLABELLED, 0).astype(np.uint8)
    label[wire] = 1
    return label


def fineness(level: np.ndarray) -> int:
    """A pyramid level's pixels for each one of the base."""
    return 2 ** (len(level_sizes(size_of(level))) - 1)


def long_pieces(region: np.ndarray, length: float) -> tuple[np.ndarray, np.ndarray]:
    """The connected parts of `region` that are longer than `length`, and those that the frame's edge cuts."""
    _, pieces, boxes, _ = cv2.connectedComponentsWithStats(region.astype(np.uint8))
    left, top, width, height = boxes[:, :4].T
    cut_off = (left == 0) | (top == 0) | (left + width == region.shape[1]) | (top + height == region.shape[0])
    return (np.hypot(width, height) > length)[pieces] & region, cut_off[pieces] & region


def grown(region: np.ndarray, pixels: int) -> np.ndarray:
    return cv2.dilate(region.astype(np.uint8), np.ones((2 * pixels + 1,) * 2, np.uint8)) > 0


def corridors(wire: np.ndarray, run: int, width: int) -> np.ndarray:
    """The continuations of the wires that are straight for `run` pixels, to the frame's edges."""
    drawn = np.zeros(wire.shape, np.uint8)
    lines = cv2.HoughLinesP(wire.astype(np.uint8), 1, np.pi / 720, run, minLineLength=run, maxLineGap=4)
    for start, end in [] if lines is None else lines.reshape(-1, 2, 2):
        reach = (end - start) / np.linalg.norm(end - start) * max(wire.shape)
        cv2.line(drawn, (start - reach).astype(int).tolist(), (end + reach).astype(int).tolist(), [1], width)
    return drawn > 0


def label_frame(
    teacher: Teacher, settings: PseudoLabelSettings, ignore: np.ndarray | None, rgb: np.ndarray
) -> dict[str, np.ndarray]:
    """The finest level of the frame's pyramid, and its label."""
    finest = shrunk(rgb, level_sizes(size_of(rgb))[0])
    label = wire_label(finest_map(teacher, rgb), settings)
    if ignore is not None:
        label[rescale(ignore.astype(np.uint8), size_of(label)) > 0] = UNLABELLED
    return {"image": finest, "label": label}
