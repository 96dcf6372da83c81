"""The stages of distillation: whitened fine-tuning, and before it, for a novice, self-training."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from adapt_core.models.base import SegmentationModel, batch_norms
from adapt_core.panoramas.crops import PanoramaCrops
from adapt_core.panoramas.settings import FineTuningSettings, RareClassSettings, SelfTrainingSettings
from adapt_core.panoramas.soft_labels import LABEL_STRIDE, confidence_floors
from adapt_core.training.device import training_device
from adapt_core.training.inference import as_teacher, channels_first
from adapt_core.training.labelled_log import LabelledLog
from adapt_core.training.method import Batch, Method
from adapt_core.training.pixelwise import per_pixel
from adapt_core.training.whitening import Whitened
from export.wrapping import WrapLongitude
from panoseg.images.arrays import GRID

NARROWEST_CROP = 256


def tall_crops(log: LabelledLog, settings: FineTuningSettings, rare: RareClassSettings) -> PanoramaCrops:
    """Attention is global. In a crop with no sky above it or ground below, snow and a night sky look alike."""
    height = LABEL_STRIDE * len(log.read(0, "soft_labels"))
    return PanoramaCrops(log, rare, height, max(NARROWEST_CROP, settings.crop_pixels // height // GRID * GRID))


def probes(log: LabelledLog, settings: FineTuningSettings, rare: RareClassSettings) -> tuple[Tensor, Tensor]:
    """A batch of images and their soft labels, the same in every process."""
    crops = tall_crops(log, settings, rare)
    samples = [crops(np.random.default_rng(seed)) for seed in range(settings.probe_crops)]
    images, soft_labels = (torch.tensor(np.stack([one[name] for one in samples])) for name in ("image", "soft_labels"))
    return channels_first(images.to(training_device())), soft_labels.to(training_device())


class PanoramaTraining(Method):
    class_weights: Tensor

    def __init__(self, model: SegmentationModel, crops: PanoramaCrops, batch_size: int, balance: float) -> None:
        super().__init__()
        self.model, self.sampler, self.batch_size = model, crops, batch_size
        areas = torch.tensor(crops.class_areas, dtype=torch.float32)
        weights = (areas + crops.rare.smallest_area) ** -balance
        self.register_buffer("class_weights", weights / (weights * areas).sum().clamp(min=crops.rare.smallest_area))

    def loss(self, logits: Tensor, soft_labels: Tensor) -> dict[str, Tensor]:
        """`soft_labels` are (B, h, w, K). Those of a cell add up to its weight."""
        log_p = per_pixel(logits.float(), soft_labels.shape[1:3]).log_softmax(3)
        return {"cross_entropy": -((soft_labels * log_p).mean((0, 1, 2)) * self.class_weights).sum()}


class WhitenedFineTuning(PanoramaTraining):
    """Keeps what the network knows: frozen statistics, soft labels, and a pull back to the start."""

    def __init__(
        self, model: SegmentationModel, log: LabelledLog, settings: FineTuningSettings, rare: RareClassSettings
    ) -> None:
        whitened = Whitened(as_teacher(model), probes(log, settings, rare)[0].split(1), settings)
        crops = tall_crops(log, settings, rare)
        super().__init__(whitened.start, crops, settings.batch_size.here, settings.balance)
        self.whitened, self.settings, self.least_warmup_steps = whitened, settings, settings.warmup_steps
        for layer in () if settings.train_early_layers else whitened.network.early_layers():
            layer.requires_grad_(False)

    def parameter_groups(self) -> list[dict[str, Any]]:
        rate, pull = self.settings.rate, self.settings.pull
        groups = [
            {"params": self.whitened.steps(), "lr": rate, "weight_decay": pull / rate, "betas": (0.9, 0.99)},
            {"params": self.whitened.others(), "lr": self.settings.transformer_rate, "weight_decay": 0.0},
        ]
        return [group for group in groups if group["params"]]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        with WrapLongitude():
            logits = self.whitened(channels_first(batch["image"]))
        return self.loss(logits, batch["soft_labels"] * (batch["row_weights"] / 255))

    def result(self) -> SegmentationModel:
        return self.whitened.merged()


class SelfTraining(PanoramaTraining):
    """Lets go of the source's habits: the log's own statistics, and only the labels that the teacher is surest of."""

    floors: Tensor

    def __init__(
        self, model: SegmentationModel, log: LabelledLog, settings: SelfTrainingSettings, rare: RareClassSettings
    ) -> None:
        crops = PanoramaCrops(log, rare, settings.crop_height, settings.crop_width, settings.variety)
        super().__init__(copy.deepcopy(model), crops, settings.batch_size.here, settings.balance)
        self.rate, self.settings = settings.rate, settings
        self.register_buffer("floors", torch.tensor(confidence_floors(log, settings)))
        for norm in batch_norms(self.model):
            norm.momentum = settings.statistics_momentum

    def parameter_groups(self) -> list[dict[str, Any]]:
        kernels, vectors = ([w for w in self.model.parameters() if (w.ndim == 1) == flat] for flat in (False, True))
        decay = self.settings.weight_decay
        return [
            {"params": kernels, "lr": self.rate, "weight_decay": decay},
            {"params": vectors, "lr": self.settings.scale_and_bias_factor * self.rate, "weight_decay": decay},
        ]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        soft_labels = batch["soft_labels"].float()
        confidence = soft_labels.sum(3, keepdim=True)
        is_sure = confidence >= self.floors[soft_labels.argmax(3, keepdim=True)]
        targets = soft_labels * (is_sure * batch["row_weights"] / confidence.clamp(min=1))
        return self.loss(self.model(channels_first(batch["image"])).logits, targets)
