"""One camera's whole service: models, masks and the log."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from panoseg.camera import Camera
from panoseg.errors import PanosegError
from panoseg.frames.frame import Frame
from panoseg.heads import head_of
from panoseg.logs.log import Origin
from panoseg.logs.recorder import Limits, Recorder
from panoseg.segmenter import Result
from panoseg.serving.loader import Loader
from panoseg.serving.models import LoadedModels, Model, Prediction
from panoseg.serving.pipeline import Pipeline
from panoseg.serving.settings import Settings
from panoseg.serving.swapper import Swapper
from panoseg.store import Store, StoreError

logger = logging.getLogger(__name__)


class Service:
    """Models are kept loaded from construction to `close`. Frames are taken between `activate` and `deactivate`."""

    def __init__(self, settings: Settings, topic: str) -> None:
        self.settings = settings
        self.origin = Origin(settings.robot_name, settings.camera_name, settings.task, topic)
        self.camera = _camera_file(settings)
        self.store = _store_with(self.origin, settings.home_folder)
        self.models = LoadedModels()
        self.pipeline: Pipeline | None = None
        self.recorder: Recorder | None = None
        loader = Loader(self.store, settings, self.camera)
        self.swapper = Swapper(self.store, settings, loader, self.models, on_serving=self._tell_recorder)
        self.swapper.start()

    def activate(self, publish: Callable[[Prediction], None]) -> Pipeline:
        task, log = self.settings.task, self.settings.log
        if log.enabled:
            limits = Limits(budget_bytes=int(log.budget_gb * 1e9), floor_bytes=int(log.floor_gb * 1e9) or None)
            self.recorder = Recorder(self.store.home, self.origin, self.camera, limits)
            if model := self.models.serving:
                self._tell_recorder(model)
        self.pipeline = Pipeline(task, self.camera, self.models, publish, self._log, self.settings.decoder)
        return self.pipeline

    def deactivate(self) -> None:
        """Stop taking frames, and close the log."""
        if self.pipeline:
            self.pipeline.close()
        if self.recorder:
            self.recorder.close()
        self.pipeline = self.recorder = None

    def close(self) -> None:
        self.deactivate()
        self.swapper.close()

    def _log(self, frame: Frame, result: Result | None) -> None:
        if recorder := self.recorder:
            recorder.offer(frame, result)

    def _tell_recorder(self, model: Model) -> None:
        if recorder := self.recorder:
            root = None
            with suppress(StoreError, OSError):  # diagnostics report the store; it must not stop the masks
                root = self.store.find(model.manifest.root_id)
            recorder.use_model(model.segmenter.bundle, root)


def _camera_file(settings: Settings) -> Camera:
    camera, head = Camera.load(settings.camera) if settings.camera else Camera(), head_of(settings.task)
    try:
        camera.geometry(head)
    except PanosegError as error:
        raise PanosegError(f"{settings.camera}: {error}; set `camera` in each camera's own entry") from error
    if camera.projection is None and len(head.projections) > 1:
        logger.info("no projection is declared (parameter camera), so frames are taken for %s", head.projections[0])
    return camera


def _store_with(origin: Origin, home: Path) -> Store:
    """A store that refuses the camera stops the node. One that cannot be read does not: diagnostics report it."""
    store = Store(home)
    try:
        store.register_camera(origin.camera, origin.task, origin.robot)
    except (StoreError, OSError):
        try:
            Store(home).state()
        except (StoreError, OSError):
            return store
        raise
    return store
