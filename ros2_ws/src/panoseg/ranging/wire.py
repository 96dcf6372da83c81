"""A wire in space."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from panoseg.poses import Pose
from panoseg.ranging.vectors import cross, unit

NEAREST, LIKELY, FARTHEST = range(3)
MEASURED_WITHIN = 3.0  # the largest ratio of an interval's ends that still counts as a measurement
_BEARING_ERROR = np.radians(0.7)


@dataclass(frozen=True, eq=False)
class RangedWire:
    """The visible piece of a tracked wire, in the pose's fixed frame. Lengths are in metres."""

    id: int
    origin: np.ndarray  # the camera's position
    rays: np.ndarray  # (N, 3), unit vectors
    ranges: np.ndarray  # (N, 3): NEAREST, LIKELY and FARTHEST along each ray; the last may be infinite
    closest: int  # the ray on which the wire comes closest to the camera
    baseline: float  # how far the camera has moved across the wire
    closing_speed: float  # m/s, towards the closest point
    seen_at: float  # in seconds, on the frames' clock
    watched_s: float

    @cached_property
    def interval(self) -> tuple[float, float]:
        """Of the distance to the closest point."""
        return float(self.ranges[self.closest, NEAREST]), float(self.ranges[self.closest, FARTHEST])

    @property
    def is_measured(self) -> bool:
        """Otherwise the evidence says little more than how near the wire may be."""
        nearest, farthest = self.interval
        return farthest < MEASURED_WITHIN * nearest

    @property
    def range(self) -> float:
        """To the closest point: the estimate, or where there is none, the nearest that the evidence allows."""
        return float(self.reported[self.closest])

    @property
    def reported(self) -> np.ndarray:
        """Like `range`, along each ray."""
        return self.ranges[:, LIKELY if self.is_measured else NEAREST]

    @property
    def points(self) -> np.ndarray:
        return self.points_at(self.reported)

    @property
    def extent(self) -> float:
        """The angle between its ends."""
        return math.acos(max(-1.0, min(1.0, float(self.rays[0] @ self.rays[-1]))))

    @property
    def direction(self) -> np.ndarray:
        """A unit vector along the wire."""
        first, last = self.points[[max(self.closest - 4, 0), min(self.closest + 4, len(self.rays) - 1)]]
        return unit(last - first)

    @property
    def time_to_contact(self) -> float:
        """The least that the evidence allows, until the camera is level with the closest point. May be infinite."""
        return self.interval[0] / self.closing_speed if self.closing_speed > 0.2 else math.inf

    @property
    def caption(self) -> str:
        if self.is_measured:
            return f"#{self.id} {self.range:.1f} m ({self.interval[0]:.1f} to {self.interval[1]:.1f})"
        return f"#{self.id} at least {self.range:.1f} m"

    def closest_pose(self, heading: np.ndarray) -> tuple[Pose, np.ndarray]:
        """At the closest point, with x along the wire and not against `heading`, y level, and the (6, 6) covariance."""
        along, ray = self.direction, self.rays[self.closest]
        along = along if along @ heading >= 0 else -along
        left = unit(cross(np.array([0.0, 1e-6, 1.0]), along))
        points, (nearest, farthest) = self.points, self.interval
        depth, sideways = (farthest - nearest) / 4, self.range * _BEARING_ERROR
        slant = min(2 * depth / max(float(np.linalg.norm(points[-1] - points[0])), 1e-6) + _BEARING_ERROR, np.pi / 2)
        covariance = np.diag([sideways**2] * 3 + [slant**2] * 3)
        covariance[:3, :3] += depth**2 * np.outer(ray, ray)
        return Pose(np.stack([along, left, cross(along, left)], axis=1), points[self.closest]), covariance

    def points_at(self, ranges: np.ndarray) -> np.ndarray:
        return self.origin + self.rays * ranges[:, None]
