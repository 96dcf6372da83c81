"""Along the last axis. On a frame's few wires, numpy's general functions spend most of their time on their checks."""

import numpy as np

_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])


def length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(length(vectors), 1e-12)[..., None]


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", first, second)


def cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first.take(_NEXT, -1) * second.take(_LAST, -1) - first.take(_LAST, -1) * second.take(_NEXT, -1)


def as_rows(*vectors: np.ndarray) -> np.ndarray:
    """From some (n, length) to (n, some, length)."""
    return np.array(vectors).swapaxes(0, 1)
