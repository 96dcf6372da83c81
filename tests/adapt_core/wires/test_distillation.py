"""The default wire method, on a network that goes by colour."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch
from torch import nn

from adapt_core.data.marks import LabelledFrame, Mark
from adapt_core.models.base import Output, SegmentationModel
from adapt_core.training.loop import Schedule
from adapt_core.training.parts import TrainingInputs
from adapt_core.wires import distillation
from adapt_core.wires.corrections import Corrections
from adapt_core.wires.teacher import AS_IN_FLIGHT
from panoseg.camera import Camera
from panoseg.heads import head_of
from panoseg.images.class_ids import WIRE_CLASSES
from tests.support import toy_problems
from tests.support.toy_problems import GRASS, WHITE, YELLOW, belief

SIZE = (192, 128)
METHOD = distillation.WireDistillation().changed(
    {"lessons": {"crop": 64, "colour_change": 0, "span_chance": 0}, "fine_tuning": {"rate": 0.05}}
)
# A rule by colour cannot drop yellow and keep every faint wire.
UNLIMITED = METHOD.changed({"recall_limit": {"least_kept": 0}})


class ColourRule(SegmentationModel):
    """Sure that white is wire and grass is not. `yellow` is its margin for that colour."""

    def __init__(self, yellow):
        super().__init__("colour-rule", WIRE_CLASSES)
        self.encoder, self.decoder = nn.Conv2d(3, 3, 1, bias=False), nn.Conv2d(3, 1, 1, bias=False)
        colours = self.normalise(torch.tensor([GRASS, WHITE, YELLOW])[..., None, None]).flatten(1)
        self.encoder.weight.data = torch.eye(3)[..., None, None]
        self.decoder.weight.data = torch.linalg.solve(colours, torch.tensor([-6.0, 8.0, yellow])).view(1, 3, 1, 1)

    def forward(self, images):
        features = self.encoder(self.normalise(images))
        margin = self.decoder(features)
        return Output(torch.cat([torch.zeros_like(margin), margin], 1), features, features)


def lines(seed):
    """A yellow line at y = 30 + `seed`, and a white one."""
    rgb = np.full((*SIZE[::-1], 3), GRASS, np.uint8)
    rgb[28 + seed : 33 + seed], rgb[90:95] = YELLOW, WHITE
    return rgb


def flowers(seed):
    rgb = np.full((*SIZE[::-1], 3), GRASS, np.uint8)
    for centre in 40 * np.random.default_rng(seed).integers(1, (5, 3), (6, 2)):
        cv2.circle(rgb, centre.tolist(), 9, YELLOW, -1)
    return rgb


@pytest.fixture
def inputs_for(tmp_path, monkeypatch):
    def make(draw, yellow, mark=None):
        for name in ("parent_model", "original_model"):
            monkeypatch.setattr(TrainingInputs, name, lambda _: ColourRule(yellow))
        monkeypatch.setattr(distillation, "source_domain", lambda *_, **__: toy_problems.WhiteWires())
        folder, bundle = (
            tmp_path / draw.__name__,
            SimpleNamespace(manifest=SimpleNamespace(id="rule", classes=WIRE_CLASSES)),
        )
        frames = toy_problems.saved(folder / "log", [draw(seed) for seed in range(4)])
        geometry = Camera().geometry(head_of("powerline"))
        marks = mark and [mark._replace(points=np.divide(mark.points, SIZE))]
        labelled = [LabelledFrame(frames.paths[0], marks, set(), None, None, geometry, SIZE)] if mark else []
        return TrainingInputs(bundle, bundle, frames, SIZE, None, None, folder, labelled=labelled)

    return make


def adapted(inputs, steps=40, method=UNLIMITED):
    model = method.adapt(inputs, AS_IN_FLIGHT, Schedule(steps))
    assert belief(model, WHITE)[1] > 0.9 and belief(model, GRASS)[1] < 0.1
    assert torch.equal(model.encoder.weight, ColourRule(0).encoder.weight)
    return model


def test_the_log_teaches_what_is_a_wire_and_the_rest_is_kept(inputs_for):
    before = belief(ColourRule(1), YELLOW)[1]
    assert belief(adapted(inputs_for(lines, 1)), YELLOW)[1] > before + 0.05
    assert belief(adapted(inputs_for(flowers, 1)), YELLOW)[1] < 0.5


def test_a_run_of_a_few_steps_stays_near_its_start(inputs_for):
    assert belief(adapted(inputs_for(flowers, 1), steps=2), YELLOW)[1] == pytest.approx(0.73, abs=0.03)


def test_one_click_outweighs_the_same_false_mark_in_all_other_frames(inputs_for):
    inputs = inputs_for(lines, 2, Mark("not a wire", ((50, 31),)))
    assert belief(adapted(inputs), YELLOW)[1] < 0.5


def test_a_click_is_followed_only_as_far_as_faint_wires_stay(inputs_for, capsys):
    inputs = inputs_for(lines, 2, Mark("not a wire", ((50, 31),)))
    limited, unlimited = (belief(adapted(inputs, method=method), YELLOW)[1] for method in (METHOD, UNLIMITED))
    assert unlimited < limited < belief(ColourRule(2), YELLOW)[1]
    assert capsys.readouterr().out.count("of what was learnt") == 1


def test_a_refuted_mark_puts_its_like_in_doubt_and_no_other(inputs_for):
    other = lines(20)
    other[90:95] = 200
    assert belief(ColourRule(2), (200, 200, 200))[1] > 0.5
    corrections = Corrections(inputs_for(lines, 2, Mark("not a wire", ((50, 31),))))
    doubted = corrections.of(other, corrections.found(other)).unknown
    assert doubted[48:53].all() and not doubted[70:].any()
    assert not corrections.refuted(other).any()
    assert corrections.refuted(corrections.frames[0].rgb)[31, 50]


def test_a_drawn_wire_is_learnt(inputs_for):
    inputs = inputs_for(lines, -1, Mark("wire", ((5, 33), (185, 28)), "line"))
    assert belief(adapted(inputs), YELLOW)[1] > 0.5


def test_a_student_is_trained_in_all_its_layers(inputs_for, monkeypatch):
    inputs, student = inputs_for(lines, 2), ColourRule(0)
    monkeypatch.setattr(TrainingInputs, "student", lambda _: student)
    assert METHOD.changed({"student": {"training": {"crop": 64}}}).adapt(inputs, AS_IN_FLIGHT, Schedule(5)) is student
    assert belief(student, YELLOW)[1] > 0.5 and not torch.equal(student.encoder.weight, ColourRule(0).encoder.weight)
