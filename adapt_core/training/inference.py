"""Running a network on whole frames, as a teacher."""

import numpy as np
import torch
from torch import Tensor

from adapt_core.models.base import SegmentationModel
from adapt_core.training.device import has_fast_bfloat16, training_device


def as_teacher(model: SegmentationModel) -> SegmentationModel:
    return model.to(training_device(), memory_format=torch.channels_last).eval()  # type: ignore[call-overload]


def channels_first(images: Tensor) -> Tensor:
    """(B, H, W, C) to (B, C, H, W), with no copy."""
    return images.permute(0, 3, 1, 2)


@torch.no_grad()
def logits_of(teacher: SegmentationModel, rgb: np.ndarray, mirrored: bool = False) -> Tensor:
    """(1, K, h, w), at the network's stride. A mirrored view's logits are mirrored back."""
    images = channels_first(torch.tensor(rgb, device=training_device())[None])
    with torch.autocast(images.device.type, torch.bfloat16, enabled=has_fast_bfloat16()):
        logits = teacher(images.flip(3)).logits.flip(3) if mirrored else teacher(images).logits
    return logits.float()
