"""The MobileNetV4-Conv-S encoder (Qin et al., 2024), and a network for semantic classes on it."""

import re
from collections.abc import Mapping, Sequence

from torch import Tensor, nn

from adapt_core.models.base import Output, SegmentationModel, resize
from adapt_core.models.blocks import conv_layer

IMAGENET_WEIGHTS = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
DECODER_WIDTH = 64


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


class MobileNetBased(SegmentationModel):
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

    def encode(self, images: Tensor) -> list[Tensor]:
        """The maps at strides 4, 8, 16 and 32."""
        stages = [self.stem(self.normalise(images))]
        for stage in self.blocks:
            stages.append(stage(stages[-1]))
        return stages[1:]

    def load_encoder(self, mobilenet: Mapping[str, Tensor]) -> None:
        """Take the encoder from a MobileNetV4-Conv-S with timm's parameter names."""
        theirs = {
            re.sub(r"\.bn1?\.", ".norm.", re.sub(r"^bn1", "stem.norm", name.replace("conv_stem", "stem.conv"))): tensor
            for name, tensor in mobilenet.items()
        }
        ours = self.state_dict()
        self.load_state_dict(ours | {name: theirs[name] for name in ours if name.startswith(("stem", "blocks"))})


class MobileNetSeg(MobileNetBased):
    """Sums the three deep stages at stride 8, where one more convolution decides the classes."""

    def __init__(self, architecture: str, classes: Sequence[str]) -> None:
        super().__init__(architecture, classes)
        self.blocks.append(nn.Sequential(conv_layer(128, 960, activation=nn.ReLU)))  # ImageNet's classifier reads this
        self.laterals = nn.ModuleList(conv_layer(width, DECODER_WIDTH) for width in (64, 96, 960))
        self.mix = conv_layer(DECODER_WIDTH, DECODER_WIDTH, 3, activation=nn.ReLU)
        self.classifier = nn.Conv2d(DECODER_WIDTH, len(classes), 1)

    def forward(self, images: Tensor) -> Output:
        _, stride_8, stride_16, _, deep = self.encode(images)
        merged = self.laterals[1](stride_16) + resize(self.laterals[2](deep), stride_16.shape[-2:])
        features = self.mix((self.laterals[0](stride_8) + resize(merged, stride_8.shape[-2:])).relu())
        return Output(self.classifier(features), features, deep)

    def early_layers(self) -> list[nn.Module]:
        return [self.stem, self.blocks[0]]
