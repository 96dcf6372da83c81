"""What training and export rely on, for every architecture."""

import copy

import pytest
import torch
from torch import nn

from adapt_core.models.loading import ARCHITECTURES, build_model, load_model, save_model
from tests.support.models import randomised

CLASSES = ("road", "car", "sky")
ONLY_DEEPER = {"segformer-b3", "segformer-b4", "segformer-b5", "pvt-v2-b1", "pvt-v2-b2"}


@pytest.fixture(scope="module", params=[name for name in ARCHITECTURES if name not in ONLY_DEEPER])
def model(request):
    torch.manual_seed(0)
    built = build_model(request.param, CLASSES)
    with torch.no_grad():
        built.train()(images())
    return built.eval()


def images(height=64, width=96):
    return torch.randint(0, 256, (2, 3, height, width), generator=torch.Generator().manual_seed(1), dtype=torch.uint8)


@pytest.mark.parametrize(("height", "width"), [(32, 32), (40, 256), (45, 131)])
@torch.no_grad()
def test_takes_any_size(model, height, width):
    output = model(images(height, width))
    assert output.logits.shape[:2] == (2, len(CLASSES))
    assert output.deep.shape[2:] == (-(-height // 32), -(-width // 32))
    for maps in (output.logits, output.features):
        assert any(maps.shape[2:] == (-(-height // stride), -(-width // stride)) for stride in (1, 2, 4, 8))


@torch.no_grad()
def test_bytes_and_floats_give_the_same_logits(model):
    assert torch.equal(model(images()).logits, model(images().float()).logits)


@torch.no_grad()
def test_an_image_does_not_depend_on_its_batch(model):
    torch.testing.assert_close(model(images()).logits[:1], model(images()[:1]).logits, atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_saving_and_loading_keeps_everything(model, tmp_path):
    model = randomised(copy.deepcopy(model))
    model.licence = "CC0"
    save_model(model, tmp_path / "first.safetensors")
    loaded = load_model(tmp_path / "first.safetensors")
    save_model(loaded, tmp_path / "second.safetensors")
    assert (loaded.architecture, loaded.classes, loaded.licence) == (model.architecture, CLASSES, "CC0")
    assert torch.equal(loaded(images()).logits, model(images()).logits)
    assert (tmp_path / "first.safetensors").read_bytes() == (tmp_path / "second.safetensors").read_bytes()


@torch.no_grad()
def test_half_precision_files_give_close_logits(model, tmp_path):
    save_model(model, tmp_path / "half.safetensors", half=True)
    loaded = load_model(tmp_path / "half.safetensors")
    torch.testing.assert_close(loaded(images()).logits, model(images()).logits, atol=0.01, rtol=0.01)


def test_every_weight_gets_a_finite_gradient_under_autocast(model):
    model = copy.deepcopy(model).train()
    with torch.autocast("cpu", torch.bfloat16):
        logits = model(images()).logits
    logits.float().square().mean().backward()
    assert [name for name, w in model.named_parameters() if w.grad is None or not w.grad.isfinite().all()] == []


@torch.no_grad()
def test_last_batch_norm_is_the_last_to_run(model):
    model, order = copy.deepcopy(model), []
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.register_forward_pre_hook(lambda module, _: order.append(module))
    model(images())
    assert order[-1] is model.last_batch_norm
