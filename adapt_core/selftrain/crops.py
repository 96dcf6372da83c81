"""Training crops from labelled panoramas."""

import cv2
import numpy as np

from adapt_core.data.augment import Rng, log_uniform, photograph, recolour
from adapt_core.data.labelled_log import LabelledLog
from adapt_core.selftrain.teacher import LABEL_STRIDE
from adapt_core.training.method import Sample


class PanoramaCrops:
    def __init__(self, log: LabelledLog, k) -> None:
        self.log, self.k = log, k
        rows, columns, _ = log.read(0, "shares").shape
        self.height = min(rows, k.ch // LABEL_STRIDE) // 2 * 2
        self.width = min(columns, k.area // LABEL_STRIDE**2 // self.height) // 8 * 8
        self.area = np.mean([log.read(index, "area") for index in range(len(log))], axis=0)
        self.anchors = np.concatenate(
            [np.insert(log.read(index, "anchors"), 1, index, axis=1) for index in range(len(log))]
        )
        counts = np.bincount(self.anchors[:, 0], minlength=len(self.area))
        chance = (counts.clip(1) ** -0.5 * (self.area < 0.05).clip(0.1))[self.anchors[:, 0]]
        self.anchor_odds = np.cumsum(chance) / chance.sum()

    def __call__(self, rng: Rng) -> Sample:
        k = self.k
        image, shares, _ = self.crop(rng, rng.random() < k.rare)
        if rng.random() < k.paste:
            other, other_shares, index = self.crop(rng, True)
            chosen = rng.random(len(self.area)) < k.mix
            chosen[index] = True
            share = other_shares[..., chosen].sum(2, dtype=np.uint16).clip(0, 255).astype(np.uint8)
            cv2.copyTo(other_shares, cv2.compare(share, 90, cv2.CMP_GT), shares)
            cv2.copyTo(other, cv2.compare(cv2.resize(share, image.shape[1::-1]), 90, cv2.CMP_GT), image)
        if rng.random() < k.photo:
            image = photograph(rng, image)
        return {"image": recolour(rng, image, k.colour), "shares": shares}

    def crop(self, rng: Rng, at_anchor: bool):
        index, frame, y, x = self.anchors[np.searchsorted(self.anchor_odds, rng.random())]
        frame = frame if at_anchor else rng.integers(len(self.log))
        image, shares = self.log.read(frame, "image"), self.log.read(frame, "shares")
        rows, columns = shares.shape[:2]
        zoom = log_uniform(rng, *self.k.zoom)
        height, width = round(self.height / zoom), round(self.width / zoom * np.exp(rng.normal(0, self.k.aspect)))
        if height > rows:
            height, width = rows, round(width * rows / height)
        width = min(width, columns)
        if at_anchor:
            top, left = y - int(height * rng.uniform(0.25, 0.75)), x - int(width * rng.uniform(0.1, 0.9))
        else:
            top, left = rng.integers(-height // 4, rows - 3 * height // 4), rng.integers(columns)
        top, left = np.clip(top, 0, rows - height), left % columns
        mirrored = rng.random() < 0.5

        def cut(array, stride):
            scale = array.shape[0] // rows
            band = array[top * scale : (top + height) * scale]
            beyond = max(0, left + width - columns)
            window = np.concatenate([band[:, left * scale : (left + width) * scale], band[:, : beyond * scale]], 1)
            size = self.width * stride, self.height * stride
            window = cv2.resize(window, size)
            return cv2.flip(window, 1) if mirrored else window

        return cut(image, LABEL_STRIDE), cut(shares, 1), index
