"""python -m export.with_torch2trt BUNDLE: build a bundle's engine with torch2trt, on a robot with TensorRT 10.

The engine passes the same reference check as any other and goes into the same cache, where the node finds it.
"""

import argparse

import torch

from adapt_core.models.loading import load_model
from export.graph import OPSET, Flight
from panoseg.bundle import Bundle
from panoseg.engines.base import INPUT, LOGITS, EngineError
from panoseg.engines.cache import CacheEntry
from panoseg.engines.loading import cache_entry
from panoseg.engines.tensorrt.backend import TensorRT
from panoseg.engines.tensorrt.library import input_shape, size_range
from panoseg.errors import one_line_errors
from panoseg.segmenter import Segmenter


class Torch2trt(TensorRT):
    device = "cuda"

    def plan(self, bundle: Bundle, precision: str, cache: CacheEntry) -> bytes:
        from torch2trt import torch2trt

        smallest, usual, largest = map(input_shape, size_range(bundle.manifest))
        with torch.no_grad():
            converted = torch2trt(
                Flight(load_model(bundle.weights_path), bundle.manifest.seamless).to(self.device).eval(),
                [torch.zeros(usual, dtype=torch.uint8, device=self.device)],
                input_names=[INPUT],
                output_names=[LOGITS],
                fp16_mode=precision == "fp16",
                use_onnx=True,  # its own converters know neither uint8 nor attention
                onnx_opset=OPSET,
                min_shapes=[smallest],
                opt_shapes=[usual],
                max_shapes=[largest],
            )
        return bytes(converted.engine.serialize())


def build(bundle: Bundle, backend: Torch2trt) -> str:
    """Replace the cached engine, and return the precision that passed."""
    cache_entry(bundle, backend).clear()
    with Segmenter(bundle, backend) as segmenter:
        return segmenter.precision


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m export.with_torch2trt", description=__doc__)
    parser.add_argument("bundle", metavar="BUNDLE")
    source = parser.parse_args().bundle
    with one_line_errors():
        bundle = Bundle.open(source)
        try:
            import torch2trt  # noqa: F401
        except (ImportError, AttributeError) as error:
            raise EngineError(
                f"torch2trt cannot be imported ({error}); it needs TensorRT 10. The node builds engines without it"
            ) from error
        print(f"Cached the {build(bundle, Torch2trt())} engine of {bundle.manifest.id}")


if __name__ == "__main__":
    main()
