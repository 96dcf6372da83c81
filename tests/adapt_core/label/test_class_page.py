import shlex
import threading

import cv2
import pytest

from adapt_core.adaptation.job import plan_jobs
from adapt_core.clicks.folder import same_picture
from adapt_core.foundation.features import PatchFeatures
from adapt_core.gate import split
from adapt_core.label import class_page
from adapt_core.models.loading import load_model
from adapt_core.run import parse_options
from panoseg.camera import Camera
from tests.support.label_pages import Client, planned, shapes_in, write_frames
from tests.support.logs import eventually

SCENE = {"sky": (0.5, 0.2), "grass": (0.2, 0.8), "path": (0.8, 0.8)}


def teach(client):
    client.post("classes", names=list(SCENE))
    for name, (x, y) in SCENE.items():
        for shift in (-0.1, 0.1):
            client.click(name, (x + shift) * 448, (y + shift) * 224)


def seen(client, frame):
    return {client.class_at(x, y, frame): (x, y) for x, y in SCENE.values()}


def names(state):
    return [choice["name"] for choice in state["classes"]]


def run_options(state):
    return parse_options(shlex.split(state["command"])[3:])


@pytest.mark.parametrize("camera", ["projection: equirectangular", "mount: {roll: 180, yaw: 90}"])
def test_clicks_on_one_frame_colour_the_others(opened, tiny_foundation, tmp_path, camera):
    (tmp_path / "camera.yaml").write_text(camera)
    client = opened("--camera", tmp_path / "camera.yaml")
    before = client.state()
    teach(client)
    assert not before["frames"][2]["overlay"]
    assert client.state()["revision"] != before["revision"]
    assert client.state()["revision"] == client.state()["revision"]
    assert seen(client, 2) == SCENE


def test_coarse_features_colour_the_first_frame_until_its_full_ones_are_ready(
    log, labels, tiny_foundation, monkeypatch
):
    monkeypatch.setattr("adapt_core.label.teacher.COARSE_PATCHES", 128)
    may_go_on, computed = threading.Event(), PatchFeatures._computed

    def held_back(extractor, rgb):
        assert rgb.shape[1] < 448 or may_go_on.wait(240)
        return computed(extractor, rgb)

    monkeypatch.setattr(PatchFeatures, "_computed", held_back)
    client = Client(planned(log, "--task", "panorama", "--labels", labels))
    try:
        eventually(lambda: client.state()["frames"])
        teach(client)
        coarse = eventually(lambda: (state := client.state())["frames"][0]["overlay"] and state, 240)
        assert seen(client, 0) == SCENE and "ready on 0 of" in coarse["activity"]
        may_go_on.set()
        full = client.settled()
        assert full["revision"] != coarse["revision"] and full["frames"][0]["overlay"] > coarse["frames"][0]["overlay"]
        assert seen(client, 2) == SCENE
    finally:
        may_go_on.set()
        client.page.background.stop()


def test_a_dual_fisheye_is_labelled_as_its_stitched_panorama(opened, tiny_foundation, tmp_path, labels):
    (tmp_path / "camera.yaml").write_text("{projection: dual_fisheye, lens_fov: 195}")
    client = opened("--camera", tmp_path / "camera.yaml")
    teach(client)
    stitched = Camera.load(tmp_path / "camera.yaml").geometry(client.page.job.head).stitched
    raw = cv2.imread(str(tmp_path / "log" / "0000.jpg"))
    assert same_picture(cv2.imread(str(labels / "0000.jpg")), stitched(raw))
    frames = opened("--camera", tmp_path / "camera.yaml").state()["frames"]
    assert [len(frame["marks"]) for frame in frames] == [6, 0, 0]


def test_a_later_flight_is_coloured_by_the_clicks_of_an_earlier_one(opened, tiny_foundation, tmp_path):
    teach(opened())
    assert seen(opened(log=write_frames(tmp_path / "later", seed=1)), 1) == SCENE


