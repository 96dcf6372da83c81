"""Each model's masks of the frames. Every mask comes from `Segmenter`, as in flight."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from panoseg.camera import Geometry
from panoseg.images.arrays import Size, size_of
from panoseg.images.class_ids import UNLABELLED
from panoseg.scoring.wire_widths import NO_WIRE, tolerance_px, width_bins
from panoseg.segmenter import Segmenter

WIRE_CONFIDENT = 0.9 * 255
MIRRORED_CONFIDENT = 0.6 * 255
WIRE_TEACHER_ZOOM = 1.25
LONGEST_COMPARED_SIDE = 2048


@dataclass(frozen=True)
class Scene:
    """One levelled frame, at the size at which masks are compared."""

    rgb: np.ndarray
    detailed: np.ndarray  # the same view with all its pixels, or as many as an enlarged view can use
    weights: np.ndarray  # each pixel's share of the view: 0 on the robot's body, small near a panorama's poles
    held_out: bool

    @property
    def tolerance(self) -> int:
        return tolerance_px(size_of(self.rgb))

    @property
    def frame(self) -> np.ndarray:
        """What a model is given."""
        return self.rgb

    @property
    def is_perturbed(self) -> bool:
        """Whether models also see it under `perturb`, and with red and blue swapped."""
        return self.held_out

    def mask(self, segmenter: Segmenter, frame: np.ndarray) -> np.ndarray:
        return segmenter(frame).mask


@dataclass(frozen=True)
class WireScene(Scene):
    """Models see the whole frame at its own size, as in flight. Only their masks are reduced, to save memory."""

    is_logged: bool = True

    @property
    def frame(self) -> np.ndarray:
        return self.detailed

    @property
    def is_perturbed(self) -> bool:
        return self.is_logged  # the few held-out frames may show no wire

    def mask(self, segmenter: Segmenter, frame: np.ndarray) -> np.ndarray:
        return self.reduced(segmenter(frame).mask == 1)

    def reduced(self, values: np.ndarray) -> np.ndarray:
        """The highest value in each cell, so that no thin wire is lost."""
        (width, height), cell = size_of(self.rgb), _cell_of(self.detailed)
        highest = cv2.dilate(values.view(np.uint8), np.ones((cell, cell), np.uint8), anchor=(0, 0))
        return highest[::cell, ::cell][:height, :width].copy()


@dataclass(frozen=True)
class Masks:
    """One model on one scene."""

    mask: np.ndarray
    perturbed: np.ndarray  # the mask under `perturb` for a perturbed scene, else `mask` again


@dataclass(frozen=True)
class CandidateMasks(Masks):
    from_bgr: np.ndarray  # the mask with red and blue swapped for a perturbed scene, else `mask` again


@dataclass(frozen=True)
class BaselineMasks(Masks):
    teacher: np.ndarray  # the teacher's confident labels; for wires, the model's own on an enlarged mirror image
    stable: np.ndarray  # the labels that this teacher confirms
    widths: np.ndarray | None = None  # of wires: `width_bins`, measured in the frame's own pixels


def near(region: np.ndarray, pixels: int) -> np.ndarray:
    if not pixels:
        return region
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * pixels + 1, 2 * pixels + 1))
    return cv2.dilate(region.astype(np.uint8), disc) > 0


def wire_scene(rgb: np.ndarray, geometry: Geometry, held_out: bool, is_logged: bool = True) -> WireScene:
    frame_size = size_of(rgb)
    rgb = geometry.level(rgb, frame_size)
    cell = _cell_of(rgb)
    size = rgb.shape[1] // cell, rgb.shape[0] // cell
    weights = visible(geometry, frame_size, size)
    compared = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA) if cell > 1 else rgb
    return WireScene(compared, rgb, weights / max(weights.sum(), 1), held_out, is_logged)


def _cell_of(frame: np.ndarray) -> int:
    return -(-max(size_of(frame)) // LONGEST_COMPARED_SIDE)


def visible(geometry: Geometry, frame_size: Size, size: Size) -> np.ndarray:
    """1 where a levelled picture of `size` shows the world, and 0 on the robot and where the camera does not see."""
    body = geometry.levelled_camera(frame_size).body_mask(size)
    return np.ones(size[::-1], np.float32) if body is None else (~body).astype(np.float32)


def perturb(rgb: np.ndarray) -> np.ndarray:
    """Uneven light, a warm cast and noise: a slightly different camera, in ways that training does not use."""
    height, width = rgb.shape[:2]
    shade = 0.85 + 0.15 * np.cos(np.linspace(0, 4 * np.pi, width, dtype=np.float32))[:, None]
    noise = np.random.default_rng(0).standard_normal((height, width, 1), np.float32)
    return (rgb * shade * np.array([1.03, 1.0, 0.95], np.float32) + 2 * noise).clip(0, 255).astype(np.uint8)


def candidate_masks(segmenter: Segmenter, scenes: Sequence[Scene]) -> list[CandidateMasks]:
    found = []
    for scene in scenes:
        mask = scene.mask(segmenter, scene.frame)
        from_bgr = scene.mask(segmenter, cv2.cvtColor(scene.frame, cv2.COLOR_RGB2BGR)) if scene.is_perturbed else mask
        found.append(CandidateMasks(mask, perturbed_mask(segmenter, scene, mask), from_bgr))
    return found


def baseline_wire_masks(segmenter: Segmenter, scene: WireScene) -> BaselineMasks:
    """A model that flew before, which is also its own teacher."""
    labels, confidence = segmenter(scene.frame)
    wire = labels == 1
    enlarged = cv2.resize(scene.frame, None, fx=WIRE_TEACHER_ZOOM, fy=WIRE_TEACHER_ZOOM, interpolation=cv2.INTER_CUBIC)
    # As a frame of its own size, or the Segmenter's image pyramid would undo the zoom.
    taught = (mirrored_labels(segmenter, enlarged, size_of(enlarged)) == 1) * np.uint8(255)
    mask, teacher = scene.reduced(wire), scene.reduced(cv2.resize(taught, size_of(labels)) > 127)
    sure = scene.reduced(wire & (confidence >= WIRE_CONFIDENT)) == 1
    stable = np.where(sure & near(teacher, scene.tolerance), mask, UNLABELLED)
    widths = NO_WIRE - scene.reduced(NO_WIRE - width_bins(wire))
    return BaselineMasks(mask, perturbed_mask(segmenter, scene, mask), teacher, stable, widths)


def mirrored_labels(segmenter: Segmenter, view: np.ndarray, size: Size) -> np.ndarray:
    mirrored = segmenter(cv2.flip(view, 1), output_size=size)
    return cv2.flip(np.where(mirrored.confidence >= MIRRORED_CONFIDENT, mirrored.mask, UNLABELLED), 1)


def perturbed_mask(segmenter: Segmenter, scene: Scene, mask: np.ndarray) -> np.ndarray:
    return scene.mask(segmenter, perturb(scene.frame)) if scene.is_perturbed else mask
