"""A confidence sequence by betting: an interval that holds at all times at once, so one may stop on seeing it.

An answer is +1 if it sides with the candidate, -1 if with the baseline, and 0 if with neither. For each possible mean,
a gambler bets that answers fall above it, and another that they fall below. At the true mean both games are fair, and
by Ville's inequality each gambler's wealth ever reaches 2 / ERROR_RATE with a chance of at most ERROR_RATE / 2.
"""

from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

ERROR_RATE = 0.04  # of the 5% that is promised, some is left for the estimate being only close to mIoU
WRONG_ANSWERS = 0.05  # the share that the interval allows for
NEGLIGIBLE = 3.0  # points of IoU
MOST_QUESTIONS = 400
# Wealth is split among these shares to stake: the large ones settle a clear case soon, the small ones a close one.
# The best stake for a verdict after n answers is about sqrt(2 log(2 / ERROR_RATE) / n), so these suit 30 to 200.
STAKES = np.array([0.2, 0.3, 0.4, 0.5])
_MEANS = np.arange(-199, 201) / 200
# The log of what an answer of +1, 0 and -1 multiplies wealth by: (stake, answer, mean).
_GROWTH = np.log(1 + STAKES[:, None, None] * (np.array([[1], [0], [-1]]) - _MEANS) / (1 + _MEANS))

Outcome = Literal["better", "worse", "no_real_difference", "undecided"]


class Tally(NamedTuple):
    """How many answers side with whom."""

    candidate: int = 0
    neither: int = 0
    baseline: int = 0


class Estimate(NamedTuple):
    """The candidate's lead over the baseline, in points of IoU."""

    difference: float
    low: float
    high: float

    @property
    def outcome(self) -> Outcome:
        if self.low > 0:
            return "better"
        if self.high < 0:
            return "worse"
        return "no_real_difference" if max(-self.low, self.high) < NEGLIGIBLE else "undecided"


def estimate(tally: Tally, at_stake: float, counted: float = 1) -> Estimate:
    """`at_stake` is the lead of a model that is right wherever the two disagree. The sample is of the share `counted`.

    The interval holds whether the rest is even or goes as the sample does.
    """
    low, high = _least_mean(tally), -_least_mean(Tally(*reversed(tally)))
    # Wrong answers pull the mean towards 0, by this factor at worst, and never across it.
    pull = 1 - 2 * WRONG_ANSWERS
    low, high = max(min(counted * low, low / pull), -1), min(max(counted * high, high / pull), 1)
    mean = counted * (tally.candidate - tally.baseline) / max(sum(tally), 1)
    return Estimate(at_stake * mean, at_stake * low, at_stake * high)


@lru_cache(maxsize=1 << 16)
def _least_mean(tally: Tally) -> float:
    """A hair above the highest mean that is refuted. Wealth falls as the mean rises, so all lower ones are too."""
    wealth = np.exp((np.array(tally, float) @ _GROWTH).clip(-50, 50)).mean(axis=0)
    refuted = _MEANS[wealth >= 2 / ERROR_RATE]
    return float(refuted.max()) + 1e-9 if len(refuted) else -1.0
