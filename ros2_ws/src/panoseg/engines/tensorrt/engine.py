"""Running a TensorRT engine: upload, shrink, network, labels and download, as one CUDA graph."""

import logging
import math
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

import numpy as np

from panoseg.bundle import Manifest
from panoseg.engines.base import EngineError, check_logits_shape, not_finite
from panoseg.engines.device_loss import DeviceLost
from panoseg.engines.tensorrt.cuda import Address, Gpu, Stream
from panoseg.engines.tensorrt.library import Library
from panoseg.images.arrays import Result, Size, size_of
from panoseg.images.class_ids import UNLABELLED
from panoseg.images.scaling import laid_out
from panoseg.images.squeeze import Cuts, Layout, strips

KEPT_SIZES = 4  # the levels of a wire frame's pyramid take turns, and allocating pinned memory is slow

logger = logging.getLogger(__name__)


class _Buffers:
    """The memory for one size of frame and of input."""

    def __init__(self, stream: Stream, frame_size: Size, layout: Layout, logits_shape: tuple[int, ...]) -> None:
        size, cuts = layout
        self.strips = strips(cuts, frame_size[1], size[1]) if cuts or frame_size != size else []
        with ExitStack() as owner:
            self.frame: np.ndarray = stream.pinned_array((frame_size[1], frame_size[0], 3), owner)
            self.labels: np.ndarray = stream.pinned_array((2, size[1], size[0]), owner)
            self.gpu_frame = stream.device_memory(self.frame.nbytes, owner)
            self.gpu_input = stream.device_memory(3 * math.prod(size), owner) if self.strips else self.gpu_frame
            self.gpu_logits = stream.device_memory(4 * math.prod(logits_shape), owner)
            self.gpu_labels = stream.device_memory(self.labels.nbytes, owner)
            self.free = owner.pop_all().close


def _rows(image: Address, width: int, rows: slice) -> tuple[Address, int, int]:
    """Some rows of an RGB image, as an image of their own."""
    return Address(image + 3 * width * rows.start), width, rows.stop - rows.start


class TensorRTEngine:
    def __init__(self, library: Library, gpu: Gpu, manifest: Manifest, plan: bytes, kernels: bytes) -> None:
        self._gpu = gpu
        self._manifest = manifest
        self._sizes: tuple[Size, Layout] | None = None
        self._buffers: dict[tuple[Size, Layout], _Buffers] = {}  # the last is the one in use
        self._replay: Callable[[], None] | None = None
        self.uses_graph = False
        self._scratch_size = 0
        with gpu.in_use(), ExitStack() as owner:  # a load that fails frees what it took
            self._stream = gpu.stream(kernels, owner)
            self._scratch = owner.enter_context(ExitStack())
            self._network = library.load(plan)
            owner.callback(self._network.close)
            self._graph = owner.enter_context(ExitStack())  # a new input shape makes a recorded graph invalid
            self._owner = owner.pop_all()

    def __call__(self, image: np.ndarray, size: Size, cuts: Cuts = ()) -> Result:
        layout = Layout(size, cuts)
        if image.shape[1] < size[0] or image.shape[0] < size[1]:
            image, layout = laid_out(image, layout), Layout(size)
        with self._gpu.in_use():
            mask, confidence = self._labels(image, layout)
        if mask.max() == UNLABELLED:
            raise not_finite(self._manifest)
        return Result(mask, confidence)

    def _labels(self, image: np.ndarray, layout: Layout) -> np.ndarray:
        sizes = size_of(image), layout
        if self._sizes != sizes:
            self._prepare(sizes)
        elif self._replay is None:
            # On the second frame of a size, because TensorRT's set-up on the first cannot be recorded.
            self._replay = self._record(partial(self._enqueue, self._buffers[sizes]))
        buffers = self._buffers[sizes]
        np.copyto(buffers.frame, image)
        (self._replay or partial(self._enqueue, buffers))()
        self._stream.wait()
        return buffers.labels.copy()

    def close(self) -> None:
        with suppress(DeviceLost):
            self._gpu.activate()
        self._forget(keep=0)
        self._owner.close()

    def __del__(self) -> None:
        if hasattr(self, "_owner"):
            self.close()

    def _forget(self, keep: int) -> None:
        self._sizes, self._replay, self.uses_graph = None, None, False
        self._graph.close()
        while len(self._buffers) > keep:
            self._buffers.pop(next(iter(self._buffers))).free()

    def _prepare(self, sizes: tuple[Size, Layout]) -> None:
        self._forget(keep=KEPT_SIZES - (sizes not in self._buffers))
        logits_shape = self._network.resize(sizes[1].size)
        check_logits_shape(logits_shape, sizes[1].size, self._manifest)
        self._reserve_scratch(self._network.scratch_size())
        kept = self._buffers.pop(sizes, None)
        self._buffers[sizes] = kept or _Buffers(self._stream, *sizes, logits_shape)
        self._sizes = sizes

    def _reserve_scratch(self, size: int) -> None:
        """The layers get the memory that the largest input so far needs, and not that of the largest allowed."""
        if size > self._scratch_size:
            self._scratch_size = 0
            self._scratch.close()
            self._scratch_address = self._stream.device_memory(size, self._scratch)
            self._scratch_size = size
        self._network.use_scratch(int(self._scratch_address), self._scratch_size)

    def _enqueue(self, buffers: _Buffers) -> None:
        stream, manifest = self._stream, self._manifest
        frame_size, size = size_of(buffers.frame), size_of(buffers.labels[0])
        stream.upload(buffers.gpu_frame, buffers.frame)
        for source, target in buffers.strips:
            shrunk = _rows(buffers.gpu_input, size[0], target)
            stream.launch("shrink", shrunk[1:], *_rows(buffers.gpu_frame, frame_size[0], source), *shrunk)
        self._network.enqueue(int(buffers.gpu_input), int(buffers.gpu_logits), stream.handle)
        layout = len(manifest.classes), manifest.stride, manifest.seamless
        stream.launch("label", size, buffers.gpu_logits, *layout, buffers.gpu_labels, *size)
        stream.download(buffers.labels, buffers.gpu_labels)

    def _record(self, enqueue: Callable[[], None]) -> Callable[[], None]:
        try:
            replay = self._stream.record(enqueue, self._graph)
        except DeviceLost:
            raise
        except EngineError as error:
            logger.warning("running without a CUDA graph, which is a little slower: %s", error)
            return enqueue
        self.uses_graph = True
        return replay
