"""The frames on a page, each with what the folder says of it. Other tabs and programs may write there too."""

import hashlib
import math
import os
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from adapt_core.clicks.folder import LabelFolder, still_of
from adapt_core.data.marks import Mark
from panoseg.camera import Geometry
from panoseg.errors import PanosegError
from panoseg.frames.frame import Frame
from panoseg.frames.stills import encode_jpeg, still_frame
from panoseg.images.arrays import Size, size_of
from panoseg.labels.files import files_under, name_in

THUMBNAIL_HEIGHT = 128
NOT_LOGGED = math.inf  # the position of a frame that only the folder has


class Labels(NamedTuple):
    marks: tuple[Mark, ...] = ()
    flags: frozenset[str] = frozenset()


@dataclass(eq=False)
class Picture:
    """A frame in the camera's own pixels."""

    id: str
    frame_name: str
    name: str  # of its label file
    position: float
    geometry: Geometry
    size: Size
    jpeg: bytes = field(repr=False)
    thumbnail: bytes = field(repr=False)
    is_kept: bool = False  # the file `name` exists, and is known to be this picture's

    @property
    def rgb(self) -> np.ndarray:
        return still_frame(self.jpeg).rgb


class Album:
    def __init__(self, folder: LabelFolder) -> None:
        self.folder = folder
        self.pictures: list[Picture] = []  # replaced and never changed, so any thread may go through it
        self.files: dict[str, Labels] = {}  # likewise
        self._stamps: dict[Path, tuple[int, ...]] = {}
        self._lock = threading.RLock()
        self.refresh()

    def __getitem__(self, picture_id: str) -> Picture:
        for picture in self.pictures:
            if picture.id == picture_id:
                return picture
        raise PanosegError("this page has no such frame; reload it")

    def labels(self, picture: Picture) -> Labels:
        return self.files.get(picture.name, Labels()) if picture.is_kept else Labels()

    def refresh(self) -> None:
        """Read the files that have changed."""
        with self._lock:
            stamps = _stamps_in(self.folder.path)
            if stamps == self._stamps:
                return
            changed = {name_in(self.folder.path, path) for path in stamps if stamps[path] != self._stamps.get(path)}
            names = self.files if stamps.keys() == self._stamps.keys() else self.folder.names()
            files = {
                name: self._read(name) if name in changed or name not in self.files else self.files[name]
                for name in names
            }
            self.files, self._stamps = files, stamps
            for picture in self.pictures:
                if picture.is_kept:
                    picture.is_kept = picture.name in files
                elif picture.name in files:
                    self._identify(picture, picture.rgb)

    def admit(self, frame: Frame, stitched: np.ndarray, geometry: Geometry, position: float = NOT_LOGGED) -> None:
        jpeg, (width, height) = still_of(frame, stitched), size_of(stitched)
        small = max(1, round(width * THUMBNAIL_HEIGHT / height)), THUMBNAIL_HEIGHT
        thumbnail = encode_jpeg(cv2.resize(stitched, small, interpolation=cv2.INTER_AREA), 80)
        picture_id = hashlib.sha256(os.fsencode(frame.name) + jpeg).hexdigest()[:16]
        picture = Picture(picture_id, frame.name, frame.name, position, geometry, (width, height), jpeg, thumbnail)
        with self._lock:
            self._identify(picture, stitched)
            twins = (other for other in self.pictures if other.id == picture_id or _share_a_file(other, picture))
            twin = next(twins, None)
            if twin and twin.geometry.camera == geometry.camera:
                picture = twin
            if twin:  # the folder's copy gives way to the log's frame, whose camera may have a body mask
                picture.id, picture.position = twin.id, min(twin.position, position)
            others = [other for other in self.pictures if other is not twin]
            self.pictures = sorted([*others, picture], key=lambda one: one.position)

    def add(self, picture: Picture, mark: Mark) -> bool:
        """False if the mark is there already."""
        with self._lock:
            self._keep(picture)
            if mark in self.labels(picture).marks:
                return False
            self.folder.add(picture.name, mark)
            return True

    def remove(self, picture: Picture, mark: Mark) -> bool:
        """False if the mark is gone already."""
        with self._lock:
            self.refresh()
            if mark not in self.labels(picture).marks:
                return False
            self.folder.remove(picture.name, mark)
            return True

    def set_flag(self, picture: Picture, flag: str, is_set: bool) -> None:
        with self._lock:
            if is_set != (flag in self.labels(picture).flags):
                self._keep(picture)
                self.folder.set_flag(picture.name, flag, is_set)

    def _keep(self, picture: Picture) -> None:
        self.refresh()
        if picture.is_kept:
            return
        frame = still_frame(picture.jpeg)
        self._identify(picture, frame.rgb)
        self.folder.keep_as(picture.name, frame, frame.rgb, picture.geometry.camera)
        picture.is_kept = True
        self.refresh()
        if picture.name not in self.files:
            picture.is_kept = False
            raise PanosegError(f"labels named {picture.name} would never be read; rename that image or its folder")

    def _identify(self, picture: Picture, stitched: np.ndarray) -> None:
        picture.name = self.folder.name_for(picture.frame_name, stitched)
        picture.is_kept = picture.name in self.files

    def _read(self, name: str) -> Labels:
        return Labels(tuple(self.folder.marks(name)), frozenset(self.folder.flags(name)))


def _share_a_file(one: Picture, other: Picture) -> bool:
    return one.is_kept and other.is_kept and one.name == other.name


def _stamps_in(folder: Path) -> dict[Path, tuple[int, ...]]:
    stamps: dict[Path, tuple[int, ...]] = {}
    for path in files_under(folder, ".json") if folder.is_dir() else ():
        with suppress(FileNotFoundError):
            status = path.stat()
            stamps[path] = status.st_ino, status.st_mtime_ns, status.st_size
    return stamps
