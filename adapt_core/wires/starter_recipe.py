"""The starter's recipe: labelled frames, rendered scenes, and the network's own false alarms."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import nn
from torch.optim.swa_utils import update_bn

from adapt_core.data.crops import CropSource, Mixture
from adapt_core.models.base import SegmentationModel
from adapt_core.renderer.scenes import RenderedWires
from adapt_core.training.device import process_group, training_device
from adapt_core.training.inference import channels_first
from adapt_core.training.loop import Schedule, batches, train
from adapt_core.training.muon import suits_muon
from adapt_core.training.settings import CountByDevice, OptimiserSettings, Part, PixelsByDevice
from adapt_core.wires.hard_negatives import HardNegatives, HardNegativeSettings, WithBackgrounds, false_alarms
from adapt_core.wires.method import WireTraining, WireTrainingSettings
from adapt_core.wires.photographs import Photograph, PhotographedWires, PhotographSettings
from panoseg.files.durable import replacing


class StarterSettings(WireTrainingSettings):
    batch_size: CountByDevice = CountByDevice(cpu=6, gpu=16)
    crop: PixelsByDevice = PixelsByDevice(cpu=320, gpu=384)
    weight_decay: NonNegativeFloat = 0.05
    rate: PositiveFloat = 2e-3
    deep_rate: PositiveFloat = 7e-4  # strides 16 and 32 hold what the encoder knows of objects
    # Shares of the schedule. False alarms are collected between stages, and the rate falls in the last.
    stages: tuple[Part, ...] = (0.29, 0.2, 0.51)
    optimiser: OptimiserSettings = OptimiserSettings(warmup_share=0.015, decay_power=1.1)
    settling_batches: PositiveInt = 200
    labelled: PhotographSettings = PhotographSettings()
    hard_negatives: HardNegativeSettings = HardNegativeSettings()


class StarterTraining(WireTraining):
    """Muon for the dense hidden kernels, which learns in far fewer steps, and AdamW for the rest."""

    settings: StarterSettings

    def parameter_groups(self) -> list[dict[str, Any]]:
        groups: dict[tuple[bool, float], list[nn.Parameter]] = defaultdict(list)
        for name, parameter in self.model.named_parameters():
            rate = self.settings.deep_rate if name.startswith(("blocks.2", "blocks.3")) else self.rate
            groups[suits_muon(name, parameter), rate].append(parameter)
        return [
            {
                "params": members,
                "lr": rate,
                "weight_decay": is_dense * self.settings.weight_decay,
                "orthogonal": is_dense,
            }
            for (is_dense, rate), members in groups.items()
        ]


def train_starter(
    model: SegmentationModel,
    labelled: Sequence[Photograph],
    backgrounds: Sequence[np.ndarray],
    schedule: Schedule,
    folder: Path,
    settings: StarterSettings,
) -> SegmentationModel:
    photographs = WithBackgrounds(labelled, backgrounds)
    usual = Mixture(PhotographedWires(labelled, settings.labelled), RenderedWires(backgrounds), settings.labelled.share)
    places, mining = np.zeros((0, 3), int), settings.hard_negatives
    for number, share in enumerate(settings.stages, 1):
        if number > 1:
            found = mined(model, photographs, mining, folder / f"false-alarms-{number - 1}.npy")
            places = np.concatenate([places, found])
        source: CropSource = usual
        if len(places) >= mining.fewest:
            source = Mixture(HardNegatives(photographs, places, mining), usual, mining.share)
        optimiser = settings.optimiser.changed({"decay_power": 0} if number < len(settings.stages) else {})
        method = StarterTraining(model, source, settings.rate, settings).optimised_with(optimiser)
        model = train(method, schedule.part(share, number - 1), folder / f"stage-{number}", f"stage {number}")
    count = min(settings.settling_batches, schedule.steps or settings.settling_batches)
    return with_settled_statistics(WireTraining(model, usual, settings.rate, settings), count)


def with_settled_statistics(method: WireTraining, batch_count: int) -> SegmentationModel:
    """Training leaves BatchNorm with the statistics of its last few small batches. These are averaged over many."""
    device = training_device()
    images = (channels_first(batch["image"]) for batch in islice(batches(method, seed=0), batch_count))
    update_bn(images, method.model.to(device), device)
    return method.model.cpu()


def mined(
    model: SegmentationModel, photographs: Sequence[Photograph], settings: HardNegativeSettings, file: Path
) -> np.ndarray:
    if file.exists():
        return np.load(file)
    places = false_alarms(model, photographs, settings)
    if process_group().is_main_process:
        with replacing(file) as draft:
            np.save(draft, places)
    return places
