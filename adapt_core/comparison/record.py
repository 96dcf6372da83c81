"""A comparison on disk: its questions, and the answers so far."""

import json
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError, model_validator

from adapt_core.comparison.sequence import Estimate, Tally, estimate
from panoseg.bundle.provenance import Record
from panoseg.errors import PanosegError
from panoseg.files.durable import replacing

# No reader of labels opens such a file, so training cannot learn the answers that judge it.
FOLDER, SUFFIX = "comparisons", ".answers"
NEITHER, SKIP = "(neither)", "(skip)"


class Point(Record):
    frame: str
    x: int
    y: int
    radius: int
    choices: tuple[str, ...]
    candidate: str  # what each model says there
    baseline: str


class Answers(Record):
    format_version: Literal[1] = 1
    candidate_id: str
    baseline_id: str
    frames: tuple[str, ...]
    at_stake: float = Field(ge=0, allow_inf_nan=False)  # see `Disputes`
    counted: float = Field(default=1, gt=0, le=1)  # likewise
    answers: tuple[str, ...] = ()  # to the first of the points: a choice, NEITHER or SKIP
    points: tuple[Point, ...]

    @model_validator(mode="after")
    def _consistent(self) -> "Answers":
        if len(self.answers) > len(self.points) or not {point.frame for point in self.points} <= set(self.frames):
            raise ValueError("the answers, the points and the frames do not belong together")
        return self

    @property
    def answered(self) -> list[tuple[Point, str]]:
        """Without the skipped points, which are taken to be like the others."""
        return [(point, answer) for point, answer in zip(self.points, self.answers, strict=False) if answer != SKIP]

    @property
    def tally(self) -> Tally:
        return tally_of(self.answered)

    @property
    def estimate(self) -> Estimate:
        return estimate(self.tally, self.at_stake, self.counted)

    @property
    def is_finished(self) -> bool:
        return len(self.answers) == len(self.points) or self.estimate.outcome != "undecided"

    def with_answers(self, *answers: str) -> "Answers":
        return self.model_copy(update={"answers": answers})

    def save(self, path: Path) -> None:
        try:
            with replacing(path, durable=True) as draft:
                draft.write_text(json.dumps(self.model_dump(mode="json")) + "\n")
        except OSError as error:
            raise PanosegError(f"{path} cannot be written ({error.strerror}); check the disk and --labels") from error

    @classmethod
    def load(cls, path: Path) -> "Answers":
        try:
            return cls.model_validate(json.loads(path.read_bytes()))
        except (ValueError, ValidationError) as error:
            raise PanosegError(
                f"{path} is damaged or from a newer panoseg; upgrade, or delete it to start that comparison again"
            ) from error


def tally_of(answered: list[tuple[Point, str]]) -> Tally:
    candidate = sum(answer == point.candidate for point, answer in answered)
    baseline = sum(answer == point.baseline for point, answer in answered)
    return Tally(candidate, len(answered) - candidate - baseline, baseline)
