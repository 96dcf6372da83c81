"""Whole runs on a tiny network, through the real export, gate and store."""

import shutil
from contextlib import suppress

import numpy as np
import pytest

from adapt_core.adaptation import flow
from adapt_core.adaptation.flow import adapt
from adapt_core.adaptation.job import plan_jobs
from adapt_core.adaptation.lineage import to_be_replaced
from adapt_core.models.loading import ARCHITECTURES
from adapt_core.panoramas.method import WhitenedFineTuning
from adapt_core.recipes import TEACHERS
from adapt_core.run import main, parse_options
from adapt_core.training import loop
from export.bundle import export_bundle
from panoseg.bundle import Bundle, SourceLog, Verdict
from panoseg.camera import Camera, Mount
from panoseg.errors import PanosegError
from panoseg.files.yaml_files import read_yaml
from panoseg.logs.log import Origin
from panoseg.segmenter import Segmenter
from panoseg.store import Store
from tests.support import toy_problems
from tests.support.bundles import tiny_bundle
from tests.support.logs import record
from tests.support.sshd import running_sshd


@pytest.fixture(scope="module", autouse=True)
def architecture():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(ARCHITECTURES, "colour-net", toy_problems.ColourNet)
        yield


@pytest.fixture(scope="module")
def source(tmp_path_factory, architecture):
    folder = tmp_path_factory.mktemp("source") / "bundle"
    return export_bundle(toy_problems.street_model(), folder, task="panorama", input_size=toy_problems.STREET_INPUT)


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("log") / "drive"
    toy_problems.saved(folder, [toy_problems.street(seed)[0] for seed in range(25)])
    return folder


def run(*arguments, steps=40):
    main(["--steps", str(steps), "--logged-bag", *map(str, arguments)])


def job_of(*arguments):
    (job,) = plan_jobs(parse_options(["--logged-bag", *map(str, arguments)]))
    return job


def accuracy(bundle):
    with Segmenter(bundle) as segmenter:
        return np.mean([segmenter(rgb).mask == label for rgb, label in map(toy_problems.street, range(100, 104))])


def test_a_trained_model_is_promoted_deployed_and_better(source, drive, home, tmp_path):
    earlier = tiny_bundle(tmp_path / "adapted")
    run(drive, "--model", source.path, "--out", earlier.path, "--deploy", steps=200)
    flying = Store().current("panorama")
    assert flying.manifest == Bundle.open(earlier.path).manifest
    assert (flying.manifest.verdict.decision, flying.manifest.parent_id) == ("promote", source.manifest.id)
    assert flying.manifest.verdict.reasons[-1].startswith("judged by a weaker teacher: multi-view")
    assert accuracy(source) < 0.75 and accuracy(flying) > 0.9
    assert [Bundle.open(kept).manifest for kept in (home / "replaced").iterdir()] == [earlier.manifest]


def test_the_gate_sees_the_model_that_flies_and_a_rejected_run_replaces_nothing(source, drive, home, tmp_path):
    """The model that flies calls grass sky, and sky road. But it finds fences, which the new one has yet to learn."""
    linear = [[0, 0, 0.1], [0, 0, 0], [0, 0, -0.1]], [-18, 0, 8]
    flying = tiny_bundle(tmp_path / "flying", classes=toy_problems.STREET_CLASSES, linear=linear)
    Store(tmp_path / "robot").deploy(flying)
    with pytest.raises(SystemExit, match="did not promote"):
        run(drive, "--model", source.path, "--out", flying.path, "--deploy", tmp_path / "robot", steps=2)
    assert Bundle.open(flying.path).manifest == Store(tmp_path / "robot").current("panorama").manifest
    (rejected,) = home.glob("runs/*/bundle")
    assert "against the running model, it loses fence" in "".join(Bundle.open(rejected).manifest.verdict.reasons)


