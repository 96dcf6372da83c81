"""The teacher tells a correction from a loss, and sets the standard where no earlier model can."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from adapt_core.gate import Gate
from adapt_core.gate.taught import translation
from adapt_core.training.parts import StandIn
from panoseg.errors import PanosegError
from panoseg.images.class_ids import CITYSCAPES_CLASSES
from tests.adapt_core.gate.test_evidence import check_set
from tests.adapt_core.gate.test_gate import PERSON, by_colour, judge, street
from tests.support.bundles import tiny_bundle
from tests.support.sabotage import sabotaged, shifted
from tests.support.toy_problems import saved

SITE = "path", "grass", "sky", "pallet", "person"
PATH, GRASS, SKY, PALLET, WORKER, TOWER = range(6)
PAINTS = np.array([(128, 128, 128), (0, 200, 0), (0, 0, 250), (250, 250, 0), (250, 0, 0), (0, 250, 250)], np.uint8)
RIGHT = PATH, GRASS, SKY, PALLET, WORKER, GRASS  # the class of each paint


def site_labels(seed, tower=2):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(32) % 4).reshape(4, 8).repeat(32, 0).repeat(32, 1).astype(np.uint8)
    labels[40:80, 100 : 100 + tower] = TOWER
    labels[50:70, 8 * seed : 8 * seed + 10] = WORKER
    return labels


def site(seed, **options):
    return PAINTS[site_labels(seed, **options)]


def teaching(answers=RIGHT, count=5):
    """A teacher that gives each paint the class in `answers`."""
    table = torch.eye(count)[list(answers)]
    return lambda rgb: torch.einsum("nphw,pk->nkhw", by_colour(rgb, PAINTS), table)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    def build(paints=range(5), classes=SITE, input_size=(256, 128)):
        """It calls each pixel by the class whose paint is nearest. A class with no paint is never said."""
        colours = np.array([(-999, -999, -999) if paint is None else PAINTS[paint] for paint in paints], float)
        linear = colours / 16, -(colours**2).sum(axis=1) / 32
        return tiny_bundle(tmp_path_factory.mktemp("model"), classes=classes, input_size=input_size, linear=linear)

    return build


FRAMES = [site(seed) for seed in range(4)]


def test_what_the_teacher_refutes_may_go_and_what_it_confirms_may_not(model, tmp_path):
    classes, frames = (*SITE, "truck"), [site(seed, tower=20) for seed in range(4)]
    old, new = model(range(6), classes), model([*range(5), None], classes)
    refuting, confirming = teaching((*range(5), PATH), 6), teaching(range(6), 6)
    assert judge(new, old, old, frames, None, tmp_path, teacher=refuting).decision == "promote"
    verdict = judge(new, old, old, frames, None, tmp_path, teacher=confirming)
    assert verdict.decision == "reject" and "it loses truck" in verdict.reasons[0]


@pytest.mark.parametrize(("tower", "decision"), [(1, "promote"), (40, "reject")])
def test_agreement_may_fall_by_noise_and_no_more(model, tmp_path, tower, decision):
    """The candidate takes the tower, which is part of the path, for sky."""
    old, frames = model(), [site(seed, tower=tower) for seed in range(4)]
    new = sabotaged(old, shifted(sky=600), tmp_path / "bundle")
    verdict = judge(new, old, old, frames, None, tmp_path, teacher=teaching((*range(5), PATH)))
    assert verdict.decision == decision and verdict.measures["running/teacher_agreement_change"] < 0
    assert decision == "promote" or all("it leaves the teacher" in reason for reason in verdict.reasons)


def test_a_fall_that_only_training_frames_show_is_a_veto(model, tmp_path):
    old, seen = model(), [site(seed, tower=60) for seed in (5, 6, 7)]
    new = sabotaged(old, shifted(sky=600), tmp_path / "bundle")
    frames = [site(seed, tower=0) for seed in range(4)]
    verdict = judge(new, old, old, frames, None, tmp_path, teacher=teaching((*range(5), PATH)), seen=seen)
    assert verdict.decision == "reject" and "on all frames" in verdict.reasons[0]


@pytest.mark.parametrize(("towers", "decision"), [((30, 0, 0, 0), "promote"), ((8, 8, 8, 8), "reject")])
def test_a_fall_on_one_held_out_frame_is_noise_and_the_same_fall_over_all_is_not(model, tmp_path, towers, decision):
    old, seen = model(), [site(seed, tower=0) for seed in range(4, 20)]
    new = sabotaged(old, shifted(sky=600), tmp_path / "bundle")
    frames = [site(seed, tower=tower) for seed, tower in enumerate(towers)]
    verdict = judge(new, old, old, frames, None, tmp_path, teacher=teaching((*range(5), PATH)), seen=seen)
    assert verdict.decision == decision and -0.03 < verdict.measures["running/teacher_agreement_change"] < -0.01


def test_a_teacher_that_finds_no_people_refutes_none(model, tmp_path):
    old, new = model(), model([*range(4), None])
    verdict = judge(new, old, old, FRAMES, None, tmp_path, teacher=teaching((*range(4), PATH, PATH)))
    assert verdict.decision == "reject" and "it loses people" in verdict.reasons[0]


@pytest.mark.parametrize(("side", "decision"), [(4, "reject"), (16, "promote")])
def test_a_teacher_refutes_a_large_figure_and_no_small_one(model, tmp_path, side, decision):
    """The earlier model takes pink figures for people too. Neither the teacher nor the candidate does."""
    frames = [site(seed, tower=0) for seed in range(4)]
    for frame in frames:
        frame[56:88, 192:224] = PAINTS[PATH]
        frame[64 : 64 + side, 200 : 200 + side] = 200, 60, 60

    def teacher(rgb):
        return teaching()(np.where(rgb[..., :1] == 200, PAINTS[PATH], rgb))

    old = model()
    new = sabotaged(old, shifted(person=-600), tmp_path / "bundle")
    verdict = judge(new, old, old, frames, None, tmp_path, teacher=teacher)
    assert verdict.decision == decision and verdict.measures["running/kept/people"] > 0.8
    assert decision == "promote" or "it loses small people" in verdict.reasons[0]


def test_with_no_earlier_model_the_teacher_sets_the_floors(model, tmp_path):
    sound = model()
    gate = Gate(None, None, FRAMES, None, new=sound.manifest, teacher=teaching())
    verdict = gate.judge(sound, tmp_path)
    assert verdict.decision == "promote" and verdict.measures["teacher/teacher_agreement"] > 0.9
    faults = {
        "hardly depends on the input": model([PATH, None, None, None, None]),
        "it loses pallet": model([PATH, GRASS, SKY, None, WORKER]),
        "it loses people": model([*range(4), None]),
        "has not learnt the teacher's labels": model([GRASS, SKY, PALLET, PATH, WORKER]),
    }
    for fault, candidate in faults.items():
        verdict = gate.judge(candidate, tmp_path)
        assert verdict.decision == "reject" and fault in "".join(verdict.reasons)


def test_a_model_on_a_knifes_edge_is_unsteady(tmp_path):
    frames = [
        np.random.default_rng(seed).choice([126, 130], (4, 8, 1)).repeat(16, 0).repeat(16, 1) for seed in range(4)
    ]
    frames = [np.dstack([red, *[street(seed)[..., 1:]]]).astype(np.uint8) for seed, red in enumerate(frames)]
    edgy = tiny_bundle(tmp_path / "model", classes=SITE[:2], linear=([[0, 0, 0], [1, 0, 0]], [0, -128]))

    def teacher(rgb):
        return torch.tensor(np.stack([rgb[..., 0] < 128, rgb[..., 0] >= 128])[None]).float()

    verdict = judge(edgy, None, None, frames, None, tmp_path, teacher=teacher)
    assert verdict.decision == "reject" and "unsteady" in verdict.reasons[0]


@pytest.mark.parametrize("value", [0.2, np.nan])
@pytest.mark.parametrize("has_earlier", [True, False])
def test_a_teacher_that_is_sure_of_nothing_proves_nothing(model, tmp_path, value, has_earlier):
    sound = model()
    earlier = sound if has_earlier else None
    verdict = judge(sound, earlier, earlier, FRAMES, None, tmp_path, teacher=lambda _: torch.full((1, 5, 4, 8), value))
    assert verdict.decision == "not_enough_evidence" and "sure of only 0%" in verdict.reasons[0]


def test_an_earlier_model_that_knows_nothing_is_no_standard(model, tmp_path):
    old, new = model([PATH, None, None, None, None]), model([PATH, GRASS, SKY, None, WORKER])
    verdict = judge(new, old, old, FRAMES, None, tmp_path, teacher=teaching())
    assert verdict.decision == "reject" and "it loses pallet" in "".join(verdict.reasons)
    assert "teacher/steadiness" in verdict.measures and "running/steadiness_change" not in verdict.measures


def test_other_classes_are_compared_by_name(model, tmp_path):
    old = model([SKY, WORKER, PATH, GRASS, PALLET], ("Sky", "pedestrian", "road", "terrain", "car"))
    verdict = judge(model(), old, old, FRAMES, None, tmp_path, teacher=teaching())
    kept = {name for name in verdict.measures if name.startswith("running/kept")}
    assert verdict.decision == "promote" and kept == {"running/kept/sky", "running/kept/people"}
    assert "teacher/kept/pallet" in verdict.measures
    blind = model([*range(4), None])
    verdict = judge(blind, old, old, FRAMES, None, tmp_path, teacher=teaching((*range(4), PATH, PATH)))
    assert verdict.decision == "reject" and "against the running model, it loses people" in verdict.reasons[0]


def test_classes_without_people_are_promoted_with_a_warning(model, tmp_path):
    old, new = model(), model(range(4), SITE[:4])
    verdict = judge(new, old, old, FRAMES, None, tmp_path, teacher=teaching((*range(4), PATH, PATH), 4))
    assert verdict.decision == "promote" and "has a class for people, and this one has none" in verdict.reasons[-1]


def test_riders_keep_their_own_class_where_there_is_one():
    rider = CITYSCAPES_CLASSES.index("rider")
    assert translation(CITYSCAPES_CLASSES, ("rider", "person"))[[PERSON, rider, 0, 255]].tolist() == [1, 0, 255, 255]


def test_a_check_set_scores_a_model_that_has_no_forerunner(model, tmp_path):
    labelled = check_set(tmp_path, [(site(seed, tower=0), site_labels(seed, tower=0)) for seed in range(3)])
    old = model([SKY, PATH], ("sky", "road"))
    verdict = judge(model(), old, None, FRAMES, None, tmp_path, teacher=teaching(), check_set=labelled)
    assert verdict.decision == "promote" and "IoU is 100.0" in verdict.reasons[0]


def test_a_weaker_teacher_is_named_and_cannot_overrule_a_stronger_ones_pupil(model, tmp_path):
    source, stand_in = model(), StandIn(teaching(), "no network")
    verdict_on = partial(judge, source, frames=FRAMES, camera=None, report=tmp_path, teacher=teaching())
    weak = verdict_on(source, source, teacher=stand_in)
    assert (weak.decision, weak.reasons[-1]) == ("promote", "judged by a weaker teacher: no network")
    for earlier, decision in ((weak, "promote"), (verdict_on(source, source), "not_enough_evidence")):
        pupil = replace(source, manifest=source.manifest.model_copy(update={"verdict": earlier}))
        assert verdict_on(pupil, source, teacher=stand_in).decision == decision


def test_a_larger_model_is_not_shown_the_smaller_ones_input(model, tmp_path):
    small = model(input_size=(64, 32))
    verdict = judge(model(), small, small, FRAMES, None, tmp_path, teacher=teaching())
    assert verdict.measures["running/teacher_agreement_change"] > 0.03


def test_the_teacher_is_asked_once_about_frames_that_training_has_labelled(model, tmp_path):
    asked, seen, sound = [], saved(tmp_path / "log", [site(seed % 30) for seed in range(4, 44)]), model()
    judge(
        sound, sound, sound, FRAMES, None, tmp_path, teacher=lambda rgb: asked.append(rgb) or teaching()(rgb), seen=seen
    )
    assert sorted(rgb.tobytes() for rgb in asked) == sorted(rgb.tobytes() for rgb in [*FRAMES, *seen.by_variety()[:16]])


@pytest.mark.parametrize(("teacher", "message"), [(None, "needs a teacher"), (by_colour, "knows 19 classes")])
def test_a_missing_or_foreign_teacher_is_an_error(model, tmp_path, teacher, message):
    sound = model()
    with pytest.raises(PanosegError, match=message):
        judge(sound, sound, sound, FRAMES, None, tmp_path, teacher=teacher)
