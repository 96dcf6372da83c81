"""A replay's figures as rows of text, for the terminal and the report."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from panoseg.replay.model_run import ModelRun
from panoseg.replay.run import Replay
from panoseg.scoring.differences import Difference, mean_difference
from panoseg.scoring.scores import Scorer

TITLES = {
    "miou": "mIoU",
    "iou": "wire IoU",
    "precision_3px": "precision at 3 px",
    "recall_3px": "recall at 3 px",
    "false_wire_pixels_percent": "false wire pixels",
    "precision_at_tolerance": "precision at the scaled tolerance",
    "recall_at_tolerance": "recall at the scaled tolerance",
    "false_wire_frames_percent": "frames with a false wire",
}


class Table(NamedTuple):
    title: str
    rows: list[list[str]]  # a name, then one cell for each model, and perhaps the first less the second

    def columns(self, models: Sequence[str]) -> list[str]:
        return [*models, "difference (95% interval)"][: len(self.rows[0]) - 1]


def tables(replay: Replay) -> list[Table]:
    summaries = [model.summary() for model in replay.models]

    def rows_of(key: str) -> list[list[str]]:
        names = dict.fromkeys(name for summary in summaries for name in summary[key])
        return [[name, *(_number(summary[key].get(name)) for summary in summaries)] for name in names]

    engine = ["engine", *(f"{summary['backend']}, {summary['precision']}" for summary in summaries)]
    steadiness = [
        [name, *(_number(summary[f"{name}_percent"]) for summary in summaries)] for name in ("confidence", "flicker")
    ]
    shared = f", {replay.frames_at_once} frames at once" if replay.frames_at_once > 1 else ""
    latency = Table(f"Latency, ms{shared}", [engine, *rows_of("latency_ms")])
    counts = {"read": "frames", "blind, so unknown": "blind_frames", "of those, frozen": "frozen_frames"}
    whole = replay.summary()
    frames = Table("Frames", [[name, *(str((whole | one)[key]) for one in summaries)] for name, key in counts.items()])
    if scorers := [model.scorer for model in replay.models if model.scorer]:
        return [*_score_tables(scorers), frames, latency]
    classes = Table("Class shares, %", rows_of("class_shares_percent"))
    stability = Table("Stability, %", steadiness)
    if len(replay.models) == 2:
        _add_differences(replay.models[0], replay.models[1], stability, classes)
    return [stability, classes, frames, latency]


def headline(replay: Replay) -> str:
    summary = replay.summary()
    parts = [f"{summary['frames']} frames at {summary['frames_per_second']:.1f} a second"]
    if summary["blind_frames"]:
        parts.append(f"{summary['blind_frames']} blind")
    if replay.labels:
        parts.append(f"{summary['labelled_frames']} scored against labels read as {summary['label_form']}")
    if tolerances := summary.get("tolerance_px"):
        parts.append(f"the scaled tolerance is {' or '.join(map(str, tolerances))} px")
    if summary.get("wires_per_frame") is not None:
        parts.append(f"{summary['wires_per_frame']:.1f} wires a frame, under {summary['wire_ids']} ids")
    if metres := summary.get("nearest_wire_m"):
        parts.append(f"the nearest measured wire is {metres:.1f} m away")
    if "against" in summary:
        parts.append(f"the models differ on {summary['differing_pixels_percent']:.2f}% of pixels")
    return "; ".join(parts)


def score_rows(scorers: Sequence[Scorer], intervals: bool = True) -> list[list[str]]:
    """Each score by its title, with the difference if there are two models. `intervals` are each model's own."""
    return [
        [TITLES.get(key) or key.removeprefix("iou "), *row] for key, row in _score_cells(scorers, intervals).items()
    ]


def digits_of(key: str) -> int:
    return 4 if key == "false_wire_pixels_percent" else 2


def _score_tables(scorers: list[Scorer]) -> list[Table]:
    rows, widths = score_rows(scorers), scorers[0].scores().get("pixels_by_width", {})
    by_width = [[f"{name} wide ({widths[name]:,} pixels)", *row] for name, *row in rows if name in widths]
    pooled = [row for row in rows if row[0] not in widths]
    found = [Table("Scores, % (95% interval)", pooled), Table("Recall by wire width in the frame, %", by_width)]
    return [table for table in found if table.rows]


def _score_cells(scorers: Sequence[Scorer], with_intervals: bool) -> dict[str, list[str]]:
    cells: dict[str, list[str]] = {}
    for scorer in scorers:
        intervals = scorer.intervals() if with_intervals else {}
        for key, value in scorer.measures().items():
            interval = " to ".join(_number(end, digits_of(key) - 1) for end in intervals.get(key, ()))
            cells.setdefault(key, []).append(_number(value, digits_of(key)) + (f" ({interval})" if interval else ""))
    if len(scorers) == 2:
        differences = scorers[0].differences(scorers[1])
        for key, row in cells.items():
            row.append(_text(differences.get(key), digits_of(key)))
    return cells


def _add_differences(first: ModelRun, second: ModelRun, steadiness: Table, shares: Table) -> None:
    for row in steadiness.rows:
        ones, others = getattr(first, row[0]), getattr(second, row[0])
        row.append(_text(mean_difference(ones, others) if len(ones) == len(others) else None))
    seen = (np.array(first.blind) == 0) & (np.array(second.blind) == 0)
    ones, others = (dict(zip(one.manifest.classes, one.class_percent[seen].T, strict=True)) for one in (first, second))
    for row in shares.rows:
        row.append(_text(mean_difference(ones[row[0]], others[row[0]]) if row[0] in ones.keys() & others else None))


def _text(difference: Difference | None, digits: int = 2) -> str:
    return difference.text(digits) if difference else "-"


def _number(value: float | None, digits: int = 2) -> str:
    return "-" if value is None else f"{value:.{digits}f}"
