"""From clicks to pixels: the whole mark under a click, and the wire between two."""

import cv2
import numpy as np

from adapt_core.wires.pseudo_labels import fineness, grown
from panoseg.wires.lines import find_lines

MARKED = 0.3  # the probability at which a mark ends
# In pixels of the pyramid's base level.
CLICK_ERROR = 8
WIDTHS = (1, 3, 5, 7, 11, 15, 21)
MOST_SAG = 0.03  # of the distance between the clicks
STATIONS = 48  # places along a wire at which it is looked for


def mark_under(click: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """The find that is nearest to `click` (x, y), if one is near. A line that only crosses it is no part of it."""
    marked = probability > MARKED
    pixels = np.argwhere(marked)[:, ::-1]
    distances = np.linalg.norm(pixels - click, axis=1)
    if not len(pixels) or distances.min() > CLICK_ERROR * fineness(probability):
        return np.zeros_like(marked)
    x, y = pixels[distances.argmin()]
    _, pieces = cv2.connectedComponents(marked.view(np.uint8))
    mark = pieces == pieces[y, x]
    lines = find_lines(mark.view(np.uint8), np.full(mark.shape, 255, np.uint8))
    if len(lines) > 1:
        nearest = np.argmin([_distance_to(line.points, mark.shape) for line in lines], axis=0)
        mark &= nearest == nearest[y, x]
    return mark


def _distance_to(points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.distanceTransform((~drawn_line(points, 1, shape)).view(np.uint8), cv2.DIST_L2, 3)


def drawn_line(points: np.ndarray, width: float, shape: tuple[int, ...]) -> np.ndarray:
    canvas = np.zeros(shape[:2], np.uint8)
    cv2.polylines(canvas, [(16 * points).round().astype(np.int32)], False, [1], 1, cv2.LINE_8, 4)
    if width <= 1:
        return canvas > 0
    return cv2.distanceTransform(1 - canvas, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) <= width / 2


def wire_between(start: np.ndarray, end: np.ndarray, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The wire's pixels, and the corridor in which it may go on past the clicks.

    Clicks are inexact and wires sag, so it is the parabola near them that stands out most from both its sides.
    """
    zoom, length = fineness(rgb), float(np.linalg.norm(end - start))
    forward = (end - start) / length
    across = np.array([-forward[1], forward[0]])
    shares = np.linspace(0, 1, STATIONS)
    error, sag = CLICK_ERROR * zoom, round(MOST_SAG * length)
    reach = error + sag + 2 * WIDTHS[-1] * zoom
    middle = start + shares[:, None] * (end - start)
    grid = (middle[:, None] + np.arange(-reach, reach + 1)[:, None] * across).astype(np.float32)
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    strip = cv2.remap(grey, grid[..., 0], grid[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    ends = np.arange(-error, error + 1)
    shapes = np.stack(np.meshgrid(ends, ends, np.arange(-sag, sag + 1)), axis=-1).reshape(-1, 3)
    shapes = shapes[np.abs(shapes).sum(1).argsort()]  # of equals, the one nearest to the clicks wins
    offsets = shapes @ np.array([1 - shares, shares, 4 * shares * (1 - shares)])
    columns, widths = offsets.round().astype(int) + reach, [(width * zoom) | 1 for width in WIDTHS] + [1]
    scores = np.array([_ridge(strip, width)[np.arange(STATIONS), columns].mean(1) for width in widths])
    best_width, best = np.unravel_index(scores.argmax(), scores.shape)

    # People draw a wire a little past its edges, and so does the model.
    wire = drawn_line(middle + offsets[best, :, None] * across, widths[best_width] + 2, rgb.shape)
    beyond = forward * sum(rgb.shape[:2])
    corridor = drawn_line(np.array([start - beyond, end + beyond]), widths[best_width] + 2 * error, rgb.shape)
    return wire, corridor | grown(wire, 2 * zoom)


def _ridge(strip: np.ndarray, width: int) -> np.ndarray:
    """How much a band of that width is brighter, or darker, than both its neighbours. An edge scores nothing."""
    side = max(3, (width // 2) | 1)
    band, beside = (cv2.blur(strip.astype(np.float32), (size, 1)) for size in (width, side))
    left, right = (band - np.roll(beside, sign * (width + side) // 2, axis=1) for sign in (1, -1))
    return np.maximum(np.minimum(left, right), np.minimum(-left, -right)).clip(0)
