"""From messages to masks on three threads, so that decoding, inference and publishing overlap."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from panoseg.camera import Camera
from panoseg.frames.frame import Frame, FrameError
from panoseg.heads import Task
from panoseg.images.blindness import FreezeWatch, blindness, unknown_result
from panoseg.poses import Viewpoint
from panoseg.segmenter import Result
from panoseg.serving.deduplication import Deduplicator
from panoseg.serving.mailbox import Mailbox
from panoseg.serving.models import LoadedModels, Model, Prediction
from panoseg.serving.streams import DecoderChoice, Streams
from panoseg.serving.traffic import Traffic
from panoseg.serving.view import View

_LONGEST_LOG_WAIT = 8  # frames that may queue behind one whose result is not in yet
_SMOOTHING = 0.3


@dataclass(eq=False)
class _Job:
    view: View
    arrived: float
    locate: Callable[[], Viewpoint]
    prediction: Prediction | None = None
    inferred: threading.Event = field(default_factory=threading.Event)
    settled: bool = False
    decodable: bool = True


class Pipeline:
    """When the engine is behind, the newest frame wins. `log` still gets every frame, once and in order."""

    def __init__(
        self,
        task: Task,
        camera: Camera,
        models: LoadedModels,
        publish: Callable[[Prediction], None],
        log: Callable[[Frame, Result | None], None],
        decoder: DecoderChoice = "software",
    ) -> None:
        self._task, self._camera, self._models, self._publish, self._log = task, camera, models, publish, log
        # Called as a frame arrives. Its result is called when the frame is needed, by when its pose has arrived too.
        self.expect_viewpoint: Callable[[Frame], Callable[[], Viewpoint]] = lambda _: Viewpoint
        self.traffic = Traffic()
        self.started = time.monotonic()
        self.streams = Streams(decoder, self._add_frame, self.traffic.count_bad)
        self._admission_lock = threading.Lock()
        self.deduplicator = Deduplicator()
        self._freeze_watch = FreezeWatch()
        self._watched: tuple[bytes, np.ndarray] | None = None
        self._unlogged: deque[_Job] = deque()
        self._log_lock = threading.Lock()
        self._arrived: Mailbox[_Job] = Mailbox()
        self._decoded: Mailbox[_Job] = Mailbox()
        self._segmented: Mailbox[_Job] = Mailbox()
        self._engine_started: float | None = None
        self._engine_s = self._decode_s = 0.0
        stages = [(self._arrived, self._decode), (self._decoded, self._infer), (self._segmented, self._send)]
        self._threads = [
            threading.Thread(target=self._run_stage, args=stage, name=stage[1].__name__, daemon=True)
            for stage in stages
        ]
        for thread in self._threads:
            thread.start()

    @property
    def engine_busy_s(self) -> float:
        started = self._engine_started
        return time.monotonic() - started if started else 0.0

    def receive(self, stream: str, message: Any) -> None:
        """Take an Image or CompressedImage. No pixel is decoded on the caller's thread."""
        self.traffic.messages.add()
        self.streams.receive(stream, message, time.monotonic())

    def admit_overdue(self) -> None:
        """Call it a few times a second."""
        now = time.monotonic()
        with self._admission_lock:
            for frame in self.deduplicator.overdue(now):
                self._admit(frame, now)

    def close(self) -> None:
        self.streams.close()
        for mailbox in (self._arrived, self._decoded, self._segmented):
            mailbox.close()
        for thread in self._threads:
            thread.join(timeout=10)
        for job in list(self._unlogged):
            self._settle(job)

    def _add_frame(self, stream: str, message: Any, frame: Frame, arrived: float) -> None:
        with self._admission_lock:
            for each in self.deduplicator.add(stream, message, frame, arrived):
                self._admit(each, arrived)

    def _admit(self, frame: Frame, arrived: float) -> None:
        self.traffic.frames.add()
        self._models.camera_rate_hz = self.traffic.frames.rate_hz() or self._models.camera_rate_hz
        job = _Job(View(frame, self._task, self._camera), arrived, cache(self.expect_viewpoint(frame)))
        with self._log_lock:
            self._unlogged.append(job)
        if displaced := self._arrived.put(job):
            self.traffic.skipped.add()
            self._settle(displaced)

    def _run_stage(self, mailbox: Mailbox[_Job], work: Callable[[_Job], None]) -> None:
        while job := mailbox.take():
            try:
                work(job)
            except Exception as error:
                self.traffic.count_bad(error)
                job.decodable = not isinstance(error, FrameError)
                self._settle(job)

    def _decode(self, job: _Job) -> None:
        model = self._models.serving
        if model is None:
            self._settle(job)
            return
        started = time.monotonic()
        job.prediction = self._answer_if_frozen(job, model, model.prepare(job.view))
        self._decode_s += _SMOOTHING * (time.monotonic() - started - self._decode_s)
        self._decoded.put(job)
        # Pick the next frame just in time to have it ready when the engine is: any earlier only makes its mask older.
        self._decoded.wait_until_taken()
        job.inferred.wait(max(0.0, self._engine_s - self._decode_s))

    def _answer_if_frozen(self, job: _Job, model: Model, rgb: np.ndarray) -> Prediction | None:
        jpeg = job.view.frame.jpeg
        if self._watched and self._watched[0] == jpeg:
            rgb = self._watched[1]  # a model of another input size decodes one JPEG to other pixels
        self._watched = (jpeg, rgb) if jpeg else None
        if not (frozen := self._freeze_watch(rgb, job.arrived)):
            return None
        # A black or white picture does not change either, and that is the cause to name.
        return Prediction(
            model, job.view, unknown_result(job.view.size), 0.0, time.monotonic(), blindness(rgb) or frozen
        )

    def _infer(self, job: _Job) -> None:
        self._engine_started = time.monotonic()
        try:
            job.prediction = job.prediction or self._models.segment(job.view)
        finally:
            self._engine_started = None
            job.inferred.set()
        if job.prediction is None:
            self._settle(job)
            return
        self.traffic.count_sight(job.prediction.blindness)
        if not job.prediction.blindness:
            self._engine_s += _SMOOTHING * (job.prediction.seconds - self._engine_s)
            self.traffic.engine.add(job.prediction.seconds)
        self._segmented.wait_until_taken()
        self._segmented.put(job)

    def _send(self, job: _Job) -> None:
        assert job.prediction is not None
        job.view.frame.viewpoint = job.locate()
        self._publish(job.prediction)
        self.traffic.masks.add(time.monotonic() - job.arrived)
        self._settle(job)

    def _settle(self, job: _Job) -> None:
        with self._log_lock:
            job.settled = True
            while self._unlogged and (self._unlogged[0].settled or len(self._unlogged) > _LONGEST_LOG_WAIT):
                oldest = self._unlogged.popleft()
                if oldest.decodable:
                    oldest.view.frame.viewpoint = oldest.locate()
                    # The log prefers frames of low confidence, which a blind one is not.
                    prediction = oldest.prediction
                    self._log(oldest.view.frame, prediction.result if prediction and not prediction.blindness else None)
