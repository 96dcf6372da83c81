"""JPEG, PNG and other still images. Pillow reads the header, so that the size is checked before OpenCV decodes."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps, ImageSequence

from panoseg.frames.frame import MAX_PIXELS, Frame, FrameError, check_size
from panoseg.frames.jpeg import JPEG_START, without_padding
from panoseg.frames.raw import LAYOUTS, to_8_bits, to_rgb

FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM", "GIF")
PILLOW_DECODES = ("GIF", "HEIF", "AVIF")
LOSSY_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".insp", ".heic", ".heif", ".hif", ".avif"}
SUFFIXES = LOSSY_SUFFIXES | {".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".pnm", ".gif"}
JPEG_QUALITY = 95
PNG_START = b"\x89PNG\r\n\x1a\n"
# These are boxed as MP4 is, and a video decoder would give one of their tiles.
HEIF_START = re.compile(rb"....ftyp(hei[cxms]|hev[cx]|mif1|msf1|avi[fs])", re.S)
EXIF_ORIENTATION = 0x0112
TIFF_SUBFILE_TYPE, REDUCED_OR_MASK = 254, 0b101
# IMWRITE_PNG_FILTER and its value UP: quicker and smaller for masks. An older OpenCV ignores them.
PNG_FILTER_UP = (19, 32)
READ_AS_RGB = getattr(cv2, "IMREAD_COLOR_RGB", 0)  # from OpenCV 4.11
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
    formats = _heif_formats() if HEIF_START.match(data) else FORMATS
    try:
        with Image.open(io.BytesIO(without_padding(data)), formats=formats) as image:
            check_size(image.size)
            yield image
    except Image.DecompressionBombError as error:
        raise FrameError(f"the image is over the limit of {MAX_PIXELS // 10**6} megapixels; scale it down") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise FrameError(f"the {len(data)} bytes are not a whole image; use one of {', '.join(FORMATS)}") from error


@cache
def _heif_formats() -> list[str]:
    try:
        import pillow_heif
    except ImportError as error:
        raise FrameError("HEIC and AVIF photos need pillow-heif; run `pip install pillow-heif`") from error
    pillow_heif.register_heif_opener(thumbnails=False, depth_images=False)
    return [name for name in ("AVIF", "HEIF") if name in Image.registered_extensions().values()]


def is_still(path: Path) -> bool:
    if path.suffix.lower() in SUFFIXES:
        return True
    with path.open("rb") as file:
        start = file.read(16)
    return start.startswith(PNG_START) or bool(HEIF_START.match(start))


def still_frame(data: bytes, transport_format: str = "") -> Frame:
    """The pixels as stored, as ROS tools show them. `transport_format` reads like "rgb8; jpeg compressed bgr8"."""
    data = without_padding(data)
    with opened_image(data) as image:
        # JetPack 6's OpenCV reads no animated WebP.
        if image.format in PILLOW_DECODES or (image.format == "WEBP" and getattr(image, "is_animated", False)):
            return _upright_frame(image)
        size, grey = image.size, len(image.getbands()) == 1
    source, _, stored = transport_format.lower().partition(";")
    if grey and source.startswith("bayer") and source in LAYOUTS:
        return Frame(size, lambda _: to_rgb(_imdecode(data, cv2.IMREAD_ANYDEPTH), LAYOUTS[source]))
    if "compressed rgb" in stored:  # RGB went into an encoder that expects BGR
        return Frame(size, lambda _: _decode(data, 1))
    return Frame(size, partial(_decode_rgb, data), jpeg=data if data.startswith(JPEG_START) else None)


def file_frame(path: Path) -> Frame:
    """An image file the way up that a viewer shows it."""
    data = path.read_bytes()
    with opened_image(data) as image:
        if image.mode == "F":
            raise FrameError("the image holds floating-point values, as depth maps do; give images of 8 or 16 bits")
        if image.format == "TIFF":  # OpenCV turns these itself, and an older Pillow states their size unturned
            return Frame.from_rgb(_decode_rgb(data, 1))
        if (
            image.format not in PILLOW_DECODES
            and "exif" in image.info
            and image.getexif().get(EXIF_ORIENTATION, 1) != 1
        ):
            stored = Image.fromarray(_decode_rgb(data, 1))
            stored.getexif()[EXIF_ORIENTATION] = image.getexif()[EXIF_ORIENTATION]
            return Frame.from_rgb(np.array(ImageOps.exif_transpose(stored)))
    return still_frame(data)


def further_pages(path: Path) -> Iterator[Frame]:
    """The pictures of a TIFF stack, an animation or a HEIC burst other than `file_frame`'s. A JPEG's are previews."""
    if path.suffix.lower() in (".jpg", ".jpeg"):
        return
    with opened_image(path.read_bytes()) as image:
        main = image.tell()
        for page in ImageSequence.Iterator(image) if image.format != "MPO" else ():
            if page.tell() != main and not getattr(page, "tag_v2", {}).get(TIFF_SUBFILE_TYPE, 0) & REDUCED_OR_MASK:
                yield _upright_frame(page)


def _upright_frame(image: Image.Image) -> Frame:
    check_size(image.size)
    upright = ImageOps.exif_transpose(image)
    if upright.mode.startswith("I;16"):  # Pillow would clip these at 255
        return Frame.from_rgb(to_rgb(np.asarray(upright), LAYOUTS["mono16"]))
    return Frame.from_rgb(np.array(upright.convert("RGB")))


def encode_jpeg(rgb: np.ndarray, quality: int = JPEG_QUALITY) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def encode_png(grey: np.ndarray) -> bytes:
    return cv2.imencode(".png", grey, PNG_FILTER_UP)[1].tobytes()


def _decode_rgb(data: bytes, reduction: int) -> np.ndarray:
    if READ_AS_RGB and data.startswith(JPEG_START):
        return to_8_bits(_imdecode(data, READ_FLAGS[reduction] & ~cv2.IMREAD_COLOR | READ_AS_RGB | cv2.IMREAD_ANYDEPTH))
    bgr = _decode(data, reduction)
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB, dst=bgr)


def _decode(data: bytes, reduction: int) -> np.ndarray:
    return to_8_bits(_imdecode(data, READ_FLAGS[reduction] | cv2.IMREAD_ANYDEPTH))


def _imdecode(data: bytes, flags: int) -> np.ndarray:
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags | cv2.IMREAD_IGNORE_ORIENTATION)
    if pixels is None:
        raise FrameError("the image's data is damaged; check the camera's link or copy the file again")
    return pixels
