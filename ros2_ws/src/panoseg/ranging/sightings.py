"""What one frame says of each wire, in a few numbers and in the fixed frame's axes."""

import numpy as np

from panoseg.images.arrays import Size
from panoseg.ranging.contrast import measure_contrast
from panoseg.ranging.traces import POINTS, Traces
from panoseg.ranging.vectors import as_rows, cross, dot, unit

CONTRAST, WIDTH, SPACING = CUES = range(3)  # the sizes that grow as a wire comes nearer

# A straight wire's size along the unit ray v is `size @ v`, for a vector in the plane of the wire and the camera.
SIGHTING = np.dtype(
    [
        ("used", float),
        ("seconds", float),
        ("centre", float, 3),  # of the camera
        ("axes", float, (3, 3)),  # rows: at the wire's middle, along it, and normal to both
        ("reach", float),  # sine of the angle from the middle to each end
        ("bow", float, 3),  # a ray's normal component, as a parabola of its component along the wire
        ("sweep", float),  # rad/s at which the camera's turning moves the wire sideways
        ("width", float),  # of the mask, in radians
        ("background", float),  # log of its brightness
        ("plain", float),  # radians of the wire that have the same background on both sides
        ("size", float, (3, 3)),  # for each cue
        ("size_variance", float, 3),  # of its log; infinite where the cue is missing
        ("size_kind", float, 3),  # sizes compare only within one kind: the contrast's sign, the neighbour's id
    ]
)

_NETWORK_PX = 1024  # about the size at which most of a mask is decided; the next two are in its pixels
_MASK_MARGIN_PX = 1.2  # masks reach a little past a wire's edges
_WIDE_PX = 5.0  # from which a mask's width follows the wire's
_LEAST_ERROR = np.array([0.03, 0.06, 0.01])  # of each cue, as a share
_WORST_ERROR = 0.35
_BUNDLE_SPACING = 0.003, 0.15  # radians
_BUNDLE_WIDTHS = 1.5  # ratio
_BOW_RIDGE = 1e-9 * np.eye(3)
_SIZE_RIDGE = np.diag([1e-9, 0.05])  # a short piece says little about how its size changes along it


def sight(
    traces: Traces, rgb: np.ndarray, frame_size: Size, centre: np.ndarray, seconds: float, spin: np.ndarray
) -> np.ndarray:
    """A SIGHTING of each wire. `spin` is the camera's angular velocity."""
    ids, points, normals, widths, rays, pixel = traces
    found = np.zeros(len(ids), SIGHTING)
    found["used"], found["seconds"], found["centre"] = 1, seconds, centre
    middle, along = unit(rays[:, 0] + rays[:, -1]), unit(rays[:, -1] - rays[:, 0])
    found["axes"] = axes = as_rows(middle, along, cross(middle, along))
    local = rays @ axes.transpose(0, 2, 1)
    found["reach"], found["sweep"] = local[:, -1, 1], along @ spin
    powers = as_rows(np.ones(widths.shape), local[..., 1], local[..., 1] ** 2)
    gram = powers @ powers.transpose(0, 2, 1) + _BOW_RIDGE
    found["bow"] = np.linalg.solve(gram, powers @ local[..., 2:])[..., 0]
    found["width"] = dot(widths, pixel) / POINTS

    contrast = measure_contrast(rgb, frame_size, points, normals, widths)
    plain_points = contrast.weight.sum(axis=1)
    found["background"] = np.log((contrast.background * contrast.weight).sum(axis=1) / plain_points)
    found["plain"] = 2 * found["reach"] * (plain_points / POINTS)
    sign = np.sign((contrast.width_px * contrast.weight).sum(axis=1))
    neighbour, spacing, is_beside = _neighbours(found, rays)
    coarseness = max(1, max(frame_size) / _NETWORK_PX)
    is_wide = (widths.sum(axis=1, keepdims=True) / POINTS > _WIDE_PX * coarseness).repeat(POINTS, axis=1)
    thickness = (widths - _MASK_MARGIN_PX * coarseness) * pixel
    sizes = as_rows(sign[:, None] * contrast.width_px * pixel, thickness, spacing)
    weights = as_rows(contrast.weight, is_wide, is_beside)
    size, found["size_variance"] = _fitted_sizes(sizes, weights, local[:, None, :, :2])
    found["size"] = size @ axes[:, :2]
    found["size_kind"][:, CONTRAST] = sign
    found["size_kind"][:, SPACING] = np.array(ids)[neighbour]
    return found


def _neighbours(found: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each wire the closest other of its bundle, the angle to it at each point, and where that is known."""
    if (count := len(found)) == 1:
        return np.zeros(1, int), np.zeros((1, POINTS)), np.zeros((1, POINTS), bool)
    local = (rays.reshape(-1, 3) @ found["axes"].transpose(2, 1, 0).reshape(3, -1)).reshape(count, POINTS, 3, count)
    along, bow = local[:, :, 1], found["bow"].T
    gap = np.abs(local[:, :, 2] - bow[0] - along * (bow[1] + along * bow[2]))
    is_beside = (np.abs(along) <= found["reach"]) & (gap > _BUNDLE_SPACING[0]) & (gap < _BUNDLE_SPACING[1])
    shared, ratio = is_beside.sum(axis=1), found["width"][:, None] / found["width"]
    suits = (shared > POINTS / 2) & (np.maximum(ratio, 1 / ratio) < _BUNDLE_WIDTHS) & ~np.eye(count, dtype=bool)
    nearest = np.where(suits, (gap * is_beside).sum(axis=1) / np.maximum(shared, 1), np.inf).argmin(axis=1)
    each = np.arange(count)
    return nearest, gap[each, :, nearest], is_beside[each, :, nearest] & suits[each, nearest, None]


def _fitted_sizes(sizes: np.ndarray, weights: np.ndarray, local: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weighted least squares of (wires, cues, points) on the rays' two components in the wire's plane."""
    weighted = (local * weights[..., None]).swapaxes(-1, -2)
    size = np.linalg.solve(weighted @ local + _SIZE_RIDGE, weighted @ sizes[..., None])
    total = weights.sum(axis=-1)
    scatter = (weights * (sizes - (local @ size)[..., 0]) ** 2).sum(axis=-1) / np.maximum(total - 2, 1e-9)
    size = size[..., 0]
    variance = scatter / np.maximum(total * size[..., 0] ** 2, 1e-30) + _LEAST_ERROR**2
    return size, np.where((total > POINTS / 6) & (size[..., 0] > 0) & (variance < _WORST_ERROR**2), variance, np.inf)
