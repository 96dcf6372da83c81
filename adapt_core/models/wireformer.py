"""WireNet-Lite with a Mix Transformer block between each of its two deep stages and the decoder."""

from collections.abc import Sequence

from torch import Tensor, nn

from adapt_core.models.mit import Block, EncoderShape
from adapt_core.models.wirenet_lite import WireNetLite

SHAPE = EncoderShape(widths=(32, 64, 96, 128), depths=(0, 0, 1, 1), mlp_ratios=(2, 2, 2, 2), heads=(1, 2, 3, 4))


class WireFormer(WireNetLite):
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


def with_attention(parent: WireNetLite) -> WireFormer:
    """A network that answers exactly as `parent` does, because its new blocks start out adding nothing."""
    model = WireFormer("wireformer", parent.classes)
    for block in model.modules():
        if isinstance(block, Block):
            for parameter in (*block.attention.output.parameters(), *block.ffn.contract.parameters()):
                nn.init.zeros_(parameter)
    model.load_state_dict(model.state_dict() | parent.state_dict())
    model.licence = parent.licence
    return model.train(parent.training)
