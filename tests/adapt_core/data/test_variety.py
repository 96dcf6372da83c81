import cv2
import numpy as np
import pytest

from adapt_core.data.frames import FrameSet
from adapt_core.data.variety import SAME_VIEW, signature, varied_order
from panoseg.errors import PanosegError


def place(rng):
    return cv2.resize(rng.integers(40, 220, (4, 8, 3), np.uint8), (256, 128), interpolation=cv2.INTER_CUBIC)


def seen_again(rng, rgb):
    """With sensor noise and another exposure."""
    return (rgb * rng.uniform(0.93, 1.07) + rng.integers(-4, 5, rgb.shape)).clip(0, 255).astype(np.uint8)


def order_of(frames):
    return varied_order(np.stack([signature(frame) for frame in frames])).order


def saved(folder, frames):
    for number, frame in enumerate(frames):
        cv2.imwrite(str(folder / f"{number:04}.jpg"), frame)
    return FrameSet(sorted(folder.glob("*.jpg")))


def test_the_frames_that_move_come_before_those_of_a_parked_robot(tmp_path):
    rng = np.random.default_rng(0)
    yard = place(rng)
    frames = saved(tmp_path, [place(rng) if 200 <= number < 210 else seen_again(rng, yard) for number in range(300)])
    ordered = frames.by_variety()
    assert set(frames.paths[200:210]) < set(ordered.paths[:11])
    assert sorted(ordered.paths) == list(frames.paths)
    assert frames.view_count() == 11


def test_places_in_fog_are_still_different_views():
    rng = np.random.default_rng(0)
    foggy = [signature(180 + place(rng) // 12) for _ in range(30)]
    assert np.linalg.norm(foggy[0] - foggy[1]) < SAME_VIEW
    assert varied_order(np.stack(foggy + foggy)).view_count == 30


def test_turning_on_the_spot_makes_no_new_view():
    rng = np.random.default_rng(0)
    yard = place(rng)
    order = order_of([place(rng) for _ in range(5)] + [np.roll(yard, 7 * turn, axis=1) for turn in range(36)])
    assert set(range(5)) < set(order[:6])


def test_every_place_comes_before_a_burst_of_glare_and_before_any_place_comes_twice():
    rng = np.random.default_rng(0)
    places = [place(rng) for _ in range(8)]
    frames = [seen_again(rng, rgb) for rgb in places for _ in range(5)]
    glare = [seen_again(rng, cv2.circle(places[0].copy(), (128, 0), 100, (255, 255, 255), -1)) for _ in range(2)]
    order = order_of(frames + glare)
    assert sorted(index // 5 for index in order[:8]) == list(range(8))


def test_frames_that_look_the_same_are_spread_over_the_log():
    order = order_of([place(np.random.default_rng(0))] * 100)
    assert np.diff([0, *sorted(order[:10]), 99]).max() < 20


def test_the_order_is_the_same_each_time_and_the_frames_are_read_once(tmp_path):
    rng = np.random.default_rng(0)
    frames = saved(tmp_path, [place(rng) for _ in range(12)])
    first = FrameSet(frames.paths).by_variety().paths
    assert frames.by_variety().paths == first
    frames.paths[3].write_text("damaged")
    assert frames.by_variety().paths == first
    with pytest.raises(PanosegError, match=r"0003\.jpg is not a readable image"):
        FrameSet(frames.paths).by_variety()


@pytest.mark.parametrize("count", [0, 1, 2])
def test_the_shortest_logs_keep_their_frames(tmp_path, count):
    frames = saved(tmp_path, [np.zeros((2, 3, 3), np.uint8)] * count)
    assert sorted(frames.by_variety().paths) == list(frames.paths)
