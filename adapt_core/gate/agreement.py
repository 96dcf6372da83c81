"""The report's table of what changed from an earlier model, class by class."""

from collections.abc import Sequence

import numpy as np

from adapt_core.gate.vetoes import Case
from panoseg.bundle import Manifest
from panoseg.images.class_ids import UNLABELLED
from panoseg.labels.classes import ungrouped
from panoseg.replay.tables import Table, score_rows
from panoseg.scoring.differences import mean_difference


def changes(cases: Sequence[Case], manifest: Manifest) -> list[Table]:
    """Each row has a name, the candidate's figure, the earlier model's, and their difference."""
    if not cases:
        return []
    # The labels that stand in for a wire teacher are the earlier model's own, so agreeing with them shows nothing.
    agreement = [] if manifest.head.sees_wires else _agreement(cases, manifest)
    tables = (
        Table("Agreement with the teacher on held-out frames: IoU, %", agreement),
        Table(f"Share of the view in {len(cases)} frames, %", _shares(cases, manifest.classes)),
    )
    return [table for table in tables if table.rows]


def _agreement(cases: Sequence[Case], manifest: Manifest) -> list[list[str]]:
    scorers = [manifest.head.scorer(ungrouped(manifest.classes), manifest.classes) for _ in range(2)]
    for scene, new, old in cases:
        if scene.held_out:
            labels = np.where(scene.weights > 0, old.teacher, np.uint8(UNLABELLED))
            for scorer, masks in zip(scorers, (new, old), strict=True):
                scorer.add(scorer.compare(masks.mask, labels))
    return score_rows(scorers, intervals=False) if scorers[0].counts else []


def _shares(cases: Sequence[Case], classes: Sequence[str]) -> list[list[str]]:
    shares = [
        [np.bincount(masks.mask.ravel(), scene.weights.ravel(), UNLABELLED + 1) for masks in (new, old)]
        for scene, new, old in cases
    ]
    rows = []
    for name, (new, old) in zip(classes, 100 * np.transpose(shares), strict=False):
        if name != "background" and (new.any() or old.any()) and (difference := mean_difference(new, old)):
            rows.append([name, f"{new.mean():.3f}", f"{old.mean():.3f}", difference.text(3)])
    return rows
