"""An order of frames in which every prefix covers the log's different views."""

import cv2
import numpy as np

THUMBNAIL = 64, 16
HARMONICS = 16
DARK = 16  # added before the logarithm, which would magnify a dark frame's noise
BRIGHTNESS_SHARE = 0.2  # tells night from day, while a change of exposure makes no new view
NEIGHBOUR = 3  # so that a burst of this many odd frames is still isolated
NEW_VIEW = 0.1  # between signatures: well over a parked camera's noise, and about that of two places along a street
GOLDEN_RATIO = 0.618034


def signature(image: np.ndarray) -> np.ndarray:
    """The Fourier signature: the amplitudes along each row of a thumbnail, which no turn of a panorama changes."""
    thumbnail = np.log(cv2.resize(image, THUMBNAIL, interpolation=cv2.INTER_AREA).astype(np.float32) + DARK)
    thumbnail -= (1 - BRIGHTNESS_SHARE) * thumbnail.mean()
    spectrum = np.fft.rfft(thumbnail, axis=1, norm="forward")[:, :HARMONICS]
    rows = np.concatenate([spectrum[:, :1].real, np.abs(spectrum[:, 1:])], axis=1)
    return (rows / np.sqrt(len(rows) * image.shape[2])).astype(np.float32).ravel()


def varied_order(signatures: np.ndarray) -> list[int]:
    """Farthest-point order of (n, d) signatures, from the most typical one.

    Plain farthest-point order takes outliers first. Here a frame's distance from those already taken is divided by
    its distance from its own neighbours, so a frame that resembles no other waits for those that stand for many.
    """
    count = len(signatures)
    spread_in_time = np.argsort(np.arange(count) * GOLDEN_RATIO % 1)  # breaks ties
    distances = _distances(signatures[spread_in_time])
    neighbour = min(NEIGHBOUR, count - 1)
    isolation = np.array([np.partition(row, neighbour)[neighbour] for row in distances]).clip(NEW_VIEW)
    order, novelty = [int(distances.sum(1).argmin())], np.full(count, np.inf)
    while len(order) < count:
        novelty = np.minimum(novelty, distances[order[-1]] / isolation)
        novelty[order[-1]] = -1
        order.append(int(novelty.argmax()))
    return spread_in_time[order].tolist()


def _distances(points: np.ndarray) -> np.ndarray:
    points = points - points.mean(0)
    squares = (points**2).sum(1)
    distances = np.sqrt((squares[:, None] + squares - 2 * points @ points.T).clip(0))
    return distances.round(3)  # copies of a frame are then exact ties
