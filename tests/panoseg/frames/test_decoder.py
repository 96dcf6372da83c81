import array
import struct
import zlib
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from panoseg.frames.decoder import Decoder
from panoseg.frames.frame import FrameError
from panoseg.frames.raw import LAYOUTS
from tests.support.recordings import (
    YUV_ROUNDING,
    compressed_message,
    distance,
    encoded,
    header,
    raw_message,
    scene,
    video_packets,
)

ANSWERS = dict(np.load(Path(__file__).parent / "cv_bridge" / "answers.npz"))
RGB = scene()
SIZE = (128, 64)


def decode(message):
    return Decoder().decode(message)


def mosaic(pattern):
    channels = np.tile(np.reshape(["rgb".index(letter) for letter in pattern], (2, 2)), (32, 64))
    return np.take_along_axis(RGB, channels[..., None], axis=2)[..., 0]


def rows_in(encoding):
    """RGB laid out from the encoding's definition. YUV is BT.601 with limited range."""
    weights = np.array([[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]]) / 255
    y, u, v = np.moveaxis(np.uint8(np.round(RGB @ weights.T + [16, 128, 128])), 2, 0)
    planes = {"U": u[:, ::2], "V": v[:, ::2], "Y": y[:, ::2], "y": y[:, 1::2]}
    orders = {"yuv422": "UYVy", "uyvy": "UYVy", "yuv422_yuy2": "YUyV", "yuyv": "YUyV", "nv12": "UV", "nv21": "VU"}
    if encoding in orders:
        packed = np.dstack([planes[name] for name in orders[encoding]]).reshape(64, -1)
        return np.vstack([y, packed[::2]]) if encoding.startswith("nv") else packed
    if encoding.startswith("bayer"):
        return mosaic(encoding[6:10])
    return RGB[..., ::-1].reshape(64, -1)


@pytest.mark.parametrize("case", sorted({key.rpartition(" ")[0] for key in ANSWERS}))
@pytest.mark.parametrize("padding", [0, 5])
def test_agrees_with_cv_bridge(case, padding):
    encoding, big_endian = case.split()
    data, expected = np.pad(ANSWERS[f"{case} data"], ((0, 0), (0, padding))), ANSWERS[f"{case} rgb"]
    frame = decode(raw_message(data.tobytes(), encoding, expected.shape[1::-1], data.shape[1], big_endian == "1"))
    assert frame.rgb.dtype == np.uint8 and frame.rgb.flags.c_contiguous
    np.testing.assert_array_equal(frame.rgb, expected)


@pytest.mark.parametrize("padding", [0, 5])
@pytest.mark.parametrize(
    "encoding",
    "yuv422 uyvy yuv422_yuy2 yuyv nv12 nv21 8UC3 bayer_rggb8 bayer_bggr8 bayer_gbrg8 bayer_grbg8".split(),  # noqa: SIM905
)
def test_same_scene_in_any_layout(encoding, padding):
    rows = np.pad(rows_in(encoding), ((0, 0), (0, padding)))
    limit = 2 + YUV_ROUNDING * encoding.startswith("nv")
    assert distance(decode(raw_message(rows.tobytes(), encoding, SIZE, rows.shape[1])).rgb, RGB) < limit


def test_takes_rclpy_arrays_and_an_unset_step():
    data = array.array("B", RGB.tobytes())
    fields = {"width": 128, "height": 64, "step": 0, "encoding": "rgb8", "is_bigendian": 0}
    frame = decode(SimpleNamespace(header=header(5 * 10**9 + 7), data=data, **fields))
    assert (frame.stamp_ns, frame.frame_id, frame.size, frame.jpeg) == (5 * 10**9 + 7, "camera", SIZE, None)
    np.testing.assert_array_equal(frame.rgb, RGB)


