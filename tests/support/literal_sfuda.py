"""360SFUDA++ as its equations are written: full-size features, one prototype at a time, textbook trigonometry.

The oracle for adapt_core.sfuda and the peer in benchmarks/step_speed.py. A prototype set is a dict by class.
"""

import itertools
import math
from functools import cache

import torch
from torch.nn import functional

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
def patch_angles(centre):
    """The inverse gnomonic projection: each patch pixel's longitude and latitude."""
    lon0, lat0 = centre
    y, x = torch.meshgrid(-REACH * centres(224), REACH * centres(224), indexing="ij")
    rho = x.hypot(y)
    c = rho.atan()
    latitude = (c.cos() * math.sin(lat0) + y * c.sin() * math.cos(lat0) / rho).asin()
    longitude = lon0 + (x * c.sin()).atan2(rho * math.cos(lat0) * c.cos() - y * math.sin(lat0) * c.sin())
    return (longitude + math.pi) % math.tau - math.pi, latitude


def patch_coverage(centre, fov):
    return patch_angles(centre)[1].abs() <= math.radians(fov / 2)


def useful_centres(fov):
    seen = {centre: int(patch_coverage(centre, fov).sum()) for centre in CENTRES}
    return [centre for centre in CENTRES if seen[centre] >= max(seen.values()) / 2]


def sampled(maps, x, y):
    grid = torch.stack([x, y], -1).to(maps)[None]
    return functional.grid_sample(maps[None], grid, padding_mode="border", align_corners=False)[0]


def tangent_patches(panorama, fov):
    thrice = panorama.repeat(1, 1, 3)
    angles = map(patch_angles, useful_centres(fov))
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


def outputs(model, images):
    seen = []
    with model.last_batch_norm.register_forward_hook(lambda _, inputs, __: seen.append(inputs[0])):
        return [maps.float() for maps in (*model(images.contiguous(memory_format=torch.channels_last)), *seen)]


class LiteralSfuda:
    """Algorithm 1 on the networks of an untrained `Sfuda`, for inputs up to 1024 wide with nothing ignored."""

    def __init__(self, method, fov):
        self.target, self.source, self.fov = method.model, method.source, fov
        norm = self.source.last_batch_norm
        self.statistics = norm.running_mean.clone(), norm.running_var.clone()
        self.panoramic, self.counts = {}, {}

    def __call__(self, batch):
        images, views = (batch[name].permute(0, 3, 1, 2).float() for name in ("image", "view"))
        (height, width), k = images.shape[2:], len(self.source.classes)
        coverage = [patch_coverage(centre, self.fov) for centre in useful_centres(self.fov)]
        covered = torch.stack(coverage * len(images)).to(images.device)
        patches = torch.cat([tangent_patches(image, self.fov) for image in images])
        strips = torch.stack([strip for view in views for strip in view.chunk(4, -1)])
        logits, features, deep, unnormalised = outputs(self.target, images)
        ffp_logits, ffp_features, ffp_deep, ffp_unnormalised = outputs(self.source, strips)
        with torch.no_grad():
            tp_logits, tp_features, _, _ = outputs(self.source, patches.where(covered[:, None], self.source.mean))

        with torch.autocast(images.device.type, enabled=False):
            scores = enlarged(logits, (height, width))
            strip_labels = enlarged(ffp_logits.detach(), (height, width // 4)).argmax(1)
            patch_labels = enlarged(tp_logits, (224, 224)).argmax(1).where(covered, 255)
            by_image = tp_logits.softmax(1).chunk(len(images))
            blended = torch.stack([tangent_to_panorama(own, logits.shape[2:], self.fov) for own in by_image])
            erp, ffp, tp = scores.argmax(1), rebuilt(strip_labels), enlarged(blended, (height, width)).argmax(1)
            agreed = (erp == ffp) & (ffp == tp)
            confident, uncertain = (prototypes(features, erp.where(kept, 255), k) for kept in (agreed, ~agreed))
            of_strips = each_images_prototypes(ffp_features, strip_labels, k)
            of_patches = each_images_prototypes(tp_features, patch_labels, k)
            eq5(self.panoramic, self.counts, eq4([eq4(of_patches), eq4(of_strips)]))
            return {
                "sup": functional.cross_entropy(scores, ffp),
                "un": eq3(confident, uncertain),
                "ppa": mean_squared_error(self.panoramic, confident),
                "sft": eq6(of_strips),
                "cda": 0.1 * eq12(deep, enlarged(rebuilt(ffp_deep.detach()), deep.shape[2:])),
                "bns": eq9(unnormalised, *self.statistics) + eq9(rebuilt(ffp_unnormalised), *self.statistics),
            }
