"""The Mix Transformer encoder of SegFormer, which is also PVTv2. Tokens are kept as (B, h, w, C)."""

from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional

HEADS = (1, 2, 5, 8)
REDUCTIONS = (8, 4, 2, 1)


class EncoderShape(NamedTuple):
    widths: tuple[int, ...]
    depths: tuple[int, ...]
    mlp_ratios: tuple[int, ...] = (4, 4, 4, 4)
    norm_epsilon: float = 1e-5
    heads: tuple[int, ...] = HEADS


def convolve(convolution: nn.Conv2d, tokens: Tensor) -> Tensor:
    """The permutations copy nothing: these tokens are a channels-last image."""
    return convolution(tokens.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class PatchMerging(nn.Module):
    def __init__(self, channels: int, width: int, kernel: int, stride: int, padding: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(channels, width, kernel, stride, padding)
        self.norm = nn.LayerNorm(width)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.norm(convolve(self.convolution, tokens))


class Attention(nn.Module):
    """Multi-head attention whose keys and values come from a grid `reduction` times coarser."""

    def __init__(self, width: int, heads: int, reduction: int) -> None:
        super().__init__()
        self.heads = heads
        self.reduce = PatchMerging(width, width, reduction, reduction, 0) if reduction > 1 else nn.Identity()
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))

    def project(self, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Queries, keys and values, each (B, heads, tokens, C / heads)."""
        reduced = self.reduce(tokens)
        query, key, value = (
            part.flatten(1, 2).unflatten(2, (self.heads, -1)).transpose(1, 2)
            for part in (self.query(tokens), self.key(reduced), self.value(reduced))
        )
        return query, key, value

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """(B, h * w, C)"""
        return self.output(functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2))

    def forward(self, tokens: Tensor) -> Tensor:
        return self.attend(*self.project(tokens)).reshape(tokens.shape)


class MixFfn(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.expand = nn.Linear(width, hidden)
        self.mix = nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden)
        self.contract = nn.Linear(hidden, width)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.contract(functional.gelu(convolve(self.mix, self.expand(tokens))))


class Block(nn.Module):
    def __init__(self, shape: EncoderShape, stage: int) -> None:
        super().__init__()
        width = shape.widths[stage]
        self.attention_norm = nn.LayerNorm(width, shape.norm_epsilon)
        self.attention = Attention(width, shape.heads[stage], REDUCTIONS[stage])
        self.ffn_norm = nn.LayerNorm(width, shape.norm_epsilon)
        self.ffn = MixFfn(width, width * shape.mlp_ratios[stage])

    def feed_forward(self, tokens: Tensor) -> Tensor:
        return tokens + self.ffn(self.ffn_norm(tokens))

    def forward(self, tokens: Tensor) -> Tensor:
        return self.feed_forward(tokens + self.attention(self.attention_norm(tokens)))


class Stage(nn.Module):
    def __init__(self, shape: EncoderShape, stage: int) -> None:
        super().__init__()
        width = shape.widths[stage]
        self.merge = PatchMerging(shape.widths[stage - 1], width, 3, 2, 1) if stage else PatchMerging(3, width, 7, 4, 3)
        self.blocks = nn.Sequential(*(Block(shape, stage) for _ in range(shape.depths[stage])))
        self.norm = nn.LayerNorm(width, shape.norm_epsilon)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.norm(self.blocks(self.merge(tokens)))
