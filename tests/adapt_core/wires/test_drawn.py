import json

import cv2
import numpy as np
import pytest

from adapt_core.data.marks import LabelledFrame, Mark
from adapt_core.wires.drawn import WireLabels
from panoseg.camera import Camera
from panoseg.errors import PanosegError
from panoseg.heads import head_of

SIZE = (320, 160)
FOUND = np.zeros(SIZE[::-1], np.float32)
FOUND[40:44] = FOUND[80:84] = 0.9


def labelled(folder, *marks, flags=(), mask=None):
    rgb = np.full((*SIZE[::-1], 3), 100, np.uint8)
    rgb[120:123] = 220
    cv2.imwrite(str(folder / "frame.png"), rgb)
    (folder / "frame.json").write_text(json.dumps({"shapes": [mark._asdict() for mark in marks]}))
    if mask is not None:
        cv2.imwrite(str(folder / "mask.png"), mask)
    placed = [mark._replace(points=np.divide(mark.points, SIZE)) for mark in marks]
    paths = folder / "frame.json", None if mask is None else folder / "mask.png"
    geometry = Camera().geometry(head_of("powerline"))
    return LabelledFrame(folder / "frame.png", placed, set(flags), *paths, geometry, SIZE)


def read(*arguments, **options):
    frame = labelled(*arguments, **options)
    return WireLabels([frame]).read(frame, FOUND)


def box(label, top, bottom):
    return Mark(label, ((0, top), (319, top), (319, bottom), (0, bottom)), "polygon")


def test_clicks_change_only_what_they_point_at(tmp_path):
    wire, background, unknown = read(
        tmp_path, Mark("Not a wire", ((10, 41),)), Mark("wire", ((60, 124), (260, 119)), "line")
    )
    assert background[40:44].all() and wire[120:123, 65:255].all() and unknown[120:123, :50].all()
    assert not (wire | background | unknown)[60:100].any()


def test_the_flag_makes_all_background(tmp_path):
    assert read(tmp_path, flags=["no wires"]).background.all()


def test_polygons_speak_only_for_themselves(tmp_path, capsys):
    wire, background, _ = read(tmp_path, box("cable", 120, 122), box("not a wire", 30, 50), box("tower", 70, 90))
    assert wire[120:123].all() and background[30:51].all() and background[123:125].all()
    assert not (wire | background)[60:100].any()
    assert "'tower' are left out" in "".join(capsys.readouterr())


def test_a_mask_speaks_for_its_frame_but_for_its_ignored_pixels(tmp_path):
    mask = np.zeros(SIZE[::-1], np.uint8)
    mask[120:123], mask[:10] = 1, 255
    wire, background, _ = read(tmp_path, mask=mask)
    assert np.array_equal(wire, mask == 1) and np.array_equal(background, mask == 0)


@pytest.mark.parametrize(
    ("marks", "options", "message"),
    [
        ([Mark("not a wier", ((10, 41),))], {}, "has a label 'not a wier'"),
        ([Mark("wire", ((10, 41),))], {}, "draw a line"),
        ([box("wire", 120, 122)], {"flags": ["no wires"]}, "both a wire and the flag"),
        ([box("tower", 70, 90)], {}, "no label says anything about wires"),
        ([], {"mask": np.eye(64, dtype=np.uint8)}, "is 64x64 but its frame is 320x160"),
    ],
)
def test_labels_that_cannot_be_meant_are_refused(tmp_path, marks, options, message):
    with pytest.raises(PanosegError, match=message):
        WireLabels([labelled(tmp_path, *marks, **options)])
