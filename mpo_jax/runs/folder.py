"""The layout of a run folder. docs/runs.md describes each file."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mpo_jax.data import dataset
from mpo_jax.data.sets import FINAL, FoldId
from mpo_jax.errors import InputError
from mpo_jax.storage import read_json

FORMAT = 1  # Of results.json and each result.json.
CONFIG_FORMAT = 2  # It adds settings. One that a file of format 1 lacks keeps its default.


@contextlib.contextmanager
def holding_keys(path: Path) -> Iterator[None]:
    """Blames `path` if what was read from it lacks a key or has a value of the wrong type."""
    try:
        yield
    except (KeyError, TypeError) as error:
        raise InputError(f"{path}: is damaged or has been edited ({error!r})") from error


@dataclasses.dataclass(frozen=True)
class Run:
    """One config on one dataset, with a folder for each fold."""

    path: Path

    @property
    def config_file(self) -> Path:
        return self.path / "config.json"

    @property
    def dataset_file(self) -> Path:
        return self.path / "dataset.json"

    @property
    def results_file(self) -> Path:
        return self.path / "results.json"

    def fold_folder(self, fold: FoldId) -> Path:
        return self.path / f"fold_{fold}"

    def result_file(self, fold: FoldId) -> Path:
        """Written last, so a fold that has it is finished."""
        return self.fold_folder(fold) / "result.json"

    def finished_folds(self) -> list[FoldId]:
        """In order, with the final one last."""
        names = [file.parent.name[5:] for file in self.path.glob("fold_*/result.json")]
        numbers = sorted(int(name) for name in names if name.isdecimal())
        return [*numbers, *([FINAL] if FINAL in names else [])]

    def config(self) -> dict[str, Any]:
        """Its settings."""
        if not self.config_file.is_file():
            raise InputError(f"{self.path}: is no run folder, as it has no config.json")
        return read_json(self.config_file, CONFIG_FORMAT)

    def dataset(self) -> dataset.Description:
        """What it was trained and tested on."""
        with holding_keys(self.dataset_file):
            return dataset.Description.from_dict(read_json(self.dataset_file, dataset.FORMAT))

    def result(self, fold: FoldId) -> dict[str, Any]:
        """A finished fold's figures."""
        return read_json(self.result_file(fold), FORMAT)

    @contextlib.contextmanager
    def lock(self, fold: FoldId | None = None) -> Iterator[None]:
        """Waits to be the only writer of a fold, or of the files that all folds share.

        The operating system releases the lock of a process that is killed.
        """
        import filelock

        folder = self.path if fold is None else self.fold_folder(fold)
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder / ".lock"):
            if fold is not None:
                for leftover in folder.glob(".partial-*"):
                    leftover.unlink()
            yield
