"""The equations of 360SFUDA++ (Zheng et al.), by the paper's numbers. All take fp32, outside autocast."""

import torch
from torch import Tensor

from adapt_core.sfuda.projections import STRIPS
from adapt_core.training.prototypes import Prototypes, summed_over_processes
from panoseg.images.class_ids import UNLABELLED


def assess(erp: Tensor, ffp: Tensor, tp: Tensor, usable: Tensor) -> tuple[Tensor, Tensor]:
    """Fig. 3: the (B, H, W) `erp` labels where all three projections agree, and where they do not."""
    agreed = (erp == ffp) & (erp == tp)
    return erp.where(usable & agreed, UNLABELLED), erp.where(usable & ~agreed, UNLABELLED)


def prototype_error(first: Tensor, second: Tensor, shared: Tensor) -> Tensor:
    """The mean squared difference of (..., K, C) prototypes, over the (..., K) classes that both have."""
    return ((first - second).square().mean(-1) * shared).sum(-1) / shared.sum(-1).clamp(min=1)


def uncertain_loss(confident: Prototypes, uncertain: Prototypes) -> Tensor:
    """Eq. 3, L_un: uncertain pixels move towards the confident ones of their class."""
    return prototype_error(confident.means.detach(), uncertain.means, confident.present & uncertain.present)


def average(members: Prototypes) -> Prototypes:
    """(N, K, C) to (K, C): each class's mean prototype, over the members that have it."""
    return Prototypes(*(part.sum(0) for part in members.with_equal_weights()))


def integrate(*projections: Prototypes) -> Prototypes:
    """Eq. 4 and tau_pf: the mean over each projection's (N, K, C) patches, then over the projections."""
    return average(Prototypes(*map(torch.stack, zip(*map(average, projections), strict=True))))


def global_prototypes(of_panoramas: Prototypes) -> Prototypes:
    """Eq. 5, tau_g, from each panorama's tau_pf: the value at which the running mean ends."""
    return average(of_panoramas)


def source_tuning_loss(strips: Prototypes) -> Tensor:
    """Eq. 6, L_sft: the (4B, K, C) prototypes of a panorama's strips agree, summed over ordered pairs."""
    means, present = strips.means.unflatten(0, (-1, STRIPS)), strips.present.unflatten(0, (-1, STRIPS))
    pairs = prototype_error(means[:, :, None], means[:, None], present[:, :, None] & present[:, None])
    return pairs.sum((1, 2)).mean()


def prototype_adaptation_loss(panoramic: Prototypes, confident: Prototypes) -> Tensor:
    """Eq. 8, L_ppa."""
    return prototype_error(panoramic.means, confident.means, panoramic.present & confident.present)


def statistics_loss(features: Tensor, weights: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    """One line of Eq. 9, L_bns: the moments of (B, C, h, w) features, under (B, 1, h, w) weights, against (C,) ones."""
    offsets, weights = features.movedim(1, -1).flatten(0, 2) - mean, weights.flatten()
    sums = summed_over_processes(torch.stack([weights @ offsets, weights @ offsets.square()]))
    shift, spread = sums / summed_over_processes(weights.sum()).clamp(min=1)
    return shift.square().sum() + (spread - shift.square() - variance).square().sum()


def attention_maps(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Eq. 10 on (B, N, C) features and Eq. 11 on (B, C, N): log M and log M'.

    S is the mean product. Divided by only the root of its length, it saturates and L_cda drowns the other terms.
    """
    similarity = first @ second.mT / first.shape[-1]
    return similarity.log_softmax(-1), similarity.mT.log_softmax(-1)


def dual_attention_loss(erp: Tensor, rebuilt: Tensor) -> Tensor:
    """Eq. 12, L_cda, on (B, C, h, w) features: the rows' mean KL(M, M'), for positions plus for channels."""
    erp, rebuilt = erp.flatten(2), rebuilt.flatten(2)
    maps = attention_maps(erp.mT, rebuilt.mT), attention_maps(erp, rebuilt)
    spatial, channel = ((log_m.exp() * (log_m - log_m_prime)).sum(-1).mean() for log_m, log_m_prime in maps)
    return spatial + channel
