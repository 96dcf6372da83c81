import time

import cv2
import numpy as np
import pytest

from adapt_core.data.frames import FrameSet
from adapt_core.training.labelling import label_in_time
from adapt_core.training.loop import Schedule
from adapt_core.training.settings import LabellingSettings
from panoseg.errors import PanosegError
from tests.support.disks import disk_with


@pytest.fixture
def numbered(tmp_path):
    """Each is another view, and has its number in its first pixel."""
    for number in range(100):
        view = np.random.default_rng(number).integers(0, 255, (4, 8, 3), np.uint8)
        view[0, 0] = number
        cv2.imwrite(str(tmp_path / f"{number:03}.png"), view)
    return FrameSet(sorted(tmp_path.glob("*.png")))


def number_of(rgb):
    return {"number": rgb[0, 0]}


def numbers_in(log):
    return [int(log.read(index, "number")[0]) for index in range(len(log))]


def ten_kilobytes(rgb):
    return {"image": np.full(10_000, rgb[0, 0, 0])}


def test_a_short_run_labels_the_first_few_by_variety(numbered, tmp_path, capsys):
    log, rest = label_in_time(numbered, number_of, Schedule(steps=80), tmp_path / "labels", LabellingSettings())
    assert numbers_in(log) == [int(path.stem) for path in numbered.by_variety().paths[:10]]
    assert rest == Schedule(steps=80)
    assert "Using 10 of 100 frames, chosen for variety: more would need more steps" in capsys.readouterr().out


def test_a_slow_teacher_leaves_most_of_the_time_and_is_not_asked_again(numbered, tmp_path):
    def slow(rgb):
        time.sleep(0.05)
        return number_of(rgb)

    log, rest = label_in_time(numbered, slow, Schedule(minutes=0.01), tmp_path / "labels", LabellingSettings())
    assert len(log) == 4 and rest.minutes == pytest.approx(0.0075)
    again, same_rest = label_in_time(numbered, None, Schedule(minutes=0.01), tmp_path / "labels", LabellingSettings())
    assert (len(again), same_rest) == (4, rest)


def test_a_parked_robot_gives_one_frame_however_long_the_run(numbered, tmp_path, capsys):
    frames = numbered.pick([0] * 150 + list(range(1, 21)) + [0] * 130)
    log, _ = label_in_time(frames, number_of, Schedule(steps=10_000), tmp_path / "labels", LabellingSettings())
    assert sorted(numbers_in(log)) == list(range(21))
    assert "Using 21 of 300 frames, chosen for variety: the others show the same views" in capsys.readouterr().out


def test_the_labels_stay_within_their_limit_across_an_interruption(numbered, tmp_path, capsys):
    def interrupted(rgb):
        if (tmp_path / "labels/4").exists():
            raise KeyboardInterrupt
        return ten_kilobytes(rgb)

    rest = Schedule(steps=800), tmp_path / "labels", LabellingSettings(most_gigabytes=75e-6)
    with pytest.raises(KeyboardInterrupt):
        label_in_time(numbered, interrupted, *rest)
    log, _ = label_in_time(numbered, ten_kilobytes, *rest)
    assert len(log) == 7 and log.size_bytes() <= 75_000
    assert "Using 7 of 100 frames, chosen for variety: their labels fill" in capsys.readouterr().out


def test_a_small_disk_gives_fewer_frames_and_says_so(numbered, tmp_path, monkeypatch, capsys):
    disk_with(monkeypatch, tmp_path, 65_000)
    log, _ = label_in_time(numbered, ten_kilobytes, Schedule(steps=800), tmp_path / "labels", LabellingSettings())
    assert len(log) == 6 and "is too full for more" in capsys.readouterr().out


@pytest.mark.parametrize(("spare", "labeller"), [(-1, None), (25_000, ten_kilobytes)])
def test_a_full_disk_stops_the_run_until_there_is_room(numbered, tmp_path, monkeypatch, capsys, spare, labeller):
    rest = Schedule(steps=800), tmp_path / "labels", LabellingSettings()
    disk_with(monkeypatch, tmp_path, spare)
    with pytest.raises(PanosegError, match=r"too full for the teacher's labels .* set PANOSEG_HOME"):
        label_in_time(numbered, labeller, *rest)
    disk_with(monkeypatch, tmp_path, 10**9)
    assert len(label_in_time(numbered, ten_kilobytes, *rest)[0]) == 100
    assert "Using all 100 frames" in capsys.readouterr().out


def test_a_later_round_stores_only_what_has_changed(numbered, tmp_path):
    for number in (1, 2):
        log, _ = label_in_time(
            numbered,
            lambda rgb, number=number: {"image": rgb, "label": np.full(3, number)},
            Schedule(steps=8),
            tmp_path / f"labels-{number}",
            LabellingSettings(),
        )
    assert (tmp_path / "labels-1/3/image.npy").samefile(tmp_path / "labels-2/3/image.npy")
    assert np.array_equal(log.read(3, "image"), numbered.by_variety()[3]) and list(log.read(3, "label")) == [2] * 3
