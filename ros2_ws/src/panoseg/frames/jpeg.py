"""Where a JPEG ends. Drivers send it in a buffer of fixed size, followed by zeros or by what an older frame left."""

from collections.abc import Iterator

from panoseg.frames.frame import FrameError

JPEG_START, JPEG_END = b"\xff\xd8", b"\xff\xd9"
_START_OF_SCAN = 0xDA
_STARTS_OF_FRAME = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def scan_start(data: bytes) -> int | None:
    """Where a JPEG's pixels begin, past any thumbnail; None for bytes that only begin like one."""
    return next((start for marker, start, _ in _segments(data) if marker == _START_OF_SCAN), None)


def frame_header(data: bytes) -> bytes:
    """The segment that gives a JPEG's kind, size and subsampling."""
    return next((data[start:end] for marker, start, end in _segments(data) if marker in _STARTS_OF_FRAME), b"")


def _segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """The marker, start and end of each."""
    start = len(JPEG_START)
    while data.startswith(JPEG_START) and data[start : start + 1] == b"\xff" and start + 4 <= len(data):
        marker = data[start + 1]
        end = start + (1 if marker == 0xFF else 2 + int.from_bytes(data[start + 2 : start + 4], "big"))
        yield marker, start, end
        start = end


def without_padding(data: bytes) -> bytes:
    """A JPEG up to its end marker, and any other image as it is."""
    if not data.startswith(JPEG_START) or data.endswith(JPEG_END):
        return data
    start = scan_start(data)
    # A decoder passes over stray bytes between segments, so a JPEG that cannot be walked may still be good.
    end = data.rfind(JPEG_END) if start is None else data.find(JPEG_END, start)
    if end < 0:  # OpenCV 4 would fill the missing rows with grey, and say nothing
        raise FrameError("the JPEG is cut short; check the camera's link or copy the file again")
    return data[: end + len(JPEG_END)]
