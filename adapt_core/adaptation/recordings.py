"""Which recordings a run learns from, and which camera each is of."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from adapt_core.adaptation.options import RunOptions
from adapt_core.training.progress import say
from panoseg.bags.reader import is_bag
from panoseg.bundle import SourceLog
from panoseg.camera import Camera
from panoseg.camera.recorded import with_recorded_lenses
from panoseg.errors import PanosegError
from panoseg.files.home import panoseg_home
from panoseg.frames.frame import Frame
from panoseg.heads import TASKS, Task, head_of
from panoseg.logs.catalog import choose_flights
from panoseg.logs.log import Log
from panoseg.recordings.sources import read_frames
from panoseg.remote import Description


class Recording(NamedTuple):
    path: Path
    log: Log | None
    camera: Camera

    def takes_topic(self, topic: str) -> bool:
        return topic in (self.log.info.topic, self.log.info.bag_topic) if self.log else is_bag(self.path)

    def frames(self, topic: str | None) -> Iterator[Frame]:
        with self.log.reading() if self.log else nullcontext():
            yield from read_frames(self.path, None if self.log else topic)

    def for_provenance(self) -> SourceLog:
        if self.log:
            return SourceLog(name=self.log.info.name, robot=self.log.info.robot, camera=self.log.info.camera)
        return SourceLog(name=self.path.resolve().name.encode(errors="replace").decode())


class CameraKey(NamedTuple):
    """Each gets a model of its own."""

    task: Task
    name: str | None  # None if neither a log nor --camera-name says


def last_flights(options: RunOptions, task: Task | None, target: Description | None) -> list[Path]:
    """Of the robot that --robot names, or else of `target`, the one that --deploy names."""
    flights = choose_flights(panoseg_home(), options.robot or target, options.camera_name, task)
    for camera, logs in flights.items():
        robot = f"the robot {logs[-1].info.robot}" if logs[-1].info.robot else "an unnamed robot"
        frames, names = sum(log.info.frames for log in logs), ", ".join(log.info.name for log in logs)
        say(f"Taking the last flight of {robot}, camera {camera}: {frames} frames in {names}")
    return [log.path for logs in flights.values() for log in logs]


def by_camera(paths: Sequence[Path], options: RunOptions, task: Task | None) -> dict[CameraKey, list[Recording]]:
    """With --camera-name, all are for that camera. What is no log goes with the logs' camera."""
    declared = Camera.load(options.camera) if options.camera else None
    recordings = [_recording(path.expanduser(), declared, task) for path in paths]
    logged = list(dict.fromkeys(recording.log.info.camera for recording in recordings if recording.log))
    groups: dict[CameraKey, list[Recording]] = {}
    for recording in recordings:
        if log := recording.log:
            key = CameraKey(log.task, options.camera_name or log.info.camera)
        elif len(logged) > 1 and not options.camera_name:
            raise PanosegError(f"{recording.path} could be of the camera {' or '.join(logged)}; add --camera-name")
        else:
            assert task
            key = CameraKey(task, options.camera_name or next(iter(logged), None))
        groups.setdefault(key, []).append(recording)
    if options.camera_name and len(groups) > 1:
        raise PanosegError("these logs are of several tasks, and --camera-name names one camera; give only its logs")
    return groups


def _recording(path: Path, declared: Camera | None, task: Task | None) -> Recording:
    if not path.exists():
        raise PanosegError(f"{path} does not exist; give a log, a bag, a folder of images or a video")
    log = Log.at(path)
    if log and task and log.task != task:
        raise PanosegError(
            f"{path} is a {log.task} log, and --task, --model or --camera-name is for {task}; give one that fits"
        )
    if log:
        return Recording(path, log, declared or log.camera)
    if not task:
        raise PanosegError(f"{path} does not say what it shows; add {' or '.join(f'--task {one}' for one in TASKS)}")
    return Recording(path, None, with_recorded_lenses(declared or Camera(), path, head_of(task), say))
