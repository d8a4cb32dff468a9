"""Checks labelled stretches against their recordings, and finds those of one drive."""

import bisect
import collections
import filecmp
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from mpo_jax.data.listing import Entry
from mpo_jax.errors import InputError
from mpo_jax.scans.read import summarize
from mpo_jax.scans.recording import NANOSECONDS, Summary

Link = tuple[Entry, Entry]

# From the last message of one part of a split recording to the first of the next.
_RUNS_ON = (-NANOSECONDS // 2, 5 * NANOSECONDS)
_REAL_CLOCK, _MILLISECOND = 10**8 * NANOSECONDS, 10**6  # Simulated stamps are small, or round.


class _Stretch(NamedTuple):
    """An entry on the recorder's own clock, with the topics that reading it would use."""

    entry: Entry
    recording: Summary
    topics: set[str]
    start: int
    end: int


def link_recordings(entries: Sequence[Entry], topic: str | None) -> list[Link]:
    """Pairs of entries from one drive: they share a file or a copy of it, or their times run on.

    Stretches that overlap, or that reach beyond their recording, are refused. Recordings that
    merely overlap in time are not linked: two robots may drive at once, and simulated clocks all
    start at 0.
    """
    summary = functools.cache(summarize)
    stretches = [_stretch(e, summary(e.path), topic) for e in entries if e.is_recording]
    originals = _originals({file for s in stretches for file in s.recording.files})
    by_file: dict[Path | int, list[_Stretch]] = collections.defaultdict(list)
    for stretch in stretches:
        for file in {originals[file] for file in stretch.recording.files}:
            by_file[file].append(stretch)
        # A compressed or converted copy has other bytes, but begins in the very same instant.
        if (first := stretch.recording.first_stamp) > _REAL_CLOCK and first % _MILLISECOND:
            by_file[first].append(stretch)
    for own in by_file.values():
        _refuse_overlap(own)
    shared = [(own[0].entry, other.entry) for own in by_file.values() for other in own[1:]]
    return [*shared, *_running_on([*{s.entry.path: s for s in stretches}.values()])]


def _stretch(entry: Entry, recording: Summary, topic: str | None) -> _Stretch:
    try:
        topics = set(recording.choose(entry.topic or topic))
        return _Stretch(entry, recording, topics, *recording.span(entry.start, entry.end))
    except InputError as error:
        raise InputError(f"{entry.path}: {error}") from error


def _originals(files: set[Path]) -> dict[Path, Path]:
    """For each file, the first with the same bytes. Only files of one size are compared."""
    by_size: dict[int, list[Path]] = collections.defaultdict(list)
    originals = {}
    for file in sorted(files):
        known = by_size[file.stat().st_size]
        same = (o for o in known if o.samefile(file) or filecmp.cmp(o, file, shallow=False))
        originals[file] = next(same, file)
        if originals[file] is file:
            known.append(file)
    return originals


def _refuse_overlap(stretches: list[_Stretch]) -> None:
    """Only other topics with the same label may cover the same time."""
    open_now: list[_Stretch] = []
    for later in sorted(stretches, key=lambda stretch: stretch.start):
        open_now = [stretch for stretch in open_now if stretch.end > later.start]
        for earlier in open_now:
            a, b = earlier.entry, later.entry
            if earlier.topics & later.topics or a.category != b.category:
                ends = later.start, min(earlier.end, later.end)
                start, end = ((t - earlier.recording.first_stamp) / NANOSECONDS for t in ends)
                other = "" if a.path == b.path else f" (as {b.path})"
                raise InputError(
                    f"{a.path}: seconds {round(start, 1):g} to {round(end, 1):g} are listed twice, "
                    f"in {a.category}/{a.set} and in {b.category}/{b.set}{other}; keep one"
                )
        open_now.append(later)


def _running_on(stretches: list[_Stretch]) -> Iterator[Link]:
    """Takes one stretch of each recording."""
    ordered = sorted(stretches, key=lambda stretch: stretch.recording.first_stamp)
    firsts = [stretch.recording.first_stamp for stretch in ordered]
    for first, stretch in zip(firsts, ordered, strict=True):
        earliest, latest = (stretch.recording.last_stamp + gap for gap in _RUNS_ON)
        low, high = bisect.bisect(firsts, max(earliest, first)), bisect.bisect(firsts, latest)
        yield from ((stretch.entry, following.entry) for following in ordered[low:high])
