"""The subscription to the clouds, and its quality of service.

A best-effort cloud is lost whole if one fragment is, and under Fast DDS's defaults nearly every
cloud of several megabytes is. A reliable subscription gets them, but only from a reliable driver.
"""

import time
from typing import Any

from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy, qos_profile_sensor_data
from sensor_msgs.msg import PointCloud2

from mpo_jax.live.follower import Follower

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # Humble.
    from rclpy.qos_event import SubscriptionEventCallbacks

_PATIENCE = 1.5  # Seconds of silence from a driver that is there, which count as loss.


class CloudSubscription:
    """Hands a topic's clouds to a follower. `qos` is "auto", "sensor_data" or "reliable"."""

    def __init__(self, node: Node, topic: str, qos: str, follower: Follower) -> None:
        self._node, self._topic, self._follower = node, topic, follower
        self._adapts = qos == "auto"
        self._subscribe(qos == "reliable")

    def review(self, now: float) -> None:
        """Turns reliable if clouds get lost, and back if a driver does not offer that."""
        if not self._adapts:
            return
        offers = [
            publisher.qos_profile.reliability == ReliabilityPolicy.RELIABLE
            for publisher in self._node.get_publishers_info_by_topic(self.name)
        ]
        if not offers:
            self._heard = now
        is_needed = self.is_reliable or self._has_lost or now - self._heard > _PATIENCE
        if (reliable := bool(offers) and all(offers) and is_needed) != self.is_reliable:
            self._node.destroy_subscription(self._subscription)
            self._subscribe(reliable)

    def _subscribe(self, reliable: bool) -> None:
        self.is_reliable, self._has_lost, self._heard = reliable, False, time.monotonic()
        # A bare depth stands for a reliable profile that is otherwise the same.
        qos = qos_profile_sensor_data.depth if reliable else qos_profile_sensor_data
        events = SubscriptionEventCallbacks(message_lost=self._on_lost)
        self._subscription = self._node.create_subscription(
            PointCloud2, self._topic, self._on_cloud, qos, event_callbacks=events
        )
        self.name: str = self._subscription.topic_name

    def _on_cloud(self, cloud: PointCloud2) -> None:
        self._heard = time.monotonic()
        self._follower.add_cloud(cloud, self._heard)

    def _on_lost(self, event: Any) -> None:
        self._has_lost = True
        self._follower.note_lost(event.total_count_change, time.monotonic())
