import numpy as np
import pytest

from panoseg.scoring.differences import mean_difference, paired_differences


def test_a_mean_gets_the_paired_t_interval():
    # The differences are 1, 2, 3 and 6: a standard error of 1.080, times 3.182.
    found = mean_difference([11, 52, 93, 36], [10, 50, 90, 30])
    assert found.value == 3 and found.interval == pytest.approx((-0.437, 6.437), abs=0.001)
    assert (found.sign, found.text()) == (0, "+3.00 (-0.4 to +6.4)")


def test_pairing_finds_a_small_steady_lead_among_very_different_frames():
    frames = np.random.default_rng(0).uniform(0, 100, 500)
    assert mean_difference(frames + 0.1, frames).sign == 1 == -mean_difference(frames, frames + 0.1).sign


@pytest.mark.parametrize("frames", [3, 30])
def test_the_interval_of_a_ratio_covers_the_truth_on_few_frames_too(frames):
    rng, signs = np.random.default_rng(0), []
    for _ in range(300):
        sizes = rng.uniform(50, 100, frames)
        first, second = (np.stack([sizes * rng.normal(0.6, 0.1, frames), sizes], axis=1) for _ in range(2))
        signs.append(paired_differences(first, second, lambda sums: {"iou": sums[0] / sums[1]})["iou"].sign)
    assert 0.02 < np.mean(np.abs(signs)) < 0.08


def test_a_measure_that_rests_on_one_frame_has_no_interval():
    found = paired_differences([[2], [0], [0]], [[1], [0], [0]], lambda sums: {"rare": sums[0] or None})
    assert found == {"rare": (1, None)} and found["rare"].sign == 0
    assert mean_difference([2], [1]) == (1, None) and mean_difference([], []) is None
