"""The gate's report: the verdict in plain words, its reasons and pictures, what changed, and each check's limit."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from adapt_core.gate.agreement import changes
from adapt_core.gate.vetoes import Case, Measurement, Region, changed
from panoseg.bundle import Manifest, Verdict
from panoseg.bundle.manifest import short_names
from panoseg.images.overlay import overlay
from panoseg.replay.page import class_colours, embedded_jpeg, render
from panoseg.replay.tables import Table, score_rows
from panoseg.scoring.scores import Scorer

REPORT_FILE = "gate.html"
MOST_PICTURES = 8
CANDIDATE = "candidate"
HEADLINES = {
    "promote": "{} may fly: the gate found no fault.",
    "reject": "{} should not fly: the gate rejected it.",
    "not_enough_evidence": "{} is not cleared to fly: the gate saw too little to judge it.",
}


class BaselineComparison(NamedTuple):
    against: str  # such as "running" or "original"
    cases: Sequence[Case]
    measurements: Sequence[Measurement]
    is_logged: bool = True


def write_report(
    folder: Path,
    manifest: Manifest,
    verdict: Verdict,
    comparisons: Sequence[BaselineComparison],
    earlier: Mapping[str, Manifest],
    scorers: Mapping[str, Scorer],
) -> None:
    """`earlier` are the models by their roles, such as "running". `scorers` are theirs and CANDIDATE's, on labels."""
    models = {CANDIDATE: manifest, **earlier}
    names = dict(zip(models, short_names(list(models.values())), strict=True))
    names |= {each.against: f"the {each.against}" for each in comparisons if each.against not in names}
    page = render(
        "adapt_core.gate",
        headline=HEADLINES[verdict.decision].format(names[CANDIDATE]),
        decision=verdict.decision,
        reasons=[_with_names(reason, names) for reason in verdict.reasons],
        names=names,
        models=models,
        legend=class_colours(manifest.classes),
        pictures=[
            {"caption": caption, "against": names[against], "panels": _panels(cases, highlight, manifest.classes)}
            for caption, against, cases, highlight in list(_illustrated(comparisons, names))[:MOST_PICTURES]
        ],
        changes=list(_changes(manifest, comparisons, names, scorers)),
        checks=list(_checks(comparisons, names)),
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / REPORT_FILE).write_text(page, encoding="utf-8")


def _with_names(reason: str, names: Mapping[str, str]) -> str:
    roles = "|".join(map(re.escape, names))
    text = reason[:1].upper() + reason[1:]
    return re.sub(rf"\b[Tt]he ({roles}) model\b", lambda match: names[match[1]], text)


def _changes(
    manifest: Manifest,
    comparisons: Sequence[BaselineComparison],
    names: Mapping[str, str],
    scorers: Mapping[str, Scorer],
) -> Iterator[tuple[str, list[Table]]]:
    for against, cases, _, is_logged in comparisons:
        if is_logged:
            pair = [scorers[role] for role in (CANDIDATE, against) if role in scorers]
            labelled = [Table("On the labelled check set, %", score_rows(pair, intervals=False))] if pair[1:] else []
            if tables := labelled + changes(cases, manifest):
                yield names[against], tables


def _checks(comparisons: Sequence[BaselineComparison], names: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    for against in dict.fromkeys(each.against for each in comparisons):
        found = [one for each in comparisons if each.against == against for one in each.measurements]
        if found:
            yield {"against": names[against], "measurements": sorted(found, key=lambda one: not one.failed)}


def _illustrated(
    comparisons: Sequence[BaselineComparison], names: Mapping[str, str]
) -> Iterator[tuple[str, str, Sequence[Case], Region]]:
    for against, cases, measurements, _ in comparisons:
        for measurement in measurements:
            if measurement.failed:
                yield f"Against {names[against]}, {measurement.reason}", against, cases, measurement.highlight
    for against, cases, *_ in comparisons:
        if held_out := [case for case in cases if case.scene.held_out]:
            yield f"The held-out frame that differs most from {names[against]}", against, held_out, changed


def _panels(cases: Sequence[Case], highlight: Region, classes: Sequence[str]) -> list[str]:
    case = max(cases, key=lambda case: case.scene.weights[highlight(case)].sum())
    rgb = case.scene.rgb
    marked = rgb // 2
    marked[highlight(case) & (case.scene.weights > 0)] = (255, 0, 0)
    panels = overlay(rgb, case.new.mask, classes), overlay(rgb, case.old.mask, classes), marked
    return [embedded_jpeg(panel) for panel in panels]
