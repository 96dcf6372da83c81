"""A user's labelled frames, which overrule the vetoes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from panoseg.bundle import Verdict
from panoseg.errors import PanosegError
from panoseg.labels.forms import Labels
from panoseg.replay.run import Replay
from panoseg.segmenter import Segmenter

# Points of IoU. Two exports of one model can differ by this much.
MOST_LOSS = 0.3
# A better mean does not excuse losing half of a class that the running model finds.
FOUND_IOU, LEAST_CLASS_KEPT = 20.0, 0.5


@dataclass(frozen=True)
class CheckSet:
    """As for `panoseg replay FRAMES --labels LABELS --classes CLASSES`."""

    frames: Path
    labels: Path
    classes: Path | None = None

    def scores(self, segmenter: Segmenter) -> dict[str, Any]:
        replay = Replay([segmenter], Labels(self.labels, segmenter.bundle.manifest.classes, self.classes))
        for _ in replay.run(self.frames):
            pass
        summary = replay.summary()
        if _headline(summary) is None:
            raise PanosegError(f"the labels in {self.labels} mark nothing to score; label some, or use no check set")
        return summary


def _headline(scores: dict[str, Any]) -> Any:
    return scores.get("miou", scores["iou"])


def labelled_verdict(new_scores: dict[str, Any], old_scores: dict[str, Any]) -> Verdict:
    new, old = _headline(new_scores), _headline(old_scores)
    reasons = [f"on the labelled check set, IoU goes from {old:.1f} to {new:.1f}"]
    if "miou" in old_scores:
        reasons += [
            f"on the labelled check set, {name} falls from {iou:.1f} to {new_scores['iou'][name]:.1f}"
            for name, iou in old_scores["iou"].items()
            if iou >= FOUND_IOU and new_scores["iou"][name] < LEAST_CLASS_KEPT * iou
        ]
    return Verdict(
        decision="promote" if new >= old - MOST_LOSS and len(reasons) == 1 else "reject",
        reasons=reasons,
        measures={"check_set/candidate": new, "check_set/running": old},
    )
