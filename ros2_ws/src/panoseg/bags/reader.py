"""A bag as a whole: its files, its topics and its images. The files are the truth; metadata.yaml only a claim."""

import logging
import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import zstandard
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from panoseg.bags.mcap_storage import McapStorage
from panoseg.bags.ros1_storage import Ros1Storage
from panoseg.bags.sqlite_storage import SqliteStorage
from panoseg.bags.storage import BagError, Storage, Topic, Warn, decompress
from panoseg.errors import PanosegError
from panoseg.frames.decoder import encoding_of
from panoseg.frames.folders import files_in
from panoseg.frames.raw import is_depth
from panoseg.yaml_files import read_yaml

STORAGES: dict[str, Callable[[Path, Warn], Storage]] = {
    ".mcap": McapStorage,
    ".db3": SqliteStorage,
    ".bag": Ros1Storage,
}
METADATA = "metadata.yaml"
MAX_UNPACKED_RATIO = 1000
MIN_FREE_BYTES = 2**28

logger = logging.getLogger(__name__)
typestore = cache(get_typestore)


class Bag:
    def __init__(self, path: Path, storages: list[Storage], warn: Warn) -> None:
        self.path, self._storages, self._warn = path, storages, warn
        counts: Counter[tuple[str, str]] = Counter()
        for storage in storages:
            for topic in storage.topics:
                counts[topic.name, topic.type] += topic.count
        self.topics = [Topic(*key, count) for key, count in sorted(counts.items())]
        self.message_count = counts.total()
        times = [time for storage in storages for time in storage.span_ns or ()]
        self.duration_ns = max(times, default=0) - min(times, default=0)

    def image_topic(self, name: str | None = None) -> Topic:
        """The topic of that name or, with no name, the only one that holds colour or grey images."""
        images = [topic for topic in self.topics if topic.is_image and topic.count]
        if not images:
            raise BagError(f"{self.path} has no image topic with messages; its topics: {_listed(self.topics)}")
        candidates = images
        if name is not None:
            wanted = name.strip("/")
            exact = [topic for topic in images if topic.name.strip("/") == wanted]
            candidates = exact or [topic for topic in images if topic.name.strip("/") == f"{wanted}/compressed"]
            if not candidates:
                raise BagError(f"{self.path} has no images on {name}; choose one with --topic: {_listed(images)}")
        usable = [topic for topic in candidates if not self.holds_depth(topic)]
        if not usable:
            raise BagError(f"{self.path}: depth images cannot be segmented: {_listed(candidates)}; use a colour topic")
        if len(usable) > 1:
            raise BagError(f"{self.path} has several image topics; choose one with --topic: {_listed(usable)}")
        return usable[0]

    def first_image(self, topic: Topic) -> Any | None:
        return next((message for _, message in self.images(topic)), None)

    def holds_depth(self, topic: Topic) -> bool:
        message = self.first_image(topic)
        encoding = encoding_of(message) if message else ""
        # Some drivers publish millimetres as mono16, and only the topic's name tells.
        return is_depth(encoding) or (encoding.startswith("mono16") and "depth" in topic.name.lower())

    def messages(self, topic: Topic) -> Iterator[tuple[int, bytes, bool]]:
        """Log time, serialised message and whether that is in ROS 1's format, in the order of recording."""
        for storage in self._storages:
            for log_time_ns, data in storage.messages(topic):
                yield log_time_ns, data, isinstance(storage, Ros1Storage)

    def images(self, topic: Topic) -> Iterator[tuple[int, Any]]:
        """Log time and message."""
        count = 0
        for log_time_ns, data, ros1 in self.messages(topic):
            try:
                message = _deserialize(data, topic.type, ros1)
            except (SerdeError, ValueError, IndexError, AssertionError, zstandard.ZstdError):
                continue
            count += 1
            yield log_time_ns, message
        if count < topic.count:
            self._warn(f"{self.path} declares {topic.count} messages on {topic.name}, but only {count} could be read")


def is_bag(path: Path) -> bool:
    return bool(_bag_files(path))


@contextmanager
def open_bag(path: Path | str, warn: Warn = logger.warning) -> Iterator[Bag]:
    """Open a ROS 2 folder, one of its files, or a ROS 1 file. Every loss goes to `warn`, once."""
    path, warn = Path(path), cache(warn)
    files = _bag_files(path)
    if not files:
        raise BagError(f"{path} is not a bag; give a .mcap, .db3 or .bag file, or the folder that holds them")
    with ExitStack() as stack:
        storages = []
        for file in files:
            if file.suffix == ".zstd":
                file = _unpack(file, Path(stack.enter_context(TemporaryDirectory(prefix="panoseg-"))), warn)
            storages.append(stack.enter_context(closing(STORAGES[file.suffix.lower()](file, warn))))
        bag = Bag(path, storages, warn)
        if (path / METADATA).is_file():
            _compare_with_metadata(bag, warn)
        yield bag


def _bag_files(path: Path) -> list[Path]:
    files = files_in(path, {*STORAGES, ".zstd"}) if path.is_dir() else [path] if path.is_file() else []
    # A packed file beside its unpacked self is the same recording.
    unique = {file.name.removesuffix(".zstd"): file for file in reversed(files)}
    return [file for name, file in reversed(unique.items()) if Path(name).suffix.lower() in STORAGES]


def _compare_with_metadata(bag: Bag, warn: Warn) -> None:
    try:
        declared = int(read_yaml(bag.path / METADATA)["rosbag2_bagfile_information"]["message_count"])
    except (PanosegError, LookupError, TypeError, ValueError, OverflowError):
        warn(f"{bag.path / METADATA} is damaged, so it is not known whether the bag is complete")
        return
    if bag.message_count < declared:
        warn(f"{bag.path} declares {declared} messages, but holds only {bag.message_count}; is a file missing?")


def _unpack(file: Path, folder: Path, warn: Warn) -> Path:
    limit = max(2**30, MAX_UNPACKED_RATIO * file.stat().st_size)
    room = shutil.disk_usage(folder).free - MIN_FREE_BYTES
    with zstandard.open(file, "rb") as packed, (folder / file.stem).open("wb") as unpacked:
        try:
            while piece := packed.read(2**20):
                unpacked.write(piece)
                if unpacked.tell() > limit:
                    raise BagError(f"{file} unpacks to over {MAX_UNPACKED_RATIO} times its size; unpack it with zstd")
                if unpacked.tell() > room:
                    raise BagError(f"{file} does not fit unpacked in {folder.parent}; set TMPDIR to a larger disk")
        except zstandard.ZstdError as error:
            warn(f"{file} is damaged ({error}): any later messages are lost")
    return folder / file.stem


def _deserialize(data: bytes, message_type: str, ros1: bool) -> Any:
    """The image types never changed, so the bag's own definitions, which may not parse, are not needed."""
    if ros1:
        return typestore(Stores.ROS1_NOETIC).deserialize_ros1(data, message_type)
    if data.startswith(zstandard.FRAME_HEADER):  # recorded with --compression-mode message
        data = decompress(zstandard.open, data)
    return typestore(Stores.ROS2_HUMBLE).deserialize_cdr(data, message_type)


def _listed(topics: list[Topic]) -> str:
    return ", ".join(f"{topic.name} ({topic.count} {topic.type.split('/')[-1]})" for topic in topics) or "none"
