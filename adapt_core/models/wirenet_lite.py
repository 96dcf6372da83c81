"""A small network for thin structures: a MobileNetV4-Conv-S encoder (Qin et al., 2024) and a dense decoder.

All layers but the first work at stride 4 or coarser. Each cell of that grid then decides its 4x4 pixels.
"""

import re
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from adapt_core.models.base import Output, SegmentationModel
from adapt_core.models.blocks import conv_layer
from adapt_core.models.wirenet import ResidualBlock

CELL = 4


class InvertedBottleneck(nn.Module):
    """A depthwise filter before the expansion, after it, or both; a kernel size of 0 leaves one out."""

    def __init__(self, inputs: int, outputs: int, first: int, middle: int, expansion: int, stride: int = 1) -> None:
        super().__init__()
        width = inputs * expansion
        self.dw_start = conv_layer(inputs, inputs, first, groups=inputs) if first else nn.Identity()
        self.pw_exp = conv_layer(inputs, width, activation=nn.ReLU)
        self.dw_mid = (
            conv_layer(width, width, middle, stride, groups=width, activation=nn.ReLU) if middle else nn.Identity()
        )
        self.pw_proj = conv_layer(width, outputs)
        self.residual = stride == 1

    def forward(self, x: Tensor) -> Tensor:
        y = self.pw_proj(self.dw_mid(self.pw_exp(self.dw_start(x))))
        return x + y if self.residual else y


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


class WireNetLite(SegmentationModel):
    def __init__(self, architecture: str, classes: Sequence[str]) -> None:
        super().__init__(architecture, classes)
        self.stem = conv_layer(3, 32, 3, 2, activation=nn.ReLU)
        block = InvertedBottleneck
        self.blocks = nn.ModuleList(
            nn.Sequential(*stage)
            for stage in (
                [conv_layer(32, 32, 3, 2, activation=nn.ReLU), conv_layer(32, 32, activation=nn.ReLU)],
                [conv_layer(32, 96, 3, 2, activation=nn.ReLU), conv_layer(96, 64, activation=nn.ReLU)],
                [block(64, 96, 5, 5, 3, 2), *(block(96, 96, 0, 3, 2) for _ in range(4)), block(96, 96, 3, 0, 4)],
                [
                    block(96, 128, 3, 3, 6, 2),
                    *(block(128, 128, *shape) for shape in ((5, 5, 4), (0, 5, 4), (0, 5, 3), (0, 3, 4), (0, 3, 4))),
                ],
            )
        )
        # The encoder is shallow at strides 8 and 4, where thin wires are found, so the decoder is deeper there.
        self.merges = nn.ModuleList([Merge(128, 96, 64, False), Merge(64, 64, 48, True), Merge(48, 32, 32, True)])
        # Logits are relative to the first class, which halves this layer's work on two classes.
        self.classifier = nn.Conv2d(32, CELL * CELL * (len(classes) - 1), 3, padding=1)
        self.classifier.get_parameter("bias").data.fill_(-3)  # wires are rare

    def forward(self, images: Tensor) -> Output:
        stages = self.encode(images)
        logits, features = self.decode(self.merges[0](stages[3], stages[2]), stages[:2])
        return Output(logits[..., : images.shape[-2], : images.shape[-1]], features, stages[3])

    def encode(self, images: Tensor) -> list[Tensor]:
        """The maps at strides 4, 8, 16 and 32."""
        stages = [self.stem(self.normalise(images))]
        for stage in self.blocks:
            stages.append(stage(stages[-1]))
        return stages[1:]

    def decode(self, deep: Tensor, shallow: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Logits and features, from the two deep stages after their merge, and the two shallow ones."""
        features = self.merges[2](self.merges[1](deep, shallow[1]), shallow[0])
        margins = functional.pixel_shuffle(self.classifier(features), CELL)
        return torch.cat([torch.zeros_like(margins[:, :1]), margins], 1), features

    def load_encoder(self, mobilenet: Mapping[str, Tensor]) -> None:
        """Take the encoder from a MobileNetV4-Conv-S with timm's parameter names."""
        theirs = {
            re.sub(r"\.bn1?\.", ".norm.", re.sub(r"^bn1", "stem.norm", name.replace("conv_stem", "stem.conv"))): tensor
            for name, tensor in mobilenet.items()
        }
        ours = self.state_dict()
        self.load_state_dict(ours | {name: theirs[name] for name in ours if name.startswith(("stem", "blocks"))})
