"""One run from end to end: read the frames, train, export, judge, deploy."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from adapt_core.adaptation import delivery
from adapt_core.adaptation.checks import TooFewFrames, check_jobs
from adapt_core.adaptation.delivery import SCRATCH
from adapt_core.adaptation.job import Job, plan_jobs
from adapt_core.adaptation.label_use import with_earlier_labels
from adapt_core.adaptation.lineage import to_be_replaced
from adapt_core.adaptation.options import RunOptions
from adapt_core.adaptation.pictures import before_and_after
from adapt_core.adaptation.preparation import engine_cache, prepare
from adapt_core.data.frames import FrameSet
from adapt_core.gate import CheckSet, judge
from adapt_core.models.base import SegmentationModel
from adapt_core.recipes.reading import read_recipe
from adapt_core.recipes.recipe import Recipe
from adapt_core.training.device import process_group
from adapt_core.training.parts import Teacher, TrainingInputs
from adapt_core.training.progress import resumable, say
from adapt_core.training.time_left import RunClock, timing
from adapt_core.wires.corrections import Corrections
from export.bundle import export_bundle
from panoseg.bundle import Bundle, Verdict, licence_notice
from panoseg.bundle.manifest import UNKNOWN_LICENCE
from panoseg.camera import Camera
from panoseg.errors import PanosegError
from panoseg.files.home import panoseg_home
from panoseg.remote import deploy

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
        model.squeeze = job.recipe.method.squeeze(inputs)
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
        model.add_terms_of(outside)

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
            refuted=corrections.refuted if corrections and corrections.refutes else None,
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


def inherited_licence(own: str, parents: str) -> str:
    """A student that had weights of its own has learnt from two models."""
    return parents if own in (UNKNOWN_LICENCE, parents) else f"{own}; and its teacher's: {parents}"
