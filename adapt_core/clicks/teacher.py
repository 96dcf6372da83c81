"""A teacher that has learnt from a person's labels."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from adapt_core.clicks.annotations import Annotations
from adapt_core.clicks.probe import fit_clicks
from adapt_core.data.frames import pixel_checksum
from adapt_core.foundation.features import PatchFeatures, sample
from adapt_core.foundation.probe import Probe, fit_probe
from adapt_core.models.base import resize
from adapt_core.training.parts import Teacher
from adapt_core.training.progress import tracked
from panoseg.images.arrays import Size

Refine = Callable[[Tensor, np.ndarray], Tensor]
SCENE_POINTS, MOST_ROBOT_SHARE = 1500, 0.15
LEAST_SCENE = 1e-3  # of a pixel's probability, so that it always has a likeliest class


class ClickTeacher:
    """The click probe, with the `source` teacher if there is one. Where a frame has polygons or a mask, they decide."""

    def __init__(
        self, annotations: Annotations, features: PatchFeatures, source: Teacher | None, size: Size, refine: Refine
    ) -> None:
        """Without a source, probabilities are of `size`, and `refine` fits their blurred outlines to the frame."""
        self.annotations, self.features, self.source, self.size = annotations, features, source, size
        self.refine, self._drawn = refine, {}
        rows, anywhere, count = [], [], len(annotations.classes.names)
        generator = torch.Generator().manual_seed(0)
        for number in tracked(range(len(annotations.frames)), "learning from the labels"):
            frame, examples = annotations.frames[number], annotations.examples[number]
            if not len(examples.labels):
                continue
            rgb, places = frame.rgb, torch.from_numpy(examples.places)
            maps, said = features(rgb), self._source_says(rgb)
            at_places, labels = sample(maps, places), torch.from_numpy(examples.labels).to(maps.device)
            rows.append((at_places, labels, at_places[:, :0] if said is None else sample(said, places)))
            anywhere.append(
                sample(maps, torch.rand(SCENE_POINTS // len(annotations.frames) + 1, 2, generator=generator))
            )
            if annotations.has_regions(frame):
                self._drawn[pixel_checksum(rgb)] = frame
        at_clicks, labels, said = map(torch.cat, zip(*rows, strict=True))
        self.probe = self.robot_probe = None
        if (scene := labels != annotations.classes.robot).any():
            self.probe = fit_clicks(at_clicks[scene], labels[scene], count, said[scene] if source else None)
        if not scene.all():
            self.robot_probe = _robot_probe(at_clicks[~scene], at_clicks[scene], torch.cat(anywhere))

    def __call__(self, rgb: np.ndarray) -> Tensor:
        """They add up to less than 1 on the robot, which then counts that much less in training."""
        probability = self._source_says(rgb)
        if self.probe:
            probability = self.probe.probabilities(self.features(rgb), probability, self.size[::-1])
        assert probability is not None
        if not self.source:
            probability = self.refine(probability, rgb)
        _, count, height, width = probability.shape
        if self.robot_probe:
            probability = probability * (1 - self.robot(rgb, (width, height))).clamp(min=LEAST_SCENE)
        if not self._drawn or not (frame := self._drawn.get(pixel_checksum(rgb))):
            return probability
        regions = torch.from_numpy(self.annotations.regions(frame, (width, height))).to(probability.device).long()
        drawn = functional.one_hot(regions.clamp(max=count - 1), count).permute(2, 0, 1)
        return torch.where(regions < count, drawn, probability)

    def robot(self, rgb: np.ndarray, size: Size) -> Tensor:
        """(1, 1, h, w): the probability that a pixel shows the robot, which must have been labelled."""
        assert self.robot_probe
        return resize(self.robot_probe.logits(self.features(rgb)), size[::-1]).softmax(1)[:, 1:]

    def _source_says(self, rgb: np.ndarray) -> Tensor | None:
        return self.annotations.classes.from_source(self.source(rgb)) if self.source else None


def _robot_probe(robot: Tensor, scene: Tensor, anywhere: Tensor) -> Probe:
    """From (n, C) features. Random points are the scene too, but for those that are most like the robot."""
    likeness = (functional.normalize(anywhere) @ functional.normalize(robot).T).amax(1)
    parts = anywhere[likeness <= likeness.quantile(1 - MOST_ROBOT_SHARE)], scene, robot
    labels = torch.cat([torch.full((len(part),), int(part is robot)) for part in parts]).to(robot.device)
    # A click on the scene weighs as much as one on the robot, and the random points as much as all of those.
    weights = torch.ones(len(labels), device=robot.device)
    weights[: len(parts[0])] = len(robot) / len(parts[0])
    return fit_probe(torch.cat(parts), labels, 2, weights)
