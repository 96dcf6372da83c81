import numpy as np
import torch

from adapt_core.models.mit import EncoderShape
from adapt_core.models.segformer import VARIANTS, SegFormer
from adapt_core.quadformer.method import QuadFormerSettings
from adapt_core.training.loop import Schedule, train
from panoseg.images.class_ids import WIRE_CLASSES
from tests.support import toy_problems
from tests.support.quadformer import method_on
from tests.support.toy_problems import CYAN, WHITE, YELLOW

SIZE, STEPS = (64, 64), 12
# The shape rules would leave wires that it is unsure of alone, and rendered ones have any colour.
PLAIN_PAIRS = {"shape_rules": False, "near": 0, "faded": 0, "with_rendered_wires": 0, "photographed": 0}
FIRST_BELIEFS = {WHITE: 0.99, YELLOW: 0.75, CYAN: 0.25}


def wires(seed, colour):
    return toy_problems.with_wires(np.random.default_rng(seed), SIZE, colour, 9)


def belief(model, colour):
    pictures = [wires(seed, colour) for seed in range(100, 104)]
    return np.mean([toy_problems.probabilities_of(model, rgb)[label == 1, 1].mean() for rgb, label in pictures])


def warm_model():
    torch.manual_seed(0)
    drawn = [(*wires(seed, colour), share) for colour, share in FIRST_BELIEFS.items() for seed in range(2)]
    targets = [np.dstack([1 - share * label, share * label]) for _, label, share in drawn]
    return toy_problems.fitted(SegFormer("tiny", WIRE_CLASSES), [rgb for rgb, *_ in drawn], targets, steps=60)


def test_it_makes_up_its_mind_about_the_wires_in_its_log(tmp_path, monkeypatch):
    monkeypatch.setitem(VARIANTS, "tiny", (EncoderShape((8, 8, 10, 8), (1, 1, 1, 1)), 16))
    warm, adapted = warm_model(), {}
    for colour in (YELLOW, CYAN):
        frames, folder = [wires(seed, colour)[0] for seed in range(10, 14)], tmp_path / str(colour)
        settings = QuadFormerSettings(crop=64, source_pictures=4, rate=3e-3, kept_share=1, pairs=PLAIN_PAIRS)
        torch.manual_seed(0)
        method = method_on(warm, toy_problems.WhiteWires(), frames, folder / "labels", settings)
        adapted[colour] = train(method, Schedule(STEPS), folder)
    assert belief(adapted[YELLOW], YELLOW) > max(belief(warm, YELLOW), belief(adapted[CYAN], YELLOW)) + 0.05
    assert belief(adapted[CYAN], CYAN) < min(belief(warm, CYAN), belief(adapted[YELLOW], CYAN)) - 0.05
    assert min(belief(model, WHITE) for model in adapted.values()) > 0.5
