"""What the methods that learn from a panorama teacher share: having it label the log."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import PositiveFloat, PositiveInt

from adapt_core.panoramas.poles import PoleSettings
from adapt_core.panoramas.settings import RareClassSettings, SoftLabelSettings
from adapt_core.panoramas.soft_labels import label_frame
from adapt_core.training.device import process_group
from adapt_core.training.labelled_log import LabelledLog
from adapt_core.training.labelling import label_in_time
from adapt_core.training.loop import Schedule
from adapt_core.training.parts import MethodSettings, TeacherSettings, TrainingInputs
from adapt_core.training.settings import LabellingSettings
from panoseg.files.durable import replacing
from panoseg.heads.semantic import network_size
from panoseg.images.squeeze import Squeeze


class TaughtMethod(MethodSettings):
    tasks = ("panorama",)
    default_teacher = "probe"

    labelling: LabellingSettings = LabellingSettings()
    soft_labels: SoftLabelSettings = SoftLabelSettings()
    rare_classes: RareClassSettings = RareClassSettings()
    poles: PoleSettings = PoleSettings()
    # The usual run. It is longer where the teacher magnifies more than usual: the input then has further to go.
    steps_per_view: PositiveInt = 20
    fewest_steps: PositiveInt = 350
    usual_magnification: PositiveFloat = 1.5

    def usual_schedule(self, inputs: TrainingInputs, teacher: TeacherSettings | None, seed: int) -> Schedule:
        longest = super().usual_schedule(inputs, teacher, seed)
        return replace(longest, steps=min(self.usual_steps.here, self.suited_steps(inputs, teacher)))

    def suited_steps(self, inputs: TrainingInputs, teacher: TeacherSettings | None) -> int:
        """With more, a model begins to learn the log's frames by heart."""
        assert teacher
        steps = max(self.fewest_steps, self.steps_per_view * inputs.frames.view_count())
        stretch = max(1, teacher.magnification(inputs.frame_size, inputs.input_size) / self.usual_magnification)
        return round(steps * stretch)

    def squeeze(self, inputs: TrainingInputs) -> Squeeze:
        assert inputs.vertical_range
        if self.poles.zones and not self.poles.affords(inputs.schedule):
            return inputs.parent.manifest.squeeze
        return self.poles.squeeze(inputs.vertical_range, network_size(inputs.frame_size, inputs.input_size))

    def labelled(
        self, inputs: TrainingInputs, teacher: TeacherSettings | None, schedule: Schedule
    ) -> tuple[LabelledLog, Schedule]:
        """The labelled frames, and what is left of the schedule.

        The original teaches every round, so that one round's mistakes do not become the next one's labels.
        """
        assert teacher
        started = time.monotonic()
        teach = teacher.build(inputs.original_model(), inputs)
        if schedule.minutes:  # building a teacher is part of the run, but leaves at least half of it
            spent = agreed_minutes(inputs.folder, inputs.taught_minutes + (time.monotonic() - started) / 60)
            schedule = replace(schedule, minutes=max(schedule.minutes - spent, schedule.minutes / 2))
        labeller = partial(
            label_frame, teach, self.soft_labels, inputs.input_size, inputs.body, squeeze=self.squeeze(inputs)
        )
        return label_in_time(inputs.frames, labeller, schedule, inputs.folder / "labels", self.labelling)


def agreed_minutes(folder: Path, minutes: float) -> float:
    """What the first process measured in the first attempt, so that all processes and a resume keep one schedule."""
    note = folder / "teacher-minutes"
    with process_group().main_process_first():
        if not note.exists():
            with replacing(note) as draft:
                draft.write_text(str(minutes))
    return float(note.read_text())
