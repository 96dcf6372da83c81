import shutil

import cv2
import numpy as np
import pytest

from adapt_core.adaptation.recordings import Recording
from adapt_core.comparison import NEITHER, SKIP, Comparison
from adapt_core.comparison.frames import MOST_FRAMES, unseen_stills
from adapt_core.data.frame_use import digest_of, frame_use
from panoseg.bundle import Bundle, Provenance, Verdict
from panoseg.camera import Camera
from panoseg.errors import PanosegError
from panoseg.labels.forms import Labels
from panoseg.recordings.sources import read_frames
from panoseg.remote.client import deploy
from panoseg.store import Store, StoreError
from tests.support.bundles import tiny_bundle

CLASSES = ("road", "sky")


def model(folder, threshold, **fields):
    """Whatever is brighter than the threshold is sky. The right one is 128."""
    linear = [[0, 0, 0], [1 / 3] * 3], [0, -threshold - 0.1]
    return tiny_bundle(folder, linear=linear, classes=CLASSES, name=folder.name, **fields)


def flight(folder, seed=0, count=6):
    folder.mkdir()
    rng = np.random.default_rng(seed)
    for index in range(count):
        cv2.imwrite(str(folder / f"{index}.png"), np.kron(rng.integers(0, 256, (8, 16)), np.ones((8, 8))).astype("u1"))
    return Recording(folder, None, Camera())


@pytest.fixture
def log(tmp_path):
    return flight(tmp_path / "log")


@pytest.fixture
def old(tmp_path):
    return model(tmp_path / "old", 180)


@pytest.fixture
def new(tmp_path, log, old):
    digests = list(map(digest_of, read_frames(log.path)))
    verdict = Verdict(decision="not_enough_evidence", reasons=["too few frames"], running_id=old.manifest.id)
    provenance = Provenance(frames=frame_use(digests[:2], digests[2:], None))
    return model(tmp_path / "new", 128, adapted=True, verdict=verdict, provenance=provenance)


@pytest.fixture
def opened(tmp_path, new, old, log):
    return lambda one=new, other=old, logs=(log,): Comparison.open(one, other, logs, tmp_path / "labels")


def answer_truly(comparison, most=1000):
    for _ in range(most):
        if question := comparison.question():
            is_bright = comparison.picture(question.frame)[question.y, question.x, 0] > 128
            comparison.answer(question.number, CLASSES[int(is_bright)])
    return comparison.state().conclusion


def test_a_better_model_is_promoted_in_a_copy_that_deploys(opened, new, old):
    comparison = opened(old, new)
    conclusion = answer_truly(comparison)
    assert conclusion.headline == "new is better than old." and comparison.state().answered < 15
    assert conclusion.details[-1] == f"To deploy it: panoseg models deploy {conclusion.bundle}"
    assert Store().deploy(conclusion.bundle).manifest.id == new.manifest.id
    assert Bundle.open(conclusion.bundle).manifest.provenance == new.manifest.provenance
    with pytest.raises(StoreError, match="not promoted"):
        Store().deploy(new.path)


def test_a_worse_model_is_rejected(opened, old, tmp_path):
    worse = model(tmp_path / "worse", 240, adapted=True, verdict=Verdict(decision="promote"))
    conclusion = answer_truly(opened(worse, old))
    assert conclusion.outcome == "worse" and "Keep old" in conclusion.details[-1]
    with pytest.raises(StoreError, match="worse is worse than old"):
        Store().deploy(conclusion.bundle)


def test_the_promoted_original_of_a_worse_model_deploys_only_by_force_or_after_an_undo(opened, old, tmp_path):
    worse = model(tmp_path / "worse", 240, adapted=True, verdict=Verdict(decision="promote"))
    answer_truly(comparison := opened(worse, old))
    with pytest.raises(StoreError, match="worse is worse than old"):
        deploy(worse, tmp_path / "robot")
    assert not Store(tmp_path / "robot").current("panorama")
    deploy(worse, tmp_path / "forced", force=True)
    deploy(old, tmp_path / "robot")
    comparison.undo()
    deploy(worse, tmp_path / "robot")
    assert Store(tmp_path / "robot").current("panorama").manifest.id == worse.manifest.id


def test_models_that_hardly_differ_need_no_question(opened, new, tmp_path):
    comparison = opened(new, model(tmp_path / "twin", 129))
    conclusion = comparison.state().conclusion
    assert comparison.question() is None and (conclusion.outcome, conclusion.bundle) == ("no_real_difference", None)


def test_skipping_everything_decides_nothing(opened, monkeypatch):
    monkeypatch.setattr("adapt_core.comparison.session.MOST_QUESTIONS", 60)
    comparison = opened()
    while question := comparison.question():
        comparison.answer(question.number, SKIP)
    assert (comparison.state().conclusion.outcome, comparison.state().conclusion.bundle) == ("undecided", None)


