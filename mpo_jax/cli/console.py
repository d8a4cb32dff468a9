"""Text for the terminal. Notes and progress go to standard error, results to standard output."""

import sys
import unicodedata
from collections.abc import Sequence

from mpo_jax.progress import Bars


class Console(Bars):
    """A command's progress."""

    def __init__(self) -> None:
        super().__init__(live=sys.stderr.isatty())

    def note(self, text: str) -> None:
        super().note(printable(text))


def printable(text: str) -> str:
    """One line, in which a name's control characters cannot act on the terminal."""
    unsafe = ("Cc", "Cs", "Zl", "Zp")
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in unsafe else c for c in text)


def table(rows: Sequence[Sequence[object]], text_columns: int = 1) -> str:
    """Aligned columns: the first few to the left, the others to the right."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        gaps = (" " * (full - width(cell)) for cell, full in zip(row, widths, strict=True))
        aligned = (
            cell + gap if i < text_columns else gap + cell
            for i, (cell, gap) in enumerate(zip(row, gaps, strict=True))
        )
        lines.append("  ".join(aligned).rstrip())
    return "\n".join(lines)


def padded(text: str, columns: int) -> str:
    """Printable text that fills at least this many columns of the terminal."""
    text = printable(text)
    return text + " " * (columns - width(text))


def width(text: str) -> int:
    """How many columns of the terminal it takes."""
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
