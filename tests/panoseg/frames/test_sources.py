import numpy as np
import pytest
from PIL import Image, ImageOps

from panoseg.errors import PanosegError
from panoseg.frames.sources import read_frames
from tests.support.recordings import compressed_message, distance, encoded, rgb_message, scene, write_bag


def save(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(scene()).save(folder / name)


def names(path, warn=pytest.fail):
    return [frame.name for frame in read_frames(path, warn=warn)]


def test_folder_as_people_keep_it(tmp_path):
    save(tmp_path, "img10.JPG", "img2.png", "IMG1.jpeg", "a b ü.webp", "x.bmp", "y.TIF", "labels/img2.png")
    Image.fromarray(scene((33, 77))).convert("L").save(tmp_path / "z.jpg")
    for stray in ("._img10.JPG", "Thumbs.db", "notes.txt", "metadata.yaml"):
        (tmp_path / stray).write_text("stray")
    frames = list(read_frames(tmp_path, warn=pytest.fail))
    assert [frame.name for frame in frames] == ["a b ü", "IMG1", "img2", "img10", "x", "y", "z"]
    assert max(distance(frame.rgb, scene()) for frame in frames[:-1]) < 3
    assert frames[-1].rgb.shape == (77, 33, 3)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(tmp_path, orientation, suffix):
    image, path = Image.fromarray(scene()), tmp_path / f"photo.{suffix}"
    image.getexif()[0x0112] = orientation
    image.save(path, exif=image.getexif())
    (frame,) = read_frames(path)
    assert distance(frame.rgb, np.asarray(ImageOps.exif_transpose(image))) < 3
    assert frame.size == frame.rgb.shape[1::-1]
    assert (frame.jpeg is not None) == (suffix == "jpg" and orientation == 1)


def test_names_stay_distinct(tmp_path):
    save(tmp_path, "DCIM/100/a.jpg", "DCIM/100/b.jpg", "DCIM/100/b.png", "DCIM/101/a.jpg", "DCIM/101/c.jpg")
    assert names(tmp_path) == ["DCIM/100/a", "DCIM/100/b.jpg", "DCIM/100/b.png", "DCIM/101/a", "c"]


def test_labels_beside_the_images_are_not_frames(tmp_path):
    save(tmp_path, "images/a.jpg", "labels/a.png", "Masks/a.png")
    assert names(tmp_path) == ["a"]


def test_what_is_left_out_is_reported(tmp_path):
    save(tmp_path, "a.jpg", "more/c.jpg")
    (tmp_path / "b.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:900])
    warnings = []
    assert names(tmp_path, warnings.append) == ["a"]
    assert "more was not read" in warnings[0] and "b.jpg: the JPEG is cut short" in warnings[1]


@pytest.mark.parametrize(("name", "cause"), [("absent", "does not exist"), ("", "no readable frame")])
def test_no_frames_is_an_error(tmp_path, name, cause):
    with pytest.raises(PanosegError, match=cause):
        names(tmp_path / name)


def test_bag_frames_with_no_stamp_or_the_same_stamp_get_their_own_names(tmp_path):
    bag = write_bag(tmp_path / "bag", {"/image": [rgb_message(scene(), stamp) for stamp in (0, 0, 7, 7, 7)]})
    assert names(bag) == ["1000000000", "2000000000", "7", "7_1", "7_2"]


def test_pictures_inside_a_folder_of_bags_are_not_frames(tmp_path):
    save(write_bag(tmp_path / "flight", {"/image": [rgb_message(scene())]}), "body_mask.png")
    with pytest.raises(PanosegError, match=r"give one of them, such as .*flight"):
        names(tmp_path)


def test_bad_messages_in_a_bag_are_counted(tmp_path):
    good, bad, warnings = compressed_message(encoded(scene())), compressed_message(b"noise"), []
    assert len(names(write_bag(tmp_path / "bag", {"/image": [bad, good, bad]}), warnings.append)) == 1
    assert "2 of 3 messages gave no frame: the 5 bytes are not a whole image" in warnings[0]
