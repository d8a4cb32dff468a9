"""The tables that `predict` prints. Rows appear as they pass, so the widths are settled first."""

from collections.abc import Iterable, Iterator, Sequence

from mpo_jax.cli.console import Console, padded, printable, width
from mpo_jax.inference.batch import Input, ScanResult
from mpo_jax.inference.stretches import REFUSED, Row, Tally


def print_scans(
    rows: Iterable[Row], inputs: Sequence[Input], categories: Sequence[str]
) -> Iterator[Row]:
    """A line for each scan."""
    sources = _widest(["scan", *(each.path for each in inputs)])
    names = _widest(["category", *categories])

    def show(source: str, returns: object, category: str, probability: str) -> None:
        cells = padded(source, sources), f"{returns:>8}", padded(category, names)
        print(*cells, f"{probability:>11}", sep="  ", flush=True)

    show("scan", "returns", "category", "probability")
    for drive, result, update in rows:
        returns = "-" if result.returns is None else result.returns
        tally = Tally.starting(drive.path, result, update)
        show(result.source, returns, update.label or "-", _probability(tally))
        if update.refusal:
            Console().note(f"refused: {update.refusal}")
        yield drive, result, update


def print_stretches(
    rows: Iterable[Row], inputs: Sequence[Input], categories: Sequence[str], of_folders: bool
) -> Iterator[Row]:
    """A line for each stretch of one answer in a recording and, if `of_folders`, in a folder.

    Any other file has a line for each scan, with no from and to.
    Of a stretch of refusals, it gives the first one's cause, and that of each unreadable scan.
    """
    sources = _widest(["source", *(e.drive().path if of_folders else e.path for e in inputs)])
    names = _widest([REFUSED, *categories])
    ends = max(10, _widest(each.path.name for each in inputs) if of_folders else 0)

    def show(source: str, first: str, last: str, scans: str, category: str, share: str) -> None:
        cells = padded(source, sources), first.rjust(ends), last.rjust(ends), f"{scans:>7}"
        print(*map(printable, cells), padded(category, names), f"{share:>11}", sep="  ", flush=True)

    def place(result: ScanResult) -> str:
        if result.elapsed is not None:
            return f"{result.elapsed:.1f} s"
        own = inputs[result.index]
        return own.path.name if of_folders and not own.drive().is_recording else "-"

    def finish(tally: Tally | None) -> None:
        if tally:
            is_alone = not of_folders and tally.first.elapsed is None
            source = tally.first.source if is_alone else str(tally.path)
            first, last = place(tally.first), place(tally.last)
            show(source, first, last, f"{tally.scans:,}", tally.label, _probability(tally))

    show("source", "from", "to", "scans", "category", "probability")
    tally, current = None, None
    for drive, result, update in rows:
        is_joined = drive.is_recording or of_folders
        if not (tally and is_joined and drive == current and tally.take(result, update)):
            finish(tally)
            tally, current = Tally.starting(drive.path, result, update), drive
        if update.refusal and (tally.scans == 1 or result.returns is None):
            Console().note(f"refused: {update.refusal}")
        yield drive, result, update
    finish(tally)


def _widest(texts: Iterable[object]) -> int:
    return max(width(printable(str(text))) for text in texts)


def _probability(tally: Tally) -> str:
    return "-" if tally.probability is None else f"{tally.probability:.3f}"
