"""EfficientViT-Seg B0 and B1 (Cai et al., ICCV 2023)."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from adapt_core.models.base import Output, SegmentationModel
from adapt_core.models.blocks import MBConv, conv_layer

HEAD_SIZE = 16


class Variant(NamedTuple):
    widths: tuple[int, ...]
    depths: tuple[int, ...]
    head_width: int
    head_depth: int


VARIANTS = {
    "efficientvit-b0": Variant((8, 16, 32, 64, 128), (1, 2, 2, 2, 2), 32, 1),
    "efficientvit-b1": Variant((16, 32, 64, 128, 256), (1, 2, 3, 3, 4), 64, 3),
}

# From the parameter names in the authors' checkpoints to ours, applied in order.
PUBLISHED_NAMES = (
    (r"^backbone\.input_stem", "stem"),
    (r"^backbone\.", ""),
    (r"^head\.input_ops\.(\d)(\.op_list\.0)?", r"laterals.\1"),
    (r"^head\.middle", "decoder"),
    (r"^head\.output_ops\.0", "classifier"),
    (r"\.(op_list|main)", ""),
    (r"context_module", "0"),
    (r"local_module", "1"),
    (r"aggreg\.0", "aggregate"),
    (r"inverted_conv", "expand"),
    (r"depth_conv", "filter"),
    (r"point_conv|proj(?=\.)", "project"),
)


class LinearAttention(nn.Module):
    """ReLU linear attention on q, k, v and on their 5x5 aggregate."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.qkv = conv_layer(width, 3 * width)
        del self.qkv.norm
        self.aggregate = nn.Sequential(
            nn.Conv2d(3 * width, 3 * width, 5, padding=2, groups=3 * width, bias=False),
            nn.Conv2d(3 * width, 3 * width, 1, groups=3 * width // HEAD_SIZE, bias=False),
        )
        self.project = conv_layer(2 * width, width)

    def attend(self, qkv: Tensor) -> Tensor:
        """(B, heads, 3 * 16, N) to (B, heads, 16, N). These sums over all pixels overflow fp16."""
        query, key, value = qkv.split(HEAD_SIZE, dim=2)
        value_and_one = functional.pad(value, (0, 0, 0, 1), value=1.0)
        sums = (value_and_one @ key.relu().transpose(2, 3)) @ query.relu()
        return sums[:, :, :-1] / (sums[:, :, -1:] + 1e-15)

    def forward(self, x: Tensor) -> Tensor:
        batch, _, height, width = x.shape
        qkv = self.qkv(x)
        heads = torch.cat([qkv, self.aggregate(qkv)], 1).reshape(batch, -1, 3 * HEAD_SIZE, height * width)
        with torch.autocast(x.device.type, enabled=False):
            attended = self.attend(heads.to(torch.promote_types(heads.dtype, torch.float32)))
        return x + self.project(attended.to(qkv.dtype).reshape(batch, -1, height, width))


class EfficientViTSeg(SegmentationModel):
    def __init__(self, architecture: str, classes: Sequence[str]) -> None:
        super().__init__(architecture, classes)
        widths, depths, head_width, head_depth = VARIANTS[architecture]
        self.stem = nn.Sequential(
            conv_layer(3, widths[0], 3, 2, activation=nn.Hardswish),
            *(MBConv(widths[0], widths[0], expansion=1) for _ in range(depths[0])),
        )
        self.stages = nn.ModuleList(
            (attention_stage if index > 2 else convolution_stage)(widths[index - 1], widths[index], depths[index])
            for index in range(1, 5)
        )
        self.laterals = nn.ModuleList(conv_layer(width, head_width) for width in widths[:1:-1])
        self.decoder = nn.Sequential(*(MBConv(head_width, head_width) for _ in range(head_depth)))
        self.classifier = nn.Sequential(
            conv_layer(head_width, 4 * head_width, activation=nn.Hardswish),
            conv_layer(4 * head_width, len(classes), norm=False),
        )

    def forward(self, images: Tensor) -> Output:
        stride_8 = self.stages[1](self.stages[0](self.stem(self.normalise(images))))
        stride_16 = self.stages[2](stride_8)
        stride_32 = self.stages[3](stride_16)
        merged = self.laterals[2](stride_8)
        for lateral, coarse in ((self.laterals[0], stride_32), (self.laterals[1], stride_16)):
            merged = merged + functional.interpolate(lateral(coarse), size=merged.shape[-2:], mode="bicubic")
        features = self.classifier[0](self.decoder(merged))
        return Output(self.classifier[1](features), features, stride_32)

    def early_layers(self) -> list[nn.Module]:
        return [self.stem, self.stages[0]]

    def load_published(self, state_dict: Mapping[str, Tensor]) -> None:
        renamed = {}
        for name, tensor in state_dict.items():
            for theirs, ours in PUBLISHED_NAMES:
                name = re.sub(theirs, ours, name)
            renamed[name] = tensor
        self.load_state_dict(renamed)


def convolution_stage(inputs: int, width: int, depth: int) -> nn.Sequential:
    return nn.Sequential(MBConv(inputs, width, 2), *(MBConv(width, width) for _ in range(depth - 1)))


def attention_stage(inputs: int, width: int, depth: int) -> nn.Sequential:
    blocks = (nn.Sequential(LinearAttention(width), MBConv(width, width, inner_norms=False)) for _ in range(depth))
    return nn.Sequential(MBConv(inputs, width, 2, inner_norms=False), *blocks)
