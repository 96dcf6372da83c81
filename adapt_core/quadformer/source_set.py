"""QuadFormer's source domain: a fixed set of labelled pictures, since each must have its partner in the log."""

import numpy as np

from adapt_core.data.augment import Rng, recolour, turn
from adapt_core.data.crops import CropSource

MOST_KEPT_BYTES = 2**29


class SourceSet:
    """Picture n is whatever `source` draws from seed n. As many as fit are kept, and the others are drawn again."""

    def __init__(self, source: CropSource, count: int) -> None:
        self.source, self.count = source, count
        self._kept: dict[tuple[int, tuple[int, int]], tuple[np.ndarray, np.ndarray]] = {}

    def picture(self, index: int, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        rgb, label = self._kept.get((index, size)) or self.source.sample(np.random.default_rng(index), size)
        if len(self._kept) * (rgb.nbytes + label.nbytes) < MOST_KEPT_BYTES:
            self._kept[index, size] = rgb, label
        return rgb, label

    def varied(self, rng: Rng, index: int, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        rgb, label = turn(rng, *self.picture(index, size))
        return recolour(rng, rgb, 0.5), label

    def sample(self, rng: Rng, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        return self.varied(rng, int(rng.integers(self.count)), size)
