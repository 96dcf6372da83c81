"""From any teacher's probabilities to the soft labels that are kept for a logged panorama."""

import cv2
import numpy as np
from torch import Tensor
from torch.nn import functional

from adapt_core.data.augment import rescale
from adapt_core.models.base import resize
from adapt_core.panoramas.settings import SelfTrainingSettings, SoftLabelSettings
from adapt_core.training.labelled_log import LabelledLog
from adapt_core.training.parts import Teacher
from panoseg.heads.semantic import network_size
from panoseg.images.arrays import Size, size_of
from panoseg.images.scaling import laid_out
from panoseg.images.squeeze import Layout, Squeeze, squeezed, strips

LABEL_STRIDE = 4  # input pixels per label cell


def fine_shape(size: Size) -> tuple[int, int]:
    """Rows and columns at half the label stride, at which probabilities are sharpened."""
    return 2 * (size[1] // LABEL_STRIDE), 2 * (size[0] // LABEL_STRIDE)


def resized(rgb: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    shrinks = size[0] <= rgb.shape[1] and size[1] <= rgb.shape[0]
    return cv2.resize(rgb, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)


def soft_labels_of(probability: Tensor, sharpness: float) -> np.ndarray:
    """(h, w, K) uint8. Each cell's add up to the teacher's confidence, so doubtful cells count less."""
    sharpened = probability**sharpness
    soft_labels = functional.avg_pool2d(sharpened * (probability.amax(1, True) / sharpened.sum(1, True)), 2)
    return (255 * soft_labels[0]).round().byte().permute(1, 2, 0).cpu().numpy()


def anchors_of(soft_labels: np.ndarray, per_class: int) -> np.ndarray:
    """(n, 3) rows of class, y, x: a few places for each class that the frame clearly shows."""
    rng = np.random.default_rng(0)
    classes = np.where(soft_labels.max(2) > 128, soft_labels.argmax(2), -1)
    found = [np.empty((0, 3), int)]
    for index in np.unique(classes[classes >= 0]):
        places = np.argwhere(classes == index)
        picked = rng.choice(places, min(per_class, len(places) // 3))
        found.append(np.insert(picked, 0, index, axis=1))
    return np.concatenate(found)


def label_frame(
    teacher: Teacher,
    settings: SoftLabelSettings,
    input_size: Size,
    ignore: np.ndarray | None,
    rgb: np.ndarray,
    squeeze: Squeeze = (),
) -> dict[str, np.ndarray]:
    width, height = size = network_size(size_of(rgb), input_size)
    soft_labels = soft_labels_of(resize(teacher(rgb), fine_shape(size)), settings.sharpness)
    if ignore is not None:
        soft_labels[rescale(ignore.astype(np.uint8), size_of(soft_labels)) > 0] = 0
    image = resized(rgb, (2 * width, 2 * height) if rgb.shape[1] >= settings.frame_zoom * width else size)
    return described(image, soft_labels, settings, squeezed(size, squeeze))


def _like_input(array: np.ndarray, layout: Layout) -> np.ndarray:
    """Squeeze the rows of (h, w, C) values, at their own resolution."""
    zoom, flat = array.shape[1] / layout.size[0], array.reshape(len(array), -1)  # OpenCV's area resize takes 4 channels
    rows, cuts = round(zoom * layout.size[1]), tuple((share, round(zoom * row)) for share, row in layout.cuts)
    return laid_out(flat, Layout((flat.shape[1], rows), cuts), resized).reshape(rows, *array.shape[1:])


def _row_weights(layout: Layout, cell_rows: int) -> np.ndarray:
    """A squeezed row counts for those that it stands for. Otherwise false obstacles beside the robot go unpunished."""
    height = LABEL_STRIDE * cell_rows
    merged = np.concatenate(
        [
            np.full(target.stop - target.start, (source.stop - source.start) / (target.stop - target.start))
            for source, target in strips(layout.cuts, height, layout.size[1])
        ]
    )
    return (merged / merged.mean()).reshape(-1, LABEL_STRIDE).mean(1).astype(np.float32)


def described(
    image: np.ndarray, soft_labels: np.ndarray, settings: SoftLabelSettings, layout: Layout | None = None
) -> dict[str, np.ndarray]:
    """Laid out as the input, with all that training needs to know of the frame without reading it."""
    area, row_weights = soft_labels.mean((0, 1)) / 255, np.ones(len(soft_labels), np.float32)
    if layout:
        image, soft_labels, row_weights = (
            _like_input(image, layout),
            _like_input(soft_labels, layout),
            _row_weights(layout, len(soft_labels)),
        )
    confidence, count = soft_labels.sum(2).clip(0, 255).astype(int), soft_labels.shape[2]
    cells = np.bincount((256 * soft_labels.argmax(2) + confidence)[confidence > 0], minlength=256 * count)
    summary = {
        "anchors": anchors_of(soft_labels, settings.anchors_per_class),
        "area": area,
        "row_weights": row_weights,
        "confidences": cells.reshape(-1, 256),
    }
    return {"image": image, "soft_labels": soft_labels, **summary}


def confidence_floors(log: LabelledLog, settings: SelfTrainingSettings) -> np.ndarray:
    """Per class, the confidence (of 255) below which its most doubtful cells lie."""
    below = np.sum([log.read(frame, "confidences") for frame in range(len(log))], axis=0).cumsum(1)
    return (below < settings.doubtful_share * below[:, -1:]).sum(1).clip(max=settings.always_sure)
