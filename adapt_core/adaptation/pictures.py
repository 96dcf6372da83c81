"""Before and after pictures of the user's own frames."""

from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np

from adapt_core.data.frames import FrameSet
from panoseg.bundle import Bundle
from panoseg.camera import Camera
from panoseg.frames.stills import encode_jpeg
from panoseg.images.overlay import overlay
from panoseg.segmenter import Segmenter

PICTURE_WIDTH = 1280


def before_and_after(
    before: Bundle | None, after: Bundle, frames: FrameSet, camera: Camera, folder: Path, cache: Path
) -> None:
    """One picture a frame: the old model, if there is one, above the new one."""
    with ExitStack() as stack:
        bundles = [(caption, bundle) for caption, bundle in (("Before", before), ("After", after)) if bundle]
        models = [
            (caption, stack.enter_context(Segmenter(one, camera=camera, cache=cache))) for caption, one in bundles
        ]
        for index, rgb in enumerate(frames):
            panels = [
                captioned(overlay(rgb, model(rgb).mask, model.bundle.manifest.classes), caption, PICTURE_WIDTH)
                for caption, model in models
            ]
            (folder / f"before-after-{index}.jpg").write_bytes(encode_jpeg(np.vstack(panels), 85))


def captioned(rgb: np.ndarray, text: str, width: int) -> np.ndarray:
    picture = cv2.resize(rgb, (width, round(width * rgb.shape[0] / rgb.shape[1])), interpolation=cv2.INTER_AREA)
    bar = np.full((30, width, 3), 255, np.uint8)
    cv2.putText(bar, text, (6, 21), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (30, 30, 30), 1, cv2.LINE_AA)
    return np.vstack([bar, picture])
