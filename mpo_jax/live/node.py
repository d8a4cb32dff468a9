"""The rclpy node: subscriptions in, a `Follower`'s answers and health out."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.context import Context
from rclpy.exceptions import NameValidationException
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from rclpy.validate_topic_name import validate_topic_name
from std_msgs.msg import Header, String

from mpo_jax.errors import InputError
from mpo_jax.live.follower import Answer, Follower, Health, Level
from mpo_jax.live.subscription import CloudSubscription

_TICK = 0.05  # Seconds that the node sleeps at most.
_MAX_INTAKE = 0.1  # Seconds. A flood of messages must not keep the node from answering.
_DIAGNOSTICS_PERIOD = 1.0
_POSES = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
_STATIC_POSES = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@contextlib.contextmanager
def started(ros_args: Sequence[str]) -> Iterator["PlaceNode"]:
    """A node in a context of its own. Signals are left to the caller."""
    context = Context()
    try:
        rclpy.init(
            args=["mpo-jax", *ros_args],
            context=context,
            signal_handler_options=SignalHandlerOptions.NO,
        )
    except RuntimeError as error:
        raise InputError(f"ROS cannot start: {' '.join(str(error).split())}") from error
    with contextlib.ExitStack() as stack:
        stack.callback(context.try_shutdown)
        node = PlaceNode("mpo_jax", context=context)
        stack.callback(node.destroy_node)
        yield node


class _Executor(SingleThreadedExecutor):
    """Counts its callbacks, since `spin_once` does not say whether it found one."""

    callbacks = 0

    def wait_for_ready_callbacks(self, *args: Any, **kwargs: Any) -> Any:
        ready = super().wait_for_ready_callbacks(*args, **kwargs)
        self.callbacks += 1
        return ready

    def run_ready(self) -> None:
        """Runs callbacks until none is ready. The end of each batch also looks like that."""
        end, idle = time.monotonic() + _MAX_INTAKE, 1
        while idle < 2 and time.monotonic() < end:
            before = self.callbacks
            self.spin_once(timeout_sec=0)
            idle = idle + 1 if self.callbacks == before else 0


class PlaceNode(Node):
    """Callbacks only hand messages over. A sweep is classified once all that came are in."""

    def setting(self, name: str, default: object) -> Any:
        """Declares a read-only parameter, and returns its value."""
        descriptor = ParameterDescriptor(read_only=True, dynamic_typing=True)
        return self.declare_parameter(name, default, descriptor).value

    def full_topic(self, topic: str) -> str:
        """The name within the node's namespace, after remapping."""
        try:
            validate_topic_name(topic)
            return self.resolve_topic_name(topic)
        except (NameValidationException, RuntimeError) as error:
            raise InputError(f"{topic!r} is not the name of one ROS topic") from error

    def connect(self, follower: Follower, topic: str, odometry: str | None, qos: str) -> None:
        """Makes the publishers and the subscriptions."""
        self._follower, sweeps = follower, follower.sweeps
        self._health, self._diagnosed, self._latency = Health(Level.OK, ""), -math.inf, math.nan
        # Nothing is latched: a node that was killed could not withdraw its answer.
        self._category = self.create_publisher(String, "~/category", 10)
        self._probabilities = self.create_publisher(DiagnosticArray, "~/probabilities", 10)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        try:
            from tf2_msgs.msg import TFMessage
        except ImportError:
            self.get_logger().warning("tf2_msgs is not installed, so TF is not used")
        else:
            self.create_subscription(TFMessage, "/tf", lambda tf: sweeps.add_tf(tf), _POSES)
            self.create_subscription(
                TFMessage, "/tf_static", lambda tf: sweeps.add_tf(tf, static=True), _STATIC_POSES
            )
        if odometry:
            from nav_msgs.msg import Odometry

            self.create_subscription(Odometry, odometry, sweeps.add_odometry, _POSES)
        self._clouds = CloudSubscription(self, topic, qos, follower)

    def follow(self, is_stopped: Callable[[], bool]) -> None:
        """Answers until it is stopped, and then withdraws its answer."""
        executor = _Executor(context=self.context)
        executor.add_node(self)
        while not is_stopped() and self.context.ok():
            try:
                executor.spin_once(timeout_sec=_TICK)
                if self._follower.sweeps:
                    executor.run_ready()
            except Exception as error:  # Such as text that is not UTF-8.
                self._follower.report(error, time.monotonic())
            if answer := self._follower.step(time.monotonic()):
                self._publish(answer)
            self._follower.read_clock(self.get_clock().now().nanoseconds, time.monotonic())
            self._diagnose()
        self._publish(self._follower.withdraw("the node has stopped"))
        self._diagnose(last=True)
        executor.shutdown()

    def published(self, seconds: float) -> None:
        """Called with the time from each classified sweep's callback until it was published."""
        self._latency = seconds

    def _publish(self, answer: Answer) -> None:
        update, shares = answer.update, {}
        if update.probabilities is not None:
            texts = (f"{share:.6f}" for share in update.probabilities)
            shares = dict(zip(self._follower.model.categories, texts, strict=True))
        status = self._status(answer.level, update.label or "", shares)
        self._probabilities.publish(
            DiagnosticArray(header=answer.header or Header(), status=[status])
        )
        self._category.publish(String(data=update.label or ""))
        if update.label:
            self.published(time.monotonic() - self._follower.sweeps.arrived)

    def _diagnose(self, last: bool = False) -> None:
        """Publishes once a second, and at once when the level changes."""
        now = time.monotonic()
        health = self._follower.health(now)
        is_new = health.level != self._health.level
        if not (is_new or last or now - self._diagnosed >= _DIAGNOSTICS_PERIOD):
            return
        if is_new:
            logger = self.get_logger()
            if health.level == Level.OK:
                logger.info(health.message)
            else:
                logger.warning(health.message, throttle_duration_sec=_DIAGNOSTICS_PERIOD)
        self._health, self._diagnosed = health, now
        self._clouds.review(now)
        values = self._follower.values() | {"latency_ms": f"{self._latency * 1e3:.1f}"}
        values["reliable"] = self._clouds.is_reliable
        if health.level == Level.STALE:
            topics = self.get_topic_names_and_types()
            values["cloud_topics"] = " ".join(
                name
                for name, types in topics
                if "sensor_msgs/msg/PointCloud2" in types and self.count_publishers(name)
            )
        header = Header(stamp=self.get_clock().now().to_msg())
        status = self._status(*health, values)
        self._diagnostics.publish(DiagnosticArray(header=header, status=[status]))

    def _status(self, level: Level, message: str, values: Mapping[str, object]) -> DiagnosticStatus:
        return DiagnosticStatus(
            level=bytes([level]),
            name=self.get_fully_qualified_name(),
            message=message,
            hardware_id=self._clouds.name,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
