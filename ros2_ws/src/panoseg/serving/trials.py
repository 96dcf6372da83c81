"""Running a new model beside the old one: in its shadow before the swap, and on probation after it."""

import time
from collections.abc import Callable, Iterator

from panoseg.camera import Camera
from panoseg.errors import PanosegError
from panoseg.frames.frame import Frame
from panoseg.serving.collapse import CollapseWatch, Look, confirmed, look_of
from panoseg.serving.faults import Interrupted, ProvedWrong, explain
from panoseg.serving.roster import Model, Roster, Sample
from panoseg.serving.settings import SwapSettings
from panoseg.serving.view import View

# The automatic latency budget: slow enough that a busy machine or a deliberately larger model passes.
_AUTO_BUDGET_S, _AUTO_BUDGET_RATIO = 1.0, 3
_CAMERA_PATIENCE_S = 1.5
_TIMING_RUNS = 3
_PROBATION_PERIOD_S = 0.2
_PROBATION_WINDOW = 10


def shadow_run(candidate: Model, roster: Roster, settings: SwapSettings, interrupted: Callable[[], bool]) -> None:
    """Raise unless `candidate` is fast enough, and sound on the frames that the serving model has just answered."""
    serving = roster.serving
    assert serving is not None
    watch = CollapseWatch(settings.shadow_frames)
    pairs = []
    for old in _live_samples(roster, settings.shadow_frames, interrupted):
        new = _answer(candidate, old.view)
        look = look_of(candidate.manifest.task, new.result)
        watch.add(look if look is Look.SOUND else confirmed(look, old.result, candidate.prepare(old.view)))
        pairs.append((new.seconds, old.seconds))
    if fault := watch.fault():
        raise ProvedWrong(fault)
    # With few live frames or none, the times come from the last frame seen or a reference frame.
    view = roster.latest.view if roster.latest else reference_view(candidate)
    while len(pairs) < _TIMING_RUNS and not (pairs and _within_budget(pairs, settings)):
        pairs.append((_answer(candidate, view).seconds, serving.segment(view).seconds))
    if not _within_budget(pairs, settings):
        raise PanosegError(
            f"it takes {min(new for new, _ in pairs) * 1000:.0f} ms a frame, over the latency budget of "
            f"{_budget_s(pairs, settings) * 1000:.0f} ms; export it at a smaller --input-size or raise "
            "swap.latency_budget_ms"
        )


class Probation:
    """Watches the serving model on a few frames a second. The previous one runs only on those that look collapsed."""

    def __init__(self, frames: int) -> None:
        self._frames_left = frames
        self._watch = CollapseWatch(_PROBATION_WINDOW)
        self._next_after = 0.0

    @property
    def passed(self) -> bool:
        return self._frames_left <= 0

    def check(self, roster: Roster) -> None:
        serving, previous, sample = roster.serving, roster.previous, roster.latest
        if roster.failure and roster.failure[0] is serving:
            raise _blame(roster.failure[1])
        if not (previous and sample and sample.model is serving and sample.finished > self._next_after):
            return
        look = look_of(sample.model.manifest.task, sample.result)
        if look is not Look.SOUND:
            try:
                look = confirmed(look, previous.segment(sample.view).result, previous.prepare(sample.view))
            except Exception:  # the previous model's failure is no evidence against this one
                look = Look.UNCLEAR
        self._watch.add(look)
        self._frames_left -= 1
        self._next_after = time.monotonic() + _PROBATION_PERIOD_S
        if fault := self._watch.fault():
            raise ProvedWrong(fault)


def reference_view(model: Model) -> View:
    rgb, _ = model.segmenter.bundle.references()[0]
    return View(Frame.from_rgb(rgb), model.manifest.task, Camera(projection="equirectangular"))


def _live_samples(roster: Roster, count: int, interrupted: Callable[[], bool]) -> Iterator[Sample]:
    """Up to `count` distinct frames. It ends early when the camera is quiet, which must not block a swap."""
    seen = None
    while count and (sample := roster.latest):
        if interrupted():
            raise Interrupted
        if time.monotonic() > sample.finished + _CAMERA_PATIENCE_S + 2 * sample.seconds:
            return
        if sample is seen:
            time.sleep(0.01)
            continue
        seen, count = sample, count - 1
        yield sample


def _answer(candidate: Model, view: View) -> Sample:
    try:
        return candidate.segment(view)
    except Exception as error:
        raise _blame(error) from error


def _blame(error: Exception) -> PanosegError:
    reason = f"it failed on a frame: {explain(error)}"
    short_of_memory = any(word in reason.lower() for word in ("memory", "alloc"))
    return PanosegError(reason) if short_of_memory else ProvedWrong(reason)


def _budget_s(pairs: list[tuple[float, float]], settings: SwapSettings) -> float:
    return settings.latency_budget_ms / 1000 or max(_AUTO_BUDGET_S, _AUTO_BUDGET_RATIO * min(old for _, old in pairs))


def _within_budget(pairs: list[tuple[float, float]], settings: SwapSettings) -> bool:
    """By the best time, since other work on the machine only ever adds to it."""
    return min(new for new, _ in pairs) <= _budget_s(pairs, settings)
