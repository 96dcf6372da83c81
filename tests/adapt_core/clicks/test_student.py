import numpy as np
import pytest
import torch

from adapt_core.clicks.classes import TaughtClasses
from adapt_core.clicks.student import regrouped
from adapt_core.models.loading import build_model
from tests.support.models import randomised


@pytest.mark.parametrize("architecture", ["efficientvit-b0", "segformer-b0", "mobilenetv4-s"])
def test_a_source_whose_classes_are_only_reordered_answers_as_before(architecture):
    torch.manual_seed(0)
    source = randomised(build_model(architecture, ("road", "sky", "person"))).eval()
    classes = TaughtClasses({"people": ("person",), "road": ("road",), "sky": ("sky",)}, source.classes)
    rgb = np.random.default_rng(0).integers(256, size=(64, 128, 3), dtype=np.uint8)

    @torch.no_grad()
    def probabilities(model):
        return model(torch.tensor(rgb).permute(2, 0, 1)[None]).logits.softmax(1)

    expected = classes.from_source(probabilities(source))
    model = regrouped(source, classes, lambda _: expected, [rgb], (128, 64))

    assert model.classes == classes.names
    assert (probabilities(model) - expected).abs().mean() < 0.01
