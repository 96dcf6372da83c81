"""From a street and a camera's rays to a picture and its true labels."""

import itertools
from typing import NamedTuple

import cv2
import numpy as np

from adapt_core.data.augment import Rng
from adapt_core.demo.raycast import GROUND, NOTHING, cast, direction, unit
from adapt_core.demo.street import BUILDING, GLASS, ROAD, SIDEWALK, SKY, VEGETATION, Solid, Street

CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))
BALL = direction(*np.meshgrid(np.linspace(0, 6, 12), np.linspace(-1.2, 1.2, 5))).reshape(-1, 3)
SHADOW_MAP, SHADOW_CELLS_PER_METRE = 1024, 10
NOISE = np.random.default_rng(0).random((64, 64), np.float32)


class Light(NamedTuple):
    elevation: float
    sun: tuple[float, ...]
    ambient: tuple[float, ...]
    zenith: tuple[float, ...]
    horizon: tuple[float, ...]


NOON = Light(0.95, (0.55, 0.53, 0.48), (0.6, 0.62, 0.68), (0.25, 0.48, 0.88), (0.76, 0.85, 0.95))
AFTERNOON = Light(0.7, (0.66, 0.54, 0.38), (0.55, 0.55, 0.62), (0.27, 0.44, 0.8), (0.88, 0.84, 0.84))


def looked_up(texture: np.ndarray, u: np.ndarray, v: np.ndarray, border: int = cv2.BORDER_WRAP) -> np.ndarray:
    return cv2.remap(texture, u.astype(np.float32), v.astype(np.float32), cv2.INTER_LINEAR, borderMode=border)


def mixed(first: np.ndarray | tuple, second: np.ndarray | tuple, share: np.ndarray) -> np.ndarray:
    first, second = np.asarray(first, np.float32), np.asarray(second, np.float32)
    return first + (second - first) * share[..., None]


def sky(rng: Rng, rays: np.ndarray, light: Light) -> np.ndarray:
    up = rays[..., 2].clip(0, 1)
    u, v = (2.5 * rays[..., axis] / (up + 0.25) + rng.uniform(0, 64) for axis in (0, 1))
    clouds = np.sum([looked_up(NOISE, u * octave, v * octave) / octave for octave in (1, 2.3, 5.1)], axis=0)
    return mixed(mixed(light.horizon, light.zenith, np.sqrt(up)), (0.97, 0.96, 0.96), (2.5 * clouds - 2.2).clip(0, 0.9))


def paving(street: Street, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ground's colours and labels."""
    from_crossing = np.abs(x - street.crossing)
    beyond_kerb = np.minimum(np.abs(y), from_crossing) - street.kerb
    dashes = (np.abs(y) < 0.08) & (x % 5 < 2.5) & (from_crossing > street.kerb + 4)
    zebra = (np.abs(from_crossing - street.kerb - 2) < 1.3) & (y % 1.1 < 0.55)
    slabs = mixed((0.7, 0.66, 0.6), (0.55, 0.52, 0.48), (x % 0.9 < 0.05) | (y % 0.9 < 0.05) | (beyond_kerb < 0.2))
    colours = mixed(mixed((0.38, 0.38, 0.4), (0.88, 0.88, 0.85), dashes | zebra), slabs, beyond_kerb > 0)
    return colours, np.where(beyond_kerb > 0, SIDEWALK, ROAD)


def shadows(solids: list[Solid], sun: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """0 to 1, on the ground."""
    from_above = np.zeros((SHADOW_MAP, SHADOW_MAP), np.float32)
    for solid in solids:
        outline = solid.centre + (BALL if solid.is_round else CORNERS) * solid.half_size
        cells = (outline[:, :2] - outline[:, 2:] * sun[:2] / sun[2]) * SHADOW_CELLS_PER_METRE + SHADOW_MAP / 2
        cv2.fillConvexPoly(from_above, cv2.convexHull(cells.astype(np.int32)), 1)
    u, v = (axis * SHADOW_CELLS_PER_METRE + SHADOW_MAP / 2 for axis in (x, y))
    return looked_up(cv2.GaussianBlur(from_above, (0, 0), 1.2), u, v, cv2.BORDER_CONSTANT)


def surfaces(solids: list[Solid], hit: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Colours, labels and normals of N points on the solids that `hit` names."""
    labels, centres, half_sizes, colours, is_round = (
        np.array(field, np.float32)[hit] for field in zip(*solids, strict=True)
    )
    inside = (points - centres) / half_sizes
    face = np.abs(inside).argmax(1)[:, None] == np.arange(3)
    normals = unit(np.where(is_round[:, None], inside / half_sizes, inside * face))
    across = np.where(face[:, 0], inside[:, 1] * half_sizes[:, 1], inside[:, 0] * half_sizes[:, 0])
    off_centre = np.maximum(np.abs(across % 2.4 - 1.2) - 0.6, np.abs(points[:, 2] % 3.2 - 1.8) - 0.8)
    wall = (labels == BUILDING) & ~face[:, 2]
    colours = mixed(colours, (0.9, 0.88, 0.84), wall & (off_centre < 0.1))
    return mixed(colours, GLASS, wall & (off_centre < 0)), labels, normals


def render(rng: Rng, street: Street, eye: np.ndarray, rays: np.ndarray, light: Light) -> tuple[np.ndarray, np.ndarray]:
    hit, depth = cast(street.solids, eye, rays)
    points = eye.astype(np.float32) + rays * depth[..., None]
    x, y, z = np.moveaxis(points, 2, 0)
    sun = direction(rng.uniform(0, 2 * np.pi), light.elevation)
    colours, labels = np.zeros_like(rays), np.full(hit.shape, SKY, np.uint8)
    sunlit, ground, solid = sun[2] * (1 - shadows(street.solids, sun, x, y)), hit == GROUND, hit >= 0
    colours[ground], labels[ground] = paving(street, x[ground], y[ground])
    colours[solid], labels[solid], normals = surfaces(street.solids, hit[solid], points[solid])
    sunlit[solid] = (normals @ sun).clip(0)
    grain = looked_up(NOISE, 7 * x + 3 * y, 7 * z + 5 * y) - 0.5
    colours *= (1 + grain * np.where(labels == VEGETATION, 0.9, 0.09))[..., None]
    colours *= np.array(light.ambient, np.float32) + np.array(light.sun, np.float32) * sunlit[..., None]
    picture = mixed(colours, light.horizon, 1 - np.exp(-depth / 260))
    picture = np.where((hit == NOTHING)[..., None], sky(rng, rays, light), picture)
    return cv2.GaussianBlur((255 * picture).clip(0, 255).astype(np.uint8), (3, 3), 0.55), labels
