"""A dataset's source in a folder or a manifest."""

import collections
import functools
import math
import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mpo_jax.data.drives import number_drives
from mpo_jax.data.labelled import any_simulated, list_scans
from mpo_jax.data.listing import Entry
from mpo_jax.data.sets import MAX_SETS, ScanSet, assign_splits
from mpo_jax.data.settings import DataSettings
from mpo_jax.data.source import Job, Source
from mpo_jax.errors import InputError
from mpo_jax.scans.files import companions, describe_passed_over, format_of
from mpo_jax.scans.read import read_scans
from mpo_jax.storage import fingerprint, read_ahead


class _File(NamedTuple):
    """An entry, and what the file system says of its file."""

    entry: Entry
    is_recording: bool
    inode: int  # With its device.
    folder: str  # Where the file really lies, if it is a link.
    versions: tuple[tuple[int, ...], ...]  # The size, mtime and ctime of it and its companions.


def file_source(
    settings: DataSettings, groups: list[int] | None = None, format_1: bool = False
) -> Source:
    """Lists the files that `path` or `manifest` gives, without reading a scan.

    `groups` gives each set's drive as a stored dataset has it, instead of working that out. With
    `format_1`, the identity leaves out the companions that were not read then, such as poses.
    """
    labelled = list_scans(settings)
    members, categories = labelled.sets(), labelled.categories
    if len(members) > MAX_SETS:
        raise InputError(
            f"{settings.manifest or settings.path}: has {len(members):,} sets, and the limit is "
            f"{MAX_SETS:,}; a set is a whole drive or place, not a scan"
        )
    folders: set[str] = set()
    files = [_look_up(entry, folders, format_1) for own in members.values() for entry in own]
    _refuse_repeats(files)
    labels = [categories.index(category) for category, _ in members]
    groups = groups or [*map(number_drives(labelled).__getitem__, members)]
    names, splits = (name for _, name in members), assign_splits(labels, groups)
    keys = (key for key, own in members.items() for _ in own)
    uses = [
        (str(entry.path), key, entry.start, entry.end, entry.topic if recorded else None, versions)
        for key, (entry, recorded, _, _, versions) in zip(keys, files, strict=True)
    ]
    stretches = collections.Counter(use[1:-1] for use in uses)
    sizes = [file.versions[0][0] for file in files if not file.is_recording]
    entries = list(members.values())
    size = sum(math.ceil(len(own) / settings.stride) for own in entries)
    return Source(
        categories=categories,
        sets=tuple(map(ScanSet, labels, names, groups, splits)),
        jobs=lambda index: _jobs(entries[index], settings),
        size=size if len(sizes) == len(files) else None,
        largest=max(sizes, default=0),
        identity=fingerprint([groups, uses]),
        simulated=any_simulated({file.folder for file in files}),
        outline=fingerprint([groups, [*stretches.items()], sizes]),
        passed_over=describe_passed_over(labelled.passed_over),
    )


def _look_up(entry: Entry, folders_seen: set[str], format_1: bool) -> _File:
    # One call to the system a file, and few to pathlib, keep 34,200 files under a second.
    real = path = str(entry.path)
    try:
        if stat.S_ISLNK((status := os.lstat(path)).st_mode):
            status, real = entry.path.stat(), os.path.realpath(path)
        statuses, is_recording = [status], entry.is_recording
        parent = path.rpartition(os.sep)[0]
        # Other scan files have only companions that their whole folder shares, such as poses.
        if is_recording or parent not in folders_seen:
            if not parent.lower().endswith(f"{os.sep}depth"):
                folders_seen.add(parent)
            others = companions(entry.path)
            if format_1 and format_of(entry.path) != "pcap":
                others = [f for f in others if f.parent == entry.path or f.name == entry.path.name]
            statuses += map(Path.stat, others)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    versions = (*filter(None, map(_version, statuses)),)
    if not versions:
        raise InputError(f"{path}: is not a regular file")
    folder = sys.intern(real.rpartition(os.sep)[0] or os.sep)
    return _File(entry, is_recording, status.st_ino << 64 | status.st_dev, folder, versions)


def _version(status: os.stat_result) -> tuple[int, ...]:
    # Moving or copying a file over another can keep its size and mtime, but never its ctime.
    # A bag folder's own times change with any note in it.
    is_file = stat.S_ISREG(status.st_mode)
    return (status.st_size, status.st_mtime_ns, status.st_ctime_ns) if is_file else ()


def _refuse_repeats(files: list[_File]) -> None:
    """A scan that is listed twice, also through a link, could be both trained on and tested."""
    seen: dict[int, Entry] = {}
    for file in files:
        b = file.entry
        if not file.is_recording and (a := seen.setdefault(file.inode, b)) is not b:
            link = "" if a.path == b.path else f" (as {b.path})"
            raise InputError(
                f"{a.path}: the same scans are listed twice, in {a.category}/{a.set} and in "
                f"{b.category}/{b.set}{link}; keep one"
            )


def _jobs(entries: list[Entry], settings: DataSettings) -> Iterator[Job]:
    options = settings.read_options().keywords()
    for entry in [entry for entry in entries if not entry.is_recording][:: settings.stride]:
        read_ahead(entry.path)  # Jobs are drawn some time before a worker is free for them.
        yield Job(functools.partial(read_scans, entry.path, **options))
    for drive, entry in enumerate((entry for entry in entries if entry.is_recording), 1):
        own = options | {"topic": entry.topic} if entry.topic else options
        start, end = entry.start, entry.end
        for sweep in read_scans(entry.path, start=start, end=end, stride=settings.stride, **own):
            yield Job(functools.partial(list, [sweep]), drive, is_sweep=True)
