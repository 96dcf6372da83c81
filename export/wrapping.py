"""A panorama has no left and right edge, so no layer may see one.

When every convolution, pooling and resize takes its side columns from the opposite side, turning a panorama by a
multiple of 32 pixels turns the logits and changes nothing else.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

_RESIZE_REACH = {"bilinear": 1, "bicubic": 2}


def wrap(maps: Tensor, columns: int, dim: int = 3) -> Tensor:
    """Add `columns` from the opposite side to each side."""
    everything = (slice(None),) * dim
    right, left = maps[(*everything, slice(-columns, None))], maps[(*everything, slice(columns))]
    return torch.cat([right, maps, left], dim)


class WrapLongitude(TorchFunctionMode):
    """Inside this context, any network treats the columns of its maps as a ring."""

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        return _WRAPPED.get(func, func)(*args, **kwargs or {})


def _conv2d(
    maps: Tensor, weight: Tensor, bias: Tensor | None, stride: Any, padding: Sequence[int], dilation: Any, groups: int
) -> Tensor:
    wrapped = wrap(maps, padding[1]) if padding[1] else maps
    return functional.conv2d(wrapped, weight, bias, stride, (padding[0], 0), dilation, groups)


def _max_pool2d(maps: Tensor, kernel_size: int, stride: int, padding: int, **options: Any) -> Tensor:
    wrapped = wrap(maps, padding) if padding else maps
    return functional.max_pool2d(wrapped, kernel_size, stride, (padding, 0), **options)


def _interpolate(maps: Tensor, size: Sequence[int], mode: str, **options: Any) -> Tensor:
    reach = _RESIZE_REACH[mode]
    margin = reach * (int(size[1]) // int(maps.shape[3]))
    enlarged = functional.interpolate(wrap(maps, reach), (size[0], size[1] + 2 * margin), mode=mode, **options)
    return enlarged[..., margin:-margin]


_WRAPPED: dict[Callable, Callable] = {
    functional.conv2d: _conv2d,
    functional.max_pool2d: _max_pool2d,
    functional.interpolate: _interpolate,
}