def test_an_interrupted_run_resumes_and_no_other_takes_its_checkpoint(source, drive, monkeypatch, capsys):
    def weights(seed):
        steps.clear()
        bundle = adapt(job_of(drive, "--model", source.path, "--seed", seed, "--steps", 10))
        return bundle.read("weights.safetensors"), len(steps)

    def after_step(_):
        steps.append(1)
        if len(steps) == stop_at:
            raise KeyboardInterrupt

    steps, stop_at = [], 3
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(WhitenedFineTuning, "after_step", after_step)
    with pytest.raises(KeyboardInterrupt):
        weights(0)
    assert "Run the same command again to resume" in capsys.readouterr().out
    stop_at = None
    other, resumed, whole = weights(1), weights(0), weights(0)
    assert other[0] != resumed[0] == whole[0]
    assert (other[1], resumed[1], whole[1]) == (10, 8, 10)


def test_blind_and_frozen_frames_are_left_out_and_counted(source, tmp_path, capsys):
    views, dark = [toy_problems.street(seed)[0] for seed in (0, 0, 0, 1)], np.zeros((128, 512, 3), np.uint8)
    toy_problems.saved(tmp_path / "some", [*views, dark])
    with pytest.raises(SystemExit, match="did not promote"):
        run(tmp_path / "some", "--model", source.path, steps=2)
    said = capsys.readouterr().out
    assert said.index("Warning: the camera panorama has only 2 usable frames") < said.index("labelling")
    assert "Left out 1 blind and 2 frozen of 5 frames" in said and ": 2 frames to choose from, and 0 held out" in said
    toy_problems.saved(tmp_path / "all", [dark] * 2)
    with pytest.raises(SystemExit, match="nothing to learn from, with 2 blind of 2 frames"):
        run(tmp_path / "all", "--model", source.path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--classes {drive}/000.png", "give that too"),
        ("--topic /camera/image", "--topic /camera/image is not in"),
        ("--out {model}", "which this command reads"),
        ("--check-set {drive} {empty}", "label"),
        ("--deploy {drive}/000.png/store", "000.png"),
        ("--out {drive}/000.png/bundle", "000.png is not a folder that can be written to"),
        ("--deploy robot", "a robot or a folder"),
        ("--deploy --camera-name 2nd", "no camera name"),
        ("--camera rear", "no camera file rear.*--camera-name"),
        ("--robot scout", "bare --logged-bag"),
        ("--recipe fast", "no file and no recipe"),
    ],
)
def test_what_would_be_ignored_or_destroyed_is_refused_before_training(
    source, drive, home, tmp_path, arguments, message
):
    model = shutil.copytree(source.path, tmp_path / "model")
    (tmp_path / "empty").mkdir()
    with pytest.raises(SystemExit, match=message):
        run(drive, "--model", model, *arguments.format(drive=drive, model=model, empty=tmp_path / "empty").split())
    assert not list(home.rglob("checkpoint.pt"))


@pytest.fixture(scope="module")
def sshd(tmp_path_factory):
    with running_sshd(tmp_path_factory.mktemp("sshd")) as found:
        yield found


@pytest.fixture(params=["here", "folder", "ssh"])
def robot(request, home, tmp_path, monkeypatch):
    """A store, and the options that name it."""
    folder = tmp_path / "robot's $HOME"
    if request.param == "ssh":
        host, path = request.getfixturevalue("sshd")
        monkeypatch.setenv("PATH", path)
        return Store(folder), ["--deploy", f"{host}:{folder}"]
    return (Store(home), []) if request.param == "here" else (Store(folder), ["--deploy", folder])


def test_a_model_that_was_rolled_back_is_neither_the_start_nor_the_yardstick(robot, home, tmp_path):
    store, options = robot
    good, bad = (store.deploy(tiny_bundle(tmp_path / str(seed), seed=seed)) for seed in range(2))
    store.record("panorama", good.path.name, "proven")
    store.hold()
    record(home, range(3), model=(bad, bad))

    def start_and_yardsticks():
        job = job_of(*options)
        flying = to_be_replaced(job, good, tmp_path / "flying")
        return Bundle.open(job.model).manifest, {name: bundle.manifest for name, bundle in flying.items()}

    assert start_and_yardsticks() == (bad.manifest, {"running": bad.manifest, "last served": good.manifest})
    store.rollback("panorama")
    assert start_and_yardsticks() == (good.manifest, {"running": good.manifest, "last served": good.manifest})


