"""A folder of labels for some of a log's frames: labelme files, and beside each a copy of its frame.

The copy lets labelme open the file, and lets a later flight use the labels when the log is gone.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np
from filelock import FileLock
from pydantic import BaseModel

from panoseg.camera import Camera, Geometry
from panoseg.errors import PanosegError
from panoseg.files.durable import replacing
from panoseg.files.yaml_files import write_yaml
from panoseg.frames.frame import Frame, FrameError
from panoseg.frames.stills import LOSSY_SUFFIXES, encode_jpeg, file_frame
from panoseg.images.arrays import Size, size_of
from panoseg.labels.classes import Groups
from panoseg.labels.files import files_under, name_in
from panoseg.labels.labelme import LabelmeFile
from panoseg.labels.text import read_json, validated

CLASSES_FILE = "classes.yaml"
LABELME_VERSION = "5.4.1"  # whose layout the files have
SAME_PICTURE = 3  # grey levels between two thumbnails, on average; JPEG alone makes under 1


class Mark(NamedTuple):
    """A labelme shape. Its points are in the camera's own pixels: the frame's, or the stitched panorama's."""

    label: str
    points: tuple[tuple[float, float], ...]
    shape_type: str = "point"


class KeptFrame(NamedTuple):
    frame: Frame  # in the camera's own pixels
    camera: Camera | None  # that took it, without its body mask; None if another tool wrote the file


class _Note(BaseModel):
    """Under the key `panoseg`, which labelme keeps as it is."""

    format_version: Literal[1] = 1
    camera: Camera | None = None


class _NotedFile(LabelmeFile):
    flags: dict[str, bool] | None = None
    panoseg: _Note = _Note()


class LabelFolder:
    """A `name` is a file's path in the folder, without `.json`. Each change is on the disk when its call returns."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser()

    def names(self) -> list[str]:
        """Of the labelme files."""
        paths = files_under(self.path, ".json") if self.path.is_dir() else []
        return [name_in(self.path, path) for path in paths if _is_labelme(read_json(path))]

    def marks(self, name: str) -> list[Mark]:
        shapes = self._read(name).shapes
        return [Mark(shape.label, tuple(shape.points), shape.shape_type or "polygon") for shape in shapes]

    def flags(self, name: str) -> set[str]:
        """Those that are set."""
        return {flag for flag, is_set in (self._read(name).flags or {}).items() if is_set}

    def size(self, name: str) -> Size | None:
        """Of the picture that the marks were made on."""
        return self._read(name).size

    def kept_frame(self, name: str) -> KeptFrame | None:
        if not (picture := self._picture(name)):
            return None
        try:
            return KeptFrame(file_frame(picture), self._read(name).panoseg.camera)
        except FrameError as error:
            raise PanosegError(f"{picture}: {error}; restore it, or remove it") from error

    def name_for(self, frame_name: str, stitched: np.ndarray) -> str:
        """The frame's own name, unless another flight's frame has that here. There need be no such file yet."""
        for name in (frame_name if number == 1 else f"{frame_name}~{number}" for number in count(1)):
            kept = self.kept_frame(name)
            if kept is None or same_picture(kept.frame.rgb, stitched):
                break
        return name

    def keep(self, frame: Frame, geometry: Geometry) -> str:
        """Make a frame ready for marks, if it is not yet. Returns the name that they go under."""
        stitched = geometry.stitched(frame.rgb)
        name = self.name_for(frame.name, stitched)
        if not (picture := self._picture(name)):
            picture = self._file(name, ".jpg")
            with replacing(picture, durable=True) as draft:
                draft.write_bytes(frame.jpeg if frame.jpeg and stitched is frame.rgb else encode_jpeg(stitched))
        width, height = size_of(stitched)
        camera = geometry.camera.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude={"body_png"})
        with self._editing(name, create=True) as content:
            content["imagePath"] = picture.name
            usual = {"imageData": None, "imageHeight": height, "imageWidth": width}
            for key, value in (usual | {"panoseg": {"format_version": 1, "camera": camera}}).items():
                content.setdefault(key, value)
        return name

    def add(self, name: str, mark: Mark) -> None:
        """`name` comes from `keep`."""
        with self._editing(name) as content:
            content["shapes"].append(mark._asdict() | {"group_id": None, "flags": {}})

    def remove(self, name: str, mark: Mark) -> None:
        """The last mark that equals this one, if there is any."""
        with self._editing(name) as content:
            if found := [index for index, other in enumerate(self.marks(name)) if other == mark]:
                del content["shapes"][found[-1]]

    def set_flag(self, name: str, flag: str, is_set: bool) -> None:
        with self._editing(name) as content:
            content["flags"] = (content.get("flags") or {}) | {flag: is_set}

    @property
    def classes_file(self) -> Path | None:
        """Stands in for --classes."""
        return path if (path := self.path / CLASSES_FILE).is_file() else None

    def save_classes(self, groups: Groups) -> None:
        entries = [name if members == (name,) else {name: list(members)} for name, members in groups.items()]
        with replacing(self.path / CLASSES_FILE, durable=True) as draft:
            write_yaml(draft, entries)

    def _file(self, name: str, suffix: str = ".json") -> Path:
        if not name or name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise PanosegError(f"{name!r} is not the name of a frame")
        usual, upper = (self.path / f"{name}{ending}" for ending in (suffix, suffix.upper()))
        return upper if upper.is_file() and not usual.exists() else usual

    def _picture(self, name: str) -> Path | None:
        """A PNG is a frame only beside a labelme file. Elsewhere it is a mask."""
        suffixes = sorted(LOSSY_SUFFIXES) + [".png"] * self._file(name).is_file()
        return next(filter(Path.is_file, (self._file(name, suffix) for suffix in suffixes)), None)

    def _read(self, name: str) -> _NotedFile:
        path = self._file(name)
        return validated(_NotedFile, read_json(path), path) if path.is_file() else _NotedFile(shapes=[])

    @contextmanager
    def _editing(self, name: str, create: bool = False) -> Iterator[dict[str, Any]]:
        """All else that the file holds stays as it is."""
        path = self._file(name)
        if not (create or path.is_file()):
            raise PanosegError(f"{path} is missing, so nothing can be added to it")
        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path / ".lock"):
            content = read_json(path) if path.is_file() else {"version": LABELME_VERSION, "flags": {}, "shapes": []}
            validated(_NotedFile, content, path)
            yield content
            validated(_NotedFile, content, path)
            with replacing(path, durable=True) as draft:
                draft.write_text(json.dumps(content, indent=2) + "\n")


def _is_labelme(content: Any) -> bool:
    return isinstance(content, dict) and "shapes" in content


def same_picture(one: np.ndarray, other: np.ndarray) -> bool:
    if one.shape != other.shape:
        return False
    thumbnails = (cv2.resize(rgb, (128, 64), interpolation=cv2.INTER_AREA) for rgb in (one, other))
    return bool(cv2.absdiff(*thumbnails).mean() < SAME_PICTURE)
