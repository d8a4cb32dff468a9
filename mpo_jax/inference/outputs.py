"""The CSV and JSON Lines files that `predict` writes."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mpo_jax.inference.batch import ScanResult
from mpo_jax.inference.model import Model
from mpo_jax.inference.stream import Update
from mpo_jax.storage import write_csv, write_lines

_COLUMNS = (
    "source",
    "time",
    "returns",
    "category",
    "probability",
    "unsmoothed",
    "refusal",
    "simulated_model",
)
_PLACE_COLUMNS = ("elapsed", "x", "y", "z", "longitude", "latitude")  # After the probabilities.


def write_results(path: Path, results: Iterable[tuple[ScanResult, Update]], model: Model) -> None:
    """Streams a line for each scan to a file, all or nothing."""
    records = (_record(result, update, model) for result, update in results)
    if path.suffix.lower() != ".csv":
        write_lines(path, (json.dumps(record) + "\n" for record in records))
        return
    rows = (
        [
            *map(record.get, _COLUMNS),
            *map((record["probabilities"] or {}).get, model.categories),
            *map(record.get, _PLACE_COLUMNS),
        ]
        for record in records
    )
    write_csv(path, [*_COLUMNS, *(f"p_{name}" for name in model.categories), *_PLACE_COLUMNS], rows)


def _record(result: ScanResult, update: Update, model: Model) -> dict[str, Any]:
    shares = None
    if update.probabilities is not None:
        shares = dict(zip(model.categories, update.probabilities.round(6).tolist(), strict=True))
    values = (
        result.source,
        None if result.time is None else round(result.time, 6),
        result.returns,
        update.label,
        max(shares.values()) if shares and update.label in shares else None,
        update.unsmoothed,
        update.refusal,
        model.simulated,
    )
    place = result.elapsed, *(result.position or [None] * 3), *(result.fix or [None] * 2)
    digits = 6, 3, 3, 3, 7, 7
    rounded = (value and round(value, n) for value, n in zip(place, digits, strict=True))
    return {
        **dict(zip(_COLUMNS, values, strict=True)),
        "probabilities": shares,
        **dict(zip(_PLACE_COLUMNS, rounded, strict=True)),
    }
