"""What one labelled frame says about wires, pixel by pixel."""

from collections.abc import Sequence
from itertools import pairwise
from os.path import commonpath
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from adapt_core.data.marks import LabelledFrame, Mark
from adapt_core.training.progress import say
from adapt_core.wires.pseudo_labels import fineness, grown
from adapt_core.wires.tracing import mark_under, wire_between
from panoseg.errors import PanosegError
from panoseg.images.arrays import Size, size_of
from panoseg.images.class_ids import UNLABELLED, WIRE_CLASSES
from panoseg.labels.classes import plain, ungrouped
from panoseg.labels.drawings import DrawnLabels
from panoseg.labels.labelme import labelme_drawing
from panoseg.labels.names import ClassNames
from panoseg.labels.pngs import PngLabels
from panoseg.labels.text import read_json
from panoseg.wires.pyramid import level_sizes, shrunk

NOT_A_WIRE, WIRE, NO_WIRES = "not a wire", "wire", "no wires"
CLICKED = ("point", "line", "linestrip")  # the other shapes are regions
BORDER = 3  # pixels of the pyramid's base level around a mark or a wire's polygon, which are background


class Correction(NamedTuple):
    """Masks of the finest level of a frame's pyramid. Where none is set, the teacher decides."""

    wire: np.ndarray
    background: np.ndarray
    unknown: np.ndarray


class WireLabels:
    """Making one checks every mark and mask."""

    def __init__(self, frames: Sequence[LabelledFrame]) -> None:
        groups = ungrouped(WIRE_CLASSES)
        self._names = ClassNames(groups | {WIRE_CLASSES[0]: (NOT_A_WIRE,)})
        # As one more class, what no shape covers stays apart from what is drawn as background.
        self._region_names = ClassNames({NOT_A_WIRE: (), WIRE: (), "background": ()})
        masks = [frame.mask for frame in frames if frame.mask]
        folder = Path(commonpath([path.parent for path in masks] or [Path()]))
        self._masks = PngLabels(masks, folder, groups, self._names, False, None) if masks else None
        for frame in frames:
            self._check(frame)
        if others := {mark.label for frame in frames for mark in frame.marks if self._class_of(mark) is None}:
            say(f"Warning: shapes labelled {', '.join(map(repr, sorted(others)))} are left out; label wires {WIRE!r}")
        if all(self._is_silent(frame) for frame in frames):
            raise PanosegError(f"no label says anything about wires; use {WIRE!r}, {NOT_A_WIRE!r} or {NO_WIRES!r}")

    def read(self, frame: LabelledFrame, found: np.ndarray) -> Correction:
        """`found` is the probability of wire that the person saw, at the finest level."""
        size, border = size_of(found), BORDER * fineness(found)
        wire, background, unknown = self._regions(frame, size, border)
        rgb = shrunk(frame.rgb, level_sizes(size_of(frame.rgb))[0])
        for mark in frame.marks:
            points = np.array(mark.points) * size - 0.5
            if mark.shape_type in CLICKED and self._class_of(mark) == 0:
                for point in _along(points):
                    background |= grown(mark_under(point, found), border)
            elif mark.shape_type in CLICKED:
                for start, end in pairwise(points):
                    if np.linalg.norm(end - start) >= 1:
                        traced, corridor = wire_between(start, end, rgb)
                        wire |= traced
                        unknown |= corridor
        background |= has_no_wires(frame)
        return Correction(wire, background & ~wire, unknown & ~wire & ~background)

    def _regions(self, frame: LabelledFrame, size: Size, border: int) -> Correction:
        """A mask speaks for its whole frame. Polygons speak only for themselves, as they may be a few corrections."""

        def levelled(region: np.ndarray) -> np.ndarray:
            upright = frame.geometry.level(region * np.uint8(255), frame.size)
            return cv2.resize(upright, size, interpolation=cv2.INTER_AREA) > 127

        wire, background = np.zeros((2, *size[::-1]), bool)
        if frame.mask and self._masks:
            mask = self._masks.read(frame.mask)
            wire, background = levelled(mask == 1), levelled(mask == 0)
        if frame.labelme:
            drawing = labelme_drawing(read_json(frame.labelme), frame.labelme, frame.labelme.stem)
            shapes = [
                shape._replace(name=(NOT_A_WIRE, WIRE)[index])
                for shape, mark in zip(drawing.shapes, frame.marks, strict=True)
                if mark.shape_type not in CLICKED and (index := self._class_of(mark)) in (0, 1)
            ]
            regions = DrawnLabels({frame.labelme: drawing._replace(shapes=shapes)}, self._region_names)
            drawn = regions.read(frame.labelme, frame.size)
            refuted, added = levelled(drawn == 0), levelled(drawn == 1)
            wire, background = (wire & ~refuted) | added, background | refuted | grown(added, border)
        return Correction(wire, background, np.zeros_like(wire))

    def _class_of(self, mark: Mark) -> int | None:
        return None if (index := self._names.id_of(mark.label)) == UNLABELLED else index

    def _is_silent(self, frame: LabelledFrame) -> bool:
        return not (frame.mask or has_no_wires(frame)) and all(self._class_of(mark) is None for mark in frame.marks)

    def _check(self, frame: LabelledFrame) -> None:
        for mark in frame.marks:
            index = self._class_of(mark)
            if index is None and mark.shape_type in CLICKED:
                raise PanosegError(f"{frame.labelme} has a label {mark.label!r}; use {WIRE!r} or {NOT_A_WIRE!r}")
            if index == 1 and mark.shape_type == "point":
                raise PanosegError(f"{frame.labelme} marks a wire with one point; draw a line along it instead")
            if index == 1 and has_no_wires(frame):
                raise PanosegError(f"{frame.labelme} has both a wire and the flag {NO_WIRES!r}; remove one")
        if frame.mask and self._masks and (size := size_of(self._masks.read(frame.mask))) != frame.size:
            found, wanted = ("x".join(map(str, sides)) for sides in (size, frame.size))
            raise PanosegError(f"{frame.mask} is {found} but its frame is {wanted}; label it at that size")


def has_no_wires(frame: LabelledFrame) -> bool:
    return NO_WIRES in map(plain, frame.flags)


def _along(points: np.ndarray) -> np.ndarray:
    """A line along a false mark counts as clicks at its corners and between them."""
    return np.concatenate([points, (points[1:] + points[:-1]) / 2])
