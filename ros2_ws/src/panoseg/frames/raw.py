"""The pixel layouts of sensor_msgs/Image."""

import re
from typing import NamedTuple

import cv2
import numpy as np

from panoseg.frames.frame import Frame, FrameError, check_size
from panoseg.images.arrays import Size

DEPTH = re.compile(r"16[us]c1|32fc1|64fc1")
SENSOR_BITS = (8, 10, 12)
LEAST_CONTRAST = 0.03


class Layout(NamedTuple):
    channels: int
    to_rgb: int | None
    sample_bytes: int = 1
    block: Size = (1, 1)  # pixels that share their colour
    planar: bool = False  # half as many rows of colour follow the rows of brightness


# ROS names a Bayer pattern by its first two rows, OpenCV by two pixels of its second row.
_EIGHT_OR_SIXTEEN_BIT = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    "bayer_rggb": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2RGB),
}
LAYOUTS = {
    **{f"{name}{8 * n}": Layout(*form, n) for name, form in _EIGHT_OR_SIXTEEN_BIT.items() for n in (1, 2)},
    **dict.fromkeys(("yuv422", "uyvy"), Layout(2, cv2.COLOR_YUV2RGB_UYVY, block=(2, 1))),
    **dict.fromkeys(("yuv422_yuy2", "yuyv", "yuy2"), Layout(2, cv2.COLOR_YUV2RGB_YUY2, block=(2, 1))),
    "nv12": Layout(1, cv2.COLOR_YUV2RGB_NV12, block=(2, 2), planar=True),
    "nv21": Layout(1, cv2.COLOR_YUV2RGB_NV21, block=(2, 2), planar=True),
    **dict.fromkeys(("yuv420", "i420"), Layout(1, cv2.COLOR_YUV2RGB_I420, block=(2, 2), planar=True)),
    "yv12": Layout(1, cv2.COLOR_YUV2RGB_YV12, block=(2, 2), planar=True),
}
# What cv_bridge calls an OpenCV image when it is given no encoding.
LAYOUTS |= {"8uc1": LAYOUTS["mono8"], "8uc3": LAYOUTS["bgr8"], "8uc4": LAYOUTS["bgra8"], "16uc3": LAYOUTS["bgr16"]}
SEPARATE_CHROMA = (cv2.COLOR_YUV2RGB_I420, cv2.COLOR_YUV2RGB_YV12)


def is_depth(encoding: str) -> bool:
    """Whether an Image's encoding, or a CompressedImage's format, stands for distances."""
    return bool(DEPTH.match(encoding.lower())) or "compresseddepth" in encoding.lower()


def raw_frame(data: np.ndarray, encoding: str, size: Size, step: int, big_endian: bool) -> Frame:
    check_size(size)
    layout = LAYOUTS.get(encoding.lower())
    if layout is None:
        raise FrameError(f"unknown encoding {encoding[:40]!r}; publish one of {', '.join(LAYOUTS)}, h264 or h265")
    width, height = size
    if width % layout.block[0] or height % layout.block[1]:
        raise FrameError(f"{encoding} needs an even size, not {width}x{height}; fix the camera driver")
    rows = height * 3 // 2 if layout.planar else height
    row_bytes = width * layout.channels * layout.sample_bytes
    if step == 0 and len(data) == rows * row_bytes:  # hand-written publishers often leave it unset
        step = row_bytes
    # Spare bytes that would fill a row mean that the encoding or the size is wrong.
    if step < row_bytes or not 0 <= len(data) - rows * step < step:
        raise FrameError(
            f"{len(data)} bytes with step {step} do not make a {width}x{height} {encoding} image "
            f"({rows} rows of at least {row_bytes} bytes); fix the camera driver"
        )
    if step != row_bytes and layout.to_rgb in SEPARATE_CHROMA:
        raise FrameError(
            f"drivers pad the colour planes of {encoding} in different ways; publish it unpadded or as nv12"
        )
    sample = np.dtype(f"{'>' if big_endian else '<'}u{layout.sample_bytes}")
    strides = (step, layout.channels * sample.itemsize, sample.itemsize)
    pixels = np.ndarray((rows, width, layout.channels), sample, data, strides=strides)
    frame = Frame(size, lambda _: to_rgb(pixels, layout))
    if layout.channels >= 3 and layout.sample_bytes == 1:
        frame.sample = lambda small: to_rgb(cv2.resize(pixels, small), layout)
    return frame


def to_rgb(pixels: np.ndarray, layout: Layout) -> np.ndarray:
    pixels = np.ascontiguousarray(pixels, f"=u{pixels.itemsize}")
    rgb = pixels if layout.to_rgb is None else cv2.cvtColor(pixels, layout.to_rgb)
    return to_8_bits(rgb)


def to_8_bits(pixels: np.ndarray) -> np.ndarray:
    """Sensors of 10 or 12 bits often fill only the low bits of 16, which taken at full range would be black."""
    if pixels.itemsize == 1:
        return pixels
    if pixels.dtype != np.uint16:
        raise FrameError(f"the image holds {pixels.dtype} values, as depth maps do; give images of 8 or 16 bits")
    brightest = int(pixels.max())
    white = next((2**bits - 1 for bits in SENSOR_BITS if brightest < 2**bits), 65535)
    # The noise of a covered sensor is not to be brightened into a picture.
    if (
        white < 65535
        and cv2.resize(pixels, (8, 8), interpolation=cv2.INTER_AREA).std((0, 1)).max() < LEAST_CONTRAST * white
    ):
        white = 65535
    return cv2.convertScaleAbs(pixels, alpha=255 / white)
