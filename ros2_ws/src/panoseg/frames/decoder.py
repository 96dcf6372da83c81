"""Image and CompressedImage messages to frames, live and from bags."""

import re
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from panoseg.frames import annexb
from panoseg.frames.frame import Frame, FrameError
from panoseg.frames.jpeg import JPEG_START, scan_start
from panoseg.frames.raw import LAYOUTS, is_depth, raw_frame
from panoseg.frames.stills import PNG_START, still_frame
from panoseg.poses.messages import stamp_of as stamp_of

if TYPE_CHECKING:
    from panoseg.frames.hardware import HardwareDecoder
    from panoseg.frames.video import VideoStream

# Codecs by their own names and by those of their encoders, such as libx264 and hevc_nvenc.
VIDEO_CODECS = {
    "h264": re.compile(r"[hx]\.?264|avc", re.I),
    "hevc": re.compile(r"[hx]\.?265|hevc", re.I),
    "vp9": re.compile(r"vp9", re.I),
    "vp8": re.compile(r"vp8|libvpx", re.I),
    "libdav1d": re.compile(r"av1", re.I),
}
SIGNATURE_BYTES = 512


def encoding_of(message: Any) -> str:
    return message.format if hasattr(message, "format") else message.encoding


def _is_still(data: np.ndarray) -> bool:
    start = data[: len(PNG_START)].tobytes()
    return start == PNG_START or bool(start.startswith(JPEG_START) and scan_start(data.tobytes()))


class Decoder:
    """Decodes the rclpy or rosbags messages of one stream. It must see every message, in order, for video's sake.

    Drivers mislabel what they send, so the bytes count for more than the encoding.
    """

    def __init__(self, hardware: "HardwareDecoder | None" = None) -> None:
        self._hardware = hardware
        self._video: VideoStream | None = None
        self._video_encoding: str | None = None  # what this driver calls its video
        self.pictures_sent = 0  # a message may hold part of a picture, or several

    def decode(self, message: Any) -> Frame | None:
        """The newest frame that the message completes: None while video waits for a key frame."""
        frames = self.decode_all(message, stamp_of(message))
        return frames[-1] if frames else None

    def decode_all(self, message: Any, stamp_ns: int) -> list[Frame]:
        encoding, data = encoding_of(message), np.frombuffer(message.data, np.uint8)
        if is_depth(encoding):
            raise FrameError(f"{encoding[:40]!r} is a depth image; use the camera's colour or grey topic")
        if not len(data):
            raise FrameError("the image is empty; check that the camera is streaming")
        is_still = _is_still(data)
        if not is_still and (codec := self._codec(encoding, data)):
            frames = self._video_frames(codec, data.tobytes(), stamp_ns)
            self._video_encoding = encoding
        else:
            if is_still or hasattr(message, "format"):
                still = still_frame(data.tobytes(), encoding)
            else:
                still = raw_frame(data, encoding, (message.width, message.height), message.step, message.is_bigendian)
            if self._hardware and still.jpeg:
                still.decode = partial(self._hardware.jpeg, still.jpeg, still.size, still.decode)
            still.stamp_ns = stamp_ns
            frames = [still]
            self.pictures_sent += 1
        for frame in frames:
            frame.name, frame.frame_id = str(frame.stamp_ns), message.header.frame_id
        return frames

    def is_video(self, message: Any) -> bool:
        data = np.frombuffer(message.data, np.uint8)
        return bool(self._codec(encoding_of(message), data)) and not _is_still(data)

    def await_key_frame(self) -> None:
        """Call it when messages were dropped."""
        if self._video:
            self._video.after_loss()

    def flush(self) -> list[Frame]:
        """The video frames still held when a recording ends."""
        video, self._video = self._video, None
        return video.flush() if video else []

    def _codec(self, encoding: str, data: np.ndarray) -> str | None:
        signature = data[:SIGNATURE_BYTES].tobytes()
        if codec := annexb.codec_of(signature):
            return codec
        begins_unit, names_pixels = signature.startswith(annexb.START_CODES), encoding.lower() in LAYOUTS
        if self._video and encoding == self._video_encoding and (begins_unit or not names_pixels):
            return self._video.codec
        named = next((name for name, pattern in VIDEO_CODECS.items() if pattern.search(encoding)), None)
        # Joined between key frames, an unnamed stream waits as H.264 until its parameter sets tell.
        return named or ("h264" if begins_unit and not names_pixels else None)

    def _video_frames(self, codec: str, packet: bytes, stamp_ns: int) -> list[Frame]:
        from panoseg.frames.video import VideoStream  # PyAV is optional

        held = []
        if self._video is None or self._video.codec != codec:
            held = self.flush()
            self._video = VideoStream(codec, self._hardware)
        before = self._video.pictures_begun
        frames = self._video.decode(packet, stamp_ns)
        self.pictures_sent += self._video.pictures_begun - before
        return held + frames
