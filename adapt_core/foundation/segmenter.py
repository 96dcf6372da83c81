"""Any semantic or mask-classification model that `transformers` can load, run on a panorama in tiles."""

import json

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from adapt_core.foundation.features import load_pretrained, model_folder
from adapt_core.models.base import IMAGENET_DEVIATION, IMAGENET_MEAN, resize
from adapt_core.training.device import training_device

STRIDE = 4  # of the result
USUAL_TILE = 512


class PretrainedSegmenter:
    """Some of these networks take only the size that they were trained at, so every tile has it."""

    def __init__(self, name: str) -> None:
        folder = model_folder(name)
        self.network = load_pretrained(folder, "AutoModelForSemanticSegmentation", "AutoModelForUniversalSegmentation")
        labels = self.network.config.id2label or {}
        self.classes: list[str] = [label for _, label in sorted(labels.items())]
        # Their image processors need torchvision, and would resize the tiles.
        path = folder / "preprocessor_config.json"
        processor = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
        is_normalised = processor.get("do_normalize", not processor.get("do_flip_channel_order"))
        self.mean = 255 * np.array(processor.get("image_mean", np.divide(IMAGENET_MEAN, 255)) if is_normalised else 0)
        self.deviation = 255 * np.array(
            processor.get("image_std", np.divide(IMAGENET_DEVIATION, 255)) if is_normalised else 1
        )
        self.channels = [2, 1, 0] if processor.get("do_flip_channel_order") else [0, 1, 2]
        size = getattr(self.network.config, "image_size", None)
        # A SegFormer's is that of its encoder's pretraining.
        self.tile = size if isinstance(size, int) and self.network.config.model_type != "segformer" else USUAL_TILE

    @torch.no_grad()
    def __call__(self, rgb: np.ndarray) -> Tensor:
        """(1, K, H / 4, W / 4) probabilities of its own classes, for a panorama whose sides are multiples of 4."""
        image = torch.tensor(((rgb - self.mean) / self.deviation)[..., self.channels], device=training_device())
        image, cells = image.float().permute(2, 0, 1)[None], self.tile // STRIDE
        rows, columns = image.shape[2] // STRIDE, image.shape[3] // STRIDE
        image = functional.pad(image, (0, 0, 0, max(0, self.tile - image.shape[2])))
        total = image.new_zeros(1, len(self.classes), max(rows, cells), columns)
        ramp = torch.hann_window(cells + 2, periodic=False, device=image.device)[1:-1]
        step = 3 * cells // 4
        for top in sorted({*range(0, rows - cells, step), max(0, rows - cells)}):
            for left in range(0, columns, step):
                pixels = torch.arange(STRIDE * left, STRIDE * left + self.tile, device=image.device) % image.shape[3]
                tile = image[:, :, STRIDE * top : STRIDE * top + self.tile, pixels]
                weighted = resize(self._probabilities(tile), (cells, cells)) * ramp * ramp[:, None]
                total[:, :, top : top + cells].index_add_(3, pixels[::STRIDE][:cells] // STRIDE, weighted)
        return functional.normalize(total[:, :, :rows], p=1, eps=1e-30)

    def _probabilities(self, tile: Tensor) -> Tensor:
        output = self.network(pixel_values=tile)
        if "masks_queries_logits" not in output:
            return output.logits.softmax(1)
        classes = output.class_queries_logits.softmax(2)[..., :-1]  # the last is "no object"
        scores = torch.einsum("bqk,bqhw->bkhw", classes, output.masks_queries_logits.sigmoid())
        return functional.normalize(scores, p=1)
