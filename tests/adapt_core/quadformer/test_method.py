import pytest
import torch
from torch.testing import assert_close

from adapt_core.models.segformer import SegFormer
from adapt_core.quadformer.method import PAPER, TABLE_5, QuadFormerSettings, p0
from adapt_core.training.loop import Schedule, train
from panoseg.errors import PanosegError
from tests.support import literal_quadformer as literal
from tests.support.methods import Lines, batch_of, blotches, gradients, relative_error, responsive_model
from tests.support.quadformer import method_on

TABLE_4 = {
    "self, self": QuadFormerSettings(cross_source=False, cross_target=False),
    "cross, self": QuadFormerSettings(cross_target=False),
    "self, cross": QuadFormerSettings(cross_source=False),
    "cross, cross": PAPER,
}

FRAMES = [blotches(seed, (160, 128)) for seed in range(2)]
# Blotches have no long finds, so the shape rules would hide every pseudo-label.
NO_RULES = {"pairs": {"shape_rules": False}}


def changed(settings, **changes):
    return settings.changed(changes)


@pytest.fixture(scope="module")
def warm():
    return responsive_model("segformer-b0")


@pytest.fixture
def build(warm, tmp_path):
    def built(settings=PAPER, crop=64, model=warm):
        settings = changed(settings, crop=crop, source_pictures=4, class_mean_crops=4, **NO_RULES)
        return method_on(model, Lines(), FRAMES, tmp_path, settings)

    return built


def paired(method, self_paired=(False, False)):
    return batch_of(method, [0, 1]) | {"self_paired": torch.tensor(self_paired)}


def test_a_step_equals_the_literal_equations(build):
    method = build(changed(PAPER, segmentation_loss="cross-entropy", teach_missed_wires=True), crop=128)
    method.share_done = 0.01
    expected_step = literal.LiteralQuadFormer(method, momentum=0.9999**800)
    batch = paired(method, (False, True))
    found, expected = method(batch), expected_step(batch)
    assert_close(found, expected, rtol=1e-3, atol=0)
    assert_close(method.prototypes, expected_step.prototypes)
    for network in (method.network, method.discriminator):
        assert relative_error(*(gradients(sum(terms.values()), network) for terms in (found, expected))) < 5e-3


@torch.no_grad()
def test_prototypes_start_at_the_targets_class_means(build, warm):
    method = build()
    crops = batch_of(method, range(4))
    expected = literal.eq5(warm(crops["plain_target"].permute(0, 3, 1, 2)).features, p0(crops))
    assert_close(dict(enumerate(method.prototypes)), expected, atol=2e-3, rtol=2e-3)


def test_correction_changes_the_warm_ups_labels(build):
    corrected, fixed = build(), build(changed(PAPER, denoising=False))
    assert 0 < (corrected.pseudo_labels(paired(corrected)) != fixed.pseudo_labels(paired(fixed))).float().mean() < 0.5


def test_no_wire_is_invented_in_a_log_where_the_warm_up_found_none(build):
    blind = responsive_model("segformer-b0")
    blind.decoder.classifier.bias.data[0] = 5
    method = build(model=blind)
    assert not method.denoising
    assert not method.pseudo_labels(paired(method)).any()


def test_the_two_players_train_only_themselves(build):
    method = build()
    terms = method(paired(method))
    assert [name for name in terms if gradients(terms[name], method.discriminator).any()] == ["discriminator"]
    assert [name for name in terms if not gradients(terms[name], method.network).any()] == ["discriminator"]


@pytest.mark.parametrize("row", TABLE_4)
@torch.no_grad()
def test_table_4_rows_look_at_the_other_domain_only_where_they_say(build, row):
    method = build(changed(TABLE_4[row], denoising=False)).eval()
    across, alone = method(paired(method)), method(paired(method, (True, True)))
    found = ("self" if abs(across[side] - alone[side]) < 2e-7 else "cross" for side in ("source", "target"))
    assert ", ".join(found) == row


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("row", [*TABLE_5, "self, self"])
def test_ablation_rows_run_under_autocast(build, row, device):
    method = build((TABLE_4 | TABLE_5)[row]).to(device)
    batch = {name: data.to(device) for name, data in paired(method).items()}
    with torch.autocast(device, torch.bfloat16):
        terms = method(batch)
    assert ("adversarial" in terms) == (row not in ("source only", "self-training"))
    assert ("target" in terms) == (row != "source only")
    assert gradients(sum(terms.values()), method).isfinite().all()


