"""The wires around the vehicle as PX4's collision prevention takes them: 72 level bins, clockwise from the nose.

MAVROS copies a LaserScan's ranges in order and takes its angles as clockwise. It turns NaN and infinity alike into
"unknown", so "clear" has to be a finite range just past the maximum. PX4 ignores a range at or under the minimum.
"""

import math

import numpy as np

from panoseg.images.arrays import size_of
from panoseg.images.class_ids import UNLABELLED
from panoseg.poses import Pose, Viewpoint
from panoseg.ranging.ranger import Ranging
from panoseg.ranging.settings import ScanSettings
from panoseg.ranging.traces import ENDS, POINTS
from panoseg.ranging.vectors import dot, unit
from panoseg.ranging.wire import NEAREST, RangedWire

BINS = 72
BIN_ANGLE = 2 * np.pi / BINS
RANGE_MIN_M = 0.2
CLEAR_MARGIN_M = 0.015  # MAVLink's "clear" is one centimetre past the maximum, and MAVROS rounds down

_LOOK_AHEAD_S = 3.0  # of climb or descent
_STEEPEST = 0.5  # slope up to which the course is followed; a vertical one is not a level scan's business
_FIRST_LOOK_S = 0.35  # until then, a track without a range makes its bins unknown
_COAST_S, _COAST_UNMEASURED_S = 1.0, 0.5  # for which a wire that is lost in plain view stays in the scan
_SEEN_ELEVATIONS = np.radians([-4, 0, 4])  # what must be in view for a bearing to count as seen
_SEEN_ANGLES = np.arange(-1, 2 * BINS)[:, None] * BIN_ANGLE / 2  # edges and middles of the bins in turn
_SEEN_RAYS = np.dstack(np.broadcast_arrays(np.cos(_SEEN_ANGLES), -np.sin(_SEEN_ANGLES), np.tan(_SEEN_ELEVATIONS)))
_SHORTEST_CONTINUED, _FARTHEST_CONTINUED = np.radians([10, 40])
_NEARING = 0.4  # of the log of the range, for each radian past the end, since the wire may come closer there
_PAST_END = np.arange(1, 5) / 4
_EVERY_SECOND = np.array([*range(0, POINTS, 2), POINTS - 1])
_STEPS = np.arange(3)[:, None, None] / 3


def wire_scan(ranging: Ranging, mask: np.ndarray, settings: ScanSettings) -> np.ndarray:
    """For each bin, the nearest level distance from the vehicle at which a wire may be; NaN where that is unknown.

    A wire counts where it may be within the clearance of the vehicle's height, or of its course as it climbs or sinks.
    """
    viewpoint, robot = ranging.viewpoint, ranging.viewpoint.robot
    if ranging.is_blind or robot is None or viewpoint.pose is None or viewpoint.calibration is None:
        return np.full(BINS, np.nan, np.float32)
    range_max, clearance = settings.range_m, settings.clearance_m
    heading = heading_of(robot)
    nearest, is_doubtful = np.full(BINS, np.inf), np.zeros(BINS, bool)
    if wires := ranging.wires + [wire for wire in ranging.lost if _may_still_count(wire, ranging.seconds)]:
        points, owner = _nearest_points(wires, ranging)
        offsets = points - robot.position
        distances = np.hypot(offsets[:, 0], offsets[:, 1])
        course = _course_height(distances, ranging.velocity)
        low, high = np.minimum(course, 0) - clearance, np.maximum(course, 0) + clearance
        counts = (offsets[:, 2] > low) & (offsets[:, 2] < high) & (distances < range_max)
        is_new = np.array([wire.watched_s < _FIRST_LOOK_S and not wire.is_measured for wire in wires])[owner]
        offsets, distances, is_new = offsets[counts], distances[counts], is_new[counts]
        place = np.floor((heading - np.arctan2(offsets[:, 1], offsets[:, 0])) / BIN_ANGLE).astype(int)
        # Into the bins on both sides, since PX4 releases with a map of 10 degrees read only every second one.
        for bins in (place % BINS, (place + 1) % BINS):
            np.minimum.at(nearest, bins[~is_new], distances[~is_new])
            is_doubtful[bins[is_new]] = True
    otherwise = np.where(is_doubtful, np.nan, range_max + CLEAR_MARGIN_M)
    ranges = np.where(np.isfinite(nearest), np.maximum(nearest, RANGE_MIN_M + 0.05), otherwise)
    return np.where(_seen_bins(viewpoint, mask, heading), ranges, np.nan).astype(np.float32)


