import numpy as np
import pytest

from adapt_core.comparison.sequence import MOST_QUESTIONS, Tally, estimate
from tests.support.comparisons import chances_of, is_error, simulate


def test_exactly_equal_models_are_told_apart_in_under_one_case_in_twenty():
    """Not sampled: the chance of every path of fair answers, until it stops."""
    chances, errors = np.ones(1), 0.0
    for count in range(1, MOST_QUESTIONS + 1):
        chances = np.convolve(chances, [0.5, 0.5])
        for wins in np.flatnonzero(chances):
            if (
                abs(2 * wins - count) > count**0.5
                and estimate(Tally(wins, 0, count - wins), 100).outcome != "undecided"
            ):
                errors += chances[wins]
                chances[wins] = 0
    assert 0.01 < errors <= 0.05


@pytest.mark.parametrize(("difference", "at_stake"), [(0, 30), (3, 8), (-3, 4), (5, 12)])
def test_early_stopping_with_wrong_answers_errs_in_at_most_one_case_in_twenty(difference, at_stake):
    rng = np.random.default_rng(0)
    endings = [simulate(chances_of(difference, at_stake, 0.2), at_stake, rng) for _ in range(150)]
    assert np.mean([is_error(ending.estimate.outcome, difference) for ending in endings]) <= 0.05
    assert np.mean([ending.ever_missed for ending in endings]) <= 0.05


def test_clear_cases_end_soon():
    rng = np.random.default_rng(0)
    for difference, outcome, most in ((5, "better", 30), (-5, "worse", 30), (0, "no_real_difference", 100)):
        endings = [simulate(chances_of(difference, 7, 0.2), 7, rng) for _ in range(40)]
        assert np.mean([ending.estimate.outcome == outcome for ending in endings]) >= 0.9
        assert np.median([ending.answers for ending in endings]) <= most


def test_before_any_answer_the_interval_is_all_that_is_at_stake():
    assert estimate(Tally(), 12) == (0, -12, 12)
    assert [estimate(Tally(), at_stake).outcome for at_stake in (12, 2, 0)] == ["undecided"] + [
        "no_real_difference"
    ] * 2
