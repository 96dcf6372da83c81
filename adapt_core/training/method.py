"""What the training loop needs from a method."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from torch import Tensor, nn

from adapt_core.models.base import SegmentationModel
from adapt_core.training.settings import OptimiserSettings

TrainingSample = dict[str, np.ndarray]
Batch = dict[str, Tensor]
Sampler = Callable[[np.random.Generator], TrainingSample]
SomeMethod = TypeVar("SomeMethod", bound="Method")


class Method(nn.Module):
    """A training objective. All that must survive a resume is a parameter or a buffer.

    `sampler` runs in worker processes, draws only from the generator it is given, and returns arrays of fixed
    shapes. The loop stacks `batch_size` of them, on the device, and minimises the sum of what `forward` returns.
    """

    model: SegmentationModel
    sampler: Sampler
    batch_size: int
    share_done = 0.0  # of the schedule; the loop sets it before each step
    warmup_share = OptimiserSettings().warmup_share
    least_warmup_steps = 1
    full_rate_steps = math.inf  # of one sample each; a longer stage learns more slowly, so that it goes no further
    decay_power = OptimiserSettings().decay_power
    gradient_norm_limit = OptimiserSettings().gradient_norm_limit

    def optimised_with(self: SomeMethod, settings: OptimiserSettings) -> SomeMethod:
        self.warmup_share, self.decay_power = settings.warmup_share, settings.decay_power
        self.gradient_norm_limit = settings.gradient_norm_limit
        return self

    def parameter_groups(self) -> list[dict[str, Any]]:
        """AdamW groups, each with `params`, `lr` and `weight_decay`. Gradients are clipped group by group.

        A group marked `orthogonal` is trained with Muon.
        """
        raise NotImplementedError

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """The weighted loss terms, by name."""
        raise NotImplementedError

    def after_step(self) -> None:
        """Update running averages."""

    def result(self) -> SegmentationModel:
        """The network to export."""
        return self.model
