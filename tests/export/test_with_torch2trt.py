"""Our side of the torch2trt builder, with stand-ins for torch2trt and the GPU."""

import io
import sys
from types import SimpleNamespace

import pytest
import torch

from export.bundle import export_bundle
from export.with_torch2trt import Torch2trt, build
from panoseg.engines.tensorrt.backend import TensorRT
from panoseg.segmenter import Segmenter
from tests.support.networks import seeded_model
from tests.support.tensorrt_on_cpu import CpuGpu, CpuLibrary, compile_for_cpu


def convert(module, inputs, *, input_names, output_names, fp16_mode, onnx_opset, **_):
    file = io.BytesIO()
    names = {"input_names": input_names, "output_names": output_names}
    torch.onnx.export(module, tuple(inputs), file, **names, opset_version=onnx_opset, dynamo=False)
    plan = (b"fp16" if fp16_mode else b"fp32") + file.getvalue()
    return SimpleNamespace(engine=SimpleNamespace(serialize=lambda: plan))


@pytest.mark.filterwarnings("ignore")
def test_its_engine_is_checked_and_then_used_by_the_usual_back_end(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch2trt", SimpleNamespace(torch2trt=convert))
    monkeypatch.setattr(Torch2trt, "device", "cpu")
    gpu = CpuGpu(compile_for_cpu(tmp_path))
    library = CpuLibrary(gpu, broken=["fp16"])
    bundle = export_bundle(seeded_model("efficientvit-b0"), tmp_path / "out", task="panorama", input_size=(128, 64))
    assert build(bundle, Torch2trt(library, gpu)) == "fp32"
    assert Segmenter(bundle, TensorRT(library, gpu)).precision == "fp32" and not library.builds
