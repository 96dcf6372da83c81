"""A user's labelled frames. They overrule the vetoes as far as they hold evidence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from adapt_core.data.people import PEOPLE
from adapt_core.gate.vetoes import FEWEST_SIGHTINGS, FEWEST_WIDTH_PIXELS, LEAST_WIRES_KEPT, Measurement
from panoseg.bundle import Verdict
from panoseg.camera import Camera
from panoseg.errors import PanosegError
from panoseg.images.class_ids import UNLABELLED
from panoseg.labels.forms import Labels
from panoseg.replay.run import Replay
from panoseg.scoring.scores import Scorer
from panoseg.segmenter import Segmenter

# Points of IoU. Two exports of one model can differ by this much.
MOST_LOSS = 0.3
# A better mean does not excuse losing half of a class that the running model finds.
FOUND_IOU, LEAST_CLASS_KEPT = 20.0, 0.5
# A model that calls everything wire scores 4. Below this, a score does not show that a model works.
WORKING_IOU = 10.0
# Of the labelled pixels. A class that has no label is shown to be wrong by being predicted this often.
WIDESPREAD = 0.01


@dataclass(frozen=True)
class Scores:
    """One model on the check set."""

    summary: Mapping[str, Any]  # as `panoseg replay --json` prints it
    labelled_frames: int
    by_class: Mapping[int, float]  # the IoU of each model class that has labels, or of its group
    predicted: np.ndarray  # the fraction of the labelled pixels that each model class was given
    scorer: Scorer  # with each frame's counts, for the report's paired intervals

    @property
    def headline(self) -> float | None:
        return self.summary.get("miou", self.summary.get("iou"))

    @property
    def by_group(self) -> Mapping[str, float]:
        return self.summary["iou"] if "miou" in self.summary else {}

    @property
    def by_width(self) -> Mapping[str, float]:
        """Recall, at the widths of which the labels hold enough."""
        recalls, pixels = (self.summary.get(key, {}) for key in ("recall_by_width", "pixels_by_width"))
        return {width: recall for width, recall in recalls.items() if pixels[width] >= FEWEST_WIDTH_PIXELS[width]}

    @property
    def show_a_working_model(self) -> bool:
        """A constant output finds one class."""
        if self.by_group:
            return sum(iou >= WORKING_IOU for iou in self.by_group.values()) >= min(2, len(self.by_group))
        return (self.headline or 0) >= WORKING_IOU


@dataclass(frozen=True)
class CheckSet:
    """As for `panoseg replay FRAMES --labels LABELS --classes CLASSES --camera CAMERA`."""

    frames: Path
    labels: Path
    classes: Path | None = None
    camera: Camera | None = None  # that took its frames; by default, that of the gate's own frames

    def scores(self, segmenter: Segmenter) -> Scores:
        classes = segmenter.bundle.manifest.classes
        labels = Labels(self.labels, classes, self.classes)
        replay, predicted, labelled_frames = Replay([segmenter], labels), np.zeros(256), 0
        for step in replay.run(self.frames):
            if step.label is not None:
                counts = np.bincount(step.results[0].mask[step.label != UNLABELLED], minlength=256)
                predicted += counts
                labelled_frames += bool(counts[:UNLABELLED].any())
        summary, scorer = replay.summary(), replay.models[0].scorer
        assert scorer
        groups = summary["iou"] if "miou" in summary else {}
        by_class = {classes.index(name): iou for group, iou in groups.items() for name in labels.groups[group]}
        if "miou" not in summary and summary.get("iou") is not None:
            by_class = {1: summary["iou"]}
        return Scores(summary, labelled_frames, by_class, predicted / max(predicted.sum(), 1), scorer)

    def check(self, segmenter: Segmenter) -> None:
        """Refuse a set that could never score a model."""
        scores = self.scores(segmenter)
        if not scores.labelled_frames or scores.headline is None:
            raise PanosegError(
                f"the labels in {self.labels} mark nothing to score in a frame that can be seen; "
                "label some, or use no check set"
            )


def labelled_verdict(
    new: Scores,
    earlier: Mapping[str, Scores],
    unlabelled: Verdict,
    vetoes: Sequence[Measurement],
    classes: Sequence[str],
) -> Verdict:
    """`earlier` holds the running model's scores, and those of any other that the candidate would replace.

    A model with other classes cannot be scored on the same labels, so `earlier` may be empty.
    """
    old = earlier.get("running") or next(iter(earlier.values()), None)
    headlines = {f"check_set/{name}": one.headline or 0.0 for name, one in {"candidate": new, **earlier}.items()}
    measures = headlines | {f"check_set/recall/{width}": recall for width, recall in new.by_width.items()}
    measures |= unlabelled.measures
    change = f"goes from {old.headline or 0:.1f} to" if old else "is"
    headline = f"on the labelled check set, IoU {change} {new.headline or 0:.1f}"
    losses = [
        f"on the labelled check set, against the {name} model, {loss}"
        for name, scores in earlier.items()
        for loss in _losses(new, scores)
    ]
    if losses:
        return Verdict(decision="reject", reasons=losses, measures=measures)
    if not new.show_a_working_model:
        reason = f"{headline}, which does not show that the model works; label frames in which it finds something"
        if vetoes:
            return Verdict(decision="reject", reasons=[*unlabelled.reasons, reason], measures=measures)
        return Verdict(decision="not_enough_evidence", reasons=[reason], measures=measures)
    if new.labelled_frames < FEWEST_SIGHTINGS:
        reason = f"{headline}; it takes {FEWEST_SIGHTINGS} labelled frames to overrule anything"
        return Verdict(decision=unlabelled.decision, reasons=[*unlabelled.reasons, reason], measures=measures)
    if standing := [veto.reason for veto in vetoes if not _is_settled(veto, new, old, classes)]:
        reasons = [f"{reason}; the check set does not show otherwise" for reason in standing]
        return Verdict(decision="reject", reasons=[*reasons, headline], measures=measures)
    overruled = [f"overruled: {veto.reason}" for veto in vetoes]
    return Verdict(decision="promote", reasons=[headline, *overruled], measures=measures)


def _losses(new: Scores, old: Scores) -> Iterator[str]:
    if (new.headline or 0) < (old.headline or 0) - MOST_LOSS:
        yield f"IoU falls from {old.headline:.1f} to {new.headline or 0:.1f}"
    for name, iou in old.by_group.items():
        if iou >= FOUND_IOU and new.by_group[name] < LEAST_CLASS_KEPT * iou:
            yield f"{name} falls from {iou:.1f} to {new.by_group[name]:.1f}"
    for width, recall in old.by_width.items():
        if recall >= FOUND_IOU and new.by_width[width] < LEAST_WIRES_KEPT * recall:
            yield f"the recall of wires {width} wide falls from {recall:.1f} to {new.by_width[width]:.1f}"


def _is_settled(veto: Measurement, new: Scores, old: Scores | None, classes: Sequence[str]) -> bool:
    """Labels answer a veto on something lost only if they show that thing still found, or show that it was false."""
    if veto.lost_width:
        return new.by_width.get(veto.lost_width, 0) >= WORKING_IOU
    if not veto.lost_classes:
        return True
    if labelled := [index for index in veto.lost_classes if index in new.by_class]:
        return all(new.by_class[index] >= WORKING_IOU for index in labelled)
    if not old or any(classes[index].lower() in PEOPLE for index in veto.lost_classes):
        return False
    return bool(old.predicted[list(veto.lost_classes)].sum() >= WIDESPREAD)
