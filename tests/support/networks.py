"""Real architectures with seeded weights, and the plainest way to run one: the oracle for every engine."""

import cv2
import torch
from torch import nn
from torch.nn import functional

from adapt_core.models.loading import build_model
from export.scenes import drawn_scenes
from panoseg.images.class_ids import CITYSCAPES_CLASSES, WIRE_CLASSES

# One of each family, for each task that it serves.
FAMILIES = [
    ("efficientvit-b0", "panorama"),
    ("segformer-b0", "panorama"),
    ("segformer-b0", "powerline"),
    ("mobilenetv4-s", "panorama"),
    ("wirenet", "powerline"),
    ("wirenet-lite", "powerline"),
    ("wireformer", "powerline"),
    ("wireformer-resnet", "powerline"),
]


def scene(size, task="panorama"):
    """A drawn frame that is not among an export's reference frames."""
    return cv2.flip(next(drawn_scenes(task, size, 1)), 1)


@torch.no_grad()
def seeded_model(architecture, task="panorama", seed=0):
    """Its BatchNorm statistics are real, so that the mask depends on the image and folding them can go wrong."""
    torch.manual_seed(seed)
    model = build_model(architecture, CITYSCAPES_CLASSES if task == "panorama" else WIRE_CLASSES)
    if architecture in ("wirenet-lite", "wireformer"):
        model.classifier.bias.zero_()  # it starts out finding no wires
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
            module.weight.uniform_(0.5, 1)
            module.bias.normal_(0, 0.2)
    model.train()(torch.stack([torch.tensor(rgb) for rgb in drawn_scenes(task, (256, 128), 2)]).permute(0, 3, 1, 2))
    return model.eval()


@torch.no_grad()
def float_result(model, rgb):
    """The mask and confidence, from full-size logits."""
    logits = model(torch.tensor(rgb).permute(2, 0, 1)[None]).logits
    probability, mask = functional.interpolate(logits, rgb.shape[:2], mode="bilinear")[0].softmax(0).max(0)
    return mask.byte().numpy(), (255 * probability).round().byte().numpy()
