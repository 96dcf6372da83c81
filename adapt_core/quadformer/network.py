"""QuadFormer's networks (Rao et al.): a transformer run as self and cross streams, and the discriminator."""

import copy
from collections.abc import Iterable
from itertools import pairwise
from typing import ClassVar, Generic, TypeVar, cast

import torch
from torch import Tensor, nn

from adapt_core.models.base import SegmentationModel
from adapt_core.models.mit import Block, Stage
from adapt_core.models.segformer import SegFormer
from adapt_core.models.wireformer import ResNetWireFormer, WireFormer, with_attention
from adapt_core.models.wirenet import ENCODER_PARTS, WireNet
from adapt_core.models.wirenet_lite import WireNetLite
from panoseg.errors import PanosegError

Network = TypeVar("Network", bound=SegmentationModel)


def quadruple_block(block: Block, streams: Tensor, crossed: Tensor, partners: Tensor) -> Tensor:
    """Eq. 1-4 and Fig. 2, on N self streams followed by one cross stream for each entry of `crossed`.

    Cross stream i takes its queries from self stream crossed[i], and keys and values from self stream partners[i].
    """
    query, key, value = block.attention.project(block.attention_norm(streams[: len(streams) - len(crossed)]))
    attended = block.attention.attend(extended(query, crossed), extended(key, partners), extended(value, partners))
    return block.feed_forward(streams + attended.reshape(streams.shape))


def extended(batch: Tensor, repeated: Tensor) -> Tensor:
    return torch.cat([batch, batch.index_select(0, repeated)])


def through_blocks(blocks: nn.Module, streams: Tensor, crossed: Tensor, partners: Tensor) -> Tensor:
    for block in cast(Iterable[Block], blocks):
        streams = quadruple_block(block, streams, crossed, partners)
    return streams


def augmented(streams: Tensor, crossed: Tensor) -> Tensor:
    """(N, h, w, 2C): each self stream beside its cross stream, or beside itself if it has none."""
    own, cross = streams.split([len(streams) - len(crossed), len(crossed)])
    return torch.cat([own, own.index_copy(0, crossed, cross)], dim=-1)


