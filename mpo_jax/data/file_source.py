"""A dataset's source in a folder or a manifest."""

import collections
import dataclasses
import functools
import itertools
import math
import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

from mpo_jax.data.labelled import any_simulated, list_scans
from mpo_jax.data.listing import Entry
from mpo_jax.data.sets import MAX_SETS, ScanSet, assign_splits
from mpo_jax.data.settings import DataSettings
from mpo_jax.data.source import Job, Source
from mpo_jax.errors import InputError
from mpo_jax.scans.files import companions, describe_passed_over, is_recording, natural_key
from mpo_jax.scans.read import read_scans
from mpo_jax.storage import fingerprint, read_ahead

Key = tuple[str, str]  # A category and one of its sets.
Version = tuple[int, int, int]  # A file's size, mtime and ctime.
Name = TypeVar("Name")

_NUMBERED = re.compile(r"(set)?[ _-]?\d+", re.IGNORECASE)


class _Use(NamedTuple):
    """An entry, and what the file system says of its file."""

    entry: Entry
    key: Key
    file: int  # Its device and its inode.
    version: Version | None  # None for a bag folder, whose own times change with any note in it.
    folder: str  # Where the file really lies, if it is a link.
    is_recording: bool


def file_source(settings: DataSettings, groups: list[int] | None = None) -> Source:
    """Lists the files that `path` or `manifest` gives, without reading a scan."""
    labelled = list_scans(settings)
    uses = [_use(entry, (entry.category, entry.set)) for entry in labelled.entries]
    members = _grouped(uses, lambda use: use.key)
    if len(members) > MAX_SETS:
        raise InputError(
            f"{settings.manifest or settings.path}: has {len(members):,} sets, and the limit is "
            f"{MAX_SETS:,}; a set is a whole drive or place, not a scan"
        )
    keys = sorted(members, key=lambda key: (natural_key(key[0]), natural_key(key[1])))
    categories = tuple(dict.fromkeys(category for category, _ in keys))
    labels = [categories.index(category) for category, _ in keys]
    groups = groups or _groups(keys, uses, bool(settings.manifest))
    sets = tuple(map(ScanSet, labels, (k[1] for k in keys), groups, assign_splits(labels, groups)))
    sizes = [use.version[0] if use.version else 0 for use in uses if not use.is_recording]
    # A source lives as long as its training, so it keeps no more of each file than it must.
    files, recordings = (
        [[use.entry for use in members[key] if use.is_recording == kind] for key in keys]
        for kind in (False, True)
    )
    size = sum(math.ceil(len(own) / settings.stride) for own in members.values())
    return Source(
        categories=categories,
        sets=sets,
        jobs=lambda index: _jobs(files[index], recordings[index], settings),
        size=size if len(sizes) == len(uses) else None,
        largest=max(sizes, default=0),
        identity=fingerprint([groups, [_identity(use) for key in keys for use in members[key]]]),
        simulated=any_simulated({use.folder for use in uses}),
        outline=fingerprint([groups, [_outline(use) for key in keys for use in members[key]]]),
        passed_over=describe_passed_over(labelled.passed_over),
    )


