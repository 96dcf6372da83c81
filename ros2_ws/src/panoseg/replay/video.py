"""The overlay video."""

from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from panoseg.replay.pictures import fitted

MILLISECOND = Fraction(1, 1000)
SHORTEST_MS, LONGEST_MS = 10, 500


class OverlayVideo:
    """H.264 at the recording's own pace, with pauses cut short. Pictures of another size are letterboxed."""

    def __init__(self, path: Path) -> None:
        self._container = av.open(str(path.resolve()), "w", format="mp4", options={"movflags": "faststart"})
        self._stream: Any = self._container.add_stream("libx264", options={"preset": "veryfast", "crf": "27"})
        self._stream.pix_fmt = "yuv420p"
        self._stream.codec_context.time_base = MILLISECOND
        self._previous_ns: int | None = None
        self._time_ms = 0

    def add(self, rgb: np.ndarray, stamp_ns: int) -> None:
        stream, size = self._stream, (rgb.shape[1], rgb.shape[0])
        if self._previous_ns is None:
            stream.width, stream.height = (side + side % 2 for side in size)
        else:
            self._time_ms += min(max(round((stamp_ns - self._previous_ns) / 10**6), SHORTEST_MS), LONGEST_MS)
        self._previous_ns = stamp_ns
        canvas = np.zeros((stream.height, stream.width, 3), np.uint8)
        width, height = fitted(size, (stream.width, stream.height))
        canvas[:height, :width] = cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA)
        frame = av.VideoFrame.from_ndarray(canvas, format="rgb24")
        frame.pts, frame.time_base = self._time_ms, MILLISECOND
        self._container.mux(stream.encode(frame))

    def close(self) -> None:
        if self._previous_ns is not None:
            self._container.mux(self._stream.encode(None))
        self._container.close()
