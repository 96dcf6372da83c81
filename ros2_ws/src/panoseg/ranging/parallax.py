"""Triangulation: a point at the right range along a ray lies on the wire in every past frame.

The errors of odometry are slow, so they do not average out. Left out of the model, they would look like the missing
parallax of a far wire just when the wire is straight ahead.
"""

import numpy as np

from panoseg.ranging.likelihood import TRIED, log_likelihood, whitening
from panoseg.ranging.vectors import dot

# Standard deviations that are assumed.
ATTITUDE_NOISE = np.radians(0.1)
ATTITUDE_WANDER, WANDER_S = np.radians(0.22), 1.5
ATTITUDE_BIAS = np.radians(0.75)
VELOCITY_ERROR = 0.06  # m/s
STAMP_ERROR_S, STAMP_JITTER_S = 0.03, 0.012
_BEND = 0.03  # radians by which a wire leaves its course for each radian past its visible end
_SHAPE_ERROR = 0.06  # radians, for each square radian that a point has moved along the wire
_END_ERROR = 0.002  # radians, in where a piece ends

_USUAL_MISFIT = float(ATTITUDE_WANDER)  # never excused, or a range would gain by leading off the wire

_RANGES = TRIED.astype(np.float32)


def parallax(history: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """The log likelihood of each range, (tracks, rays, FINE), along the newest sighting's rays, (tracks, rays, 3)."""
    tracks, depth = history.shape
    moved = history["centre"][:, :1] - history["centre"]
    age = history["seconds"][:, :1] - history["seconds"]
    # Each tried point, from each past camera and in that sighting's axes: (tracks, depth, rays, TRIED).
    start = (history["axes"] @ moved[..., None]).astype(np.float32)
    step = (history["axes"] @ rays.transpose(0, 2, 1)[:, None]).astype(np.float32)
    ahead, along, aside = (start[:, :, axis, None] + step[:, :, axis, :, None] * _RANGES for axis in range(3))
    nearness = 1 / np.sqrt(ahead * ahead + along * along + aside * aside + 0.01)
    reach = history["reach"].astype(np.float32)[..., None, None]
    bow = history["bow"].astype(np.float32).transpose(2, 0, 1)[..., None, None]
    along *= nearness
    seen = np.minimum(np.maximum(along, -reach), reach)
    misfit = aside * nearness - (bow[0] + seen * (bow[1] + seen * bow[2]))
    # Past the piece that a frame saw, the wire's course is a guess. So is its shape far along, where
    # it sags towards its vanishing point. Neither may rule out a near range.
    slack = np.abs(along - seen) * (_BEND + _END_ERROR / (reach + 1e-3))
    slack += _SHAPE_ERROR * (along - step[:, :, 1, :, None]) ** 2
    misfit -= np.copysign(np.minimum(np.maximum(np.abs(misfit) - _USUAL_MISFIT, 0), slack), misfit)

    # What an error in the newest ray, and one standard deviation of drift, would add to the misfit.
    drift = (VELOCITY_ERROR * age / np.sqrt(1 + age / 6)).astype(np.float32)[..., None, None]
    past_end = np.maximum(np.abs(step[:, :, 1]).max(axis=-1) - history["reach"], 0)
    whiten = whitening(_covariance(history, age, past_end))
    effects = np.array([misfit, nearness * _RANGES, nearness * drift])
    misfit, by_ray, by_drift = whiten @ effects.reshape(3, tracks, depth, -1)
    by_ray /= np.sqrt(_inner(by_ray, by_ray))[:, None]
    misfit -= by_ray * _inner(misfit, by_ray)[:, None]
    by_drift -= by_ray * _inner(by_drift, by_ray)[:, None]
    chi_square = _inner(misfit, misfit) - _inner(misfit, by_drift) ** 2 / (1 + _inner(by_drift, by_drift))
    return log_likelihood(chi_square.reshape(tracks, -1, len(TRIED)), history["used"].sum(axis=1))


def useful_baseline(history: np.ndarray) -> np.ndarray:
    """For each track, the metres that the camera has moved across the plane in which it sees the wire."""
    across = dot(history["centre"] - history["centre"][:, :1], history["axes"][:, :1, 2]) * history["used"]
    return across.max(axis=1) - across.min(axis=1)


def _inner(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("tkn,tkn->tn", first, second)


def _covariance(history: np.ndarray, age: np.ndarray, past_end: np.ndarray) -> np.ndarray:
    """Of the angles at which the sightings place the wire."""
    sweep = history["sweep"]
    own = ATTITUDE_NOISE**2 + (STAMP_JITTER_S * sweep) ** 2 + (_BEND * past_end) ** 2 + (history["width"] / 8) ** 2
    return (
        np.where(history["used"], own, 1e6)[:, None] * np.eye(history.shape[1])
        + ATTITUDE_WANDER**2 * np.exp(-np.abs(age[:, None] - age[..., None]) / WANDER_S)
        + STAMP_ERROR_S**2 * sweep[:, None] * sweep[..., None]
        + ATTITUDE_BIAS**2
    )