def _use(entry: Entry, key: Key) -> _Use:
    # One call to the system a file, and few to pathlib, keep 34,200 files under a second.
    real = path = str(entry.path)
    try:
        if stat.S_ISLNK((status := os.lstat(path)).st_mode):
            status, real = entry.path.stat(), os.path.realpath(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    is_bag = stat.S_ISDIR(status.st_mode)
    recording = is_bag or _is_recording_suffix(entry.path.suffix)
    if entry.topic and not recording:
        entry = dataclasses.replace(entry, topic=None)
    folder = sys.intern(real.rpartition(os.sep)[0] or os.sep)
    file = status.st_ino << 64 | status.st_dev
    return _Use(entry, key, file, _version(status), folder, recording)


def _version(status: os.stat_result) -> Version | None:
    # Moving or copying a file over another can keep its size and mtime, but never its ctime.
    is_file = stat.S_ISREG(status.st_mode)
    return (status.st_size, status.st_mtime_ns, status.st_ctime_ns) if is_file else None


@functools.cache
def _is_recording_suffix(suffix: str) -> bool:
    return is_recording(f"name{suffix}")


def _grouped(uses: Iterable[_Use], by: Callable[[_Use], Name]) -> dict[Name, list[_Use]]:
    groups = collections.defaultdict(list)
    for use in uses:
        groups[by(use)].append(use)
    return groups


def _groups(keys: list[Key], uses: list[_Use], by_manifest: bool) -> list[int]:
    """Numbers the drives in natural order.

    Sets are segments of one drive if they share a file, or a name in a manifest. Scan files that
    are merely numbered within each category, as MPO's are, do not count as sharing a name.
    """
    counts = collections.Counter(use.file for use in uses)
    shared = _grouped((use for use in uses if counts[use.file] > 1), lambda use: use.file).values()
    for own in shared:
        _refuse_overlap(own)
    named = (
        u for u in uses if by_manifest and (u.is_recording or not _NUMBERED.fullmatch(u.key[1]))
    )
    drives = {key: {key} for key in keys}
    for linked in (*_grouped(named, lambda use: use.key[1]).values(), *shared):
        joined = set().union(*(drives[key] for key in {use.key for use in linked}))
        if len({category for category, _ in joined}) < len(joined):
            names = sorted({name for _, name in joined}, key=natural_key)
            raise InputError(
                f"{linked[0].entry.path}: its drive is in the sets {' and '.join(names)}; give the "
                "segments of one drive one set, since neighbouring scans would leak into the test"
            )
        drives.update(dict.fromkeys(joined, joined))
    ranks: dict[Key, int] = {}
    for rank, key in enumerate(sorted(keys, key=lambda key: (natural_key(key[1]), key[0]))):
        if key not in ranks:
            ranks.update(dict.fromkeys(drives[key], rank))
    return [ranks[key] for key in keys]


def _refuse_overlap(uses: list[_Use]) -> None:
    """A scan that is listed twice, also through a link, could be both trained on and tested."""
    ordered = sorted(uses, key=lambda use: (use.entry.topic or "", use.entry.start or 0))
    for one, other in itertools.pairwise(ordered):
        a, b = one.entry, other.entry
        if a.topic == b.topic and (b.start or 0) < (a.end or math.inf):
            link = "" if a.path == b.path else f" (as {b.path})"
            raise InputError(
                f"{a.path}: the same scans are listed twice, in {'/'.join(one.key)} and in "
                f"{'/'.join(other.key)}{link}; keep one"
            )


def _jobs(files: list[Entry], recordings: list[Entry], settings: DataSettings) -> Iterator[Job]:
    options = settings.read_options().keywords()
    for entry in files[:: settings.stride]:
        read_ahead(entry.path)  # Jobs are drawn some time before a worker is free for them.
        yield Job(functools.partial(read_scans, entry.path, **options))
    for drive, entry in enumerate(recordings, 1):
        own = options | {"topic": entry.topic} if entry.topic else options
        stretch = {"start": entry.start, "end": entry.end, "stride": settings.stride}
        for sweep in read_scans(entry.path, **stretch, **own):
            yield Job(functools.partial(list, [sweep]), drive, is_sweep=True)


def _identity(use: _Use) -> tuple[object, ...]:
    entry, versions = use.entry, [use.version]
    if use.is_recording or _in_depth_folder(entry.path):
        versions += (_version(file.stat()) for file in companions(entry.path))
    return str(entry.path), use.key, entry.start, entry.end, entry.topic, (*filter(None, versions),)


def _outline(use: _Use) -> tuple[object, ...]:
    return use.key, use.entry.start, use.entry.end, use.entry.topic, use.version and use.version[0]


def _in_depth_folder(path: Path) -> bool:
    return path.parts[-2].lower() == "depth"
