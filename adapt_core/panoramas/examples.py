"""A probe's training set: features with the pseudo-labels that can be trusted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor
from torch.nn import functional

from adapt_core.data.augment import rescale
from adapt_core.foundation.features import sample
from adapt_core.training.settings import Settings, Share
from panoseg.errors import PanosegError

CELLS_PER_PATCH = 4  # each way
CELLS_PER_EXAMPLE = 8  # at least, so that a speck gives none
SMALLEST_AREA = 1e-4


class ExampleSettings(Settings):
    per_class: PositiveInt = 50  # in each frame
    doubtful_share: Share = 0.3  # of each class, which is dropped
    always_sure: Share = 0.9
    # An example is dropped if its cosine with another class's prototype is this much above that with its own.
    # Road and sidewalk are closer than that; a sky that was labelled building is not.
    margin: NonNegativeFloat = 0.2
    cleaning_rounds: NonNegativeInt = 3
    balance: Share = 0.3  # a class weighs as its area to the power of one minus this
    few: PositiveInt = 50  # a class with so few examples weighs half


class Examples(NamedTuple):
    features: Tensor  # (n, C)
    labels: Tensor
    confidence: Tensor
    area: Tensor  # the share of a frame that each stands for

    @classmethod
    def joined(cls, frames: Sequence["Examples"]) -> "Examples":
        every = cls(*map(torch.cat, zip(*frames, strict=True)))
        return every._replace(area=every.area / len(frames))

    def where(self, kept: Tensor) -> "Examples":
        return Examples(*(values[kept] for values in self))


def draw_examples(
    features: Tensor, probability: Tensor, ignore: np.ndarray | None, settings: ExampleSettings
) -> Examples:
    """From one frame's (1, C, h, w) features and (1, K, H, W) probabilities, as many for a small class as a large."""
    height, width = (CELLS_PER_PATCH * patches for patches in features.shape[2:])
    confidence, labels = functional.interpolate(probability, (height, width), mode="area")[0].max(0)
    if ignore is not None:
        labels[torch.from_numpy(rescale(ignore.astype(np.uint8), (width, height)) > 0)] = -1
    if not (labels >= 0).any():
        raise PanosegError("the body mask covers the whole frame, so there is nothing to learn from")
    generator, cells, areas = torch.Generator().manual_seed(0), [], []
    for label in labels[labels >= 0].unique():
        places = (labels == label).nonzero()
        count = min(settings.per_class, len(places) // CELLS_PER_EXAMPLE)
        cells.append(places[torch.randperm(len(places), generator=generator)[:count]])
        areas.append(confidence.new_full((count,), len(places) / max(count, 1) / labels.numel()))
    rows, columns = torch.cat(cells).T
    points = torch.stack([(columns + 0.5) / width, (rows + 0.5) / height], 1)
    return Examples(sample(features, points), labels[rows, columns], confidence[rows, columns], torch.cat(areas))


def trusted(examples: Examples, settings: ExampleSettings) -> Examples:
    """The surer part of each class, without the examples that look far more like another class."""
    floors = torch.zeros_like(examples.confidence)
    for label in examples.labels.unique():
        own = examples.labels == label
        floors[own] = examples.confidence[own].quantile(settings.doubtful_share).clamp(max=settings.always_sure)
    examples = examples.where(examples.confidence >= floors)
    directions = functional.normalize(examples.features - examples.features.mean(0))
    members = functional.one_hot(examples.labels).to(directions)
    kept = torch.ones_like(examples.labels, dtype=torch.bool)
    for _ in range(settings.cleaning_rounds):
        cosines = directions @ functional.normalize(members[kept].T @ directions[kept]).T
        kept = cosines.amax(1) - (cosines * members).sum(1) <= settings.margin
    return examples.where(kept)


def class_balanced(examples: Examples, settings: ExampleSettings) -> Tensor:
    """Each example's weight. With equal classes, the source's rare mistakes would spread over the frame."""
    areas, counts = examples.labels.bincount(examples.area), examples.labels.bincount()
    return ((areas + SMALLEST_AREA) ** (1 - settings.balance) / (counts + settings.few))[examples.labels]
