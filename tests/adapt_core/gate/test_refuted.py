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
    "bright": ([[0, 0, 0], [0.1, 0.1, 0.1]], [0, -48.05]),
    "corrected": ([[0, 0, 0], [0.09, 0.09, 0.12]], [0, -47.6]),
    "timid": ([[0, 0, 0], [0.09, 0.09, 0.12]], [0, -52.1]),
    "only yellow": ([[0, 0, 0], [0.125, 0.125, -0.25]], [0, -40]),
    "nothing": ([[0, 0, 0], [0.125, 0.125, 0]], [0, -90]),
}


def verdict_on(name, colours, folder, running="running", **options):
    frames = [cv2.cvtColor(view(seed)[..., 0] // 4 + 90, cv2.COLOR_GRAY2RGB) for seed in range(8)]
    for seed, frame in enumerate(frames):
        for place, colour in enumerate(colours):
            cv2.line(frame, (0, 10 + 60 * place + 4 * seed), (255, 40 + 60 * place - 3 * seed), colour, 3)
    old, new = (tiny_bundle(folder / each, "powerline", linear=MODELS[each]) for each in (running, name))
    return judge(new, old, old, frames, None, folder / "report", **options)


def yellow(rgb):
    return cv2.dilate(cv2.inRange(rgb, YELLOW, YELLOW), np.ones((7, 7), np.uint8)) > 0


def losses(verdict):
    return [veto.measure for veto in verdict.vetoes if veto.measure.startswith("kept/wires")]


def test_only_refuted_marks_may_go(tmp_path):
    assert "kept/wires" in losses(verdict_on("no yellow", (YELLOW, WHITE), tmp_path / "a"))
    verdict = verdict_on("no yellow", (YELLOW, WHITE), tmp_path / "b", refuted=yellow)
    assert not losses(verdict) and verdict.measures["running/kept/wires"] == pytest.approx(1)
    assert "kept/wires" in losses(verdict_on("nothing", (YELLOW, WHITE), tmp_path / "c", refuted=yellow))


def test_where_every_mark_is_refuted_faint_wires_are_the_evidence(tmp_path):
    verdict = verdict_on("corrected", (YELLOW,), tmp_path, "bright", refuted=yellow)
    assert verdict.decision == "promote" and "no real wire was checked" in verdict.reasons[-1]
    assert "running/kept/wires" not in verdict.measures
    assert {"running/kept/faint wires", "running/response", "running/steadiness_change"} <= set(verdict.measures)


@pytest.mark.parametrize("colours", [(YELLOW,), (YELLOW, WHITE)], ids=["no wires", "plain wires"])
def test_a_model_that_drops_faint_wires_with_the_marks_is_rejected(tmp_path, colours):
    verdict = verdict_on("timid", colours, tmp_path, "bright", refuted=yellow)
    assert verdict.decision == "reject" and not losses(verdict)
    assert "kept/faint wires" in [veto.measure for veto in verdict.vetoes]


def test_faint_wires_that_the_earlier_model_misses_are_no_evidence(tmp_path):
    verdict = verdict_on("nothing", (YELLOW,), tmp_path, "only yellow", refuted=yellow)
    assert verdict.decision == "not_enough_evidence"


def test_without_corrections_a_log_with_no_wires_is_not_enough(tmp_path):
    assert verdict_on("corrected", (), tmp_path, "bright").decision == "not_enough_evidence"
