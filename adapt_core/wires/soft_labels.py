"""From a teacher's probabilities to soft labels, by the fact that a wire is long and changes slowly along its run."""

import cv2
import numpy as np
from pydantic import PositiveFloat, PositiveInt

from adapt_core.training.settings import Part, Settings, Share
from adapt_core.wires.pseudo_labels import fineness, grown, long_pieces

SAMPLES_ALONG = 17
FAINTEST = 0.1  # a lower probability has no direction worth following


class SoftLabelSettings(Settings):
    """Pixels are those of the pyramid's base level."""

    reach: PositiveInt = 48  # pixels each way along a wire, over which it is averaged
    direction_scale: PositiveFloat = 10  # pixels around a place that give its direction
    least_share_on_wire: Share = 0.7  # where wires cross or end, that run leaves the wire, and nothing is averaged
    possible: Part = 0.3  # a find ends at this probability
    shortest: PositiveInt = 72  # pixels; a shorter find is background, unless the frame's edge cuts it
    outline: Part = 0.5  # the probability that becomes a half; a lower one widens wires
    sharpness: PositiveFloat = 2


def soft_label(probability: np.ndarray, settings: SoftLabelSettings) -> np.ndarray:
    """Of the finest level of a pyramid: 255 x the probability of wire to teach."""
    zoom = fineness(probability)
    smooth = averaged_along_wires(probability, zoom, settings)
    long, cut_off = long_pieces(smooth > settings.possible, settings.shortest * zoom)
    smooth *= grown(long | cut_off, 4 * zoom)
    wire, background = ((smooth / settings.outline), (1 - smooth).clip(0) / (1 - settings.outline))
    sharpened = wire**settings.sharpness / (wire**settings.sharpness + background**settings.sharpness)
    return (255 * sharpened).round().astype(np.uint8)


def averaged_along_wires(probability: np.ndarray, zoom: int, settings: SoftLabelSettings) -> np.ndarray:
    """Closes gaps and evens out outlines, and leaves each wire as wide as it was."""
    nearby = cv2.dilate(probability, np.ones((2 * zoom + 1,) * 2, np.uint8))
    rows, columns = np.nonzero(nearby > FAINTEST)
    angles, (height, width) = directions(probability, settings.direction_scale * zoom)[rows, columns], nearby.shape
    maps, total, count = cv2.merge([probability, nearby]), np.zeros((len(rows), 2)), np.zeros((len(rows), 1))
    for step in np.linspace(-1, 1, SAMPLES_ALONG) * settings.reach * zoom:
        x, y = np.rint([columns + step * np.cos(angles), rows + step * np.sin(angles)]).astype(int)
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        total[inside] += maps[y[inside], x[inside]]
        count[inside] += 1
    mean, mean_nearby = (total / count).T
    stays = mean_nearby >= settings.least_share_on_wire * probability[rows, columns]
    averaged = probability.copy()
    averaged[rows[stays], columns[stays]] = mean[stays]
    return averaged


def directions(probability: np.ndarray, scale: float) -> np.ndarray:
    """The angle along which the map changes least, by its structure tensor."""
    smooth = cv2.GaussianBlur(probability, (0, 0), 1)
    x, y = cv2.Scharr(smooth, -1, 1, 0), cv2.Scharr(smooth, -1, 0, 1)
    cosine, sine = (cv2.GaussianBlur(part, (0, 0), scale) for part in (x * x - y * y, 2 * x * y))
    return (np.arctan2(sine, cosine) + np.pi) / 2
