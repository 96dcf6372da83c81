"""Time to contact: at the right range, a wire's width and its bundle's spacing are the same in metres in every frame.

This needs no parallax and no exact attitude, only the distance flown.
"""

import numpy as np

from panoseg.ranging.likelihood import FINE, TRIED, log_likelihood, whitening
from panoseg.ranging.sightings import CONTRAST, SPACING
from panoseg.ranging.vectors import dot, length

# For each cue: contrast, width, spacing.
_WANDER = np.array([0.025, 0.025, 0.01])  # of its log over one metre of flight, from light, blur and sag
_CHANCE_OF_NONSENSE = np.array([0.001, 0.001, 0.003], np.float32)
_DOUBT, _SHORT = 0.25, 0.2  # more such chance for the contrast of a piece that is shorter than this, in radians
_BACKGROUND_EFFECT = 2.0  # on the contrast's log, of a change in the background's
_LEAST_SIGHTINGS = 3
_CLEAR_GROWTH, _GROSS_GROWTH = 1.1, 3.0
_ALWAYS_GROSS_M = 7.0
_SQUARELY = 0.45  # cosine
# Of the log of a range. A glint saturates and twin wires merge, so a width grows less than it should; a neighbour may
# be nearer or farther than the wire itself.
_BIAS, _ERROR = -0.1, 0.17
_USUAL_DIAMETER_M = 0.012

_RANGES = TRIED.astype(np.float32)
_BLUR = np.exp(-0.5 * np.minimum(((np.log(FINE / FINE[:, None]) - _BIAS) / _ERROR) ** 2, 60))
_BLUR /= _BLUR.sum(axis=0)


def growth(history: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """The log likelihood of each range, (tracks, rays, FINE), along the newest sighting's rays, (tracks, rays, 3)."""
    total = np.zeros((*rays.shape[:2], len(FINE)), np.float32)
    is_usable = np.isfinite(history["size_variance"]) & (history["size_kind"] == history["size_kind"][:, :1])
    is_usable &= history["used"][..., None] > 0
    if is_usable[..., SPACING].any():
        # A spacing that stays the same is no evidence: the two wires may only seem to be neighbours.
        spacing = (history["size"][:, :, SPACING] @ history["axes"][:, 0, 0, :, None])[..., 0]
        has_grown = (is_usable[..., SPACING] & (spacing * _CLEAR_GROWTH < spacing[:, :1])).any(axis=1)
        is_usable[..., SPACING] &= has_grown[:, None]
    is_usable &= _is_approached(history)[:, None]
    counts = is_usable.sum(axis=1)
    track, cue = (counts >= _LEAST_SIGHTINGS).nonzero()
    if not len(track):
        return total

    usable, size, centre = is_usable[track, :, cue], history["size"][track, :, cue], history["centre"][track]
    count, moved = counts[track, cue], centre[:, :1] - centre
    start = dot(size, moved).astype(np.float32)
    step = (size @ rays[track].transpose(0, 2, 1)).astype(np.float32)
    metres = np.log(np.maximum(start[..., None, None] + step[..., None] * _RANGES, 1e-6)).reshape(*usable.shape, -1)

    steps = _WANDER[cue, None] ** 2 * length(centre[:, 1:] - centre[:, :-1])
    background = history["background"][track]
    steps += (cue == CONTRAST)[:, None] * (_BACKGROUND_EFFECT * (background[:, 1:] - background[:, :-1])) ** 2
    walk = np.zeros(usable.shape)
    walk[:, 1:] = steps.cumsum(axis=1)
    own = np.where(usable, history["size_variance"][track, :, cue], 1e8)
    unknown_size = 1e4
    covariance = own[:, None] * np.eye(usable.shape[1]) + np.minimum(walk[:, None], walk[..., None]) + unknown_size
    misfit = whitening(covariance) @ metres
    chi_square = np.einsum("nkr,nkr->nr", misfit, misfit).reshape(len(track), -1, len(TRIED))

    likelihood = np.exp(np.maximum(log_likelihood(chi_square, count), -30)) @ _BLUR
    likelihood /= likelihood.max(axis=-1, keepdims=True)
    # A wire may fail to grow in the picture, as when its lit and shaded sides cancel. So a lack of growth rules out
    # only the ranges at which it would have been gross.
    flown = (length(moved) * usable).max(axis=1)
    is_subtle = np.maximum(flown / (_GROSS_GROWTH - 1), _ALWAYS_GROSS_M)[:, None, None] < FINE
    np.maximum(likelihood, likelihood[..., -1:] * is_subtle, out=likelihood)
    owner = (np.arange(len(rays))[:, None] == track).astype(np.float32)
    plain = (history["plain"][track] * usable).sum(axis=1) / count
    doubt = (cue == CONTRAST) * _DOUBT * np.exp(-((plain / _SHORT) ** 2))
    each = np.log(likelihood + (_CHANCE_OF_NONSENSE[cue] + doubt).astype(np.float32)[:, None, None])
    return (owner @ each.reshape(len(track), -1)).reshape(total.shape)


def _is_approached(history: np.ndarray) -> np.ndarray:
    """For each track and cue. Along a wire its picture stays the same at any range, which must not read as far."""
    moved = ((history["centre"][:, :1] - history["centre"]) * history["used"][..., None]).sum(axis=1, keepdims=True)
    size = (history["size"] * history["used"][..., None, None]).sum(axis=1)  # points at the wire, square to it
    return np.abs(dot(size, moved)) > _SQUARELY * length(size) * length(moved)


def thinness(width: np.ndarray) -> np.ndarray:
    """The log likelihood, (tracks, 1, FINE), that a wire at each range looks no wider than its mask, in radians."""
    share = _USUAL_DIAMETER_M / (width.astype(np.float32)[:, None, None] * FINE)
    return -np.log1p(share * share * share)
