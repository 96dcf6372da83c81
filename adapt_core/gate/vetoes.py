"""The vetoes for wires, and those that both tasks have. None shows that a model is better, only how it is broken."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from adapt_core.gate.evidence import BaselineMasks, CandidateMasks, Scene, near
from panoseg.images.arrays import size_of
from panoseg.scoring.wire_widths import LEAST_WIDTHS, WIDTH_NAMES, tolerance_px

# Less evidence than this says nothing about a class. Areas are fractions of the whole view, averaged over the frames.
FEWEST_SIGHTINGS = 3  # frames with more than a speck; a model can be steadily wrong about one object
FEWEST_WIRES = 2e-4
FEWEST_OUTLINE_PIXELS = 500
# Over all frames, a wire of that width that is 200 px long. A shorter piece is as likely a model's mistake.
FEWEST_WIDTH_PIXELS = {name: 200 * width for name, width in zip(WIDTH_NAMES, LEAST_WIDTHS, strict=True)}
# Growth by less than this area is no swelling, whatever the ratio.
WIRE_SLACK = 0.01

MOST_GROWTH = 3.0
MOST_GAINED_AREA = 0.25
LEAST_WIRES_KEPT = 0.9
LEAST_RESPONSE = 0.25
MOST_GAIN_FROM_BGR = 0.03
MOST_WIRE_STEADINESS_LOSS = 0.05
MOST_WIDENING = 2.0
LEAST_EDGE_FIT = 0.9


class Case(NamedTuple):
    scene: Scene
    new: CandidateMasks
    old: BaselineMasks


Region = Callable[[Case], np.ndarray]
Triples = Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]]  # mask, labels, weights
Score = Callable[[Triples], float]


@dataclass(frozen=True)
class Measurement:
    name: str
    value: float
    failed: bool
    reason: str
    highlight: Region  # the pixels to show
    lost_classes: Sequence[int] = ()  # what it checks for being lost, if anything
    lost_width: str | None = None
    _: KW_ONLY
    title: str  # in plain words
    limit: float  # in the unit of `value`
    is_floor: bool = True  # whether `value` must reach the limit, or else stay within it


def wire_measurements(cases: Sequence[Case]) -> Iterator[Measurement]:
    yield from response(cases)
    yield from wires_kept(cases)
    yield from widths_kept(cases)
    yield growth(cases, "wires", [1], WIRE_SLACK)
    yield from _wire_width(cases)
    # Training frames would dilute these two, so they count only when the held-out ones show no wire.
    held_out = [case for case in cases if case.scene.held_out]
    shows_wires = held_out and area(held_out, lambda case: case.old.stable == 1) >= FEWEST_WIRES
    yield from wire_robustness(held_out if shows_wires else cases)


def wire_robustness(cases: Sequence[Case]) -> Iterator[Measurement]:
    # The teacher is no judge of new wires, so it only has a say on the channel order.
    yield channel_order(cases, _wire_overlap)
    yield steadiness(cases, _wire_overlap, MOST_WIRE_STEADINESS_LOSS)


def wires_kept(cases: Sequence[Case], name: str = "wires") -> Iterator[Measurement]:
    yield from kept(cases, name, [1], lambda case: case.old.stable == 1, FEWEST_WIRES, LEAST_WIRES_KEPT)


def widths_kept(cases: Sequence[Case], name: str = "wires") -> Iterator[Measurement]:
    """In the pool, one near wire outweighs every far one. A near one may be in one frame only, and is what is hit."""
    for index, width in enumerate(WIDTH_NAMES):
        sure, lost = partial(_sure_wires, index), partial(_lost_wires, index)
        if (total := _frame_pixels(cases, sure)) >= FEWEST_WIDTH_PIXELS[width]:
            share = 1 - _frame_pixels(cases, lost) / total
            yield replace(
                _kept_measurement(f"{name} {width} wide", share, LEAST_WIRES_KEPT, lost, [1]), lost_width=width
            )


def _sure_wires(width_bin: int, case: Case) -> np.ndarray:
    return (case.old.stable == 1) & (case.old.widths == width_bin) & (case.scene.weights > 0)


def _lost_wires(width_bin: int, case: Case) -> np.ndarray:
    return _sure_wires(width_bin, case) & ~near(case.new.mask == 1, case.scene.tolerance)


def _frame_pixels(cases: Sequence[Case], region: Region) -> float:
    return float(sum(region(case).mean() * np.prod(size_of(case.scene.frame)) for case in cases))


def area(cases: Sequence[Case], region: Region) -> float:
    return float(np.mean([case.scene.weights[region(case)].sum() for case in cases]))


def among(mask: np.ndarray, members: Sequence[int]) -> np.ndarray:
    return np.logical_or.reduce([mask == member for member in members])


def response(cases: Sequence[Case]) -> Iterator[Measurement]:
    """A constant output scores perfectly on every kind of agreement, so this comes first."""
    by_size = sorted(cases, key=lambda case: case.new.mask.shape)
    pairs = [(one, next_) for one, next_ in pairwise(by_size) if one.new.mask.shape == next_.new.mask.shape]
    new = old = 0.0
    for one, next_ in pairs:
        weights = one.scene.weights * (next_.scene.weights > 0)  # a refuted mark counts in neither frame
        new += weights[one.new.mask != next_.new.mask].sum()
        old += weights[one.old.mask != next_.old.mask].sum()
    if old > FEWEST_WIRES * len(pairs):
        reason = f"the output hardly depends on the input: it changes {new / old:.0%} as much from frame to frame"
        title, failed = "Change from frame to frame, as a share of before", new < LEAST_RESPONSE * old
        yield Measurement("response", new / old, failed, reason, changed, title=title, limit=LEAST_RESPONSE)


def changed(case: Case) -> np.ndarray:
    return case.new.mask != case.old.mask


def kept(
    cases: Sequence[Case], name: str, members: Sequence[int], stable: Region, fewest: float, least: float
) -> Iterator[Measurement]:
    def lost(case: Case) -> np.ndarray:
        return stable(case) & ~near(among(case.new.mask, members), case.scene.tolerance)

    evidence = [area([case], stable) for case in cases]
    if np.mean(evidence) >= fewest and sum(one >= fewest for one in evidence) >= FEWEST_SIGHTINGS:
        yield _kept_measurement(name, max(0.0, 1 - area(cases, lost) / float(np.mean(evidence))), least, lost, members)


def _kept_measurement(name: str, share: float, least: float, lost: Region, members: Sequence[int]) -> Measurement:
    reason = f"it loses {name}: {share:.0%} of the confirmed pixels are kept, and {least:.0%} must be"
    title = f"Share kept of {name}"
    return Measurement(f"kept/{name}", share, share < least, reason, lost, members, title=title, limit=least)


def growth(cases: Sequence[Case], name: str, members: Sequence[int], slack: float) -> Measurement:
    """The teacher counts too: finding what only the teacher saw is the point of adapting."""

    def before(case: Case) -> np.ndarray:
        return among(case.old.mask, members) | among(case.old.teacher, members)

    def after(case: Case) -> np.ndarray:
        return among(case.new.mask, members)

    old, new = area(cases, before), area(cases, after)
    ratio = new / (old + slack / MOST_GROWTH)
    takes_over = new - old > MOST_GAINED_AREA
    reason = f"the area of {name} swells: it goes from {old:.1%} to {new:.1%} of the view"
    failed = ratio > MOST_GROWTH or takes_over
    return Measurement(
        f"growth/{name}",
        ratio,
        failed,
        reason,
        lambda case: after(case) & ~before(case),
        title=f"Area of {name}, times that before",
        limit=min(MOST_GROWTH, (old + MOST_GAINED_AREA) / (old + slack / MOST_GROWTH)),
        is_floor=False,
    )


def _wire_width(cases: Sequence[Case]) -> Iterator[Measurement]:
    """A wider mask may be the truer one. It is not if its outline has left the wire's edges in the image."""
    totals = np.zeros((2, 3))
    for case in cases:
        tolerance = case.scene.tolerance
        both = near((case.old.stable == 1) & near(case.new.mask == 1, tolerance), 4 * tolerance)
        both &= case.scene.weights > 0
        grey = cv2.cvtColor(case.scene.rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
        contrast = np.hypot(*np.gradient(grey))
        for total, masks in zip(totals, (case.new, case.old), strict=True):
            wires = masks.mask == 1
            outline = near(wires, 1) & near(~wires, 1) & both
            total += (wires & both).sum(), outline.sum(), contrast[outline].sum()
    if totals.min() >= FEWEST_OUTLINE_PIXELS:
        widths, fits = totals[:, 0] / totals[:, 1], totals[:, 2] / totals[:, 1]
        widening, fit = widths[0] / widths[1], fits[0] / fits[1]
        reason = f"wires swell: they are {widening:.1f} times as wide, and no better fitted to the image"
        title, failed = "Width of wires, times that before (free if they fit better)", widening > MOST_WIDENING
        yield Measurement(
            "wire_width",
            widening,
            failed and fit < 1,
            reason,
            changed,
            title=title,
            limit=MOST_WIDENING,
            is_floor=False,
        )
        reason = f"wires leave their edges: at {widening:.1f} times the width, outlines have {fit:.0%} of the contrast"
        title, failed = "Image contrast along wires' outlines, times that before", fit < LEAST_EDGE_FIT
        yield Measurement("wire_edge_fit", fit, failed, reason, changed, title=title, limit=LEAST_EDGE_FIT)


def _teacher_agreement(cases: Sequence[Case], score: Score, mask: Region) -> float:
    return score([(mask(case), case.old.teacher, case.scene.weights) for case in cases])


def channel_order(cases: Sequence[Case], score: Score) -> Measurement:
    rgb = _teacher_agreement(cases, score, lambda case: case.new.mask)
    bgr = _teacher_agreement(cases, score, lambda case: case.new.from_bgr)
    reason = f"it seems to expect BGR: with red and blue swapped, teacher agreement rises from {rgb:.0%} to {bgr:.0%}"
    title, gain, limit = "Gain from swapping red and blue", bgr - rgb, MOST_GAIN_FROM_BGR
    return Measurement("gain_from_bgr", gain, gain > limit, reason, changed, title=title, limit=limit, is_floor=False)


def steadiness(cases: Sequence[Case], score: Score, most_loss: float) -> Measurement:
    new = score([(case.new.perturbed, case.new.mask, case.scene.weights) for case in cases])
    old = score([(case.old.perturbed, case.old.mask, case.scene.weights) for case in cases])
    reason = f"it is unsteady: under a slight change of light and noise, {new:.0%} of the labels stay, not {old:.0%}"
    title, failed = "Change in steadiness under other light and noise", old - new > most_loss
    return Measurement("steadiness_change", new - old, failed, reason, unsteady, title=title, limit=-most_loss)


def unsteady(case: Case) -> np.ndarray:
    return case.new.mask != case.new.perturbed


def _wire_overlap(triples: Triples) -> float:
    """The share of both sides' wire pixels that have one of the other side's nearby."""
    matched = total = 0.0
    for mask, labels, weights in triples:
        for one, other in ((mask == 1, labels == 1), (labels == 1, mask == 1)):
            matched += weights[one & near(other, tolerance_px(size_of(mask)))].sum()
            total += weights[one].sum()
    return matched / total if total >= 2 * FEWEST_WIRES * len(triples) else np.nan
