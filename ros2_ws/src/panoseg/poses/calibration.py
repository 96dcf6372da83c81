"""A camera's intrinsics and lens distortion, as sensor_msgs/CameraInfo describes them."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.polynomial.polynomial import polyval

from panoseg.errors import PanosegError
from panoseg.images.arrays import Size

PLUMB_BOB, RATIONAL, EQUIDISTANT = "plumb_bob", "rational_polynomial", "equidistant"
# Drivers send either of OpenCV's lists under either name, and pad a fisheye's four with zeros.
_MOST_COEFFICIENTS = {PLUMB_BOB: 8, RATIONAL: 8, EQUIDISTANT: 4}
_ASPECT_TOLERANCE = 0.01
_TANGENTIAL_PASSES = 5


class NoCalibration(PanosegError):
    """There is no calibration that fits the frame. The message gives the cause."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """Pixel centres are at whole numbers. The optical frame has x right, y down and z ahead."""

    size: Size
    matrix: np.ndarray  # K, (3, 3)
    model: str = PLUMB_BOB
    distortion: tuple[float, ...] = ()  # D
    rectified_matrix: np.ndarray | None = field(default=None, repr=False)  # the left (3, 3) of P, only to pass it on

    def __post_init__(self) -> None:
        if not self.matrix[0, 0]:
            raise NoCalibration("the camera is uncalibrated (K is zero); calibrate it with camera_calibration")
        if not (np.isfinite([*self.matrix.flat, *self.distortion]).all() and (self.matrix.diagonal() > 0).all()):
            raise NoCalibration("K or D is not finite, or K's diagonal is not positive; calibrate the camera again")
        if min(self.size) <= 0:
            raise NoCalibration(f"its width and height are {self.size[0]}x{self.size[1]}; give the calibrated size")
        if any(self.distortion[_MOST_COEFFICIENTS.get(self.model, 0) :]):
            raise NoCalibration(
                f"the distortion model {self.model!r} with {len(self.distortion)} coefficients is not supported; "
                f"use {', '.join(_MOST_COEFFICIENTS)} or a rectified image topic"
            )

    @classmethod
    def from_fov(cls, size: Size, vertical_fov: float) -> "Calibration":
        """An ideal pinhole that sees so many degrees from top to bottom."""
        focal = size[1] / 2 / math.tan(math.radians(vertical_fov / 2))
        return cls(size, np.array([[focal, 0, (size[0] - 1) / 2], [0, focal, (size[1] - 1) / 2], [0, 0, 1]]))

    def cropped(self, corner: tuple[int, int], size: Size) -> "Calibration":
        return self._moved(np.array([[1, 0, -corner[0]], [0, 1, -corner[1]], [0, 0, 1]]), size)

    def at_size(self, size: Size) -> "Calibration":
        """For the same view, scaled. Another shape may be a crop or a squeeze, which cannot be told apart."""
        if tuple(size) == self.size:
            return self
        x, y = size[0] / self.size[0], size[1] / self.size[1]
        if abs(x / y - 1) > _ASPECT_TOLERANCE:
            raise NoCalibration(
                f"it is for {self.size[0]}x{self.size[1]} images, and the frames are {size[0]}x{size[1]}, "
                "which is another shape; calibrate at this size"
            )
        return self.scaled(x, y, size)

    def scaled(self, x: float, y: float, size: Size) -> "Calibration":
        return self._moved(np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]]), size)

    def rays(self, points: np.ndarray, frame_size: Size | None = None) -> np.ndarray:
        """Unit vectors in the optical frame, (..., 3), for x and y, (..., 2), in a frame of that size.

        They are NaN where the lens model folds over, as a poor calibration does in the corners.
        """
        inverse = self.at_size(frame_size or self.size)._inverse
        distorted = np.asarray(points, float) @ inverse[:2, :2].T + inverse[:2, 2]
        if self.model != EQUIDISTANT and not any(self.distortion):
            rays = np.concatenate([distorted, np.ones_like(distorted[..., :1])], axis=-1)
            return rays / np.linalg.norm(rays, axis=-1, keepdims=True)
        rays = self._radial_rays(distorted)
        for _ in range(_TANGENTIAL_PASSES if self._has_tangential else 0):
            rays = self._radial_rays(distorted - self._tangential(rays))
        return rays

    def pixels(self, rays: np.ndarray, frame_size: Size | None = None) -> np.ndarray:
        """The way back: x and y for vectors of any length. NaN for those that the lens cannot show."""
        across = np.sqrt(rays[..., :1] ** 2 + rays[..., 1:2] ** 2)
        radius = np.interp(np.arctan2(across, rays[..., 2:]), *self._profile, right=np.nan)
        distorted = rays[..., :2] * (radius / np.maximum(across, 1e-300))
        if self._has_tangential:
            with np.errstate(divide="ignore", invalid="ignore"):
                distorted = distorted + self._tangential(rays)
        matrix = self.at_size(frame_size or self.size).matrix
        return distorted @ matrix[:2, :2].T + matrix[:2, 2]

    def _moved(self, change: np.ndarray, size: Size) -> "Calibration":
        rectified = None if self.rectified_matrix is None else change @ self.rectified_matrix
        return replace(self, size=(size[0], size[1]), matrix=change @ self.matrix, rectified_matrix=rectified)

    @cached_property
    def _inverse(self) -> np.ndarray:
        return np.linalg.inv(self.matrix)

    @cached_property
    def _coefficients(self) -> tuple[float, ...]:
        return (*self.distortion, *[0.0] * 8)[:8]

    @property
    def _profile(self) -> tuple[np.ndarray, np.ndarray]:
        return _radial_profile(self.model, self._coefficients)

    @property
    def _has_tangential(self) -> bool:
        return self.model != EQUIDISTANT and any(self._coefficients[2:4])

    def _radial_rays(self, distorted: np.ndarray) -> np.ndarray:
        angles, radii = self._profile
        radius = np.sqrt(distorted[..., :1] ** 2 + distorted[..., 1:] ** 2)
        angle = np.interp(radius, radii, angles, right=np.nan)
        return np.concatenate([distorted * (np.sin(angle) / np.maximum(radius, 1e-300)), np.cos(angle)], axis=-1)

    def _tangential(self, rays: np.ndarray) -> np.ndarray:
        p1, p2 = self._coefficients[2:4]
        x, y = rays[..., 0] / rays[..., 2], rays[..., 1] / rays[..., 2]
        square, shared = x * x + y * y, 2 * (p1 * y + p2 * x)
        return np.stack([shared * x + p2 * square, shared * y + p1 * square], axis=-1)


@lru_cache(maxsize=8)
def _radial_profile(model: str, coefficients: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Angles off the axis and their distorted radii, as far as the radius grows.

    A table inverts any lens. OpenCV's iteration drifts in a wide lens's corners, and its fisheye stops at 90 degrees.
    """
    angles = np.linspace(0, math.pi if model == EQUIDISTANT else math.radians(89), 8192)
    if model == EQUIDISTANT:
        radii = angles * polyval(angles**2, (1, *coefficients[:4]))
    else:
        k1, k2, _, _, k3, k4, k5, k6 = coefficients
        ideal = np.tan(angles)
        radii = ideal * polyval(ideal**2, (1, k1, k2, k3)) / polyval(ideal**2, (1, k4, k5, k6))
    folds = np.flatnonzero(~(np.diff(radii) > 0))
    end = folds[0] + 1 if len(folds) else len(angles)
    return angles[:end], radii[:end]
