"""The network that starts to learn new classes: the source with a new last layer, or an ImageNet encoder."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from adapt_core.clicks.classes import TaughtClasses
from adapt_core.foundation.features import DEFAULT_MODEL, sample
from adapt_core.foundation.probe import minimise, standardisation
from adapt_core.models.base import SegmentationModel
from adapt_core.models.loading import build_model, starting_model
from adapt_core.models.mobilenet import IMAGENET_WEIGHTS
from adapt_core.training.device import training_device
from adapt_core.training.inference import as_teacher, channels_first
from adapt_core.training.parts import Teacher
from panoseg.heads.semantic import network_size
from panoseg.images.arrays import Size, size_of
from panoseg.images.scaling import scale_frame

FREE_LICENCE = (
    "Apache-2.0, which allows commercial use: made from timm's MobileNetV4 (trained on ImageNet-1k) and DINOv2, "
    "and from no other weights"
)
DRAWN_PLACES, KEPT_PLACES = 40_000, 2000  # in a frame; rare classes are kept first
PULL = 0.003  # towards the source's rows, so that a class that these frames lack stays as it was


def new_network(start: str, classes: Sequence[str], foundation_model: str) -> SegmentationModel:
    model = starting_model(start, classes).eval()
    if (start, foundation_model) == (IMAGENET_WEIGHTS, DEFAULT_MODEL):
        model.licence = FREE_LICENCE
    else:
        model.add_terms_of(foundation_model)
    return model


def regrouped(
    source: SegmentationModel, classes: TaughtClasses, teacher: Teacher, frames: Sequence[np.ndarray], input_size: Size
) -> SegmentationModel:
    """`source` with these classes. Each starts as the mean of its members, and is then fitted to the teacher."""
    model, name = build_model(source.architecture, classes.names).eval(), _last_layer(source)
    weights = source.state_dict()
    rows = torch.cat([weights[f"{name}.weight"].flatten(1), weights[f"{name}.bias"][:, None]], 1).to(training_device())
    members = classes.from_source(torch.eye(len(rows), device=rows.device)).T
    members[members.sum(1) == 0] = 1  # a new class starts as the mean of all, which never wins
    rows = _fitted(members / members.sum(1, keepdim=True) @ rows, *_examples(source, teacher, frames, input_size)).cpu()
    model.load_state_dict(weights | {f"{name}.weight": rows[:, :-1, None, None], f"{name}.bias": rows[:, -1]})
    model.licence = source.licence
    return model


def _last_layer(model: SegmentationModel) -> str:
    return [name for name, module in model.named_modules() if isinstance(module, nn.Conv2d)][-1]


@torch.no_grad()
def _examples(
    source: SegmentationModel, teacher: Teacher, frames: Sequence[np.ndarray], input_size: Size
) -> tuple[Tensor, Tensor]:
    """(n, C) inputs of the last layer, and the teacher's (n, K) probabilities there."""
    generator, network, found = torch.Generator().manual_seed(0), as_teacher(source), []
    for rgb in frames:
        places = torch.rand(DRAWN_PLACES, 2, generator=generator)
        probabilities = sample(teacher(rgb), places)
        labels = probabilities.argmax(1).cpu()
        kept = torch.multinomial(labels.bincount()[labels] ** -0.5, KEPT_PLACES, generator=generator)
        image = torch.tensor(scale_frame(rgb, network_size(size_of(rgb), input_size)), device=training_device())
        found.append((sample(network(channels_first(image[None])).features, places[kept]), probabilities[kept]))
    features, probabilities = map(torch.cat, zip(*found, strict=True))
    return features, probabilities.to(features.device)


def _fitted(rows: Tensor, features: Tensor, probabilities: Tensor) -> Tensor:
    """Logistic regression that starts from `rows`, (K, C + 1), whose last column is the bias."""
    mean, deviation = standardisation(features)
    inputs = functional.pad((features - mean) / deviation, (0, 1), value=1)
    start, change = features @ rows[:, :-1].T + rows[:, -1], torch.zeros_like(rows, requires_grad=True)

    def loss() -> Tensor:
        return functional.cross_entropy(start + inputs @ change.T, probabilities) + PULL * change.square().sum()

    minimise(loss, [change], iterations=60)
    weight = change.detach()[:, :-1] / deviation
    return rows + torch.cat([weight, change.detach()[:, -1:] - weight @ mean[:, None]], 1)
