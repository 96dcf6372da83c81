"""Finding the frame that each label belongs to: in this run's recordings, beside the label, or from an earlier run."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from adapt_core.clicks.folder import KeptFrame, LabelFolder, camera_note, same_picture, still_of
from adapt_core.clicks.places import places_of
from adapt_core.data.marks import LabelledFrame, Mark
from adapt_core.training.progress import say
from panoseg.camera import Camera, Geometry
from panoseg.errors import PanosegError
from panoseg.files.home import panoseg_home
from panoseg.frames.frame import Frame
from panoseg.heads.base import Head
from panoseg.images.arrays import Size, size_of
from panoseg.labels.files import LABEL_ENDING, LabelFiles, frame_key, name_in

LIST_FILE = "labelled.json"
EARLIER = "earlier"  # among the stills: those of frames that are in none of the recordings


class Label(NamedTuple):
    """All that the folder says of one frame."""

    name: str
    labelme: Path | None
    mask: Path | None

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.labelme, self.mask) if path]

    @property
    def checksum(self) -> str:
        parts = self.name.encode(errors="replace"), *(path.read_bytes() for path in self.files)
        return hashlib.sha256(b"\0".join(parts)).hexdigest()


def labels_in(folder: LabelFolder) -> list[Label]:
    if not folder.path.is_dir():
        raise PanosegError(f"{folder.path} is not a folder; correct --labels")
    masks = LabelFiles(folder.path, {path: name_in(folder.path, path) for path in folder.masks()})
    names = [name for name in folder.names() if folder.marks(name) or folder.flags(name)]
    labels = [Label(name, folder.file(name), masks.find(name)) for name in names]
    rest = [path for path in masks.paths if path not in {label.mask for label in labels}]
    labels += [Label(LABEL_ENDING.sub("", name_in(folder.path, path)), None, path) for path in rest]
    if not labels:
        raise PanosegError(
            f"{folder.path} has no labels; give labelme JSON files or PNG masks, or make some with "
            "`python -m adapt_core.label`"
        )
    return labels


class LabelMatcher:
    """Is shown a run's frames one by one, and then lists the labelled ones beside their stills."""

    def __init__(self, path: Path) -> None:
        self._folder = LabelFolder(path)
        self._labels = {label.files[0]: label for label in labels_in(self._folder)}
        self._files = LabelFiles(path, {file: label.name for file, label in self._labels.items()})
        self._keys = {frame_key(label.name).partition("~")[0] for label in self._labels.values()}
        self._found: dict[str, dict] = {}

    def may_be_labelled(self, frame: Frame) -> bool:
        """By its name alone, which costs no decoding."""
        return frame_key(frame.name).partition("~")[0] in self._keys

    def claims(self, frame: Frame, stitched: np.ndarray, geometry: Geometry, still: Path) -> bool:
        """Whether there is a label for this frame, whose still must then be written."""
        file = self.may_be_labelled(frame) and self._files.find(self._folder.name_for(frame.name, stitched))
        if not file:
            return False
        label = self._labels[file]
        if kept := self._folder.kept_frame(label.name):
            if not same_picture(kept.frame.rgb, stitched):
                return False
        else:
            self._remember(label, frame, stitched, geometry)
        if label.name in self._found:
            return False
        self._found[label.name] = _entry(still.name, size_of(stitched), geometry.camera)
        return True

    def finish(self, stills: Path, camera: Camera, head: Head) -> None:
        """Add the stills of the frames that were not shown. `camera` is for those whose own is not known."""
        missing = []
        for number, (label, kept) in enumerate(self._unclaimed()):
            if not kept:
                missing.append(label.files[0])
                continue
            geometry, still = (kept.camera or camera).geometry(head), f"{EARLIER}/{number}.jpg"
            (stills / EARLIER).mkdir(exist_ok=True)
            (stills / still).write_bytes(still_of(kept.frame, geometry.level(kept.frame.rgb, kept.frame.size)))
            self._found[label.name] = _entry(still, kept.frame.size, geometry.camera)
        advice = "name each as `panoseg replay --masks` names its frame, or put a JPEG of that frame beside it"
        if not self._found:
            raise PanosegError(f"no label is for a frame of these recordings, such as {missing[0]}; {advice}")
        if missing:
            say(f"Warning: {len(missing)} labels such as {missing[0]} are for frames that are in no log; {advice}")
        (stills / LIST_FILE).write_text(json.dumps(self._found))

    def _unclaimed(self) -> Iterator[tuple[Label, KeptFrame | None]]:
        for label in self._labels.values():
            if label.name not in self._found:
                yield label, self._folder.kept_frame(label.name) or _memory().kept_frame(label.checksum)

    def _remember(self, label: Label, frame: Frame, stitched: np.ndarray, geometry: Geometry) -> None:
        """A label that came without its frame must still serve when this log is gone. The user's folder stays as is."""
        memory = _memory()
        if (earlier := memory.kept_frame(label.checksum)) and not same_picture(earlier.frame.rgb, stitched):
            raise PanosegError(
                f"{label.files[0]} fits two frames named {frame.name}, of which one is "
                f"{memory.file(label.checksum, '.jpg')}; put a JPEG of the right one beside the label"
            )
        if not earlier:
            memory.keep_as(label.checksum, frame, stitched, geometry.camera)


def _memory() -> LabelFolder:
    return LabelFolder(panoseg_home() / "labelled-frames")


def _entry(still: str, size: Size, camera: Camera) -> dict:
    return {"still": still, "size": size, "camera": camera_note(camera)}


def labelled_frames(path: Path, stills: Path, head: Head) -> list[LabelledFrame]:
    """Those that a `LabelMatcher` listed in `stills`."""
    folder, found, frames = LabelFolder(path), json.loads((stills / LIST_FILE).read_text()), []
    for label in labels_in(folder):
        if entry := found.get(label.name):
            geometry, size = Camera.model_validate(entry["camera"]).geometry(head), tuple(entry["size"])
            marks = [_placed(mark, geometry, size) for mark in _checked_marks(folder, label, size)]
            still, flags = stills / entry["still"], folder.flags(label.name) if label.labelme else set()
            is_logged = still.parent == stills
            frames.append(LabelledFrame(still, marks, flags, label.labelme, label.mask, geometry, size, is_logged))
    return frames


def _checked_marks(folder: LabelFolder, label: Label, size: Size) -> list[Mark]:
    if not label.labelme:
        return []
    width, height = size
    if (drawn_on := folder.size(label.name)) and drawn_on != size:
        raise PanosegError(
            f"{label.labelme} was drawn on {drawn_on[0]}x{drawn_on[1]} pixels but its frame has {width}x{height}; "
            "put a JPEG of the picture that it was drawn on beside it"
        )
    marks = folder.marks(label.name)
    for x, y in (point for mark in marks if mark.shape_type == "point" for point in mark.points):
        if not (0 <= x <= width and 0 <= y <= height):
            raise PanosegError(f"{label.labelme} has a click at {x:g}, {y:g}, outside its {width}x{height} frame")
    return marks


def _placed(mark: Mark, geometry: Geometry, size: Size) -> Mark:
    return mark._replace(points=tuple((x, y) for x, y in places_of(np.array(mark.points), geometry, size).tolist()))
