"""Start-up with a cached engine, against importing the runtime and loading that engine by hand."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from panoseg.engines.cache import CacheEntry

ROOT = Path(__file__).resolve().parents[1]
OURS = "import sys, panoseg\n{setup}\npanoseg.Segmenter(sys.argv[1], {backend}, cache=sys.argv[2])"
BARE_OPENVINO = """
import io, sys
sys.modules["openvino_telemetry"] = None
import openvino
openvino.Core().import_model(io.BytesIO(open(sys.argv[1], "rb").read()), "CPU").create_infer_request()
"""
BARE_TENSORRT = """
import sys, numpy, {module} as trt
from cuda.bindings import driver
logger = trt.Logger()
runtime = trt.Runtime(logger)
engine = runtime.deserialize_cuda_engine(open(sys.argv[1], "rb").read())
assert engine.create_execution_context()
"""


def starters(bundle: Path, cache: Path, trt_module: str | None) -> dict[str, Callable[[], object]]:
    """Each starts a new process. `cache` holds this bundle's engine and no other."""
    (stored,) = cache.glob("*/engine-*")
    entry, engine = CacheEntry(cache), cache / "bare"
    entry.folder = stored.parent
    engine.write_bytes(entry.read(stored.name) or b"")
    if trt_module:
        ours = OURS.format(setup="from tests.support.tensorrt import backend", backend="backend()")
        bare = BARE_TENSORRT.format(module=trt_module)
    else:
        ours, bare = OURS.format(setup="", backend="'openvino'"), BARE_OPENVINO
    return {"panoseg": _process(ours, bundle, cache), "runtime alone": _process(bare, engine)}


def _process(code: str, *arguments: Path) -> Callable[[], object]:
    return lambda: subprocess.run([sys.executable, "-c", code, *arguments], check=True, cwd=ROOT)
