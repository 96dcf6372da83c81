import cv2
import numpy as np
import pytest

from adapt_core.wires.tracing import drawn_line, mark_under, wire_between


def test_a_click_beside_a_mark_takes_all_of_it_and_no_other():
    found = np.zeros((200, 400), np.float32)
    found[50:54, 20:380] = found[90:94, 20:380] = 0.9
    assert np.array_equal(mark_under(np.array([30, 58]), found), (found > 0) & (np.arange(200) < 70)[:, None])
    assert not mark_under(np.array([30, 150]), found).any()


def test_a_wire_that_crosses_a_refuted_mark_is_left_alone():
    kerb, wire = np.zeros((2, 300, 400), np.float32)
    cv2.line(kerb, (0, 150), (399, 160), 0.9, 4)
    cv2.line(wire, (120, 0), (260, 299), 0.9, 3)
    mark = mark_under(np.array([30, 151]), np.maximum(kerb, wire))
    assert mark[kerb > 0].mean() > 0.95 and mark[wire > 0].mean() < 0.05


@pytest.mark.parametrize(("width", "grey"), [(1, 200), (5, 20), (11, 220)])
def test_inexact_clicks_find_a_sagging_wire_and_its_width(width, grey):
    rgb = np.random.default_rng(0).integers(90, 130, (200, 400, 3), np.uint8)
    x = np.linspace(0, 399, 50)
    curve = np.column_stack([x, 80 + x / 10 - 10 * ((x - 200) / 160) ** 2])
    rgb[truth := drawn_line(curve, width, rgb.shape)] = grey
    wire, corridor = wire_between(np.array([40.0, 78]), np.array([360.0, 102]), rgb)
    between = np.s_[:, 45:355]
    assert wire[between][truth[between]].mean() > 0.95
    assert wire[between].sum(0).mean() <= width + 3
    assert not wire[:, :25].any() and corridor[truth].mean() > 0.9
