"""Tracked lines as evenly spaced points and rays, so that all of a frame's are worked on at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from panoseg.poses import Calibration
from panoseg.ranging.vectors import length, unit
from panoseg.wires.tracks import TrackedWire

POINTS = 32  # along each wire
ENDS = slice(None, None, POINTS - 1)
_SHARES = np.linspace(0, 1, POINTS)
_GRADIENT = np.gradient(np.eye(POINTS), axis=0)
_QUARTER_TURN = np.array([[0.0, -1.0], [1.0, 0.0]])


class Traces(NamedTuple):
    """Each is (wires, POINTS, ...) but `ids`."""

    ids: list[int]
    points: np.ndarray  # in the frame's pixels
    normals: np.ndarray
    widths: np.ndarray
    rays: np.ndarray  # in the fixed frame's axes
    pixel: np.ndarray  # the angle of one pixel across the wire


def trace(wires: Sequence[TrackedWire], calibration: Calibration, rotation: np.ndarray) -> Traces:
    """What lies where the lens model folds over has no ray, and is left out."""
    found = np.empty((len(wires), POINTS, 3))
    for row, wire in zip(found, wires, strict=True):
        path = wire.line.points[:, 0] + 1j * wire.line.points[:, 1]
        along = np.concatenate([[0], np.abs(path[1:] - path[:-1]).cumsum()])
        wanted = _SHARES * along[-1]
        places = np.interp(wanted, along, path)
        row[:, 0], row[:, 1], row[:, 2] = places.real, places.imag, np.interp(wanted, along, wire.line.widths)
    points = found[..., :2]
    normals = unit(_GRADIENT @ points @ _QUARTER_TURN)
    rays, beside = calibration.rays(np.array([points, points + normals])) @ rotation.T
    ids, parts = [wire.id for wire in wires], [points, normals, found[..., 2], rays, length(beside - rays)]
    if not (has_ray := parts[-1] > 0).all():
        kept = np.flatnonzero(has_ray.sum(axis=1) >= POINTS / 4)
        places = [(own := np.flatnonzero(has_ray[row]))[(_SHARES * (len(own) - 1)).astype(int)] for row in kept]
        ids = [ids[row] for row in kept]
        parts = [part[kept[:, None], np.array(places, int).reshape(-1, POINTS)] for part in parts]
    return Traces(ids, *parts)
