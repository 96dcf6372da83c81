"""Judging a wire model that was taught to drop marks: those count for nothing."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from adapt_core.gate.evidence import WireScene, near
from panoseg.images.arrays import size_of

Refuted = Callable[[np.ndarray], np.ndarray]  # from a levelled frame to a mask of any size: the marks that may go


def without_refuted(scene: WireScene, refuted: Refuted) -> WireScene:
    marks = cv2.resize(refuted(scene.frame).view(np.uint8), size_of(scene.rgb), interpolation=cv2.INTER_NEAREST)
    return replace(scene, weights=scene.weights * (marks == 0))


def around_wires(scene: WireScene, label: np.ndarray) -> WireScene:
    """Only the rendered wires count, and not what an earlier model took for wires beside them."""
    return replace(scene, weights=scene.weights * near(scene.reduced(label > 0), 4 * scene.tolerance))
