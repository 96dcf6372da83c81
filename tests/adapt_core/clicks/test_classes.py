import pytest
import torch

from adapt_core.clicks.classes import taught_classes
from panoseg.errors import PanosegError
from panoseg.images.class_ids import CITYSCAPES_CLASSES
from panoseg.labels.classes import read_classes

SOURCE = "road", "person", "terrain"


@pytest.fixture
def listing(tmp_path):
    def written(text):
        (tmp_path / "classes.yaml").write_text(text)
        return tmp_path / "classes.yaml"

    return written


def test_the_sources_classes_are_summed_into_groups_and_those_left_out_are_kept(listing):
    classes = taught_classes(listing("- ground: [road, terrain]\n- pallet\n- robot\n"), SOURCE)

    assert classes.names == ("ground", "pallet", "person")
    assert [classes.find(label) for label in ("Terrain", " PALLET", "robot", "sky")] == [0, 1, 3, None]
    assert classes.from_source(torch.tensor([[0.5, 0.25, 0.25]]), with_robot=True).tolist() == [[0.75, 0, 0.25, 0]]


def test_a_model_that_was_taught_a_list_takes_it_again_for_training_and_for_scoring(listing):
    taught, file = ("ground", "pallet", "person"), listing("- ground: [road, terrain]\n- pallet\n")

    assert taught_classes(file, taught).names == taught
    assert read_classes(file, taught) == {"ground": ("ground",), "pallet": ("pallet",)}


@pytest.mark.parametrize(
    ("text", "source", "message"),
    [
        ("- road: [road, sidewlk]\n", CITYSCAPES_CLASSES, "no class 'sidewlk'"),
        ("- robot\n- path\n- grass\n", (), "remove that line"),
        ("- path\n", (), "needs 2"),
    ],
)
def test_a_list_that_cannot_be_taught_is_refused(listing, text, source, message):
    with pytest.raises(PanosegError, match=message):
        taught_classes(listing(text), source)
