"""Explains scans, and writes their arrays and figures."""

import contextlib
import dataclasses
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mpo_jax.data.examples import network_input
from mpo_jax.explain.maps import Maps, all_maps
from mpo_jax.explain.patch import Patch
from mpo_jax.inference.model import Model
from mpo_jax.jobs.explain_subjects import Subject
from mpo_jax.parallel import ordered_map
from mpo_jax.report.figure import save_mean_figure, save_scan_figure
from mpo_jax.storage import write_arrays

FORMAT = 1
_IDENTITY = ("source", "category", "log_odds", "occlusion")  # Equal only for the same result.


@dataclasses.dataclass(frozen=True)
class Written:
    """A subject's row in the table of results. `file` is its figure, else its arrays."""

    source: str
    category: str
    predicted: str
    file: Path


class Explainer:
    """Writes scans' maps into a folder, and keeps the sums for each category's mean.

    Args:
      folder: Where to write. A file that is there already is replaced only by the same result.
      patch: The occluding patch.
    """

    def __init__(self, folder: Path, patch: Patch) -> None:
        self._folder, self._patch = folder, patch
        self._sums: dict[str, dict[str, Any]] = {}
        self._last: Subject | None = None

    def explain(self, subjects: Iterable[Subject]) -> Iterator[Written]:
        """Works out the maps on every core, while this thread draws."""
        for subject, category, predicted, maps in ordered_map(self._maps, subjects):
            pano, model = subject.pano, subject.model
            arrays = {**maps._asdict(), "depth": pano.depth}
            sums = self._sums.setdefault(category, {})
            for key, value in {**arrays, "scans": 1}.items():
                sums[key] = sums.get(key, 0) + value
            self._last = subject
            facts = {"source": subject.source, "category": category, "predicted": predicted}
            file = self._write(subject, subject.name, arrays | facts)
            if subject.drawn:
                file = file.with_suffix(".png")
                title = f"Why {category}?" + f" The model says {predicted}." * (
                    predicted != category
                )
                score = 1 / (1 + np.exp(-float(maps.log_odds)))
                line = f"{subject.source}  ·  score {score:.3f}  ·  {self._method(model)}"
                save_scan_figure(file, pano, subject.points, maps, (title, line, model.simulated))
            yield Written(subject.source, category, predicted, file)

    def write_means(self) -> Path | None:
        """Writes each category's mean maps, if there were several scans, and returns the figure."""
        if self._last is None or sum(sums["scans"] for sums in self._sums.values()) < 2:
            return None
        model, elevations = self._last.model, self._last.pano.elevations
        assert elevations is not None
        means = {
            category: {key: total / sums["scans"] for key, total in sums.items()}
            | {"scans": sums["scans"]}
            for category in model.categories
            if (sums := self._sums.get(category))
        }
        keys = (*Maps._fields, "depth", "scans")
        arrays = {key: np.stack([mean[key] for mean in means.values()]) for key in keys}
        facts = {"source": "mean", "category": list(means)}
        file = self._write(self._last, "mean", arrays | facts).with_suffix(".png")
        line = f"The number of scans is in brackets  ·  {self._method(model)}"
        save_mean_figure(
            file, means, elevations, ("Each category's mean maps", line, model.simulated)
        )
        return file

    def _maps(self, subject: Subject) -> tuple[Subject, str, str, Maps]:
        names, net = subject.model.categories, subject.model.network
        predicted = names[int(net.probabilities(subject.pano, subject.source).argmax())]
        category = subject.category or predicted
        image, label = network_input(subject.pano, net.channels), names.index(category)
        maps = all_maps(net.network, net.variables, image, label, net.mean, self._patch)
        return subject, category, predicted, maps

    def _method(self, model: Model) -> str:
        return f"{model.settings.name}  ·  {self._patch}"

    def _write(self, subject: Subject, name: str, arrays: Mapping[str, Any]) -> Path:
        """Writes NAME.npz, or NAME-2.npz and so on while that name is another's."""
        name = re.sub(r"[^\w-]+", "_", name).strip("_-")[:60] or "scan"
        for number in itertools.count(1):
            file = self._folder / f"{name}{f'-{number}' * (number > 1)}.npz"
            is_free = not (file.exists() or file.with_suffix(".png").exists())
            if is_free or _holds(file, {key: arrays[key] for key in _IDENTITY}):
                break
        size, stride, wrap = dataclasses.astuple(self._patch)
        about = {
            "patch": size,
            "stride": stride,
            "wrap": wrap,
            "simulated": subject.model.simulated,
        }
        grid = {"elevations": subject.pano.elevations, "max_range": subject.pano.max_range}
        write_arrays(file, {"maps_format": FORMAT, **arrays, **about, **grid})
        return file


def _holds(file: Path, arrays: Mapping[str, Any]) -> bool:
    with contextlib.suppress(Exception), np.load(file) as stored:  # It may be any file at all.
        return all(np.array_equal(stored[key], value) for key, value in arrays.items())
    return False
