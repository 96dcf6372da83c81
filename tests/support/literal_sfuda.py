"""360SFUDA++ as its equations are written: full-size features, one prototype at a time, textbook trigonometry.

The oracle for adapt_core.sfuda and the peer in benchmarks/step_speed.py. A prototype set is a dict by class.
"""

import itertools
import math
from functools import cache

import torch
from torch.nn import functional
from torch.utils.data import default_collate

from export.wrapping import WrapLongitude

CENTRES = [
    (math.radians(-180 + 360 * (index + 0.5) / count), math.radians(latitude))
    for latitude, count in ((-67.5, 3), (-22.5, 6), (22.5, 6), (67.5, 3))
    for index in range(count)
]
REACH = math.tan(math.radians(46.5))


def enlarged(maps, size):
    return functional.interpolate(maps, tuple(size), mode="bilinear")


def centres(count):
    return torch.linspace(-1 + 1 / count, 1 - 1 / count, count, dtype=torch.float64)


@cache
def patch_angles(centre, side):
    """The inverse gnomonic projection: each patch pixel's longitude and latitude."""
    lon0, lat0 = centre
    y, x = torch.meshgrid(-REACH * centres(side), REACH * centres(side), indexing="ij")
    rho = x.hypot(y)
    c = rho.atan()
    latitude = (c.cos() * math.sin(lat0) + y * c.sin() * math.cos(lat0) / rho).asin()
    longitude = lon0 + (x * c.sin()).atan2(rho * math.cos(lat0) * c.cos() - y * math.sin(lat0) * c.sin())
    return (longitude + math.pi) % math.tau - math.pi, latitude


def patch_coverage(centre, fov, side=224):
    return patch_angles(centre, side)[1].abs() <= math.radians(fov / 2)


def useful_centres(fov):
    seen = {centre: int(patch_coverage(centre, fov).sum()) for centre in CENTRES}
    return [centre for centre in CENTRES if seen[centre] >= max(seen.values()) / 2]


def sampled(maps, x, y):
    grid = torch.stack([x, y], -1).to(maps)[None]
    return functional.grid_sample(maps[None], grid, padding_mode="border", align_corners=False)[0]


def tangent_patches(panorama, fov, side):
    thrice = panorama.repeat(1, 1, 3)
    angles = (patch_angles(centre, side) for centre in useful_centres(fov))
    return torch.stack([sampled(thrice, lon / (3 * math.pi), -lat / math.radians(fov / 2)) for lon, lat in angles])


def tangent_to_panorama(patches, size, fov):
    """The gnomonic projection, patch by patch."""
    lat, lon = torch.meshgrid(-math.radians(fov / 2) * centres(size[0]), math.pi * centres(size[1]), indexing="ij")
    total, weights = 0, 0
    for patch, (lon0, lat0) in zip(patches, useful_centres(fov), strict=True):
        cos_c = math.sin(lat0) * lat.sin() + math.cos(lat0) * lat.cos() * (lon - lon0).cos()
        x = lat.cos() * (lon - lon0).sin() / cos_c / REACH
        y = (math.cos(lat0) * lat.sin() - math.sin(lat0) * lat.cos() * (lon - lon0).cos()) / cos_c / REACH
        weight = ((1 - x.abs()) * (1 - y.abs()) * ((cos_c > 0) & (x.abs() < 1) & (y.abs() < 1))).to(patch)
        total, weights = total + weight * sampled(patch, x, -y), weights + weight
    return total / weights


def prototypes(features, labels, n_classes):
    """Masked average pooling over a batch, of features enlarged to the labels' size."""
    features = functional.interpolate(features, labels.shape[1:], mode="nearest")
    masks = torch.stack([labels == k for k in range(n_classes)], 1).float()
    sums, areas = torch.einsum("bkhw,bchw->kc", masks, features), masks.sum((0, 2, 3))
    return {k: sums[k] / areas[k] for k in range(n_classes) if areas[k] > 0}


def each_images_prototypes(features, labels, n_classes):
    return [prototypes(one[None], its[None], n_classes) for one, its in zip(features, labels, strict=True)]


def mean_squared_error(first, second):
    shared = first.keys() & second.keys()
    return sum(functional.mse_loss(first[k], second[k]) for k in shared) / len(shared) if shared else torch.tensor(0.0)


def eq3(confident, uncertain):
    return mean_squared_error({k: prototype.detach() for k, prototype in confident.items()}, uncertain)


def eq4(sets):
    return {k: torch.stack([one[k] for one in sets if k in one]).mean(0) for k in set().union(*sets)}


def eq5(panoramic, counts, new):
    for k, prototype in new.items():
        counts[k] = i = counts.get(k, 0) + 1
        panoramic[k] = prototype.detach() / i + (1 - 1 / i) * panoramic.get(k, 0)


def eq6(strips):
    panoramas = [strips[start : start + 4] for start in range(0, len(strips), 4)]
    pairs = [pair for four in panoramas for pair in itertools.permutations(four, 2)]
    return sum(mean_squared_error(*pair) for pair in pairs) / len(panoramas)


