"""Showing a network the log in the colours that it was trained on, with no access to its training data."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import nn

from adapt_core.models.base import SegmentationModel

MOST_GAIN = 2.0
MOST_CAST = 1.15  # beyond it the scene has another colour, not the camera


@torch.no_grad()
def familiar_colour(model: SegmentationModel) -> np.ndarray | None:
    """The mean RGB of the training data, as the first BatchNorm recorded it. None if the first layer has none."""
    convolution, norm, *_ = (module for module in model.modules() if list(module.parameters(recurse=False)))
    if not (isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)):
        return None
    outputs = norm.state_dict()["running_mean"] - (0 if convolution.bias is None else convolution.bias)
    normalised = torch.linalg.pinv(convolution.weight.sum((2, 3))) @ outputs
    return (normalised * model.deviation.flatten() + model.mean.flatten()).cpu().numpy()


def colour_gains(model: SegmentationModel, frames: Iterable[np.ndarray]) -> np.ndarray:
    """The factor for each channel that brings the frames' mean colour to the familiar one."""
    familiar = familiar_colour(model)
    if familiar is None:
        return np.ones(3)
    gains = familiar.clip(1) / np.mean([rgb[::8, ::8].mean((0, 1)) for rgb in frames], axis=0).clip(1)
    brightness = gains.mean()
    return brightness.clip(1 / MOST_GAIN, MOST_GAIN) * (gains / brightness).clip(1 / MOST_CAST, MOST_CAST)
