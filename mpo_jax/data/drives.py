"""Tells which sets are segments of one drive, so that no fold parts them."""

import collections
import re

from mpo_jax.data.labelled import Labelled
from mpo_jax.data.listing import Entry
from mpo_jax.errors import InputError
from mpo_jax.scans.files import natural_key

Key = tuple[str, str]  # A category and one of its sets.

# A longer number, such as a date, is a name.
_NUMBERED = re.compile(r"(set)?[ _-]?0*\d{1,3}", re.IGNORECASE)


def number_drives(labelled: Labelled) -> dict[Key, int]:
    """A number for each set's drive, which rises with the natural order of the sets' names.

    Sets are segments of one drive if their recordings are linked, or if they share a name. Sets
    that are merely numbered within each category, as MPO's are, do not count as sharing a name,
    unless a manifest gives that number to recordings.
    """
    sets = labelled.sets()
    named = collections.defaultdict(list)
    for (_, name), own in sets.items():
        if name == own[0].path.name and own[0].is_recording:
            name = name.removesuffix(own[0].path.suffix)  # woods/mon.bag goes with garage/mon/.
        if not _NUMBERED.fullmatch(name) or (labelled.by_manifest and _any_recording(own)):
            named[name.casefold()].append(own[0])
    same_name = [(own[0], other) for own in named.values() for other in own[1:]]

    drives = {key: {key} for key in sets}
    for one, other in (*same_name, *labelled.links):
        joined = drives[one.category, one.set] | drives[other.category, other.set]
        if len({category for category, _ in joined}) < len(joined):
            names = sorted({name for _, name in joined}, key=natural_key)
            also = "" if one.path == other.path else f", which {other.path} is part of too,"
            raise InputError(
                f"{one.path}: its drive{also} is in the sets {' and '.join(names)}; give the "
                "parts of one drive one set, since neighbouring scans would leak into the test"
            )
        drives.update(dict.fromkeys(joined, joined))
    numbers: dict[Key, int] = {}
    for rank, key in enumerate(sorted(sets, key=lambda key: (natural_key(key[1]), key[0]))):
        if key not in numbers:
            numbers.update(dict.fromkeys(drives[key], rank))
    return numbers


def _any_recording(entries: list[Entry]) -> bool:
    return any(entry.is_recording for entry in entries)
