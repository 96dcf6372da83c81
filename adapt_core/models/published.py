"""The names that `transformers` and `timm` give to SegFormer's and PVTv2's weights."""

import re

from adapt_core.models.checkpoint import Weights
from adapt_core.models.segformer import VARIANTS

# Applied in order. `transformers` saves its version 4 names, also from version 5.
TRANSFORMERS_NAMES = {
    r"^(segformer\.)?encoder\.": "",
    r"^patch_embeddings\.(\d)\.proj": r"stages.\1.merge.convolution",
    r"^patch_embeddings\.(\d)\.layer_norm": r"stages.\1.merge.norm",
    r"^block\.(\d)": r"stages.\1.blocks",
    r"^layer_norm\.(\d)": r"stages.\1.norm",
    r"layer_norm_1": "attention_norm",
    r"layer_norm_2": "ffn_norm",
    r"self\.sr": "reduce.convolution",
    r"self\.layer_norm": "reduce.norm",
    r"attention\.self": "attention",
    r"output\.dense": "output",
    r"mlp\.dense1": "ffn.expand",
    r"mlp\.dwconv\.dwconv": "ffn.mix",
    r"mlp\.dense2": "ffn.contract",
    r"^decode_head": "decoder",
    r"linear_c\.(\d)\.proj": r"projections.\1",
    r"linear_fuse": "fusion",
    r"batch_norm": "norm",
}
TIMM_NAMES = {
    r"^patch_embed": "stages.0.downsample",
    r"downsample\.proj": "merge.convolution",
    r"downsample\.norm": "merge.norm",
    r"norm1": "attention_norm",
    r"norm2": "ffn_norm",
    r"attn\.sr": "attention.reduce.convolution",
    r"attn\.norm": "attention.reduce.norm",
    r"attn\.q\.": "attention.query.",
    r"attn\.proj": "attention.output",
    r"mlp\.fc1": "ffn.expand",
    r"mlp\.dwconv": "ffn.mix",
    r"mlp\.fc2": "ffn.contract",
}


def translate(published: Weights) -> Weights:
    """The weights under `SegFormer`'s names, without an ImageNet classifier's."""
    names = TIMM_NAMES if "patch_embed.proj.weight" in published else TRANSFORMERS_NAMES
    weights = {}
    for name, tensor in published.items():
        for pattern, replacement in names.items():
            name = re.sub(pattern, replacement, name)
        if "attn.kv" in name:
            for part, half in zip(("key", "value"), tensor.chunk(2), strict=True):
                weights[name.replace("attn.kv", f"attention.{part}")] = half
        elif name.startswith(("stages.", "decoder.")):
            weights[name] = tensor.flatten(1) if name == "decoder.fusion.weight" else tensor
    return weights


def variant_of(weights: Weights) -> str:
    """The architecture whose encoder has the shape of these translated weights."""
    expansions = [
        [tensor.shape for name, tensor in weights.items() if re.fullmatch(rf"stages\.{stage}\..*expand\.weight", name)]
        for stage in range(4)
    ]
    for architecture, (shape, _) in VARIANTS.items():
        stages = zip(shape.widths, shape.mlp_ratios, shape.depths, strict=True)
        if expansions == [[(width * ratio, width)] * depth for width, ratio, depth in stages]:
            return architecture
    raise LookupError("no SegFormer or PVTv2 has this encoder")
