"""What to adapt, worked out from the options and from what the logs say about themselves."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from adapt_core.adaptation.deployed import Slot, described
from adapt_core.adaptation.options import RunOptions
from adapt_core.adaptation.recordings import CameraKey, Recording, by_camera, last_flights
from adapt_core.clicks.classes import taught_classes
from adapt_core.clicks.folder import LabelFolder
from adapt_core.clicks.student import FREE_LICENCE
from adapt_core.models.loading import load_model
from adapt_core.models.mobilenet import IMAGENET_WEIGHTS
from adapt_core.recipes.reading import read_recipe, recipe_of, with_schedule
from adapt_core.recipes.recipe import Recipe
from adapt_core.training.identity import fingerprint
from adapt_core.training.progress import say
from export.command import likely_task
from export.sources import source_bundle
from panoseg.bundle import Bundle
from panoseg.camera import Camera, Geometry
from panoseg.errors import PanosegError
from panoseg.files.home import panoseg_home
from panoseg.frames.frame import Frame
from panoseg.heads import Task, head_of
from panoseg.heads.base import Head
from panoseg.logs.log import Log
from panoseg.remote import Location
from panoseg.store import State

FOR_ONE_CAMERA = ("out", "name", "camera", "student", "input_size", "check_set", "source", "backgrounds", "labels")


@dataclass(frozen=True)
class Job:
    """The making of one camera's model."""

    task: Task
    camera_name: str  # as its logs or --camera-name have it, or else that of the slot
    recordings: list[Recording]
    model: str
    logged_model: Bundle | None  # that flew the newest log
    recipe: Recipe
    slot: Slot  # in the store that --deploy names, or else in this machine's
    options: RunOptions
    is_from_scratch: bool = False  # `model` is only an encoder, and labels alone teach it
    earlier_classes: Path | None = None  # the --classes of the run whose labels are used again

    @property
    def classes_file(self) -> Path | None:
        """That of the labels."""
        labels = self.options.labels
        return (self.options.classes or self.earlier_classes or LabelFolder(labels).classes_file) if labels else None

    @property
    def head(self) -> Head:
        return head_of(self.task)

    @property
    def camera(self) -> Camera:
        return self.recordings[-1].camera

    @property
    def logs(self) -> list[Log]:
        return [recording.log for recording in self.recordings if recording.log]

    @property
    def inputs(self) -> list[Path | str | None]:
        """All that the run reads."""
        options = self.options
        paths = [recording.path for recording in self.recordings]
        paths += [options.labels] if options.labels else []
        return [*paths, self.model, options.student, options.source, options.backgrounds, *(options.check_set or ())]

    def frames(self) -> Iterator[tuple[Frame, Geometry]]:
        """Of all the recordings, in their order."""
        for recording in self.recordings:
            geometry = recording.camera.geometry(self.head)
            for frame in recording.frames(self.options.topic):
                yield frame, geometry

    def slot_now(self) -> Slot:
        """A store may move on during a run."""
        if self.options.deploy is None:
            return Slot.here(self.task, self.camera_name)
        return Slot.to_deploy_to(self.slot.where, described(self.slot.where).state, self.task, self.slot.camera, None)

    def fingerprint(self) -> str:
        """Of all that changes what is learnt, so that only the same run resumes from a checkpoint."""
        options = self.options
        recordings = [(recording.path, recording.camera.model_dump()) for recording in self.recordings]
        models = [_identity(spec) for spec in (self.model, options.student) if spec]
        rest: tuple = options.topic, options.input_size, options.source, options.backgrounds
        if options.labels:
            rest += options.labels, self.classes_file, self.is_from_scratch
        return fingerprint(
            self.task, self.recipe.as_json(), recordings, models, rest, leave_out=panoseg_home() / "runs"
        )


def _identity(spec: str) -> object:
    bundle = source_bundle(spec)
    return bundle.manifest.id if bundle else (spec, Path(spec))


