"""JPEG, PNG and other still images. Pillow reads the header, so that the size is checked before OpenCV decodes."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from panoseg.frames.frame import MAX_PIXELS, Frame, FrameError, check_size
from panoseg.frames.raw import LAYOUTS, to_rgb

FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM")
SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"}
JPEG_QUALITY = 95
JPEG_START, JPEG_END = b"\xff\xd8", b"\xff\xd9"
EXIF_ORIENTATION = 0x0112
# IMWRITE_PNG_FILTER and its value UP: quicker and smaller for masks. An older OpenCV ignores them.
PNG_FILTER_UP = (19, 32)
READ_FLAGS = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}

# Pillow warns of sizes that `check_size` refuses, and of odd metadata that is not used.
warnings.filterwarnings("ignore", module=r"PIL\.")


@contextmanager
def opened_image(data: bytes) -> Iterator[Image.Image]:
    """An image within the size limits, of which only the header has been read."""
    stream = io.BytesIO(data)
    try:
        with Image.open(stream, formats=FORMATS) as image:
            check_size(image.size)
            # OpenCV 4 would fill the missing rows with grey, and say nothing.
            if data.startswith(JPEG_START) and data.rfind(JPEG_END) < stream.tell():
                raise FrameError("the JPEG is cut short; check the camera's link or copy the file again")
            yield image
    except Image.DecompressionBombError as error:
        raise FrameError(f"the image is over the limit of {MAX_PIXELS // 10**6} megapixels; scale it down") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise FrameError(f"the {len(data)} bytes are not a whole image; use one of {', '.join(FORMATS)}") from error


def still_frame(data: bytes, transport_format: str = "") -> Frame:
    """The pixels as stored, as ROS tools show them. `transport_format` reads like "rgb8; jpeg compressed bgr8"."""
    with opened_image(data) as image:
        size, grey = image.size, len(image.getbands()) == 1
    source, _, stored = transport_format.lower().partition(";")
    if grey and source.startswith("bayer") and source in LAYOUTS:
        return Frame(size, lambda _: to_rgb(_imdecode(data, cv2.IMREAD_ANYDEPTH), LAYOUTS[source]))
    if "compressed rgb" in stored:  # RGB went into an encoder that expects BGR
        return Frame(size, lambda _: _imdecode(data, cv2.IMREAD_COLOR))
    return Frame(size, partial(_decode_rgb, data), jpeg=data if data.startswith(JPEG_START) else None)


def file_frame(path: Path) -> Frame:
    """An image file the way up that a viewer shows it."""
    data = path.read_bytes()
    with opened_image(data) as image:
        if image.format == "TIFF":  # OpenCV turns these itself, and an older Pillow states their size unturned
            return Frame.from_rgb(_decode_rgb(data, 1))
        if "exif" in image.info and image.getexif().get(EXIF_ORIENTATION, 1) != 1:
            stored = Image.fromarray(_decode_rgb(data, 1))
            stored.getexif()[EXIF_ORIENTATION] = image.getexif()[EXIF_ORIENTATION]
            return Frame.from_rgb(np.array(ImageOps.exif_transpose(stored)))
    return still_frame(data)


def encode_jpeg(rgb: np.ndarray, quality: int = JPEG_QUALITY) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def encode_png(grey: np.ndarray) -> bytes:
    return cv2.imencode(".png", grey, PNG_FILTER_UP)[1].tobytes()


def _decode_rgb(data: bytes, reduction: int) -> np.ndarray:
    bgr = _imdecode(data, READ_FLAGS[reduction])
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB, dst=bgr)


def _imdecode(data: bytes, flags: int) -> np.ndarray:
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags | cv2.IMREAD_IGNORE_ORIENTATION)
    if pixels is None:
        raise FrameError("the image's data is damaged; check the camera's link or copy the file again")
    return pixels
