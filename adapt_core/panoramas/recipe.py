"""The default method for panoramas: a teacher labels the log once, and the model that flies learns from it."""

import torch

from adapt_core.models.base import SegmentationModel
from adapt_core.panoramas.method import SelfTraining, WhitenedFineTuning, probes
from adapt_core.panoramas.settings import FineTuningSettings, SelfTrainingSettings
from adapt_core.panoramas.taught import TaughtMethod
from adapt_core.training.inference import as_teacher
from adapt_core.training.labelled_log import LabelledLog
from adapt_core.training.loop import Schedule, train
from adapt_core.training.method import Method
from adapt_core.training.parts import MethodSettings, TeacherSettings, TrainingInputs
from adapt_core.training.pixelwise import argmax_labels
from adapt_core.training.settings import CountByDevice, NumberByDevice


class Distillation(TaughtMethod):
    self_training: SelfTrainingSettings = SelfTrainingSettings()
    fine_tuning: FineTuningSettings = FineTuningSettings()
    usual_steps: CountByDevice = CountByDevice(cpu=4000, gpu=10_000)
    usual_minutes: NumberByDevice = NumberByDevice(cpu=25, gpu=60)

    def usual_schedule(self, inputs: TrainingInputs, teacher: TeacherSettings | None, seed: int) -> Schedule:
        if inputs.student_name:  # it needs all the steps that it can get
            return MethodSettings.usual_schedule(self, inputs, teacher, seed)
        return super().usual_schedule(inputs, teacher, seed)

    def adapt(self, inputs: TrainingInputs, teacher: TeacherSettings | None, schedule: Schedule) -> SegmentationModel:
        log, rest = self.labelled(inputs, teacher, schedule)
        model = inputs.student() or inputs.parent_model()

        def trained(method: Method, part: Schedule, stage: str) -> SegmentationModel:
            return train(method.optimised_with(self.optimiser), part, inputs.folder / stage, stage)

        if is_novice := not self.knows_the_task(model, log):
            share = self.self_training.schedule_share
            first = SelfTraining(model, log, self.self_training, self.rare_classes)
            model, rest = trained(first, rest.part(share), "self-training"), rest.part(1 - share, seed_offset=1)
        tuning = WhitenedFineTuning(model, log, self.fine_tuning, self.rare_classes)
        if not (is_novice or inputs.student_name):
            tuning.full_rate_steps = self.suited_steps(inputs, teacher)
        return trained(tuning, rest, "fine-tuning")

    @torch.no_grad()
    def knows_the_task(self, model: SegmentationModel, log: LabelledLog) -> bool:
        images, soft_labels = probes(log, self.fine_tuning, self.rare_classes)
        said = argmax_labels(as_teacher(model)(images).logits, soft_labels.shape[1:3])
        agreed = soft_labels.gather(3, said[..., None]).sum()
        return bool(agreed >= self.self_training.novice_agreement * soft_labels.sum())
