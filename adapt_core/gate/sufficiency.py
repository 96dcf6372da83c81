"""Whether the frames held enough for the vetoes to work on. A check that has seen no evidence has not passed."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from adapt_core.gate.refuted import FAINT
from adapt_core.gate.vetoes import FEWEST_SIGHTINGS, Case, Measurement
from panoseg.images.class_ids import UNLABELLED
from panoseg.logs.choice import distinct_views

FEWEST_HELD_OUT = 3
FEWEST_VIEWS = 3
# Fractions of the view. A street model is sure of a third or more of a real panorama, and of one class in noise.
LEAST_STABLE, LEAST_STABLE_BESIDE_LARGEST = 0.25, 0.005
REMEDY = "give a labelled check set"


def too_few_frames(cases: Sequence[Case]) -> Iterator[str]:
    held_out = sum(case.scene.held_out for case in cases)
    views = len(distinct_views(case.scene.rgb for case in cases))
    if held_out < FEWEST_HELD_OUT or views < FEWEST_VIEWS:
        yield f"held-out frames: {held_out}, different views: {views}; log at least 25 varied frames"


def missing_wire_evidence(cases: Sequence[Case], measurements: Sequence[Measurement]) -> Iterator[str]:
    """Rendered scenes are too easy to stand in for real wires. Faint wires on the log's own frames are not."""
    if not any(measurement.name in ("kept/wires", f"kept/{FAINT}") for measurement in measurements):
        yield f"under {FEWEST_SIGHTINGS} frames show a wire that the model is sure of; log some that do, or {REMEDY}"
    yield from _unmeasured(measurements, ("response", "gain_from_bgr", "steadiness_change"))


def missing_panorama_evidence(cases: Sequence[Case], measurements: Sequence[Measurement]) -> Iterator[str]:
    """Against an earlier model."""
    yield from _unconfirmed(cases, measurements, "the teacher confirms the earlier model in")
    yield from _unmeasured(measurements, ("response", "teacher_agreement_change", "gain_from_bgr", "steadiness_change"))


def missing_teacher_evidence(cases: Sequence[Case], measurements: Sequence[Measurement]) -> Iterator[str]:
    yield from _unconfirmed(cases, measurements, "the teacher is sure of")
    yield from _unmeasured(measurements, ("response", "teacher_agreement", "gain_from_bgr", "steadiness"))


def too_little_stable(cases: Sequence[Case]) -> str:
    """Empty if the baseline knows these panoramas."""
    sums = [np.bincount(case.old.stable.ravel(), case.scene.weights.ravel(), 256)[:UNLABELLED] for case in cases]
    areas = np.mean(sums, axis=0)
    if areas.sum() < LEAST_STABLE:
        return f"only {areas.sum():.0%} of the view"
    return "only one class" if areas.sum() - areas.max() < LEAST_STABLE_BESIDE_LARGEST else ""


def _unconfirmed(cases: Sequence[Case], measurements: Sequence[Measurement], is_sure_of: str) -> Iterator[str]:
    if little := too_little_stable(cases):
        yield f"{is_sure_of} {little}; check the frames, or {REMEDY}"
    elif not any(measurement.lost_classes for measurement in measurements):
        yield f"{is_sure_of} no class in {FEWEST_SIGHTINGS} frames; {REMEDY}"


def _unmeasured(measurements: Sequence[Measurement], needed: Collection[str]) -> Iterator[str]:
    if missing := sorted(set(needed) - {measurement.name for measurement in measurements}):
        yield f"these frames hold too little to measure {', '.join(missing)}; log more varied ones, or {REMEDY}"
