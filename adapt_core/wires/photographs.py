"""Training pictures cut from real frames, at the scales and angles at which a flight meets wires."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from adapt_core.data.augment import Rng, in_flight, log_uniform, photograph, recolour, turn
from adapt_core.data.labelled import LabelledImages, labelled_pairs, read_for_image
from adapt_core.renderer.conductors import add_hairlines, add_span
from adapt_core.training.device import process_group
from adapt_core.training.labelled_log import LabelledLog
from adapt_core.training.progress import tracked
from adapt_core.training.settings import Settings, Share
from panoseg.images.arrays import size_of
from panoseg.images.class_ids import UNLABELLED, WIRE_CLASSES
from panoseg.wires.pyramid import level_sizes, shrunk


class PhotographSettings(Settings):
    share: Share = 0.55  # of the crops that are not hard negatives; the others are rendered
    wire_centred_share: Share = 0.5
    span_chance: Share = 0.3  # of rendered wires across a crop


class Photograph(NamedTuple):
    rgb: np.ndarray
    wire: np.ndarray  # uint8, 255 x the share of each pixel that is wire
    unknown: np.ndarray | None = None  # uint8, 255 where there is no label


class LabelledPhotographs(Sequence[Photograph]):
    """A folder of labelled frames at the finest level of their pyramids, decoded once and kept in `cache`."""

    def __init__(self, folder: Path, cache: Path) -> None:
        labels, pairs = labelled_pairs(folder, dict.fromkeys(WIRE_CLASSES, ()))
        images = LabelledImages(WIRE_CLASSES, pairs, partial(read_for_image, labels))
        images.require_every_class()
        self._stored = LabelledLog(cache, len(pairs))
        for index in tracked(self._stored.missing(), "reading labels"):
            rgb, label = images[index]
            photo = Photograph(rgb, labels.coverage(pairs[index][1], size_of(rgb), 1), cv2.inRange(label, 255, 255))
            finest = level_sizes(size_of(rgb))[0]
            self._stored.write(index, **{name: shrunk(plane, finest) for name, plane in photo._asdict().items()})
        process_group().wait_for_everyone()

    def __len__(self) -> int:
        return len(self._stored)

    def __getitem__(self, index: int) -> Photograph:  # type: ignore[override]
        return Photograph(*(self._stored.read(range(len(self))[index], name) for name in Photograph._fields))


class PhotographedWires:
    """Labelled frames teach the real wires, and are backgrounds for rendered ones."""

    def __init__(self, photographs: Sequence[Photograph], settings: PhotographSettings) -> None:
        self.photographs, self.settings = photographs, settings

    def sample(self, rng: Rng, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        photo = self.photographs[int(rng.integers(len(self.photographs)))]
        zoom = log_uniform(rng, 0.8, 1.25) if rng.random() < 0.5 else log_uniform(rng, 0.55, 2.4)
        place = place_on_wire(rng, photo) if rng.random() < self.settings.wire_centred_share else None
        rgb, label = random_crop(rng, photo, size, zoom * base_zoom(photo), place)
        return varied(rng, rgb, label, self.settings.span_chance)


def varied(rng: Rng, rgb: np.ndarray, label: np.ndarray, span_chance: float) -> tuple[np.ndarray, np.ndarray]:
    """As another camera would see it on another day, and sometimes with rendered wires across it."""
    if rng.random() < span_chance:
        add_span(rng, rgb, label)
    rgb = recolour(rng, rgb)
    rgb = in_flight(rng, photograph(rng, rgb) if rng.random() < 0.4 else rgb, 0.6)
    if rng.random() < span_chance * 0.6:
        add_hairlines(rng, rgb, label)
    return rgb, label


def base_zoom(photo: Photograph) -> float:
    """Brings a frame to the base level of its pyramid."""
    return level_sizes(size_of(photo.wire))[-1][0] / photo.wire.shape[1]


def place_on_wire(rng: Rng, photo: Photograph) -> np.ndarray | None:
    places = cv2.findNonZero(photo.wire[::3, ::3])
    return None if places is None else 3 * rng.choice(places.reshape(-1, 2))


def random_crop(
    rng: Rng, photo: Photograph, size: tuple[int, int], zoom: float, place: np.ndarray | None = None
) -> list[np.ndarray]:
    """A picture and its label, cut by `random_view`, and then turned and mirrored."""
    rgb, wire, unknown = random_view(rng, photo, size, zoom, place)
    label = (wire > 127).view(np.uint8)
    if unknown is not None:
        label[(unknown > 127) & (label == 0)] = UNLABELLED
    return turn(rng, rgb, label)


def random_view(
    rng: Rng,
    photo: Photograph,
    size: tuple[int, int],
    zoom: float,
    place: np.ndarray | None = None,
    as_flown: bool = False,
) -> Photograph:
    """The part around `place` (x, y): enlarged by `zoom`, stretched a little and tilted.

    A view `as_flown` is hardly tilted, and as sharp as its frame.
    """
    frame, reach = np.array(photo.wire.shape[::-1]), np.array(size) / zoom / 2
    centre = rng.random(2) * frame if place is None else place + rng.uniform(-0.8, 0.8, 2) * reach
    centre = centre.clip(np.minimum(reach, frame / 2), np.maximum(frame - reach, frame / 2))
    angle = rng.normal(0, 0.1) if as_flown or rng.random() < 0.6 else rng.uniform(-np.pi / 4, np.pi / 4)
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    to_frame = rotation * np.exp(rng.normal(0, 0.1, (2, 1))) / zoom
    matrix = np.column_stack([to_frame, centre - to_frame @ size / 2])

    def cut(image: np.ndarray) -> np.ndarray:
        flags = (cv2.INTER_CUBIC if as_flown and image.ndim == 3 else cv2.INTER_LINEAR) | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix, size, flags=flags, borderMode=cv2.BORDER_REFLECT)

    return Photograph(cut(photo.rgb), cut(photo.wire), None if photo.unknown is None else cut(photo.unknown))
