import numpy as np
import torch

from adapt_core.models.base import Output, SegmentationModel
from adapt_core.training.labelled_log import LabelledLog
from adapt_core.wires.logged import LoggedWires, LoggedWireSettings
from adapt_core.wires.pseudo_labels import PseudoLabelSettings, label_frame, wire_label
from adapt_core.wires.teacher import PyramidTeacher

RULES, CROPS = PseudoLabelSettings(), LoggedWireSettings()


def probability():
    found = np.zeros((400, 600), np.float32)
    found[100:103, :350] = 0.95  # a wire that fades out at x = 350
    found[250:253, 200:220] = 0.95  # a scrap
    found[300:303, 100:400] = 0.4  # long, but unsure
    return found


def test_long_sure_finds_are_wires_and_scraps_are_background():
    label = wire_label(probability(), RULES)
    assert (label[100:103, :350] == 1).all() and (label == 1).sum() == 3 * 350
    assert not label[240:260].any()


def test_what_may_be_a_wire_is_never_taught_as_background():
    label = wire_label(probability(), RULES)
    assert (label[100:103, 360:] == 255).all()
    assert (label[300:303, 100:400] == 255).all()


def test_a_higher_outline_narrows_a_wire_and_its_border_stays_background():
    found = probability()
    found[103, :350] = 0.6
    assert (wire_label(found, RULES)[103, :350] == 1).all()
    narrow = wire_label(found, RULES.changed({"outline": 0.7}))
    assert (narrow[100:103, :350] == 1).all() and not narrow[103, :350].any()


def test_a_frame_with_no_wire_is_all_background():
    assert not wire_label(np.zeros((64, 64), np.float32), RULES).any()


def test_rendering_onto_a_logged_frame_keeps_its_unknown_pixels_unknown(tmp_path):
    log = LabelledLog(tmp_path, 1)
    log.write(0, image=np.full((90, 120, 3), 100, np.uint8), label=np.full((90, 120), 255, np.uint8))
    labels = np.stack(
        [LoggedWires(log, CROPS).sample(np.random.default_rng(seed), (128, 128))[1] for seed in range(20)]
    )
    assert set(np.unique(labels)) == {1, 255}


def test_a_4k_log_is_learned_at_the_scales_of_flight(tmp_path):
    rgb = np.full((2160, 3840, 3), 60, np.uint8)
    rgb[:, np.arange(3840) % 400 < 16] = 255
    log = LabelledLog(tmp_path, 1)
    log.write(0, **label_frame(PyramidTeacher().build(Bright("bright", ("background", "wire"))), RULES, None, rgb))
    assert log.read(0, "image").shape == (1080, 1920, 3)
    labels = [LoggedWires(log, CROPS).crop(np.random.default_rng(seed), (320, 256))[1] for seed in range(30)]
    widths = {np.diff(np.flatnonzero(np.diff(label[128] == 1, prepend=0, append=0)))[::2].max() for label in labels}
    assert 3 <= min(widths) <= 5 and 8 <= max(widths) <= 12


class Bright(SegmentationModel):
    def forward(self, images):
        margin = (images[:, :1].float() - 157) / 10
        return Output(torch.cat([-margin, margin], 1), margin, margin)


def test_every_view_is_turned_back():
    rgb = np.zeros((64, 96, 3), np.uint8)
    rgb[8:12, 5:40] = 255
    teacher = PyramidTeacher(views=[(1, orientation) for orientation in range(8)])
    wire = teacher.build(Bright("bright", ("background", "wire")))(rgb)[0, 1].numpy()
    assert np.allclose(wire, rgb[..., 0] / 255, atol=0.01)
