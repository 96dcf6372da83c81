"""Holding builds and swaps while a Bool topic, such as the vehicle's armed state, is true."""

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import Bool

from panoseg.serving.swapper import Swapper


class HoldTopic:
    def __init__(self, node: Node, topic: str, swapper: Swapper) -> None:
        self._node, self._topic, self._swapper = node, node.resolve_topic_name(topic), swapper
        any_publisher = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        self._subscriptions = [node.create_subscription(Bool, self._topic, self._heard, any_publisher)]

    def hear_latched(self) -> None:
        """Once a publisher turns out to keep its last state, ask for that too: it may never be sent again."""
        if len(self._subscriptions) > 1:
            return
        for publisher in self._node.get_publishers_info_by_topic(self._topic):
            offer = publisher.qos_profile
            if offer.durability == DurabilityPolicy.TRANSIENT_LOCAL:
                qos = QoSProfile(depth=1, reliability=offer.reliability, durability=offer.durability)
                self._subscriptions.append(self._node.create_subscription(Bool, self._topic, self._heard, qos))
                return

    def close(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    def _heard(self, message: Bool) -> None:
        self._swapper.held_by_topic = message.data
