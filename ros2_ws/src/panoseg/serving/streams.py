"""The decoders of a camera's topics."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from panoseg.engines.backends import is_jetson
from panoseg.frames.decoder import Decoder
from panoseg.frames.frame import Frame, FrameError
from panoseg.serving.packets import Packet, PacketQueue

if TYPE_CHECKING:
    from panoseg.frames.hardware import HardwareDecoder

DecoderChoice = Literal["auto", "hardware", "software"]


class Streams:
    """A still is only parsed here, and its pixels wait until they are needed. Video is decoded on its own thread."""

    def __init__(
        self,
        choice: DecoderChoice,
        on_frame: Callable[[str, Any, Frame, float], None],
        on_error: Callable[[Exception], None],
    ) -> None:
        self._choice, self._on_frame, self._on_error = choice, on_frame, on_error
        self._decoders: dict[str, Decoder] = {}
        self._queues: dict[str, PacketQueue] = {}
        self._hardware: list[HardwareDecoder] = []
        self._no_hardware = ""

    @property
    def status(self) -> str:
        """What decodes the frames, and why not hardware."""
        return "; ".join(filter(None, (each.status for each in self._hardware))) or self._no_hardware or "software"

    @property
    def lacks_hardware(self) -> bool:
        """It was asked for, and is refused."""
        return self._choice == "hardware" and bool(self._no_hardware or any(each.refusal for each in self._hardware))

    def receive(self, stream: str, message: Any, arrived: float) -> None:
        if stream not in self._decoders:
            self._decoders[stream] = Decoder(self._hardware_decoder())
        if stream not in self._queues and self._decoders[stream].is_video(message):
            self._queues[stream] = PacketQueue(partial(self._decode, stream))
        if stream not in self._queues:
            self._decode(stream, Packet(message, arrived, follows_loss=False))
        elif dropped := self._queues[stream].put(message, arrived):
            advice = "lower the camera's rate or size"
            self._on_error(FrameError(f"video comes faster than it decodes, so {dropped} packets were lost; {advice}"))

    def close(self) -> None:
        for queue in self._queues.values():
            queue.close()
        for hardware in self._hardware:
            hardware.close()

    def _decode(self, stream: str, packet: Packet) -> None:
        decoder = self._decoders[stream]
        try:
            if packet.follows_loss:
                decoder.await_key_frame()
            if frame := decoder.decode(packet.message):
                self._on_frame(stream, packet.message, frame, packet.arrived)
        except Exception as error:
            self._on_error(error)

    def _hardware_decoder(self) -> "HardwareDecoder | None":
        if self._choice == "software" or (self._choice == "auto" and not is_jetson()):
            return None
        try:
            from panoseg.frames.hardware import HardwareDecoder
        except FrameError:
            self._no_hardware = "software; hardware decoding needs PyAV: run `pip install av`"
            return None
        self._hardware.append(HardwareDecoder(only_if_faster=self._choice == "auto"))
        return self._hardware[-1]
