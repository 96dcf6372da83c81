"""Marks that a person refuted may go, and all others must stay."""

import cv2
import numpy as np
import pytest

from adapt_core.gate import judge
from tests.support.bundles import tiny_bundle
from tests.support.logs import view

YELLOW, WHITE = (255, 255, 0), (255, 255, 255)
MODELS = {
    "running": ([[0, 0, 0], [0.125, 0.125, 0]], [0, -42.0625]),
    "no yellow": ([[0, 0, 0], [0.0833, 0.0833, 0.0833]], [0, -43.5]),
    "nothing": ([[0, 0, 0], [0.125, 0.125, 0]], [0, -90]),
}


def verdict_on(name, colours, folder, **options):
    frames = [view(seed) // 4 for seed in range(8)]
    for seed, frame in enumerate(frames):
        for place, colour in enumerate(colours):
            cv2.line(frame, (0, 10 + 60 * place + 4 * seed), (255, 40 + 60 * place - 3 * seed), colour, 3)
    old, new = (tiny_bundle(folder / each, "powerline", linear=MODELS[each]) for each in ("running", name))
    return judge(new, old, old, frames, None, folder / "report", **options)


def yellow(rgb):
    return cv2.dilate(cv2.inRange(rgb, YELLOW, YELLOW), np.ones((7, 7), np.uint8)) > 0


def losses(verdict):
    return [veto.measure for veto in verdict.vetoes if "rendered" not in veto.measure and "kept" in veto.measure]


def test_only_refuted_marks_may_go(tmp_path):
    assert "kept/wires" in losses(verdict_on("no yellow", (YELLOW, WHITE), tmp_path / "a"))
    verdict = verdict_on("no yellow", (YELLOW, WHITE), tmp_path / "b", refuted=yellow)
    assert not losses(verdict) and verdict.measures["running/kept/wires"] == pytest.approx(1)
    assert "kept/wires" in losses(verdict_on("nothing", (YELLOW, WHITE), tmp_path / "c", refuted=yellow))


def test_where_every_mark_is_refuted_nothing_shows_that_real_wires_are_kept(tmp_path):
    verdict = verdict_on("no yellow", (YELLOW,), tmp_path, refuted=yellow)
    assert verdict.decision != "promote"
    assert not {"running/kept/wires", "running/response"} & set(verdict.measures)
