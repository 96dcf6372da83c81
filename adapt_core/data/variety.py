"""An order of frames in which every prefix covers the log's different views."""

from typing import NamedTuple

import cv2
import numpy as np

THUMBNAIL = 64, 16
HARMONICS = 16
DARK = 16  # added before the logarithm, which would magnify a dark frame's noise
BRIGHTNESS_SHARE = 0.2  # tells night from day, while a change of exposure makes no new view
NEIGHBOUR = 3  # so that a burst of this many odd frames is still isolated
NEW_VIEW = 0.1  # between signatures: well over a parked camera's noise, and about that of two places along a street
SAME_VIEW = 0.04  # a passer-by, or a tenth more exposure, moves a signature by less
TYPICAL_PLACE = 8  # in the order: past the odd frames, and within the views of even a short log
GOLDEN_RATIO = 0.618034


class Variety(NamedTuple):
    order: list[int]
    view_count: int  # the frames after so many only repeat their views


def signature(image: np.ndarray) -> np.ndarray:
    """The Fourier signature: the amplitudes along each row of a thumbnail, which no turn of a panorama changes."""
    thumbnail = np.log(cv2.resize(image, THUMBNAIL, interpolation=cv2.INTER_AREA).astype(np.float32) + DARK)
    thumbnail -= (1 - BRIGHTNESS_SHARE) * thumbnail.mean()
    spectrum = np.fft.rfft(thumbnail, axis=1, norm="forward")[:, :HARMONICS]
    rows = np.concatenate([spectrum[:, :1].real, np.abs(spectrum[:, 1:])], axis=1)
    return (rows / np.sqrt(len(rows) * image.shape[2])).astype(np.float32).ravel()


def varied_order(signatures: np.ndarray) -> Variety:
    """Farthest-point order of (n, d) signatures, from the most typical one.

    Plain farthest-point order takes outliers first. Here a frame's distance from those already taken is divided by
    its distance from its own neighbours, so a frame that resembles no other waits for those that stand for many.
    """
    count = len(signatures)
    spread_in_time = np.argsort(np.arange(count) * GOLDEN_RATIO % 1)  # breaks ties
    distances = _distances(signatures[spread_in_time])
    neighbour = min(NEIGHBOUR, count - 1)
    isolation = np.array([np.partition(row, neighbour)[neighbour] for row in distances]).clip(NEW_VIEW)
    order, gaps, nearest = [int(distances.sum(1).argmin())], [np.inf], np.full(count, np.inf)
    while len(order) < count:
        nearest = np.minimum(nearest, distances[order[-1]])
        nearest[order[-1]] = -1
        order.append(int((nearest / isolation).argmax()))
        gaps.append(nearest[order[-1]])
    # In fog or over bare sky all frames look alike, and smaller differences count.
    is_repeat = np.array(gaps) <= min(SAME_VIEW, gaps[min(TYPICAL_PLACE, count - 1)] / 3)
    return Variety(spread_in_time[order][np.argsort(is_repeat, kind="stable")].tolist(), int((~is_repeat).sum()))


def _distances(points: np.ndarray) -> np.ndarray:
    points = points - points.mean(0)
    squares = (points**2).sum(1)
    distances = np.sqrt((squares[:, None] + squares - 2 * points @ points.T).clip(0))
    return distances.round(3)  # copies of a frame are then exact ties
