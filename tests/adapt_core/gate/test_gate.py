"""The vetoes on tiny models that label by colour. benchmarks/gate_table.py does the same on real ones."""

from functools import partial

import cv2
import numpy as np
import pytest
import torch

from adapt_core import gate
from adapt_core.gate import CheckSet, Gate, split
from panoseg.camera import Camera
from panoseg.images.class_ids import CITYSCAPES_CLASSES
from tests.support.bundles import palette, tiny_bundle
from tests.support.logs import view
from tests.support.sabotage import SABOTAGES, sabotaged, shifted, swapped

PERSON, RIDER, TRAIN = map(CITYSCAPES_CLASSES.index, ("person", "rider", "train"))
COLOURS = palette(19)


def street_labels(seed):
    scenery = [index for index in range(19) if index not in (PERSON, RIDER, TRAIN)]
    labels = np.random.default_rng(seed).choice(scenery, (4, 8)).repeat(16, 0).repeat(16, 1).astype(np.uint8)
    labels[30:36, 3 * seed : 3 * seed + 2] = PERSON
    return labels


def street(seed):
    return COLOURS[street_labels(seed)]


def by_colour(rgb, colours=COLOURS):
    """A teacher that is always right about a `street`."""
    distances = torch.cdist(torch.tensor(rgb).float(), torch.tensor(colours).float()[None])
    return (-distances).softmax(2).permute(2, 0, 1)[None]


judge = partial(gate.judge, teacher=by_colour)


def field(seed, wires=2):
    frame, rng = view(seed) // 2, np.random.default_rng(seed)
    for left, right in rng.integers(0, 128, (wires, 2)).tolist():
        cv2.line(frame, (0, left), (255, right), (255, 255, 255), 2)
    return frame


SCENES = {"panorama": street, "powerline": field}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    colours = COLOURS.astype(float)
    sure_of_itself = colours / 16, -(colours**2).sum(axis=1) / 32
    blue_is_no_wire = [[0, 0, 0], [0.25, 0.125, 0]], [0, -75.0625]
    return {
        "panorama": tiny_bundle(tmp_path_factory.mktemp("street"), linear=sure_of_itself),
        "powerline": tiny_bundle(tmp_path_factory.mktemp("field"), "powerline", linear=blue_is_no_wire),
    }


@pytest.fixture(scope="module")
def gates(models):
    def gate_for(task):
        training, held_out = ([SCENES[task](index) for index in part] for part in split(25))
        return Gate(models[task], models[task], held_out, None, teacher=by_colour, seen=training)

    return {task: gate_for(task) for task in models}


