"""What every output of a node has."""

from collections.abc import Mapping
from typing import ClassVar

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.qos_overriding_options import QoSOverridingOptions
from std_msgs.msg import Header

from panoseg.nodes.messages import header
from panoseg.serving.health import Problem
from panoseg.serving.models import Prediction
from panoseg.serving.settings import Settings


class Output:
    """A subclass names its topics, and fills in `publish`, `announce` or both."""

    topics: ClassVar[Mapping[str, type]]  # by name, relative to the camera: the message type
    durability = DurabilityPolicy.VOLATILE

    def __init__(self, node: Node, settings: Settings) -> None:
        self.node, self.settings = node, settings
        self.publishers = {
            topic: node.create_publisher(
                kind,
                topic,
                QoSProfile(depth=1, durability=self.durability),  # keep-last never waits for a subscriber
                qos_overriding_options=QoSOverridingOptions.with_default_policies(),
            )
            for topic, kind in self.topics.items()
        }

    @classmethod
    def suits(cls, settings: Settings) -> bool:
        """Whether such a camera has this output at all."""
        return True

    def is_wanted(self) -> bool:
        return self.is_heard(*self.publishers)

    def is_heard(self, *topics: str) -> bool:
        return any(self.publishers[topic].get_subscription_count() for topic in topics)

    def publish(self, prediction: Prediction) -> None:
        """Called for each frame while `is_wanted`. The next mask waits for it, so slow work needs its own thread."""

    def announce(self, classes: tuple[str, ...]) -> None:
        """Called a few times a second, once the node has a model."""

    def problems(self) -> list[Problem]:
        """For diagnostics. Called on another thread than `publish`."""
        return []

    def close(self) -> None:
        for publisher in self.publishers.values():
            self.node.destroy_publisher(publisher)


def header_of(prediction: Prediction) -> Header:
    return header(prediction.view.frame.stamp_ns, prediction.view.frame.frame_id)
