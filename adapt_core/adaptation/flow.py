"""One run from end to end: read the frames, train, export, judge, deploy."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock, Timeout

from adapt_core.adaptation import delivery
from adapt_core.adaptation.checks import TooFewFrames, check_frames, check_jobs
from adapt_core.adaptation.delivery import FOUND_CAMERA, SCRATCH
from adapt_core.adaptation.extraction import Extracted, extract_frames, extracted
from adapt_core.adaptation.job import Job, plan_jobs
from adapt_core.adaptation.label_use import split_frames, with_earlier_labels
from adapt_core.adaptation.lesson import Lesson
from adapt_core.adaptation.lineage import gather, gather_new, gathered, input_size_for, to_be_replaced
from adapt_core.adaptation.options import RunOptions
from adapt_core.adaptation.pictures import before_and_after
from adapt_core.clicks.labelled import labelled_frames
from adapt_core.data.frames import FrameSet
from adapt_core.gate import CheckSet, judge
from adapt_core.models.base import SegmentationModel
from adapt_core.panoramas.body import find_body
from adapt_core.recipes.reading import read_recipe
from adapt_core.recipes.recipe import RECIPE_FILE, Recipe
from adapt_core.training.device import process_group, training_device
from adapt_core.training.parts import Teacher, TrainingInputs
from adapt_core.training.progress import resumable, say
from adapt_core.training.time_left import RunClock, timing
from adapt_core.wires.corrections import Corrections
from export.bundle import export_bundle
from panoseg.bundle import Bundle, Verdict, licence_notice
from panoseg.bundle.manifest import UNKNOWN_LICENCE
from panoseg.camera import Camera, Geometry
from panoseg.errors import PanosegError
from panoseg.files.home import panoseg_home
from panoseg.images.arrays import Size, size_of
from panoseg.labels.forms import Labels
from panoseg.remote import deploy
from panoseg.segmenter import Segmenter

PICTURES = 4


def adapt_all(options: RunOptions) -> None:
    """A camera that gets no model does not keep the others from being adapted, but makes the command fail."""
    jobs = list(map(with_earlier_labels, plan_jobs(options)))
    check_jobs(jobs)
    failures = []
    for number, job in enumerate(jobs):
        try:
            bundle = adapt(job, finished=jobs[:number])
        except TooFewFrames as error:
            failures.append(str(error))
            if job is not jobs[-1]:
                say(f"Skipped: {error}")
            continue
        if bundle and not delivery.is_promoted(bundle):
            failures.append(
                f"the gate did not promote {bundle.path}, so it was not deployed; "
                "see the report, and use `panoseg models deploy --force` only if you have checked the model yourself"
            )
        elif bundle and options.deploy is not None:
            deploy(bundle, options.deploy or None, camera=job.slot.camera)
    if failures:
        raise PanosegError(". Also, ".join(failures))


def adapt(job: Job, finished: Sequence[Job] = ()) -> Bundle | None:
    """Of several processes, the main one returns the bundle."""
    processes = process_group()
    folder = panoseg_home() / "runs" / f"{job.task}-unfinished-{job.fingerprint()}"
    with claimed(folder), resumable(folder, how_to_skip(finished)):
        inputs, held_out, levelled_camera, check_set = prepare(job, folder)
        schedule = job.recipe.schedule_for(inputs)
        inputs = replace(inputs, schedule=schedule)
        torch.manual_seed(schedule.seed)
        with timing(RunClock(schedule.steps, schedule.minutes, afterwards="export and the gate")):
            model = job.recipe.method.adapt(inputs, inputs.taught or job.recipe.teacher, schedule)
        # In every process, since building one makes them wait for each other.
        teacher = teacher_of(job.recipe, inputs) if job.head.wraps else None
        processes.wait_for_everyone()
        if not processes.is_main_process:
            return None
        export_and_judge(model, teacher, job, inputs, held_out, levelled_camera, check_set, folder)
        folder = delivery.finish(folder, job)
    bundle = delivery.deliver(Bundle.open(folder / "bundle"), job.options.out)
    delivery.announce(bundle, folder)
    if bundle.manifest.licence != inputs.parent.manifest.licence:
        say(licence_notice(bundle.manifest))
    return bundle


def how_to_skip(finished: Sequence[Job]) -> str:
    if not finished:
        return ""
    way = "leave out their logs" if finished[0].options.logged_bag else "add --camera-name, for each other camera"
    return f"To skip the cameras that are done ({', '.join(job.camera_name for job in finished)}), {way}."


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    (folder / SCRATCH).mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / SCRATCH / f"lock-{process_group().process_index}", timeout=0):
            yield
    except Timeout as error:
        raise PanosegError(f"this same run is going on in {folder}; wait for it, or change --seed") from error


def prepare(job: Job, folder: Path) -> tuple[TrainingInputs, FrameSet, Camera, CheckSet | None]:
    """What training is given; the frames that are held out, and the camera that would send them; the check set."""
    scratch, options = folder / SCRATCH, job.options
    with process_group().main_process_first():
        if not (scratch / "frames").exists():
            extract_frames(job, scratch / "frames")
    frames, frame_size = stills = extracted(scratch / "frames")
    labelled = labelled_frames(options.labels, scratch / "frames", job.head) if options.labels else []
    lesson = Lesson(job, labelled) if labelled and job.head.wraps else None
    check_frames(job, frames)  # between the two waits, so that all processes skip a camera together
    with process_group().main_process_first():
        if lesson and job.is_from_scratch and not (scratch / "models").exists():
            gather_new(job, lesson.new_network(), frames, scratch / "models")
        elif not (scratch / "models").exists():
            gather(job, frames, scratch / "models")
    if process_group().is_main_process:
        job.recipe.save(folder / RECIPE_FILE)
    training, held_out = split_frames(frames, labelled)
    (parent, original), size = gathered(scratch / "models"), input_size_for(job, frames)
    say(
        f"Adapting {job.model if job.is_from_scratch else parent.manifest.title}, "
        f"{parent.manifest.architecture} at {size[0]}x{size[1]}, "
        f"for the camera {job.camera_name} by {job.recipe.method_name} on {training_device().type}: "
        f"{len(training)} frames to choose from, and {len(held_out)} held out for the gate\n"
        f"{licence_notice(parent.manifest)}"
    )
    camera = with_found_body(job, stills, size, folder) if job.head.wraps else job.camera
    check_set = None
    if options.check_set:
        check_set = CheckSet(options.check_set[0], options.check_set[1], options.classes, camera)
        if lesson and lesson.changes_classes:  # no model can be scored on it yet
            Labels(check_set.labels, lesson.classes.names, check_set.classes)
        else:
            with Segmenter(parent, camera=camera, cache=engine_cache()) as segmenter:
                check_set.check(segmenter)
    geometry = camera.geometry(job.head)
    levelled_camera = geometry.levelled_camera(frame_size)
    inputs = TrainingInputs(
        parent=parent,
        original=original,
        frames=training,
        input_size=size,
        body=levelled_camera.body_mask(size_of(training[0])),
        vertical_range=geometry.vertical_range(frame_size) if job.head.wraps else None,
        folder=scratch,
        student_name=options.student,
        backgrounds=options.backgrounds,
        source=options.source,
        labelled=labelled,
    )
    if lesson:
        inputs, body = lesson.teach(inputs)
        if body is not None:
            camera = with_body(camera, geometry, body, frame_size, folder)
            levelled_camera = camera.geometry(job.head).levelled_camera(frame_size)
            inputs = replace(inputs, body=levelled_camera.body_mask(inputs.frame_size))
            check_set = check_set and replace(check_set, camera=camera)
    return inputs, held_out, levelled_camera, check_set


def with_found_body(job: Job, stills: Extracted, size: Size, folder: Path) -> Camera:
    if job.camera.projection is None:
        say("No camera file: taking the frames as equirectangular")
    geometry = job.camera.geometry(job.head)
    body = None if job.camera.body_png else find_body(stills.frames, size, geometry.vertical_range(stills.frame_size))
    return job.camera if body is None else with_body(job.camera, geometry, body, stills.frame_size, folder)


def with_body(camera: Camera, geometry: Geometry, levelled: np.ndarray, frame_size: Size, folder: Path) -> Camera:
    """Add to the body. It is found in the levelled panoramas, and a camera file has it in the camera's own pixels."""
    body = geometry.unlevel(levelled.astype(np.uint8), frame_size) == 1
    if (known := camera.body_mask(size_of(body))) is not None:
        body |= known
    camera = camera.with_body(body)
    if process_group().is_main_process:
        camera.save(folder / FOUND_CAMERA)
    say(f"Ignoring the {body.mean():.0%} of each frame that is black or shows the robot itself")
    return camera


