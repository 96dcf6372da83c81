"""Which frames are worth learning from: new views, uncertain predictions and a steady sample."""

import math
from collections.abc import Callable, Iterable
from typing import Literal

import cv2
import numpy as np

from panoseg.frames.frame import Frame
from panoseg.logs.motion import Motion

Reason = Literal["new view", "uncertain", "steady", "blind"]

THUMBNAIL_SIZE, WIDEST_THUMBNAIL, SAMPLED_SIZE = (128, 64), 512, (384, 192)
# Distances between views. Noise and exposure give 0.1, a shift by 1% of the width 0.4, the next house in a street 0.6.
NEW_VIEW = 0.45
CHANGED_VIEW = 0.2
REMEMBERED_VIEWS = 512
STEADY_SECONDS = 15.0
SLOWEST_STEADY_SECONDS = 600.0
ALL_UNKNOWN = -1.0  # in place of a share of uncertain pixels


def thumbnail(frame: Frame) -> np.ndarray:
    """Averages enough pixels to calm the noise, and does not touch all of a large frame."""
    if frame.sample and frame.size[0] > WIDEST_THUMBNAIL:
        return frame.sample(SAMPLED_SIZE)
    rgb = frame.reduced(THUMBNAIL_SIZE)
    return rgb if rgb.shape[1] <= WIDEST_THUMBNAIL else cv2.resize(rgb, SAMPLED_SIZE)


def describe_view(rgb: np.ndarray) -> np.ndarray:
    """A vector of the picture's coarse edges, at unit contrast, and of its broad colours."""
    small = cv2.resize(rgb, (48, 24), interpolation=cv2.INTER_AREA).astype(np.float32)
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    edges = (cv2.GaussianBlur(grey, (0, 0), 0.7) - cv2.GaussianBlur(grey, (0, 0), 2.0)).ravel()
    # The floor keeps the noise of a blank picture from being stretched into structure.
    edges /= math.sqrt(float(np.square(edges).sum()) + 0.25 * edges.size)
    colours = cv2.resize(small, (4, 2), interpolation=cv2.INTER_AREA).ravel()
    return np.concatenate([edges, colours / (100 * math.sqrt(colours.size))])


def distinct_views(pictures: Iterable[np.ndarray]) -> list[int]:
    """The indices of the pictures that are unlike every earlier one."""
    views: dict[int, np.ndarray] = {}
    for index, view in enumerate(map(describe_view, pictures)):
        if all(np.linalg.norm(view - earlier) > NEW_VIEW for earlier in views.values()):
            views[index] = view
    return list(views)


def uncertainty(confidence: np.ndarray) -> float:
    """The share of a sparse grid of pixels whose class has a probability under 0.7, or ALL_UNKNOWN."""
    step = max(1, min(confidence.shape) // 64)
    grid = confidence[::step, ::step]
    return float(np.mean(grid < 0.7 * 255)) if grid.any() else ALL_UNKNOWN


class Allowance:
    """A token bucket: `burst` events at once, then `per_second`."""

    def __init__(self, burst: float, per_second: float) -> None:
        self._burst = self._tokens = burst
        self._per_second = per_second
        self._updated = -math.inf

    def available(self, now: float) -> bool:
        self._tokens = min(self._burst, self._tokens + (now - self._updated) * self._per_second)
        self._updated = now
        return self._tokens >= 1

    def take(self, now: float) -> bool:
        allowed = self.available(now)
        self._tokens -= allowed
        return allowed

    def grant(self, events: int) -> None:
        self._tokens += events


class FrameChoice:
    """The choice for one flight. `now` is in seconds and never goes back."""

    def __init__(self) -> None:
        self._views: np.ndarray | None = None
        self._kept = 0
        self.motion = Motion()
        self._frames = Allowance(burst=300, per_second=1)
        self._uncertain_frames = Allowance(burst=10, per_second=1 / 60)
        self._decodes = Allowance(burst=30, per_second=2)
        self._decodes_on_a_hint = Allowance(burst=10, per_second=0.2)
        self._last_jpeg_bytes = 0
        self._usual_uncertainty: float | None = None
        self._last_kept = -math.inf
        self._steady_seconds = STEADY_SECONDS

    def worth_decoding(self, jpeg_bytes: int | None, now: float) -> bool:
        """Rations JPEG decoding, the one costly part of choosing. A jump in a JPEG's size hints at a new view."""
        if not self._frames.available(now):
            return False
        if jpeg_bytes is None:
            return True
        jumped = abs(jpeg_bytes - self._last_jpeg_bytes) > 0.02 * jpeg_bytes
        self._last_jpeg_bytes = jpeg_bytes
        return self._decodes.take(now) or (jumped and self._decodes_on_a_hint.take(now))

    def reason_to_keep(
        self, rgb: np.ndarray, uncertain_share: float | None, now: float, is_blind: Callable[[], bool] = lambda: False
    ) -> Reason | None:
        """`is_blind` is asked only about a frame that would be kept. Of blind ones, only the steady sample is."""
        view = describe_view(rgb)
        if self._views is None:
            self._views = np.tile(view, (REMEMBERED_VIEWS, 1))
            distance = 0.0  # the first frame shows no motion yet, so it is kept as a steady sample
        else:
            offsets = self._views[: self._kept] - view
            distance = math.sqrt(np.einsum("ij,ij->i", offsets, offsets).min())
        unknown = uncertain_share == ALL_UNKNOWN
        unusual = uncertain_share is not None and not unknown and self._is_unusual(uncertain_share)
        uncertain = unusual and distance > CHANGED_VIEW and self._uncertain_frames.available(now)
        due = now - self._last_kept >= self._steady_seconds
        if not (distance > NEW_VIEW or uncertain or due):
            return None
        blind = unknown or is_blind()

        reason: Reason
        if distance > NEW_VIEW and not blind:
            reason = "new view"
            self._steady_seconds = STEADY_SECONDS
            self._decodes.grant(3)
        elif uncertain and not blind:
            reason = "uncertain"
            self._uncertain_frames.take(now)
        elif due:
            reason = "blind" if blind else "steady"
            self._steady_seconds = min(2 * self._steady_seconds, SLOWEST_STEADY_SECONDS)
        else:
            return None
        self._views[self._kept % REMEMBERED_VIEWS] = view
        self._kept += 1
        self._frames.take(now)
        self._last_kept = now
        return reason

    def _is_unusual(self, uncertain_share: float) -> bool:
        """Relative to this flight, because a wire model doubts a hundred times fewer pixels than a street model."""
        usual = uncertain_share if self._usual_uncertainty is None else self._usual_uncertainty
        self._usual_uncertainty = 0.95 * usual + 0.05 * uncertain_share
        return uncertain_share > 1.5 * usual + 0.002
