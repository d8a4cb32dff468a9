"""Lists labelled scans: a folder of categories, a manifest, or MPO."""

import collections
import dataclasses
import unicodedata
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path

from mpo_jax.categories import CATEGORIES, SIMULATED_MARK, UNFINISHED_MARK, standard_category
from mpo_jax.data.listing import Entry, is_mpo, list_folder
from mpo_jax.data.manifest import read_manifest
from mpo_jax.data.settings import DataSettings
from mpo_jax.data.stretches import Link, link_recordings
from mpo_jax.errors import InputError
from mpo_jax.scans.files import StrPath, is_recording, natural_key


@dataclasses.dataclass(frozen=True)
class Labelled:
    """Labelled scans that have been listed but not read.

    Attributes:
      entries: The files and stretches, each set's in the order of driving.
      passed_over: The files among them that are no scans, each with the reason.
      links: Pairs of entries whose recordings are from one drive.
      by_manifest: Whether a manifest named the sets.
    """

    entries: list[Entry]
    passed_over: dict[Path, str]
    links: list[Link]
    by_manifest: bool

    @property
    def categories(self) -> tuple[str, ...]:
        """In natural order."""
        return tuple(sorted({entry.category for entry in self.entries}, key=natural_key))

    @property
    def simulated(self) -> bool:
        """Whether any scan is simulated."""
        return any_simulated({entry.path.resolve().parent for entry in self.entries})

    def sets(self) -> dict[tuple[str, str], list[Entry]]:
        """The entries of each (category, set), in natural order."""
        members = collections.defaultdict(list)
        for entry in self.entries:
            members[entry.category, entry.set].append(entry)
        return {key: members[key] for key in sorted(members, key=lambda k: [*map(natural_key, k)])}


def list_labelled(path: StrPath, topic: str | None = None) -> Labelled:
    """Lists `<category>/<set>/<files>`, `<category>/<files>`, a manifest, or an MPO folder.

    Any number of sets will do. A category's files that name no set make one set together.
    """
    path = Path(path).expanduser()
    if not path.exists():
        raise InputError(f"{path}: no such folder or manifest")
    if is_recording(path):
        raise InputError(
            f"{path}: is a recording, which has no labels; name its stretches on the page of "
            "`mpo-jax predict --output=drive.html`, and give the manifest that it saves"
        )
    if path.is_dir():
        settings = DataSettings("mpo_sparse" if is_mpo(path) else "scan_folder", path=str(path))
    else:
        settings = DataSettings("scan_folder", manifest=str(path))
    found = list_scans(settings.replace(topic=topic or ""), need_sets=False)
    entries = [dataclasses.replace(entry, topic=entry.topic or topic) for entry in found.entries]
    return dataclasses.replace(found, entries=entries)


def list_scans(settings: DataSettings, need_sets: bool = True) -> Labelled:
    """Lists the files that `path` or `manifest` gives, with one spelling of each name."""
    mpo, settings = settings.dataset != "scan_folder", settings.resolved()
    if settings.manifest:
        manifest = Path(settings.manifest)
        entries, others = read_manifest(manifest, Path(settings.path or manifest.parent))
    else:
        entries, others = list_folder(Path(settings.path), settings.set_pattern, mpo, need_sets)
    categories = _spellings(
        (entry.category for entry in entries), lambda name: name.casefold().rstrip(".")
    )
    sets = _spellings((entry.set for entry in entries), lambda name: (*natural_key(name)[0],))
    for name, spelt in categories.items() if mpo else ():
        if not (standard := standard_category(spelt)):
            raise InputError(
                f"{settings.manifest}: {name!r} is not one of MPO's categories "
                f"({', '.join(CATEGORIES)}); for your own, use --config=folder"
            )
        categories[name] = standard
    for i, entry in enumerate(entries):
        category, name = categories[entry.category], sets[entry.set]
        if (category, name) != (entry.category, entry.set):
            entries[i] = dataclasses.replace(entry, category=category, set=name)
    return Labelled(
        entries, others, link_recordings(entries, settings.topic or None), bool(settings.manifest)
    )


def _spellings(names: Iterable[str], meaning: Callable[[str], Hashable]) -> dict[str, str]:
    """For each name, the most common one of the same meaning, as one line of Unicode text."""
    usual: dict[Hashable, str] = {}
    spellings = {}
    for name, _ in collections.Counter(names).most_common():
        text = unicodedata.normalize("NFC", name.encode(errors="backslashreplace").decode())
        text = " ".join(text.split()) or ascii(name)
        spellings[name] = usual.setdefault(meaning(unicodedata.normalize("NFKC", text)), text)
    return spellings


def any_simulated(folders: Iterable[StrPath]) -> bool:
    """Whether `simulate` wrote any of these folders, or one above it."""
    above = {parent for folder in folders for parent in (Path(folder).resolve() / "_").parents}
    marked = [folder for folder in above if (folder / SIMULATED_MARK).exists()]
    for folder in marked:
        if (folder / UNFINISHED_MARK).exists():
            raise InputError(f"{folder}: `simulate` has not finished here; run it again")
    return bool(marked)
