"""The TensorRT back end."""

from panoseg.bundle import Bundle
from panoseg.engines.base import Engine, EngineError, runtime_errors
from panoseg.engines.cache import CacheEntry
from panoseg.engines.tensorrt.cuda import Gpu
from panoseg.engines.tensorrt.engine import TensorRTEngine
from panoseg.engines.tensorrt.library import Library


class TensorRT:
    name = "tensorrt"
    precisions: tuple[str, ...] = ("fp16", "fp32")

    def __init__(self, library: Library | None = None, gpu: Gpu | None = None) -> None:
        if library is None:
            import tensorrt

            library = Library(tensorrt)
        self.library = library
        with runtime_errors("opening the GPU (is the NVIDIA driver installed?)"):
            self.gpu = gpu or Gpu()
        self.identity = f"{library.version} {self.gpu.name}"

    def build(self, bundle: Bundle, precision: str, cache: CacheEntry) -> Engine:
        self.gpu.activate()
        with runtime_errors("compiling the GPU kernels (is CUDA's NVRTC installed?)"):
            kernels = self.gpu.compile_kernels()
        with runtime_errors(f"building {bundle.onnx_path} in TensorRT"):
            plan = self.plan(bundle, precision, cache)
        cache.write("kernels", kernels)
        cache.write(f"engine-{precision}", plan)
        return TensorRTEngine(self.library, self.gpu, bundle.manifest, plan, kernels)

    def plan(self, bundle: Bundle, precision: str, cache: CacheEntry) -> bytes:
        # Shared by all bundles: an adapted model has its parent's layers, so its build has little left to time.
        shared = cache.sibling("timings", self.identity)
        plan, timings = self.library.build(bundle, precision, shared.read("timings") or b"")
        shared.write("timings", timings)
        return plan

    def load(self, bundle: Bundle, precision: str, cache: CacheEntry) -> Engine:
        plan, kernels = cache.read(f"engine-{precision}"), cache.read("kernels")
        if plan is None or kernels is None:
            raise EngineError("the cached engine is missing or damaged")
        return TensorRTEngine(self.library, self.gpu, bundle.manifest, plan, kernels)