@pytest.mark.parametrize("steps", [1, 4])
def test_the_average_forgets_by_share_of_the_run_and_not_by_steps(build, steps):
    method = build()
    method.average.cross_fusions[0].zero_()
    for step in range(steps):
        method.share_done = 0.01 * (step + 1) / steps
        method.after_step()
    assert_close(method.average.cross_fusions[0], (1 - 0.999**800) * method.network.cross_fusions[0])


def test_training_gives_a_plain_segformer(build, warm, tmp_path):
    adapted = train(build(changed(PAPER, pairs={"by_ssim": False})), Schedule(steps=2), tmp_path / "run")
    assert type(adapted) is SegFormer
    assert adapted.state_dict().keys() == warm.state_dict().keys()
    assert 0 < relative_error(adapted.decoder.fusion.weight.data, warm.decoder.fusion.weight.data) < 0.02


def test_another_architecture_is_refused(build):
    with pytest.raises(PanosegError, match="not efficientvit-b0"):
        build(model=responsive_model("efficientvit-b0"))


@pytest.mark.parametrize("is_student", [False, True])
@pytest.mark.parametrize(
    ("architecture", "result", "encoder"),
    [
        ("wirenet-lite", "wireformer", ("stem", "blocks")),
        ("wirenet", "wireformer-resnet", ("conv", "layer", "context")),
    ],
)
def test_a_wireformer_keeps_its_statistics_and_only_a_student_changes_its_encoder(
    build, tmp_path, is_student, architecture, result, encoder
):
    parent = responsive_model(architecture)
    method = build(PAPER.for_student() if is_student else PAPER, model=parent)
    adapted = train(method, Schedule(steps=2), tmp_path / "run")
    moved = {name for name, before in parent.state_dict().items() if not before.equal(adapted.state_dict()[name])}
    assert adapted.architecture == result
    assert "classifier.weight" in moved and not any("running" in name for name in moved)
    assert any(name.startswith(encoder) for name in moved) == is_student
    outputs = [weight for name, weight in adapted.named_parameters() if name.endswith("attention.output.weight")]
    assert outputs and all(weight.any() for weight in outputs)


@pytest.mark.parametrize("is_student", [False, True])
@pytest.mark.parametrize("finds_all", [False, True])
def test_only_a_student_is_taught_the_source_wires_that_it_started_out_missing(build, is_student, finds_all):
    parent = responsive_model("segformer-b0")
    parent.decoder.classifier.bias.data[int(finds_all)] = 50
    method = build(changed(PAPER.for_student() if is_student else PAPER, denoising=False), model=parent)
    method.network.shared.decoder.classifier.bias.data.zero_()  # what it finds by now does not count
    batch = paired(method)
    taught, wire = method.source_labels(batch), batch["label"] == 1
    assert taught[wire].unique().tolist() == [1 if is_student or finds_all else 255]
    assert taught[~wire].equal(batch["label"][~wire])


def test_the_result_keeps_a_share_of_the_change(build, warm):
    method = build(changed(PAPER, kept_share=0.25, denoising=False))
    method.network.shared.decoder.classifier.bias.data += 4
    assert_close(method.result().decoder.classifier.bias, warm.decoder.classifier.bias + 1)


def test_the_shape_rules_judge_each_find_and_given_labels_overrule_both(build):
    batch = {
        "wire": [0, 0, 255, 255, 255, 0, 0, 255],
        "shapes": [1, 255, 0, 1, 255, 0, 0, 1],
        "given": [0, 0, 0, 0, 0, 1, 255, 255],
    }
    batch = {name: torch.tensor([[row]], dtype=torch.uint8) for name, row in batch.items()}
    assert build(TABLE_5["self-training"]).pseudo_labels(batch).tolist() == [[[0, 0, 0, 1, 255, 1, 255, 255]]]
