"""The labelled frames of a panorama run, read as classes: clicks, and the regions of polygons and masks."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from adapt_core.clicks.classes import ROBOT, TaughtClasses
from adapt_core.clicks.places import points_of
from adapt_core.data.marks import LabelledFrame
from panoseg.errors import PanosegError
from panoseg.images.arrays import Size
from panoseg.images.class_ids import UNLABELLED
from panoseg.labels.drawings import Drawing, DrawnLabels
from panoseg.labels.labelme import labelme_drawing
from panoseg.labels.names import ClassNames
from panoseg.labels.pngs import PngLabels
from panoseg.labels.text import read_json

REGION_WIDTH = 1024  # at which regions are sampled
MOST_REGION_POINTS = 2000  # over all frames; the probe's cost grows with their cube
MOST_POINTS_PER_CLASS = 40  # in one frame


class Examples(NamedTuple):
    places: np.ndarray  # (n, 2)
    labels: np.ndarray  # (n,), indices of the classes or of the robot
    clicks: int  # the first so many; the rest are drawn from regions


class Annotations:
    """Making one checks every name and every mask."""

    def __init__(
        self, frames: Sequence[LabelledFrame], classes: TaughtClasses, folder: Path, has_classes_file: bool
    ) -> None:
        self.frames, self.classes = frames, classes
        self._names = ClassNames(classes.groups | {ROBOT: (ROBOT,)})
        for frame in frames:
            for mark in frame.marks:
                if self._names.id_of(mark.label) is None:
                    raise classes.unknown(mark.label, frame.labelme)
        drawings = {frame.labelme: _regions_drawn(frame.labelme, frame) for frame in frames if frame.labelme}
        self._drawings = {path: drawing for path, drawing in drawings.items() if drawing.shapes}
        self._drawn = DrawnLabels(self._drawings, self._names)
        masks = [frame.mask for frame in frames if frame.mask]
        self._masks = PngLabels(masks, folder, classes.groups, self._names, has_classes_file, None) if masks else None
        with_regions = sum(map(self.has_regions, frames))
        per_class = np.clip(MOST_REGION_POINTS // max(1, with_regions * len(classes.names)), 1, MOST_POINTS_PER_CLASS)
        self.examples = [self._examples(frame, int(per_class)) for frame in frames]

    def has_regions(self, frame: LabelledFrame) -> bool:
        return bool(frame.mask) or frame.labelme in self._drawings

    def regions(self, frame: LabelledFrame, size: Size) -> np.ndarray:
        """The label of each pixel of the levelled frame at `size`, or 255. Polygons cover the mask."""
        own = np.full(frame.size[::-1], UNLABELLED, np.uint8)
        if frame.mask and self._masks:
            own = self._masks.read(frame.mask)
            if own.shape[::-1] != frame.size:
                found, wanted = ("x".join(map(str, sides)) for sides in (own.shape[::-1], frame.size))
                raise PanosegError(f"{frame.mask} is {found} but its frame is {wanted}; label it at that size")
        if frame.labelme and frame.labelme in self._drawings:
            drawn = self._drawn.read(frame.labelme, frame.size)
            own = np.where(drawn == UNLABELLED, own, drawn)
        places = np.stack(np.meshgrid(*((np.arange(side) + 0.5) / side for side in size)), axis=-1)
        points = points_of(places, frame.geometry, frame.size)
        x, y = np.nan_to_num(points).astype(int).clip(0, np.array(frame.size) - 1).T
        return np.where(np.isnan(points[:, 0]), np.uint8(UNLABELLED), own[y, x]).reshape(size[::-1])

    def counts(self) -> np.ndarray:
        """Of the examples of each class, and last of the robot."""
        labels = np.concatenate([examples.labels for examples in self.examples])
        return np.bincount(labels, minlength=self.classes.robot + 1)

    def _examples(self, frame: LabelledFrame, per_class: int) -> Examples:
        clicks = [(mark.points[0], self._names.id_of(mark.label)) for mark in frame.marks if mark.shape_type == "point"]
        found = [(place, label) for place, label in clicks if label != UNLABELLED]
        click_count = len(found)
        if self.has_regions(frame):
            width, height = frame.geometry.levelled_size(frame.size)
            size = (
                (REGION_WIDTH, max(1, round(REGION_WIDTH * height / width)))
                if width > REGION_WIDTH
                else (width, height)
            )
            regions, rng = self.regions(frame, size), np.random.default_rng(0)
            for label in np.unique(regions[regions != UNLABELLED]):
                pixels = np.argwhere(regions == label)[:, ::-1]
                # A large region gets more points, but far fewer than its area would give it.
                count = int(np.ceil(per_class * (len(pixels) / regions.size) ** 0.25))
                found += [(place, label) for place in (rng.choice(pixels, count) + 0.5) / size]
        places = np.array([place for place, _ in found], np.float32).reshape(-1, 2)
        return Examples(places, np.array([label for _, label in found], np.int64), click_count)


def _regions_drawn(path: Path, frame: LabelledFrame) -> Drawing:
    drawing = labelme_drawing(read_json(path), path, path.stem)
    shapes = [shape for shape, mark in zip(drawing.shapes, frame.marks, strict=False) if mark.shape_type != "point"]
    return drawing._replace(shapes=shapes)
