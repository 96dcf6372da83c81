"""What --labels changes in a panorama run: the teacher, the body mask, and perhaps the classes and the network."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from pydantic import ConfigDict

from adapt_core.adaptation.job import Job
from adapt_core.clicks.annotations import Annotations
from adapt_core.clicks.body import labelled_body
from adapt_core.clicks.classes import ROBOT, TaughtClasses, taught_classes
from adapt_core.clicks.student import new_network, regrouped
from adapt_core.clicks.teacher import ClickTeacher
from adapt_core.data.marks import LabelledFrame
from adapt_core.foundation.features import FeatureSettings, PatchFeatures
from adapt_core.models.base import SegmentationModel
from adapt_core.models.loading import load_model, save_model
from adapt_core.panoramas.outlines import OutlineSettings, fit_to_image
from adapt_core.panoramas.soft_labels import fine_shape
from adapt_core.training.device import process_group
from adapt_core.training.parts import Teacher, TeacherSettings, TrainingInputs
from adapt_core.training.progress import say
from panoseg.errors import PanosegError
from panoseg.files.durable import replacing
from panoseg.heads.semantic import network_size
from panoseg.images.arrays import Size
from panoseg.labels.classes import ungrouped

BODY_FRAMES, HEAD_FRAMES = 9, 6
START_FILE = "regrouped.safetensors"


class TaughtTeacher(TeacherSettings):
    """Stands in for the recipe's teacher, and is built already."""

    model_config = ConfigDict(arbitrary_types_allowed=True)
    tasks = ("panorama",)

    teacher: ClickTeacher
    source: TeacherSettings | None

    def build(self, model: SegmentationModel, inputs: TrainingInputs) -> Teacher:
        return self.teacher

    def magnification(self, frame_size: Size, input_size: Size) -> float:
        return self.source.magnification(frame_size, input_size) if self.source else 1


class Lesson:
    """Making one reads and checks all the labels."""

    def __init__(self, job: Job, labelled: Sequence[LabelledFrame]) -> None:
        assert job.options.labels
        self.job = job
        self.classes = _classes_of(job, has_masks=any(frame.mask for frame in labelled))
        self.annotations = Annotations(labelled, self.classes, job.options.labels, bool(job.classes_file))
        self._report()
        settings = getattr(job.recipe.teacher, "features", None)
        self.features = PatchFeatures(settings if isinstance(settings, FeatureSettings) else FeatureSettings(), True)

    @property
    def changes_classes(self) -> bool:
        return self.classes.names != self.classes.source

    def new_network(self) -> SegmentationModel:
        torch.manual_seed(self.job.recipe.schedule.seed)
        return new_network(self.job.model, self.classes.names, self.features.settings.model)

    def teach(self, inputs: TrainingInputs) -> tuple[TrainingInputs, np.ndarray | None]:
        """The inputs with the taught teacher and a student of its classes; and the body, if that was labelled."""
        started = time.monotonic()
        settings = None if self.job.is_from_scratch else self.job.recipe.teacher
        inputs = replace(inputs, schedule=self.job.recipe.schedule_for(inputs))
        source = settings.build(inputs.original_model(), inputs) if settings else None
        size = network_size(inputs.frame_size, inputs.input_size)
        refine = partial(fit_to_image, settings=OutlineSettings())
        teacher = ClickTeacher(self.annotations, self.features, source, fine_shape(size)[::-1], refine)
        labelled = {frame.path for frame in self.annotations.frames}
        # The teacher knows the labelled frames already.
        by_cost = inputs.frames.pick(np.argsort([path not in labelled for path in inputs.frames.paths], kind="stable"))
        student, start = inputs.student_name, None
        if self.job.is_from_scratch:
            student = str(inputs.parent.path)
        elif self.changes_classes and not student:
            with process_group().main_process_first():
                start = inputs.folder / START_FILE
                if not start.exists():
                    frames = by_cost[: max(HEAD_FRAMES, len(labelled))].spread(2 * HEAD_FRAMES)
                    with replacing(start) as draft:
                        save_model(regrouped(inputs.parent_model(), self.classes, teacher, frames, size), draft)
        body = labelled_body(teacher, inputs.frames.spread(BODY_FRAMES), size)
        taught = TaughtTeacher(teacher=teacher, source=settings)
        inputs = replace(inputs, taught=taught, student_name=student, classes=self.classes.names, regrouped=start)
        return replace(inputs, taught_minutes=(time.monotonic() - started) / 60), body if body.any() else None

    def _report(self) -> None:
        annotations, folder = self.annotations, self.job.options.labels
        counts = dict(zip((*self.classes.names, ROBOT), annotations.counts().tolist(), strict=True))
        taught = [name for name, count in counts.items() if count]
        untaught = [name for name in self.classes.names if name not in taught]
        if not taught or (self.job.is_from_scratch and len(self.classes.names) - len(untaught) < 2):
            raise PanosegError(
                f"the labels in {folder} show {' and '.join(taught) or 'no class'}; label at least "
                + ("two classes, or give a --model that knows the others" if self.job.is_from_scratch else "one")
            )
        frames, earlier = annotations.frames, sum(not frame.is_logged for frame in annotations.frames)
        clicks, regions = sum(one.clicks for one in annotations.examples), sum(map(annotations.has_regions, frames))
        say(
            f"Labels in {folder}: {clicks} clicks on {len(frames)} frames"
            + f", {earlier} of them from earlier flights" * bool(earlier)
            + f", and polygons or masks on {regions}" * bool(regions)
            + f". They teach {', '.join(taught)}"
        )
        known = {self.classes.names[self.classes.index(name, "the model")] for name in self.classes.source}
        if kept := [name for name in untaught if name in known]:
            say(f"These classes have no label, and keep the model's answer: {', '.join(kept)}")
        if unknown := [name for name in untaught if name not in known]:
            say(f"Warning: these classes have no label, so the model will never find them: {', '.join(unknown)}")
        if self.changes_classes:
            say(f"The new model's classes are {', '.join(self.classes.names)}. A node must restart to change classes")


def _classes_of(job: Job, has_masks: bool) -> TaughtClasses:
    source = () if job.is_from_scratch else load_model(job.model).classes
    classes = taught_classes(job.classes_file, source)
    # Names typed on the page that the model has anyway must not reorder its classes, which would stop a hot swap.
    if not (job.options.classes or has_masks) and classes.groups == ungrouped(source):
        return taught_classes(None, source)
    return classes
