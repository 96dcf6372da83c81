"""OpenVINO, for x86 CPUs."""

import io
import math
import sys
from functools import lru_cache, partial
from typing import Any

import numpy as np

from panoseg.bundle import Bundle
from panoseg.engines.base import INPUT, LOGITS, Engine, EngineError, runtime_errors
from panoseg.engines.cache import CacheEntry, engine_file
from panoseg.engines.cpu import CpuEngine
from panoseg.images.arrays import ParallelFor, Size, size_of
from panoseg.images.scaling import scale_frame

# Importing OpenVINO loads its converter, which reports the import to Intel. The converter is optional.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402

from panoseg.engines.openvino_shrink import compile_shrink  # noqa: E402

KEPT_SIZES = 32  # a folder of photos has several sizes, and a wire frame up to four
KEPT_PIXELS = 16 << 20  # of all kept sizes together, which bounds the memory
# No int8: on frames that it was not calibrated on, a wire network had no margin in the reference check.
_TYPES = {"bf16": "bf16", "fp32": "f32"}


class OpenVINO:
    name = "openvino"
    is_tuned = False

    def __init__(self, threads: int | None = None) -> None:
        self._core = openvino.Core()
        self._threads = threads
        self.identity = f"{openvino.get_version()} {self._core.get_property('CPU', 'FULL_DEVICE_NAME')}"
        has_bf16 = "BF16" in self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self.precisions: tuple[str, ...] = ("bf16", "fp32") if has_bf16 else ("fp32",)

    def build(self, bundle: Bundle, precision: str, cache: CacheEntry) -> Engine:
        network = _Network(self._core, bundle, self._settings(precision))
        compiled = network.compile(bundle.manifest.squeezed_size)
        blob = io.BytesIO()
        compiled.export_model(blob)
        cache.write(engine_file(precision), blob.getvalue())
        network.add(bundle.manifest.squeezed_size, compiled)
        return CpuEngine(network, bundle.manifest, self._threads, network.scale)

    def load(self, bundle: Bundle, precision: str, cache: CacheEntry) -> Engine:
        blob = cache.read(engine_file(precision))
        if blob is None:
            raise EngineError("the cached engine is missing or damaged")
        settings = self._settings(precision)
        network = _Network(self._core, bundle, settings)
        with runtime_errors("loading the cached OpenVINO engine"):
            network.add(bundle.manifest.squeezed_size, self._core.import_model(io.BytesIO(blob), "CPU", settings))
        return CpuEngine(network, bundle.manifest, self._threads, network.scale)

    def _settings(self, precision: str) -> dict[str, Any]:
        return {
            "INFERENCE_PRECISION_HINT": _TYPES[precision],  # left alone, it picks bf16 where the CPU has it
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": self._threads or 0,
            "ENABLE_CPU_PINNING": False,  # the cores are shared with the other camera and the rest of the robot
        }


class _Network:
    """Fixed shapes run fastest, so the graph is compiled for each size that arrives."""

    def __init__(self, core: Any, bundle: Bundle, settings: dict[str, Any]) -> None:
        self._core = core
        self._bundle = bundle
        self._graph = bundle.graph()  # kept, as the store may drop the folder while the engine serves
        self._settings = settings
        self._requests: dict[Size, Any] = {}
        self._shrink_for = lru_cache(KEPT_SIZES)(partial(compile_shrink, core, settings))

    def scale(self, rgb: np.ndarray, size: Size, parallel_for: ParallelFor) -> np.ndarray:
        with runtime_errors("resizing in OpenVINO"):
            if shrink := self._shrink_for(size_of(rgb), size):
                return shrink(np.ascontiguousarray(rgb))
        return scale_frame(rgb, size, parallel_for)

    def compile(self, size: Size) -> Any:
        with runtime_errors(f"compiling {self._bundle.onnx_path} in OpenVINO"):
            model = self._core.read_model(self._graph)
            model.reshape({INPUT: [1, size[1], size[0], 3]})
            return self._core.compile_model(model, "CPU", self._settings)

    def add(self, size: Size, compiled: Any) -> None:
        while len(self._requests) >= KEPT_SIZES or sum(map(math.prod, self._requests)) > KEPT_PIXELS:
            del self._requests[next(iter(self._requests))]
        self._requests[size] = compiled.create_infer_request()

    def __call__(self, image: np.ndarray) -> np.ndarray:
        size = size_of(image)
        if size not in self._requests:
            self.add(size, self.compile(size))
        request = self._requests[size] = self._requests.pop(size)  # the size used longest ago is dropped first
        with runtime_errors("inference in OpenVINO"):
            return request.infer(image[None], share_inputs=True, share_outputs=True)[LOGITS]
