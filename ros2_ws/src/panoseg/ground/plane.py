"""Flat ground as one camera sees it. Places on it are x and y in metres, in the robot's axes."""

import numpy as np

from panoseg.camera import Camera, Geometry
from panoseg.errors import PanosegError
from panoseg.images.arrays import Size
from panoseg.images.class_ids import UNLABELLED

_ROWS_AT_ONCE = 64  # the rays of a whole 4K frame take hundreds of megabytes


def require_height(camera: Camera) -> float:
    if camera.mount.height is None:
        raise PanosegError(
            "the camera's height above the ground is missing; "
            "give it in metres in the camera file, as in `mount: {height: 1.2}`"
        )
    return camera.mount.height


class Samples:
    """Fixed pixels of a mask. Reading them takes about as long at any frame size."""

    def __init__(self, pixels: np.ndarray) -> None:
        """x and y within the mask, (rows, columns, 2). NaN for a place that is not seen."""
        self.visible = ~np.isnan(pixels[..., 0])
        self._pixels = np.where(np.isnan(pixels), 0, pixels).round().astype(np.int16)
        self._unseen = ~self.visible * np.uint8(UNLABELLED)
        self._offsets: dict[int, np.ndarray] = {}  # by the mask's width

    def of(self, mask: np.ndarray) -> np.ndarray:
        """The value at each pixel, or 255. An image's channels are kept."""
        height, width, *channels = mask.shape
        if width not in self._offsets:
            self._offsets[width] = self._pixels[..., 1].astype(np.intp) * width + self._pixels[..., 0]
        # Faster than cv2.remap. Nothing wraps: that mode only spares a check.
        values = mask.reshape(height * width, *channels).take(self._offsets[width], axis=0, mode="wrap")
        values |= self._unseen[..., None] if channels else self._unseen
        return values


class GroundPlane:
    def __init__(self, geometry: Geometry, mask_size: Size) -> None:
        self._geometry, self._size = geometry, mask_size
        self._body = geometry.camera.body_mask(mask_size)
        self.height = require_height(geometry.camera)
        self.under_camera = np.array([geometry.camera.mount.x, geometry.camera.mount.y])

    def pixels(self, places: np.ndarray, above_m: float = 0) -> np.ndarray:
        """Those that show (rows, columns, 2) places, or the points that far above them. NaN for none."""
        rays = np.dstack([places - self.under_camera, np.full(places.shape[:2], above_m - self.height)])
        pixels = self._geometry.points(rays, self._size).round().clip(0, np.array(self._size) - 1)
        if self._body is not None:
            columns, rows = np.moveaxis(np.nan_to_num(pixels).astype(int), -1, 0)
            pixels[self._body[rows, columns]] = np.nan
        return pixels

    def points(self, range_m: float) -> np.ndarray:
        """Where each pixel's ray meets the ground, (H, W, 3). NaN on the body, above the horizon and out of range."""
        width, height = self._size
        points = np.zeros((height, width, 3), np.float32)
        for top in range(0, height, _ROWS_AT_ONCE):
            part = points[top : top + _ROWS_AT_ONCE]
            rays = self._geometry.rays(np.dstack(np.meshgrid(np.arange(width), top + np.arange(len(part)))), self._size)
            down = np.where(rays[..., 2:] < 0, -rays[..., 2:], np.nan)
            places = self.under_camera + rays[..., :2] * (self.height / down)
            part[..., :2] = places
            part[~(np.hypot(places[..., 0], places[..., 1]) <= range_m)] = np.nan
        if self._body is not None:
            points[self._body] = np.nan
        return points
