"""QuadFormer's label correction and adversarial losses, by the paper's numbers. Eq. 9 is plain cross entropy."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from adapt_core.models.base import resize
from adapt_core.training.prototypes import Prototypes, pool

PAPER_STEPS = 80_000
SMALLEST_JUDGED_MAP = 32


def centroids(features: Tensor, warm_logits: Tensor) -> Prototypes:
    """Eq. 5: (B, C, h, w) features, by the class and the probability that the warm-up model gave each place."""
    probabilities = warm_logits.softmax(1)
    return pool(features, probabilities * (probabilities == probabilities.amax(1, keepdim=True)))


def moving_rate(momentum: float, share_of_run: Tensor) -> Tensor:
    """1 - lambda of Eq. 6, for a step that is this share of the run: any run forgets as much as the paper's does."""
    return 1 - momentum ** (PAPER_STEPS * share_of_run)


def moved(prototypes: Tensor, batch: Prototypes, rate: Tensor) -> Tensor:
    """Eq. 6, for the (K, C) prototypes of the classes in the batch."""
    return prototypes.lerp(batch.means, (rate * batch.present)[:, None])


def corrected(warm_logits: Tensor, features: Tensor, prototypes: Tensor) -> Tensor:
    """Section 4.4: the logarithm of p0 * softmax(-|f - eta|), but for a term that all classes share."""
    distances = torch.cdist(features.flatten(2).mT, prototypes[None])
    return warm_logits - distances.mT.reshape(warm_logits.shape)


def soft_masks(logits: Tensor) -> Tensor:
    """M, as the discriminator sees it."""
    return resize(logits.float(), [max(side, SMALLEST_JUDGED_MAP) for side in logits.shape[2:]]).softmax(1)


def discriminator_loss(discriminator: nn.Module, source: Tensor, target: Tensor) -> Tensor:
    """Eq. 10, negated: D learns to tell the two domains' masks apart, and passes nothing back."""
    on_source, on_target = discriminator(torch.cat([source, target]).detach()).float().chunk(2)
    return -(functional.logsigmoid(on_source).mean() + functional.logsigmoid(-on_target).mean())


def adversarial_loss(discriminator: nn.Module, target: Tensor) -> Tensor:
    """L_adv, in its non-saturating form: target masks should pass for source masks. It does not train D."""
    frozen = {name: weight.detach() for name, weight in discriminator.named_parameters()}
    return -functional.logsigmoid(torch.func.functional_call(discriminator, frozen, target).float()).mean()
