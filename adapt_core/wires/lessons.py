"""What a step of fine-tuning shows: crops of the labelled log, and rendered scenes that recall what the model knew."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from pydantic import PositiveInt

from adapt_core.data.augment import Rng, log_uniform, recolour, turn
from adapt_core.data.crops import CropSource
from adapt_core.renderer.conductors import add_span
from adapt_core.training.labelled_log import LabelledLog
from adapt_core.training.method import TrainingSample
from adapt_core.training.settings import PixelsByDevice, Settings, Share
from adapt_core.wires.logged import level_zoom
from adapt_core.wires.photographs import Photograph, random_view
from adapt_core.wires.pseudo_labels import grown
from panoseg.images.arrays import size_of
from panoseg.images.class_ids import UNLABELLED

Crop = list[np.ndarray]  # the planes of a `Photograph`
CLEARANCE = 4  # pixels from a rendered wire at which the background begins


class LessonSettings(Settings):
    # In a smaller crop, the deep features differ from those of a whole frame, and what is learnt does not carry over.
    crop: PixelsByDevice = PixelsByDevice(cpu=320, gpu=384)
    logged_crops: PositiveInt = 2  # for each rendered one
    wire_centred_share: Share = 0.1
    colour_change: Share = 0.2
    corrected_share: Share = 0.4  # of the logged crops, given labels: those that show a correction
    span_chance: Share = 0.5  # of rendered wires across such a crop, which show what a false mark is not
    source_share: Share = 0.3  # of the logged crops, which a labelled set replaces if there is one


@dataclass(frozen=True)
class Lessons:
    logs: Sequence[LabelledLog]  # of `Photograph`s
    corrected: np.ndarray  # (N, 3): a frame of the first log, and the x and y of a correction in it
    rendered: CropSource
    labelled_set: CropSource | None
    settings: LessonSettings

    def __call__(self, rng: Rng) -> TrainingSample:
        size = (self.settings.crop.here,) * 2
        crops = [self._crop(rng, size) for _ in range(self.settings.logged_crops)]
        images, wire, unknown = (np.stack(planes) for planes in zip(*crops, strict=True))
        rendered, label = self.rendered.sample(rng, size)
        replay = {"rendered": rendered, "background": ~grown(label > 0, CLEARANCE)}
        return {"images": images, "wire": wire, "known": unknown < 128, **replay}

    def _crop(self, rng: Rng, size: tuple[int, int]) -> Crop:
        settings = self.settings
        if self.labelled_set and rng.random() < settings.source_share:
            rgb, label = self.labelled_set.sample(rng, size)
            return [rgb, *(cv2.inRange(label, value, value) for value in (1, UNLABELLED))]
        shows_correction = len(self.corrected) > 0 and rng.random() < settings.corrected_share
        photo, place = self._correction(rng) if shows_correction else self._any_place(rng)
        zoom = level_zoom(rng, size_of(photo.wire)) * log_uniform(rng, 0.8, 1.25)
        view = random_view(rng, photo, size, zoom, place, as_flown=True)
        assert view.unknown is not None
        rgb, wire, unknown = turn(rng, view.rgb, view.wire, view.unknown)
        if shows_correction and rng.random() < settings.span_chance:
            add_span(rng, rgb, label := np.zeros_like(wire))
            unknown[grown(label > 0, 1)] = 255  # rendered outlines are not drawn as people draw them
            wire[label == 1], unknown[label == 1] = 255, 0
        return [recolour(rng, rgb, settings.colour_change), wire, unknown]

    def _correction(self, rng: Rng) -> tuple[Photograph, np.ndarray]:
        index, *place = self.corrected[rng.integers(len(self.corrected))]
        return _stored(self.logs[0], index), np.array(place)

    def _any_place(self, rng: Rng) -> tuple[Photograph, np.ndarray | None]:
        sizes = np.array([len(log) for log in self.logs])
        log = self.logs[rng.choice(len(sizes), p=sizes / sizes.sum())]
        photo = _stored(log, int(rng.integers(len(log))))
        places = np.argwhere(photo.wire[::3, ::3] > 64) if rng.random() < self.settings.wire_centred_share else ()
        return photo, 3 * rng.choice(places)[::-1] if len(places) else None


def _stored(log: LabelledLog, index: int) -> Photograph:
    return Photograph(*(log.read(index, name) for name in Photograph._fields))
