"""File names as in the data sets' own lists; expected ids as in the tables of Trans4PASS."""

import json

import numpy as np
import pytest

from adapt_core.data import datasets
from panoseg.errors import PanosegError
from tests.support.methods import save_image

X = 255


def one_row(root, image, label, values):
    save_image(root / image, np.full((1, len(values), 3), 128))
    save_image(root / label, [values])


def test_cityscapes(tmp_path):
    stem = "train/aachen/aachen_000000_000019"
    one_row(
        tmp_path, f"leftImg8bit/{stem}_leftImg8bit.png", f"gtFine/{stem}_gtFine_labelIds.png", [0, 7, 9, 23, 26, 33]
    )
    (tmp_path / "leftImg8bit/train/aachen/._aachen_000000_000019_leftImg8bit.png").touch()
    assert [label.tolist() for _, label in datasets.cityscapes(tmp_path, "train")] == [[[X, 0, X, 10, 13, 18]]]


@pytest.mark.parametrize("name", ["100.png", "100_.png"])
def test_densepass_with_19_and_13_classes(name, tmp_path):
    one_row(tmp_path, f"leftImg8bit/val/cs/{name}", "gtFine/val/cs/100_labelTrainIds.png", [*range(19), X])
    assert datasets.densepass(tmp_path)[0][1].tolist() == [[*range(19), X]]
    assert datasets.densepass(tmp_path, datasets.CLASSES_13)[0][1].tolist() == [
        [*range(12), 11, 12, 12, 12, X, 12, 12, X]
    ]


def test_synpass(tmp_path):
    stem = "cloud/train/MAP_1_point105/000000"
    one_row(tmp_path, f"img/{stem}.jpg", f"semantic/{stem}_trainID.png", range(23))
    expected = [X, 2, 4, X, 11, 5, 0, 0, 1, 8, 12, 3, 7, 10, X, X, X, X, 6, X, X, X, 9]
    assert datasets.synpass(tmp_path, "train")[0][1].tolist() == [expected]


@pytest.mark.parametrize(("split", "area", "kind"), [("train", "area_6", "data"), ("val", "area_5b", "pano")])
def test_stanford2d3d(split, area, kind, tmp_path):
    instances = ["<UNK>_0_<UNK>_0_0", "ceiling_1_office_1_1", *["beam_1_office_1_1"] * 255, "window_1_office_1_1"]
    (tmp_path / "assets").mkdir()
    (tmp_path / "assets/semantic_labels.json").write_text(json.dumps(instances))
    stem = "camera_0004_office_6_frame_equirectangular_domain"
    for place in ("area_6", "area_5b"):
        save_image(tmp_path / place / kind / f"rgb/{stem}_rgb.png", [[[9, 9, 9]] * 5 + [[0, 0, 0]]])
    colours = [[0, 0, 0], [0, 0, 1], [0, 0, 2], [0, 1, 1], [13, 13, 13], [0, 0, 1]]
    save_image(tmp_path / area / kind / f"semantic/{stem}_semantic.png", [colours])
    found = datasets.stanford(tmp_path, split, panoramic=kind == "pano")
    assert [label.tolist() for _, label in found] == [[[X, 0, X, 7, X, X]]]


def test_missing_parts_are_named(tmp_path):
    with pytest.raises(PanosegError, match="leftImg8bit/val"):
        datasets.densepass(tmp_path)
    save_image(tmp_path / "leftImg8bit/val/cs/1.png", np.zeros((1, 1, 3)))
    with pytest.raises(PanosegError, match=r"1_labelTrainIds\.png"):
        datasets.densepass(tmp_path)
