"""What the pages for classes and for wires share: frames, marks on them, overlays, and the command that trains."""

import io
import secrets
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import filterfalse
from typing import Annotated

import numpy as np
from PIL import Image
from pydantic import Field, FiniteFloat, validate_call

from adapt_core.adaptation.job import Job
from adapt_core.clicks.folder import LabelFolder
from adapt_core.data.marks import Mark
from adapt_core.label.album import NOT_LOGGED, Album, Labels, Picture
from adapt_core.label.options import LabelOptions
from adapt_core.label.page import Choice, Json, Page, counted
from adapt_core.label.selection import MOST_LABELLED, Selection
from panoseg.bundle import typed_command
from panoseg.errors import PanosegError
from panoseg.frames.frame import FrameError

Point = tuple[FiniteFloat, FiniteFloat]
Points = Annotated[tuple[Point, ...], Field(min_length=1, max_length=2)]
SHAPES = {1: "point", 2: "line"}  # by their number of points


class MarkingPage(Page):
    def __init__(self, job: Job, folder: LabelFolder, options: LabelOptions) -> None:
        super().__init__(job, folder, options)
        self.album = Album(folder)
        self.selection = Selection(job, options.frames, self._is_labelled, self.background)
        self.is_reading = True
        self.opened: list[Picture] = []
        self._shown: tuple[object, str] = None, ""
        self.actions |= {"open": self.open, "marks": self.add_mark, "marks/remove": self.remove_mark}
        self.pictures |= {
            "picture.jpg": lambda frame: self.album[frame].jpeg,
            "thumbnail.jpg": lambda frame: self.album[frame].thumbnail,
            "overlay.png": lambda frame: self.overlay(self.album[frame]),
        }

    @abstractmethod
    def choices(self) -> list[Choice]: ...

    @abstractmethod
    def name_of(self, label: str) -> str | None:
        """The choice that a label in a file stands for."""

    @abstractmethod
    def study(self) -> None:
        """Work out what the overlays need, for one frame after another."""

    @abstractmethod
    def is_prepared(self, picture: Picture) -> bool: ...

    @abstractmethod
    def overlay(self, picture: Picture) -> bytes: ...

    @abstractmethod
    def overlay_stage(self, picture: Picture) -> int:
        """0 while there is no overlay. It rises when the frame's preparation improves it."""

    @abstractmethod
    def overlay_inputs(self) -> object:
        """All that overlays depend on. While it stays equal, the browser keeps those that it has."""

    def work(self) -> list[Callable[[], None]]:
        return [self._collect, self.study]

    def describe(self) -> Json:
        activity = self._activity()  # first, so that all else is at least as new
        self.refresh()
        if (inputs := self.overlay_inputs()) != self._shown[0]:
            self._shown = inputs, secrets.token_hex(6)
        return {
            "activity": activity,
            "frames": [self._described(picture) for picture in self.album.pictures],
            "classes": [choice._asdict() for choice in self.choices()],
            "revision": self._shown[1],
            "saved": f"{self.saved()} saved",
            "folder": str(self.folder.path),
            "command": self.command(),
            "advice": self.advice(),
        }

    def is_useless(self) -> bool:
        return super().is_useless() and not (self.is_reading or self.album.pictures)

    def refresh(self) -> None:
        """Catch up with the folder and with the work in the background."""
        self.album.refresh()

    def saved(self) -> str:
        return counted(len(self.labels()), "click")

    def labels(self) -> list[str]:
        """Of every mark in the folder."""
        return [self.name_of(mark.label) or mark.label for file in self.album.files.values() for mark in file.marks]

    def farewell(self) -> str:
        with self.lock:
            self.refresh()
        if not any(file.marks or file.flags for file in self.album.files.values()):
            return f"Nothing has been labelled for the camera {self.job.camera_name}."
        return f"{self.saved()} saved. To train:\n  {self.command()}"

    def command(self) -> str:
        """It names the recordings, since a bare --logged-bag may mean others by the time it is run."""
        options = self.options
        arguments = ["--logged-bag", *(str(recording.path.absolute()) for recording in self.job.recordings)]
        flags = {
            "--task": None if self.job.logs else self.job.task,
            "--camera-name": options.camera_name,
            "--topic": options.topic,
            "--camera": options.camera and options.camera.expanduser().absolute(),
            **self.model_flags(),
            "--labels": self.folder.path,
        }
        arguments += [part for flag, value in flags.items() if value for part in (flag, str(value))]
        return typed_command("adapt_core.run", arguments)

    def advice(self) -> list[str]:
        """Sentences to go with the command."""
        return [
            "Add --deploy user@robot to send the model to the robot if the gate promotes it.",
            "Give the same --labels with later flights: the folder has a copy of each frame that you labelled.",
        ]

    def model_flags(self) -> dict[str, object]:
        return {"--model": self.options.model}

    @validate_call
    def open(self, frame: str) -> None:
        self.opened = [self.album[frame]]

    @validate_call
    def add_mark(self, frame: str, label: str, points: Points) -> Json:
        picture = self.check(frame, points)
        if not any(choice.name == self.name_of(label) and choice.points == len(points) for choice in self.choices()):
            raise PanosegError(f"{label!r} with {counted(len(points), 'point')} is none of this page's labels")
        if len(set(points)) < len(points):
            raise PanosegError("A line needs two different points. Click further apart.")
        return {"changed": self.save(picture, Mark(label, points, SHAPES[len(points)]))}

    def save(self, picture: Picture, mark: Mark) -> bool:
        return self.album.add(picture, mark)

    def check(self, frame: str, points: Points) -> Picture:
        picture = self.album[frame]
        if not all(0 <= x <= picture.size[0] and 0 <= y <= picture.size[1] for x, y in points):
            raise PanosegError("that point is outside the frame")
        return picture

    @validate_call
    def remove_mark(self, frame: str, label: str, points: Points) -> Json:
        return {"changed": self.album.remove(self.album[frame], Mark(label, points, SHAPES[len(points)]))}

    def unprepared(self) -> Iterator[Picture]:
        """Until the page stops: first the frame on the screen, then those with marks."""
        while not self.background.stopping.is_set():
            pictures = self.album.pictures
            marked = [picture for picture in pictures if self.album.labels(picture).marks]
            if picture := next(filterfalse(self.is_prepared, (*self.opened, *marked, *pictures)), None):
                yield picture
            else:
                self.background.rest()

    def _activity(self) -> str:
        pictures = self.album.pictures
        ready = sum(map(self.is_prepared, pictures))
        reading = f"Choosing frames: {self.selection.read} read so far. " * self.is_reading
        preparing = f"Colours are ready on {ready} of {len(pictures)} frames. You can click on any."
        return reading + preparing * (ready < len(pictures) and not self.background.has_failed)

    def _described(self, picture: Picture) -> Json:
        marks = [mark for mark in self.album.labels(picture).marks if mark.shape_type in SHAPES.values()]
        return {
            "id": picture.id,
            "name": picture.name,
            "width": picture.size[0],
            "height": picture.size[1],
            "is_earlier": picture.position == NOT_LOGGED and not self.is_reading,
            "overlay": self.overlay_stage(picture),
            "marks": [
                {"label": mark.label, "points": mark.points, "class": self.name_of(mark.label)} for mark in marks
            ],
        }

    def _is_labelled(self, frame_name: str) -> bool:
        return self.album.files.get(frame_name, Labels()) != Labels()

    def _collect(self) -> None:
        """The log's frames, and then those that only the folder has, for as long as other programs add some."""
        tried: set[str] = set()
        try:
            for position, frame, geometry in self.selection:
                try:
                    self.album.admit(frame, geometry.stitched(frame.rgb), geometry, position)
                except FrameError as error:
                    self.background.notify(f"Skipped the frame {frame.name}: {error}")
                if not tried:  # so that earlier clicks count before a long log has been read
                    self._adopt(tried)
        finally:
            self.is_reading = False
        while self.background.rest():
            self._adopt(tried)

    def _adopt(self, tried: set[str]) -> None:
        for name, file in self.album.files.items():
            if name in tried or not file.marks or self.background.stopping.is_set():
                continue
            tried.add(name)
            if any(picture.is_kept and picture.name == name for picture in self.album.pictures):
                continue
            if sum(picture.position == NOT_LOGGED for picture in self.album.pictures) >= MOST_LABELLED:
                self.background.notify("Not all labelled frames are shown here. Training uses them all.")
                continue
            try:
                if kept := self.folder.kept_frame(name):
                    kept.frame.name, camera = name, kept.camera or self.job.camera
                    self.album.admit(kept.frame, kept.frame.rgb, camera.geometry(self.job.head))
            except PanosegError as error:
                self.background.notify(f"Skipped the labels {name}: {error}")


def overlay_png(ids: np.ndarray, colours: Sequence[Sequence[int]] | np.ndarray) -> bytes:
    """`colours` has RGBA for each id. Any other id is clear."""
    table = np.zeros((256, 4), np.uint8)
    table[: len(colours)] = colours
    image, file = Image.fromarray(ids), io.BytesIO()
    image.putpalette(table.tobytes(), "RGBA")
    image.save(file, "PNG", compress_level=1)
    return file.getvalue()
