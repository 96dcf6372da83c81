"""People who answer a comparison's questions, in simulation."""

from typing import NamedTuple

import numpy as np

from adapt_core.comparison.sequence import MOST_QUESTIONS, NEGLIGIBLE, WRONG_ANSWERS, Estimate, Tally, estimate


class Ending(NamedTuple):
    estimate: Estimate
    answers: int
    ever_missed: bool  # whether the interval left out the truth at any time


def simulate(chances, at_stake, rng, wrong=WRONG_ANSWERS):
    """`chances` that the candidate, neither and the baseline is right. A wrong answer is the very opposite."""
    truth = at_stake * (chances[0] - chances[2])
    sides = rng.choice(3, MOST_QUESTIONS, p=chances)
    opposite = np.where(sides == 1, rng.choice([0, 2], MOST_QUESTIONS), 2 - sides)
    sides = np.where(rng.random(MOST_QUESTIONS) < wrong, opposite, sides)
    missed = False
    for counts in np.eye(3, dtype=int)[sides].cumsum(axis=0).tolist():
        found = estimate(Tally(*counts), at_stake)
        missed |= not found.low <= truth <= found.high
        if found.outcome != "undecided":
            break
    return Ending(found, sum(counts), missed)


def is_error(outcome, truth):
    claims = {"better": truth > 0, "worse": truth < 0, "no_real_difference": abs(truth) < NEGLIGIBLE}
    return not claims.get(outcome, True)


def chances_of(difference, at_stake, neither):
    lead = difference / at_stake
    return (1 - neither + lead) / 2, neither, (1 - neither - lead) / 2
