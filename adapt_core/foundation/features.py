"""DINOv2's patch features for a whole frame."""

import math
import os
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor
from torch.nn import functional

from adapt_core.foundation.cache import cached, entry_for, weights_identity
from adapt_core.models import hub
from adapt_core.models.base import IMAGENET_DEVIATION, IMAGENET_MEAN
from adapt_core.training.device import has_fast_bfloat16, training_device
from adapt_core.training.settings import Settings
from panoseg.errors import PanosegError
from panoseg.images.arrays import Size, size_of

if TYPE_CHECKING:
    from transformers import PreTrainedModel

DEFAULT_MODEL = "facebook/dinov2-small"


class FoundationUnavailable(PanosegError):
    """The model is neither on this machine nor within reach."""


class FeatureSettings(Settings):
    # A DINOv2 model: a Hugging Face name or a folder.
    model: str = Field(default_factory=lambda: os.environ.get("PANOSEG_FOUNDATION_MODEL") or DEFAULT_MODEL)
    most_patches: PositiveInt = 7200  # of a frame; a larger frame is reduced
    # Attention costs the square of the patches that it sees at once, so a frame is seen in vertical strips.
    strip_patches: PositiveInt = 24
    overlap_patches: NonNegativeInt = 2


class PatchFeatures:
    """From a uint8 RGB frame to (1, C, h, w) features that span it. With `wraps`, the frame's sides join."""

    def __init__(self, settings: FeatureSettings, wraps: bool) -> None:
        self.settings, self.wraps = settings, wraps
        self.network = load_backbone(settings.model)
        self.patch: int = self.network.config.patch_size
        self.identity = f"features 1 {weights_identity(self.network)} {settings.model_dump_json()} {wraps}"

    def __call__(self, rgb: np.ndarray) -> Tensor:
        features = cached(self.identity, rgb, self._computed)
        return torch.from_numpy(features).to(training_device()).float().permute(2, 0, 1)[None]

    def is_cached(self, rgb: np.ndarray) -> bool:
        return entry_for(self.identity, rgb).exists()

    def grid(self, frame_size: Size) -> Size:
        """Patches across and down."""
        width, height = frame_size
        cell = max(self.patch, math.sqrt(width * height / self.settings.most_patches))
        return max(1, round(width / cell)), max(1, round(height / cell))

    @torch.no_grad()
    def _computed(self, rgb: np.ndarray) -> np.ndarray:
        """(h, w, C) float16."""
        (columns, rows), patch, overlap = self.grid(size_of(rgb)), self.patch, self.settings.overlap_patches
        small = cv2.resize(rgb, (columns * patch, rows * patch), interpolation=cv2.INTER_AREA)
        image = torch.tensor((small - IMAGENET_MEAN) / IMAGENET_DEVIATION, device=training_device()).float()
        cuts = np.linspace(0, columns, math.ceil(columns / self.settings.strip_patches) + 1).round().astype(int)
        strips = []
        for left, right in pairwise(cuts):
            first, end = left - overlap, right + overlap
            if not self.wraps:
                first, end = max(0, first), min(columns, end)
            strip = image[:, torch.arange(first * patch, end * patch) % (columns * patch)].permute(2, 0, 1)
            with torch.autocast(image.device.type, torch.bfloat16, enabled=has_fast_bfloat16()):
                tokens = self.network(pixel_values=strip[None]).last_hidden_state[0]
            patches = tokens[-rows * (end - first) :].view(rows, end - first, -1)  # after the class and register tokens
            strips.append(patches[:, left - first : right - first])
        return torch.cat(strips, 1).half().cpu().numpy()


def load_backbone(name: str) -> "PreTrainedModel":
    try:
        network = load_pretrained(model_folder(name), "AutoModel")
    except FoundationUnavailable as error:
        raise FoundationUnavailable(f"{error} in PANOSEG_FOUNDATION_MODEL") from error
    if not network.config.model_type.startswith("dinov2"):
        raise PanosegError(f"{name} is a {network.config.model_type} model; the features need a DINOv2 model")
    return network


def load_pretrained(folder: Path, *loaders: str) -> "PreTrainedModel":
    """With the first of these `transformers` classes that takes it. No code from the folder is run."""
    import transformers  # takes seconds, which a run without the model need not spend

    transformers.utils.logging.disable_progress_bar()
    for loader in loaders:
        try:
            network = getattr(transformers, loader).from_pretrained(folder, trust_remote_code=False)
        except (OSError, ValueError) as error:
            cause = str(error).splitlines()[0]
        else:
            return network.to(training_device()).eval()
    raise PanosegError(f"{folder} holds no model of the kind needed that transformers can load: {cause}")


def model_folder(name: str) -> Path:
    """Of a `transformers` model, which is downloaded if need be."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    try:
        return hub.download(name).parent
    except PanosegError as error:
        raise FoundationUnavailable(str(error)) from error


def sample(features: Tensor, points: Tensor) -> Tensor:
    """(n, C) from a (1, C, h, w) map, at (n, 2) points: x and y as shares of the frame's width and height."""
    grid = (2 * points.to(features) - 1)[None, None]
    return functional.grid_sample(features, grid, padding_mode="border", align_corners=False)[0, :, 0].T
