"""Running a new model beside the old one: in its shadow before the swap, and on probation after it."""

import time
from collections import deque
from collections.abc import Callable, Iterator

from panoseg.camera import Camera
from panoseg.errors import PanosegError
from panoseg.frames.frame import Frame
from panoseg.serving.collapse import SOUND, UNCLEAR, CollapseWatch, confirmed
from panoseg.serving.faults import Interrupted, ProvedWrong, explain
from panoseg.serving.models import LoadedModels, Model, Prediction
from panoseg.serving.settings import SwapSettings
from panoseg.serving.speed import TIMING_RUNS, SpeedCheck
from panoseg.serving.view import View

_CAMERA_PATIENCE_S = 1.5
_PROBATION_PERIOD_S = 0.2
_PROBATION_WINDOW = 10
_REST_RATIO = 9  # probation may last a whole flight, so the baseline gets a tenth of the time


def shadow_run(
    candidate: Model, baseline: Model, models: LoadedModels, settings: SwapSettings, interrupted: Callable[[], bool]
) -> None:
    """Raise unless `candidate` is fast enough, and sound on the frames that the serving model has just answered."""
    watch, speed = CollapseWatch(settings.shadow_frames), SpeedCheck(models, baseline, settings)
    times = []
    for served in _live_predictions(models, settings.shadow_frames, interrupted):
        if (new := _answer(candidate, served.view)).blindness:
            continue
        evidence = _evidence_of(new)
        if evidence != SOUND:
            evidence = _compared(new, served if served.model is baseline else _baseline_prediction(baseline, new.view))
        watch.add(evidence)
        times.append(new.seconds)
    if fault := watch.fault():
        raise ProvedWrong(fault)
    # With few live frames or none, the times come from the last frame seen or a reference frame.
    view = models.latest.view if models.latest else reference_view(candidate)
    while len(times) < TIMING_RUNS and not (times and speed.allows(min(times))):
        times.append(_answer(candidate, view).seconds)
    speed.require(candidate, view, min(times))


class Probation:
    """Watches the serving model on a few frames a second, until enough of them have shown that it works.

    A frame shows that when the model finds structure in it, and so does the baseline if that is proven. On any other
    frame a dead model would have done as well.
    """

    def __init__(self, models: LoadedModels, settings: SwapSettings) -> None:
        self.frames_left = settings.probation_frames
        self._models = models
        self._watch = CollapseWatch(_PROBATION_WINDOW)
        self._speed = SpeedCheck(models, models.previous, settings) if models.previous else None
        self._times: deque[float] = deque(maxlen=_PROBATION_WINDOW // 2)
        self._next_after = 0.0

    @property
    def passed(self) -> bool:
        return self.frames_left <= 0

    def check(self) -> None:
        models = self._models
        serving, baseline, prediction = models.serving, models.previous, models.latest
        if models.failure and models.failure[0] is serving:
            raise _blame(models.failure[1])
        if not (prediction and prediction.model is serving and prediction.finished > self._next_after):
            return
        started = time.monotonic()
        evidence = _evidence_of(prediction)
        if baseline and (baseline.proven or evidence != SOUND):
            compared = _compared(prediction, _baseline_prediction(baseline, prediction.view))
        else:
            compared = evidence if evidence == SOUND else UNCLEAR
        self.frames_left -= compared == SOUND
        self._watch.add(evidence if evidence == SOUND else compared)
        if fault := self._watch.fault():
            raise ProvedWrong(fault)
        self._check_speed(prediction)
        now, suspect = time.monotonic(), compared not in (SOUND, UNCLEAR)
        self._next_after = now + max(_PROBATION_PERIOD_S, 0 if suspect else _REST_RATIO * (now - started))

    def _check_speed(self, prediction: Prediction) -> None:
        """Again, because the camera may have been off before the swap, or of another size."""
        self._times.append(prediction.seconds)
        if self._speed and len(self._times) == self._times.maxlen:
            self._speed.require(prediction.model, prediction.view, min(self._times))
            self._times.clear()


def reference_view(model: Model) -> View:
    rgb = model.segmenter.bundle.reference_frames()[0]
    return View(Frame.from_rgb(rgb), model.manifest.task, Camera(projection=model.manifest.head.projections[0]))


def _live_predictions(models: LoadedModels, count: int, interrupted: Callable[[], bool]) -> Iterator[Prediction]:
    """Up to `count` distinct frames. It ends early when the camera is quiet or blind, which must not block a swap."""
    seen = None
    while count and (prediction := models.latest):
        if interrupted():
            raise Interrupted
        if time.monotonic() > prediction.finished + _CAMERA_PATIENCE_S + 2 * prediction.seconds:
            return
        if prediction is seen:
            time.sleep(0.01)
            continue
        seen, count = prediction, count - 1
        yield prediction


def _answer(candidate: Model, view: View) -> Prediction:
    try:
        return candidate.segment(view)
    except Exception as error:
        raise _blame(error) from error


def _baseline_prediction(baseline: Model, view: View) -> Prediction | None:
    try:
        return baseline.segment(view)
    except Exception:  # the baseline's failure is no evidence about another model
        return None


def _evidence_of(prediction: Prediction) -> str:
    return prediction.model.manifest.head.collapse(prediction.result) or SOUND


def _compared(new: Prediction, old: Prediction | None) -> str:
    """What two answers to one frame show about the new model."""
    if old is None or old.blindness:
        return UNCLEAR
    if (evidence := _evidence_of(new)) == SOUND:
        return evidence if _evidence_of(old) == SOUND else UNCLEAR
    return confirmed(new.model.manifest.head, evidence, old.result, new.model.prepare(new.view))


def _blame(error: Exception) -> PanosegError:
    reason = f"it failed on a frame: {explain(error)}"
    short_of_memory = any(word in reason.lower() for word in ("memory", "alloc"))
    return PanosegError(reason) if short_of_memory else ProvedWrong(reason)
