"""How long work tells its caller what is going on."""

import contextlib
from collections.abc import Callable, Iterator


class Progress:
    """Says nothing. The command line's subclass draws bars and prints notes."""

    def note(self, text: str) -> None:
        """One line that the user should see."""

    @contextlib.contextmanager
    def task(self, title: str, total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
        """Spans a task of `total` units, and yields a function to call with each amount done."""
        yield lambda amount: None


SILENT = Progress()
