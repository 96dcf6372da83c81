"""Video packets on their way to a thread of their own, since each must be decoded and ROS must not wait for that."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

LONGEST_WAIT_S = 1.0
MOST_BYTES = 128 << 20


class Packet(NamedTuple):
    message: Any
    arrived: float
    follows_loss: bool


class PacketQueue:
    """Hands packets to `decode` in order. If it falls far behind, all that wait are dropped, so masks stay fresh."""

    def __init__(self, decode: Callable[[Packet], None]) -> None:
        self._decode = decode
        self._waiting: deque[Packet] = deque()
        self._closed = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="video", daemon=True)
        self._thread.start()

    def put(self, message: Any, arrived: float) -> int:
        """Never waits. Returns how many packets were dropped."""
        with self._changed:
            waiting, dropped = self._waiting, 0
            if waiting and (
                arrived - waiting[0].arrived > LONGEST_WAIT_S
                or sum(len(packet.message.data) for packet in waiting) > MOST_BYTES
            ):
                dropped = len(waiting)
                waiting.clear()
            waiting.append(Packet(message, arrived, follows_loss=bool(dropped)))
            self._changed.notify()
        return dropped

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join(timeout=10)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed)
                if self._closed:
                    return
                packet = self._waiting.popleft()
            self._decode(packet)
