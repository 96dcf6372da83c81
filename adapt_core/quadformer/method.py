"""QuadFormer: self-training on pairs of a labelled source picture and a logged frame that attend to each other."""

import copy
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, cast

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel
from torch.utils.data import default_collate

from adapt_core.models.base import SegmentationModel, interpolated
from adapt_core.models.loading import load_model
from adapt_core.quadformer import equations
from adapt_core.quadformer.network import QuadFormer, check_network, discriminator, is_usable, quadruple
from adapt_core.quadformer.pairs import PairedCrops, PairSettings, soft_label
from adapt_core.quadformer.source_set import SourceSet
from adapt_core.training.device import training_device
from adapt_core.training.inference import as_teacher, channels_first
from adapt_core.training.labelled_log import LabelledLog
from adapt_core.training.labelling import label_in_time
from adapt_core.training.loop import Schedule, train
from adapt_core.training.method import Batch, Method
from adapt_core.training.muon import suits_muon
from adapt_core.training.parts import TeacherSettings, TrainingInputs
from adapt_core.training.pixelwise import argmax_labels, cross_entropy
from adapt_core.training.progress import say
from adapt_core.training.prototypes import Prototypes
from adapt_core.training.settings import (
    CountByDevice,
    LabellingSettings,
    NumberByDevice,
    OptimiserSettings,
    Part,
    PixelsByDevice,
    Share,
)
from adapt_core.wires.method import wire_loss
from adapt_core.wires.recipe import WarmUpSettings, WireMethodSettings, source_domain, warm_up
from panoseg.images.class_ids import UNLABELLED


class QuadFormerSettings(WireMethodSettings):
    default_teacher = "pyramid"

    usual_steps: CountByDevice = CountByDevice(cpu=80, gpu=1000)
    cross_source: bool = True
    cross_target: bool = True
    target_weight: NonNegativeFloat = 1  # beta 1, printed as 0.1
    adversarial_weight: NonNegativeFloat = 0.001  # beta 2, printed as 1
    denoising: bool = True
    pairs: PairSettings = PairSettings(faded=0, with_rendered_wires=0)  # these make a trained model mark too much
    # Taught the source's wires that it misses, a trained model starts to mark every line, on all sites.
    teach_missed_wires: bool = False
    kept_share: Share = 0.5  # of the change to the weights; the rest of the way costs other sites
    segmentation_loss: Literal["warm-up", "cross-entropy"] = "warm-up"  # the paper prints cross-entropy
    prototype_momentum: Part = 0.9999
    network_momentum: Part = 0.999
    class_mean_crops: PositiveInt = 32  # of the log, from which the prototypes start
    weight_decay: NonNegativeFloat = 0.01
    discriminator_rate: PositiveFloat = 1e-4
    attention_rate: PositiveFloat = 1e-3  # for a WireFormer's blocks, which start from nothing
    frozen_encoder: bool = True  # a WireFormer's convolutions up to the blocks, where it would forget real labels
    optimiser: OptimiserSettings = OptimiserSettings(warmup_share=1_500 / equations.PAPER_STEPS, decay_power=1)
    labelling: LabellingSettings = LabellingSettings(steps_per_frame=2)
    # The paper's on a GPU, and what suits a short run on a CPU.
    rate: NumberByDevice = NumberByDevice(cpu=2e-4, gpu=6e-5)
    wireformer_rate: NumberByDevice = NumberByDevice(cpu=6e-4, gpu=6e-5)
    batch_size: CountByDevice = CountByDevice(cpu=2, gpu=8)
    crop: PixelsByDevice = PixelsByDevice(cpu=256, gpu=512)
    source_pictures: CountByDevice = CountByDevice(cpu=400, gpu=7000)
    # A student is warmed up first. It has nothing to forget, so it learns for longer, faster, and in all its layers.
    student_pairs: PairSettings = PairSettings()
    student_steps: CountByDevice = CountByDevice(cpu=2400, gpu=10_000)
    student_rate: NumberByDevice = NumberByDevice(cpu=5e-4, gpu=6e-5)
    warm_up_share: Part = 0.5
    warm_up: WarmUpSettings = WarmUpSettings()

    def usual_schedule(self, inputs: TrainingInputs, teacher: TeacherSettings | None, seed: int) -> Schedule:
        steps = self.student_steps if inputs.student_name else self.usual_steps
        return Schedule(steps.here, self.usual_minutes.here, seed)

    def for_student(self) -> "QuadFormerSettings":
        unguarded = {"frozen_encoder": False, "teach_missed_wires": True, "kept_share": 1.0}
        rates = dict.fromkeys(("rate", "wireformer_rate"), self.student_rate)
        return self.model_copy(update={**unguarded, **rates, "pairs": self.student_pairs})

    def adapt(self, inputs: TrainingInputs, teacher: TeacherSettings | None, schedule: Schedule) -> SegmentationModel:
        assert teacher
        if inputs.labelled:
            say("Warning: QuadFormer does not learn from --labels, which only guide the gate; the default recipe does")
        source = source_domain(inputs.backgrounds, inputs.source, self.source)
        model, settings = inputs.parent_model(), self
        if student := inputs.student():
            check_network(student)
            model = warm_up(student, source, schedule.part(self.warm_up_share), inputs.folder, self.warm_up)
            settings, schedule = self.for_student(), schedule.part(1 - self.warm_up_share)
        elif not is_usable(model):
            say(f"QuadFormer cannot train a {model.architecture}, so it starts from the weights of powerline-starter")
            model = load_model("powerline-starter")
        labeller = partial(soft_label, teacher.build(copy.deepcopy(model), inputs), inputs.body)
        log, schedule = label_in_time(inputs.frames, labeller, schedule, inputs.folder / "labels", self.labelling)
        method = QuadFormerMethod(model, SourceSet(source, self.source_pictures.here), log, settings)
        return train(method, schedule, inputs.folder / "quadformer", "QuadFormer")


