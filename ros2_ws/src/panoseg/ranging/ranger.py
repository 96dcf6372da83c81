"""From each frame's tracked lines to wires in space."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from panoseg.images.arrays import Size
from panoseg.poses import Pose, Viewpoint
from panoseg.ranging.growth import growth, thinness
from panoseg.ranging.history import Histories
from panoseg.ranging.likelihood import FARTHEST_M, NEAREST_M, interval
from panoseg.ranging.memory import WireMemory
from panoseg.ranging.parallax import parallax, useful_baseline
from panoseg.ranging.sightings import sight
from panoseg.ranging.traces import ENDS, POINTS, trace
from panoseg.ranging.vectors import unit
from panoseg.ranging.wire import FARTHEST, LIKELY, NEAREST, RangedWire
from panoseg.wires.tracks import TrackedWire

MOST_RANGED = 8  # in one frame, which bounds its time; with more wires, they take turns
_SEARCH_PERIOD_S = 0.08  # between searches, as with a fast camera, a range is carried on by the distance flown
_RAYS = np.array([4, POINTS // 2, POINTS - 5])  # on which the range is searched for
_SCALE_ERROR = 0.09  # of a range's log, at each end: odometry's scale is not exact, and a line may be two wires
_SLANT_RIDGE = np.diag([0.0, 1e-3])  # for a piece too short to show a slant
_UNBOUNDED_M = 0.6 * FARTHEST_M
_VELOCITY_OVER_S = 0.5
_LEAST_BASELINE_M, _ALONG_COSINE, _ALONG_MARGIN = 1.0, 0.85, 0.7


@dataclass(frozen=True)
class Ranging:
    """What is known of the wires at one frame."""

    viewpoint: Viewpoint
    seconds: float
    is_blind: bool = False
    wires: list[RangedWire] = field(default_factory=list)  # those in this frame, the nearest first
    lost: list[RangedWire] = field(default_factory=list)  # as they were last seen well
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(3))

    @property
    def nearest(self) -> RangedWire | None:
        """Of the wires that are measured, which are the only ones to follow."""
        return next((wire for wire in self.wires if wire.is_measured), None)


class WireRanger:
    """Give it the frames of one camera, in order."""

    def __init__(self) -> None:
        self._restart(None)

    def update(
        self, wires: Sequence[TrackedWire] | None, rgb: np.ndarray, viewpoint: Viewpoint, stamp_ns: int
    ) -> Ranging:
        """`wires` is None for a blind frame. `rgb` may be a reduced copy of the frame."""
        seconds, pose, calibration = stamp_ns / 1e9, viewpoint.pose, viewpoint.calibration
        if pose is None or calibration is None:
            return Ranging(viewpoint, seconds, wires is None)
        world = viewpoint.epoch, pose.frame_id
        if world != self._world or seconds < self._poses[-1][0]:
            self._restart(world)
        velocity, spin = self._motion(pose, seconds)
        found = self._range(wires, rgb, calibration.size, viewpoint, seconds, velocity, spin) if wires else []
        lost = self._memory.update(found, seconds)
        found.sort(key=lambda wire: wire.range)
        return Ranging(viewpoint, seconds, wires is None, found, lost, velocity)

    def _restart(self, world: tuple[int, str] | None) -> None:
        self._world = world
        self._histories = Histories()
        self._poses: deque[tuple[float, Pose]] = deque(maxlen=100)
        self._memory = WireMemory()
        self._searched: dict[int, tuple[float, np.ndarray, np.ndarray]] = {}  # when; the ranges found, and from where

    def _motion(self, pose: Pose, seconds: float) -> tuple[np.ndarray, np.ndarray]:
        """The velocity and the angular velocity."""
        past, velocity, spin = self._poses, np.zeros(3), np.zeros(3)
        while len(past) > 1 and seconds - past[1][0] >= _VELOCITY_OVER_S:
            past.popleft()
        if past and seconds > past[-1][0]:
            velocity = (pose.position - past[0][1].position) / (seconds - past[0][0])
            spin = cv2.Rodrigues(pose.rotation @ past[-1][1].rotation.T)[0][:, 0] / (seconds - past[-1][0])
        past.append((seconds, pose))
        return velocity, spin

    def _range(
        self,
        wires: Sequence[TrackedWire],
        rgb: np.ndarray,
        size: Size,
        viewpoint: Viewpoint,
        seconds: float,
        velocity: np.ndarray,
        spin: np.ndarray,
    ) -> list[RangedWire]:
        assert viewpoint.pose and viewpoint.calibration
        centre = viewpoint.pose.position
        traces = trace(wires, viewpoint.calibration, viewpoint.pose.rotation)
        if not traces.ids:
            return []
        history = self._histories.add(traces.ids, sight(traces, rgb, size, centre, seconds, spin))
        rays = traces.rays[:, _RAYS]
        ranges = _on_all_rays(self._search(traces.ids, history, rays), traces.rays, history["axes"][:, 0])
        baseline = useful_baseline(history)
        # In straight flight along a wire, only its sag moves, and a line of few points shows that too poorly.
        if (is_straight := baseline < _LEAST_BASELINE_M).any():
            ranges[is_straight & _runs_along(traces.rays, ranges, velocity)] *= [_ALONG_MARGIN, 1, np.inf]
        closest = ranges[..., LIKELY].argmin(axis=1)
        closing = traces.rays[np.arange(len(closest)), closest] @ velocity
        watched = (history["used"] * (seconds - history["seconds"])).max(axis=1)
        figures = zip(closest.tolist(), baseline.tolist(), closing.tolist(), strict=True)
        return [
            RangedWire(track, centre, traces.rays[row], ranges[row], *each, seconds, float(watched[row]))
            for row, (track, each) in enumerate(zip(traces.ids, figures, strict=True))
        ]

    def _search(self, ids: list[int], history: np.ndarray, rays: np.ndarray) -> np.ndarray:
        """The ranges along each ray, (tracks, rays, 3). New tracks go first, then the stalest."""
        now, centre = history["seconds"][0, 0], history["centre"][0, 0]
        found = np.full(rays.shape, [NEAREST_M, NEAREST_M, FARTHEST_M])
        past = [self._searched.get(track) for track in ids]
        age = np.array([now - each[0] if each else np.inf for each in past])
        order, count = (-age).argsort(kind="stable"), min(MOST_RANGED, np.count_nonzero(age >= _SEARCH_PERIOD_S))
        due, waiting = order[:count], order[count:]
        if count:
            rows, along = history.view(float)[due].view(history.dtype), rays[due]
            found[due] = interval(parallax(rows, along) + growth(rows, along) + thinness(rows["width"][:, 0]))
        self._searched = {track: each for track, each in zip(ids, past, strict=True) if each}
        self._searched |= {ids[row]: (now, found[row], centre) for row in due}
        for row in waiting:
            if each := past[row]:
                _, ranges, origin = each
                found[row] = np.maximum(ranges - (rays[row] @ (centre - origin))[:, None], NEAREST_M)
        return found


def _runs_along(rays: np.ndarray, ranges: np.ndarray, velocity: np.ndarray) -> np.ndarray:
    ends = rays[:, ENDS] * ranges[:, ENDS, LIKELY, None]
    return np.abs(unit(ends[:, 1] - ends[:, 0]) @ unit(velocity)) > _ALONG_COSINE


def _on_all_rays(searched: np.ndarray, rays: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """From the ranges on a few rays to those on all, (tracks, POINTS, 3).

    Along a straight line, the inverse of the range is linear in the unit ray. Each searched ray counts by how well
    its range is known, and the interval's ends are lines too.
    """
    logs = np.log(searched)
    margins = np.hypot(logs - logs[..., LIKELY, None], [_SCALE_ERROR, 0, _SCALE_ERROR]) * [-1, 0, 1]
    inverse = np.exp(-logs[..., LIKELY, None] - margins)
    weights = (margins[..., FARTHEST] - margins[..., NEAREST]) ** -2
    plane = rays @ axes[:, :2].transpose(0, 2, 1)
    weighted = (plane[:, _RAYS] * weights[..., None]).transpose(0, 2, 1)
    ridge = weights.sum(axis=1)[:, None, None] * _SLANT_RIDGE
    fitted = plane @ np.linalg.solve(weighted @ plane[:, _RAYS] + ridge, weighted @ inverse)
    ranges = 1 / fitted.clip(1 / FARTHEST_M, 1 / NEAREST_M)
    ranges[..., NEAREST] = np.minimum(ranges[..., NEAREST], ranges[..., LIKELY] * np.exp(-_SCALE_ERROR))
    farthest = np.maximum(ranges[..., FARTHEST], ranges[..., LIKELY] * np.exp(_SCALE_ERROR))
    ranges[..., FARTHEST] = np.where(farthest > _UNBOUNDED_M, np.inf, farthest)
    return ranges
