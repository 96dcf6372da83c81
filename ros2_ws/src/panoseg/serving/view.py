"""A frame as a network takes it."""

import numpy as np

from panoseg.camera import Camera
from panoseg.frames.frame import Frame, Size
from panoseg.scaling import scale_frame
from panoseg.tasks import Task


class View:
    """Decodes, stitches and scales once per size, so that the work can be done ahead of the engine."""

    def __init__(self, frame: Frame, task: Task, camera: Camera) -> None:
        self.frame = frame
        self._camera = camera if task == "panorama" else None
        self.size = self._camera.panorama_size(frame.size) if self._camera else frame.size
        self._scaled: dict[Size, np.ndarray] = {}

    def pixels(self, size: Size) -> np.ndarray:
        if size not in self._scaled:
            rgb = self.frame.reduced(size)
            self._scaled[size] = scale_frame(self._camera.panorama(rgb) if self._camera else rgb, size)
        return self._scaled[size]