def plan_jobs(options: RunOptions) -> list[Job]:
    if options.classes and not (options.check_set or options.labels):
        raise PanosegError(
            "--classes describes the labels of --labels DIR or of --check-set FRAMES LABELS; "
            "give that too, or leave it out"
        )
    if options.robot and options.logged_bag:
        raise PanosegError("--robot chooses the flight for a bare --logged-bag; leave out either it or the paths")
    if options.camera and not options.camera.expanduser().exists():
        raise PanosegError(f"there is no camera file {options.camera}; to choose a camera by name, use --camera-name")
    where = Location.parse(options.deploy or None)
    store = described(where)
    task = options.task or (task_of_model(options.model) if options.model else None)
    if options.labels and options.classes and not options.check_set:
        task = task or "panorama"  # wires have no classes to choose
    if options.logged_bag and options.camera_name:
        task = task or store.state.task_of(options.camera_name)
    paths = options.logged_bag or last_flights(options, task, store if options.deploy else None)
    groups = by_camera(paths, options, task)
    if len(groups) > 1 and (given := [name for name in FOR_ONE_CAMERA if getattr(options, name)]):
        raise PanosegError(
            f"there are logs of the cameras {', '.join(str(key.name) for key in groups)}, and "
            f"--{given[0].replace('_', '-')} fits one; "
            + ("give only one camera's" if options.logged_bag else "add --camera-name")
        )
    recordings = [recording for group in groups.values() for recording in group]
    if options.topic and not any(recording.takes_topic(options.topic) for recording in recordings):
        raise PanosegError(f"--topic {options.topic} is not in a log, a folder of images or a video; leave it out")
    return [_job(key, group, options, where, store.state) for key, group in groups.items()]


def _job(key: CameraKey, recordings: list[Recording], options: RunOptions, where: Location, state: State) -> Job:
    recipe = with_schedule(read_recipe(options.recipe, key.task), options.steps, options.minutes, options.seed)
    if options.deploy is None:
        slot = Slot.here(key.task, key.name)
    else:
        slot = Slot.to_deploy_to(where, state, key.task, options.camera_name, key.name)
    logs = [recording.log for recording in recordings if recording.log]
    if options.logged_bag:  # a last flight's logs are in order already, whatever its clock said
        logs.sort(key=lambda log: log.info.started)
    logged = next((log.bundle for log in reversed(logs) if log.bundle), None)
    model = options.model or model_for(key, logged, slot)
    job = Job(key.task, key.name or slot.camera, recordings, model, logged, recipe, slot, options)
    if (
        options.labels
        and options.classes
        and job.head.wraps
        and not (options.model or _is_free(model, options.classes))
    ):
        if options.recipe == "default":
            recipe = replace(recipe_of({"method": "new-network"}, key.task), schedule=recipe.schedule)
        return replace(job, model=options.student or IMAGENET_WEIGHTS, recipe=recipe, is_from_scratch=True)
    return job


def _is_free(model: str, classes: Path) -> bool:
    """Whether an earlier run made this model from scratch, with these classes. A later flight then goes on from it."""
    bundle = source_bundle(model)
    if not (bundle and bundle.manifest.licence == FREE_LICENCE and classes.is_file()):
        return False
    return bundle.manifest.classes == taught_classes(classes).names


def task_of_model(spec: str) -> Task:
    bundle = source_bundle(spec)
    return bundle.manifest.task if bundle else likely_task(load_model(spec))


def model_for(key: CameraKey, logged: Bundle | None, slot: Slot) -> str:
    here, default = Slot.here(*key), head_of(key.task).default_model
    if logged and not (slot.has_withdrawn(logged) or here.has_withdrawn(logged)):
        return str(logged.path)
    bundle = slot.current() or here.current()
    if bundle and slot.has_withdrawn(bundle):
        bundle = None
    if logged:
        instead = bundle.manifest.title if bundle else default
        say(f"The log's model {logged.manifest.title} was rolled back or refused, so the run starts from {instead}")
    return str(bundle.path) if bundle else default