PAPER = QuadFormerSettings()
TABLE_5 = {
    "source only": QuadFormerSettings(target_weight=0, adversarial_weight=0, denoising=False),
    "self-training": QuadFormerSettings(adversarial_weight=0, denoising=False),
    "+ adversarial loss": QuadFormerSettings(denoising=False),
    "+ label denoising": PAPER,
}


class QuadFormerMethod(Method):
    """Adapts a network that was warmed up on `source` to `log`, whose frames `soft_label` has labelled."""

    sampler: PairedCrops
    prototypes: Tensor  # (K, C)
    averaged_until: Tensor  # the share of the run that the moving averages have seen

    def __init__(
        self, warm_model: SegmentationModel, source: SourceSet, log: LabelledLog, settings: QuadFormerSettings = PAPER
    ) -> None:
        super().__init__()
        self.settings, self.batch_size = settings, settings.batch_size.here
        self.optimised_with(settings.optimiser)
        self.network = quadruple(warm_model)
        self.start = self.network.folded().requires_grad_(False)
        for layer in self.network.convolutional_encoder:
            self.network.shared.get_submodule(layer).requires_grad_(not settings.frozen_encoder)
        self.sampler = PairedCrops(source, log, settings.crop.here, settings.pairs)
        self.ema = AveragedModel(self.network, multi_avg_fn=self.move_average, use_buffers=True).requires_grad_(False)
        self.ema.n_averaged += 1  # the warm-up's weights count, or the first update would replace them
        self.discriminator = discriminator(len(warm_model.classes))
        start = self.class_means() if settings.denoising else None
        # A class that the warm-up found nowhere has no prototype to measure a distance to.
        self.denoising = start is not None and bool(start.present.all())
        self.register_buffer("prototypes", start and start.means)
        self.register_buffer("averaged_until", torch.zeros((), dtype=torch.float64))
        self.train()

    @property
    def average(self) -> QuadFormer:
        return cast(QuadFormer, self.ema.module)

    @torch.no_grad()
    def class_means(self) -> Prototypes:
        """Eq. 5 for the warm-up model, over crops from all over the log."""
        crops = [self.sampler(np.random.default_rng(seed)) for seed in range(self.settings.class_mean_crops)]
        batch, device = default_collate(crops), training_device()
        features = as_teacher(self.network.folded())(channels_first(batch["plain_target"].to(device))).features
        return Prototypes(*(part.sum(0).cpu() for part in equations.centroids(features, p0(batch).to(device))))

    def train(self, mode: bool = True) -> "QuadFormerMethod":
        super().train(mode)
        self.average.eval()
        self.start.eval()
        if self.network.convolutional_encoder:
            self.network.eval()  # BatchNorm keeps the source's statistics: the log's would add false alarms
        return self

    def parameter_groups(self) -> list[dict[str, Any]]:
        """The paper's AdamW for a SegFormer. A WireFormer's dense kernels go on with Muon, as the starter's did."""
        settings, is_wireformer = self.settings, bool(self.network.convolutional_encoder)
        groups: dict[tuple[bool, float], list[nn.Parameter]] = defaultdict(list)
        usual = settings.wireformer_rate if is_wireformer else settings.rate
        for name, parameter in self.network.named_parameters():
            rate = settings.attention_rate if name.startswith("shared.transformers") else usual.here
            groups[is_wireformer and suits_muon(name.removeprefix("shared."), parameter), rate].append(parameter)
        return [
            *(
                {"params": members, "lr": rate, "weight_decay": settings.weight_decay, "orthogonal": is_dense}
                for (is_dense, rate), members in groups.items()
            ),
            {"params": list(self.discriminator.parameters()), "lr": settings.discriminator_rate, "weight_decay": 0.0},
        ]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Eq. 11, and the discriminator's own loss."""
        settings, label = self.settings, self.source_labels(batch)
        if not (settings.target_weight or settings.adversarial_weight):
            unpaired = torch.arange(0, device=batch["source"].device)
            stages = self.network.encode(channels_first(batch["source"]), unpaired, unpaired)
            return {"source": self.segmentation_loss(self.network.decode(stages)[0], label)}
        stages = encode_pairs(self.network, batch, "target", settings.cross_source, settings.cross_target)
        source, target = self.network.decode(stages)[0].chunk(2)
        terms = {
            "source": self.segmentation_loss(source, label),
            "target": settings.target_weight * self.segmentation_loss(target, self.pseudo_labels(batch)),
        }
        if settings.adversarial_weight:
            source, target = (equations.soft_masks(logits, self.sampler.side) for logits in (source, target))
            terms["adversarial"] = settings.adversarial_weight * equations.adversarial_loss(self.discriminator, target)
            terms["discriminator"] = equations.discriminator_loss(self.discriminator, source, target)
        return terms

    def segmentation_loss(self, logits: Tensor, label: Tensor) -> Tensor:
        if self.settings.segmentation_loss == "cross-entropy":
            return cross_entropy(logits, label)
        return wire_loss(logits, label, self.settings.warm_up)

    @torch.no_grad()
    def source_labels(self, batch: Batch) -> Tensor:
        label = batch["label"]
        if self.settings.teach_missed_wires:
            return label
        found = argmax_labels(self.start(channels_first(batch["source"])).logits, label.shape[1:])
        return label.masked_fill((label == 1) & (found == 0), UNLABELLED)

    @torch.no_grad()
    def pseudo_labels(self, batch: Batch) -> Tensor:
        """The warm-up's labels, corrected by the prototypes, which then move towards this batch."""
        scores = p0(batch)
        if self.denoising:
            stages = encode_pairs(self.average, batch, "plain_target", False, self.settings.cross_target)
            features = self.average.decode([tokens.chunk(2)[1] for tokens in stages])[1].float()
            with torch.autocast(features.device.type, enabled=False):
                seen = equations.centroids(features, scores).merged()
                scores = equations.corrected(scores, features, self.prototypes)
                rate = self.moving_rate(self.settings.prototype_momentum)
                self.prototypes.copy_(equations.moved(self.prototypes, seen, rate))
        found = argmax_labels(scores, scores.shape[2:]) * batch["shapes"]
        return found.where(batch["given"] == 0, batch["given"])

    def moving_rate(self, momentum: float) -> Tensor:
        return equations.moving_rate(momentum, self.share_done - self.averaged_until).float()

    def move_average(self, averages: Sequence[Tensor], latest: Sequence[Tensor], _: Tensor | int) -> None:
        if averages[0].is_floating_point():  # not BatchNorm's counts
            torch._foreach_lerp_(list(averages), list(latest), float(self.moving_rate(self.settings.network_momentum)))

    @torch.no_grad()
    def after_step(self) -> None:
        if self.denoising:
            self.ema.update_parameters(self.network)
        self.averaged_until.fill_(self.share_done)

    def result(self) -> SegmentationModel:
        return interpolated(self.network.folded(), self.start, 1 - self.settings.kept_share)


def p0(batch: Batch) -> Tensor:
    """The warm-up's soft labels for the logged crops, (B, 2, H, W)."""
    wire = batch["wire"] / 255
    return torch.stack([1 - wire, wire], 1)


def encode_pairs(
    network: QuadFormer, batch: Batch, target: str, cross_source: bool, cross_target: bool
) -> list[Tensor]:
    """The stages of the batch's source pictures, followed by those of its images named `target`."""
    images, count = channels_first(torch.cat([batch["source"], batch[target]])), len(batch["source"])
    own = torch.arange(2 * count, device=images.device)
    partners = own.where(batch["self_paired"].repeat(2), own.roll(count))
    crossed = slice(0 if cross_source else count, 2 * count if cross_target else count)
    return network.encode(images, own[crossed], partners[crossed])
