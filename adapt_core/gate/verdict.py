"""From a candidate bundle to its verdict."""

import math
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from adapt_core.gate.check_set import CheckSet, Scores, labelled_verdict
from adapt_core.gate.evaluation import EVALUATIONS
from adapt_core.gate.evidence import BaselineMasks, CandidateMasks, candidate_masks
from adapt_core.gate.refuted import FAINT, Refuted, faint_measurements
from adapt_core.gate.report import CANDIDATE, BaselineComparison, write_report
from adapt_core.gate.sufficiency import too_few_frames
from adapt_core.gate.vetoes import Case, Measurement, widths_kept, wires_kept
from adapt_core.training.parts import StandIn, Teacher
from panoseg.bundle import Bundle, Manifest, Verdict
from panoseg.bundle.manifest import Veto
from panoseg.camera import Camera
from panoseg.engines.base import EngineError
from panoseg.errors import PanosegError
from panoseg.scoring.scores import Scorer
from panoseg.segmenter import Segmenter

FULL_TEACHER = "full_teacher"  # among the measures: 1, or 0 where a weaker teacher stood in


def judge(
    candidate: Bundle,
    running: Bundle | None,
    original: Bundle | None,
    frames: Sequence[np.ndarray],
    camera: Camera | None,
    report: Path,
    *,
    teacher: Teacher | None = None,
    refuted: Refuted | None = None,
    seen: Sequence[np.ndarray] = (),
    check_set: CheckSet | None = None,
    others: Mapping[str, Bundle] | None = None,
    cache: Path | None = None,
) -> Verdict:
    """Judge on the held-out `frames`, and write the reasons and pictures to the folder `report`.

    Frames are in `camera`'s own pixels, so stitched already. Levelled ones come with the `levelled_camera`.
    Panoramas need a `teacher` that answers in the candidate's classes. `running` and `original` may then have other
    classes, or be None.
    `refuted` gives the marks that a wire model may drop, because a person refuted them.
    `seen` are the frames of training. They add evidence on what is too rare for a few frames, such as people.
    `others` are further models that the candidate would replace, each under the name to report it by.
    `cache` keeps the engines for later use; without one they are thrown away.
    """
    gate = Gate(
        running,
        original,
        frames,
        camera,
        new=candidate.manifest,
        teacher=teacher,
        refuted=refuted,
        seen=seen,
        check_set=check_set,
        others=others,
        cache=cache,
    )
    return gate.judge(candidate, report)


