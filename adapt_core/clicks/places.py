"""Where a point of a frame lies in the levelled picture that networks see, and the way back.

A *point* is x and y in the camera's own pixels, as labelme has it: the first pixel spans 0 to 1.
A *place* is x and y as shares of the levelled picture's width and height, so it holds at any resolution.
"""

import numpy as np

from panoseg.camera import Geometry
from panoseg.camera.mount import Mount
from panoseg.camera.pinhole import Pinhole
from panoseg.camera.sphere import Band
from panoseg.images.arrays import Size


def places_of(points: np.ndarray, geometry: Geometry, frame_size: Size) -> np.ndarray:
    """(n, 2) to (n, 2)."""
    points = np.asarray(points, float).reshape(-1, 2)
    if isinstance(geometry, Pinhole):
        return (points / frame_size - 0.5) @ _turn(geometry) + 0.5
    x, y = _levelled(geometry, frame_size).places(geometry.rays(points - 0.5, frame_size))
    return np.stack([x + 0.5, y + 0.5], axis=1)


def points_of(places: np.ndarray, geometry: Geometry, frame_size: Size) -> np.ndarray:
    """(n, 2) to (n, 2). NaN where a tilted camera does not see."""
    places = np.asarray(places, float).reshape(-1, 2)
    if isinstance(geometry, Pinhole):
        return ((places - 0.5) @ _turn(geometry).T + 0.5) * frame_size
    return geometry.points(_levelled(geometry, frame_size).rays(*(places - 0.5).T), frame_size) + 0.5


def _levelled(geometry: Geometry, frame_size: Size) -> Band:
    return Band((1, 1), geometry.vertical_range(frame_size), Mount())


def _turn(geometry: Pinhole) -> np.ndarray:
    """Its rows are where the frame's x and y axes point after levelling."""
    turned = geometry.level(np.array([[0, 1], [2, 3]], np.uint8), (2, 2))
    origin, right, below = (np.argwhere(turned == corner)[0, ::-1] for corner in range(3))
    return np.array([right - origin, below - origin])
