"""A check with no evidence has not passed, with labels or without."""

from functools import partial

import cv2
import numpy as np
import pytest

from adapt_core.gate import CheckSet
from panoseg.errors import PanosegError
from panoseg.segmenter import Segmenter
from tests.adapt_core.gate.test_gate import COLOURS, PERSON, by_colour, field, judge, models, street, street_labels  # noqa: F401
from tests.support.bundles import tiny_bundle
from tests.support.methods import save_image
from tests.support.sabotage import sabotaged, shifted

WHITE, YELLOW = (255, 255, 255), (255, 255, 0)


@pytest.fixture(scope="module")
def wires(models):  # noqa: F811
    return models["powerline"]


@pytest.fixture(scope="module")
def streets(models):  # noqa: F811
    return models["panorama"]


@pytest.fixture(scope="module")
def misses_yellow(tmp_path_factory):
    linear = [[0, 0, 0], [0.25, 0.125, 0.1]], [0, -100.5625]
    return tiny_bundle(tmp_path_factory.mktemp("model"), "powerline", linear=linear)


def tiles(seed, size=(256, 128)):
    """Dark ground with sharp edges, and no wire."""
    colours = np.random.default_rng(seed).integers(0, 128, (8, 16, 3), np.uint8)
    return cv2.resize(colours, size, interpolation=cv2.INTER_NEAREST)


def strung(seed, *rows, size=(256, 128)):
    """A frame with level wires, each (top, width, colour), and its label."""
    rgb, label = tiles(seed, size), np.zeros(size[::-1], np.uint8)
    for top, width, colour in rows:
        rgb[top + 5 * seed :][:width], label[top + 5 * seed :][:width] = colour, 1
    return rgb, label


def check_set(folder, pairs):
    for index, (rgb, label) in enumerate(pairs):
        save_image(folder / f"images/{index}.png", rgb)
        save_image(folder / f"labels/{index}.png", label)
    return CheckSet(folder / "images", folder / "labels")


def test_a_log_with_no_wire_proves_nothing(wires, tmp_path):
    verdict = judge(wires, wires, wires, [tiles(seed) for seed in range(6)], None, tmp_path)
    assert verdict.decision == "not_enough_evidence" and "show a wire" in verdict.reasons[0]


def test_the_few_frames_with_wires_are_sought_out(wires, tmp_path):
    seen = [field(seed) if seed in (1, 2, 3) else tiles(seed) for seed in range(100)]
    verdict = judge(wires, wires, wires, [tiles(seed) for seed in range(100, 104)], None, tmp_path, seen=seen)
    assert (verdict.decision, verdict.measures["running/kept/wires"]) == ("promote", 1)


def test_panoramas_of_one_class_prove_nothing(tmp_path):
    model = tiny_bundle(tmp_path / "model", classes=("road", "sky"), linear=([[0, 0, 0], [1, 0, 0]], [0, -200.5]))
    teacher = partial(by_colour, colours=[(64, 64, 64), WHITE])
    verdict = judge(model, model, model, [tiles(seed) for seed in range(6)], None, tmp_path, teacher=teacher)
    assert verdict.decision == "not_enough_evidence" and "only one class" in verdict.reasons[0]


def test_blind_and_frozen_frames_are_no_evidence_and_are_counted(streets, tmp_path):
    dark = [np.full((64, 128, 3), level, np.uint8) for level in (0, 3, 255)]
    verdict = judge(streets, streets, streets, [*dark, street(0), street(0), street(1)], None, tmp_path)
    assert verdict.decision == "not_enough_evidence" and "held-out frames: 2" in verdict.reasons[0]
    assert "3 blind and 1 frozen of 6 frames" in verdict.reasons[-1]


def test_a_promotion_names_the_classes_that_it_could_not_check(streets, tmp_path):
    verdict = judge(streets, streets, streets, [street(seed) for seed in range(4)], None, tmp_path)
    assert verdict.decision == "promote" and "train" in verdict.reasons[0].split("too rare")[1]


@pytest.mark.parametrize(
    ("size", "kept", "lost", "width"),
    [
        ((512, 256), [(100, 40)], 1, "1-2 px"),
        ((512, 512), [(100, 60), (200, 60), (300, 60), (400, 60)], 20, "17-48 px"),
        ((3840, 2160), [(1000, 100)], 6, "3-6 px"),
    ],
)
def test_a_loss_at_one_width_cannot_hide_in_the_pool(wires, misses_yellow, tmp_path, size, kept, lost, width):
    rows = [(*wire, WHITE) for wire in kept] + [(21, lost, YELLOW)]
    frames = [strung(seed, *rows, size=size)[0] for seed in range(3)]
    verdict = judge(misses_yellow, wires, wires, frames, None, tmp_path)
    assert verdict.measures["running/kept/wires"] > 0.9
    assert verdict.decision == "reject" and f"it loses wires {width} wide" in verdict.reasons[0]


def test_a_check_set_vetoes_a_loss_at_one_width(misses_yellow, tmp_path):
    """The running model also marks a red roof, so the candidate has the better IoU."""
    running = tiny_bundle(tmp_path / "running", "powerline", linear=([[0, 0, 0], [1, 0, 0]], [0, -200.5]))
    pairs = [strung(seed, (60, 30, WHITE), (20, 1, YELLOW)) for seed in range(3)]
    for rgb, _ in pairs:
        rgb[-10:] = 255, 0, 0
    verdict = judge(misses_yellow, running, running, [], None, tmp_path, check_set=check_set(tmp_path, pairs))
    assert verdict.measures["check_set/candidate"] > verdict.measures["check_set/running"]
    assert verdict.decision == "reject" and "recall of wires 1-2 px wide falls" in verdict.reasons[0]


@pytest.mark.parametrize(("shift", "decision"), [(-1e4, "reject"), (0.5, "not_enough_evidence")])
def test_a_check_set_on_which_both_models_score_nothing_promotes_nothing(wires, tmp_path, shift, decision):
    missed = check_set(tmp_path, [strung(seed, (40, 3, (0, 0, 0))) for seed in range(3)])
    candidate, frames = sabotaged(wires, shifted(wire=shift), tmp_path / "bundle"), [field(seed) for seed in range(4)]
    assert judge(candidate, wires, wires, frames, None, tmp_path, check_set=missed).decision == decision


def test_a_check_set_without_people_does_not_excuse_losing_them(streets, tmp_path):
    labels = [np.where(street_labels(seed) == PERSON, 0, street_labels(seed)) for seed in range(3)]
    empty_streets = check_set(tmp_path, [(COLOURS[label], label) for label in labels])
    candidate, frames = sabotaged(streets, shifted(person=-1e4), tmp_path / "bundle"), list(map(street, range(4)))
    verdict = judge(candidate, streets, streets, frames, None, tmp_path, check_set=empty_streets)
    assert verdict.decision == "reject" and "it loses people" in verdict.reasons[0]


def test_one_labelled_frame_overrules_nothing(streets, tmp_path):
    one = check_set(tmp_path, [(street(0), street_labels(0))])
    assert judge(streets, streets, streets, [], None, tmp_path, check_set=one).decision == "not_enough_evidence"


def test_a_check_set_of_blind_frames_is_refused(wires, tmp_path):
    blind = check_set(tmp_path, [(np.zeros((128, 256, 3)), strung(0, (40, 3, WHITE))[1])])
    with Segmenter(wires) as segmenter, pytest.raises(PanosegError, match="nothing to score"):
        blind.check(segmenter)
