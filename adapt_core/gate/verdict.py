"""From a candidate bundle to its verdict."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from adapt_core.gate.check_set import CheckSet, labelled_verdict
from adapt_core.gate.evidence import Scene, earlier_opinions, opinions, panorama_scene, unrefuted, wire_scene
from adapt_core.gate.holdout import MOST_HELD_OUT
from adapt_core.gate.report import Comparison, write_report
from adapt_core.gate.vetoes import Case, panorama_findings, wire_findings, wires_kept
from adapt_core.wires.source import RenderedWires
from panoseg.bundle import Bundle, Verdict
from panoseg.camera import Camera
from panoseg.engines.base import EngineError
from panoseg.frames.frame import evenly_spaced
from panoseg.logs.choice import distinct_views
from panoseg.segmenter import Segmenter

MOST_SCENES = 20
FEWEST_HELD_OUT = 3
FEWEST_VIEWS = 3
RENDERED_SCENES, RENDERED_SIZE = 8, (384, 256)


def judge(
    candidate: Bundle,
    running: Bundle,
    original: Bundle,
    frames: Sequence[np.ndarray],
    camera: Camera | None,
    report: Path,
    *,
    seen: Sequence[np.ndarray] = (),
    check_set: CheckSet | None = None,
) -> Verdict:
    """Judge on the held-out `frames` (stitched already), and write the reasons and pictures to the folder `report`.

    `seen` are the frames of training. They add evidence on what is too rare for a few frames, such as people.
    """
    return Gate(running, original, frames, camera, seen=seen, check_set=check_set).judge(candidate, report)


class Gate:
    """Runs the earlier models once, and then judges any number of candidates."""

    def __init__(
        self,
        running: Bundle,
        original: Bundle,
        frames: Sequence[np.ndarray],
        camera: Camera | None,
        *,
        seen: Sequence[np.ndarray] = (),
        check_set: CheckSet | None = None,
    ) -> None:
        self._manifest, self._camera, self._check_set = running.manifest, camera or Camera(), check_set
        earlier = {"running": running}
        if original.manifest.id != running.manifest.id and self._comparable(original):
            earlier["original"] = original
        held_out = _spread(frames, MOST_HELD_OUT)
        rng = np.random.default_rng(0)
        self._scenes = [self._scene(rgb, rng, True) for rgb in held_out]
        self._scenes += [self._scene(rgb, rng, False) for rgb in _spread(seen, MOST_SCENES - len(self._scenes))]
        self._rendered = list(_rendered_scenes()) if running.manifest.task == "powerline" else []
        self._running_scores: dict[str, Any] = {}
        with tempfile.TemporaryDirectory(prefix="panoseg-gate-") as cache:
            scenes = self._scenes + self._rendered
            self._earlier = {name: earlier_opinions(bundle, scenes, Path(cache)) for name, bundle in earlier.items()}
            if "original" in earlier and running.manifest.task == "panorama":  # new wires are no mistake
                self._earlier["running"] = list(map(unrefuted, self._earlier["running"], self._earlier["original"]))
            if check_set:
                with Segmenter(running, camera=camera, cache=Path(cache)) as segmenter:
                    self._running_scores = check_set.scores(segmenter)

    def judge(self, candidate: Bundle, report: Path) -> Verdict:
        comparisons: list[Comparison] = []
        try:
            verdict = self._judge(candidate, comparisons)
        except EngineError as error:
            verdict = Verdict(decision="reject", reasons=[f"the exported model does not run properly: {error}"])
        write_report(report, candidate.manifest, verdict, comparisons)
        return verdict

    def _judge(self, candidate: Bundle, comparisons: list[Comparison]) -> Verdict:
        if not self._comparable(candidate):
            reason = "its task or classes differ from the running model's, so the two cannot be compared"
            return Verdict(decision="not_enough_evidence", reasons=[reason])
        with tempfile.TemporaryDirectory(prefix="panoseg-gate-") as cache:
            with Segmenter(candidate, cache=Path(cache)) as segmenter:
                comparisons += self._compare(segmenter)
            verdict = self._unlabelled_verdict(comparisons)
            if not self._check_set:
                return verdict
            with Segmenter(candidate, camera=self._camera, cache=Path(cache)) as segmenter:
                labelled = labelled_verdict(self._check_set.scores(segmenter), self._running_scores)
        overruled = verdict.reasons if verdict.decision == "reject" and labelled.decision == "promote" else []
        return Verdict(
            decision=labelled.decision,
            reasons=[*labelled.reasons, *(f"overruled: {reason}" for reason in overruled)],
            measures=labelled.measures | verdict.measures,
        )

    def _compare(self, segmenter: Segmenter) -> Iterator[Comparison]:
        scenes, count = self._scenes + self._rendered, len(self._scenes)
        new = opinions(segmenter, scenes)
        for name, old in self._earlier.items():
            cases = [Case(*parts) for parts in zip(scenes, new, old, strict=True)]
            logged, rendered = cases[:count], cases[count:]
            if logged:
                found = wire_findings(logged) if rendered else panorama_findings(logged, self._manifest.classes)
                yield Comparison(name, logged, list(found))
            if rendered:
                yield Comparison(name, rendered, list(wires_kept(rendered, "rendered wires")))

    def _unlabelled_verdict(self, comparisons: Sequence[Comparison]) -> Verdict:
        findings = [(each.against, finding) for each in comparisons for finding in each.findings]
        measures = {f"{against}/{finding.name}": round(float(finding.value), 3) for against, finding in findings}
        measures = {name: value for name, value in measures.items() if math.isfinite(value)}
        if vetoes := [
            f"against the {against} model, {finding.reason}" for against, finding in findings if finding.failed
        ]:
            return Verdict(decision="reject", reasons=vetoes, measures=measures)
        held_out = sum(scene.held_out for scene in self._scenes)
        views = len(distinct_views(scene.rgb for scene in self._scenes))
        if held_out < FEWEST_HELD_OUT or views < FEWEST_VIEWS:
            reason = f"held-out frames: {held_out}, different views: {views}; log at least 25 varied frames"
            return Verdict(decision="not_enough_evidence", reasons=[reason], measures=measures)
        if not any(finding.name.startswith("kept/") for _, finding in findings):
            reason = "the earlier models are sure of nothing in these frames; give a labelled check set"
            return Verdict(decision="not_enough_evidence", reasons=[reason], measures=measures)
        reason = f"no veto in {len(findings)} checks on {len(self._scenes)} frames, {held_out} of them held out"
        checked = {finding.name for _, finding in findings}
        unseen = [name for name in ("people", "wires") if f"growth/{name}" in checked and f"kept/{name}" not in checked]
        blind_spots = [f"these frames show too few {name} to check that they are still found" for name in unseen]
        return Verdict(decision="promote", reasons=[reason, *blind_spots], measures=measures)

    def _comparable(self, bundle: Bundle) -> bool:
        return (bundle.manifest.task, bundle.manifest.classes) == (self._manifest.task, self._manifest.classes)

    def _scene(self, rgb: np.ndarray, rng: np.random.Generator, held_out: bool) -> Scene:
        if self._manifest.task == "panorama":
            return panorama_scene(rgb, self._manifest.input_size, self._camera, held_out)
        return wire_scene(rgb, rng, self._camera, held_out)


def _spread(frames: Sequence[np.ndarray], count: int) -> Iterator[np.ndarray]:
    return (frames[index] for index in evenly_spaced(len(frames), count))


def _rendered_scenes() -> Iterator[Scene]:
    """A log may show no wire at all, and a model that forgot wires would then look perfect."""
    rng = np.random.default_rng(0)
    for _ in range(RENDERED_SCENES):
        yield wire_scene(RenderedWires().sample(rng, RENDERED_SIZE)[0], rng, Camera(), held_out=False)
