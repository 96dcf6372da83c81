"""Video as a camera driver sends it, packet by packet."""

from typing import Any

from panoseg.frames import annexb
from panoseg.frames.frame import MAX_PIXELS, Frame, FrameError
from panoseg.frames.hardware import HardwareDecoder
from panoseg.frames.pictures import av, picture_frame

DECODER_OPTIONS = {"max_pixels": str(MAX_PIXELS)}
MAX_PACKETS_WITHOUT_PICTURE = 600


class VideoStream:
    """Decodes a stream from wherever it is joined. A picture that is not whole, or builds on such, is withheld."""

    def __init__(self, codec: str, hardware: HardwareDecoder | None = None) -> None:
        self.codec = codec
        self._hardware = hardware if codec == "h264" else None
        self.pictures_begun = 0
        self._restart()

    def _restart(self) -> None:
        self._context: Any = av.CodecContext.create(self.codec, "r")
        self._context.options = dict(DECODER_OPTIONS)
        # Frame threads would hold every picture back, and with slice threads H.264's missing slices are not flagged.
        self._context.thread_type = "NONE" if self.codec == "h264" else "SLICE"
        self._frame_numbers = annexb.FrameNumbers()
        self._await_key_frame()
        self._needs_parser = False
        self._last_in_software: av.Packet | None = None
        self._head, self._head_stamp_ns = b"", 0  # the newest picture, and where it began
        self._packets_without_picture = 0

    def _await_key_frame(self) -> None:
        # FFmpeg withholds H.264 pictures until they are whole, also in streams that refresh gradually and have no
        # key frame. It may show others at once, with grey for what it has not seen.
        self._whole = self.codec == "h264"
        self._is_behind = False  # hardware has decoded pictures that FFmpeg has not seen
        if self._hardware:
            self._hardware.await_key_frame()

    def decode(self, data: bytes, stamp_ns: int) -> list[Frame]:
        slices = annexb.slices(data, self.codec)
        self.pictures_begun += sum(slices)
        frames = []
        # The parser joins and splits packets but holds each picture until the next begins, so it runs only if needed.
        if not self._needs_parser and annexb.is_annex_b(self.codec):
            continues = not data.startswith(annexb.START_CODES) or slices[:1] == [False]
            if continues and self._head:  # that picture was decoded without its tail, and all that follow build on it
                self._discard_references()
                data = self._head + data
            elif any(slices) or continues:
                self._head, self._head_stamp_ns = data, stamp_ns
            self._needs_parser = continues or sum(slices) > 1
        if self._needs_parser:
            for packet in self._context.parse(data):
                frames += self._pictures(packet, self._head_stamp_ns)
                self._head_stamp_ns = stamp_ns
        else:
            frames = self._pictures(av.Packet(data), stamp_ns)
        self._packets_without_picture = 0 if frames else self._packets_without_picture + (slices[:1] != [False])
        if self._packets_without_picture >= MAX_PACKETS_WITHOUT_PICTURE:
            self._restart()  # frees what the parser has piled up
            raise FrameError(
                f"no picture in {MAX_PACKETS_WITHOUT_PICTURE} {self.codec} packets; "
                "make the camera repeat its key frames and parameter sets"
            )
        return frames

    def flush(self) -> list[Frame]:
        """The pictures still held when the stream ends."""
        packets = self._context.parse(b"") if self._needs_parser else []
        return [frame for packet in [*packets, None] for frame in self._pictures(packet, self._head_stamp_ns)]

    def after_loss(self) -> None:
        """Withhold what builds on packets that were dropped. Frame numbers wrap, so they may not show it."""
        self._head = b""
        self._discard_references()

    def _discard_references(self) -> None:
        self._context.flush_buffers()
        self._await_key_frame()

    def _pictures(self, packet: "av.Packet | None", stamp_ns: int) -> list[Frame]:
        frames = []
        if packet is not None:
            packet.pts = stamp_ns
            if self.codec == "h264" and self._frame_numbers.follows_gap(bytes(packet)):
                frames = self._pictures(None, stamp_ns)
                self._discard_references()
            if self._hardware and not self._needs_parser:
                found = self._hardware.h264(bytes(packet), stamp_ns, lambda: self._in_software(packet))
                self._is_behind = self._last_in_software is not packet
                return frames + found
        return frames + self._in_software(packet)

    def _in_software(self, packet: "av.Packet | None") -> list[Frame]:
        self._last_in_software = packet
        if self._is_behind:
            self._discard_references()
        frames: list[Frame] = []
        try:
            pictures = self._context.decode(packet)
        except av.FFmpegError:  # normal before the first key frame, and for a packet of parameter sets alone
            return frames
        for picture in pictures:
            self._whole |= bool(picture.key_frame)
            if picture.is_corrupt or _ends_undecoded(picture):
                self._discard_references()
                break
            if self._whole:
                frames.append(picture_frame(picture, picture.pts or 0))
        return frames


def _ends_undecoded(picture: "av.VideoFrame") -> bool:
    """H.265's missing slices are not flagged. They leave a new buffer's zeros, which in YUV are no real colour."""
    planes: Any = picture.planes
    last_rows = (memoryview(plane)[(plane.height - 1) * plane.line_size :][: plane.width] for plane in planes)
    return picture.format.name.startswith("yuv") and not any(any(row[-8:]) for row in last_rows)
