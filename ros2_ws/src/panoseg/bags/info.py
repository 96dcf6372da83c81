"""What a bag holds, as text."""

from pathlib import Path

from panoseg.bags.reader import Bag, open_bag
from panoseg.bags.storage import Topic
from panoseg.frames.decoder import Decoder, encoding_of
from panoseg.frames.frame import FrameError


def describe(path: Path) -> str:
    with open_bag(path) as bag:
        rows = [[topic.name, topic.type, str(topic.count), _first_frame(bag, topic)] for topic in bag.topics]
    # A bag's names must not reach the terminal as control codes.
    rows = [["topic", "type", "messages", ""], *([repr(cell)[1:-1] for cell in row] for row in rows)]
    name, kind, count, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [f"{row[0]:<{name}}  {row[1]:<{kind}}  {row[2]:>{count}}  {row[3]}".rstrip() for row in rows]
    if not any(topic.is_image and topic.count for topic in bag.topics):
        lines.append("no image topic with messages")
    return "\n".join([f"{path}: {bag.message_count} messages, {bag.duration_ns / 1e9:.1f} s", *lines])


def _first_frame(bag: Bag, topic: Topic) -> str:
    message = bag.first_image(topic) if topic.is_image and topic.count else None
    if message is None:
        return ""
    encoding = encoding_of(message).strip()
    if bag.holds_depth(topic):
        return f"{encoding} (depth)"
    try:
        frame = Decoder().decode(message)
    except FrameError as error:
        return f"first message: {error}"
    return f"{frame.size[0]}x{frame.size[1]} {encoding}" if frame else encoding
