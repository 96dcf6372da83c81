"""The wire networks with Mix Transformer blocks between their deep stages and the decoder."""

from collections.abc import Sequence

from torch import Tensor, nn

from adapt_core.models.mit import Block, EncoderShape
from adapt_core.models.wirenet import WireNet
from adapt_core.models.wirenet_lite import WireNetLite

SHAPE = EncoderShape(widths=(32, 64, 96, 128), depths=(0, 0, 1, 1), mlp_ratios=(2, 2, 2, 2), heads=(1, 2, 3, 4))
RESNET_SHAPE = SHAPE._replace(widths=(128,) * 4, heads=(4,) * 4)


class WireFormer(WireNetLite):
    """A block after each of the two deep stages."""

    def __init__(self, architecture: str, classes: Sequence[str]) -> None:
        super().__init__(architecture, classes)
        self.transformers = nn.ModuleList(
            nn.Sequential(*(Block(SHAPE, stage) for _ in range(depth))) for stage, depth in enumerate(SHAPE.depths)
        )

    def encode(self, images: Tensor) -> list[Tensor]:
        stages = zip(self.transformers, self.convolutional_stages(images), strict=True)
        return [blocks(maps.permute(0, 2, 3, 1)).permute(0, 3, 1, 2) for blocks, maps in stages]

    def convolutional_stages(self, images: Tensor) -> list[Tensor]:
        return super().encode(images)


class ResNetWireFormer(WireNet):
    """One block at stride 16, where the two deep stages join."""

    def __init__(self, architecture: str, classes: Sequence[str]) -> None:
        super().__init__(architecture, classes)
        self.transformers = nn.Sequential(Block(RESNET_SHAPE, stage=2))

    def merged(self, stride_32: Tensor, stride_16: Tensor) -> Tensor:
        tokens = self.up_16.joined(stride_32, stride_16).permute(0, 2, 3, 1)
        return self.up_16.mix(self.transformers(tokens).permute(0, 3, 1, 2))


def with_attention(parent: WireNet | WireNetLite) -> WireFormer | ResNetWireFormer:
    """A network that answers exactly as `parent` does, because its new blocks start out adding nothing."""
    kind, name = (ResNetWireFormer, "wireformer-resnet") if isinstance(parent, WireNet) else (WireFormer, "wireformer")
    model = kind(name, parent.classes)
    for block in model.modules():
        if isinstance(block, Block):
            for parameter in (*block.attention.output.parameters(), *block.ffn.contract.parameters()):
                nn.init.zeros_(parameter)
    model.load_state_dict(model.state_dict() | parent.state_dict())
    model.licence = parent.licence
    return model.train(parent.training)