def test_a_store_that_does_not_exist_yet_flies_nothing(robot, source, drive, tmp_path):
    job = job_of(drive, "--model", source.path, *robot[1])
    assert [bundle.manifest for bundle in to_be_replaced(job, source, tmp_path / "flying").values()] == [
        source.manifest
    ]


def test_a_running_model_with_other_classes_is_a_yardstick_beside_the_start(source, drive, tmp_path):
    flying = Store().deploy(tiny_bundle(tmp_path / "model"))
    found = to_be_replaced(job_of(drive, "--model", source.path), source, tmp_path / "flying")
    assert (found["running"].manifest, found["starting"].manifest) == (flying.manifest, source.manifest)


def test_a_store_that_cannot_be_written_is_refused_before_training(robot, source, drive, home):
    store, options = robot
    (store.home / "models").mkdir(parents=True)
    (store.home / "models" / "bundles").touch()  # which stops root too
    with pytest.raises(SystemExit, match=r"bundles is not a folder that can be written to.*correct --deploy"):
        run(drive, "--model", source.path, *options or ["--deploy"])
    assert not (home / "runs").exists()


@pytest.mark.parametrize("option", ["--deploy", "--robot", "--camera-name"])
def test_of_two_robots_or_cameras_none_is_dropped_in_silence(option, capsys):
    with pytest.raises(SystemExit, match="2"):
        job_of(option, "./ant", option, "./bee")
    assert "run the command for './ant', then for './bee'" in capsys.readouterr().err


def test_wires_rolled_back_to_the_starter_start_from_it(home, tmp_path):
    bad = Store().deploy(tiny_bundle(tmp_path / "bad", "powerline"))
    record(home, range(3), "powerline", model=(bad, bad))
    Store().rollback("powerline")
    assert job_of().model == "powerline-starter"


def test_a_robot_that_does_not_answer_is_an_error_and_not_an_empty_store(drive, tmp_path, monkeypatch):
    (tmp_path / "ssh").write_text("#!/bin/sh\necho 'No route to host' >&2; exit 255\n")
    (tmp_path / "ssh").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(PanosegError, match=r"must see the model that the robot flies.*No route"):
        job_of(drive, "--task", "panorama", "--deploy", "user@127.0.0.1")


@pytest.mark.parametrize(
    ("seeds", "message"), [(range(11), "only 11 usable frames"), ([0, 1] * 8, "under 3 different views")]
)
def test_frames_that_the_gate_could_never_promote_are_not_trained_on(source, home, tmp_path, seeds, message):
    toy_problems.saved(tmp_path / "few", [toy_problems.street(seed)[0] for seed in seeds])
    with pytest.raises(SystemExit, match=message):
        run(tmp_path / "few", "--model", source.path, "--deploy")
    assert not list(home.rglob("summary.json"))


def test_a_camera_with_too_few_frames_does_not_stop_another_and_each_has_its_slot(source, home, capsys, monkeypatch):
    monkeypatch.setattr(flow, "judge", lambda *_, **__: Verdict(decision="promote"))
    for camera, count in (("low", 3), ("mast", 14)):
        Store().register_camera(camera, "panorama")
        log = record(home, range(count), Origin("scout", camera, "panorama", "/image"), model=(source, source))
    with pytest.raises(SystemExit, match="the camera low has only 3 usable frames"):
        run("--deploy", steps=2)
    manifest = Store().current("mast").manifest
    assert Store().current("low") is None and manifest.name.startswith("scout-mast-20")
    assert manifest.provenance.logs == (SourceLog(name=log.info.name, robot="scout", camera="mast"),)
    assert "the robot scout, camera mast: 14 frames" in capsys.readouterr().out


