from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from adapt_core.recipes.reading import recipe_of
from adapt_core.sfuda.learner import WhitenedLearner, learner_of
from adapt_core.sfuda.method import SfudaSettings
from adapt_core.sfuda.settings import ALL
from adapt_core.sfuda.source_tuning import SourceTuning
from adapt_core.sfuda.views import Views, view_size
from adapt_core.training.inference import channels_first
from adapt_core.training.loop import Schedule
from panoseg.errors import PanosegError
from tests.support import literal_sfuda as literal
from tests.support.methods import batch_of, blotches, gradients, relative_error, responsive_model
from tests.support.sfuda import stages
from tests.support.toy_problems import saved

CLASSES = ("road", "car", "sky", "tree")
FRAMES = [blotches(seed, (256, 96)) for seed in range(2)]
SIZE, FOV = (128, 48), 70
DEFAULTS = SfudaSettings()


@pytest.fixture(scope="module")
def source():
    return responsive_model("efficientvit-b0", CLASSES)


def tuning(source, **changes):
    settings = DEFAULTS.changed(changes)
    return SourceTuning(source, FRAMES, Views.of(source, FRAMES, SIZE, None, settings), settings)


@pytest.mark.parametrize("fov", [180, 70])
def test_a_step_from_stored_knowledge_equals_the_literal_algorithm(source, fov, tmp_path):
    extraction, method = stages(source, FRAMES, SIZE, fov, tmp_path, balance=0, view_width=256, patch_share=0.5)
    batch = literal.unmoved_batch(extraction, FRAMES)
    found, expected = method(batch), literal.LiteralSfuda(method, extraction, fov)(batch)
    assert min(expected.values()) > 0
    assert_close(found, expected, rtol=5e-3, atol=0)
    assert all(gradients(term, method).any() for term in found.values())
    assert relative_error(*(gradients(sum(terms.values()), method) for terms in (found, expected))) < 5e-3


def test_the_sources_step_equals_the_literal_equations(source):
    method = tuning(source, bns_weight=1)
    batch = batch_of(method, [0, 1])
    found, expected = method(batch), literal.source_terms(method.source, channels_first(batch["view"]))
    assert_close(found, expected, rtol=5e-3, atol=0)
    for name in ("sft", "bns"):
        assert relative_error(*(gradients(terms[name], method) for terms in (found, expected))) < 5e-3


@pytest.mark.parametrize("architecture", ["efficientvit-b0", "segformer-b0"])
@torch.no_grad()
def test_a_learner_starts_as_its_model_and_shows_the_last_batch_norms_input(architecture):
    model, images, seen = responsive_model(architecture, CLASSES), channels_first(torch.tensor(np.stack(FRAMES))), []
    model.last_batch_norm.weight.data.uniform_(0.5, 2)
    model.last_batch_norm.bias.data.normal_()
    learner = learner_of(model, images, live_statistics=True).eval()
    assert isinstance(learner, WhitenedLearner) == (architecture == "efficientvit-b0")
    with model.last_batch_norm.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
        expected = (*model(images), *seen)
    assert max(relative_error(*pair) for pair in zip(learner(images), expected, strict=True)) < 1e-3


def test_only_the_chosen_terms_are_computed(source, tmp_path):
    _, method = stages(source, FRAMES[:1], SIZE, FOV, tmp_path, losses=["sup", "ppa", "sft"], cuts=[{}])
    assert tuple(method(batch_of(method, [0]))) == ("sup", "ppa")
    method = tuning(source, losses=["sup", "ppa", "sft"])
    assert tuple(method(batch_of(method, [0]))) == ("sft",)


@pytest.mark.parametrize(
    ("losses", "message"), [(["sup", "cdam"], r"method.losses.1 is 'cdam'.*'cda'"), (["sft"], "only the source")]
)
def test_losses_that_cannot_train_are_refused(losses, message):
    with pytest.raises(PanosegError, match=message):
        recipe_of({"method": {"name": "360sfuda", "losses": losses}}, "panorama")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(
    ("teacher", "student"), [("efficientvit-b0", None), ("segformer-b0", None), ("segformer-b0", "efficientvit-b0")]
)
def test_any_network_and_size_under_autocast(teacher, student, device, tmp_path):
    teacher, student = responsive_model(teacher, CLASSES), student and responsive_model(student, CLASSES)
    _, adaptation = stages(teacher, FRAMES[:1], (150, 45), FOV, tmp_path, student=student, most_zoom=1)
    names = set()
    for method in (tuning(teacher, most_zoom=1).to(device), adaptation.to(device)):
        batch = {name: data.to(device) for name, data in batch_of(method, [0]).items()}
        with torch.autocast(device, torch.bfloat16):
            terms = method(batch)
        assert {term.dtype for term in terms.values()} == {torch.float32}
        assert gradients(sum(terms.values()), method).isfinite().all()
        names |= terms.keys()
    assert names == set(ALL)


