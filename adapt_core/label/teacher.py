"""The teacher as the page shows it: the click probe, fitted afresh after each click, on frames prepared beforehand."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from adapt_core.clicks.asking import candidate_places, most_useful
from adapt_core.clicks.classes import TaughtClasses
from adapt_core.clicks.places import places_of, points_of
from adapt_core.clicks.probe import ClickProbe, fit_clicks
from adapt_core.data.marks import Mark
from adapt_core.foundation.features import PatchFeatures, sample
from adapt_core.label.album import Picture
from adapt_core.models.base import SegmentationModel, resize
from adapt_core.panoramas.teacher import Views
from panoseg.frames.stills import encode_jpeg, still_frame
from panoseg.heads.semantic import network_size
from panoseg.images.arrays import Size, size_of
from panoseg.images.class_ids import UNLABELLED

OVERLAY_PIXELS = 512 * 256
COARSE_PATCHES = 1200  # a sixth of a large frame's
Point = tuple[float, float]


class Candidates(NamedTuple):
    """The points of one frame that may be asked about."""

    points: np.ndarray  # (n, 2)
    places: Tensor  # (n, 2)
    features: Tensor  # (n, C)


class LiveTeacher:
    """One thread prepares frames, and one at a time uses them. All is kept on the CPU, in half precision."""

    def __init__(self) -> None:
        self.features: dict[Picture, Tensor] = {}
        self.coarse: set[Picture] = set()  # whose features are a quick first pass
        self.source: dict[Picture, Tensor] = {}  # the source model's probabilities, in its own classes
        self.classes = TaughtClasses({})
        self.find = cache(self.classes.find)  # asked for every click, after every click
        self._candidates: dict[Picture, Candidates] = {}
        self._marks: dict[Picture, Sequence[Mark]] = {}
        self._coarse_marked: set[Picture] = set()
        self._probe: ClickProbe | None = None
        self._fitted_to: object = None
        self._rng = np.random.default_rng(0)

    def prepare_source(self, picture: Picture, model: SegmentationModel, input_size: Size) -> None:
        """One view, where training takes several."""
        rgb = _levelled(picture)
        probabilities = Views(model)(rgb, network_size(size_of(rgb), input_size), np.ones(3))
        self.source[picture] = resize(probabilities, _overlay_shape(picture)).cpu().half()

    def prepare_features(self, picture: Picture, extractor: PatchFeatures, is_urgent: bool) -> None:
        """An urgent frame gets coarse features first, and its full ones at the next call."""
        rgb = _levelled(picture)
        scale = extractor.patch * (COARSE_PATCHES / (rgb.shape[0] * rgb.shape[1])) ** 0.5
        is_coarse = is_urgent and scale < 1 and picture not in self.features and not extractor.is_cached(rgb)
        if is_coarse:
            self.coarse.add(picture)
            rgb = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        features, geometry = extractor(rgb).cpu(), picture.geometry
        places = candidate_places(np.random.default_rng(int(picture.id, 16)), geometry.levelled_body(picture.size))
        points = np.floor(points_of(places.numpy(), geometry, picture.size)) + 0.5
        seen = ((points > 0) & (points < picture.size)).all(1)
        self._candidates[picture] = Candidates(points[seen], places[seen], sample(features, places[seen]).half())
        self.features[picture] = features.half()
        if not is_coarse:
            self.coarse.discard(picture)

    def has_full_features(self, picture: Picture) -> bool:
        return picture in self.features and picture not in self.coarse

    def learn(self, classes: TaughtClasses, marks: Mapping[Picture, Sequence[Mark]]) -> None:
        """From those frames that are prepared. Fitting waits until it is needed."""
        if classes != self.classes:
            self.classes, self.find = classes, cache(classes.find)
        self._marks = {picture: some for picture, some in marks.items() if some and self.is_ready(picture)}
        self._coarse_marked = {picture for picture in self._marks if picture in self.coarse}

    @property
    def inputs(self) -> object:
        return self.classes, self._marks, self._coarse_marked

    def is_ready(self, picture: Picture) -> bool:
        return picture in self.features and (picture in self.source or not self.classes.source)

    def has_opinion(self, picture: Picture) -> bool:
        if self.classes.source:
            return picture in self.source
        return picture in self.features and bool(self._marks)

    def mask(self, picture: Picture) -> np.ndarray:
        """Class ids in the camera's own pixels, at a low resolution."""
        shape = _overlay_shape(picture)
        if not self.has_opinion(picture):
            return np.full(shape, UNLABELLED, np.uint8)
        source, probe = self._source_at(picture), self._fitted()
        if probe and picture in self.features:
            probabilities = probe.probabilities(self.features[picture].float(), source, shape)
        elif source is not None:
            probabilities = source
        else:
            return np.full(shape, UNLABELLED, np.uint8)
        geometry = picture.geometry
        mask = geometry.unlevel(probabilities[0].max(0).indices.byte().numpy(), picture.size)
        body = geometry.camera.body_mask(size_of(mask))
        return mask if body is None else np.where(body, np.uint8(self.classes.robot), mask)

    def most_useful_point(
        self, pictures: Sequence[Picture], asked: Mapping[Picture, Sequence[Point]]
    ) -> tuple[Picture, Point] | None:
        """In one of `pictures`. `asked` has the points that were clicked, answered or skipped."""
        probe = self._fitted()
        pool = {one: self._unasked(one, asked.get(one, ())) for one in pictures if self.is_ready(one)}
        owners = [picture for picture, candidates in pool.items() for _ in candidates.points]
        if not (owners and (probe or self.classes.source)):
            return None
        features = torch.cat([candidates.features for candidates in pool.values()]).float()
        source = _joined([self._source_at(picture, candidates.places) for picture, candidates in pool.items()])
        probabilities = probe.probabilities(features, source) if probe else source
        assert probabilities is not None
        known = [self._features_at(one, _places(one, some)) for one, some in asked.items() if some and one in pool]
        (index,) = most_useful(probabilities, features, torch.cat([features[:0], *known]), 1, self._rng)
        x, y = np.concatenate([candidates.points for candidates in pool.values()])[index].tolist()
        return owners[index], (x, y)

    def _unasked(self, picture: Picture, asked: Sequence[Point]) -> Candidates:
        points, places, features = candidates = self._candidates[picture]
        fresh = ~(points[:, None] == np.reshape(asked, (1, -1, 2))).all(2).any(1)
        return candidates if fresh.all() else Candidates(points[fresh], places[fresh], features[fresh])

    def _fitted(self) -> ClickProbe | None:
        if self._fitted_to != self.inputs:
            self._probe, self._fitted_to = self._fit(), self.inputs
        return self._probe

    def _fit(self) -> ClickProbe | None:
        features, sources, labels = [], [], []
        for picture, marks in self._marks.items():
            clicks = [mark for mark in marks if mark.shape_type == "point" and self.find(mark.label) is not None]
            if clicks:
                places = _places(picture, [mark.points[0] for mark in clicks])
                features.append(self._features_at(picture, places))
                sources.append(self._source_at(picture, places))
                labels += [self.find(mark.label) for mark in clicks]
        if not labels:
            return None
        return fit_clicks(torch.cat(features), torch.tensor(labels), self.classes.robot + 1, _joined(sources))

    def _features_at(self, picture: Picture, places: Tensor) -> Tensor:
        return sample(self.features[picture].float(), places)

    def _source_at(self, picture: Picture, places: Tensor | None = None) -> Tensor | None:
        """In the taught classes and the robot: at `places`, or as a map."""
        if not self.classes.source:
            return None
        source = self.source[picture].float()
        return self.classes.from_source(source if places is None else sample(source, places), with_robot=True)


def _levelled(picture: Picture) -> np.ndarray:
    """The very pixels of a run's still, so that the run finds their features in the cache."""
    rgb = picture.rgb
    levelled = picture.geometry.level(rgb, picture.size)
    return rgb if levelled is rgb else still_frame(encode_jpeg(levelled)).rgb


def _overlay_shape(picture: Picture) -> tuple[int, int]:
    width, height = picture.geometry.levelled_size(picture.size)
    scale = min(1, (OVERLAY_PIXELS / (width * height)) ** 0.5)
    return max(1, round(scale * height)), max(1, round(scale * width))


def _places(picture: Picture, points: Sequence[Point]) -> Tensor:
    return torch.from_numpy(places_of(np.array(points), picture.geometry, picture.size))


def _joined(parts: Sequence[Tensor | None]) -> Tensor | None:
    present = [part for part in parts if part is not None]
    return torch.cat(present) if present else None
