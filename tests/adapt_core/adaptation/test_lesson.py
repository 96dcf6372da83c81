"""Whole runs with --labels on a tiny network and a tiny foundation model."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from adapt_core.adaptation import extraction, flow
from adapt_core.adaptation.job import plan_jobs
from adapt_core.clicks import student
from adapt_core.clicks.folder import LabelFolder
from adapt_core.data.marks import Mark
from adapt_core.models.loading import ARCHITECTURES, build_model
from adapt_core.run import main, parse_options
from export.bundle import export_bundle
from panoseg.bundle import Bundle
from panoseg.camera import Camera
from panoseg.errors import PanosegError
from panoseg.recordings.sources import read_frames
from panoseg.segmenter import Segmenter
from panoseg.store import Store
from tests.support import toy_problems

pytestmark = pytest.mark.usefixtures("tiny_foundation")

SIZE = 448, 224
RED, YELLOW = (200, 30, 30), (230, 220, 20)
COLOURS = {"road": toy_problems.GRASS, "sky": toy_problems.BLUE, "fence": (230, 230, 230), "pallet": RED}


def yard(seed):
    """Blocks of the four colours, above a yellow strip of the robot; and the name of each block."""
    names = np.random.default_rng(seed).permutation(list(COLOURS) * 6).reshape(3, 8)
    rgb = np.full((*SIZE[::-1], 3), YELLOW, np.uint8)
    rgb[:168] = np.array([[COLOURS[name] for name in row] for row in names]).repeat(56, 0).repeat(56, 1)
    return rgb, names


def clicks_on(seed, *wanted):
    blocks = np.ndenumerate(yard(seed)[1])
    return [(str(name), (56 * x + 28.0, 56 * y + 28.0)) for (y, x), name in blocks if name in wanted]


def click(labels, log, marks_by_seed):
    folder = LabelFolder(labels)
    for seed, frame in enumerate(read_frames(log)):
        for label, point in marks_by_seed.get(seed, ()):
            folder.add(folder.keep(frame, Camera().geometry()), Mark(label, (point,)))
    return labels


def labelme(path, clicks, **fields):
    """As another tool writes it, with no copy of the frame."""
    path.parent.mkdir(exist_ok=True)
    shapes = [{"label": label, "points": [point], "shape_type": "point"} for label, point in clicks]
    path.write_text(json.dumps({"shapes": shapes, **fields}))
    return path.parent


def said(bundle, seed=100):
    """For each colour, the names that the model gives it."""
    rgb, names = yard(seed)
    with Segmenter(bundle) as segmenter:
        mask = segmenter(rgb).mask[28:168:56, 28::56]
    return {name: {bundle.manifest.classes[index] for index in mask[names == name]} for name in COLOURS}


@pytest.fixture(scope="module", autouse=True)
def architecture():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(ARCHITECTURES, "colour-net", toy_problems.ColourNet)
        yield


@pytest.fixture(scope="module")
def source(tmp_path_factory, architecture):
    """It takes red for road, and yellow too."""
    torch.manual_seed(0)
    sure = 0.97 * np.eye(3) + 0.01
    answers = dict(zip(COLOURS.values(), sure[[0, 2, 1, 0]], strict=True)) | {YELLOW: sure[0]}
    pictures, targets = ([np.tile(one, (16, 16, 1)) for one in part] for part in (answers, answers.values()))
    model = toy_problems.fitted(toy_problems.ColourNet("colour-net", toy_problems.STREET_CLASSES), pictures, targets)
    return export_bundle(model, tmp_path_factory.mktemp("source") / "bundle", task="panorama", input_size=(128, 64))


def flight(folder, seeds):
    toy_problems.saved(folder, [yard(seed)[0] for seed in seeds])
    return folder


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return flight(tmp_path_factory.mktemp("log") / "yard", range(16))


def red_and_road(seed):
    """255 but for pallets, which are 0, and road, which is 1."""
    rgb = yard(seed)[0]
    return np.select([(rgb == colour).all(2) for colour in (RED, COLOURS["road"])], [0, 1], 255).astype(np.uint8)


def check_set(folder):
    """With ground as class 0, and pallets as 1."""
    (folder / "truth").mkdir()
    Image.fromarray(np.where((mask := red_and_road(50)) == 255, mask, 1 - mask)).save(folder / "truth/000.png")
    return flight(folder / "check", [50]), folder / "truth"


def run(*arguments, steps=30):
    main(["--steps", str(steps), "--logged-bag", *map(str, arguments)])


def job_of(*arguments):
    (job,) = plan_jobs(parse_options(["--logged-bag", *map(str, arguments)]))
    return job


def prepared(folder, *arguments):
    (folder / "scratch").mkdir(parents=True)
    return flow.prepare(job_of(*arguments), folder)


def test_clicks_teach_a_new_class_and_the_body_and_serve_the_next_flight(source, log, home, tmp_path, capsys):
    marks = {3: [*clicks_on(3, "pallet", "road"), ("robot", (100, 200)), ("Robot", (300, 210))]}
    labels = click(tmp_path / "labels", log, marks)
    (tmp_path / "classes.yaml").write_text("- ground: [road]\n- pallet\n")
    options = "--labels", labels, "--classes", tmp_path / "classes.yaml", "--check-set", *check_set(tmp_path)

    run(log, "--model", source.path, *options, "--deploy")

    first = Store().current("panorama")
    expected = {"road": {"ground"}, "pallet": {"pallet"}, "sky": {"sky"}, "fence": {"fence"}}
    assert (first.manifest.classes, said(first)) == (("ground", "pallet", "fence", "sky"), expected)
    assert "keep the model's answer: fence, sky" in "".join(capsys.readouterr())
    assert (first.manifest.provenance.labels.name, first.manifest.provenance.labels.marks) == ("labels", 14)
    assert first.manifest.verdict.measures["check_set/candidate"] > 90
    (camera,) = home.glob("runs/*/camera/camera.yaml")
    body = Camera.load(camera).body_mask(SIZE)
    assert body[180:].all() and not body[:150].any()

    run(flight(tmp_path / "later", range(20, 36)), "--task", "panorama", "--deploy", steps=10)

    second = Store().current("panorama")
    assert (second.manifest.parent_id, said(second)) == (first.manifest.id, expected)
    assert second.manifest.provenance.labels == first.manifest.provenance.labels


def test_classes_and_no_model_start_from_free_weights_and_load_no_other(log, tmp_path, monkeypatch, tiny_foundation):
    starts = []
    monkeypatch.setattr(
        student, "starting_model", lambda name, classes: starts.append(name) or build_model("colour-net", classes)
    )
    monkeypatch.setattr(student, "DEFAULT_MODEL", str(tiny_foundation))
    monkeypatch.setattr("adapt_core.models.hub.download", lambda name: pytest.fail(f"{name} was asked for"))
    (classes := tmp_path / "classes.yaml").write_text("".join(f"- {name}\n" for name in COLOURS))
    options = "--labels", click(tmp_path / "labels", log, {0: clicks_on(0, *COLOURS)}), "--classes", classes

    run(log, *options, "--input-size", "128x64", "--deploy", steps=80)

    model = Store().current("panorama")
    assert said(model) == {name: {name} for name in COLOURS}
    assert starts == ["timm/mobilenetv4_conv_small.e2400_r224_in1k"] and model.manifest.parent_id is None
    assert "allows commercial use" in model.manifest.licence
    assert Bundle.open(job_of(log, *options).model).manifest.id == model.manifest.id


def test_labelled_frames_are_neither_thinned_away_nor_held_out(source, log, tmp_path, monkeypatch):
    monkeypatch.setattr(extraction, "MOST_FRAMES", 8)
    labels = click(tmp_path / "labels", log, {seed: clicks_on(seed, "sky") for seed in (3, 5, 11, 13)})

    inputs, held_out, *_ = prepared(tmp_path / "run", log, "--model", source.path, "--labels", labels)

    assert len(inputs.labelled) == 4 and {frame.path for frame in inputs.labelled} < set(inputs.frames.paths)
    assert len(held_out) >= 2 and len(inputs.frames) + len(held_out) < 16


def test_with_labels_on_every_frame_those_with_the_fewest_are_held_out(source, log, tmp_path):
    labels = click(tmp_path / "labels", log, {seed: clicks_on(seed, "sky")[: 1 + (seed > 3)] for seed in range(16)})

    inputs, held_out, *_ = prepared(tmp_path / "run", log, "--model", source.path, "--labels", labels)

    assert [int(path.stem) for path in held_out.paths] == [0, 1, 2, 3] and len(inputs.labelled) == 16


def test_masks_and_polygons_teach_and_decide_their_own_frames(source, log, tmp_path):
    labels = labelme(tmp_path / "labels/001.json", [])
    shape = {"label": "fence", "points": [[0, 0], [100, 100]], "shape_type": "rectangle"}
    (labels / "001.json").write_text(json.dumps({"shapes": [shape]}))
    Image.fromarray(red_and_road(2)).save(labels / "002.png")
    (labels / "classes.yaml").write_text("- pallet\n- road\n")

    inputs, *_ = prepared(tmp_path / "run", log, "--model", source.path, "--labels", labels)

    assert inputs.classes == ("pallet", "road", "fence", "sky")
    assert (inputs.taught.teacher(inputs.labelled[0].rgb)[0, 2, :12, :12] == 1).all()
    rgb, names = yard(100)
    assert (inputs.taught.teacher(rgb)[0, :, 4:24:8, 4::8].argmax(0)[torch.tensor(names == "pallet")] == 0).all()


def test_a_label_without_its_frame_outlives_the_log_and_is_never_put_on_a_namesake(source, log, tmp_path):
    labels, old = labelme(tmp_path / "labels/003.json", clicks_on(3, "sky")), shutil.copytree(log, tmp_path / "old")
    options = "--model", source.path, "--labels", labels
    prepared(tmp_path / "first", old, *options)
    shutil.rmtree(old)
    later = flight(tmp_path / "later", range(20, 36))

    with pytest.raises(PanosegError, match=r"003\.json fits two frames named 003"):
        prepared(tmp_path / "second", later, *options)
    (later / "003.png").unlink()
    inputs, *_ = prepared(tmp_path / "third", later, *options)

    (frame,) = inputs.labelled
    assert not frame.is_logged and np.abs(frame.rgb.astype(int) - yard(3)[0]).mean() < 3
    assert [path.name for path in labels.iterdir()] == ["003.json"]


def test_a_further_click_makes_another_run(source, log, tmp_path):
    options = log, "--model", source.path, "--labels", click(tmp_path, log, {0: clicks_on(0, "sky")})
    before = job_of(*options).fingerprint()

    assert job_of(*options).fingerprint() == before
    click(tmp_path, log, {0: clicks_on(0, "road")})
    assert job_of(*options).fingerprint() != before


@pytest.mark.parametrize(
    ("name", "clicks", "fields", "options", "message"),
    [
        ("003", [], {}, [], "has no labels"),
        ("999", [("sky", (5, 5))], {}, [], r"no label is for a frame of these recordings, such as .*999\.json"),
        ("003", [("fense", (5, 5))], {}, [], r"003\.json has a label 'fense', which is no class; did you mean 'fence'"),
        ("003", [("sky", (500, 5))], {}, [], "outside its 448x224 frame"),
        ("003", [("sky", (5, 5))], {"imageWidth": 896, "imageHeight": 448}, [], "was drawn on 896x448"),
        ("003", [("sky", (5, 5))], {"panoseg": {"format_version": 2}}, [], "format_version"),
        ("003", [("sky", (5, 5))], {}, ["--recipe", "paper"], "takes no teacher"),
    ],
)
def test_labels_that_cannot_be_used_stop_the_run(source, log, tmp_path, capsys, name, clicks, fields, options, message):
    labels = labelme(tmp_path / f"{name}.json", clicks, **fields)

    with pytest.raises(PanosegError, match=message):
        flow.adapt_all(job_of(log, "--model", source.path, "--labels", labels, *options).options)


def test_learning_from_clicks_counts_towards_the_minutes(source, log, tmp_path, monkeypatch):
    labels = click(tmp_path / "labels", log, {3: clicks_on(3, "sky", "road")})
    monkeypatch.setattr("adapt_core.adaptation.lesson.time", SimpleNamespace(monotonic=iter([0, 180]).__next__))
    monkeypatch.setattr("adapt_core.panoramas.taught.time", SimpleNamespace(monotonic=lambda: 0))
    arguments = log, "--model", source.path, "--labels", labels, "--minutes", 10
    inputs, *_ = prepared(tmp_path / "run", *arguments)
    monkeypatch.setattr("adapt_core.panoramas.taught.label_in_time", lambda frames, label, left, *_: left)
    assert job_of(*arguments).recipe.method.labelled(inputs, inputs.taught, inputs.schedule).minutes == 7
