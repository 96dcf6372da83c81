"""Panoramas as the run's teacher labels them, and which of an earlier model's labels it confirms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from adapt_core.data.people import PEOPLE
from adapt_core.gate.evidence import BaselineMasks, Scene, mirrored_labels, perturbed_mask, visible
from adapt_core.training.parts import Teacher
from panoseg.bundle import Bundle
from panoseg.bundle.manifest import MAX_INPUT_SIDE
from panoseg.camera import Geometry
from panoseg.errors import PanosegError
from panoseg.heads.semantic import network_size
from panoseg.images.arrays import GRID, Size, size_of
from panoseg.images.class_ids import UNLABELLED
from panoseg.images.scaling import scale_frame
from panoseg.segmenter import Segmenter

COMPARED_SIZE = 1024, 512
TEACHER_SURE = 0.5  # more than all other classes together
MOST_ENLARGED_PIXELS = 3072 * 1536
# About four of a foundation model's patches, or an adult at 9 m. A teacher may overlook anything smaller.
SMALL_SQUARE_DEGREES = 40


@dataclass(frozen=True)
class PanoramaScene(Scene):
    """Models see it at their input's size. Masks are compared at a smaller one, to save time."""

    network_rgb: np.ndarray
    taught: np.ndarray  # the teacher's likeliest class
    sure: np.ndarray  # the same, where the teacher is sure of it

    @property
    def tolerance(self) -> int:
        return 0

    @property
    def frame(self) -> np.ndarray:
        return self.network_rgb

    def mask(self, segmenter: Segmenter, frame: np.ndarray) -> np.ndarray:
        mask, size = segmenter(frame).mask, size_of(self.rgb)
        return cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT)


def panorama_scene(
    rgb: np.ndarray, input_size: Size, geometry: Geometry, teacher: Teacher, class_count: int, held_out: bool
) -> PanoramaScene:
    frame_size = size_of(rgb)
    rgb = geometry.level(rgb, frame_size)
    seen_size = network_size(size_of(rgb), input_size)
    size = min(seen_size, network_size(size_of(rgb), COMPARED_SIZE))
    top, bottom = np.radians(geometry.vertical_range(frame_size))
    latitudes = top + (bottom - top) * (np.arange(size[1]) + 0.5) / size[1]
    weights = np.cos(latitudes, dtype=np.float32)[:, None] * visible(geometry, frame_size, size)
    detailed = scale_frame(rgb, (2 * seen_size[0], 2 * seen_size[1])) if rgb.shape[1] > 2 * seen_size[0] else rgb
    network_rgb = scale_frame(detailed, seen_size)
    # The teacher gets the very pixels that training gave it, so that its cache knows them.
    taught, sure = _teachers_labels(teacher, rgb, class_count, size)
    weights /= max(weights.sum(), 1)
    return PanoramaScene(scale_frame(network_rgb, size), detailed, weights, held_out, network_rgb, taught, sure)


def _teachers_labels(teacher: Teacher, rgb: np.ndarray, class_count: int, size: Size) -> tuple[np.ndarray, np.ndarray]:
    planes = teacher(rgb)[0].detach().float().cpu().numpy()
    if len(planes) != class_count:
        raise PanosegError(f"the teacher knows {len(planes)} classes and the model {class_count}; give both the same")
    taught, highest = np.zeros(size[::-1], np.uint8), np.zeros(size[::-1], np.float32)
    for index, plane in enumerate(planes):
        probability = cv2.resize(np.ascontiguousarray(plane), size)
        taught[probability > highest] = index
        np.fmax(highest, probability, out=highest)
    return taught, np.where(highest > TEACHER_SURE, taught, np.uint8(UNLABELLED))


def people_among(classes: Sequence[str]) -> list[int]:
    return [index for index, name in enumerate(classes) if name.lower() in PEOPLE]


def translation(old: Sequence[str], new: Sequence[str]) -> np.ndarray:
    """For each of the 256 values of an old mask, the new class of that name. People stay people under any name."""
    table = np.full(256, UNLABELLED, np.uint8)
    if people := people_among(new):
        table[people_among(old)] = people[0]
    folded = [name.lower() for name in new]
    for index, name in enumerate(old):
        if name in new or name.lower() in folded:
            table[index] = new.index(name) if name in new else folded.index(name.lower())
    return table


def teachers_masks(scenes: Sequence[PanoramaScene]) -> list[BaselineMasks]:
    """The teacher in the place of an earlier model."""
    return [BaselineMasks(scene.taught, scene.taught, scene.sure, scene.sure) for scene in scenes]


def confirmed_masks(
    bundle: Bundle, scenes: Sequence[PanoramaScene], classes: Sequence[str], cache: Path
) -> list[BaselineMasks]:
    """An earlier model's masks in terms of `classes`. Its stable labels are those that the teacher confirms."""
    table, people, found = translation(bundle.manifest.classes, classes), people_among(classes), []
    with Segmenter(bundle, cache=cache) as segmenter:
        for scene in scenes:
            own = scene.mask(segmenter, scene.frame)
            mask, perturbed = table[own], table[perturbed_mask(segmenter, scene, own)]
            is_confirmed = (mask == scene.sure) | (np.isin(mask, people) & np.isin(scene.taught, people))
            found.append(BaselineMasks(mask, perturbed, scene.sure, np.where(is_confirmed, mask, UNLABELLED)))
    return found


def with_overlooked_people(
    found: Sequence[BaselineMasks], bundle: Bundle, scenes: Sequence[PanoramaScene], classes: Sequence[str], cache: Path
) -> list[BaselineMasks]:
    """People whom the teacher cannot refute are stable too, if the model finds them again in an enlarged mirror image.

    A teacher refutes only large figures, and none at all unless it finds people somewhere.
    """
    table, people = translation(bundle.manifest.classes, classes), people_among(classes)
    knows_people = any(np.isin(scene.sure[scene.weights > 0], people).any() for scene in scenes)
    doubts, results = {}, list(found)
    for index, (scene, masks) in enumerate(zip(scenes, found, strict=True)):
        figures = np.isin(masks.mask, people) & (scene.weights > 0)
        if (doubtful := (small_parts(figures) if knows_people else figures) & (masks.stable == UNLABELLED)).any():
            doubts[index] = doubtful
    if doubts:
        with Segmenter(_with_larger_input(bundle, scenes[0]), cache=cache) as large:
            for index, doubtful in doubts.items():
                scene, masks = scenes[index], found[index]
                again = np.isin(table[mirrored_labels(large, scene.detailed, size_of(scene.rgb))], people)
                results[index] = replace(masks, stable=np.where(doubtful & again, masks.mask, masks.stable))
    return results


def small_parts(region: np.ndarray) -> np.ndarray:
    """Of a region of a panorama."""
    _, parts, statistics, _ = cv2.connectedComponentsWithStats(region.astype(np.uint8))
    is_small = statistics[:, cv2.CC_STAT_AREA] * (360 / region.shape[1]) ** 2 < SMALL_SQUARE_DEGREES
    return is_small[parts] & region


def _with_larger_input(bundle: Bundle, scene: PanoramaScene) -> Bundle:
    width, height = size_of(scene.frame)
    # Enlarging a frame adds no detail, and helps only a little.
    zoom = min(2.0, 1.25 * scene.detailed.shape[1] / width, (MOST_ENLARGED_PIXELS / (width * height)) ** 0.5)
    larger = min(max(bundle.manifest.input_size[0], round(zoom * width / GRID) * GRID), MAX_INPUT_SIDE)
    return replace(bundle, manifest=bundle.manifest.model_copy(update={"input_size": (larger, larger // 2)}))
