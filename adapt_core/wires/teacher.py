"""Labels for logged UAV frames, from the model's own answers and the fact that wires are long and nearly straight."""

import cv2
import numpy as np
import torch

from adapt_core.data.augment import rescale
from adapt_core.models.base import SegmentationModel, resize
from adapt_core.training.inference import logits_of
from panoseg.tasks import UNLABELLED

VIEWS = ((1.0, False), (0.7, True), (1.4, True))  # zoom, mirrored
MAX_VIEW_PIXELS = 2560 * 1440
SURE, LIKELY, POSSIBLE = 0.8, 0.4, 0.1
# Shares of the frame's shorter side, which counts as at most 600 px.
LONG, SHORT = 0.3, 0.12
CORRIDOR_WIDTH = 9


def wire_probability(teacher: SegmentationModel, rgb: np.ndarray) -> np.ndarray:
    height, width = rgb.shape[:2]
    views = []
    for zoom, mirrored in VIEWS:
        if zoom <= 1 or zoom**2 * height * width <= MAX_VIEW_PIXELS:
            size = max(32, round(width * zoom / 32) * 32), max(32, round(height * zoom / 32) * 32)
            views.append(resize(logits_of(teacher, rescale(rgb, size), mirrored).softmax(1)[:, 1:], (height, width)))
    return torch.cat(views).mean(0)[0].cpu().numpy()


def wire_label(probability: np.ndarray) -> np.ndarray:
    """Long, sure finds are wires. Short ones are background, unless they lie where a found wire would go on.

    All between is left unlabelled, as is the whole line of each wire, so that its faint parts are never denied.
    """
    scale = min(600, *probability.shape)
    count, pieces, boxes, _ = cv2.connectedComponentsWithStats((probability > POSSIBLE).astype(np.uint8))
    length = np.hypot(boxes[:, cv2.CC_STAT_WIDTH], boxes[:, cv2.CC_STAT_HEIGHT])
    length[0] = 0
    sure_pixels = np.bincount(pieces[probability > SURE], minlength=count)
    is_wire = (length > LONG * scale) & (sure_pixels > 0.5 * length)
    on_border = np.isin(np.arange(count), np.concatenate([pieces[[0, -1]].ravel(), pieces[:, [0, -1]].ravel()]))
    is_doubtful = ~is_wire & ((length > SHORT * scale) | (on_border & (sure_pixels > 0)))
    is_doubtful[0] = False

    wire = is_wire[pieces] & (probability > LIKELY)
    beside_wire = cv2.dilate(wire.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
    doubtful = cv2.dilate((is_doubtful | is_wire)[pieces].astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
    label = np.where((doubtful | corridors(wire, scale)) & ~beside_wire, UNLABELLED, 0).astype(np.uint8)
    label[wire] = 1
    return label


def corridors(wire: np.ndarray, scale: int) -> np.ndarray:
    """The straight continuations of the wires, to the frame's edges."""
    drawn = np.zeros(wire.shape, np.uint8)
    run = round(LONG * scale / 2)
    lines = cv2.HoughLinesP(wire.astype(np.uint8), 1, np.pi / 720, run, minLineLength=run, maxLineGap=4)
    for start, end in [] if lines is None else lines.reshape(-1, 2, 2):
        reach = (end - start) / np.linalg.norm(end - start) * max(wire.shape)
        cv2.line(drawn, (start - reach).astype(int).tolist(), (end + reach).astype(int).tolist(), [1], CORRIDOR_WIDTH)
    return drawn > 0


def label_frame(teacher: SegmentationModel, ignore: np.ndarray | None, rgb: np.ndarray) -> dict[str, np.ndarray]:
    label = wire_label(wire_probability(teacher, rgb))
    if ignore is not None:
        label[rescale(ignore.astype(np.uint8), label.shape[::-1]) > 0] = UNLABELLED
    return {"image": rgb, "label": label}
