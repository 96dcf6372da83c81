"""Judging a wire model that was taught to drop marks: those are no evidence, and rendered wires stand in for them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from adapt_core.gate.evidence import BaselineMasks, WireScene, near
from adapt_core.gate.vetoes import FEWEST_SIGHTINGS, FEWEST_WIRES
from adapt_core.renderer.conductors import add_span
from panoseg.images.arrays import size_of

Doubted = Callable[[np.ndarray], np.ndarray]  # from a levelled frame to a mask of any size: the marks that may go


def without_doubted(scene: WireScene, doubted: Doubted) -> WireScene:
    marks = cv2.resize(doubted(scene.frame).view(np.uint8), size_of(scene.rgb), interpolation=cv2.INTER_NEAREST)
    return replace(scene, weights=scene.weights * (marks == 0))


def has_wires_to_keep(scenes: Sequence[WireScene], found: Sequence[BaselineMasks]) -> bool:
    areas = np.array([scene.weights[masks.stable == 1].sum() for scene, masks in zip(scenes, found, strict=True)])
    return bool(areas.mean() >= FEWEST_WIRES and (areas >= FEWEST_WIRES).sum() >= FEWEST_SIGHTINGS)


def around_wires(scene: WireScene, label: np.ndarray) -> WireScene:
    """Only the rendered wires count, and not what an earlier model took for wires beside them."""
    return replace(scene, weights=scene.weights * near(scene.reduced(label > 0), 4 * scene.tolerance))


def with_rendered_wires(scene: WireScene, rng: np.random.Generator) -> WireScene:
    frame, label = scene.frame.copy(), np.zeros(scene.frame.shape[:2], np.uint8)
    add_span(rng, frame, label)
    compared = cv2.resize(frame, size_of(scene.rgb), interpolation=cv2.INTER_AREA)
    return around_wires(replace(scene, rgb=compared, detailed=frame), label)
