"""Running a TensorRT engine: upload, shrink, network, labels and download, as one CUDA graph."""

import logging
import math
from collections.abc import Callable
from contextlib import ExitStack

import numpy as np

from panoseg.bundle import Manifest
from panoseg.engines.base import EngineError, Result, Size, check_logits_shape, not_finite, size_of
from panoseg.engines.tensorrt.cuda import Gpu
from panoseg.engines.tensorrt.library import Library
from panoseg.scaling import scale_frame
from panoseg.tasks import UNLABELLED

logger = logging.getLogger(__name__)


class TensorRTEngine:
    def __init__(self, library: Library, gpu: Gpu, manifest: Manifest, plan: bytes, kernels: bytes) -> None:
        self._gpu = gpu
        self._manifest = manifest
        self._sizes: tuple[Size, Size] | None = None
        self._replay: Callable[[], None] | None = None
        self.uses_graph = False
        gpu.activate()
        with ExitStack() as owner:  # a load that fails frees what it took
            self._stream = gpu.stream(kernels, owner)
            self._network = library.load(plan)
            owner.callback(self._network.close)
            self._sized = owner.enter_context(ExitStack())  # owns all that depends on the frame's size
            self._owner = owner.pop_all()

    def __call__(self, image: np.ndarray, size: Size) -> Result:
        if image.shape[1] < size[0] or image.shape[0] < size[1]:
            image = scale_frame(image, size)
        self._gpu.activate()
        if self._sizes != (size_of(image), size):
            self._prepare(size_of(image), size)
        elif self._replay is None:
            # On the second frame of a size, because TensorRT's set-up on the first cannot be recorded.
            self._replay = self._record()
        np.copyto(self._frame, image)
        (self._replay or self._enqueue)()
        self._stream.wait()
        mask, confidence = self._labels.copy()
        if mask.max() == UNLABELLED:
            raise not_finite(self._manifest)
        return Result(mask, confidence)

    def close(self) -> None:
        self._gpu.activate()
        self._sizes = None
        self._owner.close()

    def __del__(self) -> None:
        if hasattr(self, "_owner"):
            self.close()

    def _prepare(self, frame_size: Size, size: Size) -> None:
        self._sizes, self.uses_graph = None, False
        self._replay = None
        self._sized.close()
        logits_shape = self._network.resize(size)
        check_logits_shape(logits_shape, size, self._manifest)
        stream, owner = self._stream, self._sized
        self._frame: np.ndarray = stream.pinned_array((frame_size[1], frame_size[0], 3), owner)
        self._labels: np.ndarray = stream.pinned_array((2, size[1], size[0]), owner)
        self._gpu_frame = stream.device_memory(self._frame.nbytes, owner)
        self._gpu_input = self._gpu_frame if frame_size == size else stream.device_memory(3 * math.prod(size), owner)
        self._gpu_logits = stream.device_memory(4 * math.prod(logits_shape), owner)
        self._gpu_labels = stream.device_memory(self._labels.nbytes, owner)
        self._sizes = frame_size, size

    def _enqueue(self) -> None:
        stream, manifest = self._stream, self._manifest
        frame_size, size = size_of(self._frame), size_of(self._labels[0])
        stream.upload(self._gpu_frame, self._frame)
        if frame_size != size:
            stream.launch("shrink", size, self._gpu_frame, *frame_size, self._gpu_input, *size)
        self._network.enqueue(int(self._gpu_input), int(self._gpu_logits), stream.handle)
        layout = len(manifest.classes), manifest.stride, manifest.seamless
        stream.launch("label", size, self._gpu_logits, *layout, self._gpu_labels, *size)
        stream.download(self._labels, self._gpu_labels)

    def _record(self) -> Callable[[], None]:
        try:
            replay = self._stream.record(self._enqueue, self._sized)
        except EngineError as error:
            logger.warning("running without a CUDA graph, which is a little slower: %s", error)
            return self._enqueue
        self.uses_graph = True
        return replay
