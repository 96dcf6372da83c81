"""A replay's figures as rows of text, for the terminal and the report."""

from typing import NamedTuple

from panoseg.replay.run import Replay
from panoseg.replay.scores import Scorer

TITLES = {
    "miou": "mIoU",
    "iou": "wire IoU",
    "precision_3px": "precision at 3 px",
    "recall_3px": "recall at 3 px",
    "false_wire_pixels_percent": "false wire pixels",
}


class Table(NamedTuple):
    title: str
    rows: list[list[str]]  # a name, then one cell for each model


def tables(replay: Replay) -> list[Table]:
    summaries = [track.summary() for track in replay.tracks]

    def rows_of(key: str) -> list[list[str]]:
        names = dict.fromkeys(name for summary in summaries for name in summary[key])
        return [[name, *(_number(summary[key].get(name)) for summary in summaries)] for name in names]

    engine = ["engine", *(f"{summary['backend']}, {summary['precision']}" for summary in summaries)]
    steadiness = [
        [name, *(_number(summary[f"{name}_percent"]) for summary in summaries)] for name in ("confidence", "flicker")
    ]
    latency = Table("Latency, ms", [engine, *rows_of("latency_ms")])
    if scorers := [track.scorer for track in replay.tracks if track.scorer]:
        return [Table("Scores, % (95% interval)", _score_rows(scorers)), latency]
    return [Table("Stability, %", steadiness), Table("Class shares, %", rows_of("class_shares_percent")), latency]


def headline(replay: Replay) -> str:
    summary = replay.summary()
    parts = [f"{summary['frames']} frames at {summary['frames_per_second']:.1f} a second"]
    if replay.labels:
        parts.append(f"{summary['labelled_frames']} scored against labels read as {summary['label_form']}")
    if "against" in summary:
        parts.append(f"the models differ on {summary['differing_pixels_percent']:.2f}% of pixels")
    return "; ".join(parts)


def _score_rows(scorers: list[Scorer]) -> list[list[str]]:
    columns = [(scorer.measures(), scorer.intervals()) for scorer in scorers]
    rows = []
    for key in columns[0][0]:
        digits = 4 if key == "false_wire_pixels_percent" else 2
        row = [TITLES.get(key) or key.removeprefix("iou ")]
        for measures, intervals in columns:
            interval = " to ".join(_number(end, digits - 1) for end in intervals.get(key, ()))
            row.append(_number(measures[key], digits) + (f" ({interval})" if interval else ""))
        rows.append(row)
    return rows


def _number(value: float | None, digits: int = 2) -> str:
    return "-" if value is None else f"{value:.{digits}f}"
