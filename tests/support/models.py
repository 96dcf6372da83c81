"""Networks with random weights."""

import torch
from torch import nn


@torch.no_grad()
def randomised(model, seed=0):
    """Move every bias, scale and statistic off its neutral start, where a wrong port would not show."""
    torch.manual_seed(seed)
    for weight in model.parameters():
        weight += 0.05 * torch.randn_like(weight)
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.running_mean.normal_(0, 0.2)
            module.running_var.uniform_(0.5, 2)
    return model.eval()


def reference_segformer(**settings):
    import transformers

    config = transformers.SegformerConfig(id2label={0: "road", 1: "car", 2: "sky"}, **settings)
    return randomised(transformers.SegformerForSemanticSegmentation(config))
