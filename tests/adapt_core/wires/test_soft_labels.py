import cv2
import numpy as np
import pytest

from adapt_core.wires.soft_labels import SoftLabelSettings, soft_label

RULES = SoftLabelSettings()


def test_a_gap_is_closed_and_the_wire_keeps_its_width():
    found = np.zeros((200, 400), np.float32)
    found[100:104] = 0.95
    found[100:104, 200:212] = 0.2
    assert np.array_equal(np.argwhere(soft_label(found, RULES) > 127), np.argwhere(found > 0))


def test_a_scrap_is_background_unless_the_edge_cuts_it():
    found = np.zeros((200, 400), np.float32)
    found[50:53, 100:150] = found[150:153, :60] = 0.95
    label = soft_label(found, RULES)
    assert not label[:100].any() and (label[150:153, :30] > 127).all()


@pytest.mark.parametrize("degrees", [30, 90])
def test_wires_that_cross_stay_whole(degrees):
    found = np.zeros((300, 400), np.float32)
    reach = (400 * np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])).astype(int)
    cv2.line(found, (0, 150), (399, 150), 0.95, 5)
    cv2.line(found, *np.add((200, 150), [-reach, reach]).tolist(), 0.95, 3)
    assert (soft_label(found, RULES)[found > 0] > 127).mean() > 0.95


def test_a_frame_with_no_wire_is_all_background():
    assert not soft_label(np.zeros((64, 64), np.float32), RULES).any()
