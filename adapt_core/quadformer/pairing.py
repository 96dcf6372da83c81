"""Two-way image pairing by structural similarity (SSIM), as matrix work on grey thumbnails."""

import cv2
import numpy as np
import torch
from torch import Tensor

THUMBNAIL = 32
WINDOW = 8
LUMINANCE_FLOOR, CONTRAST_FLOOR = (0.01 * 255) ** 2, (0.03 * 255) ** 2
ROWS_AT_ONCE = 128


def thumbnail(rgb: np.ndarray) -> np.ndarray:
    return cv2.resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA)


def windows(thumbnails: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
    """For each of the 16 windows of N thumbnails: means (16, N), variances (16, N), centred pixels (16, N, 64)."""
    tiles = torch.tensor(thumbnails, dtype=torch.float32).unfold(1, WINDOW, WINDOW).unfold(2, WINDOW, WINDOW)
    pixels = tiles.flatten(3).flatten(1, 2).transpose(0, 1).contiguous()
    variances, means = torch.var_mean(pixels, dim=2, correction=0)
    return means, variances, pixels - means[..., None]


def similarities(first: tuple[Tensor, ...], second: tuple[Tensor, ...]) -> Tensor:
    """(N, M): the mean SSIM over the `windows` of every pair."""
    total = torch.zeros(first[0].shape[1], second[0].shape[1])
    for mean_a, variance_a, a, mean_b, variance_b, b in zip(*first, *second, strict=True):
        luminance = torch.outer(2 * mean_a, mean_b).add_(LUMINANCE_FLOOR)
        luminance /= (mean_a.square() + LUMINANCE_FLOOR)[:, None] + mean_b.square()
        structure = (a * (2 / WINDOW**2) @ b.T).add_(CONTRAST_FLOOR)
        structure /= (variance_a + CONTRAST_FLOOR)[:, None] + variance_b
        total.addcmul_(luminance, structure)
    return total / len(first[0])


def ssim_pairs(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Eq. 7 and 8: (source, target) index rows that give each thumbnail the most similar one of the other domain."""
    target_windows, best_targets = windows(targets), []
    best_scores, best_sources = torch.full((len(targets),), -torch.inf), torch.zeros(len(targets), dtype=torch.long)
    for start in range(0, len(sources), ROWS_AT_ONCE):
        scores = similarities(windows(sources[start : start + ROWS_AT_ONCE]), target_windows)
        best_targets.append(scores.argmax(1))
        top = scores.max(0)
        best_sources = best_sources.where(best_scores >= top.values, start + top.indices)
        best_scores = best_scores.maximum(top.values)
    return union(torch.cat(best_targets).numpy(), best_sources.numpy())


def random_pairs(n_sources: int, n_targets: int) -> np.ndarray:
    """The control: every image still has a partner, but any one."""
    rng = np.random.default_rng(0)
    return union(rng.integers(n_targets, size=n_sources), rng.integers(n_sources, size=n_targets))


def union(target_of_each_source: np.ndarray, source_of_each_target: np.ndarray) -> np.ndarray:
    forwards = np.column_stack([np.arange(len(target_of_each_source)), target_of_each_source])
    backwards = np.column_stack([source_of_each_target, np.arange(len(source_of_each_target))])
    return np.unique(np.concatenate([forwards, backwards]), axis=0)
