import numpy as np
import pytest

from panoseg.segmenter import Result
from panoseg.serving.collapse import CollapseWatch, Look, confirmed, look_of
from tests.support.serving import blocks


def result(rows, confidence=255):
    """A mask of 100 rows, the first of which hold the given classes and the rest class 0."""
    mask = np.zeros((100, 200), np.uint8)
    mask[: len(rows)] = np.array(rows, np.uint8)[:, None]
    return Result(mask, np.full_like(mask, confidence))


@pytest.mark.parametrize(
    ("task", "new", "old", "expected"),
    [
        ("panorama", result([]), result([1] * 50), Look.UNIFORM),
        ("panorama", result([255] * 50), result([1] * 50), Look.UNIFORM),
        ("panorama", result([]), result([1] * 8), Look.UNCLEAR),
        ("panorama", result([2] * 88), result([1] * 50), Look.SOUND),
        ("powerline", result([]), result([1]), Look.NO_WIRES),
        ("powerline", result([]), result([]), Look.UNCLEAR),
        ("powerline", result([]), result([1] * 3, confidence=150), Look.UNCLEAR),
        ("powerline", result([]), result([1] * 90), Look.UNCLEAR),
        ("powerline", result([1]), result([1] * 30), Look.SOUND),
        ("powerline", result([1] * 80), result([1]), Look.FLOODED),
    ],
)
def test_only_lost_structure_counts(task, new, old, expected):
    look = look_of(task, new)
    assert (look if look is Look.SOUND else confirmed(look, old, blocks())) is expected


def test_a_covered_lens_is_no_evidence():
    assert confirmed(Look.UNIFORM, result([1] * 50), blocks() // 64) is Look.UNCLEAR


@pytest.mark.parametrize(
    ("looks", "collapsed"), [("XXX..", True), ("XX...", False), ("XXXXs", False), ("sXXXXX", True)]
)
def test_most_frames_and_no_sound_one(looks, collapsed):
    watch = CollapseWatch(5)
    for look in looks:
        watch.add({"X": Look.NO_WIRES, ".": Look.UNCLEAR, "s": Look.SOUND}[look])
    assert bool(watch.fault()) == collapsed
