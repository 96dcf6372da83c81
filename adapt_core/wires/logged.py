"""Training pictures from a model-labelled log."""

import cv2
import numpy as np

from adapt_core.data.augment import Rng, log_uniform, photograph, random_window, recolour, rescale, turn
from adapt_core.renderer.conductors import add_span
from adapt_core.training.labelled_log import LabelledLog
from adapt_core.training.settings import Settings, Share
from panoseg.images.arrays import Size, size_of
from panoseg.images.class_ids import UNLABELLED
from panoseg.wires.pyramid import level_sizes


class LoggedWireSettings(Settings):
    """How often a crop of the log is changed in each way."""

    faded: Share = 0.35
    with_rendered_wires: Share = 0.5
    photographed: Share = 0.6  # blur, noise and compression


class LoggedWires:
    """Real frames teach the real wires, and are the backgrounds for rendered ones, whose labels are exact."""

    def __init__(self, log: LabelledLog, settings: LoggedWireSettings) -> None:
        self.log, self.settings = log, settings

    def sample(self, rng: Rng, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        rgb, label = self.crop(rng, size)
        return disturbed(rng, rgb, label, label, self.settings), label

    def crop(self, rng: Rng, size: tuple[int, int]) -> list[np.ndarray]:
        index = int(rng.integers(len(self.log)))
        rgb, label = self.log.read(index, "image"), self.log.read(index, "label")
        window = random_window(rng, label.shape, size, level_zoom(rng, size_of(label)) * log_uniform(rng, 0.8, 1.25))
        wire, unknown = (rescale((label[window] == value) * np.uint8(255), size) for value in (1, UNLABELLED))
        scaled = np.where(wire > 127, np.uint8(1), np.where(unknown > 127, np.uint8(UNLABELLED), np.uint8(0)))
        return turn(rng, rescale(rgb[window], size), scaled)


def disturbed(
    rng: Rng, rgb: np.ndarray, found: np.ndarray, label: np.ndarray, settings: LoggedWireSettings
) -> np.ndarray:
    """Fades the wires that are 1 in `found`, draws new ones into `rgb` and `label`, and gives the finished picture."""
    if rng.random() < settings.faded:
        fade_wires(rng, rgb, found)
    if rng.random() < settings.with_rendered_wires:
        add_span(rng, rgb, label)
    rgb = recolour(rng, rgb)
    return photograph(rng, rgb) if rng.random() < settings.photographed else rgb


def level_zoom(rng: Rng, frame_size: Size) -> float:
    """The scale of one of the levels at which such a frame is segmented in flight."""
    levels = level_sizes(frame_size)
    return levels[rng.integers(len(levels))][0] / frame_size[0]


def fade_wires(rng: Rng, rgb: np.ndarray, label: np.ndarray) -> None:
    """Blend thin wires into their surroundings: the easy ones that were found then teach the faint ones."""
    near = cv2.dilate((label == 1).astype(np.uint8), np.ones((3, 3), np.uint8))
    around = cv2.blur(cv2.copyTo(rgb, 1 - near), (13, 13))
    share = cv2.blur((1 - near) * np.uint8(255), (13, 13))
    where = (near > 0) & (share > 60)
    behind = around[where] * (255 / share[where, None])
    rgb[where] = (behind + (rgb[where] - behind) * rng.uniform(0.3, 0.8)).clip(0, 255)
