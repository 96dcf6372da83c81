"""Ranges to try along a ray, and how the misfit of each becomes a likelihood and an interval."""

import numpy as np

NEAREST_M, FARTHEST_M = 0.5, 200.0
TRIED = np.geomspace(NEAREST_M, FARTHEST_M, 22)
_LOG_FINE = np.linspace(np.log(NEAREST_M), np.log(FARTHEST_M), 127)
FINE = np.exp(_LOG_FINE).astype(np.float32)
_LOG_STEP = _LOG_FINE[1] - _LOG_FINE[0]
_NEAR_SIGMAS, _FAR_SIGMAS = 2.5, 2.0  # the near end is the one that a vehicle stops by


def _cubic_interpolation() -> np.ndarray:
    """The matrix from values at TRIED to values at FINE. A misfit is smooth, so few ranges need to be tried."""
    matrix = np.zeros((len(TRIED), len(FINE)), np.float32)
    for column, place in enumerate(np.linspace(0, len(TRIED) - 1, len(FINE))):
        knots = np.arange(4) + np.clip(int(place) - 1, 0, len(TRIED) - 4)
        matrix[knots, column] = np.linalg.inv(np.vander(knots - place))[-1]
    return matrix


_TO_FINE = _cubic_interpolation()


def whitening(covariance: np.ndarray) -> np.ndarray:
    """Matrices that make errors of this covariance independent and of unit variance, from the left."""
    return np.linalg.inv(np.linalg.cholesky(covariance)).astype(np.float32)


def log_likelihood(chi_square: np.ndarray, count: np.ndarray) -> np.ndarray:
    """From (n, rays, TRIED) to (n, rays, FINE), with 0 at the best. Each is a fit to `count` sightings.

    Where even the best range fits badly, as after a jump of odometry or a swap of ids, all errors are taken as larger.
    """
    fine = np.maximum(chi_square @ _TO_FINE, 0)
    least = fine.min(axis=-1, keepdims=True)
    freedom = np.maximum(count - 2, 1).astype(np.float32)[:, None, None]
    return (least - fine) / (2 * np.maximum(1, least / freedom))


def interval(log_likelihoods: np.ndarray) -> np.ndarray:
    """The nearest, the likely and the farthest range, (n, rays, 3), from (n, rays, FINE).

    The ends are set by the likelihood ratio. A prior would let the many far ranges outvote a near one that fits.
    """
    ratio = log_likelihoods - log_likelihoods.max(axis=-1, keepdims=True)
    mass = np.exp(np.maximum(ratio, -30))
    likely = (mass @ _LOG_FINE) / mass.sum(axis=-1)
    nearest = _LOG_FINE[(ratio > -(_NEAR_SIGMAS**2) / 2).argmax(axis=-1)] - _LOG_STEP / 2
    farthest = _LOG_FINE[::-1][(ratio[..., ::-1] > -(_FAR_SIGMAS**2) / 2).argmax(axis=-1)] + _LOG_STEP / 2
    return np.exp([np.minimum(nearest, likely), likely, np.maximum(farthest, likely)]).transpose(1, 2, 0)
