import numpy as np
import pytest
import torch

from adapt_core.gate.evidence import BaselineMasks, CandidateMasks, Scene
from adapt_core.gate.panorama_vetoes import on_shared_classes
from adapt_core.gate.taught import panorama_scene
from adapt_core.gate.vetoes import Case, wires_kept
from panoseg.camera import Camera


@pytest.mark.parametrize(("length", "vetoed"), [(850, True), (950, False)])
def test_losing_a_seventh_of_the_sure_wires_is_vetoed(length, vetoed):
    old, new = np.zeros((2, 20, 1000), np.uint8)
    old[10] = new[10, :length] = 1
    scene = Scene(old, old, np.full(old.shape, 1 / old.size), held_out=False)
    (measurement,) = wires_kept([Case(scene, CandidateMasks(new, new, new), BaselineMasks(old, old, old, old))] * 3)
    assert measurement.failed == vetoed


@pytest.mark.parametrize(
    ("found_again", "teacher_sure", "vetoed"), [(5, False, True), (2, False, False), (2, True, True)]
)
def test_people_that_are_mostly_false_alarms_need_the_teachers_word(found_again, teacher_sure, vetoed):
    """Of ten small figures, the candidate keeps none."""
    old, new = np.zeros((2, 8, 1024), np.uint8)
    old[4, :100:10] = 1
    stable = np.where((old == 1) & (np.arange(1024) >= 10 * found_again), np.uint8(255), old)
    scene = Scene(old, old, np.full(old.shape, 1 / old.size), held_out=False)
    case = Case(scene, CandidateMasks(new, new, new), BaselineMasks(old, old, stable if teacher_sure else new, stable))
    failed = {one.name for one in on_shared_classes([case] * 3, ("road", "person"), (0, 1)) if one.failed}
    assert ("kept/small people" in failed) == vetoed


def test_a_band_off_the_horizon_is_levelled_and_weighted_by_its_own_latitudes():
    rgb = np.zeros((32, 128, 3), np.uint8)
    rgb[:8] = 255
    looking_down = Camera(vertical_range=(90, 0), mount={"roll": 180}).geometry()
    scene = panorama_scene(rgb, (128, 64), looking_down, lambda _: torch.ones(1, 1, 1, 1), 1, held_out=True)
    assert scene.rgb[-8:].all() and not scene.rgb[:-8].any()
    assert scene.weights[:16].sum() == pytest.approx(np.sin(np.pi / 4), abs=0.01)
