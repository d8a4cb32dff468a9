"""ros2 launch $(mpo-jax ros --launch_file) topic:=/points"""

from typing import Any

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node

_PARAMETERS = {
    "topic": "the PointCloud2 topic",
    "model": "a run's folder; by default, the built-in model",
    "frame": "the sensor's TF frame, where TF does not settle it",
    "use_sim_time": "true to follow /clock",
}
_OTHERS = {"params_file": "a YAML file of parameters", "namespace": "the node's namespace"}


def generate_launch_description() -> LaunchDescription:
    """The arguments, and the node."""
    arguments = [
        DeclareLaunchArgument(name, default_value="", description=text)
        for name, text in (_PARAMETERS | _OTHERS).items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=_nodes)])


def _nodes(context: Any) -> list[Node]:
    """An argument that is left empty must not override the file."""
    given = context.launch_configurations
    values = {name: given[name] for name in _PARAMETERS if given[name]}
    if "use_sim_time" in values:
        values["use_sim_time"] = values["use_sim_time"].lower() in ("true", "1")
    node = Node(
        executable="mpo-jax",
        arguments=["ros"],
        name="mpo_jax",
        namespace=given["namespace"] or None,
        parameters=[each for each in (given["params_file"], values) if each],
        output="screen",
    )
    return [node]
