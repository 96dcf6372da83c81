"""Exact rewrites that make a network faster in flight. Each gives the same logits, up to rounding."""

import copy
from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor, nn

from adapt_core.models.base import SegmentationModel, resize
from adapt_core.models.blocks import MBConv
from adapt_core.models.efficientvit import EfficientViTSeg, LinearAttention
from adapt_core.models.mit import MixFfn
from adapt_core.models.segformer import Decoder, SegFormer
from export.wrapping import wrap
from panoseg.images.arrays import GRID

FP32_SCOPE = "keep_fp32"  # the graph's nodes carry the names of the modules that made them


@torch.no_grad()
def rewritten(model: SegmentationModel, seamless: bool) -> SegmentationModel:
    """A copy for export. The ONNX exporter itself folds each BatchNorm into the convolution before it."""
    model = copy.deepcopy(model).eval()
    _normalise_before_transposing(model, seamless)
    name_fp32_parts(model)
    if isinstance(model, SegFormer):
        model.decoder = FoldedDecoder(model.decoder)  # type: ignore[assignment]
    for module in list(model.modules()):
        if isinstance(module, nn.LayerNorm):
            _normalise_as_list(module)
        if seamless and isinstance(module, MBConv):
            _wrap_before_expanding(module.expand, cast(nn.Conv2d, module.filter.conv), dim=3)
        if seamless and isinstance(module, MixFfn):
            _wrap_before_expanding(module.expand, module.mix, dim=2)
    return model


class FoldedDecoder(nn.Module):
    """SegFormer's projections, fusion and BatchNorm as one layer per stage, at that stage's own size."""

    def __init__(self, decoder: Decoder) -> None:
        super().__init__()
        norm = decoder.norm.state_dict()
        scale = norm["weight"] / (norm["running_var"] + decoder.norm.eps).sqrt()
        weights, biases = zip(*decoder.stage_layers(decoder.fusion.weight * scale[:, None]), strict=True)
        layers = [nn.Conv2d(weight.shape[1], len(weight), 1, bias=False) for weight in weights]
        for layer, weight in zip(layers, weights, strict=True):
            layer.weight.copy_(weight[:, :, None, None])
        layers[0].bias = nn.Parameter(sum(biases) + norm["bias"] - norm["running_mean"] * scale)
        self.layers = nn.ModuleList(layers)
        self.classifier = decoder.classifier

    def forward(self, stages: list[Tensor]) -> tuple[Tensor, Tensor]:
        fine, *coarser = (layer(tokens.permute(0, 3, 1, 2)) for layer, tokens in zip(self.layers, stages, strict=True))
        first, *others = (resize(maps, fine.shape[-2:]) for maps in coarser)
        features = (sum(others, first) + fine).relu()  # `fine` last, so that the sum and ReLU fuse into its layer
        return self.classifier(features), features


class _Function(nn.Module):
    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.forward = function


def _normalise_before_transposing(model: SegmentationModel, seamless: bool) -> None:
    """The runtimes keep pixels interleaved, and would otherwise split the image into planes and join it again."""
    model.mean, model.deviation = model.mean.flatten().repeat(GRID), model.deviation.flatten().repeat(GRID)
    is_stem_wrapped = seamless and isinstance(model, EfficientViTSeg | SegFormer)
    stem = next(module for module in model.modules() if isinstance(module, nn.Conv2d))
    columns = _take_side_padding(stem) if is_stem_wrapped else 0

    def normalise(images: Tensor) -> Tensor:
        pixels = images.permute(0, 2, 3, 1)  # undoes the graph's own transpose, and the exporter drops both
        runs = pixels.reshape(-1, 3 * GRID)  # long enough for vector instructions
        pixels = ((runs - model.mean) / model.deviation).reshape(1, pixels.shape[1], pixels.shape[2], 3)
        return wrap(pixels, columns, dim=2).permute(0, 3, 1, 2)

    vars(model)["normalise"] = normalise


def _normalise_as_list(norm: nn.LayerNorm) -> None:
    """Given tokens in a grid, OpenVINO takes them for an image and reorders them before and after."""
    plain = norm.forward
    vars(norm)["forward"] = lambda tokens: plain(tokens.flatten(1, 2)).reshape(tokens.shape)


def name_fp32_parts(model: nn.Module) -> None:
    """Put the sums that overflow fp16 in a module of their own, so that their nodes can be found in the graph."""
    for attention in [module for module in model.modules() if isinstance(module, LinearAttention)]:
        attention.add_module(FP32_SCOPE, _Function(attention.attend))
        vars(attention)["attend"] = getattr(attention, FP32_SCOPE)


def _wrap_before_expanding(expand: nn.Module, convolution: nn.Conv2d, dim: int) -> None:
    """`expand` works on each pixel alone, so the columns can be copied before it, where there are fewer channels."""
    columns = _take_side_padding(convolution)
    expand.register_forward_pre_hook(lambda _, inputs: wrap(inputs[0], columns, dim))


def _take_side_padding(convolution: nn.Conv2d) -> int:
    """The columns that the caller must now add to each side."""
    rows, columns = map(int, convolution.padding)
    convolution.padding = (rows, 0)
    return columns
