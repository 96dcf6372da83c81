"""A teacher that has learnt from a person's labels."""

import hashlib

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from adapt_core.clicks.annotations import Annotations
from adapt_core.clicks.probe import fit_clicks
from adapt_core.foundation.features import PatchFeatures, sample
from adapt_core.training.parts import Teacher
from adapt_core.training.progress import tracked
from panoseg.images.arrays import Size

LEAST_SCENE = 1e-3  # of a pixel's probability, so that it always has a likeliest class


class ClickTeacher:
    """The click probe, with the `source` teacher if there is one. Where a frame has polygons or a mask, they decide."""

    def __init__(self, annotations: Annotations, features: PatchFeatures, source: Teacher | None, size: Size) -> None:
        """Without a source, probabilities are of `size`."""
        self.annotations, self.features, self.source, self.size = annotations, features, source, size
        self._drawn, rows = {}, []
        for number in tracked(range(len(annotations.frames)), "learning from the labels"):
            frame, examples = annotations.frames[number], annotations.examples[number]
            if not len(examples.labels):
                continue
            rgb, places = frame.rgb, torch.from_numpy(examples.places)
            at_places, said = sample(features(rgb), places), self._source_says(rgb)
            labels = torch.from_numpy(examples.labels).to(at_places.device)
            rows.append((at_places, labels, at_places[:, :0] if said is None else sample(said, places)))
            if annotations.has_regions(frame):
                self._drawn[_checksum(rgb)] = frame
        at_clicks, labels, said = map(torch.cat, zip(*rows, strict=True))
        self.probe = fit_clicks(at_clicks, labels, annotations.classes.robot + 1, said if source else None)

    def __call__(self, rgb: np.ndarray) -> Tensor:
        """They add up to less than 1 on the robot, which then counts that much less in training."""
        scene = self.with_robot(rgb)[:, :-1]
        return scene + (LEAST_SCENE - scene.sum(1, keepdim=True)).clamp(min=0) / scene.shape[1]

    def with_robot(self, rgb: np.ndarray) -> Tensor:
        """(1, K + 1, h, w), with the robot last."""
        probability = self.probe.probabilities(self.features(rgb), self._source_says(rgb), self.size[::-1])
        if not self._drawn or not (frame := self._drawn.get(_checksum(rgb))):
            return probability
        _, count, height, width = probability.shape
        regions = torch.from_numpy(self.annotations.regions(frame, (width, height))).to(probability.device).long()
        drawn = functional.one_hot(regions.clamp(max=count - 1), count).permute(2, 0, 1)
        return torch.where(regions < count, drawn, probability)

    def _source_says(self, rgb: np.ndarray) -> Tensor | None:
        return self.annotations.classes.from_source(self.source(rgb), with_robot=True) if self.source else None


def _checksum(rgb: np.ndarray) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(rgb).data).digest()
