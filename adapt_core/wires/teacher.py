"""The pyramid teacher: a wire model on the image pyramid of flight, with test-time augmentation at each level."""

from functools import partial
from typing import Annotated

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from adapt_core.data.augment import rescale
from adapt_core.models.base import SegmentationModel, resize
from adapt_core.training.inference import as_teacher, logits_of
from adapt_core.training.parts import Teacher, TeacherSettings, TrainingInputs
from panoseg.images.arrays import size_of
from panoseg.wires.pyramid import level_sizes, wire_map

Orientation = Annotated[int, Field(ge=0, le=7)]


class PyramidTeacher(TeacherSettings):
    tasks = ("powerline",)

    # Each is a zoom, and a number of quarter turns; from 4 on, the view is also mirrored.
    # After the first, one that enlarges to more than `most_view_pixels` is left out.
    # None is smaller than the frame, since it would teach that thin wires are background.
    views: tuple[tuple[PositiveFloat, Orientation], ...] = Field(
        default=((1.0, 0), (1.0, 7), (1.0, 2), (1.4, 5)), min_length=1
    )
    most_view_pixels: PositiveInt = 2560 * 1440

    def build(self, model: SegmentationModel, inputs: TrainingInputs | None = None) -> Teacher:
        return partial(self.probabilities, as_teacher(model))

    def probabilities(self, model: SegmentationModel, rgb: np.ndarray) -> Tensor:
        found = wire_map(partial(self.averaged_map, model), rgb, size_of(rgb), model.architecture)
        wire = torch.from_numpy(found / np.float32(255))
        return torch.stack([1 - wire, wire])[None]

    def averaged_map(self, model: SegmentationModel, rgb: np.ndarray) -> np.ndarray:
        """255 x the probability of wire."""
        height, width = rgb.shape[:2]
        views: list[Tensor] = []
        for zoom, orientation in self.views:
            if not views or zoom <= 1 or zoom**2 * height * width <= self.most_view_pixels:
                size = max(32, round(width * zoom / 32) * 32), max(32, round(height * zoom / 32) * 32)
                logits = logits_of(model, np.rot90(rescale(rgb, size), orientation).copy(), mirrored=orientation > 3)
                views.append(resize(logits.softmax(1)[:, 1:].rot90(-orientation, (2, 3)), (height, width)))
        return (255 * torch.cat(views).mean(0)[0]).round().byte().cpu().numpy()


AS_IN_FLIGHT = PyramidTeacher(views=((1.0, 0),))


def finest_map(teacher: Teacher, rgb: np.ndarray) -> np.ndarray:
    """The probability of wire, at the finest level of the frame's pyramid."""
    return resize(teacher(rgb)[:, 1:].float(), level_sizes(size_of(rgb))[0][::-1])[0, 0].cpu().numpy()
