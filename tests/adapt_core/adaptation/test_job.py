"""Whose flight a run takes, and which camera's slot its model is for."""

import time

import numpy as np
import pytest

from adapt_core.adaptation import flow, preparation
from adapt_core.adaptation.checks import check_jobs
from adapt_core.adaptation.extraction import Extracted
from adapt_core.adaptation.job import plan_jobs
from adapt_core.run import parse_options
from panoseg.camera import Camera, Mount
from panoseg.errors import PanosegError
from panoseg.logs.log import Origin
from panoseg.remote import Location
from panoseg.remote.pull import pull_logs
from panoseg.store import Store
from tests.support.bundles import tiny_bundle
from tests.support.logs import record


def jobs_of(*arguments):
    jobs = plan_jobs(parse_options(["--logged-bag", *map(str, arguments)]))
    check_jobs(jobs)
    return jobs


def fly(store, robot, camera, task="powerline"):
    Store(store).register_camera(camera, task, robot)
    return record(store, range(4), Origin(robot, camera, task, f"/{camera}/image"))


def test_the_flight_is_that_of_the_robot_to_deploy_to_whatever_its_clock_says(home, tmp_path, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        real, now = time.time, time.time()
        patch.setattr(time, "time", lambda: real() - now + 100)
        ant = fly(tmp_path / "ant", "ant", "front")
    bee = fly(tmp_path / "bee", "bee", "front")
    for robot in ("ant", "bee"):
        pull_logs(Location.parse(tmp_path / robot), home, lambda _: None)

    def flight(*options):
        return [log.info.name for job in jobs_of(*options) for log in job.logs]

    assert flight("--deploy", tmp_path / "ant") == [ant.info.name]
    assert f"the robot ant, camera front: 4 frames in {ant.info.name}" in capsys.readouterr().out
    assert flight() == [bee.info.name]
    assert flight("--robot", "ant") == flight("--robot", "ant", "--deploy", tmp_path / "bee") == [ant.info.name]
    with pytest.raises(PanosegError, match="--robot takes ant, bee"):
        flight("--robot", "wasp")


def test_each_camera_starts_from_its_own_slot(home, tmp_path):
    for camera in ("front", "rear"):
        fly(home, "ant", camera)
    rear = Store().deploy(tiny_bundle(tmp_path / "rear", "powerline"), camera="rear")
    planned = [(job.slot.camera, job.model) for job in jobs_of("--deploy")]
    assert planned == [("front", "powerline-starter"), ("rear", str(rear.path))]
    assert [job.camera_name for job in jobs_of("--camera-name", "rear", "--name", "x")] == ["rear"]
    with pytest.raises(PanosegError, match="cameras front, rear, and --name fits one; add --camera-name"):
        jobs_of("--name", "x")


def test_frames_that_name_no_camera_need_one_where_there_are_several(home, tmp_path):
    for camera in ("front", "rear"):
        Store().register_camera(camera, "powerline")
    (job,) = jobs_of(tmp_path, "--camera-name", "rear", "--deploy")
    assert (job.task, job.slot.camera) == ("powerline", "rear")
    assert jobs_of(tmp_path, "--task", "powerline")[0].model == "powerline-starter"
    with pytest.raises(PanosegError, match="choose with --camera-name"):
        jobs_of(tmp_path, "--task", "powerline", "--deploy")
    with pytest.raises(PanosegError, match="no camera 'reer'"):
        jobs_of(tmp_path, "--task", "powerline", "--camera-name", "reer", "--deploy")


def test_two_models_never_go_to_one_slot(home, tmp_path):
    logs = [fly(home, "ant", camera).path for camera in ("front", "rear")]
    assert [job.slot.camera for job in jobs_of(*logs, "--deploy", tmp_path / "new")] == ["front", "rear"]
    Store(tmp_path / "bee").register_camera("front", "powerline")
    with pytest.raises(PanosegError, match="front and rear would both go to the camera front"):
        jobs_of(*logs, "--deploy", tmp_path / "bee")


@pytest.mark.parametrize("roll", [180, 170])
def test_a_body_found_in_levelled_frames_is_saved_in_the_cameras_own_pixels(tmp_path, monkeypatch, roll):
    body = np.zeros((128, 256), bool)
    body[96:] = True
    monkeypatch.setattr(preparation, "find_body", lambda *_: body)
    (job,) = jobs_of(tmp_path, "--task", "panorama", "--camera", Camera(mount=Mount(roll=roll)).save(tmp_path / "in"))
    preparation.with_found_body(job, Extracted([], (512, 256)), (256, 128), tmp_path)
    saved = Camera.load(tmp_path / "camera/camera.yaml")
    assert saved.mount.roll == roll and saved.body_mask((256, 128))[:20].all()
    assert (saved.geometry().levelled_body((256, 128)) == body).mean() > 0.98


def test_a_student_keeps_its_own_licence_and_its_teachers():
    assert flow.inherited_licence("unknown", "MIT") == flow.inherited_licence("MIT", "MIT") == "MIT"
    assert flow.inherited_licence("MIT", "non-commercial") == "MIT; and its teacher's: non-commercial"
