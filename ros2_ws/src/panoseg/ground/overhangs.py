"""Corrections to a scan for things that are wider than their footprint. Each looks at neighbouring bearings."""

import numpy as np

from panoseg.ground.plane import GroundPlane, Samples

WHEEL_M = 0.55  # the length of a wheel that shows below a vehicle's body
# Shares of the clearance's effect: the least step at a wheel's edge, and what a wheel keeps, as it juts out.
WHEEL_EDGE, WHEEL_KEEPS = 0.6, 0.1
FEET_TO_SHOULDER_M, FEET_TO_CHEST_M = 0.5, 0.15  # sideways, and towards the camera
BODY_HEIGHTS_M = (0.6, 1.2)


def without_wheels(ranges: np.ndarray, on_vehicle: np.ndarray, most_m: np.ndarray) -> np.ndarray:
    """Wheels touch the ground, so the clearance puts them up to `most_m` too near. They take the body's range."""
    if not on_vehicle.any():
        return ranges
    count, bearings, own = len(ranges), np.arange(len(ranges)), np.where(on_vehicle, ranges, 0)
    reach = _bearings_across(WHEEL_M / 2, ranges, on_vehicle)
    closed = _around(np.minimum, _around(np.maximum, own, reach), reach)
    # A corner dips too, but only a wheel has a steep edge on both sides.
    is_wheel, edge = on_vehicle.copy(), np.maximum(1, (reach / 2).round().astype(int))
    for side in (-1, 1):
        is_steep = on_vehicle & (own[(bearings + side * edge) % count] - own > WHEEL_EDGE * most_m)
        is_wheel &= _around(np.maximum, is_steep, reach)[(bearings + side * (reach - edge)) % count]
    return ranges + is_wheel * (np.minimum(closed - own, most_m) - WHEEL_KEEPS * most_m).clip(0)


class Bodies:
    """A person's body shows against the far ground, on bearings that miss the feet. It is as near as they are."""

    def __init__(self, plane: GroundPlane, places: np.ndarray, step_ranges: np.ndarray) -> None:
        """`places` is (bearings, steps, 2)."""
        self._pixels = np.stack([plane.pixels(places, height) for height in BODY_HEIGHTS_M]).astype(np.float32)
        self._step_ranges = step_ranges

    def __call__(
        self, ranges: np.ndarray, on_person: np.ndarray, mask: np.ndarray, is_person: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """By bearing: the range of a body, or infinity, and its class."""
        found, classes = np.full(len(ranges), np.inf, np.float32), np.zeros(len(ranges), np.uint8)
        if not on_person.any():
            return found, classes
        reach = _bearings_across(FEET_TO_SHOULDER_M, ranges, on_person)
        nearest = _around(np.minimum, np.where(on_person, ranges, np.inf), reach)
        beside = np.flatnonzero(np.isfinite(nearest))
        seen = Samples(self._pixels[:, beside, self._step_ranges.searchsorted(nearest[beside])]).of(mask)
        shows = is_person[seen] > 0
        classes[beside] = seen[shows.argmax(axis=0), np.arange(len(beside))]
        beside = beside[shows.any(axis=0)]
        found[beside] = nearest[beside] - FEET_TO_CHEST_M
        return found, classes


def _bearings_across(metres: float, ranges: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """How many bearings a length spans at the chosen ones' ranges, and between them."""
    count, known = len(ranges), chosen.nonzero()[0]
    around = np.concatenate([known[-1:] - count, known, known[:1] + count])  # np.interp's `period` would sort them
    everywhere = np.interp(np.arange(count), around, ranges[around % count])
    return (metres / everywhere * count / (2 * np.pi)).round().clip(1, count // 8).astype(int)


def _around(extreme: np.ufunc, values: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """The least or greatest value within each bearing's own reach, across the seam too."""
    middles = np.arange(len(values), 2 * len(values))
    bounds = np.array([middles - reach, middles + reach + 1]).T.ravel()
    return extreme.reduceat(np.concatenate([values] * 3), bounds)[::2]
