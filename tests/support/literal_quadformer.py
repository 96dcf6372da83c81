"""QuadFormer as its equations are written: four separate branches, and a decoder on 8C channels at stride 4.

The oracle for adapt_core.quadformer and the peer in benchmarks/step_speed.py.
"""

import torch
from torch.nn import functional


def enlarged(maps, size):
    return functional.interpolate(maps, tuple(size), mode="bilinear")


def attention(block, asking, answering):
    """Eq. 1-4, with the layer norms of the block's equations."""
    layer = block.attention
    reduced = layer.reduce(block.attention_norm(answering))
    q, k, v = (
        linear(tokens).flatten(1, 2).unflatten(2, (layer.heads, -1)).transpose(1, 2)
        for linear, tokens in (
            (layer.query, block.attention_norm(asking)),
            (layer.key, reduced),
            (layer.value, reduced),
        )
    )
    attended = (q @ k.mT / q.shape[-1] ** 0.5).softmax(-1) @ v
    return layer.output(attended.transpose(1, 2).flatten(2)).reshape(asking.shape)


def quadruple_block(block, s, ts, t, st):
    attended = (
        attention(block, s, s) + s,
        attention(block, s, t) + ts,
        attention(block, t, t) + t,
        attention(block, t, s) + st,
    )
    return [block.ffn(block.ffn_norm(stream)) + stream for stream in attended]


def wireformer_logits(network, source, target):
    """For the source and then the target: Wa reads an image's self stream, and Wb its cross stream."""
    model, merge = network.shared, network.shared.merges[0]
    stages, fused = model.convolutional_stages(torch.cat([source, target]).permute(0, 3, 1, 2)), []
    for stage, layer, cross_fusion in zip((3, 2), (merge.reduce, merge.lateral), network.cross_fusions, strict=True):
        s, t = stages[stage].permute(0, 2, 3, 1).chunk(2)
        s, ts, t, st = (x.permute(0, 3, 1, 2) for x in quadruple_block(model.transformers[stage][0], s, s, t, t))
        fused.append(layer.norm(layer.conv(torch.cat([s, t])) + functional.conv2d(torch.cat([ts, st]), cross_fusion)))
    return model.decode(merge.mix(functional.interpolate(fused[0], scale_factor=2) + fused[1]), stages[:2])[0]


def resnet_wireformer_logits(network, source, target):
    """Likewise, with its one block where the two deep stages join."""
    model, mix = network.shared, network.shared.up_16.mix
    stages = model.convolutional_stages(torch.cat([source, target]).permute(0, 3, 1, 2))
    s, t = model.up_16.joined(stages[4], stages[3]).permute(0, 2, 3, 1).chunk(2)
    s, ts, t, st = (x.permute(0, 3, 1, 2) for x in quadruple_block(model.transformers[0], s, s, t, t))
    fused = mix.conv(torch.cat([s, t])) + functional.conv2d(torch.cat([ts, st]), network.cross_fusions[0], padding=1)
    return model.decode(mix.norm(fused).relu(), stages[:3])[0]


def branches(network, source, target):
    """Per stage: the source, target-aware source, target, and source-aware target features."""
    model = network.shared
    s, t = (model.normalise(images.permute(0, 3, 1, 2)).permute(0, 2, 3, 1) for images in (source, target))
    streams, stages = [s, s, t, t], []
    for stage in model.stages:
        streams = [stage.merge(stream) for stream in streams]
        for block in stage.blocks:
            streams = quadruple_block(block, *streams)
        streams = [stage.norm(stream) for stream in streams]
        stages.append(streams)
    return stages


def augmented(network, source, target, self_paired):
    """[phi_s, phi_ts] and [phi_t, phi_st], each (B, 8C, H/4, W/4)."""
    stages, projections = branches(network, source, target), network.shared.decoder.projections
    size = stages[0][0].shape[1:3]
    s, ts, t, st = (
        torch.cat([enlarged(projections[i](stages[i][branch]).permute(0, 3, 1, 2), size) for i in (3, 2, 1, 0)], 1)
        for branch in range(4)
    )
    alone = self_paired[:, None, None, None]
    return torch.cat([s, s.where(alone, ts)], 1), torch.cat([t, t.where(alone, st)], 1)


def decoded(network, representation):
    decoder = network.shared.decoder
    fusion = torch.cat([decoder.fusion.weight, *network.cross_fusions], 1)
    features = decoder.norm(functional.conv2d(representation, fusion[..., None, None])).relu()
    return decoder.classifier(features).float(), features.float()


def eq5(features, probabilities):
    centroids, features = {}, functional.interpolate(features, probabilities.shape[2:])
    for c in range(probabilities.shape[1]):
        own = probabilities.argmax(1) == c
        if own.any():
            weights = probabilities[:, c][own]
            centroids[c] = (features.permute(0, 2, 3, 1)[own] * weights[:, None]).sum(0) / weights.sum()
    return centroids


def corrected(probabilities, features, prototypes):
    distances = torch.stack([(features - prototype[:, None, None]).norm(dim=1) for prototype in prototypes], 1)
    return probabilities * (-enlarged(distances, probabilities.shape[2:])).softmax(1)


def judged(discriminator, masks, as_source):
    verdicts = discriminator(masks).float()
    return functional.binary_cross_entropy_with_logits(verdicts, torch.full_like(verdicts, as_source))


class LiteralQuadFormer:
    """Eq. 11 on the networks of a `QuadFormerMethod`, for crops from 128 pixels."""

    def __init__(self, method, momentum):
        self.method, self.momentum, self.prototypes = method, momentum, method.prototypes.clone()

    @torch.no_grad()
    def pseudo_labels(self, batch):
        average, p0 = self.method.average, torch.stack([255 - batch["wire"], batch["wire"]], 1) / 255
        _, target = augmented(average, batch["source"], batch["plain_target"], batch["self_paired"])
        _, features = decoded(average, target)
        labels = corrected(p0, features, self.prototypes).argmax(1)
        labels[labels == 1] = batch["shapes"][labels == 1].long()
        labels[batch["given"] > 0] = batch["given"][batch["given"] > 0].long()
        for c, centroid in eq5(features, p0).items():
            self.prototypes[c] = self.momentum * self.prototypes[c] + (1 - self.momentum) * centroid
        return labels

    def __call__(self, batch):
        network, discriminator, settings = self.method.network, self.method.discriminator, self.method.settings
        both = torch.cat(augmented(network, batch["source"], batch["target"], batch["self_paired"]))
        source, target = decoded(network, both)[0].chunk(2)
        size = batch["label"].shape[1:]
        discriminator.requires_grad_(False)
        adversarial = judged(discriminator, target.softmax(1), 1)
        discriminator.requires_grad_(True)
        return {
            "source": functional.cross_entropy(enlarged(source, size), batch["label"].long(), ignore_index=255),
            "target": settings.target_weight
            * functional.cross_entropy(enlarged(target, size), self.pseudo_labels(batch), ignore_index=255),
            "adversarial": settings.adversarial_weight * adversarial,
            "discriminator": judged(discriminator, source.softmax(1).detach(), 1)
            + judged(discriminator, target.softmax(1).detach(), 0),
        }
