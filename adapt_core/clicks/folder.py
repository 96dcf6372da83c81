"""A folder of labels for some of a log's frames: labelme files, and beside each a copy of its frame.

The copy lets labelme open the file, and lets a later flight use the labels when the log is gone.
"""

import base64
import binascii
import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np
from filelock import FileLock
from pydantic import BaseModel, Field

from adapt_core.data.marks import Mark
from panoseg.camera import Camera, Geometry
from panoseg.camera.file import BODY_FILE
from panoseg.errors import PanosegError
from panoseg.files.durable import replacing
from panoseg.files.yaml_files import write_yaml
from panoseg.frames.frame import Frame, FrameError
from panoseg.frames.stills import LOSSY_SUFFIXES, encode_jpeg, file_frame, opened_image, still_frame
from panoseg.images.arrays import Size, size_of
from panoseg.labels.classes import Groups
from panoseg.labels.files import files_under, name_in
from panoseg.labels.labelme import LabelmeFile
from panoseg.labels.text import read_json, validated

CLASSES_FILE = "classes.yaml"
LABELME_VERSION = "5.4.1"  # whose layout the files have
SAME_PICTURE = 3  # grey levels between two thumbnails, on average; JPEG alone makes under 1


class KeptFrame(NamedTuple):
    frame: Frame  # in the camera's own pixels
    camera: Camera | None  # that took it, without its body mask; None if another tool wrote the file


class _Note(BaseModel):
    """Under the key `panoseg`, which labelme keeps as it is."""

    format_version: Literal[1] = 1
    camera: Camera | None = None


class _NotedFile(LabelmeFile):
    flags: dict[str, bool] | None = None
    embedded: str | None = Field(default=None, alias="imageData")  # labelme's own copy of the frame
    panoseg: _Note = _Note()


class LabelFolder:
    """A `name` is a file's path in the folder, without `.json`. Each change is on the disk when its call returns."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser()

    def names(self) -> list[str]:
        """Of the labelme files."""
        paths = files_under(self.path, ".json") if self.path.is_dir() else []
        return [name_in(self.path, path) for path in paths if _is_labelme(read_json(path))]

    def masks(self) -> list[Path]:
        """The PNGs that are not frames."""
        return [path for path in files_under(self.path, ".png") if path.name != BODY_FILE and not _is_photograph(path)]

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
        file, picture = self._read(name), self._picture(name)
        try:
            if picture:
                return KeptFrame(file_frame(picture), file.panoseg.camera)
            if file.embedded:
                return KeptFrame(still_frame(base64.b64decode(file.embedded)), file.panoseg.camera)
        except (FrameError, binascii.Error) as error:
            raise PanosegError(f"{picture or self.file(name)}: {error}; restore that picture, or remove it") from error
        return None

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
        self.keep_as(name, frame, stitched, geometry.camera)
        return name

    def keep_as(self, name: str, frame: Frame, stitched: np.ndarray, camera: Camera) -> None:
        if not (picture := self._picture(name)):
            picture = self.file(name, ".jpg")
            with replacing(picture, durable=True) as draft:
                draft.write_bytes(still_of(frame, stitched))
        width, height = size_of(stitched)
        with self._editing(name, create=True) as content:
            content["imagePath"] = picture.name
            usual = {"imageData": None, "imageHeight": height, "imageWidth": width}
            for key, value in (usual | {"panoseg": {"format_version": 1, "camera": camera_note(camera)}}).items():
                content.setdefault(key, value)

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

    def file(self, name: str, suffix: str = ".json") -> Path:
        if not name or name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise PanosegError(f"{name!r} is not the name of a frame")
        usual, upper = (self.path / f"{name}{ending}" for ending in (suffix, suffix.upper()))
        return upper if upper.is_file() and not usual.exists() else usual

    def _picture(self, name: str) -> Path | None:
        if (png := self.file(name, ".png")).is_file() and _is_photograph(png):
            return png
        return next(filter(Path.is_file, (self.file(name, suffix) for suffix in sorted(LOSSY_SUFFIXES))), None)

    def _read(self, name: str) -> _NotedFile:
        path = self.file(name)
        return validated(_NotedFile, read_json(path), path) if path.is_file() else _NotedFile(shapes=[])

    @contextmanager
    def _editing(self, name: str, create: bool = False) -> Iterator[dict[str, Any]]:
        """All else that the file holds stays as it is."""
        path = self.file(name)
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


def _is_photograph(png: Path) -> bool:
    """A mask has few colours. So may a rendered frame, which is told by the labelme file that names it."""
    content = read_json(labelme) if (labelme := png.with_suffix(".json")).is_file() else None
    is_named = isinstance(content, dict) and PureWindowsPath(str(content.get("imagePath"))).name == png.name
    try:
        with opened_image(png.read_bytes()) as image:
            return image.mode in ("RGB", "RGBA") and (is_named or image.getcolors(256) is None)
    except FrameError as error:
        raise PanosegError(f"{png}: {error}") from error


def still_of(frame: Frame, rgb: np.ndarray) -> bytes:
    """A JPEG of `rgb`, which was made from `frame`. It is the frame's own where nothing has changed."""
    return frame.jpeg if frame.jpeg and rgb is frame.rgb else encode_jpeg(rgb)


def camera_note(camera: Camera) -> dict[str, Any]:
    return camera.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude={"body_png"})


def same_picture(one: np.ndarray, other: np.ndarray) -> bool:
    if one.shape != other.shape:
        return False
    thumbnails = (cv2.resize(rgb, (128, 64), interpolation=cv2.INTER_AREA) for rgb in (one, other))
    return bool(cv2.absdiff(*thumbnails).mean() < SAME_PICTURE)
