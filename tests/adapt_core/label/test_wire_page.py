import json

import cv2
import pytest

from adapt_core.models.loading import load_model, save_model
from tests.support.bundles import tiny_bundle
from tests.support.label_pages import shapes_in, write_frames

PINK, BLUE = [255, 0, 255], [0, 213, 255]


@pytest.fixture
def client(opened, log, tmp_path):
    """The model marks two white lines in each frame."""
    for path in log.iterdir():
        bgr = cv2.imread(str(path))
        bgr[48:53] = bgr[148:153] = 255
        cv2.imwrite(str(path), bgr)
    return opened("--model", tiny_bundle(tmp_path / "model", "powerline").path, task="powerline")


def flagged(labels):
    return [
        path.stem for path in sorted(labels.glob("*.json")) if json.loads(path.read_text())["flags"].get("no wires")
    ]


def wire(client):
    return {"frame": client.state()["frames"][1]["id"], "label": "wire", "points": [[1, 2], [30, 40]]}


def test_corrections_are_saved_as_labelme_shapes_over_the_models_marks(client, labels):
    overlay = client.overlay()
    assert overlay[50, 200, :3].tolist() == PINK
    assert overlay[100, 200, 3] == 0
    client.click("not a wire", 200, 50)
    assert client.overlay()[[50, 150], 20, :3].tolist() == [BLUE, PINK]
    client.post("marks", **wire(client))
    assert shapes_in(labels) == [
        ("0000", "not a wire", "point", [[200, 50]]),
        ("0001", "wire", "line", [[1, 2], [30, 40]]),
    ]
    assert "two different points" in client.refusal("marks", **wire(client) | {"points": [[1, 2], [1, 2]]})
    assert "none of this page's labels" in client.refusal("marks", **wire(client) | {"points": [[1, 2]]})


def test_a_checkpoint_serves_as_well_as_a_bundle(opened, tmp_path):
    save_model(load_model("powerline-starter"), tmp_path / "model.safetensors")
    state = opened("--model", tmp_path / "model.safetensors", "--frames", 1, task="powerline").state()
    assert state["notices"] == []
    assert state["frames"][0]["overlay"]


def test_no_wires_flags_this_flights_frames_and_no_others(client, opened, labels, tmp_path):
    earlier = opened("--model", tmp_path / "model", task="powerline", log=write_frames(tmp_path / "earlier", seed=1))
    earlier.post("marks", **wire(earlier))
    assert client.post("no-wires", value=True)["state"]["no_wires"]
    assert flagged(labels) == ["0000", "0001~2", "0002"]
    assert client.overlay()[50, 200, :3].tolist() == BLUE
    assert not earlier.state()["no_wires"]
    assert not client.post("no-wires", value=False)["state"]["no_wires"]
    assert flagged(labels) == []


def test_a_flight_cannot_have_both_a_wire_and_no_wires(client, labels):
    client.post("marks", **wire(client))
    assert "A wire is drawn in the frame 0001" in client.refusal("no-wires", value=True)
    assert flagged(labels) == []
    client.post("marks/remove", **wire(client))
    client.post("no-wires", value=True)
    assert "Untick" in client.refusal("marks", **wire(client))
