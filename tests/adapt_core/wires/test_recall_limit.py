"""The line search, on a network that takes what is bright for a wire."""

import numpy as np
import pytest
import torch
from torch import nn

from adapt_core.models.base import Output, SegmentationModel, interpolated
from adapt_core.wires.faint import PICTURES, faint_pictures
from adapt_core.wires.recall_limit import RecallLimitSettings, affordable_share
from panoseg.images.class_ids import WIRE_CLASSES

FRAMES = [np.full((128, 192, 3), 100, np.uint8)]


class Brighter(SegmentationModel):
    def __init__(self, level):
        super().__init__("brighter", WIRE_CLASSES)
        self.level = nn.Parameter(torch.tensor(float(level)))

    def forward(self, images):
        margin = images.float().mean(1, keepdim=True) - self.level
        return Output(torch.cat([torch.zeros_like(margin), margin], 1), margin, margin)


def share_towards(level, most=1, **settings):
    return affordable_share(Brighter(115), Brighter(level), most, FRAMES, RecallLimitSettings(**settings))


def test_a_change_that_loses_no_wire_is_kept(capsys):
    assert share_towards(110) == 1 and share_towards(110, most=0.8) == 0.8
    assert "Keeping" not in capsys.readouterr().out


def test_a_change_that_loses_faint_wires_is_cut_back_to_the_limit():
    strict, lenient = share_towards(135), share_towards(135, least_kept=0.8)
    assert 0 < strict < lenient < 1
    level = interpolated(Brighter(115), Brighter(135), strict).level.item()
    assert level == pytest.approx(115 + 20 * strict)
    assert share_towards(level) == 1 and share_towards(level + 20 / 16) < 1


def test_large_frames_get_their_wires_at_the_base_level():
    pictures = list(faint_pictures([np.full((1080, 1920, 3), 100, np.uint8)], seed=0))
    assert len(pictures) == PICTURES and {picture.rgb.shape for picture in pictures} == {(540, 960, 3)}
    rgb, centres = pictures[0]
    contrast = np.abs(rgb.mean(2) - 100)
    assert contrast[centres].mean() > 5 * contrast[~centres].mean()
