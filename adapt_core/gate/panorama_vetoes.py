"""The vetoes for panoramas, where the teacher tells a correction from a loss."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial

import numpy as np

from adapt_core.gate.evidence import near
from adapt_core.gate.sufficiency import too_little_stable
from adapt_core.gate.taught import people_among, small_parts
from adapt_core.gate.vetoes import (
    FEWEST_SIGHTINGS,
    Case,
    Measurement,
    Region,
    Triples,
    among,
    area,
    channel_order,
    growth,
    kept,
    response,
    steadiness,
    unsteady,
)
from panoseg.images.class_ids import UNLABELLED

# Less evidence than this says nothing about a class. Areas are fractions of the whole view, averaged over the frames.
SMALLEST_CLASS = 1e-3
FEWEST_KEPT = 1e-4
FEWEST_PEOPLE = 2e-5
LEAST_CREDIBLE_PEOPLE = 1 / 3  # the share of a model's people that must be stable, or only the teacher's word counts
OUTLINE_PIXELS = 1  # by which two views of one figure may differ; most of a far one is outline
# Growth by less than these areas is no swelling, whatever the ratio.
CLASS_SLACK, PEOPLE_SLACK = 0.02, 0.001

LEAST_CLASS_KEPT = 0.25
LEAST_PEOPLE_KEPT = 0.5
LEAST_SMALL_PEOPLE_KEPT = 0.35  # of a figure that is a cell or two of the logits, any retraining moves much
# A few held-out frames give a rough mIoU. The fall that they may show is this many standard errors, within limits.
NOISE_IN_ERRORS, LEAST_NOISE, MOST_NOISE = 2, 0.005, 0.05
MOST_STEADINESS_LOSS = 0.15
# For a model that has only the teacher to be compared with.
LEAST_AGREEMENT = 0.5
LEAST_STEADINESS = 0.5


def against_earlier_model(cases: Sequence[Case], classes: Sequence[str]) -> Iterator[Measurement]:
    """One that has the same classes."""
    yield from response(cases)
    yield from on_shared_classes(cases, classes, range(len(classes)))
    yield from _growths(cases, classes)
    if held_out := _held_out(cases):
        yield channel_order(held_out, mean_iou)
        yield steadiness(held_out, mean_iou, MOST_STEADINESS_LOSS)


def on_shared_classes(cases: Sequence[Case], classes: Sequence[str], shared: Collection[int]) -> Iterator[Measurement]:
    yield from _all_kept(cases, classes)
    shared = _common_classes(cases) & set(shared)
    pairs = np.array([_confusions(case) for case in cases])
    if len(held_out := pairs[[case.scene.held_out for case in cases]]):
        noise = np.clip(NOISE_IN_ERRORS * _standard_error(held_out, shared), LEAST_NOISE, MOST_NOISE)
        yield _agreement_change("teacher_agreement_change", "held-out frames", held_out, shared, float(noise))
    # Training frames flatter a model, so on all frames it has no excuse for a fall.
    yield _agreement_change("teacher_agreement_change_overall", "all frames", pairs, shared, LEAST_NOISE)


def against_teacher(cases: Sequence[Case], classes: Sequence[str]) -> Iterator[Measurement]:
    """Floors, for where no earlier model can set the standard. Each case's `old` is the teacher's."""
    if too_little_stable(cases):
        return  # its guesses must not condemn a model
    yield from response(cases)
    yield from _all_kept(cases, classes)
    yield from _growths(cases, classes)
    if not (held_out := _held_out(cases)):
        return
    yield channel_order(held_out, mean_iou)
    triples = [(case.new.mask, case.old.teacher, case.scene.weights) for case in held_out]
    value, limit = mean_iou(triples, _common_classes(cases)), LEAST_AGREEMENT
    reason = f"it has not learnt the teacher's labels: agreement is {value:.0%}, and must be {limit:.0%}"
    title = "Agreement with the teacher on held-out frames"
    yield Measurement("teacher_agreement", value, value < limit, reason, _contradicts_teacher, title=title, limit=limit)
    value = mean_iou([(case.new.perturbed, case.new.mask, case.scene.weights) for case in held_out])
    reason = f"it is unsteady: under a slight change of light and noise, only {value:.0%} of the labels stay"
    title, limit = "Steadiness under other light and noise", LEAST_STEADINESS
    yield Measurement("steadiness", value, value < limit, reason, unsteady, title=title, limit=limit)


def _held_out(cases: Sequence[Case]) -> list[Case]:
    return [case for case in cases if case.scene.held_out]


def _common_classes(cases: Sequence[Case]) -> set[int]:
    """Luck with a class that is one object would outweigh a loss on several others."""
    areas = np.array([np.bincount(case.old.teacher.ravel(), case.scene.weights.ravel(), 256) for case in cases])
    sightings = (areas[:, :UNLABELLED] >= SMALLEST_CLASS).sum(axis=0)
    return set(np.flatnonzero(sightings >= FEWEST_SIGHTINGS).tolist())


def _all_kept(cases: Sequence[Case], classes: Sequence[str]) -> Iterator[Measurement]:
    if people := people_among(classes):
        yield from _people_kept(cases, "people", people, partial(_figures, people), LEAST_PEOPLE_KEPT)
        # In the pool, one near person outweighs every far one.
        yield from _people_kept(cases, "small people", people, partial(_small_figures, people), LEAST_SMALL_PEOPLE_KEPT)
    for index, name in enumerate(classes):
        if index not in people:
            yield from kept(cases, name, [index], partial(_stable, [index]), FEWEST_KEPT, LEAST_CLASS_KEPT)


def _stable(members: Sequence[int], case: Case) -> np.ndarray:
    return among(case.old.stable, members)


def _figures(people: Sequence[int], case: Case) -> np.ndarray:
    return among(case.old.mask, people)


def _small_figures(people: Sequence[int], case: Case) -> np.ndarray:
    return small_parts(_figures(people, case))


def _people_kept(
    cases: Sequence[Case], name: str, people: Sequence[int], figures: Region, least: float
) -> Iterator[Measurement]:
    """Where a model takes young trees and posts for people, a few survive a second look by chance."""

    def stable(case: Case) -> np.ndarray:
        return figures(case) & _stable(people, case)

    def certain(case: Case) -> np.ndarray:
        return stable(case) & among(case.old.teacher, people)

    def found_again(case: Case) -> np.ndarray:
        return figures(case) & near(stable(case), OUTLINE_PIXELS)

    is_credible = area(cases, found_again) >= LEAST_CREDIBLE_PEOPLE * area(cases, figures)
    return kept(cases, name, people, stable if is_credible else certain, FEWEST_PEOPLE, least)


def _growths(cases: Sequence[Case], classes: Sequence[str]) -> Iterator[Measurement]:
    if people := people_among(classes):
        yield growth(cases, "people", people, PEOPLE_SLACK)
    for index, name in enumerate(classes):
        if index not in people:
            yield growth(cases, name, [index], CLASS_SLACK)


def _agreement_change(name: str, where: str, pairs: np.ndarray, counted: Collection[int], noise: float) -> Measurement:
    new, old = _agreements(pairs, counted)
    reason = f"it leaves the teacher: on {where}, agreement falls from {old:.1%} to {new:.1%}"
    title = f"Change in agreement with the teacher, on {where}"
    return Measurement(name, new - old, old - new > noise, reason, _leaves_teacher, title=title, limit=-noise)


def _confusions(case: Case) -> list[np.ndarray]:
    """Of the candidate and of the earlier model, against the teacher."""
    return [_confusion(masks.mask, case.old.teacher, case.scene.weights) for masks in (case.new, case.old)]


def _agreements(pairs: np.ndarray, counted: Collection[int]) -> list[float]:
    """Both models', from each frame's `_confusions`."""
    return [_mean_iou_of(confusion, counted) for confusion in pairs.mean(axis=0)]


def _standard_error(pairs: np.ndarray, counted: Collection[int]) -> float:
    """Of the change in agreement, by the jackknife over frames. 0 where there are too few to tell."""
    if (count := len(pairs)) < 2:
        return 0
    left_one_out = (_agreements(np.delete(pairs, index, axis=0), counted) for index in range(count))
    changes = [new - old for new, old in left_one_out]
    return float(np.nan_to_num(np.std(changes) * np.sqrt(count - 1)))


def _contradicts_teacher(case: Case) -> np.ndarray:
    return (case.old.teacher != UNLABELLED) & (case.new.mask != case.old.teacher)


def _leaves_teacher(case: Case) -> np.ndarray:
    return _contradicts_teacher(case) & (case.old.mask == case.old.teacher)


def mean_iou(triples: Triples, counted: Collection[int] = range(UNLABELLED)) -> float:
    return _mean_iou_of(np.mean([_confusion(*triple) for triple in triples], axis=0), counted)


def _confusion(mask: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A row for each label. The last column is for pixels that the mask gives no class."""
    cells = labels.astype(np.uint16) * 256 + mask
    return np.bincount(cells.ravel(), weights.ravel(), 256 * 256).reshape(256, 256)[:UNLABELLED]


def _mean_iou_of(confusion: np.ndarray, counted: Collection[int]) -> float:
    """Over the classes of which the labels hold enough."""
    hits, labelled, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)[:UNLABELLED]
    present = [index for index in counted if labelled[index] >= SMALLEST_CLASS]
    return float(np.mean(hits[present] / (labelled + predicted - hits)[present])) if present else np.nan
