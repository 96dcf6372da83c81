"""Cameras, as one unit ray per pixel, and what each ray hits first."""

import numpy as np

from adapt_core.demo.street import Solid

NOTHING, GROUND = -2, -1
FAR = 1000.0
COARSE = 8


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors) + 1e-12)[..., None]


def direction(yaw: np.ndarray | float, pitch: np.ndarray | float) -> np.ndarray:
    parts = np.cos(pitch) * np.cos(yaw), np.cos(pitch) * np.sin(yaw), np.sin(pitch)
    return np.stack(np.broadcast_arrays(*parts), axis=-1).astype(np.float32)


def centres(count: int) -> np.ndarray:
    """From 1 to -1: leftwards and upwards are positive."""
    return 1 - (2 * np.arange(count, dtype=np.float32) + 1) / count


def panorama_rays(size: tuple[int, int], yaw: float) -> np.ndarray:
    return direction(yaw + np.pi * centres(size[0]), np.pi * size[1] / size[0] * centres(size[1])[:, None])


def pinhole_rays(size: tuple[int, int], yaw: float, pitch: float, degrees: float) -> np.ndarray:
    reach = float(np.tan(np.radians(degrees / 2)))
    left = reach * centres(size[0])[:, None] * direction(yaw + np.pi / 2, 0)
    up = reach * size[1] / size[0] * centres(size[1])[:, None, None] * direction(yaw, pitch + np.pi / 2)
    return unit(direction(yaw, pitch) + left + up)


def distances(solid: Solid, eye: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Along (3, h, w) rays; infinite for a miss. In the solid's own units it is a unit cube or sphere."""
    half_size = np.array(solid.half_size, np.float32)[:, None, None]
    origin, steps = (eye - solid.centre).astype(np.float32)[:, None, None] / half_size, rays / half_size
    with np.errstate(divide="ignore", invalid="ignore"):
        if solid.is_round:
            a, b = (steps * steps).sum(0), (origin * steps).sum(0)
            entry = (-b - np.sqrt(b * b - a * ((origin * origin).sum() - 1))) / a
            return np.where(entry > 0, entry, np.inf)
        low, high = (-1 - origin) / steps, (1 - origin) / steps
        entry = np.minimum(low, high).max(0)
        return np.where((entry > 0) & (entry < np.maximum(low, high).min(0)), entry, np.inf)


def cast(solids: list[Solid], eye: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For (H, W, 3) rays: the index of the nearest solid, or GROUND or NOTHING, and the distance to it."""
    depth = np.minimum(eye[2] / np.maximum(-rays[..., 2], 1e-9), FAR).astype(np.float32)
    hit = np.where(depth < FAR, GROUND, NOTHING)
    planes, coarse = np.moveaxis(rays, 2, 0).copy(), rays[COARSE // 2 :: COARSE, COARSE // 2 :: COARSE].copy()
    cell = np.linalg.norm(np.diff(coarse, axis=0), axis=2).max()
    for index, solid in enumerate(solids):
        # Only the rays near the solid's bounding sphere are tried.
        offset, radius = (solid.centre - eye).astype(np.float32), np.linalg.norm(solid.half_size)
        distance = np.linalg.norm(offset)
        spread = np.arcsin(radius / distance) + cell if distance > radius else np.pi
        rows, columns = np.nonzero(coarse @ offset >= distance * np.cos(spread))
        if len(rows):
            window = tuple(slice(COARSE * cells.min(), COARSE * (cells.max() + 1)) for cells in (rows, columns))
            found = distances(solid, eye, planes[:, window[0], window[1]])
            hit[window][found < depth[window]] = index
            depth[window] = np.minimum(found, depth[window])
    return hit, depth
