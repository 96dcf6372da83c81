"""Semantic segmentation of panoramas."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from panoseg.heads.base import Engine, Head, NetworkShape
from panoseg.images.arrays import GRID, ROW_MULTIPLE, Result, Size, size_of
from panoseg.images.class_ids import UNLABELLED
from panoseg.images.scaling import scale_frame, scale_result
from panoseg.images.squeeze import squeezed
from panoseg.scoring.scores import ClassScorer, Scorer

MIN_PANORAMA_WIDTH = 2 * GRID  # layers that wrap around take up to two columns from the other side
_UNIFORM = 0.97  # share of the largest class in a collapsed panorama
_VARIED = 0.8  # and at most this in one that has structure


class SemanticHead(Head):
    default_model = "efficientvit-b0-cityscapes"
    default_input_size, usual_frame_size = (2048, 1024), (3840, 1920)
    row_multiple = ROW_MULTIPLE
    projections = "equirectangular", "dual_fisheye"
    wraps = resizes_in_engine = sees_ground = True
    least_reference_iou = 0.75

    def needed_size(self, frame_size: Size, network: NetworkShape) -> Size:
        return network_size(frame_size, network.input_size)

    def input_range(self, network: NetworkShape) -> tuple[Size, Size]:
        width = network.input_size[0]
        return (min(MIN_PANORAMA_WIDTH, width), GRID), (width, tallest(network.input_size))

    def usual_input(self, network: NetworkShape) -> Size:
        return squeezed(network.input_size, network.squeeze).size

    def segment(self, engine: Engine, rgb: np.ndarray, size: Size, network: NetworkShape) -> Result:
        layout = squeezed(self.needed_size(size, network), network.squeeze)
        return scale_result(engine(rgb, *layout), size, layout.cuts)

    def reference_input(self, rgb: np.ndarray, input_size: Size) -> np.ndarray:
        return scale_frame(rgb, network_size(size_of(rgb), input_size))

    def scorer(self, groups: Mapping[str, Sequence[str]], classes: Sequence[str]) -> Scorer:
        return ClassScorer(groups, classes)

    def collapse(self, result: Result) -> str | None:
        return "one class fills the frame" if _largest_share(result.mask) >= _UNIFORM else None

    def shows_fault(self, collapse: str, previous: Result) -> bool:
        return _largest_share(previous.mask) <= _VARIED

    def thumbnail(self, mask: np.ndarray, size: Size) -> np.ndarray:
        return cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST)


def tallest(input_size: Size) -> int:
    """The most rows that a panorama network is given: a full sphere's, or the bundle's own if it has more."""
    return max(input_size[1], input_size[0] // 2)


def network_size(frame_size: Size, input_size: Size) -> Size:
    """The bundle's width, which sets the pixels per degree that the model knows, at the frame's own aspect.

    A frame too tall for that is no panorama, and is made narrower instead.
    """
    aspect = frame_size[1] / frame_size[0]
    width, rows, most = input_size[0], ROW_MULTIPLE, tallest(input_size)
    if width * aspect > most + rows:
        width = min(width, max(MIN_PANORAMA_WIDTH, int(most / aspect) // GRID * GRID))
    return width, min(max(GRID, round(width * aspect / rows) * rows), most)


def _largest_share(mask: np.ndarray) -> float:
    counts = np.bincount(mask[::4, ::4].ravel(), minlength=UNLABELLED + 1)[:UNLABELLED]
    return counts.max() / counts.sum() if counts.any() else 1.0