@pytest.mark.parametrize("count", [0, 1, 5, 12, 25, 29, 91, 240, 10_000])
def test_split_holds_out_few_frames_in_blocks(count):
    training, held_out = split(count)
    assert sorted(training + held_out) == list(range(count))
    assert len(held_out) <= min(count // 4, 12)
    if count >= 25:
        assert len(held_out) >= 4
        assert all(index - 1 in held_out or index + 1 in held_out for index in held_out)


@pytest.mark.parametrize(("task", "edit"), [("panorama", shifted(road=2)), ("powerline", shifted(wire=2))])
def test_a_sound_change_is_promoted_on_25_varied_frames(gates, models, tmp_path, task, edit):
    verdict = gates[task].judge(sabotaged(models[task], edit, tmp_path / "bundle"), tmp_path)
    assert (verdict.decision, len(verdict.reasons)) == ("promote", 1)


# The wire model sees white wires on dark ground, and these faults hardly change its masks there.
HARMLESS = {("powerline", "BGR for RGB")}


@pytest.mark.parametrize(
    ("task", "name"), [(task, name) for task in SABOTAGES for name in SABOTAGES[task] if (task, name) not in HARMLESS]
)
def test_sabotage_is_rejected(gates, models, tmp_path, task, name):
    verdict = gates[task].judge(sabotaged(models[task], SABOTAGES[task][name], tmp_path / "bundle"), tmp_path)
    assert verdict.decision == "reject"
    page = (tmp_path / "gate.html").read_text()
    assert ("<img" in page) == (name != "NaN weights")


def test_a_fault_that_the_running_model_shares_is_caught_by_the_original(models, tmp_path):
    blind = sabotaged(models["panorama"], shifted(person=-1e4), tmp_path / "bundle")
    verdict = judge(blind, blind, models["panorama"], [street(seed) for seed in range(4)], None, tmp_path)
    assert verdict.decision == "reject"
    assert "against the original model, it loses people" in "".join(verdict.reasons)


def test_forgotten_wires_are_caught_on_a_log_without_wires(models, tmp_path):
    source, frames = models["powerline"], [field(seed, wires=0) for seed in range(4)]
    blind = sabotaged(source, shifted(wire=-1e4), tmp_path / "bundle")
    assert "rendered wires" in judge(blind, source, source, frames, None, tmp_path).reasons[0]


@pytest.mark.parametrize("seeds", [[], [0, 1], [0] * 10])
def test_few_or_alike_frames_are_not_enough_evidence(models, tmp_path, seeds):
    model = models["panorama"]
    verdict = judge(model, model, model, [street(seed) for seed in seeds], None, tmp_path)
    assert verdict.decision == "not_enough_evidence"


def test_the_body_is_ignored(models, tmp_path):
    source, frames = models["panorama"], [street(seed) for seed in range(4)]
    for frame in frames:
        frame[48:] = COLOURS[TRAIN]
    candidate = sabotaged(source, shifted(train=-1e4), tmp_path / "bundle")
    masked = Camera().with_body(np.arange(64)[:, None].repeat(128, 1) >= 48)
    assert judge(candidate, source, source, frames, None, tmp_path).decision == "reject"
    assert judge(candidate, source, source, frames, masked, tmp_path).decision == "promote"


def test_a_check_set_overrules_the_vetoes_both_ways(models, tmp_path):
    for seed in range(3):
        for folder, picture in (("images", street(seed)[..., ::-1]), ("labels", street_labels(seed))):
            (tmp_path / folder).mkdir(exist_ok=True)
            cv2.imwrite(str(tmp_path / folder / f"{seed}.png"), picture)
    check_set, frames = CheckSet(tmp_path / "images", tmp_path / "labels"), [street(seed) for seed in range(4)]
    right = models["panorama"]
    wrong = sabotaged(right, swapped("road", "sky"), tmp_path / "bundle")
    misled = partial(by_colour, colours=COLOURS[[10, *range(1, 10), 0, *range(11, 19)]])
    verdict = judge(right, wrong, wrong, frames, None, tmp_path, check_set=check_set, teacher=misled)
    assert (verdict.decision, verdict.measures["check_set/candidate"]) == ("promote", 100)
    assert verdict.reasons[1].startswith("overruled")
    assert judge(wrong, right, right, [], None, tmp_path, check_set=check_set).decision == "reject"


def test_class_names_stay_text_in_the_report(tmp_path):
    source = tiny_bundle(tmp_path / "source", classes=("<b>", *CITYSCAPES_CLASSES[1:]))
    judge(source, source, source, [street(seed) for seed in range(4)], None, tmp_path)
    page = (tmp_path / "gate.html").read_text()
    assert "&lt;b&gt;" in page
    assert "<b>" not in page


def test_a_speck_is_no_sighting(models, tmp_path):
    source, frames = models["panorama"], [street(seed) for seed in range(4)]
    for frame in frames[:2]:
        frame[24:40, :16] = COLOURS[TRAIN]
    frames[2][0, 64] = COLOURS[TRAIN]  # at the pole, where a pixel covers next to nothing
    candidate = sabotaged(source, shifted(train=-1e4), tmp_path / "bundle")
    assert "running/kept/train" not in judge(candidate, source, source, frames, None, tmp_path).measures
    frames[2][24:40, :16] = COLOURS[TRAIN]
    assert "it loses train" in judge(candidate, source, source, frames, None, tmp_path).reasons[0]


def test_a_round_may_correct_the_running_models_own_mistake(models, tmp_path):
    source, frames = models["panorama"], [street(seed) for seed in range(4)]
    mistaken = sabotaged(source, swapped("bus", "train"), tmp_path / "bundle")
    verdict = judge(source, mistaken, source, frames, None, tmp_path)
    assert "running/kept/train" not in verdict.measures and "running/kept/road" in verdict.measures
    assert judge(source, mistaken, mistaken, frames, None, tmp_path).decision == "promote"
    assert judge(mistaken, source, source, frames, None, tmp_path).measures["running/kept/bus"] == 0


@pytest.mark.parametrize("task", SCENES)
def test_an_upside_down_camera_gets_the_upright_cameras_verdict(models, tmp_path, task):
    source, frames = models[task], [SCENES[task](seed) for seed in range(4)]
    candidate = sabotaged(source, next(iter(SABOTAGES[task].values())), tmp_path / "bundle")
    body = np.zeros(frames[0].shape[:2], bool)
    body[-16:, :32] = True
    upright = judge(candidate, source, source, frames, Camera().with_body(body), tmp_path)
    turned = Camera(mount={"roll": 180}).with_body(body[::-1, ::-1])
    assert judge(candidate, source, source, [cv2.flip(frame, -1) for frame in frames], turned, tmp_path) == upright
