"""Fine-tuning a wire model without forgetting: only its decoder learns, and rendered scenes hold it to the original."""

from typing import Any

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from adapt_core.models.base import SegmentationModel, resize
from adapt_core.training.device import training_device
from adapt_core.training.inference import as_teacher, channels_first
from adapt_core.training.method import Batch, Method
from adapt_core.training.settings import CountByDevice, Share
from adapt_core.training.whitening import Whitened, WhiteningSettings
from adapt_core.wires.lessons import Lessons


class WireFineTuningSettings(WhiteningSettings):
    rate: PositiveFloat = 1e-2
    transformer_rate: PositiveFloat = 6e-5
    least_warmup_steps: PositiveInt = 20  # a run shorter than this never reaches the full rate
    # The share of its way that a weight goes back in a step, so that long runs forget no more than short ones.
    pull: Share = 0.003
    # Of the change to the weights, unless it holds corrections. The last of the way costs other sites the most.
    kept_share: Share = 0.6
    batch_size: CountByDevice = CountByDevice(cpu=1, gpu=4)  # each is a rendered crop and its logged ones
    probe_batches: PositiveInt = 4  # on which each layer's inputs are measured
    # Beside the log's 1: the original's answer on rendered scenes, and any rise of the margin on their background.
    replay_weight: NonNegativeFloat = 1
    false_alarm_weight: NonNegativeFloat = 0.01


class WireFineTuning(Method):
    """The encoder tells wires from pipes and poles by their surroundings, and unlearns that on a log that has none."""

    def __init__(
        self, model: SegmentationModel, original: SegmentationModel, lessons: Lessons, settings: WireFineTuningSettings
    ) -> None:
        super().__init__()
        self.sampler, self.settings, self.batch_size = lessons, settings, settings.batch_size.here
        self.kept_share = 1 if len(lessons.corrected) else settings.kept_share
        samples = (lessons(np.random.default_rng(seed)) for seed in range(settings.probe_batches))
        pictures = (np.concatenate([sample["images"], sample["rendered"][None]]) for sample in samples)
        probes = [channels_first(torch.tensor(batch, device=training_device())) for batch in pictures]
        self.whitened = Whitened(as_teacher(model), probes, settings)
        self.model, self.original = self.whitened.start, original.requires_grad_(False)
        _freeze_encoder(self.whitened.network, probes[0][:1])

    def train(self, mode: bool = True) -> "WireFineTuning":
        return super().train(False)

    def parameter_groups(self) -> list[dict[str, Any]]:
        def learning(weights: list[nn.Parameter]) -> list[nn.Parameter]:
            return [weight for weight in weights if weight.requires_grad]

        rate, pull = self.settings.rate, self.settings.pull
        groups = [
            {"params": learning(self.whitened.steps()), "lr": rate, "weight_decay": pull / rate},
            {"params": learning(self.whitened.others()), "lr": self.settings.transformer_rate, "weight_decay": 0.0},
        ]
        return [group for group in groups if group["params"]]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        images, rendered = batch["images"].flatten(0, 1), batch["rendered"]
        margins = _margin(self.whitened(channels_first(torch.cat([images, rendered]))), rendered)
        logged, replayed = margins.split([len(images), len(rendered)])
        with torch.no_grad():
            before = _margin(self.original(channels_first(rendered)).logits, rendered)
        wire, known = batch["wire"].flatten(0, 1) / 255, batch["known"].flatten(0, 1).float()
        background, settings = batch["background"], self.settings
        # Rendered labels are not drawn as people draw them, so at a wire's outline the original's answer is kept.
        replay = functional.binary_cross_entropy_with_logits(replayed, before.sigmoid() * ~background)
        # Cross-entropy does not see a margin shrink until it is gone, and on other scenes it is gone sooner.
        bolder = (replayed - before).relu() * background
        return {
            "log": functional.binary_cross_entropy_with_logits(logged, wire, known),
            "replay": settings.replay_weight * replay,
            "false_alarms": settings.false_alarm_weight * bolder.mean(),
        }

    def result(self) -> SegmentationModel:
        model, start = self.whitened.merged(), self.whitened.start.state_dict()
        for name, weight in model.state_dict().items():
            if weight.is_floating_point():
                weight.lerp_(start[name], 1 - self.kept_share)
        return model


def _margin(logits: Tensor, images: Tensor) -> Tensor:
    """(B, H, W): the logit of wire at each pixel of the (B, H, W, 3) images."""
    return resize((logits[:, 1:] - logits[:, :1]).float(), images.shape[1:3])[:, 0]


def _freeze_encoder(network: SegmentationModel, images: Tensor) -> None:
    """The encoder is all that the deepest features depend on."""
    weights = list(network.parameters())
    gradients = torch.autograd.grad(network(images).deep.sum(), weights, allow_unused=True)
    for weight, gradient in zip(weights, gradients, strict=True):
        weight.requires_grad_(gradient is None)
