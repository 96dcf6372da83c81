"""A network for thin structures: three ResNet-18 stages, a wide-view stage, and a decoder back to every pixel.

It has no global attention, so a pixel's class does not depend on how a frame is tiled.
"""

from collections.abc import Mapping, Sequence

from torch import Tensor, nn
from torch.nn import functional

from adapt_core.models.base import Output, SegmentationModel, resize
from adapt_core.models.blocks import MBConv, conv_layer

ENCODER_PARTS = ("conv1", "bn1", "layer1", "layer2", "layer3")


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential(*conv_layer(inputs, outputs, 1, stride)) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return (self.downsample(x) + self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))).relu_()


class UpBlock(nn.Module):
    """Joins coarse decoder features with the encoder's next finer stage."""

    def __init__(self, coarse: int, fine: int, outputs: int) -> None:
        super().__init__()
        self.lateral = conv_layer(fine, coarse)
        self.mix = conv_layer(coarse, outputs, 3, activation=nn.ReLU)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.mix(self.joined(coarse, fine))

    def joined(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return (self.lateral(fine) + resize(coarse, fine.shape[-2:])).relu_()


class WireNet(SegmentationModel):
    def __init__(self, architecture: str, classes: Sequence[str]) -> None:
        super().__init__(architecture, classes)
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(ResidualBlock(64, 64), ResidualBlock(64, 64))
        self.layer2 = nn.Sequential(ResidualBlock(64, 128, 2), ResidualBlock(128, 128))
        self.layer3 = nn.Sequential(ResidualBlock(128, 256, 2), ResidualBlock(256, 256))
        self.context = nn.Sequential(
            MBConv(256, 128, 2, expansion=1, kernel=5), *(MBConv(128, 128, expansion=3, kernel=5) for _ in range(2))
        )
        self.up_16 = UpBlock(128, 256, 96)
        self.up_8 = UpBlock(96, 128, 48)
        self.up_4 = UpBlock(48, 64, 16)
        self.up_2 = UpBlock(16, 64, 16)
        self.classifier = nn.Conv2d(16, 4 * len(classes), 3, padding=1)

    def forward(self, images: Tensor) -> Output:
        stages = self.convolutional_stages(images)
        logits, features = self.decode(self.merged(stages[4], stages[3]), stages[:3])
        return Output(logits[..., : images.shape[-2], : images.shape[-1]], features, stages[4])

    def convolutional_stages(self, images: Tensor) -> list[Tensor]:
        """The maps at strides 2, 4, 8, 16 and 32."""
        stride_2 = self.bn1(self.conv1(self.normalise(images))).relu_()
        stride_4 = self.layer1(functional.max_pool2d(stride_2, 3, 2, 1))
        stride_8 = self.layer2(stride_4)
        stride_16 = self.layer3(stride_8)
        return [stride_2, stride_4, stride_8, stride_16, self.context(stride_16)]

    def merged(self, stride_32: Tensor, stride_16: Tensor) -> Tensor:
        return self.up_16(stride_32, stride_16)

    def decode(self, deep: Tensor, shallow: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Logits and features, from the two deep stages after their merge, and the three shallow ones."""
        features = self.up_2(self.up_4(self.up_8(deep, shallow[2]), shallow[1]), shallow[0])
        return functional.pixel_shuffle(self.classifier(features), 2), features

    def load_encoder(self, resnet_18: Mapping[str, Tensor]) -> None:
        """Take the first stages from a ResNet-18 with the usual (torchvision, timm) parameter names."""
        ours = self.state_dict()
        self.load_state_dict(ours | {name: resnet_18[name] for name in ours if name.startswith(ENCODER_PARTS)})
