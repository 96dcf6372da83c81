"""Convolution blocks that several networks share."""

from collections import OrderedDict
from collections.abc import Callable

from torch import Tensor, nn

Activation = Callable[[], nn.Module]


def conv_layer(
    inputs: int,
    outputs: int,
    kernel: int = 1,
    stride: int = 1,
    *,
    groups: int = 1,
    norm: bool = True,
    activation: Activation | None = None,
) -> nn.Sequential:
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    layers["conv"] = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=not norm)
    if norm:
        layers["norm"] = nn.BatchNorm2d(outputs)
    if activation:
        layers["activation"] = activation()
    return nn.Sequential(layers)


class MBConv(nn.Module):
    """Expand, filter each channel, project. Adds its input when the shape stays."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        stride: int = 1,
        *,
        expansion: int = 4,
        kernel: int = 3,
        inner_norms: bool = True,
    ) -> None:
        super().__init__()
        width = inputs * expansion
        self.expand = (
            conv_layer(inputs, width, norm=inner_norms, activation=nn.Hardswish) if expansion > 1 else nn.Identity()
        )
        self.filter = conv_layer(width, width, kernel, stride, groups=width, norm=inner_norms, activation=nn.Hardswish)
        self.project = conv_layer(width, outputs)
        self.residual = stride == 1 and inputs == outputs

    def forward(self, x: Tensor) -> Tensor:
        y = self.project(self.filter(self.expand(x)))
        return x + y if self.residual else y
