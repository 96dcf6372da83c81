"""The click probe: kernel ridge regression on a foundation model's features, weighed against the source model.

Its answer for each click from all the others has a closed form. That leave-one-out answer sets the two weights, and
shows which clicks are likely mistakes. A class that nobody clicked keeps the source's answer, except at what looks
like a click on which the source gave it wrongly.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from adapt_core.models.base import resize

SHARPNESS = 3  # of the kernel, exp(SHARPNESS * (cosine - 1))
NOISE = 0.5  # the ridge of a click that is trusted
WRONG_SHARE = 0.05  # of clicks, as assumed beforehand
SOURCE_FLOOR = 0.01  # of a probability, so that the probe can overrule a source that is sure
NEW_CLASS_SHARE = 0.25  # the source's probability for a class that it lacks, beside that of its best guess
# The weights are searched up to twice these, and few clicks leave them near these.
USUAL_PROBE_WEIGHT, USUAL_SOURCE_WEIGHT, WEIGHT_STEPS, WEIGHT_PRIOR = 8, 0.75, 17, 1
# Where a place is this much like the clicks that contradict the unclicked classes, they begin to yield, and are gone.
YIELD_FROM, YIELD_AT = 0.02, 0.15
NARROWING = 3  # the kernel's power for that: with no clicks to bound it, a wide one would spread over everything
ROWS_AT_ONCE = 8192


class ClickProbe(NamedTuple):
    clicks: Tensor  # (n, C) unit vectors
    coefficients: Tensor  # (n, k), for the k clicked classes
    contradictions: Tensor  # (n,) coefficients, for how wrongly the source gives the other classes
    clicked: Tensor  # (k,) class indices
    is_new: Tensor  # (k,) whether the source lacks the class
    class_count: int
    probe_weight: float
    source_weight: float

    def probabilities(self, features: Tensor, source: Tensor | None = None, shape: tuple[int, ...] = ()) -> Tensor:
        """(n, C) features and the source's (n, K) probabilities to (n, K), or maps to (1, K, H, W).

        That is the size of the source's map; with none, `shape`, or else the size of the features.
        """
        scores = self._scores(features)
        if features.ndim == 4:
            scores = resize(scores, (shape or scores.shape[2:]) if source is None else source.shape[2:])
        logits, contradiction = self.probe_weight * scores[:, :-1], scores[:, -1:]
        if source is None:
            everything = logits.new_zeros(len(logits), self.class_count, *logits.shape[2:])
            return everything.index_copy(1, self.clicked, logits.softmax(1))
        logits += self.source_weight * _source_logits(source[:, self.clicked], self.is_new)
        kept = source.index_fill(1, self.clicked, 0) * ((YIELD_AT - contradiction) / (YIELD_AT - YIELD_FROM)).clamp(
            0, 1
        )
        return kept.index_copy(1, self.clicked, (1 - kept.sum(1, keepdim=True)).clamp(min=0) * logits.softmax(1))

    def _scores(self, features: Tensor) -> Tensor:
        rows = features.movedim(1, -1)
        scores = []
        for part in rows.flatten(0, -2).split(ROWS_AT_ONCE):
            kernel = _kernel(functional.normalize(part), self.clicks)
            scores.append(torch.column_stack([kernel @ self.coefficients, kernel**NARROWING @ self.contradictions]))
        return torch.cat(scores).view(*rows.shape[:-1], -1).movedim(-1, 1)


def fit_clicks(features: Tensor, labels: Tensor, class_count: int, source: Tensor | None = None) -> ClickProbe:
    """(n, C) `features`, (n,) `labels` and the source's (n, K) probabilities, at n >= 1 clicks."""
    clicks, (clicked, targets) = functional.normalize(features), labels.unique(return_inverse=True)
    goals = functional.one_hot(targets).float()
    goals -= goals.mean(0)  # so that a class gains nothing from being clicked often
    said = torch.zeros_like(goals) if source is None else source[:, clicked]
    is_new, gram = said.sum(0) == 0, _kernel(clicks, clicks)
    source_logits, noise = _source_logits(said, is_new), torch.full_like(gram[0], NOISE)
    for _ in range(2):  # the second time, with less trust in the likely mistakes
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram + noise.diag()))
        left_out = goals - inverse @ goals / inverse.diag()[:, None]
        probe_weight, source_weight, wrong = _weighed(left_out, source_logits, targets)
        noise = NOISE + wrong / (1 + WRONG_SHARE - wrong)
    unclicked = torch.zeros_like(noise) if source is None else source.sum(1) - said.sum(1)
    is_contradicted = (unclicked > 0.5).float()
    contradictions = torch.linalg.solve(
        gram**NARROWING + NOISE * torch.eye(len(gram), device=gram.device), is_contradicted
    )
    probe_weight = USUAL_PROBE_WEIGHT if source is None else probe_weight
    return ClickProbe(
        clicks, inverse @ goals, contradictions, clicked, is_new, class_count, probe_weight, source_weight
    )


def _kernel(one: Tensor, other: Tensor) -> Tensor:
    return (one @ other.T).sub_(1).mul_(SHARPNESS).exp_()


def _source_logits(said: Tensor, is_new: Tensor) -> Tensor:
    is_new = is_new.view(-1, *[1] * (said.ndim - 2))
    return (torch.where(is_new, NEW_CLASS_SHARE * said.amax(1, keepdim=True), said) + SOURCE_FLOOR).log()


def _weighed(left_out: Tensor, source_logits: Tensor, targets: Tensor) -> tuple[float, float, Tensor]:
    """The weights of the probe and the source that predict the clicks best, and each click's chance of being wrong."""
    steps = torch.linspace(0, 2, WEIGHT_STEPS, device=targets.device)
    factors = torch.cartesian_prod(steps[1:], steps)
    weights = factors * factors.new_tensor([USUAL_PROBE_WEIGHT, USUAL_SOURCE_WEIGHT])
    predicted = (torch.stack([left_out.T, source_logits.T], 2) @ weights.T).softmax(0)  # (k, n, pairs of weights)
    by_mistake = WRONG_SHARE / max(1, len(predicted) - 1)
    likelihood = by_mistake + (1 - WRONG_SHARE) * predicted[targets, range(len(targets))]
    best = (likelihood.log().sum(0) - WEIGHT_PRIOR * (factors - 1).square().sum(1)).argmax()
    return float(weights[best, 0]), float(weights[best, 1]), by_mistake / likelihood[:, best]
