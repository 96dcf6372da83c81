"""A small network for thin structures: a MobileNetV4-Conv-S encoder (Qin et al., 2024) and a dense decoder.

All layers but the first work at stride 4 or coarser. Each cell of that grid then decides its 4x4 pixels.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from adapt_core.models.base import Output
from adapt_core.models.blocks import conv_layer
from adapt_core.models.mobilenet import MobileNetBased
from adapt_core.models.wirenet import ResidualBlock

CELL = 4


class Merge(nn.Module):
    """Joins coarse decoder features with the encoder's next finer stage."""

    def __init__(self, coarse: int, fine: int, outputs: int, refined: bool) -> None:
        super().__init__()
        self.reduce = conv_layer(coarse, outputs)
        self.lateral = conv_layer(fine, outputs)
        self.mix = conv_layer(outputs, outputs, 3, activation=nn.ReLU)
        self.refine = ResidualBlock(outputs, outputs) if refined else nn.Identity()

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        enlarged = functional.interpolate(self.reduce(coarse), size=fine.shape[-2:])
        return self.refine(self.mix(self.lateral(fine) + enlarged))


class WireNetLite(MobileNetBased):
    def __init__(self, architecture: str, classes: Sequence[str]) -> None:
        super().__init__(architecture, classes)
        # The encoder is shallow at strides 8 and 4, where thin wires are found, so the decoder is deeper there.
        self.merges = nn.ModuleList([Merge(128, 96, 64, False), Merge(64, 64, 48, True), Merge(48, 32, 32, True)])
        # Logits are relative to the first class, which halves this layer's work on two classes.
        self.classifier = nn.Conv2d(32, CELL * CELL * (len(classes) - 1), 3, padding=1)
        self.classifier.get_parameter("bias").data.fill_(-3)  # wires are rare

    def forward(self, images: Tensor) -> Output:
        stages = self.encode(images)
        logits, features = self.decode(self.merges[0](stages[3], stages[2]), stages[:2])
        return Output(logits[..., : images.shape[-2], : images.shape[-1]], features, stages[3])

    def decode(self, deep: Tensor, shallow: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Logits and features, from the two deep stages after their merge, and the two shallow ones."""
        features = self.merges[2](self.merges[1](deep, shallow[1]), shallow[0])
        margins = functional.pixel_shuffle(self.classifier(features), CELL)
        return torch.cat([torch.zeros_like(margins[:, :1]), margins], 1), features
