"""Choosing a back end."""

from importlib.util import find_spec
from pathlib import Path

from panoseg.engines.base import Backend, EngineError

BACKENDS = ("tensorrt", "openvino", "onnxruntime")  # fastest first
_JETSON_RELEASE = Path("/etc/nv_tegra_release")
_CPU_FIX = "install a CPU runtime with `pip install '.[cpu]'` in the panoseg checkout"
_TENSORRT_FIX = (
    "install TensorRT (on a Jetson: `sudo apt install python3-libnvinfer`, and a venv with --system-site-packages) "
    "and `pip install '.[tensorrt]'`, or ask for the onnxruntime back end"
)


def open_backend(name: str = "auto", threads: int | None = None) -> Backend:
    """The back end of that name, or the fastest that is present. A Jetson never falls back to its CPU unasked."""
    if name == "auto":
        return _fastest(threads)
    if name not in BACKENDS:
        raise EngineError(f"there is no back end {name!r}; choose auto, {', '.join(BACKENDS)}")
    try:
        if name == "tensorrt":
            from panoseg.engines.tensorrt.backend import TensorRT

            return TensorRT()
        if name == "openvino":
            from panoseg.engines.openvino import OpenVINO

            return OpenVINO(threads)
        from panoseg.engines.onnxruntime import OnnxRuntime

        return OnnxRuntime(threads)
    except ImportError as error:
        fix = _TENSORRT_FIX if name == "tensorrt" else _CPU_FIX
        raise EngineError(f"the {name} back end cannot be loaded ({error}); {fix}") from error


def is_jetson() -> bool:
    return _JETSON_RELEASE.exists()


def _fastest(threads: int | None) -> Backend:
    if is_jetson():
        return open_backend("tensorrt")
    failure = EngineError(f"no inference runtime is installed; {_CPU_FIX}")
    for name in filter(find_spec, BACKENDS):
        try:
            return open_backend(name, threads)
        except EngineError as error:  # such as TensorRT on a machine with no GPU
            failure = error
    raise failure
