from functools import partial

import cv2
import numpy as np
import pytest
import torch

from adapt_core.models.loading import load_model
from export.bundle import export_bundle
from panoseg.bundle import Bundle, BundleError, Verdict
from panoseg.engines.openvino import OpenVINO
from panoseg.segmenter import Segmenter
from tests.support.networks import FAMILIES, float_result, scene, seeded_model

export_small = partial(export_bundle, task="panorama", input_size=(128, 64))


@pytest.fixture(scope="module")
def model():
    return seeded_model("efficientvit-b0")


@pytest.mark.parametrize(("architecture", "task"), FAMILIES)
def test_the_engines_give_the_float_models_result_at_any_size(tmp_path, architecture, task):
    model = seeded_model(architecture, task)
    bundle = export_bundle(model, tmp_path, task=task, input_size=(192, 96), seamless=False)
    openvino = OpenVINO()
    openvino.precisions = ("fp32",)
    for segmenter in (Segmenter(bundle, openvino), Segmenter(bundle, "onnxruntime")):
        for size in [(192, 96), (192, 40) if task == "panorama" else (32, 64)]:
            rgb = scene(size, task)
            mask, confidence = float_result(model, rgb)
            result = segmenter(rgb)
            assert len(np.unique(mask)) > 1 and (result.mask == mask).mean() > 0.999
            assert np.abs(result.confidence.astype(int) - confidence).mean() < 1.5


@pytest.mark.parametrize("architecture", ["efficientvit-b0", "segformer-b0", "wirenet"])
def test_a_panorama_has_no_seam(tmp_path, architecture):
    segmenter = Segmenter(export_small(seeded_model(architecture), tmp_path), "onnxruntime")
    for size in [(480, 240), (128, 40)]:
        rgb, half = scene(size), size[0] // 2
        same = np.roll(segmenter(rgb).mask, half, axis=1) == segmenter(np.roll(rgb, half, axis=1)).mask
        assert same.mean() > 0.999 and same[:, [0, -1, half - 1, half]].mean() > 0.99
    assert segmenter(scene((40, 400))).mask.shape == (400, 40)  # the narrowest input


def test_the_manifest_the_weights_and_the_callers_model(tmp_path, model):
    parent = export_small(model, tmp_path / "parent", input_size=(120, 61)).manifest
    judged = []

    def judge(candidate):
        judged.append(Bundle.open(candidate.path).manifest.id)
        return Verdict(decision="promote")

    bundle = export_small(model.train(), tmp_path / "child", parent=parent, adapted=True, judge=judge)
    assert model.training
    model.eval()
    manifest = Bundle.open(bundle.path).manifest
    assert parent.input_size == (128, 64) and parent.fp32_nodes and parent.seamless
    assert (manifest.parent_id, manifest.root_id, [manifest.id]) == (parent.id, parent.id, judged)
    assert (manifest.verdict.decision, manifest.stride, manifest.adapted) == ("promote", 8, True)
    assert len({path.stat().st_mode for path in bundle.path.iterdir()}) == 1
    torch.testing.assert_close(load_model(bundle.path).state_dict(), model.state_dict(), rtol=0, atol=0)


def test_the_same_model_gives_the_same_bundle(tmp_path, model):
    assert export_small(model, tmp_path / "out").manifest == export_small(model, tmp_path / "out").manifest
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_failed_export_leaves_the_earlier_bundle(tmp_path, model):
    earlier = export_small(model, tmp_path / "out")
    with pytest.raises(ZeroDivisionError):
        export_small(model, tmp_path / "out", adapted=True, judge=lambda _: 1 / 0)
    assert Bundle.open(tmp_path / "out") == earlier and len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json"])
def test_other_files_are_never_replaced(tmp_path, model, name):
    (tmp_path / name).write_text("mine")
    for out in (tmp_path, tmp_path / name):
        with pytest.raises(BundleError, match="choose a new or empty folder"):
            export_small(model, out)
    assert (tmp_path / name).read_text() == "mine"


def test_half_weights_halve_the_bundle_and_pass_its_references(tmp_path):
    model = seeded_model("wirenet", "powerline")
    bundle = export_small(model, tmp_path, task="powerline", half=True)
    parameters = sum(parameter.numel() for parameter in model.parameters())
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 4.2 * parameters
    assert Segmenter(bundle, "onnxruntime").precision == "fp32"


@pytest.mark.parametrize(("architecture", "tile_size"), [("wirenet", (256, 128)), ("segformer-b0", (128, 64))])
def test_only_a_network_without_attention_gets_larger_tiles(tmp_path, architecture, tile_size):
    bundle = export_small(seeded_model(architecture, "powerline"), tmp_path, task="powerline")
    assert bundle.manifest.tile_size == tile_size


@pytest.mark.real_data
def test_the_published_model_on_real_panoramas(tmp_path, real_data):
    model = load_model(real_data / "models/efficientvit_seg_b0_cityscapes.pt")
    bundle = export_bundle(model, tmp_path, task="panorama", input_size=(1024, 512), seamless=False)
    shown = np.bincount(np.concatenate([mask.ravel() for _, mask in bundle.references()]), minlength=19)
    for name in ("road", "building", "pole", "vegetation", "sky", "person", "car"):  # with no frames given
        assert shown[model.classes.index(name)] > 200, name

    rgb = cv2.imread(str(min((real_data / "street360/test/images").iterdir())))[..., ::-1]
    mask, _ = float_result(model, cv2.resize(rgb, (1024, 512), interpolation=cv2.INTER_AREA))
    expected = cv2.resize(mask, (3840, 1920), interpolation=cv2.INTER_NEAREST_EXACT)
    assert (Segmenter(bundle)(rgb).mask == expected).mean() > 0.995
