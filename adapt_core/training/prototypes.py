"""Class-wise feature means, and the sums across processes that they need."""

from typing import NamedTuple

import torch
from torch import Tensor, distributed


def summed_over_processes(part: Tensor) -> Tensor:
    """The sum of `part` over all processes, for a loss that each of them then computes alike.

    DistributedDataParallel averages gradients, so each process scales its own share of the gradient up.
    """
    if not distributed.is_initialized():
        return part
    total = part.detach().clone(memory_format=torch.contiguous_format)
    distributed.all_reduce(total)
    return total + distributed.get_world_size() * (part - part.detach())


class Prototypes(NamedTuple):
    """Weighted feature sums. A class with no weight is absent, and its mean is zero."""

    sums: Tensor  # (..., K, C)
    weights: Tensor  # (..., K)

    @property
    def present(self) -> Tensor:
        return self.weights > 0

    @property
    def means(self) -> Tensor:
        return self.sums / torch.where(self.present, self.weights, 1)[..., None]

    def with_equal_weights(self) -> "Prototypes":
        return Prototypes(self.means, self.present.to(self.weights.dtype))

    def merged(self) -> "Prototypes":
        """(B, K, C) to (K, C), over the batches of all processes."""
        total = summed_over_processes(torch.cat([self.sums, self.weights[..., None]], dim=-1).sum(0))
        return Prototypes(total[:, :-1], total[:, -1].detach())


def pool(features: Tensor, masks: Tensor) -> Prototypes:
    """Masked average pooling of (B, C, h, w) features under (B, K, h, w) weights, image by image."""
    return Prototypes(masks.flatten(2) @ features.flatten(2).mT, masks.sum((2, 3)))


def pool_by_label(features: Tensor, labels: Tensor, n_classes: int) -> Prototypes:
    """As if the features were enlarged to the (B, H, W) labels: each cell counts its pixels of each class instead.

    Labels from `n_classes` up are left out.
    """
    batch, _, height, width = features.shape
    rows = torch.arange(labels.shape[1], device=labels.device) * height // labels.shape[1]
    columns = torch.arange(labels.shape[2], device=labels.device) * width // labels.shape[2]
    bins = (labels.clamp(max=n_classes) * (height * width) + (rows[:, None] * width + columns)).flatten(1)
    counts = features.new_zeros(batch, (n_classes + 1) * height * width)
    counts.scatter_add_(1, bins, counts.new_ones(1).expand(bins.shape))
    return pool(features, counts.view(batch, -1, height, width)[:, :n_classes])
