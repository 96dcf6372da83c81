"""Training crops from model-labelled panoramas."""

import cv2
import numpy as np

from adapt_core.data.augment import Rng, log_uniform, recolour
from adapt_core.panoramas.settings import RareClassSettings
from adapt_core.panoramas.soft_labels import LABEL_STRIDE
from adapt_core.training.labelled_log import LabelledLog
from adapt_core.training.method import TrainingSample
from panoseg.images.squeeze import nearest


class PanoramaCrops:
    """Some crops seek a class, mostly a rare one. With no `widest` they go all the way round.

    `variety`, from 0 to 1, is how far size and colour are changed.
    """

    def __init__(
        self, log: LabelledLog, rare: RareClassSettings, tallest: int, widest: int | None = None, variety: float = 0
    ) -> None:
        self.log, self.variety, self.rare = log, variety, rare
        # Mostly smaller than in flight: near objects, whose labels are good, then stand in for far ones.
        self.zooms = 1 - 0.35 * variety, 1 + 0.15 * variety
        rows, columns, _ = log.read(0, "soft_labels").shape
        self.height = max(8, int(min(rows * self.zooms[0], tallest // LABEL_STRIDE)) // 2 * 2)
        self.width = min(columns, widest // LABEL_STRIDE) if widest else columns
        self.class_areas = np.mean([log.read(frame, "area") for frame in range(len(log))], axis=0)
        self.anchors = np.concatenate([np.insert(log.read(frame, "anchors"), 1, frame, 1) for frame in range(len(log))])
        counts = np.bincount(self.anchors[:, 0], minlength=len(self.class_areas))
        odds = (counts.clip(1) ** -0.5 * np.where(self.class_areas < rare.area, 1, 0.1))[self.anchors[:, 0]]
        self.cumulative_odds = np.cumsum(odds)

    def __call__(self, rng: Rng) -> TrainingSample:
        frame, anchor = int(rng.integers(len(self.log))), None
        if len(self.anchors) and rng.random() < self.rare.share_of_crops:
            chosen = np.searchsorted(self.cumulative_odds, rng.random() * self.cumulative_odds[-1])
            frame, anchor = int(self.anchors[chosen, 1]), self.anchors[chosen, 2:]
        image, soft_labels = self.log.read(frame, "image"), self.log.read(frame, "soft_labels")
        top, left, height, width = self.window(rng, soft_labels.shape, anchor)
        mirrored = rng.random() < 0.5

        def cut(array: np.ndarray, stride: int, interpolation: int) -> np.ndarray:
            scale = len(array) // len(soft_labels)
            band = around(array[top * scale : (top + height) * scale], left * scale, width * scale)
            band = cv2.resize(band, (self.width * stride, self.height * stride), interpolation=interpolation)
            return cv2.flip(band, 1) if mirrored else band

        image = recolour(rng, cut(image, LABEL_STRIDE, cv2.INTER_AREA), 0.3 + 0.5 * self.variety)
        weights = self.log.read(frame, "row_weights")[top + nearest(height, self.height), None, None]
        return {"image": image, "soft_labels": cut(soft_labels, 1, cv2.INTER_LINEAR), "row_weights": weights}

    def window(self, rng: Rng, shape: tuple[int, ...], anchor: np.ndarray | None) -> tuple[int, int, int, int]:
        """Top, left, height and width, in label cells."""
        rows, columns = shape[:2]
        height = min(rows, round(self.height / log_uniform(rng, *self.zooms)))
        width = round(self.width * height / self.height * np.exp(rng.normal(0, 0.08 * self.variety)))
        if anchor is None:
            top, left = rng.integers(-height // 4, rows - 3 * height // 4), rng.integers(columns)
        else:
            top, left = anchor - (height * rng.uniform(0.25, 0.75), width * rng.uniform(0.1, 0.9))
        return int(np.clip(top, 0, rows - height)), int(left) % columns, height, width


def around(ring: np.ndarray, left: int, width: int) -> np.ndarray:
    """`width` columns from `left` on, going over the seam as often as it takes."""
    end, columns = left + width, ring.shape[1]
    return np.concatenate([ring[:, max(0, left - turn) : end - turn] for turn in range(0, end, columns)], axis=1)
