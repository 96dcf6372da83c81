import pytest
import torch

from adapt_core.training.whitening import Whitened, WhiteningSettings
from tests.support.methods import blotches, relative_error, responsive_model

IMAGES = torch.stack([torch.tensor(blotches(seed, (128, 64))) for seed in range(4)]).permute(0, 3, 1, 2)


@pytest.fixture(scope="module", params=["efficientvit-b0", "segformer-b0", "wirenet"])
def model(request):
    return responsive_model(request.param, ("road", "car", "sky"))


@torch.no_grad()
def test_starts_as_the_model_even_in_training_mode(model):
    assert (
        relative_error(Whitened(model, [IMAGES], WhiteningSettings()).train()(IMAGES[:1]), model(IMAGES[:1]).logits)
        < 1e-3
    )


@torch.no_grad()
def test_merging_keeps_what_was_learnt_and_leaves_the_model_alone(model):
    before, whitened = model(IMAGES).logits, Whitened(model, [IMAGES], WhiteningSettings())
    torch.manual_seed(0)
    for weight in (*whitened.steps(), *whitened.others()):
        weight += 0.02 * torch.randn_like(weight)
    learnt, merged = whitened(IMAGES), whitened.merged()
    assert relative_error(learnt, before) > 0.02
    assert relative_error(merged(IMAGES).logits, learnt) < 1e-3
    assert merged.state_dict().keys() == model.state_dict().keys()
    assert torch.equal(model(IMAGES).logits, before)


def test_a_step_is_small_however_large_the_inputs_mean():
    model = responsive_model("efficientvit-b0")
    # The same function, but the first convolution now sees a mean of 100 deviations.
    model.mean -= 100 * model.deviation
    first = model.stem[0]
    first.conv.padding = (0, 0)
    with torch.no_grad():
        first.norm.running_mean += 100 * first.conv.weight.sum((1, 2, 3))
    whitened = Whitened(model, [IMAGES], WhiteningSettings())
    stem, images = whitened.network.stem[0], model.normalise(IMAGES)
    before = stem(images)
    before.sum().backward()
    torch.optim.Adam(stem.parameters(), lr=0.01).step()
    assert 0 < relative_error(stem(images).detach(), before.detach()) < 0.1
