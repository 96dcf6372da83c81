"""A GStreamer decoder in a child process, so that a driver that crashes or hangs cannot take the node with it."""

import json
import multiprocessing
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from panoseg.errors import PanosegError
from panoseg.images.arrays import Size

SYSTEM_PYTHON = "/usr/bin/python3"  # GStreamer's bindings come from apt
CAPS = {"jpeg": "image/jpeg,parsed=true", "h264": "video/x-h264,stream-format=byte-stream,alignment=au"}
START_TIMEOUT_S = 60.0  # GStreamer's first start loads every plug-in
PICTURE_TIMEOUT_S = 1.0


class DecoderFault(PanosegError):
    """The decoder is of no more use. Another one may work."""


class GStreamerDecoder:
    """Each packet must give its own picture before the next goes in, so no picture can get another's stamp."""

    def __init__(self, elements: str, codec: str, size: Size) -> None:
        self._size, self._number = size, 0
        self._started, self._ready = time.monotonic(), False
        caps = f"{CAPS[codec]},width={size[0]},height={size[1]},framerate=25/1"
        with _as_fault(), ExitStack() as owner:
            self._shared = os.memfd_create("panoseg-picture")
            owner.callback(os.close, self._shared)
            self._child, other_end = multiprocessing.Pipe()
            owner.enter_context(self._child)
            with other_end:
                files = other_end.fileno(), self._shared
                script = Path(__file__).with_name("gstreamer_child.py")
                self.process = subprocess.Popen(
                    [SYSTEM_PYTHON, "-I", str(script), elements, caps, *map(str, files)],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    pass_fds=files,
                )
            self._owner = owner.pop_all()

    def is_ready(self) -> bool:
        """Never waits."""
        if not self._ready and (self._child.poll() or time.monotonic() > self._started + START_TIMEOUT_S):
            self._answer(0, "it did not start")
            self._ready = True
        return self._ready

    def decode(self, packet: bytes) -> np.ndarray:
        """The picture as I420: its rows of brightness, then half as many of colour."""
        self._number += 1
        planes = np.empty((self._size[1] * 3 // 2, self._size[0]), np.uint8)
        with _as_fault():
            self._child.send_bytes(json.dumps([self._number, os.pwrite(self._shared, packet, 0)]).encode())
            answer = self._answer(PICTURE_TIMEOUT_S, "it gave no picture in time")
            if answer["number"] != self._number:
                raise DecoderFault("it gave another packet's picture")
            if (*answer["size"], answer["length"]) != (*self._size, planes.nbytes):
                raise DecoderFault("it gave a picture of another size")
            os.preadv(self._shared, [planes.data], 0)
        return planes

    def close(self) -> None:
        self.process.kill()
        with suppress(subprocess.TimeoutExpired):  # stuck in the driver
            self.process.wait(PICTURE_TIMEOUT_S)
        self._owner.close()

    def _answer(self, timeout_s: float, silence: str) -> dict[str, Any]:
        with _as_fault():
            answer = json.loads(self._child.recv_bytes()) if self._child.poll(timeout_s) else {"error": silence}
        if "error" in answer:
            raise DecoderFault(answer["error"])
        return answer


@contextmanager
def _as_fault() -> Iterator[None]:
    try:
        yield
    except (EOFError, ConnectionError) as error:
        raise DecoderFault("its process ended") from error
    except OSError as error:
        raise DecoderFault(str(error)) from error
