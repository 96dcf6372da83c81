"""QuadFormer's networks (Rao et al.): a SegFormer run as self and cross streams, and the discriminator."""

import copy
from collections.abc import Iterable
from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn

from adapt_core.models.mit import Block, Stage
from adapt_core.models.segformer import SegFormer


def quadruple_block(block: Block, streams: Tensor, crossed: Tensor, partners: Tensor) -> Tensor:
    """Eq. 1-4 and Fig. 2, on N self streams followed by one cross stream for each entry of `crossed`.

    Cross stream i takes its queries from self stream crossed[i], and keys and values from self stream partners[i].
    """
    query, key, value = block.attention.project(block.attention_norm(streams[: len(streams) - len(crossed)]))
    attended = block.attention.attend(extended(query, crossed), extended(key, partners), extended(value, partners))
    return block.feed_forward(streams + attended.reshape(streams.shape))


def extended(batch: Tensor, repeated: Tensor) -> Tensor:
    return torch.cat([batch, batch.index_select(0, repeated)])


class QuadFormer(nn.Module):
    """All streams share one SegFormer's weights. Its fusion weight W becomes [Wa, Wb] = [W/2, W/2]."""

    def __init__(self, segformer: SegFormer) -> None:
        super().__init__()
        self.shared = copy.deepcopy(segformer)
        self.shared.decoder.fusion.weight.data /= 2
        self.cross_fusion = nn.Parameter(self.shared.decoder.fusion.weight.data.clone())

    def encode(self, images: Tensor, crossed: Tensor, partners: Tensor) -> list[Tensor]:
        """Per stage, (N, h, w, 2C): each self stream beside its cross stream, or beside itself if it has none."""
        streams, count = self.shared.normalise(images).permute(0, 2, 3, 1), len(images)
        stages: list[Tensor] = []
        for stage in cast(Iterable[Stage], self.shared.stages):
            streams = stage.merge(streams) if stages else extended(stage.merge(streams), crossed)
            for block in cast(Iterable[Block], stage.blocks):
                streams = quadruple_block(block, streams, crossed, partners)
            streams = stage.norm(streams)
            own = streams[:count]
            stages.append(torch.cat([own, own.index_copy(0, crossed, streams[count:])], dim=-1))
        return stages

    def decode(self, stages: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Section 4.3: logits and features, at stride 4, from the augmented representation."""
        decoder = self.shared.decoder
        halves = zip(decoder.stage_layers(decoder.fusion.weight), decoder.stage_layers(self.cross_fusion), strict=True)
        layers = [(torch.cat([own[0], cross[0]], dim=1), own[1] + cross[1]) for own, cross in halves]
        return decoder.classify(stages, layers)

    def folded(self) -> SegFormer:
        """Section 4.7: on [phi_t, phi_t] the fusion is Wa + Wb, and what remains is a plain SegFormer."""
        plain = copy.deepcopy(self.shared)
        plain.decoder.fusion.weight.data += self.cross_fusion.data
        return plain


def discriminator(n_classes: int) -> nn.Sequential:
    """From (B, K, h, w) probabilities, at least 32x32, to logits that say "source"."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise((n_classes, 64, 128, 256, 512, 1)):
        layers += [nn.Conv2d(inputs, outputs, 4, stride=2, padding=1), nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers[:-1])
