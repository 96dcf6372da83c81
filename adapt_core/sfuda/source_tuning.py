"""Section III-B4: fine-tuning the source on its own strips.

No term that trains the source depends on the target. So the source learns first, and then sees each frame only once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from adapt_core.models.base import SegmentationModel
from adapt_core.sfuda import equations
from adapt_core.sfuda.extraction import patch_prototypes, share_on_grid
from adapt_core.sfuda.learner import learner_of
from adapt_core.sfuda.projections import cut_strips
from adapt_core.sfuda.settings import Cut, Hyperparameters
from adapt_core.sfuda.views import Views
from adapt_core.training.inference import channels_first
from adapt_core.training.method import Batch, Method, TrainingSample

SOURCE_LOSSES = frozenset({"sft", "bns"})


@dataclass(frozen=True)
class TurnedViews:
    frames: Sequence[np.ndarray]
    views: Views
    cut: Cut

    def __call__(self, rng: np.random.Generator) -> TrainingSample:
        view = self.views.view(self.frames[int(rng.integers(len(self.frames)))])
        view, yaw = self.views.shown(view, self.cut), rng.integers(view.shape[1])
        return {"view": np.roll(view, yaw, axis=1), "usable": np.roll(self.views.usable, yaw, axis=1)}


class SourceTuning(Method):
    def __init__(
        self, source: SegmentationModel, frames: Sequence[np.ndarray], views: Views, settings: Hyperparameters
    ) -> None:
        super().__init__()
        self.settings, self.sampler, self.batch_size = settings, TurnedViews(frames, views, settings.cuts[0]), 1
        view = channels_first(torch.tensor(self.sampler(np.random.default_rng(0))["view"][None]))
        self.source = learner_of(source, cut_strips(view), live_statistics=False).eval()
        self.starts = [weight.detach().clone() for weight in self.source.network.parameters()]

    def train(self, mode: bool = True) -> "SourceTuning":
        return super().train(False)

    def parameter_groups(self) -> list[dict[str, Any]]:
        rates = self.settings.source_rate, self.settings.whitened_source_rate
        return self.source.parameter_groups(*({"lr": rate, "weight_decay": 0.0} for rate in rates))

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Eq. 6, and the second line of Eq. 9."""
        ffp, usable = self.source(cut_strips(channels_first(batch["view"]))), cut_strips(batch["usable"])
        with torch.autocast(usable.device.type, enabled=False):
            weights = share_on_grid(usable, ffp.unnormalised.shape)
            statistics = equations.statistics_loss(ffp.unnormalised, weights, *self.source.statistics)
            terms = {
                "sft": equations.source_tuning_loss(patch_prototypes(ffp.logits, ffp.features, usable)),
                "bns": self.settings.bns_weight * statistics,
            }
        return {name: term for name, term in terms.items() if name in self.settings.losses}

    @torch.no_grad()
    def after_step(self) -> None:
        for weight, start in zip(self.source.network.parameters(), self.starts, strict=True):
            weight.lerp_(start.to(weight.device), self.settings.source_pull)

    def result(self) -> SegmentationModel:
        return self.source.result()