def test_ignored_pixels_teach_nothing(source, tmp_path):
    _, method = stages(source, FRAMES[:1], SIZE, FOV, tmp_path, body=np.ones((5, 10), bool))
    assert not gradients(sum(method(batch_of(method, [0])).values()), method).any()
    assert not method.panoramic_counts.any()


def test_labels_and_the_body_turn_with_the_frame(source, tmp_path):
    frame = np.full((96, 256, 3), 200, np.uint8)
    frame[40:, 20:88] = 0
    _, method = stages(source, [frame], SIZE, FOV, tmp_path, body=frame[..., 0] == 0, recolouring=0)
    batch = batch_of(method, range(6))
    assert len(batch["image"].unique(dim=0)) > 3
    for labels in (batch["ffp"], batch["tp"]):
        assert torch.equal(batch["image"][:, ::2, ::2, 0] > 0, labels != 255)


def test_rare_classes_weigh_more_and_the_mean_pixel_weighs_one(source, tmp_path):
    _, method = stages(source, FRAMES[:1], SIZE, FOV, tmp_path)
    areas = torch.tensor(method.sampler.log.read(0, "area"))
    assert method.class_weights[areas.argmin()] > 1 > method.class_weights[areas.argmax()]
    assert_close(method.class_weights @ areas, areas.sum())


@pytest.mark.parametrize(
    ("input_size", "expected"),
    [
        ((1024, 512), (3072, 768)),
        ((2048, 1024), (3072, 768)),
        ((4096, 2048), (4096, 1024)),
        ((2048, 400), (3072, 600)),
        ((256, 128), (768, 384)),
    ],
)
def test_views_gain_columns_but_keep_the_rows_that_suit_a_pinhole_model(input_size, expected):
    assert view_size(input_size, DEFAULTS) == expected


@pytest.mark.parametrize("architecture", ["efficientvit-b0", "segformer-b0"])
def test_the_source_cannot_drift_far_however_long_the_run(architecture):
    method = tuning(responsive_model(architecture, CLASSES), most_zoom=1)
    group = method.parameter_groups()[0]
    weight, bound = group["params"][0], group["lr"] / DEFAULTS.source_pull
    start = weight.detach().clone()
    for _ in range(60):
        weight.data += group["lr"]  # the most that AdamW moves it
        method.after_step()
    assert bound / 2 < (weight - start).max() < bound


def test_a_later_round_goes_on_from_the_parent_and_learns_from_the_original(source, tmp_path):
    parent, frames = responsive_model("efficientvit-b0", CLASSES, seed=1), saved(tmp_path / "frames", FRAMES)
    before = {name: tensor.clone() for name, tensor in source.state_dict().items()}
    inputs = SimpleNamespace(
        frames=frames,
        frame_size=(256, 96),
        input_size=SIZE,
        body=None,
        vertical_range=(FOV / 2, -FOV / 2),
        folder=tmp_path,
        original_model=lambda: source,
        parent_model=lambda: parent,
        student=lambda: None,
    )
    settings = DEFAULTS.changed({"most_zoom": 1, "whitened_source_rate": 0})
    adapted = settings.adapt(inputs, None, Schedule(steps=3))
    assert_close(source.state_dict(), before, rtol=0, atol=0)
    assert 0 < relative_error(*(model.classifier[1].conv.weight.detach() for model in (adapted, parent))) < 0.1
    extraction, _ = stages(source, FRAMES, SIZE, FOV, tmp_path / "expected", most_zoom=1)
    assert (np.load(tmp_path / "knowledge/0/ffp.npy") == extraction(frames.by_variety()[0])["ffp"]).mean() > 0.99


def test_the_papers_schedule_has_the_papers_rate():
    rates = [DEFAULTS.target_rate(steps) for steps in (10_000, 2_500, 100, None)]
    assert rates == pytest.approx([6e-5, 1.2e-4, 3e-4, 3e-4])
