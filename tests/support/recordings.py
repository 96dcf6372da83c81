"""Scenes, and the messages, video packets and bags that carry them."""

import io
import platform
import re
from fractions import Fraction

import av
import cv2
import numpy as np
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

ROS1, ROS2 = get_typestore(Stores.ROS1_NOETIC), get_typestore(Stores.ROS2_HUMBLE)
# In grey levels: the Arm code of OpenCV and FFmpeg rounds YUV differently.
YUV_ROUNDING = 0.5 if platform.machine() == "aarch64" else 0


def scene(size=(128, 64), seed=0):
    """Smooth, with unlike channels, so that compression changes it little and a wrong layout changes it much."""
    knots = np.random.default_rng(seed).integers(20, 236, (3, 5, 3), np.uint8)
    return cv2.resize(knots, size, interpolation=cv2.INTER_LINEAR)


def distance(one, other):
    assert one.shape == other.shape
    return np.abs(one.astype(float) - other).mean()


def encoded(pixels, form="PNG", **options):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, form, **options)
    return stream.getvalue()


def header(stamp_ns, types=ROS2):
    stamp = types.types["builtin_interfaces/msg/Time"](*divmod(stamp_ns, 10**9))
    return types.types["std_msgs/msg/Header"](**{"seq": 0} if types is ROS1 else {}, stamp=stamp, frame_id="camera")


def raw_message(data, encoding, size, step, big_endian=False, stamp_ns=1, types=ROS2):
    fields = size[1], size[0], encoding, int(big_endian), step, np.frombuffer(bytes(data), np.uint8)
    return types.types["sensor_msgs/msg/Image"](header(stamp_ns, types), *fields)


def rgb_message(rgb, stamp_ns=1, types=ROS2):
    return raw_message(rgb.tobytes(), "rgb8", rgb.shape[1::-1], rgb.shape[1] * 3, stamp_ns=stamp_ns, types=types)


def compressed_message(data, form="jpeg", stamp_ns=1):
    return ROS2.types["sensor_msgs/msg/CompressedImage"](header(stamp_ns), form, np.frombuffer(data, np.uint8))


def video_packets(frames, codec="h264", parameters="keyint=5:bframes=0"):
    """Annex B packets as a camera sends them, each with the number of the frame that it shows."""
    name = {"h264": "x264", "h265": "x265"}[codec]
    encoder = av.CodecContext.create(f"lib{name}", "w")
    encoder.height, encoder.width = frames[0].shape[:2]
    encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, 10)
    encoder.thread_count = 1  # or x264 cuts one slice for each core
    quiet = f":log-level=none:pools={1 if 'slices' in parameters else 'none'}" if codec == "h265" else ""
    encoder.options = {"crf": "12", f"{name}-params": f"scenecut=0:repeat-headers=1:{parameters}{quiet}"}
    packets = []
    for number, rgb in enumerate(frames):
        picture = av.VideoFrame.from_ndarray(rgb, format="rgb24")
        picture.pts = number
        packets += encoder.encode(picture)
    return [(packet.pts, bytes(packet)) for packet in packets + encoder.encode(None)]


def nal_units(packet):
    return [unit for unit in re.split(rb"(?=\0\0\0\x01)|(?<!\0)(?=\0\0\x01)", packet) if unit]


def write_video(path, *tracks, rotation=0, mirrored=False, pixel_aspect=None, codec="libx264", options=None, form=None):
    """Each track is a list of frames, at 10 a second; None leaves a gap."""
    with av.open(str(path), "w", format=form or ("mp4" if path.suffix == ".insv" else None)) as container:
        streams = [container.add_stream(codec, rate=10, options={"crf": "12", **(options or {})}) for _ in tracks]
        for stream, frames in zip(streams, tracks, strict=True):
            stream.height, stream.width = frames[0].shape[:2]
            if codec == "mjpeg":
                stream.pix_fmt, stream.bit_rate = "yuvj420p", 10**7
            if rotation or mirrored:
                stream.set_display_rotation(rotation, hflip=mirrored)
            if pixel_aspect:
                stream.codec_context.sample_aspect_ratio = pixel_aspect
        for stream, frames in zip(streams, tracks, strict=True):
            for number, rgb in enumerate(frames):
                if rgb is not None:
                    picture = av.VideoFrame.from_ndarray(rgb, format="rgb24")
                    picture.pts = number
                    container.mux(stream.encode(picture))
            container.mux(stream.encode(None))
    return path


def write_bag(path, topics, storage="mcap", compression=None, types=None):
    """Write `{topic: messages}` with rosbags' writers, at log times of 1, 2, 3... seconds. `storage` may be "ros1"."""
    if storage == "ros1":
        writer, types = rosbag1.Writer(path), types or ROS1
        serialize = types.serialize_ros1
        if compression:
            writer.set_compression(writer.CompressionFormat[compression.upper()])
    else:
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
        types = types or ROS2
        serialize = types.serialize_cdr
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD)
    with writer:
        for topic, messages in topics.items():
            kind = messages[0].__msgtype__
            connection = writer.add_connection(topic, kind, typestore=types)
            for number, message in enumerate(messages, 1):
                writer.write(connection, number * 10**9, serialize(message, kind))
    return path


def dual_fisheye(panorama, fov=200, roll=0, centers=(0.25, 0.75), radius=0.25):
    """What two equidistant lenses see of a panorama, the front one on the left."""
    height, width = panorama.shape[:2]
    frame = np.zeros_like(panorama)
    rows, columns = np.mgrid[:height, :width] + 0.5
    for center, facing in zip(centers, (0, np.pi), strict=True):
        place = (columns - center * width + 1j * (rows - height / 2)) / (radius * width)
        off_axis, around = np.abs(place) * np.radians(fov / 2), np.angle(place) + np.radians(roll)
        longitude = facing + np.arctan2(np.sin(off_axis) * np.cos(around), np.cos(off_axis))
        latitude = np.arcsin(np.sin(off_axis) * np.sin(around))
        x, y = (longitude / (2 * np.pi) + 0.5) % 1 * width - 0.5, (latitude / np.pi + 0.5) * height - 0.5
        seen = cv2.remap(panorama, np.float32(x), np.float32(y), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        frame[np.abs(place) <= 1] = seen[np.abs(place) <= 1]
    return frame
