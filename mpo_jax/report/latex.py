"""A ranking as a LaTeX table, which needs no package."""

from collections.abc import Callable
from typing import Any

from mpo_jax.report.ranking import Ranking

_ESCAPES = str.maketrans(
    {
        **dict.fromkeys(map(chr, [*range(32), 127]), " "),
        **{character: "\\" + character for character in "#$%&_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
    }
)

Row = dict[str, Any]


def escape(text: str) -> str:
    """Text that LaTeX prints as it is."""
    return text.translate(_ESCAPES).replace("--", "-{}-{}")


def latex_table(ranking: Ranking) -> str:
    """A `tabular` to `\\input`, with what the reader must know in its last rows."""
    rows = ranking.rows()
    columns: dict[str, Callable[[Row], str]] = {
        "Rank": lambda row: _number(row["rank"], "d"),
        "Run": lambda row: escape(row["run"]) + ("$^*$" if row["simulated"] else ""),
        **{escape(key): _setting(key) for key in ranking.differing},
        "Folds": lambda row: _number(row["folds"], "d"),
        r"CCR [\%]": _ccr,
    }
    if ranking.is_uneven:
        columns[r"Shared folds [\%]"] = lambda row: _number(row["ccr_ranked"])
    for title, key in ((r"Voted [\%]", "voted_ccr_mean"), (r"Published [\%]", "published_ccr")):
        if any(row[key] is not None for row in rows):
            columns[title] = lambda row, key=key: _number(row[key])  # type: ignore[misc]
    if {row["against"] for row in rows} - {None, rows[0]["run"]}:
        columns["Against"] = lambda row: escape(row["against"] or "")
    columns[r"Difference [95\% interval]"] = _difference

    notes = ["$^*$Simulated data, not MPO."] if any(row["simulated"] for row in rows) else []
    if not ranking.shared:
        notes.append("The runs were not all tested on the same scans.")
    texts = 1 + len(ranking.differing)
    lines = [
        rf"\begin{{tabular}}{{r{'l' * texts}{'r' * (len(columns) - texts - 1)}}}",
        r"\hline",
        " & ".join(columns) + r" \\",
        r"\hline",
        *(" & ".join(cell(row) for cell in columns.values()) + r" \\" for row in rows),
        r"\hline",
        *(rf"\multicolumn{{{len(columns)}}}{{l}}{{{note}}} \\" for note in notes),
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _setting(key: str) -> Callable[[Row], str]:
    return lambda row: escape(row[key])


def _number(value: float | None, form: str = ".2f") -> str:
    return "--" if value is None else f"${value:{form}}$"


def _ccr(row: Row) -> str:
    if row["ccr_std"] is None:
        return _number(row["ccr_mean"])
    return rf"${row['ccr_mean']:.2f} \pm {row['ccr_std']:.2f}$"


def _difference(row: Row) -> str:
    mean, low, high = (row[key] for key in ("difference", "difference_low", "difference_high"))
    return _number(mean, "+z.2f") + ("" if low is None else f" $[{low:+z.2f}, {high:+z.2f}]$")
