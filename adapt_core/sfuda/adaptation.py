"""Section III-C: the target learns, on whole panoramas (ERP), what was extracted from the source."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from adapt_core.data.augment import recolour
from adapt_core.models.base import SegmentationModel, resize
from adapt_core.sfuda import equations
from adapt_core.sfuda.extraction import share_on_grid
from adapt_core.sfuda.learner import Learner, Prediction, WhitenedLearner, learner_of
from adapt_core.sfuda.settings import ALL, Hyperparameters
from adapt_core.training.inference import channels_first
from adapt_core.training.labelled_log import LabelledLog
from adapt_core.training.method import Batch, Method, TrainingSample
from adapt_core.training.pixelwise import argmax_labels, cross_entropy
from adapt_core.training.prototypes import Prototypes, pool_by_label
from export.wrapping import WrapLongitude
from panoseg.images.class_ids import UNLABELLED


@dataclass(frozen=True)
class TurnedPanoramas:
    """A frame and what is known of it, turned, and half the time mirrored."""

    log: LabelledLog
    recolouring: float

    def __call__(self, rng: np.random.Generator) -> TrainingSample:
        frame = int(rng.integers(len(self.log)))
        image, ffp, tp, rebuilt = (self.log.read(frame, name) for name in ("image", "ffp", "tp", "rebuilt"))
        turn, is_mirrored = rng.integers(tp.shape[1]) / tp.shape[1], rng.random() < 0.5

        def moved(maps: np.ndarray, axis: int) -> np.ndarray:
            maps = np.roll(maps, round(turn * maps.shape[axis]), axis)
            return np.flip(maps, axis).copy() if is_mirrored else maps

        image = recolour(rng, moved(image, 1), self.recolouring)
        return {"image": image, "ffp": moved(ffp, 1), "tp": moved(tp, 1), "rebuilt": moved(rebuilt, 2)}


class Adaptation(Method):
    """The target starts as a copy of `start`, which has the source's features unless it `is_student`."""

    panoramic_sums: Tensor  # (K, C)
    panoramic_counts: Tensor  # (K,)
    class_weights: Tensor  # (K,)

    def __init__(
        self,
        start: SegmentationModel,
        log: LabelledLog,
        settings: Hyperparameters,
        steps: int | None = None,
        is_student: bool = False,
    ) -> None:
        super().__init__()
        self.settings, self.losses, self.rate = settings, frozenset(settings.losses), settings.target_rate(steps)
        self.sampler, self.batch_size = TurnedPanoramas(log, settings.recolouring), settings.batch_size.here

        def of_each_frame(name: str) -> Tensor:
            return torch.tensor(np.stack([log.read(frame, name) for frame in range(len(log))])).float()

        panoramic = equations.global_prototypes(Prototypes(of_each_frame("prototypes"), of_each_frame("present")))
        self.register_buffer("panoramic_sums", panoramic.sums)
        self.register_buffer("panoramic_counts", panoramic.weights)
        self.register_buffer("class_weights", balanced_weights(of_each_frame("area").mean(0), settings))

        samples = [self.sampler(np.random.default_rng(seed)) for seed in range(settings.recalibration_frames)]
        images = channels_first(torch.tensor(np.stack([sample["image"] for sample in samples])))
        self.target = Learner(start) if is_student else learner_of(start, images, live_statistics=True)
        if isinstance(self.target, WhitenedLearner):
            self.full_rate_steps = settings.full_rate_steps
        self.to_source_features: nn.Module = nn.Identity()
        self.to_source_deep: nn.Module = nn.Identity()
        if is_student:  # another network has another feature space, so it learns a linear map into the source's
            with torch.no_grad():
                own = self.target.eval()(torch.zeros(1, 3, 32, 32))
            self.to_source_features = nn.Conv2d(own.features.shape[1], panoramic.sums.shape[1], 1)
            self.to_source_deep = nn.Conv2d(own.deep.shape[1], len(samples[0]["rebuilt"]), 1)
        self.train()

    def parameter_groups(self) -> list[dict[str, Any]]:
        rate, pull = self.settings.whitened_rate, self.settings.whitened_pull
        ordinary = {"lr": self.rate, "weight_decay": self.settings.weight_decay}
        groups = self.target.parameter_groups(ordinary, whitened={"lr": rate, "weight_decay": pull / rate})
        maps = [*self.to_source_features.parameters(), *self.to_source_deep.parameters()]
        return [*groups, {"params": maps, **ordinary}] if maps else groups

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Eq. 13, whose L_sup is Eq. 7."""
        with WrapLongitude():
            erp = self.target(channels_first(batch["image"]))
        ffp, tp = batch["ffp"].long(), batch["tp"].long()
        with torch.autocast(ffp.device.type, enabled=False):
            terms = {"sup": cross_entropy(erp.logits, ffp, self.class_weights)}
            if self.losses & {"un", "ppa"}:
                terms |= self.prototype_terms(erp, ffp, tp)
            if self.losses & {"cda", "bns"}:
                terms |= self.feature_terms(erp, batch["rebuilt"].float(), ffp != UNLABELLED)
        return {name: terms[name] for name in ALL if name in self.losses and name in terms}

    def prototype_terms(self, erp: Prediction, ffp: Tensor, tp: Tensor) -> dict[str, Tensor]:
        """RP2AM."""
        features, classes = self.to_source_features(erp.features), erp.logits.shape[1]
        assessed = equations.assess(argmax_labels(erp.logits, ffp.shape[1:]), ffp, tp, usable=tp != UNLABELLED)
        confident, uncertain = (pool_by_label(features, labels, classes).merged() for labels in assessed)
        panoramic = Prototypes(self.panoramic_sums, self.panoramic_counts)
        return {
            "un": self.settings.prototype_weight * equations.uncertain_loss(confident, uncertain),
            "ppa": self.settings.prototype_weight * equations.prototype_adaptation_loss(panoramic, confident),
        }

    def feature_terms(self, erp: Prediction, rebuilt: Tensor, usable: Tensor) -> dict[str, Tensor]:
        """CDAM, with the first line of Eq. 9."""
        weights, share = share_on_grid(usable, erp.unnormalised.shape), share_on_grid(usable, erp.deep.shape)
        statistics = equations.statistics_loss(erp.unnormalised, weights, *self.target.statistics)
        deep, rebuilt = self.to_source_deep(erp.deep), resize(rebuilt, erp.deep.shape[2:])
        attention = equations.dual_attention_loss(deep * share, rebuilt * share)
        return {"bns": self.settings.bns_weight * statistics, "cda": self.settings.gamma * attention}

    def result(self) -> SegmentationModel:
        return self.target.result()


def balanced_weights(areas: Tensor, settings: Hyperparameters) -> Tensor:
    """A weight for each class, such that the labelled pixels' mean weight is 1."""
    weights = (areas + settings.smallest_area) ** -settings.balance
    return weights * (areas.sum() / (weights * areas).sum()).nan_to_num(1)