def test_a_run_records_how_it_was_made_and_its_recipe_repeats_it(source, drive, home, tmp_path, capsys):
    def weights(*arguments):
        with suppress(SystemExit):  # not promoted
            main(["--logged-bag", str(drive), "--model", str(source.path), *map(str, arguments)])
        return Bundle.open(arguments[-1]).read("weights.safetensors")

    (recipe := tmp_path / "mine.yaml").write_text("method:\n  fine_tuning: {rate: 1e-2}\nschedule: {seed: 5}\n")
    first = weights("--recipe", recipe, "--steps", 4, "--name", "Night  drive", "--out", tmp_path / "first")
    manifest, (saved,) = Bundle.open(tmp_path / "first").manifest, home.glob("runs/*/recipe.yaml")
    provenance, said = manifest.provenance, capsys.readouterr().out
    assert (manifest.name, provenance.logs) == ("Night drive", (SourceLog(name="drive"),))
    assert (
        provenance.command.startswith("python -m adapt_core.run --logged-bag ")
        and "'Night  drive'" in provenance.command
    )
    assert provenance.recipe == read_yaml(saved)
    assert provenance.recipe["schedule"] == {"steps": 4, "minutes": None, "seed": 5}
    assert said.index("Licence") < said.index("left, then export and the gate")
    assert first == weights("--recipe", saved, "--out", tmp_path / "again")
    assert first != weights("--steps", 4, "--seed", 5, "--out", tmp_path / "usual")


NEW_TEACHER = """
import torch
from adapt_core.training.parts import TeacherSettings

class OneClassTeacher(TeacherSettings):
    tasks = ("panorama",)
    index: int = 0

    def build(self, model, inputs):
        return lambda rgb: torch.eye(len(model.classes))[self.index].view(1, -1, 1, 1)
"""


def test_one_more_teacher_is_a_file_and_a_line(source, drive, tmp_path, monkeypatch):
    (tmp_path / "one_class_teacher.py").write_text(NEW_TEACHER)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(TEACHERS, "one-class", "one_class_teacher:OneClassTeacher")
    (recipe := tmp_path / "recipe.yaml").write_text(
        "teacher: {name: one-class, index: 2}\nmethod: {self_training: {rate: 0.05}}\n"
    )
    bundle = adapt(job_of(drive, "--model", source.path, "--recipe", recipe, "--steps", 30))
    assert bundle.manifest.provenance.recipe["teacher"] == {"name": "one-class", "index": 2}
    with Segmenter(bundle) as segmenter:
        assert (segmenter(toy_problems.street(100)[0]).mask == toy_problems.SKY).mean() > 0.9


def test_an_upside_down_camera_is_adapted_as_it_is_flown(source, drive, tmp_path, monkeypatch):
    def spy(new, running, original, frames, camera, report, **_):
        judged.append((frames[0], camera.body_mask(toy_problems.STREET_SIZE)))
        return Verdict(decision="promote")

    judged, body = [], np.zeros(toy_problems.STREET_SIZE[::-1], bool)
    body[-16:, :100] = True
    monkeypatch.setattr(flow, "judge", spy)
    toy_problems.saved(tmp_path / "turned", [toy_problems.street(seed)[0][::-1, ::-1] for seed in range(25)])
    cameras = {
        drive: Camera().with_body(body),
        tmp_path / "turned": Camera(mount=Mount(roll=180)).with_body(body[::-1, ::-1]),
    }
    upright, turned = (
        adapt(
            job_of(
                frames, "--model", source.path, "--steps", 2, "--camera", camera.save(tmp_path / f"of-{frames.name}")
            )
        )
        for frames, camera in cameras.items()
    )
    assert upright.read("weights.safetensors") == turned.read("weights.safetensors")
    assert np.array_equal(judged[0][0], judged[1][0]) and np.array_equal(judged[1][1], body)
