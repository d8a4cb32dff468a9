"""The categories of recordings against time, as a picture."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mpo_jax.inference.stream import MAX_GAP, Update
from mpo_jax.inference.stretches import REFUSED
from mpo_jax.report.colours import colour
from mpo_jax.storage import MARK, replacing

MAX_RECORDINGS = 24
_MAX_POINTS = 4096  # More than the picture has pixels across.


@dataclasses.dataclass
class _Track:
    """Every `stride`-th sweep of a recording. The stride doubles as the recording grows."""

    points: list[tuple[float, Update]] = dataclasses.field(default_factory=list)
    stride: int = 1
    sweeps: int = 0

    def add(self, time: float, update: Update) -> None:
        if self.sweeps % self.stride == 0:
            self.points.append((time, update))
        self.sweeps += 1
        if len(self.points) > _MAX_POINTS:
            self.points, self.stride = self.points[::2], 2 * self.stride


class Timeline:
    """Collects sweeps in bounded memory, and draws a panel for each recording."""

    def __init__(self, categories: Sequence[str], simulated: bool) -> None:
        self._categories, self._simulated = list(categories), simulated
        self._tracks: dict[str, _Track] = {}
        self._names: set[str] = set()

    def add(self, recording: str, time: float, update: Update) -> None:
        """Takes the recording's next sweep, `time` seconds into it."""
        self._names.add(recording)
        if recording in self._tracks or len(self._tracks) < MAX_RECORDINGS:
            self._tracks.setdefault(recording, _Track()).add(time, update)

    def save(self, path: Path) -> bool:
        """Writes the picture, unless there was no sweep. Returns whether it did."""
        if not self._tracks:
            return False
        from matplotlib.figure import Figure

        from mpo_jax.explain.figure import legible, styled

        with styled():
            height = 1.1 + 0.25 * (len(self._categories) + 1)
            figure = Figure((11, 0.4 + height * len(self._tracks)), layout="constrained")
            panels = figure.subplots(len(self._tracks), squeeze=False)[:, 0]
            for axes, (name, track) in zip(panels, self._tracks.items(), strict=True):
                axes.set_title(legible(name, 120), loc="left")
                lanes = self._draw(axes, track)
                axes.set_yticks(range(len(lanes)), [legible(lane, 30) for lane in lanes])
            notes = ["The model was trained on simulated scans only."] if self._simulated else []
            if len(self._names) > len(self._tracks):
                notes.append(f"These are the first {MAX_RECORDINGS} of {len(self._names):,}.")
            figure.suptitle(
                " ".join(["Bar height is probability; colour marks the winner.", *notes])
            )
            with replacing(path) as partial:
                figure.savefig(partial, dpi=130, metadata={"Creator": MARK})
        return True

    def _draw(self, axes: Any, track: _Track) -> list[str]:
        """Draws a lane for each category and each other answer, and returns their names."""
        times = np.array([time for time, _ in track.points])
        steps = np.diff(times)
        period = float(np.median(steps)) if steps.size and np.median(steps) > 0 else 0.1
        # A sweep lasts until the next one, unless the recording pauses.
        lasts = np.append(np.where(steps > max(MAX_GAP, 2 * period), period, steps), period)
        edges = np.column_stack([times, times + lasts]).ravel()
        count = len(self._categories)
        labels = [update.label or REFUSED for _, update in track.points]
        lanes = list(dict.fromkeys([*self._categories, *labels]))
        winners = np.array([lanes.index(label) for label in labels])
        shares = np.eye(len(lanes))[winners]
        for row, (_, update) in zip(shares, track.points, strict=True):
            if update.probabilities is not None:
                row[:count] = update.probabilities
        for lane in range(len(lanes)):
            floor, own = lane + 0.45, colour(lanes[lane])
            for shown, fill in ((winners != lane, "0.8"), (winners == lane, own)):
                heights = np.column_stack([shares[:, lane] * shown, np.zeros(len(times))]).ravel()
                axes.fill_between(edges, floor, floor - 0.9 * heights, step="post", fc=fill, lw=0)
            axes.axhline(floor, color="0.85", lw=0.5)
        axes.set(xlim=(edges.min(), edges.max()), ylim=(len(lanes) - 0.5, -0.5))
        axes.set_xlabel("seconds into the recording")
        axes.tick_params(axis="y", length=0)
        return lanes
