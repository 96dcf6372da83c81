"""What every network offers to training and export."""

import copy
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from panoseg.images.squeeze import Squeeze

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_DEVIATION = (58.395, 57.12, 57.375)

BatchNorm = nn.BatchNorm2d | nn.SyncBatchNorm  # training on several GPUs turns one into the other


class Output(NamedTuple):
    logits: Tensor  # (B, K, H/s, W/s), at the network's own stride s
    features: Tensor  # (B, C, h, w), from the decoder
    deep: Tensor  # (B, D, H/32, W/32), the encoder's last stage


class SegmentationModel(nn.Module):
    """Takes RGB in 0..255, (B, 3, H, W), of any size from 32x32."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, architecture: str, classes: Sequence[str]) -> None:
        super().__init__()
        self.architecture = architecture
        self.classes = tuple(classes)
        self.licence = "unknown"
        self.squeeze: Squeeze = ()  # of the panoramas that it has learnt from, and so of those that it must be given
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(1, 3, 1, 1), persistent=False)
        self.register_buffer("deviation", torch.tensor(IMAGENET_DEVIATION).view(1, 3, 1, 1), persistent=False)

    def add_terms_of(self, teacher: str) -> None:
        """`teacher` is a Hugging Face name or a folder."""
        self.licence += f"; and the terms of its teacher {PurePath(teacher).name}"

    def normalise(self, images: Tensor) -> Tensor:
        return (images.to(self.mean.dtype) - self.mean) / self.deviation

    def forward(self, images: Tensor) -> Output:
        raise NotImplementedError

    def early_layers(self) -> list[nn.Module]:
        """Those at the highest resolutions, which fine-tuning may leave as they are."""
        return []

    @property
    def last_batch_norm(self) -> BatchNorm:
        return batch_norms(self)[-1]


def batch_norms(model: nn.Module) -> list[BatchNorm]:
    return [module for module in model.modules() if isinstance(module, BatchNorm)]


def interpolated(start: SegmentationModel, end: SegmentationModel, share: float) -> SegmentationModel:
    """A copy of `start` whose weights have gone `share` of the way to those of `end`."""
    model, ends = copy.deepcopy(start), end.state_dict()
    for name, weight in model.state_dict().items():
        if weight.is_floating_point():
            weight.lerp_(ends[name].to(weight.device), share)
    return model


def resize(maps: Tensor, size: Sequence[int]) -> Tensor:
    """Bring (B, C, h, w) maps to `size`, (H, W), bilinearly."""
    if tuple(maps.shape[-2:]) == tuple(size):
        return maps
    return functional.interpolate(maps, size=tuple(size), mode="bilinear", align_corners=False)
