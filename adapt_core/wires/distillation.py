"""The default method for power lines: the model learns what its teacher and a person's corrections say of the log."""

from dataclasses import dataclass

import numpy as np

from adapt_core.data.augment import rescale
from adapt_core.data.frames import FrameSet
from adapt_core.data.labelled import labelled_wires
from adapt_core.models.base import SegmentationModel, interpolated
from adapt_core.training.device import process_group
from adapt_core.training.labelled_log import LabelledLog
from adapt_core.training.labelling import label_in_time
from adapt_core.training.loop import Schedule, train
from adapt_core.training.parts import Teacher, TeacherSettings, TrainingInputs
from adapt_core.training.progress import say, tracked
from adapt_core.training.settings import CountByDevice, LabellingSettings, Part, Share
from adapt_core.wires.corrections import Corrections
from adapt_core.wires.drawn import has_no_wires
from adapt_core.wires.faint import PICTURES
from adapt_core.wires.fine_tuning import WireFineTuning, WireFineTuningSettings
from adapt_core.wires.lessons import Lessons, LessonSettings
from adapt_core.wires.recall_limit import RecallLimitSettings, affordable_share
from adapt_core.wires.recipe import WireMethodSettings, WireSelfTraining, self_train, source_domain
from adapt_core.wires.soft_labels import SoftLabelSettings, soft_label
from adapt_core.wires.teacher import finest_map
from panoseg.images.arrays import size_of
from panoseg.wires.pyramid import level_sizes, shrunk

STEPS_PER_MINUTE = 200  # roughly; it only sets the warm-up of a timed run


class WireDistillation(WireMethodSettings):
    default_teacher = "pyramid"

    usual_steps: CountByDevice = CountByDevice(cpu=400, gpu=1000)
    labelling: LabellingSettings = LabellingSettings(steps_per_frame=5)
    soft_labels: SoftLabelSettings = SoftLabelSettings()
    lessons: LessonSettings = LessonSettings()
    fine_tuning: WireFineTuningSettings = WireFineTuningSettings()
    # Of the change to the weights, unless it holds corrections. The last of the way costs other sites the most.
    kept_share: Share = 0.65
    recall_limit: RecallLimitSettings = RecallLimitSettings()  # for labels that refute marks
    # A --student has nothing to forget, and learns in all its layers from the fine-tuned model.
    student_steps: CountByDevice = CountByDevice(cpu=2400, gpu=10_000)
    student_share: Part = 0.8  # of the schedule
    student: WireSelfTraining = WireSelfTraining()

    def usual_schedule(self, inputs: TrainingInputs, teacher: TeacherSettings | None, seed: int) -> Schedule:
        steps = self.student_steps if inputs.student_name else self.usual_steps
        return Schedule(steps.here, self.usual_minutes.here, seed)

    def adapt(self, inputs: TrainingInputs, teacher: TeacherSettings | None, schedule: Schedule) -> SegmentationModel:
        assert teacher
        if not (student := inputs.student()):
            return self._fine_tuned(inputs, teacher, schedule)
        model = self._fine_tuned(inputs, teacher, schedule.part(1 - self.student_share))
        source, rest = source_domain(inputs.backgrounds, inputs.source, self.source), schedule.part(self.student_share)
        folder = inputs.folder / "student"
        return self_train(model, student, source, inputs.frames, inputs.body, rest, folder, self.student)

    def _fine_tuned(self, inputs: TrainingInputs, teacher: TeacherSettings, schedule: Schedule) -> SegmentationModel:
        corrections = Corrections(inputs) if inputs.labelled else None
        labeller = Labeller(teacher.build(inputs.parent_model(), inputs), corrections, inputs.body, self.soft_labels)
        corrected, places = _corrected_frames(inputs, labeller)
        logs, labelled = [corrected], {frame.path for frame in inputs.labelled}
        if rest := FrameSet(path for path in inputs.frames.paths if path not in labelled):
            log, schedule = label_in_time(rest, labeller, schedule, inputs.folder / "labels", self.labelling)
            logs.append(log)
        rendered = source_domain(inputs.backgrounds, settings=self.source)
        labelled_set = labelled_wires(inputs.source) if inputs.source else None
        lessons = Lessons(logs, places, rendered, labelled_set, self.lessons)
        method = WireFineTuning(inputs.parent_model(), inputs.original_model(), lessons, self.fine_tuning)
        steps = schedule.steps or STEPS_PER_MINUTE * (schedule.minutes or 1)
        method.optimised_with(self.optimiser)
        method.warmup_share = max(method.warmup_share, self.fine_tuning.least_warmup_steps / steps)
        start, end = inputs.parent_model(), train(method, schedule, inputs.folder / "fine-tuning", "fine-tuning")
        share = 1 if len(places) else self.kept_share
        if corrections and corrections.refutes:
            share = affordable_share(start, end, share, inputs.frames.spread(PICTURES), self.recall_limit)
        return interpolated(start, end, share).eval()


@dataclass(frozen=True)
class Labeller:
    teacher: Teacher
    corrections: Corrections | None
    body: np.ndarray | None
    settings: SoftLabelSettings

    def __call__(self, rgb: np.ndarray, needs_teacher: bool = True) -> dict[str, np.ndarray]:
        """A `Photograph` at the finest level of the frame's pyramid, and the (N, 2) `places` that were corrected."""
        size = level_sizes(size_of(rgb))[0]
        wire = soft_label(finest_map(self.teacher, rgb), self.settings) if needs_teacher else np.zeros(size[::-1], "u1")
        unknown = np.zeros(wire.shape, bool) if self.body is None else rescale(self.body.view(np.uint8), size) > 0
        changed = np.zeros_like(unknown)
        if self.corrections:
            found = self.corrections.found(rgb)
            correction = self.corrections.of(rgb, np.maximum(found, wire / np.float32(255)))
            wire[correction.background], wire[correction.wire] = 0, 255
            unknown |= correction.unknown
            changed = np.where(found > 0.5, correction.background, correction.wire) & ~unknown
        # A frame's share of the corrected crops grows with the root of its corrected area.
        places = np.random.default_rng(0).permutation(np.argwhere(changed)[:, ::-1])[: int(np.sqrt(changed.sum()))]
        return {"rgb": shrunk(rgb, size), "wire": wire, "unknown": unknown * np.uint8(255), "places": places}


def _corrected_frames(inputs: TrainingInputs, labeller: Labeller) -> tuple[LabelledLog, np.ndarray]:
    """The frames that have labels, and (N, 3) places in them. A flag alone does not bring in a held-out frame."""
    training = set(inputs.frames.paths)
    frames = [one for one in inputs.labelled if one.marks or one.mask or not one.is_logged or one.path in training]
    log = LabelledLog(inputs.folder / "corrected", len(frames))
    if frames:
        say(f"Learning from the labels of {len(frames):,} frames")
        for index in tracked(log.missing(), "reading labels"):
            log.write(index, **labeller(frames[index].rgb, needs_teacher=not has_no_wires(frames[index])))
    process_group().wait_for_everyone()
    places = [(index, *place) for index in range(len(log)) for place in log.read(index, "places")]
    return log, np.array(places, int).reshape(-1, 3)
