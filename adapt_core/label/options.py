"""What `python -m adapt_core.label` was asked to do. Its `--help` explains each field."""

from dataclasses import dataclass

from adapt_core.adaptation.options import InputOptions

DEFAULT_FRAMES = 24


@dataclass(frozen=True)
class LabelOptions(InputOptions):
    against: str | None = None
    frames: int = DEFAULT_FRAMES
    port: int = 0
    no_browser: bool = False
