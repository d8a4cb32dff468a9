"""A dataset's source in a folder or a manifest."""

import collections
import dataclasses
import functools
import itertools
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from mpo_jax.categories import CATEGORIES, SIMULATED_MARK, UNFINISHED_MARK, standard_category
from mpo_jax.data.listing import Entry, list_folder
from mpo_jax.data.manifest import read_manifest
from mpo_jax.data.sets import ScanSet, assign_splits
from mpo_jax.data.settings import DataSettings
from mpo_jax.data.source import Job, Source
from mpo_jax.errors import InputError
from mpo_jax.scans.read import companions, is_recording, natural_key, read_scans

Key = tuple[str, str]  # A category and one of its sets.

_NUMBERED = re.compile(r"(set)?[ _-]?\d+", re.IGNORECASE)


def file_source(settings: DataSettings) -> Source:
    """Lists the files that `path` or `manifest` gives, without reading a scan."""
    entries = _entries(settings)
    recordings = {path for path in {entry.path for entry in entries} if is_recording(path)}
    uses = _uses(entries)
    members: dict[Key, list[Entry]] = collections.defaultdict(list)
    for entry in entries:
        members[entry.category, entry.set].append(entry)
    keys = sorted(members, key=lambda key: (natural_key(key[0]), natural_key(key[1])))
    categories = tuple(dict.fromkeys(category for category, _ in keys))
    labels = [categories.index(category) for category, _ in keys]
    groups = _groups(keys, uses, recordings, bool(settings.manifest))
    if len({*zip(labels, groups, strict=True)}) < len(keys):
        _refuse_parted_drive(uses)
    splits = assign_splits(labels, groups)

    def jobs(index: int) -> Iterator[Job]:
        return _jobs(members[keys[index]], recordings, settings)

    sizes = (math.ceil(len(own) / settings.stride) for own in members.values())
    return Source(
        categories=categories,
        sets=tuple(map(ScanSet, labels, (name for _, name in keys), groups, splits)),
        jobs=jobs,
        size=None if recordings else sum(sizes),
        identity=[_identity(entry) for key in keys for entry in members[key]],
        simulated=_any_simulated(uses),
    )


def _entries(settings: DataSettings) -> list[Entry]:
    mpo = settings.dataset != "scan_folder"
    root = Path(settings.path).expanduser().resolve()
    if settings.manifest:
        manifest = Path(settings.manifest).expanduser().resolve()
        entries = read_manifest(manifest, root if settings.path else manifest.parent)
        entries = _one_spelling(entries, "set")
    else:
        entries = list_folder(root, settings.set_pattern, mpo)
    entries = _one_spelling(entries, "category")
    if mpo and (others := {entry.category for entry in entries} - {*CATEGORIES}):
        raise InputError(
            f"{settings.manifest}: {min(others)!r} is not one of MPO's categories "
            f"({', '.join(CATEGORIES)}); for your own, use --config=folder"
        )
    return entries


def _one_spelling(entries: list[Entry], field: str) -> list[Entry]:
    """Names that differ only in letter case, or that spell one of MPO's categories, are one."""
    counts = collections.Counter(getattr(entry, field) for entry in entries)
    usual = {name.casefold(): name for name, _ in reversed(counts.most_common())}
    spelling = {
        name: (field == "category" and standard_category(name)) or usual[name.casefold()]
        for name in counts
    }
    return [
        entry if (new := spelling[old]) == old else dataclasses.replace(entry, **{field: new})  # type: ignore[arg-type]
        for entry in entries
        for old in [getattr(entry, field)]
    ]


def _uses(entries: list[Entry]) -> dict[Path, list[Entry]]:
    """Each file's entries. A scan that is listed twice could be both trained on and tested."""
    uses: dict[tuple[int, int], list[Entry]] = collections.defaultdict(list)
    for entry in entries:
        try:
            status = entry.path.stat()
        except OSError as error:
            raise InputError(f"{entry.path}: {error.strerror}") from error
        earlier = uses[status.st_dev, status.st_ino]
        for other in earlier:
            starts, ends = zip(
                *((e.start or 0, e.end or math.inf) for e in (entry, other)), strict=True
            )
            if entry.topic == other.topic and max(starts) < min(ends):
                raise InputError(
                    f"{entry.path}: the same scans are listed twice, in {other.category}/"
                    f"{other.set} and in {entry.category}/{entry.set}"
                )
        earlier.append(entry)
    return {own[0].path: own for own in uses.values()}


def _groups(
    keys: list[Key], uses: dict[Path, list[Entry]], recordings: set[Path], by_manifest: bool
) -> list[int]:
    """Numbers the drives in natural order.

    Sets are segments of one drive if they share a file, or a name in a manifest. Scan files that
    are merely numbered within each category, as MPO's are, do not count as sharing a name.
    """
    drive = {key: {key} for key in keys}
    by_name = collections.defaultdict(list)
    for entry in itertools.chain.from_iterable(uses.values()):
        if by_manifest and (entry.path in recordings or not _NUMBERED.fullmatch(entry.set)):
            by_name[entry.set].append(entry)
    for linked in (*by_name.values(), *(own for own in uses.values() if len(own) > 1)):
        joined = set().union(*(drive[entry.category, entry.set] for entry in linked))
        drive.update(dict.fromkeys(joined, joined))
    first = {
        key: min((natural_key(name), category) for category, name in drive[key]) for key in keys
    }
    ranks = sorted(first.values())
    return [ranks.index(first[key]) for key in keys]


def _refuse_parted_drive(uses: dict[Path, list[Entry]]) -> None:
    path, names = max(
        ((path, sorted({entry.set for entry in own})) for path, own in uses.items()),
        key=lambda use: len(use[1]),
    )
    raise InputError(
        f"{path}: is in the sets {' and '.join(names)}; give the segments of one drive one set, "
        "since neighbouring scans would leak from training into the test"
    )


def _jobs(entries: list[Entry], recordings: set[Path], settings: DataSettings) -> Iterator[Job]:
    files = [entry.path for entry in entries if entry.path not in recordings]
    for path in files[:: settings.stride]:
        yield Job(functools.partial(read_scans, path))
    for drive, entry in enumerate((e for e in entries if e.path in recordings), 1):
        topic = entry.topic or settings.topic or None
        sweeps = read_scans(entry.path, topic=topic, start=entry.start, end=entry.end)
        for sweep in itertools.islice(sweeps, 0, None, settings.stride):
            yield Job(functools.partial(list, [sweep]), drive, is_sweep=True)


def _identity(entry: Entry) -> list[object]:
    stats = [file.stat() for file in (entry.path, *companions(entry.path))]
    versions = [(status.st_size, status.st_mtime_ns) for status in stats]
    return [
        str(entry.path),
        entry.category,
        entry.set,
        entry.start,
        entry.end,
        entry.topic,
        versions,
    ]


def _any_simulated(paths: Iterable[Path]) -> bool:
    folders = {(path.resolve() if path.is_symlink() else path).parent for path in paths}
    above = {parent for folder in folders for parent in folder.resolve().joinpath("_").parents}
    marked = [folder for folder in above if (folder / SIMULATED_MARK).exists()]
    for folder in marked:
        if (folder / UNFINISHED_MARK).exists():
            raise InputError(f"{folder}: `simulate` has not finished here; run it again")
    return bool(marked)
