"""SegFormer (Xie et al., 2021), on its own encoder or on PVTv2's."""

from collections.abc import Sequence
from typing import cast

from torch import Tensor, nn
from torch.nn import functional

from adapt_core.models.base import Output, SegmentationModel, resize
from adapt_core.models.mit import EncoderShape, Stage

NARROW, WIDE = (32, 64, 160, 256), (64, 128, 320, 512)
PVT_RATIOS, PVT_EPSILON = (8, 8, 4, 4), 1e-6

# The encoder's shape and the decoder's width.
VARIANTS = {
    "segformer-b0": (EncoderShape(NARROW, (2, 2, 2, 2)), 256),
    "segformer-b1": (EncoderShape(WIDE, (2, 2, 2, 2)), 256),
    "segformer-b2": (EncoderShape(WIDE, (3, 4, 6, 3)), 768),
    "segformer-b3": (EncoderShape(WIDE, (3, 4, 18, 3)), 768),
    "segformer-b4": (EncoderShape(WIDE, (3, 8, 27, 3)), 768),
    "segformer-b5": (EncoderShape(WIDE, (3, 6, 40, 3)), 768),
    "pvt-v2-b0": (EncoderShape(NARROW, (2, 2, 2, 2), PVT_RATIOS, PVT_EPSILON), 256),
    "pvt-v2-b1": (EncoderShape(WIDE, (2, 2, 2, 2), PVT_RATIOS, PVT_EPSILON), 256),
    "pvt-v2-b2": (EncoderShape(WIDE, (3, 4, 6, 3), PVT_RATIOS, PVT_EPSILON), 768),
}


class Decoder(nn.Module):
    """The all-MLP decoder. It is linear up to its BatchNorm, so each stage is fused at its own size, then enlarged."""

    def __init__(self, widths: Sequence[int], width: int, n_classes: int) -> None:
        super().__init__()
        self.projections = nn.ModuleList(nn.Linear(channels, width) for channels in widths)
        self.fusion = nn.Linear(len(widths) * width, width, bias=False)
        self.norm = nn.BatchNorm2d(width)
        self.classifier = nn.Conv2d(width, n_classes, 1)

    def stage_layers(self, fusion: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Per stage, the weight and bias of its projection followed by its columns of `fusion` (deepest first)."""
        columns = fusion.chunk(len(self.projections), dim=1)[::-1]
        projections = cast(Sequence[nn.Linear], self.projections)
        return [(part @ own.weight, part @ own.bias) for part, own in zip(columns, projections, strict=True)]

    def classify(self, stages: Sequence[Tensor], layers: Sequence[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
        """Logits and features at the first stage's size, from each stage's (B, h, w, C) tokens and linear layer."""
        fused, *coarser = (
            functional.linear(tokens, *layer).permute(0, 3, 1, 2) for tokens, layer in zip(stages, layers, strict=True)
        )
        for maps in coarser:
            fused = fused + resize(maps, fused.shape[-2:])
        features = functional.relu(self.norm(fused))
        return self.classifier(features), features

    def forward(self, stages: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        return self.classify(stages, self.stage_layers(self.fusion.weight))


class SegFormer(SegmentationModel):
    """Logits and features are at stride 4."""

    def __init__(self, architecture: str, classes: Sequence[str]) -> None:
        super().__init__(architecture, classes)
        shape, decoder_width = VARIANTS[architecture]
        self.stages = nn.ModuleList(Stage(shape, index) for index in range(len(shape.widths)))
        self.decoder = Decoder(shape.widths, decoder_width, len(classes))

    def forward(self, images: Tensor) -> Output:
        tokens, stages = self.normalise(images).permute(0, 2, 3, 1), []
        for stage in self.stages:
            tokens = stage(tokens)
            stages.append(tokens)
        logits, features = self.decoder(stages)
        return Output(logits, features, tokens.permute(0, 3, 1, 2))
