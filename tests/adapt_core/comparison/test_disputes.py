from collections import Counter

import numpy as np
import pytest

from adapt_core.comparison.disputes import SHIFT_WEIGHT, Disputes, FrameDisputes, Vocabulary
from adapt_core.comparison.sequence import Tally, estimate
from panoseg.errors import PanosegError
from panoseg.labels.classes import ungrouped
from panoseg.scoring.scores import ClassScorer
from tests.support.bundles import tiny_bundle

CLASSES = ("road", "sky", "pole")


def vocabulary(folder, new=CLASSES, old=CLASSES, groups=None):
    return Vocabulary.of(*(tiny_bundle(folder / "+".join(one), classes=one).manifest for one in (new, old)), groups)


def disputes(new, old, names):
    return Disputes([FrameDisputes.of("frame", [new, old], names)], names)


def miou(mask, truth):
    scorer = ClassScorer(ungrouped(CLASSES), CLASSES)
    scorer.add(scorer.compare(mask, truth))
    return scorer.scores()["miou"]


def test_the_estimate_follows_miou_where_pixel_accuracy_says_the_opposite(tmp_path):
    truth = np.zeros((100, 200), np.uint8)
    truth[:50], truth[50:, :4] = 1, 2
    new, old = truth.copy(), truth.copy()
    new[50:54, 100:], old[50:, :2] = 1, 0
    assert (new != truth).sum() > 3 * (old != truth).sum()
    found = disputes(new, old, vocabulary(tmp_path))
    points = found.draw(4000, np.random.default_rng(0))
    assert all((CLASSES[new[p.y, p.x]], CLASSES[old[p.y, p.x]]) == (p.candidate, p.baseline) for p in points)
    mean = np.mean([1 if CLASSES[truth[point.y, point.x]] == point.candidate else -1 for point in points])
    assert found.at_stake * mean == pytest.approx(miou(new, truth) - miou(old, truth), abs=1)


def test_the_choices_are_the_same_whichever_model_said_what(tmp_path):
    left = np.zeros((40, 40), np.uint8)
    left[:, :20] = 1
    points = disputes(left, 1 - left, vocabulary(tmp_path)).draw(50, np.random.default_rng(0))
    assert {point.candidate for point in points} == {"road", "sky"}
    assert {point.choices for point in points} == {("road", "sky")}


def test_a_name_of_only_one_model_is_hidden_among_all_the_names(tmp_path):
    names, mask = vocabulary(tmp_path, new=("Road", "sky", "pallet")), np.zeros((8, 8), np.uint8)
    (point,) = disputes(mask + 2, mask, names).draw(1, np.random.default_rng(0))
    assert (point.candidate, point.choices) == ("pallet", ("Road", "pallet", "pole", "sky"))


def test_unknown_pixels_and_classes_of_one_group_are_no_dispute(tmp_path):
    names = vocabulary(tmp_path, new=("path", "sky"), groups={"path": ("road", "pole"), "sky": ("sky",)})
    found = disputes(np.uint8([[0, 0, 1, 255, 1]]), np.uint8([[0, 2, 1, 0, 255]]), names)
    assert found.at_stake == 0 and found.draw(5, np.random.default_rng(0)) == []


def test_models_with_no_class_in_common_need_a_classes_file(tmp_path):
    with pytest.raises(PanosegError, match="--classes"):
        vocabulary(tmp_path, new=("path", "grass"))


def test_a_speck_counts_for_less_than_a_class(tmp_path):
    old = np.zeros((400, 400), np.uint8)
    new = old.copy()
    new[0, :2] = 2
    assert 0 < disputes(new, old, vocabulary(tmp_path)).at_stake < 2


def poles_and_wall():
    """Outlines may shift by 2 px in a frame of this size."""
    mask = np.zeros((100, 1024), np.uint8)
    mask[:, 600:] = 1
    for left in range(20, 500, 40):
        mask[:, left : left + 6] = 2
    return mask


def test_an_outline_that_moved_a_little_is_asked_about_less_than_a_thing_that_is_gone(tmp_path):
    old, new = poles_and_wall(), poles_and_wall()
    new[:, 20:26] = 0
    new[:, [66, 67, 106, 107, 146, 147]] = 2
    points = disputes(new, old, vocabulary(tmp_path)).draw(2000, np.random.default_rng(0))
    assert np.mean([point.x < 26 for point in points]) == pytest.approx(1 / (1 + SHIFT_WEIGHT), abs=0.03)


def test_a_model_that_only_fattens_poles_is_found_worse_by_as_much_as_it_is(tmp_path):
    truth = poles_and_wall()
    fat = np.where(np.roll(truth, 2, axis=1) == 2, np.uint8(2), truth)
    found = disputes(fat, truth, vocabulary(tmp_path))
    assert found.counted == pytest.approx(SHIFT_WEIGHT)
    assert estimate(Tally(), found.at_stake, found.counted).outcome == "undecided"
    result = estimate(Tally(baseline=20), found.at_stake, found.counted)
    assert result.outcome == "worse" and result.low - 0.1 <= miou(fat, truth) - 100 <= result.high


def test_a_wire_is_disputed_only_where_the_other_model_has_none_nearby(tmp_path):
    manifest = tiny_bundle(tmp_path, "powerline").manifest
    new, old = np.zeros((2, 100, 4000), np.uint8)
    new[11], old[13], new[51], old[81, :2000] = 1, 1, 1, 1
    points = disputes(new, old, Vocabulary.of(manifest, manifest)).draw(300, np.random.default_rng(0))
    counts = Counter((point.y, point.candidate) for point in points)
    assert counts.keys() == {(51, "wire"), (81, "not a wire")} and counts[51, "wire"] == pytest.approx(200, abs=25)
    assert {(point.choices, point.radius) for point in points} == {(("wire", "not a wire"), 12)}
