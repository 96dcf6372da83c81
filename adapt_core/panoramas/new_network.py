"""The method for a network that knows no class yet: an ImageNet encoder with a new decoder learns from the teacher."""

from collections import defaultdict
from typing import Any

from pydantic import PositiveFloat, PositiveInt
from torch import nn

from adapt_core.models.base import SegmentationModel
from adapt_core.models.segformer import SegFormer
from adapt_core.panoramas.method import SelfTraining
from adapt_core.panoramas.settings import SelfTrainingSettings
from adapt_core.panoramas.taught import TaughtMethod
from adapt_core.training.labelled_log import LabelledLog
from adapt_core.training.loop import Schedule, train
from adapt_core.training.muon import suits_muon
from adapt_core.training.parts import TeacherSettings, TrainingInputs
from adapt_core.training.settings import CountByDevice, NumberByDevice

ENCODER = "stem.", "blocks.", "stages."  # how the names of its weights begin


class NewNetwork(TaughtMethod):
    steps_per_view: PositiveInt = 50
    fewest_steps: PositiveInt = 700
    usual_steps: CountByDevice = CountByDevice(cpu=2000, gpu=10_000)
    usual_minutes: NumberByDevice = NumberByDevice(cpu=20, gpu=60)
    # Its rate is the encoder's. The crops are large, since the encoder sees far.
    training: SelfTrainingSettings = SelfTrainingSettings(
        rate=1e-3,
        scale_and_bias_factor=3,
        batch_size=CountByDevice(cpu=2, gpu=16),
        crop_height=320,
        crop_width=640,
        variety=0.5,
        doubtful_share=0.1,
    )
    decoder_rate: PositiveFloat = 5e-3

    def adapt(self, inputs: TrainingInputs, teacher: TeacherSettings | None, schedule: Schedule) -> SegmentationModel:
        log, rest = self.labelled(inputs, teacher, schedule)
        method = NewNetworkTraining(inputs.student() or inputs.parent_model(), log, self)
        return train(method.optimised_with(self.optimiser), rest, inputs.folder / "training").requires_grad_(True)


class NewNetworkTraining(SelfTraining):
    """With Muon, which takes a new decoder further than AdamW does in the steps that a CPU affords."""

    def __init__(self, model: SegmentationModel, log: LabelledLog, settings: NewNetwork) -> None:
        super().__init__(model, log, settings.training, settings.rare_classes)
        self.recipe = settings
        for layer in self.model.early_layers():
            layer.requires_grad_(False)

    def parameter_groups(self) -> list[dict[str, Any]]:
        settings, groups = self.recipe.training, defaultdict[tuple[float, bool], list[nn.Parameter]](list)
        encoder_rate = settings.transformer_rate if isinstance(self.model, SegFormer) else settings.rate
        for name, weight in self.model.named_parameters():
            if weight.requires_grad:
                rate = encoder_rate if name.startswith(ENCODER) else self.recipe.decoder_rate
                factor = settings.scale_and_bias_factor if weight.ndim == 1 else 1
                groups[rate * factor, suits_muon(name, weight)].append(weight)
        return [
            {"params": members, "lr": rate, "weight_decay": settings.weight_decay, "orthogonal": is_dense}
            for (rate, is_dense), members in groups.items()
        ]
