"""Exported networks in TensorRT on a real GPU, against torch."""

import numpy as np
import pytest

from export.bundle import export_bundle
from panoseg.engines.cache import CacheEntry
from panoseg.segmenter import Segmenter
from tests.support import tensorrt
from tests.support.networks import FAMILIES, float_result, scene, seeded_model

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def backend():
    return tensorrt.backend()


@pytest.mark.parametrize(("precision", "agreement"), [("fp32", 0.999), ("fp16", 0.9)])
@pytest.mark.parametrize(("architecture", "task"), FAMILIES)
def test_every_family_matches_the_float_model(tmp_path, backend, architecture, task, precision, agreement):
    """Random weights tie far more often than trained ones, hence the low bar for fp16."""
    model = seeded_model(architecture, task)
    bundle = export_bundle(model, tmp_path / "bundle", task=task, input_size=(512, 256), seamless=False)
    engine = backend.build(bundle, precision, CacheEntry(tmp_path))
    for size in [(512, 256), (512, 104 if task == "panorama" else 96)]:
        rgb = scene(size, task)
        mask, confidence = float_result(model, rgb)
        direct, recorded, replayed = (engine(rgb, size) for _ in range(3))
        assert (direct.mask == mask).mean() > agreement
        assert np.abs(direct.confidence.astype(int) - confidence).mean() < 3
        assert (direct.mask == recorded.mask).all() and (direct.mask == replayed.mask).all()
        assert engine.uses_graph
    engine.close()


def test_a_seamless_panorama_turns_with_its_mask(tmp_path, backend):
    model = seeded_model("efficientvit-b0")
    bundle = export_bundle(model, tmp_path, task="panorama", input_size=(512, 256), seamless=True)
    rgb = scene((1920, 960))
    with Segmenter(bundle, backend) as segmenter:
        same = np.roll(segmenter(rgb).mask, 960, axis=1) == segmenter(np.roll(rgb, 960, axis=1)).mask
    assert same.mean() > 0.99 and same[:, :30].mean() > 0.98
