"""For rclpy from PyPI, which has no tf2_msgs: a TFMessage of exactly one transform."""

from geometry_msgs.msg import TransformStamped as TFMessage

TFMessage.transforms = property(lambda transform: [transform])
