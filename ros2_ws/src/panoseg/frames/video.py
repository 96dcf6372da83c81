"""H.264 and H.265 streams, and video files."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from panoseg.frames.frame import MAX_PIXELS, Frame, FrameError, check_size

try:
    import av
except ImportError as error:
    raise FrameError("video needs PyAV; run `pip install av`") from error

DECODER_OPTIONS = {"max_pixels": str(MAX_PIXELS)}
# Plain containers only: a playlist could make FFmpeg open other files or the network.
CONTAINER_OPTIONS = {"format_whitelist": "mov,matroska,avi,mpegts,mpeg,flv,asf,h264,hevc", "protocol_whitelist": "file"}
START_CODES = (b"\0\0\1", b"\0\0\0\1")
MAX_PACKETS_WITHOUT_PICTURE = 600


class VideoStream:
    """Decodes Annex B packets as a camera driver sends them, from wherever the stream is joined."""

    def __init__(self, codec: str) -> None:
        self.codec = codec
        self._context: Any = av.CodecContext.create(codec, "r")
        self._context.options = dict(DECODER_OPTIONS)
        self._context.thread_type = "SLICE"  # frame threads would hold every picture back
        # FFmpeg withholds H.264 pictures until they are whole, also in streams that refresh gradually and have no
        # key frame. It shows H.265 pictures at once, with grey for what it has not seen.
        self._whole = codec == "h264"
        self._fragmented = False
        self._fragment_stamp_ns = 0
        self._packets_without_picture = 0

    def decode(self, data: bytes, stamp_ns: int) -> list[Frame]:
        # The parser joins fragments but holds each picture until the next begins, so it runs only where needed.
        if not self._fragmented and not data.startswith(START_CODES):
            self._fragmented, self._fragment_stamp_ns = True, stamp_ns
        frames = []
        for packet in self._context.parse(data) if self._fragmented else [av.Packet(data)]:
            packet.pts = self._fragment_stamp_ns if self._fragmented else stamp_ns
            self._fragment_stamp_ns = stamp_ns
            frames += self._pictures(packet)
        self._packets_without_picture = 0 if frames else self._packets_without_picture + 1
        if self._packets_without_picture >= MAX_PACKETS_WITHOUT_PICTURE:
            self.__init__(self.codec)  # type: ignore[misc]  # also frees what the parser has piled up
            raise FrameError(
                f"no picture in {MAX_PACKETS_WITHOUT_PICTURE} {self.codec} packets; "
                "make the camera repeat its key frames and parameter sets"
            )
        return frames

    def flush(self) -> list[Frame]:
        """The pictures still held when the stream ends."""
        packets = self._context.parse(b"") if self._fragmented else []
        for packet in packets:
            packet.pts = self._fragment_stamp_ns
        return [frame for packet in [*packets, None] for frame in self._pictures(packet)]

    def _pictures(self, packet: "av.Packet | None") -> list[Frame]:
        try:
            pictures = self._context.decode(packet)
        except av.FFmpegError:  # normal before the first key frame, and for a packet of parameter sets alone
            return []
        frames = []
        for picture in pictures:
            self._whole |= bool(picture.key_frame)
            if self._whole and not picture.is_corrupt:
                frames.append(_frame(picture, picture.pts or 0))
        return frames


def video_file_frames(path: Path, warn: Callable[[str], None]) -> Iterator[Frame]:
    count = declared = 0
    try:
        with av.open(str(path.resolve()), container_options=CONTAINER_OPTIONS, metadata_errors="replace") as container:
            for stream in container.streams.video[:1]:
                stream.codec_context.options = dict(DECODER_OPTIONS)
                declared = stream.frames
                for picture in container.decode(stream):
                    seconds = count / (stream.guessed_rate or 25) if picture.time is None else picture.time
                    frame = _frame(picture, round(seconds * 10**9), getattr(picture, "rotation", 0) // 90)
                    frame.name = f"{frame.stamp_ns:015d}"
                    count += 1
                    yield frame
    except av.FFmpegError as error:
        if not count:
            raise FrameError(f"{path} is not a readable bag, image or video ({error.strerror})") from error
        warn(f"{path} is damaged after frame {count} ({error.strerror}); the rest was not read")
    else:
        if count < declared:
            warn(f"{path} declares {declared} frames, but only {count} could be read")


def _frame(picture: "av.VideoFrame", stamp_ns: int, quarter_turns: int = 0) -> Frame:
    size = (picture.height, picture.width) if quarter_turns % 2 else (picture.width, picture.height)
    check_size(size)

    def decode(_: int) -> np.ndarray:
        return np.ascontiguousarray(np.rot90(picture.to_ndarray(format="rgb24"), quarter_turns))

    return Frame(size, decode, stamp_ns=stamp_ns)
