"""How far one model is ahead of another on the same frames, with a paired interval."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

MOST_BLOCKS = 20
# Student's t at 97.5%, by degrees of freedom. In between, it is nearly linear in their reciprocal.
_T = {20: 2.086, 10: 2.228, 7: 2.365, 5: 2.571, 4: 2.776, 3: 3.182, 2: 4.303, 1: 12.706}

Measures = Callable[[np.ndarray], Mapping[str, float | None]]  # from counts, summed over frames


class Difference(NamedTuple):
    value: float
    interval: tuple[float, float] | None  # 95%; None if the measure rests on one block of frames

    @property
    def sign(self) -> int:
        """0 unless the whole interval lies on one side of zero."""
        low, high = self.interval or (0, 0)
        return int(low > 0) - int(high < 0)

    def text(self, digits: int = 2) -> str:
        interval = " to ".join(f"{end:+.{digits - 1}f}" for end in self.interval or ())
        return f"{self.value:+.{digits}f}" + (f" ({interval})" if interval else "")


def paired_differences(first: ArrayLike, second: ArrayLike, measures: Measures) -> dict[str, Difference]:
    """The first model less the second, each given as a row of counts for every frame, in the order of time.

    The interval is a jackknife's, over blocks of neighbouring frames. Unlike a bootstrap's, it is wide on few frames.
    """
    counts = np.stack([np.asarray(first, float), np.asarray(second, float)], axis=1)
    if not len(counts):
        return {}

    def differences(totals: np.ndarray) -> dict[str, float]:
        ones, others = map(measures, totals)
        return {
            name: one - other
            for name, one in ones.items()
            if one is not None and (other := others.get(name)) is not None
        }

    total, count = counts.sum(axis=0), min(len(counts), MOST_BLOCKS)
    rests = [differences(total - block.sum(axis=0)) for block in np.array_split(counts, count)] if count > 1 else []
    found = {}
    for name, value in differences(total).items():
        interval = None
        if rests and all(name in rest for rest in rests):
            t = np.interp(1 / (count - 1), [1 / freedom for freedom in _T], list(_T.values()))
            margin = float(t * np.std([rest[name] for rest in rests]) * (count - 1) ** 0.5)
            interval = round(value - margin, 4), round(value + margin, 4)
        found[name] = Difference(round(value, 4), interval)
    return found


def mean_difference(first: ArrayLike, second: ArrayLike) -> Difference | None:
    """Of a measure that is a mean over the frames."""
    rows = [np.stack([values, np.ones_like(values)], axis=1) for values in map(np.asarray, (first, second))]
    return paired_differences(rows[0], rows[1], lambda sums: {"mean": float(sums[0] / sums[1])}).get("mean")
