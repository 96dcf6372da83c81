import pytest

from adapt_core.comparison.record import Answers, Point
from adapt_core.comparison.verdict import revised_verdict
from panoseg.bundle import Verdict
from panoseg.bundle.manifest import Veto
from tests.support.bundles import tiny_bundle

# What the candidate says, what the baseline says, and the answer.
TRUCKS = [("building", "truck", "building")] * 20
NO_PEOPLE = [("pole", "person", "pole")] * 20
NO_WIRES, NEW_WIRES = [("not a wire", "wire", "not a wire")] * 20, [("wire", "not a wire", "wire")] * 20
WIRES_KEPT = {"running/kept/wires": 1.0}


@pytest.fixture
def revised(tmp_path):
    def revise(said, *vetoes, task="panorama", frames=4, against=None, classes=None, **fields):
        old = tiny_bundle(tmp_path, task).manifest
        found = tuple(Veto(measure=name, against_id=against or old.id, reason=f"veto {name}") for name in vetoes)
        verdict = {"decision": "reject" if vetoes else "not_enough_evidence", "running_id": old.id, "vetoes": found}
        update = {"adapted": True, "verdict": Verdict(**verdict | fields), "classes": classes or old.classes}
        points = [
            Point(frame=str(index % frames), x=0, y=0, radius=3, choices=(), candidate=new, baseline=earlier)
            for index, (new, earlier, _) in enumerate(said)
        ]
        answers = Answers(
            candidate_id="new",
            baseline_id=old.id,
            frames=("0", "1", "2", "3"),
            at_stake=20,
            points=points,
            answers=[answer for *_, answer in said],
        )
        assert answers.estimate.outcome == "better"
        verdict, why = revised_verdict(old.model_copy(update=update), old, answers, "it is better")
        return verdict.decision if verdict else " ".join(why)

    return revise


def test_answers_overrule_what_they_speak_of(revised):
    assert revised(TRUCKS) == "promote"
    assert revised(TRUCKS, "kept/truck", "growth/building", "teacher_agreement_change") == "promote"
    assert revised(NEW_WIRES, "growth/wires", task="powerline", measures=WIRES_KEPT) == "promote"


@pytest.mark.parametrize(
    "veto", ["kept/people", "kept/small people", "kept/car", "growth/truck", "gain_from_bgr", "response", "unheard of"]
)
def test_other_vetoes_stand(revised, veto):
    assert f"veto {veto};" in revised(TRUCKS + NO_PEOPLE, "kept/truck", veto)


def test_a_lost_class_that_the_answers_confirm_stands(revised):
    assert "veto kept/car" in revised(TRUCKS * 2 + [("road", "car", "car"), ("road", "car", "road")] * 3, "kept/car")


@pytest.mark.parametrize("veto", ["kept/wires", "kept/wires 7-16 px wide", "kept/rendered wires"])
def test_lost_wires_always_stand(revised, veto):
    assert f"veto {veto};" in revised(NO_WIRES, veto, task="powerline", measures=WIRES_KEPT)


def test_fewer_false_wires_do_not_show_that_real_ones_are_found(revised):
    assert "still finds real wires" in revised(NO_WIRES, task="powerline")


def test_a_better_mean_does_not_excuse_missing_people(revised):
    assert "misses people at 3" in revised(TRUCKS * 2 + [("road", "person", "person")] * 3)
    assert "no class for people" in revised(TRUCKS, classes=("building", "road"))


def test_the_answers_must_be_about_the_gates_models_and_several_frames(revised, home):
    (kept := home / "originals" / "first").mkdir(parents=True)
    assert f"which is in {kept}" in revised(TRUCKS, running_id="first")
    assert "would replace another" in revised(TRUCKS, running_id="another")
    assert "veto kept/truck" in revised(TRUCKS, "kept/truck", against="the-original")
    assert "3 frames" in revised(TRUCKS, frames=2)


def test_a_rejection_by_labels_or_by_an_engine_stands(revised):
    assert "can be overruled" in revised(TRUCKS, decision="reject", running_id=None)
