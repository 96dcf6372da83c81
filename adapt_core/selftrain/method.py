"""The default panorama recipe: the source model, given more pixels, teaches the model that flies."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from adapt_core.data.frames import FrameSet
from adapt_core.data.labelled_log import LabelledLog
from adapt_core.models.base import SegmentationModel
from adapt_core.selftrain.crops import PanoramaCrops
from adapt_core.selftrain.teacher import label_frame
from adapt_core.selftrain.whitening import Whitened
from adapt_core.training.device import training_device
from adapt_core.training.inference import as_teacher, channels_first
from adapt_core.training.labelling import label_in_time
from adapt_core.training.loop import Schedule, train
from adapt_core.training.method import Batch, Method
from adapt_core.training.pixelwise import per_pixel
from panoseg.engines.base import Size, size_of
from panoseg.scaling import network_size

# Each pair is for no headroom and for full headroom.
WHITENED_RATES = 1.5e-3, 1e-2
BALANCE_POWERS = 0.3, 0.55
SMALLEST_AREA = 0.002  # of a class, for its weight
PULL = 0.002  # the share of its way that a weight goes back in a step, so that long runs forget no more than short ones
TRANSFORMER_RATE, NOVICE_RATE = 6e-5, 1e-3
PROBE_CROPS = 12
NOVICE_AGREEMENT = 0.5


def headroom_of(frame_width: int, input_width: int) -> float:
    """From 0 to 1: how much the teacher sees that the input loses. With little to gain, bold training only forgets."""
    return float(np.clip((frame_width / input_width - 1) / 2, 0, 1))


class Distillation(Method):
    """Trains every weight in the ordinary way, as a network that does not know the task yet needs."""

    class_weights: Tensor

    def __init__(self, model: SegmentationModel, crops: PanoramaCrops, headroom: float) -> None:
        super().__init__()
        self.model, self.sampler = model, crops
        self.batch_size = 8 if training_device().type == "cuda" else 1
        areas = torch.tensor(crops.class_areas, dtype=torch.float32)
        weights = (areas + SMALLEST_AREA) ** -float(np.interp(headroom, (0, 1), BALANCE_POWERS))
        self.register_buffer("class_weights", weights / (weights * areas).sum().clamp(min=SMALLEST_AREA))

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": list(self.model.parameters()), "lr": NOVICE_RATE, "weight_decay": 0.01}]

    def logits(self, images: Tensor) -> Tensor:
        return self.model(images).logits

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        shares = batch["shares"].float() / 255
        log_p = per_pixel(self.logits(channels_first(batch["image"])).float(), shares.shape[1:3]).log_softmax(3)
        return {"cross_entropy": -((shares * log_p).mean((0, 1, 2)) * self.class_weights).sum()}


class FineTuning(Distillation):
    """Keeps what a trained network knows."""

    def __init__(self, model: SegmentationModel, crops: PanoramaCrops, headroom: float) -> None:
        whitened = Whitened(as_teacher(model), (images for images, _ in probes(crops)))
        super().__init__(whitened.start, crops, headroom)
        self.whitened, self.rate = whitened, float(np.interp(headroom, (0, 1), WHITENED_RATES))

    def parameter_groups(self) -> list[dict[str, Any]]:
        groups = [
            {"params": self.whitened.steps(), "lr": self.rate, "weight_decay": PULL / self.rate, "betas": (0.9, 0.99)},
            {"params": self.whitened.others(), "lr": TRANSFORMER_RATE, "weight_decay": 0.0},
        ]
        return [group for group in groups if group["params"]]

    def logits(self, images: Tensor) -> Tensor:
        return self.whitened(images)

    def result(self) -> SegmentationModel:
        return self.whitened.merged()


def probes(crops: PanoramaCrops) -> list[tuple[Tensor, Tensor]]:
    """Images and their class shares, the same in every process."""
    samples = (crops(np.random.default_rng(seed)) for seed in range(PROBE_CROPS))
    on_device = partial(torch.tensor, device=training_device())
    return [(channels_first(on_device(one["image"])[None]), on_device(one["shares"])[None]) for one in samples]


@torch.no_grad()
def knows_the_task(model: SegmentationModel, crops: PanoramaCrops) -> bool:
    agreed = labelled = 0
    for images, shares in probes(crops):
        said = per_pixel(as_teacher(model)(images).logits, shares.shape[1:3]).argmax(3, keepdim=True)
        agreed, labelled = agreed + int(shares.gather(3, said).sum()), labelled + int(shares.sum())
    return agreed >= NOVICE_AGREEMENT * labelled


def distil(
    teacher: SegmentationModel,
    model: SegmentationModel,
    frames: FrameSet,
    input_size: Size,
    ignore: np.ndarray | None,
    schedule: Schedule,
    folder: Path,
) -> SegmentationModel:
    labeller = partial(label_frame, as_teacher(teacher), input_size, ignore)
    log, rest = label_in_time(frames, labeller, schedule, folder / "labels")
    frame_size = size_of(frames[0])
    headroom = headroom_of(frame_size[0], network_size(frame_size, input_size)[0])
    return train(method_for(model, log, headroom), rest, folder / "distillation")


def method_for(model: SegmentationModel, log: LabelledLog, headroom: float) -> Distillation:
    crops = PanoramaCrops(log, headroom)
    if knows_the_task(model, crops):
        return FineTuning(model, crops, headroom)
    return Distillation(model, PanoramaCrops(log, 1), headroom)
