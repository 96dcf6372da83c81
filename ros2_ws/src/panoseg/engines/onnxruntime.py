"""ONNX Runtime, for any CPU."""

import os
import platform

import numpy as np

from panoseg.bundle import Bundle
from panoseg.engines.base import INPUT, LOGITS, Engine, Result, Size, runtime_errors
from panoseg.engines.cache import CacheEntry
from panoseg.engines.labelling import label_pixels
from panoseg.scaling import scale_frame

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
import onnxruntime

onnxruntime.disable_telemetry_events()


class OnnxRuntime:
    name = "onnxruntime"
    precisions: tuple[str, ...] = ("fp32",)

    def __init__(self, threads: int | None = None) -> None:
        self.identity = f"{onnxruntime.__version__} {platform.machine()}"
        self._threads = threads

    def build(self, bundle: Bundle, precision: str, cache: CacheEntry) -> Engine:
        return _Engine(bundle, self._threads)

    load = build  # a session starts as quickly from the graph as from a saved copy


class _Engine:
    def __init__(self, bundle: Bundle, threads: int | None) -> None:
        self._manifest = bundle.manifest
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or len(os.sched_getaffinity(0))
        options.log_severity_level = 4  # errors are raised as well
        options.add_session_config_entry("session.force_spinning_stop", "1")  # free the cores between frames
        with runtime_errors(f"loading {bundle.onnx_path} in ONNX Runtime"):
            self._session = onnxruntime.InferenceSession(bundle.graph(), options, providers=["CPUExecutionProvider"])

    def __call__(self, image: np.ndarray, size: Size) -> Result:
        with runtime_errors("inference in ONNX Runtime"):
            (logits,) = self._session.run([LOGITS], {INPUT: scale_frame(image, size)[None]})
        return label_pixels(logits, size, self._manifest)

    def close(self) -> None:
        self._session = None
