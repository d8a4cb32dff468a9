"""The containers of ROS messages: ROS 1 bags, SQLite and MCAP files, and ROS 2 bag folders."""
