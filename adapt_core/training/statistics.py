"""Moving BatchNorm's statistics to other images, and averaging networks whose statistics differ."""

import copy
from contextlib import ExitStack

import torch
from torch import Tensor, nn

from adapt_core.models.base import SegmentationModel


def batch_norms(model: nn.Module) -> list[nn.BatchNorm2d]:
    return [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]


@torch.no_grad()
def restate(model: SegmentationModel, images: Tensor, keep_function: bool) -> SegmentationModel:
    """A copy whose statistics are those of `images`. To keep the function, scales and biases make up for that."""

    def take_statistics(norm: nn.BatchNorm2d, inputs: tuple[Tensor]) -> None:
        variance, mean = torch.var_mean(inputs[0], (0, 2, 3), correction=0)
        state = norm.state_dict()
        if keep_function:
            gain = norm.weight / (state["running_var"] + norm.eps).sqrt()
            norm.bias.add_(gain * (mean - state["running_mean"]))
            norm.weight.copy_(gain * (variance + norm.eps).sqrt())
        state["running_mean"].copy_(mean)
        state["running_var"].copy_(variance)

    model = copy.deepcopy(model).to(images.device).eval()
    with ExitStack() as hooks:
        for norm in batch_norms(model):
            hooks.enter_context(norm.register_forward_pre_hook(take_statistics))
        model(images)
    return model


@torch.no_grad()
def averaged(first: SegmentationModel, second: SegmentationModel, share: float, images: Tensor) -> SegmentationModel:
    """`share` of the way from `first` to `second`. Their scales and biases compare only under the same statistics."""
    mean, other = (restate(model, images, keep_function=True) for model in (first, second))
    torch._foreach_lerp_(list(mean.parameters()), list(other.parameters()), share)
    return restate(mean, images, keep_function=False).cpu()
