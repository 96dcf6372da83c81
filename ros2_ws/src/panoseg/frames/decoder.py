"""Image and CompressedImage messages to frames, live and from bags."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from panoseg.frames.frame import Frame, FrameError
from panoseg.frames.raw import is_depth, raw_frame
from panoseg.frames.stills import still_frame

if TYPE_CHECKING:
    from panoseg.frames.video import VideoStream

VIDEO_CODECS = {"h264": re.compile(r"h\.?264|avc", re.I), "hevc": re.compile(r"h\.?265|hevc", re.I)}


def encoding_of(message: Any) -> str:
    return message.format if hasattr(message, "format") else message.encoding


def stamp_of(message: Any) -> int:
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


class Decoder:
    """Decodes the rclpy or rosbags messages of one stream. It must see every message, in order, for video's sake."""

    def __init__(self) -> None:
        self._video: VideoStream | None = None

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
        if codec := next((name for name, pattern in VIDEO_CODECS.items() if pattern.search(encoding)), None):
            frames = self._video_stream(codec).decode(data.tobytes(), stamp_ns)
        else:
            if hasattr(message, "format"):
                still = still_frame(data.tobytes(), encoding)
            else:
                still = raw_frame(data, encoding, (message.width, message.height), message.step, message.is_bigendian)
            still.stamp_ns = stamp_ns
            frames = [still]
        for frame in frames:
            frame.name, frame.frame_id = str(frame.stamp_ns), message.header.frame_id
        return frames

    def flush(self) -> list[Frame]:
        """The video frames still held when a recording ends."""
        video, self._video = self._video, None
        return video.flush() if video else []

    def _video_stream(self, codec: str) -> "VideoStream":
        from panoseg.frames.video import VideoStream  # PyAV is optional

        if self._video is None or self._video.codec != codec:
            self._video = VideoStream(codec)
        return self._video
