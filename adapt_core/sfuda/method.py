"""360SFUDA++: a pinhole model, shown pinhole-like views of unlabelled panoramas, teaches a panoramic one."""

from pathlib import Path

from pydantic import field_validator

from adapt_core.data.frames import FrameSet
from adapt_core.models.base import SegmentationModel
from adapt_core.sfuda.adaptation import Adaptation
from adapt_core.sfuda.extraction import Extraction
from adapt_core.sfuda.settings import Hyperparameters, Loss
from adapt_core.sfuda.source_tuning import SOURCE_LOSSES, SourceTuning
from adapt_core.sfuda.views import Views
from adapt_core.training.labelling import label_in_time
from adapt_core.training.loop import Schedule, train
from adapt_core.training.parts import MethodSettings, TeacherSettings, TrainingInputs
from panoseg.errors import PanosegError
from panoseg.heads.semantic import network_size


class SfudaSettings(Hyperparameters, MethodSettings):
    tasks = ("panorama",)

    @field_validator("losses")
    @classmethod
    def _trains_the_target(cls, losses: tuple[Loss, ...]) -> tuple[Loss, ...]:
        if set(losses) == {"sft"}:
            raise ValueError("sft trains only the source; add a term for the target, such as sup")
        return losses

    def adapt(self, inputs: TrainingInputs, teacher: TeacherSettings | None, schedule: Schedule) -> SegmentationModel:
        """Algorithm 1, with what does not depend on the target taken out of its loop."""
        assert inputs.vertical_range
        source, parent, student = inputs.original_model(), inputs.parent_model(), inputs.student()
        # Only the original is a pinhole model. It teaches every round in which it shares the target's features.
        if (source.architecture, source.classes) != (parent.architecture, parent.classes):
            source = parent
        if student and student.classes != source.classes:
            raise PanosegError("the student's classes are not the source model's; start it from an architecture name")
        size, folder = network_size(inputs.frame_size, inputs.input_size), inputs.folder
        views = Views.of(source, inputs.frames, size, inputs.body, self)
        tuned, rest = self.tuned_source(source, inputs.frames, views, schedule, folder / "source")
        extraction = Extraction(tuned, views, inputs.vertical_range, self)
        log, rest = label_in_time(inputs.frames, extraction, rest, folder / "knowledge", self.labelling)
        adaptation = Adaptation(student or parent, log, self, rest.steps, is_student=student is not None)
        return train(adaptation.optimised_with(self.optimiser), rest, folder / "target", "360SFUDA++")

    def tuned_source(
        self, source: SegmentationModel, frames: FrameSet, views: Views, schedule: Schedule, folder: Path
    ) -> tuple[SegmentationModel, Schedule]:
        """And what is left of the schedule."""
        if not SOURCE_LOSSES.intersection(self.losses):
            return source, schedule
        tuning = SourceTuning(source, frames, views, self).optimised_with(self.optimiser)
        tuned = train(tuning, schedule.part(self.source_share, seed_offset=1), folder, "tuning the source")
        return tuned, schedule.part(1 - self.source_share)
