"""Video files, shown as a player shows them; a 360° camera's two lenses side by side."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from panoseg.frames import insta360
from panoseg.frames.frame import Frame, FrameError, check_size
from panoseg.frames.pictures import av, picture_frame
from panoseg.frames.video import DECODER_OPTIONS
from panoseg.images.arrays import Size

# Plain containers only: a playlist could make FFmpeg open other files or the network.
CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,ivf,h264,hevc,mjpeg,jpeg_pipe,yuv4mpegpipe"
CONTAINER_OPTIONS = {"format_whitelist": CONTAINERS, "protocol_whitelist": "file"}
HDR_TRANSFERS = (16, 18)  # PQ and HLG
LENS_SKEW_NS = 4_000_000  # under a frame at any rate at which a 360° camera records
MISSING_END_S = 0.5

Warn = Callable[[str], None]


class Track(NamedTuple):
    path: Path
    number: int
    size: Size

    def __str__(self) -> str:
        return f"track {self.number} ({self.size[0]}x{self.size[1]})"


def video_file_frames(path: Path, warn: Warn) -> Iterator[Frame]:
    tracks = [_track_frames(track, warn) for track in _chosen_tracks(path, warn)]
    for frame in _side_by_side(tracks[0], tracks[1], path, warn) if len(tracks) == 2 else tracks[0]:
        frame.name = f"{frame.stamp_ns:015d}"
        yield frame


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        container = av.open(str(path.resolve()), container_options=CONTAINER_OPTIONS, metadata_errors="replace")
    except av.FFmpegError as error:
        raise FrameError(f"{path} is not a readable bag, image or video ({error.strerror})") from error
    with container:
        yield container


def _tracks(path: Path) -> list[Track]:
    """Largest first, without cover pictures."""
    with _opened(path) as container:
        streams = [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
        if any(stream.codec_context is None for stream in streams):
            raise FrameError(f"{path} uses a codec that PyAV cannot decode; convert it to H.264")
        tracks = [Track(path, stream.index, (stream.width, stream.height)) for stream in streams]
    return sorted(tracks, key=lambda track: -track.size[0] * track.size[1])


def _chosen_tracks(path: Path, warn: Warn) -> list[Track]:
    """The largest track, or the front and back lens."""
    tracks = _tracks(path)
    if not tracks:
        raise FrameError(f"{path} has no video track")
    width, height = size = tracks[0].size
    lenses = [track for track in tracks if track.size == size and width == height]
    if len(lenses) == 1 and (files := insta360.lens_files(path)):
        if missing := next((file for file in files if not file.is_file()), None):
            raise FrameError(f"{path} holds one lens of a 360° video; put the other, {missing.name}, beside it")
        lenses = [track for file in files for track in _tracks(file)[:1] if track.size == size]
        if len(lenses) != 2:
            raise FrameError(f"{files[0]} and {files[1].name} differ in size, so they are not one recording's lenses")
        return lenses
    chosen = lenses if len(lenses) == 2 else tracks[:1]
    if len(chosen) == 2 and path.suffix.lower() not in insta360.SUFFIXES:
        warn(f"{path}: {chosen[0]} and {chosen[1]} are laid side by side, as the lenses of a 360° camera")
    for track in tracks[len(chosen) :]:
        warn(f"{path}: {track} was not read; `ffmpeg -i FILE -map 0:{track.number} -c copy OUT.mkv` takes it out")
    return chosen


def _side_by_side(fronts: Iterator[Frame], backs: Iterator[Frame], path: Path, warn: Warn) -> Iterator[Frame]:
    """Paired by time, so that a frame lost from one lens does not put the two out of step."""
    front, back, alone = next(fronts, None), next(backs, None), 0
    while front and back:
        if abs(front.stamp_ns - back.stamp_ns) <= LENS_SKEW_NS and front.size == back.size:
            yield _joined(front, back)
            front, back = next(fronts, None), next(backs, None)
        else:
            alone += 1
            front, back = (next(fronts, None), back) if front.stamp_ns < back.stamp_ns else (front, next(backs, None))
    if alone := alone + sum(frame is not None for frame in chain((front, back), fronts, backs)):
        warn(f"{path}: skipped {alone} frames that only one lens recorded")


def _joined(front: Frame, back: Frame) -> Frame:
    size = 2 * front.size[0], front.size[1]
    check_size(size)
    return Frame(size, lambda _: np.hstack([front.decode(1), back.decode(1)]), stamp_ns=front.stamp_ns)


def _track_frames(track: Track, warn: Warn) -> Iterator[Frame]:
    with _opened(track.path) as container:
        stream = container.streams[track.number]
        stream.codec_context.options = dict(DECODER_OPTIONS)
        if stream.codec_context.name == "h264":
            stream.codec_context.thread_type = "NONE"  # or damage is not flagged
        pixel_aspect = float(stream.sample_aspect_ratio or 1)
        period_ns, stamp_ns = round(10**9 / (stream.guessed_rate or 25)), -1
        for picture, time_s in _deinterlaced(_pictures(container, stream, track.path, warn)):
            if stamp_ns < 0:
                matrix = _display_matrix(picture)
                if getattr(picture, "color_trc", None) in HDR_TRANSFERS:
                    warn(f"{track.path} is HDR and is not tone-mapped, so its frames look pale; export it as SDR")
            # Raw streams have no times, and AVI has them out of order.
            stated_ns = round(max(time_s or 0, 0) * 10**9)
            stamp_ns = stated_ns if stated_ns > stamp_ns else stamp_ns + period_ns
            yield _as_shown(picture, pixel_aspect, matrix, stamp_ns)


def _pictures(container: Any, stream: Any, path: Path, warn: Warn) -> Iterator["av.VideoFrame"]:
    """Damage costs only the pictures that it touches."""
    count = damaged = hidden = 0
    end_s = 0.0
    try:
        for packet in container.demux():
            if packet.pts is not None:
                end_s = max(end_s, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream is not stream:
                continue
            hidden += packet.is_discard  # cut away by an editor
            try:
                pictures = packet.decode()
            except av.FFmpegError:
                pictures, damaged = [], damaged + 1
            whole = [picture for picture in pictures if not picture.is_corrupt]
            count, damaged = count + len(whole), damaged + len(pictures) - len(whole)
            yield from whole
    except av.FFmpegError as error:
        warn(f"{path} is damaged after frame {count} ({error.strerror}); the rest was not read")
    declared_s = (container.duration or 0) / av.time_base
    if damaged:
        warn(f"{path}: skipped {damaged} damaged frames; those that follow may show it up to the next key frame")
    if count + damaged + hidden < stream.frames:
        warn(f"{path} declares {stream.frames} frames, but only {count} could be read")
    elif not stream.frames and 0 < end_s < declared_s - MISSING_END_S:
        warn(f"{path} is cut short: it declares {declared_s:.1f} s, but ends after {end_s:.1f} s")


def _deinterlaced(pictures: Iterator["av.VideoFrame"]) -> Iterator[tuple["av.VideoFrame", float | None]]:
    """Each picture with its time. Two woven fields would show a moving wire twice, as combs."""
    graph: Any = None
    form = None
    times: deque[float | None] = deque()
    for picture in chain(pictures, [None]):
        own_form = picture and picture.interlaced_frame and (picture.width, picture.height, picture.format.name)
        if graph and own_form != form:
            graph.push(None)
            yield from _pulled(graph, times)
            graph = None
        if picture is None:
            return
        if not own_form:
            yield picture, picture.time
            continue
        if graph is None:
            graph, form = av.filter.Graph(), own_form
            nodes = graph.add_buffer(template=picture), graph.add("bwdif", "mode=send_frame"), graph.add("buffersink")
            graph.link_nodes(*nodes).configure()
        times.append(picture.time)
        graph.push(picture)
        yield from _pulled(graph, times)


def _pulled(graph: Any, times: deque[float | None]) -> Iterator[tuple["av.VideoFrame", float | None]]:
    while True:
        try:
            yield graph.pull(), times.popleft()
        except (BlockingIOError, EOFError):
            return


def _display_matrix(picture: "av.VideoFrame") -> list[int]:
    stated = picture.side_data.get("DISPLAYMATRIX")
    return np.frombuffer(bytes(stated), np.int32)[[0, 1, 3, 4]].tolist() if stated else [1, 0, 0, 1]


def _as_shown(picture: "av.VideoFrame", pixel_aspect: float, matrix: list[int], stamp_ns: int) -> Frame:
    """With square pixels, and turned and mirrored by the display matrix."""
    square = round(picture.width * pixel_aspect), picture.height
    a, b, c, d = matrix
    transposed = abs(b) > abs(a)
    across, down = (-1 if entry < 0 else 1 for entry in ((c, b) if transposed else (a, d)))
    check_size(square)
    if (square[0], transposed, across, down) == (picture.width, False, 1, 1):
        return picture_frame(picture, stamp_ns)

    def decode(_: int) -> np.ndarray:
        rgb: np.ndarray = picture.to_ndarray(format="rgb24")
        if square[0] != picture.width:
            rgb = cv2.resize(rgb, square, interpolation=cv2.INTER_CUBIC)
        return np.ascontiguousarray((rgb.swapaxes(0, 1) if transposed else rgb)[::down, ::across])

    return Frame(square[::-1] if transposed else square, decode, stamp_ns=stamp_ns)
