"""From a wire mask to polylines."""

from dataclasses import dataclass

import numpy as np

from panoseg.wires.crossings import Crossings, find_crossings, on_wire, roughness, scan_step
from panoseg.wires.curves import Curves, fit_curves
from panoseg.wires.joins import joined

# Shares of the frame's longer side: the length that a sure line needs, and the most doubtful one. Shorter is a speck.
SHORTEST, ALWAYS_KEPT = 0.03, 0.2
MOST_PIECES, MOST_LINES = 128, 48  # the longest are kept
JOINING_ROUNDS = 2  # joined pieces point more exactly, so a second round bridges longer gaps
POINTS_PER_FRAME_LENGTH = 24
_ENDS = np.array([-1.0, 1.0])
_PROBES = np.linspace(-0.9, 0.9, 8)
# Steps from a curve's middle that get finer towards its end, then even steps past it.
_UP_TO_END, _PAST_END = 1 - np.linspace(1, -1, 25).clip(0) ** 3, np.linspace(-1, 1, 25).clip(0)


@dataclass(frozen=True, eq=False)
class WireLine:
    """The middle of one wire, in the frame's pixels. (0, 0) is the centre of the top left pixel."""

    points: np.ndarray  # (N, 2) x and y, N >= 2, evenly spaced from one end to the other
    widths: np.ndarray  # (N,) of the mask at each point, at a right angle to the wire
    score: float  # the mean probability of wire along it

    @property
    def width_px(self) -> float:
        return float(self.widths.mean())

    @property
    def length_px(self) -> float:
        return float(np.hypot(*np.diff(self.points, axis=0).T).sum())


def find_lines(mask: np.ndarray, confidence: np.ndarray) -> list[WireLine]:
    """The wires of a `Result`, the longest first. A blind frame has none, so ask `Segmenter.blindness` first."""
    mask, confidence = np.ascontiguousarray(mask), np.ascontiguousarray(confidence)
    frame_length = max(mask.shape)
    crossings = _longest_chains(find_crossings(mask, confidence))
    if not len(crossings.points):
        return []
    curves, crossings = fit_curves(crossings, frame_length)
    for _ in range(JOINING_ROUNDS):
        wires = joined(curves, mask, confidence)
        if (wires == np.arange(len(wires))).all():
            break
        curves, crossings = fit_curves(crossings._replace(groups=wires[crossings.groups]), frame_length)
    lengths = curves.lengths + scan_step(mask)
    slender = lengths > np.minimum(3 * curves.widths[:, 0], np.maximum(curves.widths[:, 0], min(mask.shape) / 2))
    is_long = lengths * np.maximum(2 * curves.scores - 1, SHORTEST / ALWAYS_KEPT) >= SHORTEST * frame_length
    order = np.argsort(-lengths)
    curves = curves.take(order[(slender & is_long)[order]][:MOST_LINES])
    return _polylines(curves.take(~_repeats(curves, roughness(mask))), mask)


def _longest_chains(crossings: Crossings) -> Crossings:
    sizes = np.bincount(crossings.groups)
    if np.count_nonzero(sizes) <= MOST_PIECES:
        return crossings
    sizes[np.argsort(-sizes, kind="stable")[MOST_PIECES:]] = 0
    return crossings.take(sizes[crossings.groups] > 0)


def _repeats(curves: Curves, rough: float) -> np.ndarray:
    """Which curves lie on longer ones: a diagonal that columns and rows both found, or the blot where wires merge."""
    if (count := len(curves.scores)) < 2:
        return np.zeros(count, bool)
    probes, widths = curves.points_at(_PROBES).ravel(), curves.widths_at(_PROBES).ravel()
    along = curves.along(probes)
    distance = np.abs(curves.points_at(along) - probes)
    touches = 2 * distance < np.maximum(widths, curves.widths_at(along)) + rough
    longer = np.arange(count)[:, None] < np.arange(count).repeat(len(_PROBES))
    return (touches & longer).any(axis=0).reshape(count, len(_PROBES)).sum(axis=1) > 0.7 * len(_PROBES)


def _polylines(curves: Curves, mask: np.ndarray) -> list[WireLine]:
    """Each curve stops at a scan, so it is drawn on to where its wire leaves the mask or the frame."""
    height, width = mask.shape
    reach = (2 * scan_step(mask) + 2 * curves.widths) / np.abs(curves.halves)
    outwards = _UP_TO_END + reach * _PAST_END
    points = curves.extended_to(_ENDS[:, None, None] * outwards)
    in_frame = (np.abs(2 * points.real - width + 1) < width) & (np.abs(2 * points.imag - height + 1) < height)
    reached = np.logical_and.accumulate(on_wire(mask, points) | (outwards <= 1), axis=2) & in_frame
    start, end = _ENDS[:, None] * np.maximum((outwards * reached).max(axis=2), 0.1)

    segments = np.ceil(curves.lengths * POINTS_PER_FRAME_LENGTH / max(mask.shape)).astype(int)
    along = start[:, None] + ((end - start) / segments)[:, None] * np.arange(segments.max(initial=0) + 1)
    points, widths = curves.extended_to(along), curves.widths_at(along)
    xy = np.minimum(np.maximum(points[..., None].view(float), 0), (width - 1, height - 1))
    rows = zip(xy, widths, (segments + 1).tolist(), curves.scores.tolist(), strict=True)
    return [WireLine(line[:count], line_widths[:count], score) for line, line_widths, count, score in rows]