def eq9(features, mean, variance):
    moments = features.mean((0, 2, 3)), features.var((0, 2, 3), correction=0)
    return (moments[0] - mean).norm() ** 2 + (moments[1] - variance).norm() ** 2


def eq12(erp, rebuilt):
    total = 0
    for f, f_prime in zip(erp.flatten(2).mT, rebuilt.flatten(2).mT, strict=True):
        for a, b in ((f, f_prime), (f.T, f_prime.T)):
            log_m, log_m_prime = (a @ b.T / a.shape[1]).log_softmax(1), (b @ a.T / a.shape[1]).log_softmax(1)
            total = total + functional.kl_div(log_m_prime, log_m, reduction="batchmean", log_target=True)
    return total / len(erp)


def rebuilt(strips):
    return torch.stack([torch.cat(list(strips[start : start + 4]), -1) for start in range(0, len(strips), 4)])


def strips_of(views):
    return torch.stack([strip for view in views for strip in view.chunk(4, -1)])


def source_terms(source, views):
    """Eq. 6 and the second line of Eq. 9, unweighted, for a `Learner`."""
    logits, features, _, unnormalised = source(strips_of(views))
    of_strips = each_images_prototypes(features, logits.argmax(1), logits.shape[1])
    return {"sft": eq6(of_strips), "bns": eq9(rebuilt(unnormalised), *source.statistics)}


def unmoved_batch(extraction, frames):
    """What the sampler would give with no turn, mirroring or recolouring, and the frames themselves."""
    return default_collate([extraction(rgb) | {"frame": rgb} for rgb in frames])


class LiteralSfuda:
    """A step of Algorithm 1, in which the source sees every patch afresh, on the networks of an `Adaptation` and an
    `Extraction`. For an `unmoved_batch` of the whole log, with nothing ignored and no class weights."""

    def __init__(self, method, extraction, fov):
        self.target, self.settings, self.extraction, self.fov = method.target, method.settings, extraction, fov

    @torch.no_grad()
    def extracted(self, rgb, size):
        """Labels from strips and from tangent patches, the rebuilt features, and tau_pf."""
        source, side, k = self.extraction.source, self.extraction.tangent.side, len(self.extraction.source.classes)
        views, turns = self.extraction.shown(rgb), self.extraction.turns_of(self.extraction.views.image(rgb))
        cuts, probabilities = [], []
        for view, turn in zip(views, turns, strict=True):
            cuts.append(source(strips_of(view.roll(round(turn * view.shape[3]), 3))))
            scores = rebuilt(cuts[-1].logits.softmax(1))
            probabilities.append(
                enlarged(scores, rebuilt(cuts[0].logits).shape[2:]).roll(-round(turn * scores.shape[3]), 3)
            )
        deep = rebuilt(cuts[0].deep)

        covered = torch.stack([patch_coverage(centre, self.fov, side) for centre in useful_centres(self.fov)])
        covered = covered.to(deep.device)
        tp = source(tangent_patches(views[0][0].float(), self.fov, side).where(covered[:, None], source.mean))
        blended = tangent_to_panorama(tp.logits.softmax(1), (size[0] // 2, size[1] // 2), self.fov)
        seen = functional.interpolate(covered[:, None].float(), tp.logits.shape[2:], mode="area")[:, 0] > 0.5
        of_patches = each_images_prototypes(tp.features, tp.logits.argmax(1).where(seen, 255), k)
        of_strips = each_images_prototypes(cuts[0].features, cuts[0].logits.argmax(1), k)
        return (
            enlarged(sum(probabilities), size).argmax(1),
            enlarged(blended[None], size).argmax(1),
            deep.roll(-round(turns[0] * deep.shape[3]), 3),
            eq4([eq4(of_patches), eq4(of_strips)]),
        )

    def __call__(self, batch):
        size, panoramic, counts = batch["ffp"].shape[1:], {}, {}
        with WrapLongitude():
            logits, features, deep, unnormalised = self.target(batch["image"].permute(0, 3, 1, 2))
        with torch.autocast(logits.device.type, enabled=False):
            *maps, of_frames = zip(*(self.extracted(rgb.cpu().numpy(), size) for rgb in batch["frame"]), strict=True)
            ffp, tp, ffp_deep = map(torch.cat, maps)
            for new in of_frames:
                eq5(panoramic, counts, new)
            scores = enlarged(logits, size)
            erp, k = scores.argmax(1), logits.shape[1]
            agreed = (erp == ffp) & (ffp == tp)
            confident, uncertain = (prototypes(features, erp.where(kept, 255), k) for kept in (agreed, ~agreed))
            return {
                "sup": functional.cross_entropy(scores, ffp),
                "un": self.settings.prototype_weight * eq3(confident, uncertain),
                "ppa": self.settings.prototype_weight * mean_squared_error(panoramic, confident),
                "cda": self.settings.gamma * eq12(deep, enlarged(ffp_deep, deep.shape[2:])),
                "bns": self.settings.bns_weight * eq9(unnormalised, *self.target.statistics),
            }
