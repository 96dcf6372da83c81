import json

import numpy as np
import pytest

from adapt_core.clicks.folder import LabelFolder, Mark
from panoseg.camera import Camera
from panoseg.errors import PanosegError
from panoseg.frames.frame import Frame
from panoseg.labels.forms import Labels

UPRIGHT = Camera().geometry()


def frame(grey, name="0001"):
    made = Frame.from_rgb(np.full((64, 128, 3), grey, np.uint8))
    made.name = name
    return made


def test_marks_and_flags_are_read_back_by_this_reader_and_by_replays(tmp_path):
    folder, camera = LabelFolder(tmp_path / "new"), Camera(mount={"roll": 180})
    name = folder.keep(frame(90, "left/0001"), camera.geometry())
    sky, road = Mark("sky", ((10.5, 3.25),)), Mark("road", ((5, 50), (60, 50)), "line")
    for mark in (sky, road, sky):
        folder.add(name, mark)
    folder.remove(name, sky)
    folder.set_flag(name, "no wires", True)

    again = LabelFolder(tmp_path / "new")
    assert again.names() == ["left/0001"]
    assert (again.marks(name), again.flags(name), again.size(name)) == ([sky, road], {"no wires"}, (128, 64))
    assert again.kept_frame(name).camera == camera
    labels = Labels(again.path, ["road", "sky"])
    assert labels.read(labels.files.find("left/0001"))[[3, 50, 20], [10, 30, 20]].tolist() == [1, 0, 255]


def test_another_flights_frame_of_the_same_name_gets_its_own_file(tmp_path):
    folder = LabelFolder(tmp_path)

    assert [folder.keep(frame(grey), UPRIGHT) for grey in (90, 200, 90, 200)] == ["0001", "0001~2"] * 2


def test_what_another_tool_wrote_stays(tmp_path):
    polygon = {"label": "sky", "points": [[0, 0], [9, 0], [9, 9]], "description": "mine"}
    (tmp_path / "0001.json").write_text("\ufeff" + json.dumps({"shapes": [polygon], "author": "me"}))
    folder = LabelFolder(tmp_path)

    folder.add(folder.keep(frame(90), UPRIGHT), Mark("road", ((1, 2),)))

    content = json.loads((tmp_path / "0001.json").read_text())
    assert (content["author"], content["shapes"][0], len(content["shapes"])) == ("me", polygon, 2)


def test_a_damaged_file_is_not_overwritten(tmp_path):
    (tmp_path / "0001.json").write_text('{"shapes": [')

    with pytest.raises(PanosegError, match=r"0001\.json is not valid JSON"):
        LabelFolder(tmp_path).keep(frame(90), UPRIGHT)
    assert (tmp_path / "0001.json").read_text() == '{"shapes": ['


def test_a_name_cannot_leave_the_folder(tmp_path):
    with pytest.raises(PanosegError, match="not the name of a frame"):
        LabelFolder(tmp_path / "labels").keep(frame(90, "../outside"), UPRIGHT)
