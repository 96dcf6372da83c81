import cv2
import numpy as np
import pytest

from adapt_core.label import selection
from adapt_core.label.selection import Selection
from panoseg.errors import PanosegError
from tests.support.label_pages import planned
from tests.support.logs import view

PLACES = [0] * 150 + [1] * 20 + [2] * 20 + [3] * 20  # a robot that is parked for most of its log


@pytest.fixture(scope="module")
def long_log(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("long"), np.random.default_rng(0)
    for number, place in enumerate(PLACES):
        noise = rng.integers(0, 8, (64, 128, 3), np.uint8)
        cv2.imwrite(str(folder / f"{number:04}.jpg"), cv2.add(view(place, (128, 64)), noise) * (number >= 2))
    return folder


def selection_of(log, count, labelled=()):
    (page,) = planned(log, "--task", "panorama")
    return Selection(page.job, count, set(labelled).__contains__, page.background)


def test_a_long_log_gives_a_few_frames_from_all_its_places_and_always_the_same(long_log, monkeypatch):
    monkeypatch.setattr(selection, "MOST_CANDIDATES", 64)
    positions = [one.position for one in selection_of(long_log, 6)]
    assert len(set(positions)) == 6
    assert {PLACES[position] for position in positions} == {0, 1, 2, 3}
    assert positions == [one.position for one in selection_of(long_log, 6)]


def test_the_first_frame_that_is_not_blind_comes_before_the_rest_is_read(long_log):
    chosen = selection_of(long_log, 6)
    assert next(iter(chosen)).frame.name == "0002"
    assert chosen.read == 3


def test_labelled_frames_come_on_top_of_the_count(long_log):
    assert [one.frame.name for one in selection_of(long_log, 1, ["0033"])] == ["0002", "0033"]


def test_a_log_with_nothing_to_see_says_why(tmp_path):
    cv2.imwrite(str(tmp_path / "black.png"), np.zeros((64, 128, 3), np.uint8))
    with pytest.raises(PanosegError, match="no frame to label; left out 1 blind"):
        list(selection_of(tmp_path, 6))
