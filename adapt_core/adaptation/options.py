"""What a command was asked to do. Its `--help` explains each field."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from panoseg.heads import Task


@dataclass(frozen=True)
class InputOptions:
    """The frames, the model and the labels, which `run` and `label` are given alike."""

    logged_bag: Sequence[Path] = ()  # none for the last flight of each camera
    robot: str | None = None
    camera_name: str | None = None
    task: Task | None = None
    topic: str | None = None
    camera: Path | None = None
    model: str | None = None
    labels: Path | None = None
    classes: Path | None = None


@dataclass(frozen=True)
class RunOptions(InputOptions):
    """Of `python -m adapt_core.run`."""

    student: str | None = None
    input_size: tuple[int, int] | None = None
    recipe: str = "default"
    steps: int | None = None
    minutes: float | None = None
    seed: int | None = None
    backgrounds: Path | None = None
    source: Path | None = None
    check_set: Sequence[Path] | None = None  # the frames and their labels
    name: str | None = None
    out: Path | None = None
    deploy: str | None = None  # empty for this machine's store
    command: str = ""  # as typed


@dataclass(frozen=True)
class BenchmarkOptions:
    """Of `python -m adapt_core.reproduce`."""

    benchmark: str
    data: Path
    out: Path
    start: str
    recipe: str
    model: str | None = None
    source_steps: int = 80_000
    steps: int | None = None
    minutes: float | None = None
    seed: int | None = None
    command: str = ""
