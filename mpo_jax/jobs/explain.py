"""Explains scans, and writes their arrays and figures."""

import contextlib
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mpo_jax.explain.figure import mean_figure, save_figure
from mpo_jax.explain.patch import Patch
from mpo_jax.inference.explanation import Explanation, explain
from mpo_jax.jobs.explain_subjects import Subject
from mpo_jax.parallel import ordered_map
from mpo_jax.report.pictures import row_axes
from mpo_jax.storage import is_ours, write_arrays

FORMAT = 1
_IDENTITY = ("source", "category", "log_odds", "occlusion")  # Equal only for the same result.


class Explainer:
    """Writes scans' maps into a folder, and keeps the sums for each category's mean.

    Args:
      folder: Where to write. A file that is there already is replaced only by the same result.
      patch: The occluding patch.
      suffix: That of the figures: ".png", ".svg" or ".pdf".
    """

    def __init__(self, folder: Path, patch: Patch, suffix: str = ".png") -> None:
        self._folder, self._patch, self._suffix = folder, patch, suffix
        self._sums: dict[str, dict[str, Any]] = {}
        self._last: Explanation | None = None

    def explain(self, subjects: Iterable[Subject]) -> Iterator[tuple[Explanation, Path]]:
        """Yields each with its figure, else its arrays. Other cores map while this thread draws."""

        def work(s: Subject) -> tuple[Subject, Explanation]:
            return s, explain(s.model, s.pano, s.source, s.category, self._patch)

        for subject, found in ordered_map(work, subjects):
            arrays: dict[str, Any] = {**found.maps.arrays, "depth": found.pano.depth}
            if found.pano.overhead is not None:
                arrays["observed"] = found.pano.observed
                arrays["overhead"] = found.pano.overhead.astype(np.float32)
            sums = self._sums.setdefault(found.category, {})
            for key, value in {**arrays, "scans": 1}.items():
                sums[key] = sums.get(key, 0) + value
            self._last = found
            facts = {key: getattr(found, key) for key in ("source", "category", "predicted")}
            file = self._write(found, subject.name, arrays | facts)
            if subject.drawn:
                file = file.with_suffix(self._suffix)
                save_figure(file, found.figure(subject.points))
            yield found, file

    def write_means(self) -> Path | None:
        """Writes each category's mean maps, if there were several scans, and returns the figure."""
        last = self._last
        if last is None or sum(sums["scans"] for sums in self._sums.values()) < 2:
            return None
        means = {
            category: {key: total / sums["scans"] for key, total in sums.items()}
            | {"scans": sums["scans"]}
            for category in last.model.categories
            if (sums := self._sums.get(category))
        }
        keys = means[last.category]
        arrays = {key: np.stack([mean[key] for mean in means.values()]) for key in keys}
        facts = {"source": "mean", "category": list(means)}
        file = self._write(last, "mean", arrays | facts).with_suffix(self._suffix)
        heading = last.heading("Each category's mean maps", "The number of scans is in brackets")
        save_figure(file, mean_figure(means, last.maps.left_out, last.pano.elevations, heading))
        return file

    def _write(self, found: Explanation, name: str, arrays: Mapping[str, Any]) -> Path:
        """Writes NAME.npz, or NAME-2.npz and so on while that name is another's."""
        name = re.sub(r"[^\w-]+", "_", name).strip("_-")[:60] or "scan"
        for number in itertools.count(1):
            file = self._folder / (f"{name}.npz" if number == 1 else f"{name}-{number}.npz")
            figure = file.with_suffix(self._suffix)
            if not (file.exists() or figure.exists()):
                break
            is_same = _holds(file, {key: arrays[key] for key in _IDENTITY})
            if is_same and (not figure.exists() or is_ours(figure)):
                break
        about = {
            "maps_format": FORMAT,
            "patch": self._patch.size,
            "stride": self._patch.stride,
            "wrap": self._patch.wrap,
            "simulated": found.model.simulated,
            **row_axes(found.pano),
            "max_range": found.pano.max_range,
            "left_out": np.array(list(found.maps.left_out.values()), str),
        }
        write_arrays(file, {**about, **arrays})
        return file


def _holds(file: Path, arrays: Mapping[str, Any]) -> bool:
    with contextlib.suppress(Exception), np.load(file) as stored:  # It may be any file at all.
        return all(np.array_equal(stored[key], value) for key, value in arrays.items())
    return False
