"""Fine-tuning with frozen BatchNorm, in coordinates where a step changes every layer's output by the same small share.

A published network can have channels whose mean is 100 times their deviation. Live batch statistics undo much of
what it knows, and with frozen ones a single plain AdamW step can wreck it. So each convolution learns only a change to
its weights, measured against its centred, whitened input and the deviation of its output.
"""

import copy
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor, nn
from torch.nn import functional

from adapt_core.models.base import BatchNorm, SegmentationModel
from adapt_core.training.settings import Settings

PIXELS_PER_BATCH = 3001
TINY = 1e-12


class WhiteningSettings(Settings):
    damping: PositiveFloat = 0.3  # keeps directions that a layer's input hardly uses from learning fast
    bias_share: NonNegativeFloat = 0.3  # how fast a bias learns, beside its kernel


@dataclass
class Observed:
    """What one convolution saw."""

    pixels: list[Tensor] = field(default_factory=list)  # of its input, each (n, C)
    variances: list[Tensor] = field(default_factory=list)  # of its output
    norm: BatchNorm | None = None  # the one that takes its output


@torch.no_grad()
def observe(model: nn.Module, batches: Iterable[Tensor]) -> dict[nn.Module, Observed]:
    seen: defaultdict[nn.Module, Observed] = defaultdict(Observed)
    latest: list = [None, None]

    def after_convolution(convolution: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        pixels = inputs[0].permute(0, 2, 3, 1).flatten(0, 2)
        seen[convolution].pixels.append(pixels[:: 1 + len(pixels) // PIXELS_PER_BATCH].clone())
        seen[convolution].variances.append(output.var((0, 2, 3), correction=0))
        latest[:] = convolution, output

    def before_norm(norm: BatchNorm, inputs: tuple[Tensor]) -> None:
        if inputs[0] is latest[1]:
            seen[latest[0]].norm = norm

    with ExitStack() as hooks:
        for module in model.modules():
            if isinstance(module, nn.Conv2d):
                hooks.enter_context(module.register_forward_hook(after_convolution))
            elif isinstance(module, BatchNorm):
                hooks.enter_context(module.register_forward_pre_hook(before_norm))
        for images in batches:
            model(images)
    return seen


class WhitenedConvolution(nn.Module):
    """A convolution and the BatchNorm after it, as one layer that starts out equal to them."""

    weight: Tensor
    gain: Tensor
    shift: Tensor
    input_mean: Tensor
    weight_unit: Tensor
    bias_unit: Tensor
    whitening: Tensor | None

    @torch.no_grad()
    def __init__(self, convolution: nn.Conv2d, seen: Observed, settings: WhiteningSettings) -> None:
        super().__init__()
        self.geometry: tuple = convolution.stride, convolution.padding, convolution.dilation, convolution.groups
        weight, groups, pixels = convolution.weight.detach(), convolution.groups, torch.cat(seen.pixels)
        outputs, fan_in = len(weight), weight[0].numel()
        gain, shift = weight.new_ones(outputs), weight.new_zeros(outputs)
        if convolution.bias is not None:
            shift += convolution.bias
        if seen.norm is not None:
            norm = seen.norm.state_dict()
            gain = norm["weight"] / (norm["running_var"] + seen.norm.eps).sqrt()
            shift = (shift - norm["running_mean"]) * gain + norm["bias"]

        # A layer with no bias of any kind has nothing to take up the mean with.
        has_bias = seen.norm is not None or convolution.bias is not None
        mean = pixels.mean(0) * has_bias
        power = (pixels - mean).square().mean(0)
        spread = (power + 1e-3 * power.mean() + TINY).sqrt()
        output_spread = torch.stack(seen.variances).mean(0).sqrt()

        def per_weight(per_input: Tensor) -> Tensor:
            return per_input.view(groups, -1).repeat_interleave(outputs // groups, 0)[..., None, None]

        is_pointwise = fan_in == pixels.shape[1] and groups == 1
        for name, value in {
            "weight": weight.clone(),
            "gain": gain,
            "shift": shift,
            "input_mean": per_weight(mean),
            "weight_unit": output_spread.view(-1, 1, 1, 1) / per_weight(spread) / fan_in**0.5,
            "bias_unit": settings.bias_share * output_spread * has_bias,
            "whitening": whitening_of((pixels - mean) / spread, settings.damping) if is_pointwise else None,
        }.items():
            self.register_buffer(name, value)
        self.weight_step = nn.Parameter(weight.new_zeros(outputs, fan_in))
        self.bias_step = nn.Parameter(weight.new_zeros(outputs))

    def changes(self) -> tuple[Tensor, Tensor]:
        """To the convolution's own weight and bias."""
        step = self.weight_step if self.whitening is None else self.weight_step @ self.whitening
        weight = step.view(self.weight.shape) * self.weight_unit
        return weight, self.bias_step * self.bias_unit - (weight * self.input_mean).sum((1, 2, 3))

    def forward(self, maps: Tensor) -> Tensor:
        weight, bias = self.changes()
        kernels = ((self.weight + weight) * self.gain.view(-1, 1, 1, 1)).contiguous(memory_format=torch.channels_last)
        return functional.conv2d(maps, kernels, self.shift + bias * self.gain, *self.geometry)


def whitening_of(pixels: Tensor, damping: float) -> Tensor:
    """(n, C) standardised pixels to the (C, C) damped inverse root of their second moment."""
    values, vectors = torch.linalg.eigh((pixels.T @ pixels / len(pixels)).double())
    return ((vectors * (values + damping) ** -0.5) @ vectors.T).float()


class Whitened(nn.Module):
    """`model`, prepared on some `batches` of images for fine-tuning. `merged` gives an ordinary model back."""

    def __init__(self, model: SegmentationModel, batches: Iterable[Tensor], settings: WhiteningSettings) -> None:
        super().__init__()
        self.start = copy.deepcopy(model).requires_grad_(False)
        self.network = copy.deepcopy(model).eval().requires_grad_(True)
        names = {module: name for name, module in self.network.named_modules()}
        self.norm_after: dict[str, str | None] = {}
        for convolution, seen in observe(self.network, batches).items():
            assert isinstance(convolution, nn.Conv2d)
            self.network.set_submodule(names[convolution], WhitenedConvolution(convolution, seen, settings))
            self.norm_after[names[convolution]] = None if seen.norm is None else names[seen.norm]
            if seen.norm is not None:
                self.network.set_submodule(names[seen.norm], nn.Identity())

    def train(self, mode: bool = True) -> "Whitened":
        return super().train(False)

    def steps(self) -> list[nn.Parameter]:
        """The convolutions' changes. They start at zero, so weight decay pulls towards the first model."""
        return [step for name in self.norm_after for step in self.network.get_submodule(name).parameters()]

    def others(self) -> list[nn.Parameter]:
        """Ordinary weights, such as a transformer's linear layers."""
        steps = set(self.steps())
        return [weight for weight in self.network.parameters() if weight not in steps]

    def forward(self, images: Tensor) -> Tensor:
        # bf16 cannot resolve the small deviations that a frozen BatchNorm magnifies.
        with torch.autocast(images.device.type, enabled=False) if any(self.norm_after.values()) else nullcontext():
            return self.network(images).logits

    @torch.no_grad()
    def merged(self) -> SegmentationModel:
        model = copy.deepcopy(self.start)
        model.load_state_dict(self.network.state_dict(), strict=False)
        weights = model.state_dict()
        for name, norm in self.norm_after.items():
            layer = self.network.get_submodule(name)
            assert isinstance(layer, WhitenedConvolution)
            weight, bias = layer.changes()
            weights[f"{name}.weight"] += weight
            if norm:
                weights[f"{norm}.running_mean"] -= bias
            elif f"{name}.bias" in weights:
                weights[f"{name}.bias"] += bias
        return model.requires_grad_(True).eval()
