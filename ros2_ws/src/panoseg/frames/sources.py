"""The frames of a recording: a bag, a folder of images, one image or a video."""

import logging
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from panoseg.bags.reader import Bag, is_bag, open_bag
from panoseg.bags.storage import Warn
from panoseg.errors import PanosegError
from panoseg.frames.decoder import Decoder, stamp_of
from panoseg.frames.folders import image_files, named_images, photo_folders_in
from panoseg.frames.frame import Frame, FrameError
from panoseg.frames.stills import SUFFIXES, file_frame

FOLDER_PERIOD_NS = 100_000_000

logger = logging.getLogger(__name__)


def read_frames(path: Path | str, topic: str | None = None, warn: Warn = logger.warning) -> Iterator[Frame]:
    """Stream frames with distinct names. Whatever is skipped or lost goes to `warn`; no frame at all is an error."""
    path = Path(path)
    if not path.exists():
        raise PanosegError(f"{path} does not exist; give a bag, a folder of images or a video")
    count = 0
    for frame in _frames(path, topic, warn):
        count += 1
        yield frame
    if not count:
        raise PanosegError(f"{path} holds no readable frame; give a bag, a folder of JPEG or PNG images, or a video")


def _frames(path: Path, topic: str | None, warn: Warn) -> Iterator[Frame]:
    if is_bag(path):
        with open_bag(path, warn) as bag:
            yield from _named_by_stamp(_bag_frames(bag, topic, warn))
    elif path.is_dir():
        files = named_images(path)
        if any(file.parent == path for file in files.values()):
            for subfolder in filter(image_files, photo_folders_in(path)):
                warn(f"{subfolder} was not read, since {path} holds images itself")
        elif bag_file := next(filter(is_bag, chain(path.glob("*/*.*"), path.glob("*/*/*.*"))), None):
            raise PanosegError(f"{path} holds bags in its subfolders; give one of them, such as {bag_file.parent}")
        yield from _file_frames(files, warn)
    elif path.suffix.lower() in SUFFIXES:
        yield from _file_frames({path.stem: path}, warn)
    else:
        from panoseg.frames.video import video_file_frames  # PyAV is optional

        yield from video_file_frames(path, warn)


def _file_frames(files: dict[str, Path], warn: Warn) -> Iterator[Frame]:
    for index, (name, path) in enumerate(files.items()):
        try:
            frame = file_frame(path)
        except FrameError as error:
            warn(f"skipped {path}: {error}")
            continue
        frame.name, frame.stamp_ns = name, index * FOLDER_PERIOD_NS
        yield frame


def _bag_frames(bag: Bag, topic_name: str | None, warn: Warn) -> Iterator[Frame]:
    topic, decoder = bag.image_topic(topic_name), Decoder()
    messages = frames = refused = 0
    reason = "they hold no complete video picture, as before the first key frame"
    for log_time_ns, message in bag.images(topic):
        messages += 1
        try:
            decoded = decoder.decode_all(message, stamp_of(message) or log_time_ns)
        except FrameError as error:
            reason = reason if refused else str(error)
            refused += 1
            continue
        frames += len(decoded)
        yield from decoded
    held = decoder.flush()
    frames += len(held)
    yield from held
    if not frames:
        raise PanosegError(f"{bag.path}: no frame in {topic.name}: {reason if messages else 'no message is whole'}")
    if refused or frames < messages:
        warn(f"{bag.path}: {max(refused, messages - frames)} of {messages} messages gave no frame: {reason}")


def _named_by_stamp(frames: Iterator[Frame]) -> Iterator[Frame]:
    seen: Counter[int] = Counter()
    for frame in frames:
        repeats = seen[frame.stamp_ns]
        frame.name = f"{frame.stamp_ns}_{repeats}" if repeats else str(frame.stamp_ns)
        seen[frame.stamp_ns] += 1
        yield frame
