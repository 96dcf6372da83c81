import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

# Humble always refuses an int or a numpy float32 in a float field. Jazzy does so only when asked.
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
os.environ["ACCELERATE_USE_CPU"] = "true"  # a test that is for the GPU moves its networks there itself
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=50,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
# Hypothesis also draws the literals of every imported module, so its examples would depend on which tests ran before.
providers._get_local_constants = lambda: providers._local_constants


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not (shutil.which("nvidia-smi") or "STAND_IN_FAULT" in os.environ):
        pytest.skip("no NVIDIA GPU")
    if item.get_closest_marker("real_data") and "PANOSEG_DATA" not in os.environ:
        pytest.skip("PANOSEG_DATA is not set")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("PANOSEG_HOME", str(folder))
    monkeypatch.delenv("PANOSEG_CACHE", raising=False)
    monkeypatch.setenv("PANOSEG_FOUNDATION_MODEL", str(folder / "offline"))  # unless a test asks for one
    return folder


@pytest.fixture(scope="session")
def real_data():
    return Path(os.environ["PANOSEG_DATA"]).resolve()


@pytest.fixture(scope="session")
def tiny_foundation_folder(tmp_path_factory):
    import torch
    from transformers import Dinov2Config, Dinov2Model

    folder = tmp_path_factory.mktemp("tiny-dinov2")
    with torch.random.fork_rng():
        torch.manual_seed(0)
        Dinov2Model(Dinov2Config(hidden_size=32, num_hidden_layers=1, num_attention_heads=2)).save_pretrained(folder)
    return folder


@pytest.fixture
def tiny_foundation(tiny_foundation_folder, home, monkeypatch):
    """A DINOv2 with random weights, whose features tell colours apart."""
    monkeypatch.setenv("PANOSEG_FOUNDATION_MODEL", str(tiny_foundation_folder))
    return tiny_foundation_folder
