"""How long work tells its caller what is going on."""

import contextlib
import sys
from collections.abc import Callable, Iterator


class Progress:
    """Says nothing. Subclasses draw bars and print notes."""

    def note(self, text: str) -> None:
        """One line that the user should see."""

    @contextlib.contextmanager
    def task(self, title: str, total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
        """Spans a task of `total` units, and yields a function to call with each amount done."""
        yield lambda amount: None


class Bars(Progress):
    """Draws on standard error. In a log file, a long task leaves a line every half minute."""

    def __init__(self, live: bool = True) -> None:
        self._live = live

    def note(self, text: str) -> None:
        if self._live:
            from tqdm import tqdm

            tqdm.write(text, sys.stderr)
        else:
            sys.stderr.write(text + "\n")

    @contextlib.contextmanager
    def task(self, title: str, total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
        from tqdm import tqdm

        wait = 0.2 if self._live else 30
        options = {"delay": wait, "mininterval": wait, "maxinterval": 60, "leave": False}
        with tqdm(desc=title, total=total, unit=unit, dynamic_ncols=True, **options) as bar:
            yield bar.update


SILENT = Progress()


def counted(number: int, noun: str) -> str:
    """As in "1 scan" and "1,200 scans"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def as_progress(progress: Progress | bool) -> Progress:
    """Bars for True, and silence for False."""
    if isinstance(progress, Progress):
        return progress
    return Bars() if progress else SILENT
