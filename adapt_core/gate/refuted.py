"""Judging a wire model that was taught to drop marks: those count for nothing, and faint wires must stay."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from adapt_core.gate.evidence import WireScene, near
from adapt_core.gate.vetoes import Case, Measurement, kept, response, wire_robustness
from adapt_core.wires.faint import faint_pictures
from panoseg.images.arrays import size_of

Refuted = Callable[[np.ndarray], np.ndarray]  # from a levelled frame to a mask of any size: the marks that may go

FAINT = "faint wires"
FEWEST_FAINT = 2e-4  # of the view, on the centre lines that the earlier model finds
LEAST_FAINT_KEPT = 0.93  # training aims higher, on other frames and wires


@dataclass(frozen=True)
class FaintScene(WireScene):
    """A held-out frame with faint wires laid over it."""

    centres: np.ndarray = field(kw_only=True)


def without_refuted(scene: WireScene, refuted: Refuted) -> WireScene:
    marks = cv2.resize(refuted(scene.frame).view(np.uint8), size_of(scene.rgb), interpolation=cv2.INTER_NEAREST)
    return replace(scene, weights=scene.weights * (marks == 0))


def around_wires(scene: WireScene, label: np.ndarray) -> WireScene:
    """Only the rendered wires count, and not what an earlier model took for wires beside them."""
    return replace(scene, weights=scene.weights * near(scene.reduced(label > 0), 4 * scene.tolerance))


def faint_scenes(held_out: Sequence[WireScene]) -> Iterator[FaintScene]:
    for index, (rgb, centres) in enumerate(faint_pictures([scene.frame for scene in held_out], seed=0)):
        weights = cv2.resize(held_out[index % len(held_out)].weights, size_of(rgb), interpolation=cv2.INTER_NEAREST)
        yield FaintScene(rgb, rgb, weights / (weights.sum() or 1), held_out=False, centres=centres)


def faint_measurements(cases: Sequence[Case], on_log: Sequence[Measurement]) -> Iterator[Measurement]:
    """All that the earlier model found must stay, sure or not. They also serve the checks that the log could not."""

    def found_before(case: Case) -> np.ndarray:
        assert isinstance(case.scene, FaintScene)
        return case.scene.centres & near(case.old.mask == 1, case.scene.tolerance)

    yield from kept(cases, FAINT, [1], found_before, FEWEST_FAINT, LEAST_FAINT_KEPT)
    measured = {one.name for one in on_log}
    yield from (one for one in (*response(cases), *wire_robustness(cases)) if one.name not in measured)
