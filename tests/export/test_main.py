import cv2
import numpy as np
import pytest

from adapt_core.models.loading import save_model
from export.__main__ import main
from export.bundle import export_bundle
from panoseg.bundle import Bundle, Verdict, licence_notice
from panoseg.store import Store
from tests.support.bundles import tiny_bundle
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
    assert bundle.manifest.seamless


def test_a_bundle_keeps_its_seam_until_it_is_asked_to_join_it(capsys):
    def exported(*arguments):
        main([*arguments, "--input-size", "64x32"])
        return Bundle.open(arguments[-1]).manifest.seamless, "it has a seam" in capsys.readouterr().out

    assert exported("model.safetensors", "--no-seamless", "--out", "published") == (False, False)
    assert exported("published", "--out", "again") == (False, True)
    assert exported("published", "--seamless", "--out", "joined") == (True, False)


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
        (["model.safetensors", "--topic", "/camera/image"], "--topic picks"),
        (["model.safetensors", "--camera-name", "front"], "add --deploy"),
        (["powerline-starter", "--seamless", "--input-size", "64x32"], "--seamless joins"),
    ],
)
def test_mistakes_get_one_line(arguments, message):
    with pytest.raises(SystemExit, match=f"^error: .*{message}"):
        main(arguments)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("model", ["first", "first/weights.safetensors", "link"])
def test_the_model_that_is_read_is_never_replaced(tmp_path, model):
    main(["model.safetensors", "--input-size", "64x32", "--out", "first"])
    (tmp_path / "link").symlink_to("first")
    before = contents(tmp_path / "first")
    with pytest.raises(SystemExit, match="which this command reads"):
        main([model, "--half", "--out", "first"])
    assert contents(tmp_path / "first") == before


def test_a_bundle_of_adaptation_or_of_a_store_is_never_replaced(tmp_path):
    adapted = tiny_bundle(tmp_path / "adapted", adapted=True)
    stored = Store().deploy(tiny_bundle(tmp_path / "plain"))
    for bundle, message in ((adapted, "which adaptation made"), (stored, "part of a store")):
        with pytest.raises(SystemExit, match=message):
            main(["model.safetensors", "--out", str(bundle.path)])
        assert Bundle.open(bundle).manifest == bundle.manifest


def test_another_models_bundle_is_moved_aside(tmp_path, home, capsys):
    earlier = tiny_bundle(tmp_path / "bundle").manifest
    for _ in range(2):
        main(["model.safetensors", "--input-size", "64x32", "--out", "bundle"])
    (kept,) = (home / "replaced").iterdir()
    assert Bundle.open(kept).manifest == earlier != Bundle.open("bundle").manifest
    assert str(kept) in capsys.readouterr().out


def test_a_bundle_gets_a_name_and_its_command_and_the_licence_is_stated_once(home, capsys):
    for camera in ("left", "right"):
        Store(home).register_camera(camera, "panorama")
    arguments = ["model.safetensors", "--input-size", "64x32", "--name", "city streets", "--out", "first"]
    main([*arguments, "--deploy", "--camera-name", "right"])
    manifest = Store(home).current("right").manifest
    assert manifest.name == "city streets"
    assert manifest.provenance.command.startswith("python -m export model.safetensors --input-size 64x32 --name 'city")
    printed = capsys.readouterr().out
    assert printed.count(licence_notice(manifest)) == 1 and f"Exported city streets ({manifest.id})" in printed

    main(["first", "--half", "--out", "second"])
    again = Bundle.open("second").manifest
    assert (again.name, again.provenance) == (manifest.name, manifest.provenance)
