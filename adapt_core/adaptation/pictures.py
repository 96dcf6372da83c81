"""Before and after pictures of the user's own frames."""

from pathlib import Path

import cv2
import numpy as np

from adapt_core.data.frames import FrameSet
from panoseg.bundle import Bundle
from panoseg.camera import Camera
from panoseg.frames.stills import encode_jpeg
from panoseg.overlay import overlay
from panoseg.segmenter import Segmenter

PICTURE_WIDTH = 1280


def before_and_after(
    before: Bundle, after: Bundle, frames: FrameSet, camera: Camera, folder: Path, cache: Path
) -> None:
    """One picture a frame: the old model above the new one."""

    with Segmenter(before, camera=camera, cache=cache) as old, Segmenter(after, camera=camera, cache=cache) as new:
        for index, rgb in enumerate(frames):
            panels = [captioned(rgb, old, "before"), captioned(rgb, new, "after")]
            (folder / f"before-after-{index}.jpg").write_bytes(encode_jpeg(np.vstack(panels), 85))


def captioned(rgb: np.ndarray, segmenter: Segmenter, caption: str) -> np.ndarray:
    painted = overlay(rgb, segmenter(rgb).mask, segmenter.bundle.manifest.classes)
    size = PICTURE_WIDTH, round(PICTURE_WIDTH * rgb.shape[0] / rgb.shape[1])
    panel = cv2.resize(painted, size, interpolation=cv2.INTER_AREA)
    cv2.rectangle(panel, (0, 0), (130, 40), (0, 0, 0), cv2.FILLED)
    return cv2.putText(panel, caption, (10, 29), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (255, 255, 255), 2, cv2.LINE_AA)
