"""The click probe: a classifier on a foundation model's features, weighed against the source model."""

from typing import NamedTuple

from torch import Tensor

from adapt_core.foundation.probe import Probe, fit_probe
from adapt_core.models.base import resize


class ClickProbe(NamedTuple):
    probe: Probe

    def probabilities(self, features: Tensor, source: Tensor | None = None) -> Tensor:
        """(n, C) and (n, K) to (n, K), or (1, C, h, w) and (1, K, H, W) to (1, K, H, W), or (1, K, h, w) alone."""
        logits = self.probe.logits(features)
        if source is None:
            return logits.softmax(1)
        if logits.ndim == 4:
            logits = resize(logits, source.shape[2:])
        known = self.probe.knows.view(-1, *[1] * (source.ndim - 2))
        kept = source * ~known
        return kept + (1 - kept.sum(1, keepdim=True)) * (logits + 0.5 * (source + 0.01).log()).softmax(1)


def fit_clicks(features: Tensor, labels: Tensor, class_count: int, source: Tensor | None = None) -> ClickProbe:
    """(n, C) `features`, (n,) `labels` and the source's (n, K) probabilities, at n >= 1 clicks."""
    return ClickProbe(fit_probe(features, labels, class_count))
