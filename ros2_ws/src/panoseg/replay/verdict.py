"""What a replay comes to, in plain words."""

from typing import NamedTuple

import numpy as np

from panoseg.replay.run import Replay
from panoseg.replay.tables import digits_of
from panoseg.scoring.scores import Scorer

FALSE_WIRES = "false_wire_pixels_percent"
# The first that the labels give a value decides. Each has its unit, and the sign of a change for the better.
DECIDING = {"miou": ("mIoU", 1), "iou": ("wire IoU", 1), FALSE_WIRES: ("percent false wire pixels", -1)}


class Finding(NamedTuple):
    headline: str
    detail: str


def finding(replay: Replay) -> Finding:
    first, *others = replay.names
    if all(replay.models[0].blind):
        return Finding(f"Nothing can be seen in these frames, so they say nothing about {first}.", "Check the camera.")
    scorer = replay.models[0].scorer
    if scorer and (key := next((key for key in DECIDING if scorer.measures().get(key) is not None), None)):
        return _compared(replay, scorer, key) if others else _scored(first, scorer, key)
    if not others:
        return Finding(f"{first} ran, and is not scored.", "Look at the pictures, or give labels with --labels.")
    return Finding(
        f"{first} and {others[0]} differ on {np.mean(replay.difference):.1f}% of pixels.",
        "That does not say which is better. Give labels with --labels, or answer the blind questions of "
        "`python -m adapt_core.label --against`.",
    )


def _scored(name: str, scorer: Scorer, key: str) -> Finding:
    score = f"{scorer.measures()[key]:.{digits_of(key) - 1}f} {DECIDING[key][0]}"
    by_class = scorer.scores()["iou"] if key == "miou" else {}
    weakest = min(by_class, key=by_class.__getitem__, default=None)
    detail = f"Its weakest class is {weakest}, at {by_class[weakest]:.1f}." if len(by_class) > 1 else ""
    return Finding(f"{name} scores {score} on {_frames(scorer)}.", detail)


def _compared(replay: Replay, scorer: Scorer, key: str) -> Finding:
    (first, second), (unit, better), differences = replay.names, DECIDING[key], replay.differences()
    if key not in differences:
        return Finding(f"These labels cannot tell {first} from {second}.", "One of them has no score.")
    headlines = {
        1: f"{first} is better than {second}.",
        -1: f"{first} is worse than {second}.",
        0: f"These labels cannot tell {first} from {second}.",
    }
    difference = differences[key]
    digits = digits_of(key) - 1
    interval = " to ".join(f"{end:+.{digits}f}" for end in difference.interval or ())
    detail = f"The difference is {difference.value:+.{digits}f} {unit} on {_frames(scorer)}"
    detail += f" (95% interval {interval})." if interval else ", too few for an interval."
    subjects = {f"iou {name}": name for name in scorer.names} | {"recall_at_tolerance": "finding wires"}
    if worse := [name for key, name in subjects.items() if key in differences and differences[key].sign < 0]:
        detail += f" {first} is clearly worse at: {', '.join(worse)}."
    return Finding(headlines[better * difference.sign], detail)


def _frames(scorer: Scorer) -> str:
    return f"{len(scorer.counts)} labelled frame{'s' * (len(scorer.counts) != 1)}"