def export_and_judge(
    model: SegmentationModel,
    teacher: Teacher | None,
    job: Job,
    inputs: TrainingInputs,
    held_out: FrameSet,
    levelled_camera: Camera,
    check_set: CheckSet | None,
    folder: Path,
) -> None:
    say("Exporting and judging")
    others = to_be_replaced(job, inputs.parent, inputs.folder / "flying")
    running = others.pop("running", None)
    model.licence = inherited_licence(model.licence, inputs.parent.manifest.licence)
    if job.recipe.teacher and not job.is_from_scratch and (outside := job.recipe.teacher.outside_model):
        model.licence += f"; and the terms of its teacher {Path(outside).name}"

    corrections = Corrections(inputs) if inputs.labelled and not job.head.wraps else None

    def verdict_on(new: Bundle) -> Verdict:
        return judge(
            new,
            running,
            None if job.is_from_scratch else inputs.original,
            held_out,
            levelled_camera,
            folder,
            teacher=teacher,
            doubted=corrections.doubted if corrections and corrections.refutes else None,
            seen=inputs.frames,
            check_set=check_set,
            others=others,
            cache=engine_cache(),
        )

    # New classes begin a lineage, since later rounds could not learn them from the old original.
    is_root = job.is_from_scratch or model.classes != inputs.parent.manifest.classes
    bundle = export_bundle(
        model,
        folder / "bundle",
        task=job.task,
        input_size=inputs.input_size,
        frames=inputs.frames.spread(8),
        parent=None if is_root else inputs.parent.manifest,
        adapted=True,
        judge=verdict_on,
        name=delivery.bundle_name(job),
        provenance=delivery.provenance_of(job, inputs, held_out),
    )
    # A model that cannot run has been rejected for that, and has no pictures.
    with suppress(PanosegError):
        shown = (held_out or inputs.frames).spread(PICTURES)
        before_and_after(running, bundle, shown, levelled_camera, folder, engine_cache())


def teacher_of(recipe: Recipe, inputs: TrainingInputs) -> Teacher:
    """The recipe's, or for a method that makes its own labels, the default recipe's."""
    settings = inputs.taught or recipe.teacher or read_recipe("default", inputs.parent.manifest.task).teacher
    assert settings
    return settings.build(inputs.original_model(), inputs)


def engine_cache() -> Path:
    """Kept, since a TensorRT build takes minutes and the next round runs these models again. No node shares it."""
    return panoseg_home() / "engines" / "gate"


def inherited_licence(own: str, parents: str) -> str:
    """A student that had weights of its own has learnt from two models."""
    return parents if own in (UNKNOWN_LICENCE, parents) else f"{own}; and its teacher's: {parents}"
