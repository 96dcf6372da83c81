"""Fine-tuning a wire model without forgetting: its fine layers learn, and rendered scenes hold it to the original."""

from contextlib import ExitStack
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
from adapt_core.training.whitening import Whitened, WhitenedConvolution, WhiteningSettings
from adapt_core.wires.lessons import Lessons

CONSIDERED = -3  # the margin from which a pixel looks at all like a wire


class WireFineTuningSettings(WhiteningSettings):
    rate: PositiveFloat = 7e-3
    transformer_rate: PositiveFloat = 6e-5
    least_warmup_steps: PositiveInt = 20  # a run shorter than this never reaches the full rate
    full_rate_steps: PositiveInt = 400  # a longer run learns more slowly, and so forgets no more
    pull: Share = 0.001  # the share of its way that a weight goes back in a step
    coarsest_stride: PositiveInt = 8  # of the layers that learn
    # Taken off every margin. A model that has learnt to close gaps at one site is too bold at others.
    caution: NonNegativeFloat = 0.3
    batch_size: CountByDevice = CountByDevice(cpu=1, gpu=4)  # each is a rendered crop and its logged ones
    probe_batches: PositiveInt = 4  # on which each layer's inputs are measured
    # Beside the log's 1: the original's margins on rendered scenes, and any rise of those on their background.
    replay_weight: NonNegativeFloat = 0.05
    false_alarm_weight: NonNegativeFloat = 0.15


class WireFineTuning(Method):
    """Coarse layers tell wires from pipes and poles by their surroundings, and unlearn that on a log that has none."""

    def __init__(
        self, model: SegmentationModel, original: SegmentationModel, lessons: Lessons, settings: WireFineTuningSettings
    ) -> None:
        super().__init__()
        self.sampler, self.settings, self.batch_size = lessons, settings, settings.batch_size.here
        self.full_rate_steps = settings.full_rate_steps
        samples = (lessons(np.random.default_rng(seed)) for seed in range(settings.probe_batches))
        pictures = (np.concatenate([sample["images"], sample["rendered"][None]]) for sample in samples)
        probes = [channels_first(torch.tensor(batch, device=training_device())) for batch in pictures]
        self.whitened = Whitened(as_teacher(model), probes, settings)
        self.model, self.original = self.whitened.start, original.requires_grad_(False)
        _freeze_encoder(self.whitened.network, probes[0][:1])
        _freeze_coarse_layers(self.whitened.network, probes[0][:1], settings.coarsest_stride)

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
        logged, replayed = (margins + self.settings.caution).split([len(images), len(rendered)])
        with torch.no_grad():
            before = _margin(self.original(channels_first(rendered)).logits, rendered)
        wire, known = batch["wire"].flatten(0, 1) / 255, batch["known"].flatten(0, 1).float()
        background, settings = batch["background"], self.settings
        # Margins are held, since cross-entropy does not see one shrink until it is gone, and real wires have less.
        considered = torch.maximum(replayed, before) > CONSIDERED
        replay = (functional.smooth_l1_loss(replayed, before, reduction="none") * considered).mean()
        bolder = (replayed - before).relu() * background
        return {
            "log": functional.binary_cross_entropy_with_logits(logged, wire, known),
            "replay": settings.replay_weight * replay,
            "false_alarms": settings.false_alarm_weight * bolder.mean(),
        }

    def result(self) -> SegmentationModel:
        return self.whitened.merged()


def _margin(logits: Tensor, images: Tensor) -> Tensor:
    """(B, H, W): the logit of wire at each pixel of the (B, H, W, 3) images."""
    return resize((logits[:, 1:] - logits[:, :1]).float(), images.shape[1:3])[:, 0]


def _freeze_encoder(network: SegmentationModel, images: Tensor) -> None:
    """The encoder is all that the deepest features depend on."""
    weights = list(network.parameters())
    gradients = torch.autograd.grad(network(images).deep.sum(), weights, allow_unused=True)
    for weight, gradient in zip(weights, gradients, strict=True):
        weight.requires_grad_(gradient is None)


@torch.no_grad()
def _freeze_coarse_layers(network: SegmentationModel, images: Tensor, coarsest_stride: int) -> None:
    def freeze_if_coarse(layer: nn.Module, _: object, output: Tensor) -> None:
        if round(images.shape[-1] / output.shape[-1]) > coarsest_stride:
            layer.requires_grad_(False)

    with ExitStack() as hooks:
        for layer in network.modules():
            if isinstance(layer, WhitenedConvolution):
                hooks.enter_context(layer.register_forward_hook(freeze_if_coarse))
        network(images)
