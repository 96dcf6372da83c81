"""The demo's pictures."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from panoseg.overlay import overlay

FONT = cv2.FONT_HERSHEY_SIMPLEX


def captioned(rgb: np.ndarray, text: str, width: int) -> np.ndarray:
    picture = cv2.resize(rgb, (width, round(width * rgb.shape[0] / rgb.shape[1])), interpolation=cv2.INTER_AREA)
    bar = np.full((30, width, 3), 255, np.uint8)
    cv2.putText(bar, text, (6, 21), FONT, 0.6, (30, 30, 30), 1, cv2.LINE_AA)
    return np.vstack([bar, picture])


def save_comparison(
    images: Sequence[Path], masks: Mapping[str, Path], classes: Sequence[str], width: int, out: Path
) -> None:
    """A column for each image: the frame, then its mask from each folder of `masks`, under that folder's caption."""

    def column(path: Path) -> np.ndarray:
        rgb = np.array(Image.open(path))
        panels = {"Camera": rgb} | {
            caption: overlay(rgb, np.array(Image.open(folder / f"{path.stem}.png")), classes)
            for caption, folder in masks.items()
        }
        stack = np.vstack([captioned(panel, caption, width) for caption, panel in panels.items()])
        return np.pad(stack, ((0, 4), (4, 4), (0, 0)), constant_values=255)

    Image.fromarray(np.hstack([column(path) for path in images])).save(out, quality=92)
