"""How long a whole run has to go, over all its stages of labelling and training."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta


@dataclass
class RunClock:
    """The run ends after `steps` or `minutes`, whichever comes first. A resumed run counts its stages again."""

    steps: int | None = None
    minutes: float | None = None
    afterwards: str = ""  # what follows training
    labellings_to_come: int = 0
    _steps_done: int = 0
    _seconds_done: float = 0.0
    _step_seconds: float | None = None
    _labelling_seconds: float = 0.0
    _warm_up_seconds: float = 0.0

    def warmed_up(self, seconds: float) -> None:
        """A stage's first step took so long. On a GPU that can be as long as a thousand others."""
        self._warm_up_seconds = seconds

    def while_training(self, step: int, seconds: float) -> str:
        """`step` and `seconds` count from the start of the stage."""
        is_warm = step > 1 and self._warm_up_seconds
        self._step_seconds = (seconds - self._warm_up_seconds) / (step - 1) if is_warm else seconds / step
        return self._describe(step, seconds, 0)

    def while_labelling(self, share: float, seconds: float) -> str:
        self._labelling_seconds = seconds / share
        return self._describe(0, seconds, max(0.0, self._labelling_seconds - seconds))

    def stage_ended(self, steps: int, seconds: float) -> None:
        self._steps_done += steps
        self._seconds_done += seconds
        self._warm_up_seconds = 0.0

    def _describe(self, step: int, seconds: float, labelling_left: float) -> str:
        labelling_left += self.labellings_to_come * self._labelling_seconds
        limits = [60 * self.minutes - self._seconds_done - seconds] if self.minutes else []
        if self.steps and self._step_seconds is not None:
            limits.append(max(0, self.steps - self._steps_done - step) * self._step_seconds + labelling_left)
        # Until a step has been timed, only a bound is known.
        bound = "about" if not self.steps or self._step_seconds is not None else "at most" if limits else "over"
        left = timedelta(seconds=round(max(0, min(limits, default=labelling_left))))
        return f"{bound} {left} left" + (f", then {self.afterwards}" if self.afterwards else "")


_CLOCK: ContextVar[RunClock | None] = ContextVar("clock", default=None)


@contextmanager
def timing(clock: RunClock) -> Iterator[None]:
    """Every stage within the block counts as part of one run."""
    token = _CLOCK.set(clock)
    try:
        yield
    finally:
        _CLOCK.reset(token)


def run_clock(steps: int | None = None, minutes: float | None = None) -> RunClock:
    """That of the run in progress. Outside one, a stage with these limits is a run of its own."""
    return _CLOCK.get() or RunClock(steps, minutes)
