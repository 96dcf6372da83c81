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
        self._restart()

    def _restart(self) -> None:
        self._context: Any = av.CodecContext.create(self.codec, "r")
        self._context.options = dict(DECODER_OPTIONS)
        self._context.thread_type = "SLICE"  # frame threads would hold every picture back
        # FFmpeg withholds H.264 pictures until they are whole, also in streams that refresh gradually and have no
        # key frame. It may show H.265 pictures at once, with grey for what it has not seen.
        self._whole = self.codec == "h264"
        self._fragmented = False
        self._previous = b"", 0
        self._fragment_stamp_ns = self._picture_count = self._packets_without_picture = 0

    def decode(self, data: bytes, stamp_ns: int) -> list[Frame]:
        frames = []
        # The parser joins fragments but holds each picture until the next begins, so it runs only where needed.
        if not self._fragmented and not data.startswith(START_CODES):
            head, head_stamp_ns = self._previous if self._picture_count <= 1 else (b"", 0)
            if head:  # the first picture was decoded without its tail, and all that follow build on it
                self._context.flush_buffers()
            self._fragmented, self._fragment_stamp_ns = True, head_stamp_ns or stamp_ns
            data = head + data
        self._previous = data, stamp_ns
        for packet in self._context.parse(data) if self._fragmented else [av.Packet(data)]:
            packet.pts = self._fragment_stamp_ns if self._fragmented else stamp_ns
            self._fragment_stamp_ns = stamp_ns
            frames += self._pictures(packet)
        self._packets_without_picture = 0 if frames else self._packets_without_picture + 1
        if self._packets_without_picture >= MAX_PACKETS_WITHOUT_PICTURE:
            self._restart()  # frees what the parser has piled up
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
        self._picture_count += len(frames)
        return frames


def video_file_frames(path: Path, warn: Callable[[str], None]) -> Iterator[Frame]:
    count = declared = 0
    try:
        with av.open(str(path.resolve()), container_options=CONTAINER_OPTIONS, metadata_errors="replace") as container:
            for stream in container.streams.video[:1]:
                if stream.codec_context is None:
                    raise FrameError(f"{path} uses a codec that PyAV cannot decode; convert it to H.264")
                stream.codec_context.options = dict(DECODER_OPTIONS)
                declared, stamp_ns = stream.frames, -1
                period_ns = round(10**9 / (stream.guessed_rate or 25))
                for picture in container.decode(stream):
                    # Raw streams have no times, and AVI has them out of order.
                    stated_ns = round(max(picture.time or 0, 0) * 10**9)
                    stamp_ns = stated_ns if stated_ns > stamp_ns else stamp_ns + period_ns
                    frame = _frame(picture, stamp_ns, picture.rotation // 90)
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
