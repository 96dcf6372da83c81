import subprocess
import sys

import pytest

from panoseg.engines import backends
from panoseg.engines.backends import open_backend
from panoseg.engines.base import EngineError
from tests.support.bundles import tiny_bundle


@pytest.fixture
def without(monkeypatch):
    def hide(*names):
        for name in names:
            monkeypatch.setitem(sys.modules, name, None)

    return hide


def test_the_fastest_present_is_chosen(without):
    without("tensorrt")
    assert open_backend().name == "openvino"
    without("openvino")
    assert open_backend().name == "onnxruntime"
    without("onnxruntime")
    with pytest.raises(EngineError, match=r"no inference runtime.*pip install"):
        open_backend()


def test_a_jetson_uses_its_cpu_only_when_asked(without, monkeypatch, tmp_path):
    monkeypatch.setattr(backends, "_JETSON_RELEASE", tmp_path)
    without("tensorrt")
    with pytest.raises(EngineError, match="system-site-packages"):
        open_backend()
    assert open_backend("onnxruntime").name == "onnxruntime"


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(EngineError, match="choose auto, tensorrt, openvino, onnxruntime"):
        open_backend("cuda")


def test_no_telemetry_and_no_torch(tmp_path):
    script = """
import os, sys
sys.addaudithook(lambda event, _: event.startswith(("socket.", "subprocess.")) and print(event))
import numpy, panoseg
for backend in ("openvino", "onnxruntime"):
    panoseg.Segmenter(sys.argv[1], backend)(numpy.zeros((64, 128, 3), numpy.uint8))
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
assert not [name for name, module in sys.modules.items() if module and name.startswith(("torch", "openvino_tele"))]
"""
    user = tmp_path / "user"
    user.mkdir()
    command = [sys.executable, "-c", script, tiny_bundle(tmp_path / "bundle").path]
    environment = {"HOME": str(user), "PANOSEG_HOME": str(tmp_path / "home")}
    assert subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout == ""
    assert not list(user.iterdir())  # both runtimes would keep a device id here
