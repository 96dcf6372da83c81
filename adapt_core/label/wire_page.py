"""The page on which clicks correct a wire model."""

from collections import Counter
from functools import lru_cache

import numpy as np
from pydantic import validate_call

from adapt_core.adaptation.job import Job
from adapt_core.adaptation.preparation import engine_cache
from adapt_core.clicks.folder import LabelFolder
from adapt_core.data.marks import Mark
from adapt_core.label.album import NOT_LOGGED, Picture
from adapt_core.label.marking_page import MarkingPage, Point, overlay_png
from adapt_core.label.options import LabelOptions
from adapt_core.label.page import Choice, Json, counted
from adapt_core.wires.drawn import NO_WIRES, NOT_A_WIRE, WIRE
from adapt_core.wires.tracing import mark_under
from panoseg.errors import PanosegError
from panoseg.labels.classes import plain
from panoseg.segmenter import Segmenter
from panoseg.wires.pyramid import level_sizes

CHOICES = Choice(NOT_A_WIRE, "n", "#00d5ff"), Choice(WIRE, "w", "#3cff00", points=2)
MARKED, REFUTED = 1, 2
COLOURS = (0, 0, 0, 0), (255, 0, 255, 190), (0, 213, 255, 150)


class WirePage(MarkingPage):
    def __init__(self, job: Job, folder: LabelFolder, options: LabelOptions) -> None:
        if options.classes:
            raise PanosegError("a wire model has no classes to choose; leave out --classes")
        super().__init__(job, folder, options)
        self._marked: dict[Picture, np.ndarray] = {}
        self._mark_at = lru_cache(maxsize=64)(self._find_mark)
        self.actions["no-wires"] = self.set_no_wires

    def study(self) -> None:
        with self.model_bundle() as bundle, Segmenter(bundle, cache=engine_cache()) as segmenter:
            for picture in self.unprepared():
                mask = segmenter(segmenter.prepare(picture.rgb, geometry=picture.geometry)).mask
                self._marked[picture] = self.job.head.thumbnail(mask, level_sizes(picture.size)[-1]).astype(bool)

    def describe(self) -> Json:
        return super().describe() | {
            "steps": {"click": "Correct the marks", "finish": "Train"},
            "classes_title": "Corrections",
            "first_class": NOT_A_WIRE,
            "no_wires": self._has_no_wires(),
            "hint": (
                "The model's marks are pink, and Space hides them. With “not a wire”, click a false one. "
                "With “wire”, click on two points along a wire that it missed."
            ),
        }

    def choices(self) -> list[Choice]:
        clicks = Counter(self.labels())
        return [choice._replace(clicks=clicks[choice.name]) for choice in CHOICES]

    def name_of(self, label: str) -> str | None:
        return plain(label) if plain(label) in (NOT_A_WIRE, WIRE) else None

    def saved(self) -> str:
        flagged = sum(NO_WIRES in file.flags for file in self.album.files.values())
        return counted(len(self.labels()), "correction") + f" and {counted(flagged, 'frame')} with no wires" * bool(
            flagged
        )

    def is_prepared(self, picture: Picture) -> bool:
        return picture in self._marked

    def overlay_stage(self, picture: Picture) -> int:
        return picture in self._marked

    def overlay_inputs(self) -> object:
        return self.album.files

    def overlay(self, picture: Picture) -> bytes:
        if picture not in self._marked:
            raise PanosegError("the model has not seen this frame yet")
        marked, labels = self._marked[picture], self.album.labels(picture)
        refuted = marked if NO_WIRES in labels.flags else np.zeros_like(marked)
        for mark in labels.marks:
            if mark.shape_type == "point" and self.name_of(mark.label) == NOT_A_WIRE:
                refuted = refuted | self._mark_at(picture, mark.points[0])
        return overlay_png(np.where(refuted, REFUTED, marked * MARKED).astype(np.uint8), COLOURS)

    def save(self, picture: Picture, mark: Mark) -> bool:
        if self.name_of(mark.label) == WIRE and self._has_no_wires():
            raise PanosegError("This flight is marked as having no wires. Untick that first.")
        return super().save(picture, mark)

    @validate_call
    def set_no_wires(self, value: bool) -> None:
        self.album.refresh()
        if value and self.is_reading:
            raise PanosegError("Not all of the flight has been read yet. Try again when its frames have been chosen.")
        for picture in self._flight() if value else ():
            if any(self.name_of(mark.label) == WIRE for mark in self.album.labels(picture).marks):
                raise PanosegError(f"A wire is drawn in the frame {picture.name}. Remove that first.")
        for picture in self._flight():
            self.album.set_flag(picture, NO_WIRES, value)

    def _find_mark(self, picture: Picture, click: Point) -> np.ndarray:
        marked = self._marked[picture]
        return mark_under(np.multiply(click, marked.shape[::-1]) / picture.size - 0.5, marked)

    def _flight(self) -> list[Picture]:
        return [picture for picture in self.album.pictures if picture.position != NOT_LOGGED]

    def _has_no_wires(self) -> bool:
        """One flag is enough to tick the box, so that unticking it can clear whatever a crash has left."""
        return any(NO_WIRES in self.album.labels(picture).flags for picture in self._flight())
