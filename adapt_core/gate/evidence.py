"""What each model says about the frames. Every mask comes from `Segmenter`, as in flight."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from panoseg.bundle import Bundle
from panoseg.bundle.manifest import GRID, MAX_INPUT_SIDE
from panoseg.camera import Camera
from panoseg.engines.base import size_of
from panoseg.scaling import network_size, scale_frame
from panoseg.segmenter import Segmenter
from panoseg.tasks import UNLABELLED

WIRE_CONFIDENT = 0.9 * 255
TEACHER_CONFIDENT = 0.6 * 255
MOST_TEACHER_PIXELS = 3072 * 1536
WIRE_TEACHER_ZOOM = 1.25
WIRE_WINDOW = (1280, 768)
TOLERANCE_PX = 3


@dataclass(frozen=True)
class Scene:
    """One frame, at the size at which masks are compared."""

    rgb: np.ndarray
    detailed: np.ndarray  # the same view with more pixels, for the teacher
    weights: np.ndarray  # each pixel's share of the view: 0 on the robot's body, small near a panorama's poles
    held_out: bool


@dataclass(frozen=True)
class Opinion:
    """One model on one scene."""

    mask: np.ndarray
    disturbed: np.ndarray  # the mask under `disturb` for a held-out scene, else `mask` again


@dataclass(frozen=True)
class CandidateOpinion(Opinion):
    from_bgr: np.ndarray  # the mask with red and blue swapped for a held-out scene, else `mask` again


@dataclass(frozen=True)
class EarlierOpinion(Opinion):
    teacher: np.ndarray  # the confident labels of a mirrored view at a higher resolution
    stable: np.ndarray  # the labels that this teacher confirms


def near(region: np.ndarray, pixels: int = TOLERANCE_PX) -> np.ndarray:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * pixels + 1, 2 * pixels + 1))
    return cv2.dilate(region.astype(np.uint8), disc) > 0


def panorama_scene(rgb: np.ndarray, input_size: tuple[int, int], camera: Camera, held_out: bool) -> Scene:
    size = network_size(size_of(rgb), input_size)
    latitudes = np.radians(camera.vertical_fov(size_of(rgb))) * ((np.arange(size[1]) + 0.5) / size[1] - 0.5)
    weights = np.cos(latitudes, dtype=np.float32)[:, None] * _not_body(camera, size)
    detailed = scale_frame(rgb, (2 * size[0], 2 * size[1])) if rgb.shape[1] > 2 * size[0] else rgb
    return Scene(scale_frame(rgb, size), detailed, weights / max(weights.sum(), 1), held_out)


def wire_scene(rgb: np.ndarray, rng: np.random.Generator, camera: Camera, held_out: bool) -> Scene:
    """Of a large frame, one window: scaling it down would lose the thin wires."""
    width, height = np.minimum(size_of(rgb), WIRE_WINDOW)
    left, top = rng.integers(0, np.subtract(size_of(rgb), (width, height)) + 1)
    window = np.s_[top : top + height, left : left + width]
    weights, rgb = _not_body(camera, size_of(rgb))[window], np.ascontiguousarray(rgb[window])
    detailed = cv2.resize(rgb, None, fx=WIRE_TEACHER_ZOOM, fy=WIRE_TEACHER_ZOOM, interpolation=cv2.INTER_CUBIC)
    return Scene(rgb, detailed, weights / max(weights.sum(), 1), held_out)


def _not_body(camera: Camera, size: tuple[int, int]) -> np.ndarray:
    body = camera.body_mask(size)
    return np.ones(size[::-1], np.float32) if body is None else (~body).astype(np.float32)


def disturb(rgb: np.ndarray) -> np.ndarray:
    """Uneven light, a warm cast and noise: a slightly different camera, in ways that training does not use."""
    height, width = rgb.shape[:2]
    shade = 0.85 + 0.15 * np.cos(np.linspace(0, 4 * np.pi, width, dtype=np.float32))[:, None]
    noise = np.random.default_rng(0).standard_normal((height, width, 1), np.float32)
    return (rgb * shade * np.array([1.03, 1.0, 0.95], np.float32) + 2 * noise).clip(0, 255).astype(np.uint8)


def opinions(segmenter: Segmenter, scenes: Sequence[Scene]) -> list[CandidateOpinion]:
    found = []
    for scene in scenes:
        mask = segmenter(scene.rgb).mask
        from_bgr = segmenter(cv2.cvtColor(scene.rgb, cv2.COLOR_RGB2BGR)).mask if scene.held_out else mask
        found.append(CandidateOpinion(mask, _disturbed(segmenter, scene, mask), from_bgr))
    return found


def earlier_opinions(bundle: Bundle, scenes: Sequence[Scene], cache: Path) -> list[EarlierOpinion]:
    """A model that flew before, which is also its own teacher."""
    found = []
    with Segmenter(bundle, cache=cache) as plain, Segmenter(_with_larger_input(bundle, scenes), cache=cache) as large:
        for scene in scenes:
            mask, confidence = plain(scene.rgb)
            mirrored = large(cv2.flip(scene.detailed, 1), output_size=size_of(scene.rgb))
            teacher = cv2.flip(np.where(mirrored.confidence >= TEACHER_CONFIDENT, mirrored.mask, UNLABELLED), 1)
            confirmed = mask == teacher
            if bundle.manifest.task == "powerline":
                confirmed = (mask == 1) & near(teacher == 1) & (confidence >= WIRE_CONFIDENT)
            stable = np.where(confirmed, mask, UNLABELLED)
            found.append(EarlierOpinion(mask, _disturbed(plain, scene, mask), teacher, stable))
    return found


def unrefuted(running: EarlierOpinion, original: EarlierOpinion) -> EarlierOpinion:
    """An adapted model confirms its own mistakes at any resolution. The next round may correct them."""
    refuted = (original.teacher != UNLABELLED) & (original.teacher != running.stable)
    return replace(running, stable=np.where(refuted, UNLABELLED, running.stable))


def _disturbed(segmenter: Segmenter, scene: Scene, mask: np.ndarray) -> np.ndarray:
    return segmenter(disturb(scene.rgb)).mask if scene.held_out else mask


def _with_larger_input(bundle: Bundle, scenes: Sequence[Scene]) -> Bundle:
    if bundle.manifest.task == "powerline" or not scenes:
        return bundle
    width, height = size_of(scenes[0].rgb)
    # Enlarging a frame adds no detail, and helps only a little.
    zoom = min(2.0, 1.25 * scenes[0].detailed.shape[1] / width, (MOST_TEACHER_PIXELS / (width * height)) ** 0.5)
    larger = min(max(bundle.manifest.input_size[0], round(zoom * width / GRID) * GRID), MAX_INPUT_SIDE)
    return replace(bundle, manifest=bundle.manifest.model_copy(update={"input_size": (larger, larger // 2)}))