def test_answers_survive_a_restart_and_undo_asks_again(opened, monkeypatch):
    first = opened()
    asked = first.question()
    first.undo()
    first.answer(1, NEITHER)
    answer_truly(first, 2)
    monkeypatch.setattr("adapt_core.comparison.session.Segmenter", None)
    second = opened()
    assert second.question() == first.question() and second.question().number == 4
    for _ in range(3):
        second.undo()
    assert opened().question() == asked
    with pytest.raises(PanosegError, match="another program"):
        first.answer(4, NEITHER)
    assert first.question() == asked


def test_undoing_the_last_answer_withdraws_the_verdict(opened):
    comparison = opened()
    sealed = answer_truly(comparison).bundle
    comparison.undo()
    assert comparison.state().conclusion is None and comparison.question() and not sealed.exists()


def test_starting_again_brings_the_same_questions(opened):
    first = opened()
    text = first.path.read_text()
    first.path.unlink()
    assert opened().path.read_text() == text


def test_stale_and_unknown_answers_are_refused(opened):
    comparison = opened()
    comparison.answer(1, "sky")
    for number, choice in ((1, "sky"), (3, "sky"), (2, "pallet")):
        with pytest.raises(PanosegError, match="question"):
            comparison.answer(number, choice)
    assert opened().state().answered == 1


@pytest.mark.parametrize("edit", [lambda text: text[:99], lambda text: text.replace('version": 1', 'version": 2')])
def test_a_damaged_or_newer_file_is_named_and_kept(opened, edit):
    path = opened().path
    path.write_text(text := edit(path.read_text()))
    with pytest.raises(PanosegError, match=path.name):
        opened()
    assert path.read_text() == text


def test_answers_are_no_labels(opened, tmp_path):
    answer_truly(opened())
    with pytest.raises(PanosegError, match="has no labels"):
        Labels(tmp_path / "labels", CLASSES)


def test_training_frames_are_left_out_under_any_name(opened, log, tmp_path):
    renamed = log._replace(path=shutil.copytree(log.path, tmp_path / "renamed"))
    (renamed.path / "0.png").rename(renamed.path / "9.png")
    comparison = opened(logs=[renamed, flight(tmp_path / "later", seed=1, count=3)])
    assert comparison.state().frames == 4 + 3 and not comparison.state().warnings
    assert not np.array_equal(comparison.picture("2"), comparison.picture("2 (recording 2)"))
    with pytest.raises(PanosegError, match="no frame '9'"):
        comparison.picture("9")
    for index in range(2, 6):
        (renamed.path / f"{index}.png").unlink()
    with pytest.raises(PanosegError, match="give a new one"):
        opened(logs=[renamed])


def test_a_long_recording_gives_the_same_sample_however_it_is_split(old, tmp_path):
    whole, rest = flight(tmp_path / "whole", count=60), Recording(tmp_path / "rest", None, Camera())
    names = [still.name for still in unseen_stills([whole], None, [old.manifest])]
    assert len(names) == MOST_FRAMES and {int(name) // 20 for name in names} == {0, 1, 2}
    rest.path.mkdir()
    for index in range(40, 60):
        (whole.path / f"{index}.png").rename(rest.path / f"{index}.png")
    assert {still.name for still in unseen_stills([whole, rest], None, [old.manifest])} == set(names)


def test_a_recording_that_both_learnt_from_gives_only_what_both_held_out(new, log, tmp_path):
    digests = list(map(digest_of, read_frames(log.path)))
    provenance = Provenance(frames=frame_use(digests[:1], digests[4:], None))
    other = model(tmp_path / "other", 150, adapted=True, provenance=provenance)
    assert [still.name for still in unseen_stills([log], None, [new.manifest, other.manifest])] == ["4", "5"]


def test_a_parents_training_frames_stay_known(new):
    trained, held_out = (part.split() for part in dict(new.manifest.provenance.frames).values())
    use = frame_use([held_out[0]], [trained[0], "fresh"], new.manifest)
    assert use.training.split() == [held_out[0], *trained] and use.held_out.split() == ["fresh", *held_out[1:]]


def test_a_model_that_does_not_name_its_frames_is_warned_of(opened, old, tmp_path):
    state = opened(model(tmp_path / "released", 128, adapted=True), old).state()
    assert state.frames == 6 and "does not say which frames" in state.warnings[0]


def test_the_models_must_be_two_of_one_task(opened, old, tmp_path):
    for other, message in ((old, "both models"), (tiny_bundle(tmp_path / "wires", "powerline"), "powerline")):
        with pytest.raises(PanosegError, match=message):
            opened(old, other)


def test_wires(opened, tmp_path):
    eager, right = (
        tiny_bundle(tmp_path / name, "powerline", linear=([[0, 0, 0], [1 / 3] * 3], [0, -least - 0.1]), name=name)
        for name, least in (("eager", 150), ("right", 230))
    )
    comparison = opened(right, eager)
    while question := comparison.question():
        is_wire = comparison.picture(question.frame)[question.y, question.x, 0] > 230
        comparison.answer(question.number, "wire" if is_wire else "not a wire")
    conclusion = comparison.state().conclusion
    assert conclusion.headline == "right is better than eager." and "wire IoU" in conclusion.details[0]
