"""A network as the equations see it, in the form in which it can be fine-tuned."""

import copy
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from adapt_core.models.base import SegmentationModel, batch_norms
from adapt_core.training.inference import as_teacher
from adapt_core.training.statistics import recalibrate_batch_norm
from adapt_core.training.whitening import Whitened, WhiteningSettings


class Prediction(NamedTuple):
    """A model's `Output` and the input of its last BatchNorm, in fp32."""

    logits: Tensor
    features: Tensor
    deep: Tensor
    unnormalised: Tensor


class Learner(nn.Module):
    """A copy of `model` that learns as in the paper: AdamW on its own weights."""

    statistics: Tensor  # (2, C): the last BatchNorm's mean and variance before any training

    def __init__(self, model: SegmentationModel) -> None:
        super().__init__()
        self.network = copy.deepcopy(model).requires_grad_(True)
        self.last_norm = next(name for name, module in model.named_modules() if module is model.last_batch_norm)
        state = model.last_batch_norm.state_dict()
        self.register_buffer("statistics", torch.stack([state["running_mean"], state["running_var"]]))

    def forward(self, images: Tensor) -> Prediction:
        seen: list[Tensor] = []
        last_norm = self.network.get_submodule(self.last_norm)
        with last_norm.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
            output = self.network(images.contiguous(memory_format=torch.channels_last))
        return Prediction(*(maps.float() for maps in (*output, *seen)))

    def parameter_groups(self, ordinary: dict[str, float], whitened: dict[str, float]) -> list[dict[str, Any]]:
        """With the given AdamW options for each kind of weight."""
        return [{"params": list(self.network.parameters()), **ordinary}]

    def result(self) -> SegmentationModel:
        return self.network


class WhitenedLearner(Learner):
    """Keeps its BatchNorm statistics, and learns in whitened coordinates that are measured on `images`."""

    gain: Tensor
    shift: Tensor

    def __init__(self, model: SegmentationModel, images: Tensor) -> None:
        super().__init__(model)
        prepared = as_teacher(self.network)
        self.whitened = Whitened(prepared, images.to(prepared.mean.device).split(1), WhiteningSettings())
        self.network = self.whitened.network
        norm, (mean, variance) = model.last_batch_norm, self.statistics
        gain = norm.weight.detach() / (variance + norm.eps).sqrt()
        self.register_buffer("gain", gain[:, None, None])
        self.register_buffer("shift", (norm.bias.detach() - gain * mean)[:, None, None])

    def train(self, mode: bool = True) -> "WhitenedLearner":
        return super().train(False)

    def forward(self, images: Tensor) -> Prediction:
        # bf16 cannot resolve the small deviations that a frozen BatchNorm magnifies.
        with torch.autocast(images.device.type, enabled=False):
            prediction = super().forward(images)
        # The last BatchNorm is folded into the convolution before it, so what was seen there is its output.
        unnormalised = (prediction.unnormalised - self.shift) / self.gain.where(self.gain != 0, 1)
        return prediction._replace(unnormalised=unnormalised)

    def parameter_groups(self, ordinary: dict[str, float], whitened: dict[str, float]) -> list[dict[str, Any]]:
        groups: list[dict[str, Any]] = [
            {"params": self.whitened.steps(), "betas": (0.9, 0.99), **whitened},
            {"params": self.whitened.others(), **ordinary},
        ]
        return [group for group in groups if group["params"]]

    def result(self) -> SegmentationModel:
        return self.whitened.merged()


def learner_of(source: SegmentationModel, images: Tensor, live_statistics: bool) -> Learner:
    """For a trained network. The paper's has one BatchNorm; one that is full of them does not survive its way."""
    if len(batch_norms(source)) > 1:
        return WhitenedLearner(source, images)
    learner = Learner(source)
    if live_statistics:  # unprepared, the switch to the panoramas' own statistics undoes much of what it knows
        learner.network = recalibrate_batch_norm(source, images).requires_grad_(True)
    return learner
