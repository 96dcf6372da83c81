"""The default method for panoramas: a teacher labels the log once, and the model that flies learns in two stages."""

from dataclasses import replace
from functools import partial

import torch

from adapt_core.models.base import SegmentationModel
from adapt_core.panoramas.method import SelfTraining, WhitenedFineTuning, probes
from adapt_core.panoramas.settings import FineTuningSettings, RareClassSettings, SelfTrainingSettings, SoftLabelSettings
from adapt_core.panoramas.soft_labels import label_frame
from adapt_core.training.inference import as_teacher
from adapt_core.training.labelled_log import LabelledLog
from adapt_core.training.labelling import label_in_time
from adapt_core.training.loop import Schedule, train
from adapt_core.training.method import Method
from adapt_core.training.parts import MethodSettings, TeacherSettings, TrainingInputs
from adapt_core.training.pixelwise import argmax_labels
from adapt_core.training.settings import LabellingSettings


class Distillation(MethodSettings):
    tasks = ("panorama",)
    default_teacher = "probe"

    labelling: LabellingSettings = LabellingSettings()
    soft_labels: SoftLabelSettings = SoftLabelSettings()
    rare_classes: RareClassSettings = RareClassSettings()
    self_training: SelfTrainingSettings = SelfTrainingSettings()
    # For a model that has had self-training, in this round or an earlier one; and for one that has not.
    fine_tuning: FineTuningSettings = FineTuningSettings(rate=1.5e-3, pull=0.002, balance=0.45)
    fine_tuning_alone: FineTuningSettings = FineTuningSettings()

    def usual_schedule(self, inputs: TrainingInputs, teacher: TeacherSettings | None, seed: int) -> Schedule:
        schedule = super().usual_schedule(inputs, teacher, seed)
        if inputs.student_name or (self.has_headroom(inputs, teacher) and not is_later_round(inputs)):
            return schedule
        # Fine-tuning alone gains nothing from more steps.
        return replace(schedule, steps=schedule.part(1 - self.self_training.schedule_share).steps)

    def adapt(self, inputs: TrainingInputs, teacher: TeacherSettings | None, schedule: Schedule) -> SegmentationModel:
        """The original teaches every round, so that one round's mistakes do not become the next one's labels."""
        original, model = inputs.original_model(), inputs.student() or inputs.parent_model()
        assert teacher
        labeller = partial(
            label_frame, teacher.build(original, inputs), self.soft_labels, inputs.input_size, inputs.body
        )
        log, rest = label_in_time(inputs.frames, labeller, schedule, inputs.folder / "labels", self.labelling)

        def trained(method: Method, part: Schedule, stage: str) -> SegmentationModel:
            return train(method.optimised_with(self.optimiser), part, inputs.folder / stage, stage)

        is_novice, headroom = not self.knows_the_task(model, log), self.has_headroom(inputs, teacher)
        if is_novice or (headroom and not is_later_round(inputs)):
            # In turn, the two stages do better than an average of their weights.
            share = self.self_training.schedule_share
            first = SelfTraining(model, log, self.self_training, self.rare_classes, is_novice)
            model, rest = trained(first, rest.part(share), "self-training"), rest.part(1 - share, seed_offset=1)
        settings = self.fine_tuning if is_novice or headroom else self.fine_tuning_alone
        return trained(WhitenedFineTuning(model, log, settings, self.rare_classes), rest, "fine-tuning")

    def has_headroom(self, inputs: TrainingInputs, teacher: TeacherSettings | None) -> bool:
        """Whether the teacher sees much that the input loses."""
        assert teacher
        return teacher.magnification(inputs.frame_size, inputs.input_size) >= self.self_training.least_magnification

    @torch.no_grad()
    def knows_the_task(self, model: SegmentationModel, log: LabelledLog) -> bool:
        images, soft_labels = probes(log, self.fine_tuning, self.rare_classes)
        said = argmax_labels(as_teacher(model)(images).logits, soft_labels.shape[1:3])
        agreed = soft_labels.gather(3, said[..., None]).sum()
        return bool(agreed >= self.self_training.novice_agreement * soft_labels.sum())


def is_later_round(inputs: TrainingInputs) -> bool:
    """Such a model has had its self-training, and more would only trade its mistakes for new ones."""
    parent = inputs.parent.manifest
    return parent.adapted and parent.input_size[0] == inputs.input_size[0] and not inputs.student_name
