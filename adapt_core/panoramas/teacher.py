"""The multi-view teacher: a pinhole model's answer for a panorama, averaged over several larger views."""

from functools import partial

import cv2
import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional

from adapt_core.foundation.cache import cached, weights_identity
from adapt_core.models.base import SegmentationModel, resize
from adapt_core.panoramas.colours import ColourSettings, colour_gains, white_point_gains
from adapt_core.panoramas.outlines import OutlineSettings, fit_to_image
from adapt_core.panoramas.soft_labels import fine_shape, resized
from adapt_core.training.device import training_device
from adapt_core.training.inference import as_teacher, logits_of
from adapt_core.training.parts import Teacher, TeacherSettings, TrainingInputs
from adapt_core.training.settings import Pixels
from export.wrapping import WrapLongitude
from panoseg.heads.semantic import network_size
from panoseg.images.arrays import Size, size_of
from panoseg.images.scaling import laid_out
from panoseg.images.squeeze import Layout, picture_rows, squeezed


class Views:
    """A model's probabilities for a panorama at any size. Later rounds and the gate find them in the cache."""

    def __init__(self, model: SegmentationModel) -> None:
        self.model, self.identity = as_teacher(model), f"view 1 {weights_identity(model)}"

    def __call__(self, rgb: np.ndarray, size: Size, gains: np.ndarray, mirrored: bool = False) -> Tensor:
        gains = gains.round(2)

        def computed(rgb: np.ndarray) -> np.ndarray:
            # A model that has learnt from squeezed poles must see them so, however a view is stretched.
            (_, rows), cuts = squeezed((round(size[1] * rgb.shape[1] / len(rgb)), size[1]), self.model.squeeze)
            view = laid_out(resized(rgb, size), Layout((size[0], rows), cuts), resized)
            with WrapLongitude():
                logits = logits_of(self.model, cv2.transform(view, np.diag(gains)), mirrored)
            if cuts:
                stride = rows // logits.shape[2]
                logits = logits[:, :, picture_rows(cuts, size[1], rows)[stride // 2 :: stride] // stride]
            return logits.log_softmax(1).half().cpu().numpy()

        log_probability = cached(f"{self.identity} {gains} {size} {mirrored}", rgb, computed)
        return torch.from_numpy(log_probability).to(training_device()).float().softmax(1)


class MultiViewTeacher(TeacherSettings):
    tasks = ("panorama",)

    # Zoom across and down. Poles need columns; more rows only make sky and walls outgrow the field of view.
    # Every second view is mirrored.
    views: tuple[tuple[PositiveFloat, PositiveFloat], ...] = Field(
        default=((0.67, 0.67), (1.0, 0.75), (1.33, 0.73)), min_length=1
    )
    least_zoom: PositiveFloat = 1.5
    most_zoom: PositiveFloat = 3
    middle_view_limit: Pixels = 3072  # across; beyond it, near objects outgrow the network's field of view
    tallest_overview: Pixels = 512
    overview_reach: PositiveInt = 2  # logits to each side
    overview_doubt: PositiveFloat = 5  # how many times likelier than in the overview a class may be
    colours: ColourSettings = ColourSettings()
    outlines: OutlineSettings = OutlineSettings()

    def build(self, model: SegmentationModel, inputs: TrainingInputs) -> Teacher:
        gains = colour_gains(model, inputs.frames.spread(self.colours.frames), inputs.body, self.colours)
        return partial(self.probabilities, Views(model), gains, inputs.input_size)

    def magnification(self, frame_size: Size, input_size: Size) -> float:
        return self.zoom(network_size(frame_size, input_size)[0], frame_size[0])

    def zoom(self, input_width: int, frame_width: int) -> float:
        """A pinhole model expects more pixels per degree than a panorama's input has, so its views are larger."""
        limits = self.most_zoom, self.least_zoom * frame_width / input_width, self.middle_view_limit / input_width
        return max(self.least_zoom, min(limits))

    def view_sizes(self, input_size: Size, frame_width: int) -> list[Size]:
        (width, height), zoom = input_size, self.zoom(input_size[0], frame_width)
        return [
            (max(64, round(zoom * across * width / 32) * 32), max(32, round(zoom * down * height / 8) * 8))
            for across, down in self.views
        ]

    def probabilities(self, views: Views, gains: np.ndarray, input_size: Size, rgb: np.ndarray) -> Tensor:
        """The smallest views are brightened: a network that knows only daylight takes a dull sky for a wall."""
        seen_at, bright = partial(views, rgb), white_point_gains(rgb, self.colours)
        size = network_size(size_of(rgb), input_size)
        sizes = self.view_sizes(size, rgb.shape[1])
        seen = (seen_at(one, gains if index else bright, mirrored=index % 2 == 1) for index, one in enumerate(sizes))
        probability = torch.stack([resize(view, fine_shape(size)) for view in seen]).mean(0)
        rows = min(size[1], self.tallest_overview)
        if sizes[0][1] >= 1.5 * rows:  # or the first view is an overview already
            overview = seen_at((max(64, round(rows * size[0] / size[1] / 32) * 32), rows), bright)
            probability = self.confirmed_by(overview, probability)
        is_enlarged = self.zoom(size[0], rgb.shape[1]) * size[0] > rgb.shape[1]
        return fit_to_image(probability, rgb, self.outlines) if is_enlarged else probability

    def confirmed_by(self, overview: Tensor, probability: Tensor) -> Tensor:
        """Without the large patches that a small view does not show. From too close, a tree looks like a road."""
        window = 2 * self.overview_reach + 1, 1, self.overview_reach
        area = functional.avg_pool2d(functional.interpolate(probability, overview.shape[2:], mode="area"), *window)
        support = self.overview_doubt * functional.max_pool2d(overview, *window) + 1e-6
        confirmed = probability * resize((support / (area + 1e-6)).clamp(max=1), probability.shape[2:])
        return confirmed / confirmed.sum(1, keepdim=True)
