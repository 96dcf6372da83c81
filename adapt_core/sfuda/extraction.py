"""Section III-B: all that the source knows of a frame, from its strips (FFP) and its tangent patches (TP)."""

import copy
import zlib
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from adapt_core.models.base import Output, SegmentationModel, resize
from adapt_core.sfuda import equations
from adapt_core.sfuda.projections import STRIPS, TangentProjection, cut_strips, join_strips, turned
from adapt_core.sfuda.settings import Hyperparameters
from adapt_core.sfuda.views import CELL, Views
from adapt_core.training.device import training_device
from adapt_core.training.inference import as_teacher, channels_first
from adapt_core.training.pixelwise import argmax_labels
from adapt_core.training.prototypes import Prototypes, pool_by_label
from panoseg.images.class_ids import UNLABELLED

LABEL_STRIDE = 2  # input pixels per label


def share_on_grid(mask: Tensor, shape: Sequence[int]) -> Tensor:
    """(B, 1, h, w): how much of each cell of (..., h, w) maps the (B, H, W) mask covers."""
    return functional.adaptive_avg_pool2d(mask[:, None].float(), (shape[-2], shape[-1]))


def pseudo_labels(scores: Tensor, usable: Tensor) -> Tensor:
    """Eq. 2, at the size of the (B, H, W) mask."""
    return argmax_labels(scores, usable.shape[1:]).where(usable, UNLABELLED)


def patch_prototypes(logits: Tensor, features: Tensor, usable: Tensor) -> Prototypes:
    """Fig. 4: the (N, K, C) prototypes of N strips or tangent patches."""
    labels = pseudo_labels(logits, share_on_grid(usable, logits.shape)[:, 0] > 0.5)
    return pool_by_label(features, labels, logits.shape[1])


class Extraction:
    """A labeller. `vertical_range` holds the latitudes of a frame's top and bottom, in degrees."""

    def __init__(
        self, source: SegmentationModel, views: Views, vertical_range: tuple[float, float], settings: Hyperparameters
    ) -> None:
        self.source, self.views, self.cuts = as_teacher(copy.deepcopy(source)), views, settings.cuts
        side, (top, bottom) = max(CELL, round(settings.patch_share * views.view_size[0])), vertical_range
        self.tangent = TangentProjection(side, top - bottom, (top + bottom) / 2).to(training_device())
        self.usable = torch.tensor(views.usable[None], device=training_device())
        self.labelled = (
            share_on_grid(self.usable, [count // LABEL_STRIDE for count in views.input_size[::-1]])[:, 0] > 0.5
        )
        self.usable_in_patches = self.tangent.coverage & (
            self.tangent.to_patches(self.usable[None].float())[:, 0] > 0.5
        )

    @torch.no_grad()
    def __call__(self, rgb: np.ndarray) -> dict[str, np.ndarray]:
        image, shown = self.views.image(rgb), self.shown(rgb)
        ffp, rebuilt, strips = self.from_strips(shown, self.turns_of(image))
        tp, patches = self.from_patches(shown[0])
        prototypes, classes = equations.integrate(patches, strips), len(self.source.classes)
        knowledge = {
            "ffp": ffp[0].byte(),  # (H / 2, W / 2)
            "tp": tp[0].byte(),
            "rebuilt": rebuilt[0].half(),  # (C, h, w)
            "prototypes": prototypes.means,
            "present": prototypes.present,
            "area": ffp.flatten().bincount(minlength=classes)[:classes] / ffp.numel(),
        }
        return {"image": image} | {name: values.cpu().numpy() for name, values in knowledge.items()}

    def shown(self, rgb: np.ndarray) -> list[Tensor]:
        """The (1, 3, h, w) panorama of each cut."""
        view = self.views.view(rgb)
        pictures = (self.views.shown(view, cut) for cut in self.cuts)
        return [channels_first(torch.tensor(picture[None], device=training_device())) for picture in pictures]

    def turns_of(self, image: np.ndarray) -> list[float]:
        """Shares of the circle, in whole cells: evenly spaced within one strip, from a start that the frame seeds."""
        cells, count = self.views.view_size[0] // CELL, len(self.cuts)
        first = int(np.random.default_rng(zlib.crc32(image.tobytes())).integers(cells))
        return [(first + index * cells // (STRIPS * count)) / cells for index in range(count)]

    @torch.no_grad()
    def from_strips(self, shown: list[Tensor], turns: list[float]) -> tuple[Tensor, Tensor, Prototypes]:
        """The rebuilt labels of Eq. 7; and of the first cut, the features F' of Eq. 10 and each strip's prototypes."""
        cuts = [self.predict(cut_strips(turned(view, turn))) for view, turn in zip(shown, turns, strict=True)]
        logits = [turned(join_strips(cut.logits), -turn) for cut, turn in zip(cuts, turns, strict=True)]
        probability = torch.stack([resize(one.softmax(1), logits[0].shape[2:]) for one in logits]).mean(0)
        first, turn = cuts[0], turns[0]
        prototypes = patch_prototypes(first.logits, first.features, cut_strips(turned(self.usable, turn)))
        return pseudo_labels(probability, self.labelled), turned(join_strips(first.deep), -turn), prototypes

    @torch.no_grad()
    def from_patches(self, view: Tensor) -> tuple[Tensor, Prototypes]:
        """The tangent patches' labels on the panorama, and each patch's prototypes."""
        tp = self.predict(self.tangent.to_patches(view.float()).where(self.tangent.coverage[:, None], self.source.mean))
        height, width = self.labelled.shape[1:]
        blended, covered = self.tangent.to_panorama(tp.logits.softmax(1), (height // 2, width // 2))
        usable = self.labelled & (functional.interpolate(covered[None, None].float(), (height, width))[0] > 0)
        return pseudo_labels(blended, usable), patch_prototypes(tp.logits, tp.features, self.usable_in_patches)

    def predict(self, patches: Tensor) -> Output:
        """Eq. 1. One patch at a time stays in a CPU's cache."""
        outputs = [self.source(one.contiguous(memory_format=torch.channels_last)) for one in patches.split(1)]
        return Output(*map(torch.cat, zip(*outputs, strict=True)))