def heading_of(robot: Pose) -> float:
    return math.atan2(robot.rotation[1, 0], robot.rotation[0, 0])


def _may_still_count(wire: RangedWire, seconds: float) -> bool:
    return wire.is_measured or seconds - wire.seen_at < _COAST_UNMEASURED_S


def _nearest_points(wires: list[RangedWire], ranging: Ranging) -> tuple[np.ndarray, np.ndarray]:
    """Points on the wires at the near end of their intervals, and the index of each one's wire.

    A wire that has left the view, as one does just before it is reached, is remembered for longer.
    """
    coarse = _continued(wires)
    points = (coarse[:, None, :-1] + _STEPS * np.diff(coarse, axis=1)[:, None]).reshape(len(wires), -1, 3)
    is_kept = np.ones(points.shape[:2], bool)
    if (is_old := np.array([ranging.seconds - wire.seen_at > _COAST_S for wire in wires])).any():
        assert ranging.viewpoint.pose
        _, is_inside = _pixels(ranging.viewpoint, coarse[is_old, 1:] - ranging.viewpoint.pose.position)
        is_kept[is_old] = np.tile(~is_inside, len(_STEPS))
    return points[is_kept], np.nonzero(is_kept)[0]


def _continued(wires: list[RangedWire]) -> np.ndarray:
    """Points at the near end of the intervals, (wires, N, 3), with some more past both ends.

    A wire does not end in mid-air, but a network often loses part of one, as against a skyline.
    """
    rays, ranges = np.array([wire.rays for wire in wires]), np.array([wire.ranges[:, NEAREST] for wire in wires])
    ends = rays[:, ENDS]
    cosine = dot(ends[:, 0], ends[:, 1]).clip(-1, 1)[:, None, None]
    extent = np.arccos(cosine)
    past = np.where(extent > _SHORTEST_CONTINUED, np.minimum(3 * extent, _FARTHEST_CONTINUED), 0) * _PAST_END
    onward = unit(ends * cosine - ends[:, ::-1])
    more = ends[:, :, None] * np.cos(past)[..., None] + onward[:, :, None] * np.sin(past)[..., None]
    more *= (ranges[:, ENDS, None] * np.exp(-_NEARING * past))[..., None]
    offsets = np.concatenate([more[:, 0, ::-1], (rays * ranges[..., None])[:, _EVERY_SECOND], more[:, 1]], axis=1)
    return offsets + np.array([wire.origin for wire in wires])[:, None]


def _course_height(distances: np.ndarray, velocity: np.ndarray) -> np.ndarray:
    """How far the vehicle will have climbed when it has flown each level distance."""
    speed = max(math.hypot(*velocity[:2]), abs(velocity[2]) / _STEEPEST, 1e-6)
    return velocity[2] * np.minimum(distances / speed, _LOOK_AHEAD_S)


def _seen_bins(viewpoint: Viewpoint, mask: np.ndarray, heading: float) -> np.ndarray:
    """Whether the whole of each bin is in the frame around the horizon, and labelled there."""
    cosine, sine = math.cos(heading), math.sin(heading)
    turn = np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]])
    pixels, is_seen = _pixels(viewpoint, _SEEN_RAYS.reshape(-1, 3) @ turn)
    assert viewpoint.calibration and size_of(mask) == viewpoint.calibration.size
    columns, rows = pixels[is_seen].round().astype(int).T
    is_seen[is_seen] = mask[rows, columns] != UNLABELLED
    by_angle = np.logical_and.reduce(is_seen.reshape(len(_SEEN_ANGLES), -1), axis=1)
    return by_angle[:-1:2] & by_angle[1::2] & by_angle[2::2]


def _pixels(viewpoint: Viewpoint, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where directions of the fixed frame are in the image, and whether that is inside it."""
    assert viewpoint.pose and viewpoint.calibration
    pixels = viewpoint.calibration.pixels(directions @ viewpoint.pose.rotation)
    x, y, (width, height) = pixels[..., 0], pixels[..., 1], viewpoint.calibration.size
    return pixels, (x >= 0) & (x <= width - 1) & (y >= 0) & (y <= height - 1)
