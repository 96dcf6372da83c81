"""A linear probe: multinomial logistic regression on frozen features."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

ABSENT_LOGIT = -1e4


class Probe(NamedTuple):
    weight: Tensor  # (K, C), for features as they come
    bias: Tensor  # (K,)

    @property
    def knows(self) -> Tensor:
        """(K,) whether it had examples of each class. It never answers with another."""
        return self.bias > ABSENT_LOGIT

    def logits(self, features: Tensor) -> Tensor:
        """(n, C) to (n, K), or (1, C, h, w) to (1, K, h, w)."""
        return functional.linear(features.movedim(1, -1), self.weight, self.bias).movedim(-1, 1)


def fit_probe(
    features: Tensor,
    labels: Tensor,
    class_count: int,
    weights: Tensor | None = None,
    l2: float = 0.005,
    iterations: int = 40,
) -> Probe:
    """(n, C) `features`, (n,) `labels`, and each example's share of the loss. `l2` acts on standardised features."""
    present, targets = labels.unique(return_inverse=True)
    weights = features.new_ones(len(labels)) if weights is None else weights
    weights = weights / weights.sum()
    mean, deviation = standardisation(features)
    standardised = (features - mean) / deviation
    weight = features.new_zeros(len(present), features.shape[1], requires_grad=True)
    bias = features.new_zeros(len(present), requires_grad=True)

    def loss() -> Tensor:
        errors = functional.cross_entropy(functional.linear(standardised, weight, bias), targets, reduction="none")
        return errors @ weights + l2 * weight.square().sum()

    minimise(loss, [weight, bias], iterations)
    probe = Probe(features.new_zeros(class_count, features.shape[1]), features.new_full((class_count,), ABSENT_LOGIT))
    probe.weight[present] = weight.detach() / deviation
    probe.bias[present] = bias.detach() - probe.weight[present] @ mean
    return probe


def standardisation(features: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's mean and deviation. Few examples say little about a spread, so each gets some of the others'."""
    deviation = features.std(0, correction=0)
    return features.mean(0), deviation + 0.1 * deviation.mean() + 1e-6


def minimise(loss: Callable[[], Tensor], parameters: list[Tensor], iterations: int) -> None:
    optimiser = torch.optim.LBFGS(parameters, max_iter=iterations, history_size=10, line_search_fn="strong_wolfe")

    def with_gradients() -> Tensor:
        optimiser.zero_grad()
        (total := loss()).backward()
        return total

    optimiser.step(with_gradients)
