"""`transformers` is the oracle, with random weights."""

import re

import pytest
import torch
import transformers
from safetensors.torch import save_file

from adapt_core.models.loading import load_model, starting_model
from adapt_core.models.published import variant_of
from adapt_core.models.segformer import VARIANTS, SegFormer
from tests.support.models import randomised, reference_segformer

WIDE = [64, 128, 320, 512]
PUBLISHED = {
    "segformer-b0": {},
    "segformer-b1": {"hidden_sizes": WIDE},
    "segformer-b2": {"hidden_sizes": WIDE, "depths": [3, 4, 6, 3], "decoder_hidden_size": 768},
}


@pytest.mark.parametrize("architecture", PUBLISHED)
@torch.no_grad()
def test_logits_equal_those_of_transformers(architecture, tmp_path):
    reference = reference_segformer(**PUBLISHED[architecture])
    reference.save_pretrained(tmp_path)
    model = load_model(tmp_path)
    images = torch.randint(0, 256, (2, 3, 70, 101))
    assert (model.architecture, model.classes) == (architecture, ("road", "car", "sky"))
    torch.testing.assert_close(model(images).logits, reference(model.normalise(images)).logits, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("variant", "millions"), [("b0", 3.8), ("b1", 13.7), ("b2", 27.5), ("b3", 47.3), ("b4", 64.1), ("b5", 84.7)]
)
def test_sizes_are_the_published_ones(variant, millions):
    with torch.device("meta"):
        model = SegFormer(f"segformer-{variant}", [str(index) for index in range(150)])
    assert sum(weight.numel() for weight in model.parameters()) / 1e6 == pytest.approx(millions, abs=0.06)


@pytest.mark.parametrize("architecture", VARIANTS)
def test_each_variant_is_recognised_by_its_weights(architecture):
    with torch.device("meta"):
        assert variant_of(SegFormer(architecture, ["a", "b"]).state_dict()) == architecture


def under_timm_names(reference):
    names = {
        r"encoder\.layers": "stages",
        r"patch_embedding": "downsample",
        r"stages\.0\.downsample": "patch_embed",
        r"layer_norm_?": "norm",
        r"attention": "attn",
        r"query": "q",
        r"spatial_reduction": "sr",
        r"dense": "fc",
        r"dwconv\.dwconv": "dwconv",
    }
    weights = {"head.weight": torch.zeros(1000, 256)}
    for name, tensor in reference.state_dict().items():
        for pattern, replacement in names.items():
            name = re.sub(pattern, replacement, name)
        weights[name] = tensor
    for name in [name for name in weights if ".key." in name]:
        weights[name.replace("key", "kv")] = torch.cat([weights.pop(name), weights.pop(name.replace("key", "value"))])
    return weights


@torch.no_grad()
def test_pvt_v2_encoder_equals_that_of_transformers(tmp_path):
    reference = randomised(transformers.PvtV2Model(transformers.PvtV2Config()))
    save_file(under_timm_names(reference), tmp_path / "model.safetensors")
    model = starting_model(tmp_path, ["background", "wire"])
    images = torch.randint(0, 256, (1, 3, 64, 96))
    assert model.architecture == "pvt-v2-b0"
    expected = reference(model.normalise(images)).last_hidden_state
    torch.testing.assert_close(model(images).deep, expected, atol=1e-3, rtol=1e-3)


@torch.no_grad()
def test_imagenet_mit_encoder_starts_a_segformer(tmp_path):
    reference = randomised(transformers.SegformerForImageClassification(transformers.SegformerConfig()))
    reference.save_pretrained(tmp_path)
    model = starting_model(tmp_path, ["background", "wire"])
    images = torch.randint(0, 256, (1, 3, 64, 64))
    pooled = model(images).deep.mean((2, 3))
    torch.testing.assert_close(reference.classifier(pooled), reference(model.normalise(images)).logits)