@pytest.mark.parametrize(
    ("form", "data"),
    [
        ("jpeg", encoded(RGB, "JPEG", quality=95)),
        ("", encoded(RGB, "JPEG", quality=95) + bytes(100)),
        ("rgb8; jpeg compressed bgr8", encoded(RGB, "JPEG", quality=95)),
        ("bgr8; png compressed bgr8", encoded(RGB)),
        ("rgb8; png compressed rgb8", encoded(RGB[..., ::-1].copy())),
        ("bgra8; png compressed bgra8", encoded(cv2.cvtColor(RGB, cv2.COLOR_RGB2RGBA))),
        ("bayer_grbg8; png compressed ", encoded(mosaic("grbg"))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_same_scene_in_any_still_format(form, data):
    frame = decode(compressed_message(data, form))
    assert distance(frame.rgb, RGB) < 2
    assert frame.jpeg == (None if "png" in form else data.rstrip(b"\0"))


JPEG = encoded(RGB, "JPEG", quality=95)
THUMBNAIL = b"\xff\xe9" + struct.pack(">H", len(JPEG) + 2) + JPEG


@pytest.mark.parametrize("padding", [bytes(9000), b"\xff" * 7, JPEG[-300:] + bytes(50)], ids=["zeros", "ones", "stale"])
@pytest.mark.parametrize(
    "jpeg",
    [JPEG, JPEG[:2] + THUMBNAIL + JPEG[2:], encoded(RGB, "JPEG", progressive=True)],
    ids=["plain", "thumb", "prog"],
)
def test_padded_jpeg_ends_at_its_own_end_marker(jpeg, padding):
    assert decode(compressed_message(jpeg + padding)).jpeg == jpeg
    with pytest.raises(FrameError, match="cut short"):
        decode(compressed_message(jpeg[:-40] + bytes(100)))


@pytest.mark.parametrize("encoding", ["yuv422", "yuyv", "rgb8", "mono8", "mjpeg", "h264", ""])
@pytest.mark.parametrize("data", [JPEG, encoded(RGB)], ids=["jpeg", "png"])
def test_still_in_an_image_message_is_known_by_its_bytes(encoding, data):
    frame = decode(raw_message(data.ljust(128 * 64 * 2, b"\0"), encoding, SIZE, 256))
    assert distance(frame.rgb, RGB) < 2 and frame.jpeg in (None, JPEG)


@pytest.mark.parametrize("start", [b"\xff\xd8\xff\xe0\x00\x10", b"\0\0\0\1\1\1"])
def test_pixels_that_begin_like_a_jpeg_or_a_video_stay_pixels(start):
    data = start + RGB.tobytes()[len(start) :]
    assert decode(raw_message(data, "rgb8", SIZE, 384)).rgb.tobytes() == data


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_sensor_that_fills_only_the_low_bits_of_16(bits):
    grey = np.round(RGB[..., 0] / 255 * (2**bits - 1)).astype("<u2")
    for message in (raw_message(grey.tobytes(), "mono16", SIZE, 256), compressed_message(encoded(grey), "png")):
        assert distance(decode(message).rgb[..., 0], RGB[..., 0]) < 1


def test_noise_of_a_covered_16_bit_sensor_stays_dark():
    noise = np.random.default_rng(0).integers(0, 250, (64, 128)).astype("<u2")
    assert decode(raw_message(noise.tobytes(), "mono16", SIZE, 256)).rgb.max() <= 1


@pytest.mark.parametrize(("encoding", "order"), [("i420", (0, 1)), ("yuv420", (0, 1)), ("yv12", (1, 0))])
def test_separate_colour_planes(encoding, order):
    rows = rows_in("nv12")
    data = rows[:64].tobytes() + b"".join(rows[64:, first::2].tobytes() for first in order)
    assert distance(decode(raw_message(data, encoding, SIZE, 128)).rgb, RGB) < 2


def test_jpeg_is_reduced_only_where_it_fits_exactly():
    def reduced(size, least):
        return decode(compressed_message(encoded(scene(size), "JPEG", quality=95))).reduced(least)

    assert distance(reduced((512, 256), (100, 50)), scene((128, 64))) < 2
    assert reduced((512, 256), (129, 50)).shape == (128, 256, 3)
    assert reduced((511, 256), (100, 50)).shape == (256, 511, 3)


def png_declaring(width, height):
    data = encoded(RGB)
    chunk = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (raw_message(b"", "h264", (0, 0), 0), "empty"),
        (raw_message(b"123", "rgb8", (2**31, 2**31), 3), "limit"),
        (raw_message(bytes(16), "16UC1", (4, 2), 8), "depth"),
        (raw_message(bytes(16), "cmyk", (2, 2), 8), "unknown encoding 'cmyk'"),
        (raw_message(bytes(11), "rgb8", (2, 2), 6), "11 bytes"),
        (raw_message(bytes(12), "mono8", (2, 2), 2), "12 bytes"),
        (raw_message(bytes(12), "yuyv", (3, 2), 6), "even"),
        (compressed_message(b"x", "32FC1; compressedDepth"), "depth"),
        (compressed_message(b"not an image"), "not a whole image"),
        (compressed_message(encoded(RGB, "JPEG")[:-200]), "cut short"),
        (compressed_message(png_declaring(10_000, 10_000), "png"), "limit"),
        (compressed_message(png_declaring(60_000, 60_000), "png"), "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_refuses_before_decoding(message, cause):
    with pytest.raises(FrameError, match=cause):
        decode(message)


SAMPLES = [encoded(scene((32, 16)), form) for form in ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM")]
SAMPLES += [video_packets([scene((64, 64))], codec)[0][1] for codec in ("h264", "h265")]


@st.composite
def damaged_payloads(draw):
    data = bytearray(draw(st.sampled_from(SAMPLES)))
    for place, value in draw(st.lists(st.tuples(st.integers(0, min(len(data), 700) - 1), st.integers(0, 255)))):
        data[place] = value
    form = draw(st.sampled_from(["jpeg", "png", "h264", "h265", "bayer_rggb8; png compressed "]))
    return compressed_message(bytes(data[: draw(st.none() | st.integers(0, len(data)))]), form)


@st.composite
def odd_layouts(draw):
    side = st.integers(0, 6) | st.integers(0, 2**32 - 1)
    width, height, step = draw(side), draw(side), draw(st.integers(0, 50) | side)
    length = draw(st.sampled_from([height * step, height * step * 3 // 2, width * height]) | st.integers(0, 99))
    encoding = draw(st.sampled_from(sorted(LAYOUTS)) | st.text(max_size=5))
    return raw_message(bytes(length % 1000), encoding, (width, height), step, draw(st.booleans()))


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=500)
@given(st.lists(damaged_payloads() | odd_layouts(), min_size=1, max_size=3))
def test_malformed_messages_give_a_frame_or_a_frame_error(messages):
    decoder = Decoder()
    for message in messages:
        try:
            frame = decoder.decode(message)
            if frame:
                assert frame.rgb.shape == (frame.size[1], frame.size[0], 3) and frame.rgb.dtype == np.uint8
        except FrameError as error:
            assert "\n" not in str(error)
