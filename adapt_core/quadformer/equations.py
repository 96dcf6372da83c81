"""QuadFormer's label correction and adversarial losses, by the paper's numbers. Eq. 9 is plain cross entropy."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from adapt_core.models.base import resize
from adapt_core.training.prototypes import Prototypes, pool

PAPER_STEPS = 80_000
SMALLEST_JUDGED_MAP = 32


def centroids(features: Tensor, soft_labels: Tensor) -> Prototypes:
    """Eq. 5: (B, C, H/4, W/4) features, by the class and the probability that p0, (B, K, H, W), gives each pixel."""
    weights = soft_labels * (soft_labels == soft_labels.amax(1, keepdim=True))
    return pool(features, functional.adaptive_avg_pool2d(weights, (features.shape[2], features.shape[3])))


def moving_rate(momentum: float, share_of_run: Tensor) -> Tensor:
    """1 - lambda of Eq. 6, for a step that is this share of the run: any run forgets as much as the paper's does."""
    return 1 - momentum ** (PAPER_STEPS * share_of_run)


def moved(prototypes: Tensor, batch: Prototypes, rate: Tensor) -> Tensor:
    """Eq. 6, for the (K, C) prototypes of the classes in the batch."""
    return prototypes.lerp(batch.means, (rate * batch.present)[:, None])


def corrected(soft_labels: Tensor, features: Tensor, prototypes: Tensor) -> Tensor:
    """Section 4.4: the logarithm of p0 * softmax(-|f - eta|), but for a term that all classes share."""
    distances = torch.cdist(features.flatten(2).mT, prototypes[None])
    return soft_labels.log() - resize(distances.mT.unflatten(2, features.shape[2:]), soft_labels.shape[2:])


def soft_masks(logits: Tensor, side: int) -> Tensor:
    """M for crops of `side` pixels, as the discriminator sees it: at stride 4."""
    return functional.adaptive_avg_pool2d(logits.float().softmax(1), max(side // 4, SMALLEST_JUDGED_MAP))


def discriminator_loss(discriminator: nn.Module, source: Tensor, target: Tensor) -> Tensor:
    """Eq. 10, negated: D learns to tell the two domains' masks apart, and passes nothing back."""
    on_source, on_target = discriminator(torch.cat([source, target]).detach()).float().chunk(2)
    return -(functional.logsigmoid(on_source).mean() + functional.logsigmoid(-on_target).mean())


def adversarial_loss(discriminator: nn.Module, target: Tensor) -> Tensor:
    """L_adv, in its non-saturating form: target masks should pass for source masks. It does not train D."""
    frozen = {name: weight.detach() for name, weight in discriminator.named_parameters()}
    return -functional.logsigmoid(torch.func.functional_call(discriminator, frozen, target).float()).mean()
