"""What the replay report and the gate's have in common: one self-contained page, in which users' text stays text."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from panoseg.frames.stills import encode_jpeg
from panoseg.images.overlay import palette


def render(package: str, **fields: Any) -> str:
    """The package's report.html, which may use page.html and parts.html from here."""
    loader = ChoiceLoader([PackageLoader(name, "") for name in (package, "panoseg.replay")])
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.get_template("report.html").render(fields)


def class_colours(classes: Sequence[str]) -> dict[str, str]:
    colours = zip(classes, palette(classes), strict=False)
    return {name: f"#{colour.tobytes().hex()}" for name, colour in colours if name != "background"}


def embedded(data: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def embedded_jpeg(rgb: np.ndarray) -> str:
    return embedded(encode_jpeg(rgb, 80), "image/jpeg")
