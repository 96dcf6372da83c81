"""The two views of a panorama that look like pinhole images: tangent patches (TP) and fixed-FoV strips (FFP).

Rays are (right, up, forward). Longitude grows to the right and is 0 in the middle of a panorama.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

STRIPS = 4
PATCHES_BY_LATITUDE = {-67.5: 3, -22.5: 6, 22.5: 6, 67.5: 3}
PATCH_FOV = 93.0
PATCH_REACH = math.tan(math.radians(PATCH_FOV / 2))
# A patch's centre resolves a panorama that is three patches wide; sampling a much finer one would alias.
MOST_PATCHES_ACROSS = 4


def cut_strips(panoramas: Tensor) -> Tensor:
    """(B, ..., W) to (4B, ..., W/4), each panorama's strips together."""
    return torch.stack(panoramas.chunk(STRIPS, dim=-1), dim=1).flatten(0, 1)


def join_strips(strips: Tensor) -> Tensor:
    """Rebuild, in Eq. 7: the inverse of `cut_strips`."""
    return torch.cat(strips.unflatten(0, (-1, STRIPS)).unbind(1), dim=-1)


def turned(panoramas: Tensor, share: float) -> Tensor:
    """(..., W) maps, turned to the right by a `share` of the circle, to the nearest column."""
    return panoramas.roll(round(share * panoramas.shape[-1]), -1)


def pixel_centres(height: int, width: int, device: torch.device | None = None) -> tuple[Tensor, Tensor]:
    """x and y, each (H, W), as `grid_sample` counts them: -1 to 1, rightwards and downwards."""
    x, y = ((2 * torch.arange(count, device=device) + 1) / count - 1 for count in (width, height))
    return x.expand(height, width), y[:, None].expand(height, width)


def ray(longitude: Tensor, latitude: Tensor) -> Tensor:
    return torch.stack([latitude.cos() * longitude.sin(), latitude.sin(), latitude.cos() * longitude.cos()], dim=-1)


def patch_axes() -> Tensor:
    """(18, 3, 3): each patch's right, up and forward rays."""
    centres = [((i + 0.5) * 360 / n - 180, latitude) for latitude, n in PATCHES_BY_LATITUDE.items() for i in range(n)]
    longitude, latitude = torch.tensor(centres).deg2rad().T
    right = ray(longitude + math.pi / 2, torch.zeros_like(latitude))
    return torch.stack([right, ray(longitude, latitude + math.pi / 2), ray(longitude, latitude)], dim=1)


class TangentProjection(nn.Module):
    """Between panoramas of `vertical_fov` degrees around the latitude `elevation`, and P patches of `side` pixels."""

    axes: Tensor  # (P, 3, 3)
    sources: Tensor  # (P, side * side, 2), where each patch pixel lies in the panorama
    coverage: Tensor  # (P, side, side), false above and below a band

    def __init__(self, side: int, vertical_fov: float, elevation: float = 0) -> None:
        super().__init__()
        self.side, self.half_fov, self.elevation = side, math.radians(vertical_fov / 2), math.radians(elevation)
        axes, (x, y) = patch_axes(), pixel_centres(side, side)
        in_patch = torch.stack([x * PATCH_REACH, -y * PATCH_REACH, torch.ones_like(x)], dim=-1).flatten(0, 1)
        right, up, forward = (in_patch @ axes).unbind(-1)
        latitude = up.atan2(right.hypot(forward))
        sources = torch.stack([right.atan2(forward) / math.pi, (self.elevation - latitude) / self.half_fov], dim=-1)
        coverage = (sources[..., 1].abs() <= 1).unflatten(1, x.shape)
        seen = coverage.sum((1, 2))
        useful = 2 * seen >= seen.max()
        for name, values in (("axes", axes), ("sources", sources), ("coverage", coverage)):
            self.register_buffer(name, values[useful], persistent=False)

    def to_patches(self, panoramas: Tensor) -> Tensor:
        """(B, C, H, W) floats to (B * P, C, side, side). Outside `coverage`, the nearest row is repeated."""
        finest = MOST_PATCHES_ACROSS * self.side
        height = min(panoramas.shape[2], math.ceil(finest * self.half_fov / math.pi))
        width = min(panoramas.shape[3], finest)
        panoramas = functional.interpolate(panoramas, (height, width), mode="bilinear", antialias=True)
        wrapped = torch.cat([panoramas[..., -1:], panoramas, panoramas[..., :1]], dim=-1)
        grid = torch.stack([self.sources[..., 0] * (width / (width + 2)), self.sources[..., 1]], dim=-1)
        patches = sample(wrapped, grid.expand(len(panoramas), -1, -1, -1))
        return patches.transpose(1, 2).flatten(0, 1).unflatten(-1, (self.side, self.side))

    def to_panorama(self, patches: Tensor, size: tuple[int, ...]) -> tuple[Tensor, Tensor]:
        """f_T2E: blend (B * P, K, h, w) maps into (B, K, *size), and say which of its pixels any patch covers."""
        x, y = pixel_centres(size[0], size[1], patches.device)
        right, up, forward = torch.einsum(
            "pij,hwj->iphw", self.axes, ray(x * math.pi, self.elevation - y * self.half_fov)
        )
        grid = torch.stack([right, -up], dim=-1) / (PATCH_REACH * forward.clamp(min=1e-6))[..., None]
        weights = (1 - grid.abs()).clamp(min=0).prod(-1)  # (P, H, W), falling to zero at a patch's edge
        by_patch = patches.unflatten(0, (-1, len(grid))).transpose(0, 1).flatten(1, 2)
        blended = (sample(by_patch, grid.clamp(-1, 1)) * weights[:, None]).sum(0) / weights.sum(0).clamp(min=1e-12)
        return blended.unflatten(0, (-1, patches.shape[1])), weights.sum(0) > 0


def sample(maps: Tensor, grid: Tensor) -> Tensor:
    return functional.grid_sample(maps, grid, padding_mode="border", align_corners=False)
