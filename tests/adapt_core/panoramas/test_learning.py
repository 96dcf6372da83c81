import pytest
import torch

from adapt_core.panoramas.method import SelfTraining, WhitenedFineTuning
from adapt_core.training import loop
from tests.support import toy_problems
from tests.support.distillation import distilled
from tests.support.toy_problems import BLUE, FENCE, GRASS, GREY, ROAD, SKY, belief


@pytest.fixture(scope="module")
def source():
    return toy_problems.street_model()


def adapted(source, folder, steps, fenced=True, as_novice=True):
    frames = toy_problems.saved(folder / "log", [toy_problems.street(seed, fenced)[0] for seed in range(4)])
    first_stage = {"novice_agreement": float(as_novice)}
    return distilled(source, frames, toy_problems.STREET_INPUT, steps, folder, self_training=first_stage)


@pytest.mark.parametrize("as_novice", [True, False], ids=["both stages", "fine-tuning alone"])
def test_self_training_learns_from_the_log_what_grey_is(source, tmp_path, as_novice):
    fence = {}
    for fenced in (True, False):
        model = adapted(source, tmp_path / str(fenced), 100, fenced, as_novice)
        assert [belief(model, colour).argmax() for colour in (GRASS, BLUE)] == [ROAD, SKY]
        fence[fenced] = belief(model, GREY)[FENCE]
    assert fence[True] > max(belief(source, GREY)[FENCE], fence[False]) + 0.05


def test_more_steps_than_suit_the_log_move_the_weights_less(source, tmp_path):
    frames = toy_problems.saved(tmp_path / "log", [toy_problems.street(seed, True)[0] for seed in range(4)])

    def distance(suited_steps):
        settings = {"fewest_steps": suited_steps, "steps_per_view": 1, "self_training": {"novice_agreement": 0}}
        model = distilled(source, frames, toy_problems.STREET_INPUT, 40, tmp_path / str(suited_steps), **settings)
        return sum((new - old).abs().sum() for new, old in zip(model.parameters(), source.parameters(), strict=True))

    assert 0 < distance(4) < distance(40) / 2


@pytest.mark.parametrize(("method", "steps_left"), [(SelfTraining, 7), (WhitenedFineTuning, 1)])
def test_an_interrupted_recipe_goes_on_to_the_same_model(source, tmp_path, monkeypatch, method, steps_left):
    whole = adapted(source, tmp_path / "whole", 10)
    steps = []

    def after_step(self):
        steps.append(type(self))
        if steps.count(method) == 4 and not resumed:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    for kind in (SelfTraining, WhitenedFineTuning):
        monkeypatch.setattr(kind, "after_step", after_step)
    resumed = False
    with pytest.raises(KeyboardInterrupt):
        adapted(source, tmp_path / "cut", 10)
    resumed = True
    steps.clear()
    torch.testing.assert_close(adapted(source, tmp_path / "cut", 10).state_dict(), whole.state_dict(), rtol=0, atol=0)
    assert len(steps) == steps_left
