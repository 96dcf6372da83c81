"""labelme's JSON: one file a frame, drawn as labelme draws it."""

import base64
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import Image, ImageDraw
from pydantic import BaseModel, Field, field_validator, model_validator

from panoseg.frames.frame import FrameError
from panoseg.frames.stills import opened_image
from panoseg.images.arrays import Size
from panoseg.labels.drawings import Coordinate, Drawing, Shape
from panoseg.labels.text import validated

LINE_WIDTH = 3


class _Shape(BaseModel):
    label: str
    points: list[tuple[Coordinate, Coordinate]] = Field(min_length=1)
    shape_type: Literal["polygon", "rectangle", "circle", "line", "linestrip", "point", "mask"] | None = None
    mask: bytes | None = None  # a PNG, whose corner is the first point

    @field_validator("mask")
    @classmethod
    def _decoded(cls, mask: bytes | None) -> bytes | None:
        try:
            png = mask and base64.b64decode(mask)
            if png:
                _region(png)
        except FrameError as error:
            raise ValueError(error) from error
        return png

    @model_validator(mode="after")
    def _is_whole(self) -> "_Shape":
        if self.shape_type == "mask" and not self.mask:
            raise ValueError("a shape of the type mask needs its mask")
        if self.shape_type != "point" and len(self.points) < 2:
            raise ValueError(f"a {self.shape_type or 'polygon'} needs more than one point")
        return self

    def paint(self, pen: ImageDraw.ImageDraw, _: Size, value: int) -> None:
        points = np.array(self.points)
        if self.shape_type == "rectangle":
            pen.rectangle([*points.min(0), *points.max(0)], value)
        elif self.shape_type == "circle":
            radius = np.linalg.norm(points[1] - points[0])
            pen.ellipse([*(points[0] - radius), *(points[0] + radius)], value)
        elif self.shape_type in ("line", "linestrip"):
            pen.line(self.points, value, LINE_WIDTH)
        elif self.shape_type == "point":
            pen.point(self.points, value)
        elif self.shape_type == "mask" and self.mask:
            pen.bitmap(points.min(0).astype(int).tolist(), _region(self.mask), value)
        else:
            pen.polygon(self.points, value, value)


class LabelmeFile(BaseModel):
    shapes: list[_Shape]
    width: int | None = Field(default=None, alias="imageWidth")
    height: int | None = Field(default=None, alias="imageHeight")

    @property
    def size(self) -> Size | None:
        return (self.width, self.height) if self.width and self.height else None


def labelme_drawing(content: Any, path: Path, frame_name: str) -> Drawing:
    file = validated(LabelmeFile, content, path)
    return Drawing("labelme", path, frame_name, [Shape(shape.label, shape.paint) for shape in file.shapes], file.size)


def _region(png: bytes) -> Image.Image:
    with opened_image(png) as image:
        return Image.fromarray(np.asarray(image.convert("L")) > 0)
