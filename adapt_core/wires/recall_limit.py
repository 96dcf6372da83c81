"""How much of a change to its weights a wire model may keep: a line search against the faint wires that it loses."""

from collections.abc import Sequence

import numpy as np
from pydantic import PositiveInt

from adapt_core.models.base import SegmentationModel, interpolated, resize
from adapt_core.training.inference import as_teacher, logits_of
from adapt_core.training.progress import say
from adapt_core.training.settings import Settings, Share
from adapt_core.wires.faint import FaintWires, faint_pictures
from adapt_core.wires.pseudo_labels import grown

TOLERANCE = 2  # pixels
SEED = 1  # not the gate's, which must see other wires


class RecallLimitSettings(Settings):
    least_kept: Share = 0.96  # of the faint wires that the model found before
    halvings: PositiveInt = 4


def affordable_share(
    start: SegmentationModel,
    end: SegmentationModel,
    most: float,
    frames: Sequence[np.ndarray],
    settings: RecallLimitSettings,
) -> float:
    """The largest share of the way from `start` to `end`, up to `most`, that keeps the wires laid over `frames`.

    Training must never show such wires: a model that is taught to keep them does, and loses real ones all the same.
    """
    pictures = list(faint_pictures(frames, SEED))

    def found_at(share: float) -> np.ndarray:
        model = as_teacher(interpolated(start, end, share))
        return np.concatenate([_found(model, picture) for picture in pictures])

    def is_affordable(share: float) -> bool:
        return bool(found_at(share)[before].sum() >= settings.least_kept * before.sum())

    before = found_at(0)
    if is_affordable(most):
        return most
    low, high = 0.0, most
    for _ in range(settings.halvings):
        middle = (low + high) / 2
        low, high = (middle, high) if is_affordable(middle) else (low, middle)
    say(f"Keeping {low:.0%} of what was learnt: more would lose over {1 - settings.least_kept:.0%} of faint wires")
    return low


def _found(model: SegmentationModel, picture: FaintWires) -> np.ndarray:
    """For each pixel of the wires' centre lines, whether the model marks one near it."""
    logits = resize(logits_of(model, picture.rgb), picture.centres.shape)[0]
    return grown((logits[1] > logits[0]).cpu().numpy(), TOLERANCE)[picture.centres]
