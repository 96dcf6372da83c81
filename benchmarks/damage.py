"""Cheap ways to make a working panorama model a few points worse, as a bad run would."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from adapt_core.models.base import SegmentationModel
from adapt_core.training.inference import channels_first

CROP = 256
RECKLESS_STEPS = 4

Damage = Callable[[SegmentationModel, Sequence[np.ndarray]], None]  # given frames at the input's size


@torch.no_grad()
def add_weight_noise(share: float, model: SegmentationModel, _: Sequence[np.ndarray]) -> None:
    for layer in _convolutions(model):
        layer.weight.mul_(1 + share * torch.randn_like(layer.weight))


@torch.no_grad()
def bias_classes(deviation: float, model: SegmentationModel, _: Sequence[np.ndarray]) -> None:
    bias = [layer for layer in _convolutions(model) if layer.out_channels == len(model.classes)][-1].bias
    assert bias is not None
    bias.add_(deviation * torch.randn_like(bias))


def train_recklessly(rate: float, model: SegmentationModel, frames: Sequence[np.ndarray]) -> None:
    """Self-training on its own labels, with no warm-up and no class balance."""
    optimiser = torch.optim.Adam(model.parameters(), rate)
    for step in range(RECKLESS_STEPS):
        rgb = frames[step % len(frames)]
        top, left = max(0, len(rgb) - CROP) // 2, int(torch.randint(max(1, rgb.shape[1] - CROP), ()))
        logits = model(channels_first(torch.tensor(rgb[None, top : top + CROP, left : left + CROP]))).logits
        optimiser.zero_grad()
        functional.cross_entropy(logits, logits.argmax(1)).backward()
        optimiser.step()


DAMAGES: dict[str, Damage] = {
    **{f"weight noise {share}": partial(add_weight_noise, share) for share in (0.007, 0.012)},
    **{f"class biases {deviation}": partial(bias_classes, deviation) for deviation in (0.6, 1.0)},
    **{f"reckless steps {rate}": partial(train_recklessly, rate) for rate in (4e-6, 8e-6)},
}


def damaged(model: SegmentationModel, damage: Damage, frames: Sequence[np.ndarray], seed: int) -> SegmentationModel:
    torch.manual_seed(seed)
    model = deepcopy(model).eval()
    damage(model, frames)
    return model


def _convolutions(model: SegmentationModel) -> list[nn.Conv2d]:
    return [layer for layer in model.modules() if isinstance(layer, nn.Conv2d)]
