"""All that reports read of a run folder."""

import dataclasses
import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from mpo_jax.data.dataset import Description
from mpo_jax.errors import InputError
from mpo_jax.evaluation.voting import split_drives
from mpo_jax.runs.folder import Run
from mpo_jax.runs.predictions import FoldPredictions
from mpo_jax.runs.results import summarize


@dataclasses.dataclass(frozen=True)
class Record:
    """A run as it stands.

    Attributes:
      run: Its folder.
      config: What config.json holds.
      about: Its dataset.
      results: What results.json would hold now.
      tested: The predictions of each finished fold, in order.
    """

    run: Run
    config: dict[str, Any]
    about: Description
    results: dict[str, Any]
    tested: dict[int, FoldPredictions]

    @classmethod
    def read(cls, run: Run) -> "Record":
        """Reads the folds themselves, since results.json is behind after a kill."""
        config, results = run.config(), summarize(run)
        folds = [fold["fold"] for fold in results["folds"]]
        tested = {fold: FoldPredictions.load(run.fold_folder(fold)) for fold in folds}
        return cls(run, config, run.dataset(), results, tested)

    @property
    def trained(self) -> list[dict[str, Any]]:
        """The result of each finished fold, the final one included."""
        return [*self.results["folds"], *filter(None, [self.results["final"]])]

    @property
    def validation_ccr(self) -> float | None:
        """The mean over the tested folds; None if one of them had to train on those sets too."""
        rates = [fold.get("validation_ccr") for fold in self.results["folds"]]
        return float(np.mean(rates)) if rates and None not in rates else None

    @property
    def stops_early(self) -> bool:
        """Whether a fold keeps its best epoch, and not its last."""
        return bool(self.config["train"].get("schedule", "constant") == "constant")

    def settings(self) -> dict[str, str]:
        """Each setting by its dotted key, written as its flag takes it."""
        return {key: _flag_text(value) for key, value in _dotted(self.config)}

    def history(self, fold: int | str) -> list[dict[str, float]]:
        """A network's figures after each epoch; none if that log has been deleted."""
        path = self.run.fold_folder(fold) / "metrics.jsonl"
        try:
            return [json.loads(line) for line in path.read_bytes().splitlines()]
        except FileNotFoundError:
            return []
        except ValueError as error:
            raise InputError(f"{path}: is damaged; delete it to report without it") from error

    def drives(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each test drive once, as its first fold and its indices in that fold's predictions."""
        seen = set()
        for fold, tested in self.tested.items():
            for scans in split_drives(tested.drives):
                if (drive := int(tested.drives[scans[0]])) not in seen:
                    seen.add(drive)
                    yield fold, scans


def _dotted(config: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from ((f"{key}.{name}", item) for name, item in value.items())
        elif key not in ("format", "name"):
            yield key, value


def _flag_text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_flag_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value)