def test_a_question_stands_until_it_is_answered_and_undo_brings_it_back(opened, tiny_foundation, labels):
    client = opened()
    assert "First click on each class" in client.post("question")["asking"]["text"]
    teach(client)
    first = client.post("question")["asking"]["question"]
    assert client.post("question")["asking"]["question"] == first
    second = client.post("answer", question=first, label="sky")["asking"]["question"]
    assert [first["point"]] in [points for *_, points in shapes_in(labels)]
    third = client.post("answer", question=second, label=None)["asking"]["question"]
    assert first != second != third != first
    assert len(shapes_in(labels)) == 7
    assert client.post("answer/undo", question=second, label=None)["asking"]["question"] == second
    assert client.post("answer/undo", question=first, label="sky")["asking"]["question"] == first
    assert len(shapes_in(labels)) == 6


def test_questions_spare_the_frames_that_the_gate_needs(opened, tiny_foundation, tmp_path):
    client = opened(log=write_frames(tmp_path / "longer", 4))
    teach(client)
    question, asked = client.post("question")["asking"]["question"], set()
    for _ in range(30):
        asked.add(question["frame"])
        question = client.post("answer", question=question, label=None)["asking"]["question"]
    frames, (held_out,) = client.state()["frames"], split(4)[1]
    assert len(asked) > 1
    assert frames[held_out]["id"] not in asked


def test_offline_it_says_so_and_still_saves_clicks_over_the_models_colours(opened, labels, model):
    client = opened("--model", model, "--frames", 1)
    state = client.click("sky", 10, 20)["state"]
    assert "without DINOv2" in state["notices"][0]
    assert shapes_in(labels) == [("0000", "sky", "point", [[10, 20]])]
    assert client.class_at(0.5, 0.5) in ("road", "sky", "person")
    assert "need DINOv2" in client.post("question")["asking"]["text"]


def test_own_classes_start_without_the_model_and_its_classes_can_be_taken(opened, model, monkeypatch, labels, log):
    monkeypatch.setattr(class_page, "load_model", lambda _: load_model(model))
    client = opened("--frames", 1)
    state = client.post("classes", names=[" snow ", "Snow", "robot", "ice"])["state"]
    assert names(state) == ["snow", "ice", "robot"]
    options = run_options(state)
    assert (options.logged_bag, options.labels, options.model) == ([log], labels, None)
    assert options.classes == labels / "classes.yaml"

    state = client.post("classes", names=state["model_classes"])["state"]
    assert names(state) == names(opened("--frames", 1).state()) == ["snow", "ice", "road", "sky", "person", "robot"]
    assert run_options(state).model == "efficientvit-b0-cityscapes"
    assert run_options(client.post("classes/remove", names=state["model_classes"])["state"]).model is None


def test_run_accepts_the_command_and_a_class_typed_on_top_of_the_file(opened, tmp_path, model, labels):
    (tmp_path / "my classes.yaml").write_text("- ground: [road]\n")
    client = opened("--frames", 1, "--model", model, "--classes", tmp_path / "my classes.yaml")
    client.post("classes", names=["it's: #1"])
    state = client.click("it's: #1", 1, 1)["state"]
    assert names(state) == ["ground", "sky", "person", "it's: #1", "robot"]
    assert (tmp_path / "my classes.yaml").read_text() == "- ground: [road]\n"
    (job,) = plan_jobs(run_options(state))
    assert (job.model, job.options.labels) == (str(model), labels)


def test_a_class_with_clicks_stays_and_a_bad_name_is_refused(opened):
    client = opened("--frames", 1)
    client.post("classes", names=["path", "pth"])
    client.click("path", 1, 1)
    assert "has clicks" in client.refusal("classes/remove", names=["path"])
    for name in ("_", "x" * 81, "a\0b"):
        assert "is no name" in client.refusal("classes", names=["grass", name])
    assert names(client.post("classes/remove", names=["pth"])["state"]) == ["path", "robot"]


def test_a_label_that_is_no_class_is_pointed_out(opened, labels):
    client = opened("--frames", 1)
    client.post("classes", names=["path"])
    client.click("path", 1, 1)
    (labels / "classes.yaml").write_text("- grass\n")
    assert "no class here: path" in client.state()["notices"][-1]
