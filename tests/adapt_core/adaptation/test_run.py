import numpy as np
import pytest
import torch

from adapt_core.adaptation import extraction, flow
from adapt_core.adaptation.job import plan_jobs
from adapt_core.adaptation.recordings import Recording
from adapt_core.comparison.frames import unseen_stills
from adapt_core.gate import split
from adapt_core.models.loading import build_model, load_model, save_model
from adapt_core.renderer.scenes import RenderedWires
from adapt_core.run import main, parse_options
from panoseg.bundle import Bundle, Verdict
from panoseg.camera import Camera
from panoseg.engines import loading
from panoseg.frames.stills import encode_jpeg
from panoseg.recordings.sources import read_frames
from panoseg.store import Store


def folder_of(folder, count, size=(192, 96)):
    folder.mkdir()
    for index in range(count):
        rgb, _ = RenderedWires().sample(np.random.default_rng(index), size)
        (folder / f"{index:03}.jpg").write_bytes(encode_jpeg(rgb))
    return folder


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    return folder_of(tmp_path_factory.mktemp("log") / "frames", 12)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("model") / "source.safetensors"
    save_model(build_model("efficientvit-b0", ("ground", "thing", "sky")), path)
    return path


@pytest.fixture
def promoting(monkeypatch):
    """The gate has its own tests; two steps from random weights would never pass it."""
    monkeypatch.setattr(flow, "judge", lambda *_, **__: Verdict(decision="promote", reasons=["for the test"]))


def run(*arguments):
    main(["--steps", "2", "--logged-bag", *map(str, arguments)])


def test_a_run_that_is_not_promoted_fails_keeps_its_output_and_deploys_nothing(
    frames, source, home, tmp_path, monkeypatch
):
    built, build = [], loading._build
    monkeypatch.setattr(loading, "_build", lambda bundle, *rest: built.append(bundle) or build(bundle, *rest))
    with pytest.raises(SystemExit, match="did not promote"):
        run(frames, "--model", source, "--input-size", "128x64", "--out", tmp_path / "bundle", "--deploy")
    manifest = Bundle.open(tmp_path / "bundle").manifest
    assert manifest.adapted and manifest.input_size == (128, 64) and manifest.verdict.decision != "promote"
    assert manifest.verdict.running_id == manifest.parent_id
    unseen = unseen_stills([Recording(frames, None, Camera())], None, [manifest])
    assert [still.name for still in unseen] == [list(read_frames(frames))[index].name for index in split(12)[1]]
    assert Store().current("panorama") is None
    (folder,) = (home / "runs").iterdir()
    assert (folder / "gate.html").exists() and (folder / "before-after-0.jpg").exists()
    assert list(folder.glob("curves/*/events.*")) and not (folder / "scratch").exists()
    assert len(built) == len(list(flow.engine_cache().iterdir())) == 2  # the source and the new model


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_rounds_follow_on_from_the_store_and_keep_their_root(frames, source, promoting, recipe):
    run(frames, "--model", source, "--input-size", "128x64", "--recipe", recipe, "--deploy")
    first = Store().current("panorama").manifest
    run(frames, "--task", "panorama", "--recipe", recipe, "--deploy")
    second = Store().current("panorama").manifest
    assert (second.parent_id, second.root_id, second.input_size) == (first.id, first.parent_id, (128, 64))


def test_a_short_round_keeps_the_squeeze_and_the_paper_recipe_drops_it(frames, source, promoting, tmp_path):
    (eager := tmp_path / "recipe.yaml").write_text("method: {poles: {least_width: 128, fewest_steps: 2}}")
    sizes = []
    for options in (("--model", source, "--input-size", "128x64", "--recipe", eager), (), ("--recipe", "paper")):
        run(frames, "--task", "panorama", *options, "--deploy")
        sizes.append(Store().current("panorama").manifest.squeezed_size)
    assert sizes == [(128, 40), (128, 40), (128, 64)]


def test_the_same_seed_and_steps_give_the_same_model(frames, source, promoting, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        run(frames, "--model", source, "--input-size", "128x64", "--seed", seed, "--out", tmp_path / name)
    first, again, other = (Bundle.open(tmp_path / name).read("weights.safetensors") for name in "abc")
    assert first == again != other


def test_a_student_has_its_own_architecture_and_the_teachers_classes(frames, source, promoting, tmp_path):
    run(frames, "--model", source, "--input-size", "128x64", "--student", "segformer-b0", "--out", tmp_path / "out")
    student = load_model(tmp_path / "out")
    assert (student.architecture, student.classes) == ("segformer-b0", ("ground", "thing", "sky"))


@pytest.mark.parametrize(
    ("recipe", "architecture"),
    [("", None), ("method: {name: quadformer, source_pictures: 16}", "wireformer")],
    ids=["default", "quadformer"],
)
def test_wires_adapt_from_the_starter(frames, promoting, tmp_path, recipe, architecture):
    (tmp_path / "recipe.yaml").write_text(recipe)
    run(frames, "--task", "powerline", "--recipe", tmp_path / "recipe.yaml", "--out", tmp_path / "out")
    manifest = Bundle.open(tmp_path / "out").manifest
    starter = Bundle.open("powerline-starter").manifest
    assert (manifest.architecture, manifest.root_id) == (architecture or starter.architecture, starter.id)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "no closed log"),
        (("{frames}",), "add --task"),
        (("{frames}/absent", "--task", "panorama"), "does not exist"),
        (("{frames}", "--task", "panorama", "--out", "{frames}"), "not just an earlier bundle"),
        (("{frames}", "--task", "panorama", "--model", "powerline-starter"), "is a powerline model"),
        (("{frames}", "--task", "panorama", "--backgrounds", "{frames}"), "for power lines"),
    ],
)
def test_mistakes_are_named_before_any_training(frames, arguments, message):
    with pytest.raises(SystemExit, match=message):
        run(*(argument.format(frames=frames) for argument in arguments))


def job_of(*arguments):
    (job,) = plan_jobs(parse_options(["--task", "panorama", "--logged-bag", *map(str, arguments)]))
    return job


def test_long_recordings_are_thinned_evenly_across_bags(tmp_path, monkeypatch):
    monkeypatch.setattr(extraction, "MOST_FRAMES", 5)
    extraction.extract_frames(job_of(*[folder_of(tmp_path / "frames", 6)] * 3), tmp_path / "stills")
    assert [int(path.stem) for path in extraction.extracted(tmp_path / "stills").frames.paths] == [0, 4, 8, 12, 16]


def test_only_the_same_run_resumes(tmp_path):
    frames = folder_of(tmp_path / "frames", 2)
    before = job_of(frames).fingerprint()
    assert job_of(frames, "--deploy").fingerprint() == before != job_of(frames, "--seed", 1).fingerprint()
    (frames / "001.jpg").write_text("changed")
    assert job_of(frames).fingerprint() != before
