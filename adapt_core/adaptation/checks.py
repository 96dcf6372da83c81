"""All that can be known to go wrong before any time is spent on training."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from adapt_core.adaptation.job import Job
from adapt_core.clicks.folder import LabelFolder
from adapt_core.clicks.labelled import labels_in
from adapt_core.data.frames import FrameSet
from adapt_core.gate import split
from adapt_core.gate.sufficiency import FEWEST_HELD_OUT, FEWEST_VIEWS
from adapt_core.training.progress import say
from export.destination import check_out
from export.sources import source_bundle
from panoseg.errors import PanosegError
from panoseg.files.durable import require_writable
from panoseg.logs.choice import distinct_views
from panoseg.remote.client import operate

SEARCHES_FOR_VIEWS = 12, 200  # frames; the first is nearly always enough


class TooFewFrames(PanosegError):
    """The gate could promote no model of this camera."""


def check_jobs(jobs: Sequence[Job]) -> None:
    for job in jobs:
        _check_inputs(job)
        _check_out(job)
    deployed = [job for job in jobs if job.options.deploy is not None]
    for where in {job.slot.where for job in deployed}:
        with _blaming("--deploy"):
            operate(where, "require_writable")
    slots = [job.slot.camera for job in deployed]
    if shared := [job for job in jobs if slots.count(job.slot.camera) > 1]:
        raise PanosegError(
            f"the models of {' and '.join(job.camera_name for job in shared)} would both go to the camera "
            f"{shared[0].slot.camera} of {shared[0].slot.where}; choose one with --camera-name"
        )


def _check_inputs(job: Job) -> None:
    options = job.options
    if (options.source or options.backgrounds) and not job.recipe.method.uses_source:
        raise PanosegError(
            f"--source and --backgrounds are for power lines; {job.recipe.method_name} adapts with no source data"
        )
    if options.labels:
        labels_in(LabelFolder(options.labels))
        if job.head.wraps and not job.recipe.teacher:
            raise PanosegError(f"{job.recipe.method_name} takes no teacher, so it cannot use --labels; change --recipe")
    paths = [("--check-set", path) for path in options.check_set or ()]
    given = [("--classes", options.classes), ("--source", options.source), ("--backgrounds", options.backgrounds)]
    for option, path in (*paths, *given):
        if path and not path.exists():
            raise PanosegError(f"{path} does not exist; correct {option}")
    if (bundle := source_bundle(job.model)) and bundle.manifest.task != job.task:
        raise PanosegError(f"{job.model} is a {bundle.manifest.task} model, not a {job.task} one; change --model")
    for recording in job.recordings:
        recording.camera.geometry(job.head)


def _check_out(job: Job) -> None:
    if job.options.out:
        check_out(job.options.out, job.inputs)
        with _blaming("--out"):
            require_writable(job.options.out.expanduser().resolve().parent)


@contextmanager
def _blaming(option: str) -> Iterator[None]:
    try:
        yield
    except PanosegError as error:
        raise PanosegError(f"{error}; correct {option}") from error


def check_frames(job: Job, frames: FrameSet) -> None:
    """A run that is not to deploy goes on, since its user may judge the model in another way."""
    if job.options.check_set:
        return
    if len(split(len(frames))[1]) < FEWEST_HELD_OUT:
        fault = f"only {len(frames)} usable frames"
    elif all(len(distinct_views(frames.spread(count))) < FEWEST_VIEWS for count in SEARCHES_FOR_VIEWS):
        fault = f"under {FEWEST_VIEWS} different views in its {len(frames)} frames"
    else:
        return
    problem = f"the camera {job.camera_name} has {fault}, too few for the gate to promote a model"
    if job.options.deploy is not None:
        raise TooFewFrames(f"{problem}; log at least 25 varied frames, give a --check-set, or leave out --deploy")
    say(f"Warning: {problem}; log at least 25 varied frames, or give a --check-set")