class Gate:
    """Runs the teacher and the earlier models once, and then judges any number of candidates.

    They have the task, classes and input size of `new`, or by default the running model's.
    """

    def __init__(
        self,
        running: Bundle | None,
        original: Bundle | None,
        frames: Sequence[np.ndarray],
        camera: Camera | None,
        *,
        new: Manifest | None = None,
        teacher: Teacher | None = None,
        refuted: Refuted | None = None,
        seen: Sequence[np.ndarray] = (),
        check_set: CheckSet | None = None,
        others: Mapping[str, Bundle] | None = None,
        cache: Path | None = None,
    ) -> None:
        if not (new := new or (running.manifest if running else None)):
            raise ValueError("with no running model, give `new`")
        evaluation = EVALUATIONS[new.task]
        if not evaluation.needs_teacher:
            if not running or running.manifest.task != new.task:
                raise PanosegError(f"the gate needs a running {new.task} model to compare with")
            new = running.manifest
        self._manifest, self._check_set, camera = new, check_set, camera or Camera()
        self._caveat, self._running = teacher.why if isinstance(teacher, StandIn) else "", running
        self._check_set_camera = (check_set and check_set.camera) or camera
        replaced = self._distinct({"running": running, **(others or {})})
        baselines = self._distinct(replaced | {"original": original})
        self._earlier = {name: bundle.manifest for name, bundle in baselines.items()}
        self._scores: dict[str, Scores] = {}
        self._cache = cache
        with self._engine_cache() as cache:
            self._evaluation = evaluation(new, baselines, teacher, frames, seen, camera, cache, refuted)
            if check_set:
                for name, bundle in replaced.items():
                    if self._comparable(bundle):
                        with Segmenter(bundle, camera=self._check_set_camera, cache=cache) as segmenter:
                            self._scores[name] = check_set.scores(segmenter)

    def judge(self, candidate: Bundle, report: Path) -> Verdict:
        comparisons: list[BaselineComparison] = []
        scorers = {name: scores.scorer for name, scores in self._scores.items()}
        try:
            verdict = self._judge(candidate, comparisons, scorers)
        except EngineError as error:
            verdict = Verdict(decision="reject", reasons=[f"the exported model does not run properly: {error}"])
        verdict = verdict.model_copy(update={"reasons": [*verdict.reasons, *self._remarks()]})
        write_report(report, candidate.manifest, verdict, comparisons, self._earlier, scorers)
        return verdict

    def _remarks(self) -> Iterator[str]:
        yield from self._evaluation.remarks
        if self._caveat:
            yield f"judged by a weaker teacher: {self._caveat}"
        if left_out := self._evaluation.usable.summary():
            yield f"left out: {left_out}"

    def _judge(self, candidate: Bundle, comparisons: list[BaselineComparison], scorers: dict[str, Scorer]) -> Verdict:
        if not self._comparable(candidate):
            reason = "its task or classes differ from the running model's, so the two cannot be compared"
            return Verdict(decision="not_enough_evidence", reasons=[reason])
        with self._engine_cache() as cache:
            with Segmenter(candidate, cache=cache) as segmenter:
                comparisons += self._compare(segmenter)
            verdict = self._unlabelled_verdict(comparisons)
            if not self._check_set:
                return self._open_to_answers(verdict, comparisons)
            with Segmenter(candidate, camera=self._check_set_camera, cache=cache) as segmenter:
                scores = self._check_set.scores(segmenter)
        scorers[CANDIDATE] = scores.scorer
        return labelled_verdict(scores, self._scores, verdict, _vetoes(comparisons), self._manifest.classes)

    def _open_to_answers(self, verdict: Verdict, comparisons: Sequence[BaselineComparison]) -> Verdict:
        """With all that a comparison must know to overrule it."""
        ids = {name: manifest.id for name, manifest in self._earlier.items()}
        vetoes = tuple(
            Veto(measure=veto.name, against_id=ids.get(each.against), reason=veto.reason)
            for each in comparisons
            for veto in _vetoes([each])
        )
        return verdict.model_copy(update={"running_id": ids.get("running"), "vetoes": vetoes})

    @contextmanager
    def _engine_cache(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="panoseg-gate-") as folder:
            yield self._cache or Path(folder)

    def _compare(self, segmenter: Segmenter) -> list[BaselineComparison]:
        evaluation = self._evaluation
        new = candidate_masks(segmenter, [*evaluation.logged, *evaluation.rendered, *evaluation.faint])
        comparisons = list(self._compared(new, evaluation.baselines))
        if all(self._missing(each, comparisons) for each in comparisons if each.is_logged):
            comparisons += self._compared(new, evaluation.fallback())
        return comparisons

    def _compared(
        self, new: Sequence[CandidateMasks], baselines: Mapping[str, Sequence[BaselineMasks]]
    ) -> Iterator[BaselineComparison]:
        evaluation = self._evaluation
        scenes = [*evaluation.logged, *evaluation.rendered, *evaluation.faint]
        first_rendered, first_faint = len(evaluation.logged), len(scenes) - len(evaluation.faint)
        for name, old in baselines.items():
            cases = [Case(*parts) for parts in zip(scenes, new, old, strict=True)]
            logged, rendered, faint = cases[:first_rendered], cases[first_rendered:first_faint], cases[first_faint:]
            on_log = _measured(evaluation.measurements(name, logged)) if logged else []
            yield BaselineComparison(name, logged, on_log)
            if rendered:
                found = [*wires_kept(rendered, "rendered wires"), *widths_kept(rendered, "rendered wires")]
                yield BaselineComparison(name, rendered, found, is_logged=False)
            if faint:
                yield BaselineComparison(name, faint, _measured(faint_measurements(faint, on_log)), is_logged=False)

    def _missing(self, on_log: BaselineComparison, comparisons: Sequence[BaselineComparison]) -> list[str]:
        against, cases = on_log.against, on_log.cases
        measurements = [one for each in comparisons if each.against == against for one in each.measurements]
        return list(too_few_frames(cases)) or list(self._evaluation.missing_evidence(against, cases, measurements))

    def _unlabelled_verdict(self, comparisons: Sequence[BaselineComparison]) -> Verdict:
        measurements = [(f"{each.against}/{one.name}", one.value) for each in comparisons for one in each.measurements]
        measures = {name: round(float(value), 3) for name, value in measurements}
        if self._evaluation.needs_teacher:
            measures[FULL_TEACHER] = float(not self._caveat)
        if vetoes := _vetoes(comparisons):
            return Verdict(decision="reject", reasons=[veto.reason for veto in vetoes], measures=measures)
        on_log = [each for each in comparisons if each.is_logged]
        cases = on_log[0].cases
        # One baseline that knows these frames is enough to judge by.
        missing = [self._missing(each, comparisons) for each in on_log]
        if all(missing):
            reasons = missing[-1] if self._evaluation.needs_teacher else missing[0]
            return Verdict(decision="not_enough_evidence", reasons=reasons, measures=measures)
        if self._caveat and self._running and _had_full_teacher(self._running):
            reason = "the running model had a stronger teacher, whose corrections this one would take for mistakes"
            return Verdict(decision="not_enough_evidence", reasons=[reason], measures=measures)
        held_out = sum(case.scene.held_out for case in cases)
        reason = f"no veto in {len(measurements)} checks on {len(cases)} frames, {held_out} of them held out"
        checked = {measurement.name for each in on_log for measurement in each.measurements}
        unchecked = [name for name in self._evaluation.subjects if f"kept/{name}" not in checked]
        if rest := [name for name in unchecked if name != "people"]:
            reason += f"; too rare in them to be checked: {', '.join(rest)}"
        people = ["these frames show too few people to check that they are still found"] * ("people" in unchecked)
        only_faint = bool(self._evaluation.faint) and "kept/wires" not in checked
        laid = [f"no real wire was checked, only {FAINT} laid over the held-out frames"] * only_faint
        return Verdict(decision="promote", reasons=[reason, *people, *laid], measures=measures)

    def _comparable(self, bundle: Bundle) -> bool:
        return (bundle.manifest.task, bundle.manifest.classes) == (self._manifest.task, self._manifest.classes)

    def _distinct(self, bundles: Mapping[str, Bundle | None]) -> dict[str, Bundle]:
        """Each model once, under its first name. Without a teacher, only those that have the same classes."""
        task, found = self._manifest.task, dict[str, tuple[str, Bundle]]()
        for name, bundle in bundles.items():
            if (
                bundle
                and bundle.manifest.task == task
                and (EVALUATIONS[task].needs_teacher or self._comparable(bundle))
            ):
                found.setdefault(bundle.manifest.id, (name, bundle))
        return dict(found.values())


def _had_full_teacher(bundle: Bundle) -> bool:
    verdict = bundle.manifest.verdict
    return bool(verdict and verdict.measures.get(FULL_TEACHER))


def _measured(measurements: Iterable[Measurement]) -> list[Measurement]:
    """A measure with nothing to go on is not a check that passed."""
    return [measurement for measurement in measurements if math.isfinite(measurement.value)]


def _vetoes(comparisons: Sequence[BaselineComparison]) -> list[Measurement]:
    return [
        replace(measurement, reason=f"against the {each.against} model, {measurement.reason}")
        for each in comparisons
        for measurement in each.measurements
        if measurement.failed
    ]
