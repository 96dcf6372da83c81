import cv2
import numpy as np
import pytest

from adapt_core.models.loading import save_model
from export.__main__ import main
from export.bundle import export_bundle
from panoseg.bundle import Bundle, Verdict
from panoseg.store import Store
from tests.support.networks import scene, seeded_model


@pytest.fixture(autouse=True)
def checkpoint(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model(seeded_model("efficientvit-b0"), tmp_path / "model.safetensors")


def test_exports_and_deploys_a_checkpoint(tmp_path, home, capsys):
    (tmp_path / "frames").mkdir()
    cv2.imwrite("frames/0.png", scene((128, 64))[..., ::-1])
    main(["model.safetensors", "--input-size", "128X64", "--frames", "frames", "--deploy"])
    bundle = Bundle.open("out/model-128x64")
    assert bundle.manifest.id in capsys.readouterr().out
    assert Store(home).current("panorama").manifest == bundle.manifest
    assert any(np.array_equal(rgb, scene((128, 64))) for rgb, _ in bundle.references())


@pytest.mark.parametrize("model", ["rejected", "rejected/weights.safetensors"])
def test_exporting_again_keeps_the_verdict(tmp_path, home, model):
    verdict = Verdict(decision="reject", reasons=["people vanish"])
    options = {"task": "panorama", "input_size": (128, 64), "adapted": True, "judge": lambda _: verdict}
    first = export_bundle(seeded_model("efficientvit-b0"), tmp_path / "rejected", **options).manifest
    with pytest.raises(SystemExit, match="--force"):
        main([model, "--input-size", "64x32", "--out", "again", "--deploy"])
    again = Bundle.open("again").manifest
    assert (again.verdict, again.adapted, again.seamless, again.root_id) == (verdict, True, True, first.root_id)
    assert Store(home).current("panorama") is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.pt"], "does not exist"),
        (["model.safetensors", "--task", "powerline"], "has 2 classes"),
        (["model.safetensors", "--input-size", "99999x512"], "from 32 to 8192"),
    ],
)
def test_mistakes_get_one_line(arguments, message):
    with pytest.raises(SystemExit, match=f"^error: .*{message}"):
        main(arguments)
