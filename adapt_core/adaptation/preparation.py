"""All that a run needs before training: its frames, models, body mask, labels and check set."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from adapt_core.adaptation.checks import check_frames
from adapt_core.adaptation.delivery import FOUND_CAMERA, SCRATCH
from adapt_core.adaptation.extraction import Extracted, extract_frames, extracted
from adapt_core.adaptation.job import Job
from adapt_core.adaptation.label_use import split_frames
from adapt_core.adaptation.lesson import Lesson
from adapt_core.adaptation.lineage import gather, gather_new, gathered, input_size_for
from adapt_core.clicks.labelled import labelled_frames
from adapt_core.data.frames import FrameSet
from adapt_core.gate import CheckSet
from adapt_core.panoramas.body import find_body
from adapt_core.recipes.recipe import RECIPE_FILE
from adapt_core.training.device import process_group, training_device
from adapt_core.training.parts import TrainingInputs
from adapt_core.training.progress import say
from panoseg.bundle import licence_notice
from panoseg.camera import Camera, Geometry
from panoseg.files.home import panoseg_home
from panoseg.images.arrays import Size, size_of
from panoseg.labels.forms import Labels
from panoseg.segmenter import Segmenter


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


def engine_cache() -> Path:
    """Kept, since a TensorRT build takes minutes and the next round runs these models again. No node shares it."""
    return panoseg_home() / "engines" / "gate"
