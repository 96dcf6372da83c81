from adapt_core.training.loop import Schedule, train
from tests.support import toy_problems
from tests.support.sfuda import stages
from tests.support.toy_problems import BLUE, FENCE, GRASS, GREY, ROAD, SKY, belief

STEPS, FOV = 20, 40


def test_it_learns_from_the_log_what_grey_is(tmp_path):
    source, fence = toy_problems.street_model(), {}
    for fenced in (True, False):
        frames, folder = [toy_problems.street(seed, fenced)[0] for seed in range(4)], tmp_path / str(fenced)
        # This network knows nothing but colours, so they stay as they are.
        _, method = stages(source, frames, toy_problems.STREET_INPUT, FOV, folder, cuts=[{}], most_zoom=4)
        model = train(method, Schedule(STEPS), folder / "target")
        assert [belief(model, colour).argmax() for colour in (GRASS, BLUE)] == [ROAD, SKY]
        fence[fenced] = belief(model, GREY)[FENCE]
    assert fence[True] > fence[False] + 0.04
