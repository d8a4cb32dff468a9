"""The live ROS 2 node. `sweeps` and `follower` hold its logic, and need no rclpy."""
