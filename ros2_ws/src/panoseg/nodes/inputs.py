"""The camera topics that a segmenter node subscribes to, and why they may be silent."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSCompatibility, qos_check_compatible
from rclpy.subscription import Subscription
from sensor_msgs.msg import CompressedImage, Image

from panoseg.nodes.cameras import absolute_topic, require_topic
from panoseg.nodes.launch_arguments import TOPIC_ARGUMENTS
from panoseg.nodes.outputs import OUTPUTS
from panoseg.nodes.subscriptions import subscribe_to_sensor
from panoseg.nodes.uncopied import uncopied
from panoseg.serving.settings import Settings

_RAW, _COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
_SUFFIX = "/compressed"
_TYPES = {_RAW: Image, _COMPRESSED: CompressedImage}
_MOST_LISTED = 12


def camera_topics(node: Node, settings: Settings) -> dict[str, str]:
    """By message type, the resolved topics to read. A remapping of `image` overrides the parameter `topic`."""
    image = _remapped(node, "image")
    compressed = (
        node.resolve_topic_name(settings.compressed_topic)
        if settings.compressed_topic
        else _remapped(node, "image/compressed")
    )
    require_topic(settings.camera_name, image or compressed or settings.topic)
    image = image or node.resolve_topic_name(absolute_topic(settings.topic) if settings.topic else "image")
    # A remapping of `image` applies to that name alone, so the suffix is added after it.
    raw = image.removesuffix(_SUFFIX)
    compressed = compressed or raw + _SUFFIX
    topics = {_RAW: raw} if settings.transport != "compressed" and image == raw != compressed else {}
    return topics if topics and settings.transport == "raw" else topics | {_COMPRESSED: compressed}


def _remapped(node: Node, topic: str) -> str | None:
    resolved = node.resolve_topic_name(topic)
    return None if resolved == node.resolve_topic_name(topic, only_expand=True) else resolved


def _subscribe(node: Node, kind: type, topic: str, receive: Callable[[Any], None]) -> Subscription:
    kind, receive = uncopied(kind, receive)
    return subscribe_to_sensor(node, kind, topic, receive)


class Inputs:
    def __init__(self, node: Node, camera: str, topics: dict[str, str], receive: Callable[[str, Any], None]) -> None:
        self._node = node
        self._topic_setting = TOPIC_ARGUMENTS.get(camera, f"the parameter {camera}.topic")
        self._subscriptions = {
            kind: _subscribe(node, _TYPES[kind], topic, partial(receive, topic)) for kind, topic in topics.items()
        }

    def close(self) -> None:
        for subscription in self._subscriptions.values():
            self._node.destroy_subscription(subscription)

    def explain_silence(self) -> str:
        causes = [self._diagnosis(kind, subscription) for kind, subscription in self._subscriptions.items()]
        if any(causes):
            return "; ".join(filter(None, causes))
        wanted = " or ".join(subscription.topic_name for subscription in self._subscriptions.values())
        if others := self._published_image_topics():
            listed = ", ".join(others[:_MOST_LISTED])
            return f"nothing publishes {wanted}; the image topics are {listed}; pass one as {self._topic_setting}"
        return f"nothing publishes {wanted} or any other image topic; start the camera, with the same ROS_DOMAIN_ID"

    def _diagnosis(self, kind: str, subscription: Subscription) -> str:
        topic = subscription.topic_name
        for publisher in self._node.get_publishers_info_by_topic(topic):
            if publisher.topic_type != kind:
                fixes = {
                    _COMPRESSED: f"set the parameter compressed_topic to {topic}",
                    _RAW: "name it without /compressed",
                }
                fix = fixes.get(publisher.topic_type, "choose the camera's Image or CompressedImage topic")
                return f"type mismatch: {topic} carries {publisher.topic_type}, not {kind}; {fix}"
            compatibility, reason = qos_check_compatible(publisher.qos_profile, subscription.qos_profile)
            if compatibility == QoSCompatibility.ERROR:
                return f"QoS mismatch on {topic}: {reason.strip(' ;')}; change qos_overrides.{topic}.subscription"
            return (
                f"{publisher.node_name} publishes {topic} with a matching type and QoS, but nothing arrives; "
                "if it is sending, give it the DDS profile that `panoseg doctor` names, "
                "and start any container that holds it or this node with --ipc=host"
            )
        return ""

    def _published_image_topics(self) -> list[str]:
        outputs = tuple(f"/{topic}" for output in OUTPUTS for topic in output.topics)
        return sorted(
            topic
            for topic, kinds in self._node.get_topic_names_and_types()
            if {_RAW, _COMPRESSED} & set(kinds) and not topic.endswith(outputs) and self._node.count_publishers(topic)
        )