class QuadFormer(nn.Module, Generic[Network]):
    """All streams share one network's weights. Each weight W that first reads them becomes [Wa, Wb] = [W/2, W/2]."""

    fusions: ClassVar[tuple[str, ...]]  # the names of those weights
    convolutional_encoder: ClassVar[tuple[str, ...]] = ()  # the layers before any attention, by name

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.shared = copy.deepcopy(network)
        self.cross_fusions = nn.ParameterList(
            self.shared.get_parameter(name).data.div_(2).clone() for name in self.fusions
        )

    def encode(self, images: Tensor, crossed: Tensor, partners: Tensor) -> list[Tensor]:
        """Section 4.2: each stage's tokens, which are `augmented` if the stage has attention."""
        raise NotImplementedError

    def decode(self, stages: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Section 4.3: logits and the decoder's features, from the augmented representation."""
        raise NotImplementedError

    def widened(self, layer: str, *inputs: Tensor) -> Tensor:
        """What the shared layer of this name gives with [Wa, Wb] in place of each W."""
        weights = {
            name.removeprefix(f"{layer}."): torch.cat([self.shared.get_parameter(name), cross_fusion], dim=1)
            for name, cross_fusion in zip(self.fusions, self.cross_fusions, strict=True)
        }
        return torch.func.functional_call(self.shared.get_submodule(layer), weights, inputs)

    def folded(self) -> Network:
        """Section 4.7: on [phi_t, phi_t] the fusion is Wa + Wb, and what remains is the plain network."""
        plain = copy.deepcopy(self.shared)
        for name, cross_fusion in zip(self.fusions, self.cross_fusions, strict=True):
            plain.get_parameter(name).data += cross_fusion.data
        return plain


class QuadSegFormer(QuadFormer[SegFormer]):
    """The paper's network: four streams through every stage."""

    fusions = ("decoder.fusion.weight",)

    def encode(self, images: Tensor, crossed: Tensor, partners: Tensor) -> list[Tensor]:
        streams = self.shared.normalise(images).permute(0, 2, 3, 1)
        stages: list[Tensor] = []
        for stage in cast(Iterable[Stage], self.shared.stages):
            streams = stage.merge(streams) if stages else extended(stage.merge(streams), crossed)
            streams = stage.norm(through_blocks(stage.blocks, streams, crossed, partners))
            stages.append(augmented(streams, crossed))
        return stages

    def decode(self, stages: list[Tensor]) -> tuple[Tensor, Tensor]:
        decoder = self.shared.decoder
        halves = zip(*map(decoder.stage_layers, (decoder.fusion.weight, *self.cross_fusions)), strict=True)
        layers = [(torch.cat([own[0], cross[0]], dim=1), own[1] + cross[1]) for own, cross in halves]
        return decoder.classify(stages, layers)


class QuadWireFormer(QuadFormer[WireFormer]):
    """Four streams through the blocks at strides 16 and 32. An image's two streams share its convolutional maps."""

    fusions = ("merges.0.reduce.conv.weight", "merges.0.lateral.conv.weight")
    convolutional_encoder = ("stem", "blocks")

    def encode(self, images: Tensor, crossed: Tensor, partners: Tensor) -> list[Tensor]:
        stages = [maps.permute(0, 2, 3, 1) for maps in self.shared.convolutional_stages(images)]
        for deep in (2, 3):
            streams = through_blocks(self.shared.transformers[deep], extended(stages[deep], crossed), crossed, partners)
            stages[deep] = augmented(streams, crossed)
        return stages

    def decode(self, stages: list[Tensor]) -> tuple[Tensor, Tensor]:
        maps = [tokens.permute(0, 3, 1, 2) for tokens in stages]
        return self.shared.decode(self.widened("merges.0", maps[3], maps[2]), maps[:2])


class QuadResNetWireFormer(QuadFormer[ResNetWireFormer]):
    """Four streams through the block at stride 16."""

    fusions = ("up_16.mix.conv.weight",)
    convolutional_encoder = (*ENCODER_PARTS, "context")

    def encode(self, images: Tensor, crossed: Tensor, partners: Tensor) -> list[Tensor]:
        *shallow, stride_16, stride_32 = self.shared.convolutional_stages(images)
        *stages, deep = (
            maps.permute(0, 2, 3, 1) for maps in (*shallow, self.shared.up_16.joined(stride_32, stride_16))
        )
        streams = through_blocks(self.shared.transformers, extended(deep, crossed), crossed, partners)
        return [*stages, augmented(streams, crossed)]

    def decode(self, stages: list[Tensor]) -> tuple[Tensor, Tensor]:
        *shallow, deep = (tokens.permute(0, 3, 1, 2) for tokens in stages)
        return self.shared.decode(self.widened("up_16.mix", deep), shallow)


def is_usable(model: SegmentationModel) -> bool:
    return isinstance(model, SegFormer | WireNet | WireNetLite)


def check_network(model: SegmentationModel) -> None:
    if not is_usable(model):
        usable = "a WireNet, WireNet-Lite, WireFormer, SegFormer or PVTv2"
        raise PanosegError(f"QuadFormer needs {usable}, not {model.architecture}; change --student")


def quadruple(model: SegmentationModel) -> QuadFormer:
    """`model` as four streams. Folded before any training, it answers as `model` does."""
    check_network(model)
    if isinstance(model, WireNet | WireNetLite):
        hybrid = with_attention(model)
        return QuadWireFormer(hybrid) if isinstance(hybrid, WireFormer) else QuadResNetWireFormer(hybrid)
    return QuadSegFormer(cast(SegFormer, model))


def discriminator(n_classes: int) -> nn.Sequential:
    """From (B, K, h, w) probabilities, at least 32x32, to logits that say "source"."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise((n_classes, 64, 128, 256, 512, 1)):
        layers += [nn.Conv2d(inputs, outputs, 4, stride=2, padding=1), nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers[:-1])
