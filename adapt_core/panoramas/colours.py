"""Showing a network the log in the colours that it was trained on, with no access to its training data."""

from collections.abc import Iterable

import cv2
import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import nn

from adapt_core.data.augment import rescale
from adapt_core.models.base import BatchNorm, SegmentationModel
from adapt_core.panoramas.body import BLACK_LEVEL
from adapt_core.training.settings import Settings

THUMBNAIL = (128, 64)
WHITE = 250


class ColourSettings(Settings):
    frames: PositiveInt = 16  # that the log's mean colour is taken from
    most_gain: float = Field(default=2.0, ge=1)
    most_cast: float = Field(default=1.15, ge=1)  # beyond it the scene has another colour, not the camera
    white_percentile: float = Field(default=90, gt=0, le=100)  # of a frame, which its bright views show as white
    most_white_gain: float = Field(default=4.0, ge=1)
    most_white_cast: float = Field(default=1.3, ge=1)  # a frame with nothing white in it keeps its colours


@torch.no_grad()
def familiar_colour(model: SegmentationModel) -> np.ndarray | None:
    """The mean RGB of the training data, as the first BatchNorm recorded it. None if the first layer has none."""
    convolution, norm, *_ = (module for module in model.modules() if list(module.parameters(recurse=False)))
    if not (isinstance(convolution, nn.Conv2d) and isinstance(norm, BatchNorm)):
        return None
    outputs = norm.state_dict()["running_mean"] - (0 if convolution.bias is None else convolution.bias)
    normalised = torch.linalg.pinv(convolution.weight.sum((2, 3))) @ outputs
    return (normalised * model.deviation.flatten() + model.mean.flatten()).cpu().numpy()


def colour_gains(
    model: SegmentationModel, frames: Iterable[np.ndarray], ignore: np.ndarray | None, settings: ColourSettings
) -> np.ndarray:
    """Each channel's factor that brings the frames' mean colour, without the robot's body, to the familiar one."""
    familiar = familiar_colour(model)
    if familiar is None:
        return np.ones(3)
    mean_frame = np.mean([cv2.resize(rgb, THUMBNAIL, interpolation=cv2.INTER_AREA) for rgb in frames], axis=0)
    scene = None if ignore is None else rescale((~ignore).astype(np.uint8), THUMBNAIL)
    gains = familiar.clip(1) / np.clip(cv2.mean(mean_frame, scene)[:3], 1, None)
    brightness, gain, cast = gains.mean(), settings.most_gain, settings.most_cast
    return brightness.clip(1 / gain, gain) * (gains / brightness).clip(1 / cast, cast)


def white_point_gains(rgb: np.ndarray, settings: ColourSettings) -> np.ndarray:
    """Each channel's factor that makes the bright part of one frame white. Black borders do not count."""
    pixels = rgb[::16, ::16].reshape(-1, 3)
    lit = pixels[pixels.max(1) > BLACK_LEVEL]
    if not len(lit):
        return np.ones(3)
    gains = WHITE / np.percentile(lit, settings.white_percentile, axis=0).clip(WHITE / settings.most_white_gain)
    return gains.clip(max=settings.most_white_cast * gains.min())
