"""labelme's JSON files, drawn as label images."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image, ImageDraw
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from panoseg.errors import PanosegError

LINE_WIDTH = 3


class Shape(BaseModel):
    label: str
    points: list[tuple[FiniteFloat, FiniteFloat]] = Field(min_length=2)
    shape_type: Literal["polygon", "rectangle", "circle", "line", "linestrip"] | None = None


class Annotation(BaseModel):
    shapes: list[Shape]
    width: int | None = Field(None, alias="imageWidth")
    height: int | None = Field(None, alias="imageHeight")


def read_annotation(path: Path) -> Annotation:
    try:
        return Annotation.model_validate(json.loads(path.read_bytes()))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "top level"
        raise PanosegError(f"{path}, {place}: {first['msg']}; correct it in labelme") from error
    except ValueError as error:
        raise PanosegError(f"{path} is not valid JSON ({error}); save it again with labelme") from error


def draw_annotation(ids: Mapping[str, int], unpainted: int, path: Path, rgb: np.ndarray) -> np.ndarray:
    """Later shapes cover earlier ones. A shape whose label is not in `ids` is left out."""
    annotation, size = read_annotation(path), (rgb.shape[1], rgb.shape[0])
    if (annotation.width or size[0], annotation.height or size[1]) != size:
        drawn_on = f"{annotation.width}x{annotation.height}"
        raise PanosegError(f"{path} was drawn on {drawn_on} pixels but its image has {size[0]}x{size[1]}; redraw it")
    label = Image.new("L", size, unpainted)
    for shape in annotation.shapes:
        if shape.label in ids:
            draw_shape(ImageDraw.Draw(label), shape, ids[shape.label])
    return np.array(label)


def draw_shape(pen: ImageDraw.ImageDraw, shape: Shape, value: int) -> None:
    points = np.array(shape.points)
    if shape.shape_type == "rectangle":
        pen.rectangle([*points.min(0), *points.max(0)], value)
    elif shape.shape_type == "circle":
        radius = np.linalg.norm(points[1] - points[0])
        pen.ellipse([*(points[0] - radius), *(points[0] + radius)], value)
    elif shape.shape_type in ("line", "linestrip"):
        pen.line(shape.points, value, LINE_WIDTH)
    else:
        pen.polygon(shape.points, value, value)
