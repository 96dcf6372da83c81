import pytest

from panoseg.errors import PanosegError
from tests.support.label_pages import Client, planned, write_frames
from tests.support.logs import record


def test_a_bare_logged_bag_gives_each_camera_a_page(home):
    record(home, range(3), "panorama"), record(home, range(3, 6), "powerline")
    pages = planned()
    assert [type(page).__name__ for page in pages] == ["ClassPage", "WirePage"]
    assert pages[0].folder.path != pages[1].folder.path
    state = Client(pages).state()
    pages[0].background.stop()
    assert [camera["name"] for camera in state["cameras"]] == ["panorama", "powerline"]
    with pytest.raises(PanosegError, match="--labels fits one; add --camera-name"):
        planned("--labels", home / "mine")
    assert len(planned("--labels", home / "mine", "--camera-name", "powerline")) == 1


def test_a_cameras_flights_share_their_labels_and_other_recordings_do_not(home, tmp_path):
    flights = [record(home, seeds).path for seeds in (range(3), range(3, 6))]
    sites = [write_frames(tmp_path / site / "log", 1) for site in "ab"]
    folders = [planned(path, "--task", "panorama")[0].folder.path for path in (*flights, *sites)]
    assert folders[0] == folders[1]
    assert len(set(folders)) == 3


def test_what_cannot_work_is_refused_before_the_page_opens(log, tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "classes.yaml").write_text("- path\n- path\n")
    for arguments, message in [
        (["--labels", tmp_path / "file" / "labels"], "not a folder that can be written"),
        (["--labels", log / "labels"], "give a folder outside it"),
        (["--classes", tmp_path / "classes.yaml"], "twice"),
        (["--model", tmp_path / "missing.pt"], "does not exist"),
        (["--task", "powerline", "--classes", tmp_path / "classes.yaml"], "no classes to choose"),
    ]:
        with pytest.raises(PanosegError, match=message):
            planned(log, "--task", "panorama", *arguments)
