"""From a video decoder's YUV picture to a frame. A smaller frame is shrunk before its colours are converted."""

import numpy as np

from panoseg.frames.frame import Frame, FrameError, check_size
from panoseg.images.arrays import Size

try:
    import av as av
    from av.video.reformatter import VideoReformatter
except ImportError as error:
    raise FrameError("video needs PyAV; run `pip install av`") from error

# Of the formats that FFmpeg converts quickly, those that keep the most colour.
_SHRUNK_FORMATS = {"yuv420p": "yuv422p", "yuvj420p": "yuvj422p"}


def picture_frame(picture: av.VideoFrame, stamp_ns: int = 0) -> Frame:
    width, height = size = picture.width, picture.height
    check_size(size)
    return Frame(
        size,
        lambda reduction: _rgb(picture, (width // reduction, height // reduction), "AREA"),
        stamp_ns=stamp_ns,
        reducible=True,
        sample=lambda small: _rgb(picture, small, "FAST_BILINEAR"),
    )


def _rgb(picture: av.VideoFrame, size: Size, interpolation: str) -> np.ndarray:
    """With reformatters of its own, since the picture's must not be used by two threads at once."""
    if size != (picture.width, picture.height):
        form = _SHRUNK_FORMATS.get(picture.format.name)
        levels = picture.color_range
        shrunk = VideoReformatter().reformat(
            picture, *size, form, interpolation=interpolation, src_color_range=levels, dst_color_range=levels
        )
        shrunk.colorspace, shrunk.color_range = picture.colorspace, levels
        picture = shrunk
    return np.ascontiguousarray(VideoReformatter().reformat(picture, format="rgb24").to_ndarray())
