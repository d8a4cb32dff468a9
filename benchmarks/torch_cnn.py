"""Table I in PyTorch, as the peer of several benchmarks."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn


class TorchCNN(nn.Sequential):
    """(N, channels, rows, columns) panoramas to scores. `shape` is (rows, columns[, channels])."""

    def __init__(self, categories: int, shape: tuple[int, ...]) -> None:
        rows, columns, channels = (*shape, 1)[:3]
        super().__init__(
            nn.Conv2d(channels, 32, 3, padding=1),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Conv2d(32, 32, 3, padding=1),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Flatten(),
            nn.Linear(32 * (rows // 4) * (columns // 4), 128),
            nn.Dropout(0.5),
            nn.ReLU(),
            nn.Linear(128, categories),
        )


def from_flax(variables: Mapping[str, Any], shape: tuple[int, ...]) -> TorchCNN:
    """The same function as the Flax CNN with these variables, in evaluation mode."""
    params = variables["params"]
    conv1, conv2 = params["features"]["conv1"], params["features"]["conv2"]
    hidden, scores = params["hidden"], params["scores"]
    # Flax flattens by row, column, channel, and PyTorch by channel, row, column.
    by_channel = np.reshape(hidden["kernel"], (-1, 32, 128)).transpose(2, 1, 0).reshape(128, -1)
    layers = {
        0: (np.transpose(conv1["kernel"], (3, 2, 0, 1)), conv1["bias"]),
        3: (np.transpose(conv2["kernel"], (3, 2, 0, 1)), conv2["bias"]),
        7: (by_channel, hidden["bias"]),
        10: (np.transpose(scores["kernel"]), scores["bias"]),
    }
    network = TorchCNN(len(scores["bias"]), (*shape[:2], conv1["kernel"].shape[2]))
    network.load_state_dict(
        {
            f"{index}.{name}": torch.tensor(np.array(array))
            for index, arrays in layers.items()
            for name, array in zip(("weight", "bias"), arrays, strict=True)
        }
    )
    return network.eval()
