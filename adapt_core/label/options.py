"""What `python -m adapt_core.label` was asked to do. Its `--help` explains each field."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from panoseg.heads import Task

DEFAULT_FRAMES = 24


@dataclass(frozen=True)
class LabelOptions:
    logged_bag: Sequence[Path] = ()  # none for the last flight of each camera
    robot: str | None = None
    camera_name: str | None = None
    task: Task | None = None
    topic: str | None = None
    camera: Path | None = None
    model: str | None = None
    classes: Path | None = None
    labels: Path | None = None
    against: str | None = None
    frames: int = DEFAULT_FRAMES
    port: int = 0
    no_browser: bool = False
