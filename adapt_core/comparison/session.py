"""A comparison from its first question to its result. Use one from one thread at a time."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from adapt_core.adaptation.preparation import engine_cache
from adapt_core.adaptation.recordings import Recording
from adapt_core.comparison.conclusion import Conclusion, conclude, withdraw
from adapt_core.comparison.disputes import Disputes, FrameDisputes, Vocabulary
from adapt_core.comparison.frames import Still, unknown_training, unseen_stills
from adapt_core.comparison.record import FOLDER, NEITHER, SKIP, SUFFIX, Answers
from adapt_core.comparison.sequence import MOST_QUESTIONS
from adapt_core.training.progress import tracked
from panoseg.bundle import Bundle
from panoseg.bundle.manifest import digest
from panoseg.errors import PanosegError
from panoseg.labels.classes import read_classes
from panoseg.segmenter import Segmenter


class Question(NamedTuple):
    """What is at this point? Nothing here says which model said what."""

    number: int  # from 1
    frame: str  # for `Comparison.picture`
    x: int
    y: int
    radius: int  # in pixels: a wire counts if it comes this near
    choices: tuple[str, ...]  # NEITHER and SKIP are answers too


class State(NamedTuple):
    """It holds no running score, whose steps would tell which model said what."""

    answered: int
    most_questions: int
    frames: int
    warnings: list[str]
    conclusion: Conclusion | None  # once there is no further question


class Comparison:
    def __init__(self, candidate: Bundle, baseline: Bundle, stills: Sequence[Still], answers: Answers, path: Path):
        self.candidate, self.baseline, self.path = candidate, baseline, path
        self._stills, self._answers = {still.name: still for still in stills}, answers
        self._conclusion = self._concluded()

    @classmethod
    def open(
        cls,
        model: Bundle,
        against: Bundle,
        recordings: Sequence[Recording],
        labels: Path,
        *,
        topic: str | None = None,
        classes: Path | None = None,
    ) -> "Comparison":
        """Resumes from the folder `labels`, or else runs both models. The candidate is the one adapted later."""
        candidate, baseline = _in_order(model, against)
        manifests = candidate.manifest, baseline.manifest
        vocabulary = Vocabulary.of(*manifests, read_classes(classes) if classes else None)
        stills = unseen_stills(recordings, topic, manifests)
        ids = [manifest.id for manifest in manifests]
        views = [(still.name, still.digest, repr(still.geometry.camera.model_dump())) for still in stills]
        key = digest(
            [ids, views, vocabulary.names, [part.tolist() for part in (vocabulary.scored, *vocabulary.tables)]]
        )
        path = labels / FOLDER / f"{ids[0]}-against-{ids[1]}-{key[:8]}{SUFFIX}"
        if path.exists():
            return cls(candidate, baseline, stills, Answers.load(path), path)
        masks = zip(stills, masks_of(stills, (candidate, baseline)), strict=True)
        disputes = Disputes([FrameDisputes.of(still.name, pair, vocabulary) for still, pair in masks], vocabulary)
        answers = Answers(
            candidate_id=ids[0],
            baseline_id=ids[1],
            frames=tuple(still.name for still in stills),
            at_stake=disputes.at_stake,
            counted=disputes.counted,
            # Starting again brings the same questions, and no second chance of a lucky draw.
            points=tuple(disputes.draw(MOST_QUESTIONS, np.random.default_rng(int(key, 16)))),
        )
        answers.save(path)
        return cls(candidate, baseline, stills, answers, path)

    def question(self) -> Question | None:
        if self._answers.is_finished:
            return None
        count = len(self._answers.answers)
        point = self._answers.points[count]
        return Question(count + 1, point.frame, point.x, point.y, point.radius, point.choices)

    def picture(self, frame: str) -> np.ndarray:
        """RGB, in the pixels that a question's x and y count."""
        if not (still := self._stills.get(frame)):
            raise PanosegError(f"this comparison has no frame {frame!r}")
        return still.geometry.stitched(still.rgb)

    def answer(self, number: int, choice: str) -> None:
        """It is on the disk when this returns. `number` is the question's, so a repeated request counts once."""
        question = self.question()
        if not question or question.number != number:
            raise PanosegError(f"question {number} is not the one being asked; reload the page")
        if choice not in (*question.choices, NEITHER, SKIP):
            raise PanosegError(f"{choice!r} is no answer to question {number}")
        self._keep(*self._answers.answers, choice)

    def undo(self) -> None:
        """Take back the last answer, if any, and the verdict that rested on it. The same question comes again."""
        self._keep(*self._answers.answers[:-1])

    def state(self) -> State:
        answers, warnings = self._answers, unknown_training([self.candidate.manifest, self.baseline.manifest])
        return State(len(answers.answers), len(answers.points), len(answers.frames), warnings, self._conclusion)

    def _keep(self, *choices: str) -> None:
        if Answers.load(self.path) != self._answers:
            self._answers = Answers.load(self.path)
            self._conclusion = self._concluded()
            raise PanosegError(f"another program has changed {self.path}; close it, and reload the page")
        answers = self._answers.with_answers(*choices)
        answers.save(self.path)
        self._answers = answers
        self._conclusion = self._concluded()

    def _concluded(self) -> Conclusion | None:
        if self._answers.is_finished:
            return conclude(self.candidate, self.baseline, self._answers, self.path.stem)
        withdraw(self.path.stem)
        return None


def masks_of(stills: Sequence[Still], bundles: Sequence[Bundle]) -> Iterator[list[np.ndarray]]:
    with ExitStack() as stack:
        segmenters = [stack.enter_context(Segmenter(bundle, cache=engine_cache())) for bundle in bundles]
        for still in tracked(stills, "running the models"):
            rgb = still.rgb
            yield [segmenter(segmenter.prepare(rgb, geometry=still.geometry)).mask for segmenter in segmenters]


def _in_order(model: Bundle, against: Bundle) -> tuple[Bundle, Bundle]:
    one, other = model.manifest, against.manifest
    if one.task != other.task:
        raise PanosegError(f"{one.title} is a {one.task} model and {other.title} a {other.task} one; compare in a task")
    if one.id == other.id:
        raise PanosegError(f"both models are {one.title}; give the new one as --model and the old one as --against")

    def age(bundle: Bundle) -> tuple[bool, float]:
        manifest = bundle.manifest
        return manifest.adapted, manifest.provenance.date.timestamp() if manifest.adapted and manifest.provenance else 0

    return (against, model) if age(against) > age(model) else (model, against)
