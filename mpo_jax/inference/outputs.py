"""The CSV and JSON Lines files that `predict` writes."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mpo_jax.storage import replacing, starts_with, write_csv

if TYPE_CHECKING:
    from mpo_jax.inference.batch import Outcome

SUFFIXES = (".csv", ".jsonl")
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


def write_outcomes(
    path: Path, outcomes: Iterable["Outcome"], categories: Sequence[str], simulated: bool
) -> None:
    """Streams a line for each outcome to a file, all or nothing."""
    records = (_record(outcome, categories, simulated) for outcome in outcomes)
    if path.suffix.lower() == ".csv":
        rows = (
            [
                *(record[key] for key in _COLUMNS),
                *map((record["probabilities"] or {}).get, categories),
            ]
            for record in records
        )
        write_csv(path, [*_COLUMNS, *(f"p_{name}" for name in categories)], rows)
        return
    with replacing(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


def is_output(path: Path) -> bool:
    """Whether `predict` wrote this CSV file, which then is no scan."""
    if path.suffix.lower() != ".csv":
        return False
    try:
        return starts_with(path, ",".join(_COLUMNS).encode())
    except OSError:  # Reading it as a scan will name the cause.
        return False


def _record(outcome: "Outcome", categories: Sequence[str], simulated: bool) -> dict[str, Any]:
    update, shares = outcome.update, None
    if update.probabilities is not None:
        shares = dict(zip(categories, update.probabilities.round(6).tolist(), strict=True))
    values = (
        outcome.source,
        None if outcome.time is None else round(outcome.time, 6),
        outcome.returns,
        update.label,
        shares and shares[update.label or ""],
        update.unsmoothed,
        update.refusal,
        simulated,
    )
    return {**dict(zip(_COLUMNS, values, strict=True)), "probabilities": shares}
