"""The datasets that lie finished in a builder's folder, and their stored names."""

import contextlib
import json
import re
from pathlib import Path
from typing import Any

from mpo_jax.data.dataset import FORMAT, Description
from mpo_jax.data.digests import outline, read_content
from mpo_jax.data.examples import Histogram
from mpo_jax.data.file_source import file_source
from mpo_jax.data.settings import LOCATION, DataSettings
from mpo_jax.data.source import Source
from mpo_jax.errors import InputError
from mpo_jax.progress import Progress
from mpo_jax.storage import fingerprint, read_json, write_text

_STORED_NAME = re.compile(r"\w+(_[0-9a-f]{10}){2}")
# TFDS writes to a folder with another name, and renames it once the dataset is whole.
_FINISHED = "[0-9]*.[0-9]/metadata.json"


class NotPrepared(InputError):
    """No finished dataset has that stored name."""


def is_stored_name(config: object) -> bool:
    """Whether a config's name is that of stored data, with its two fingerprints."""
    return isinstance(config, str) and bool(_STORED_NAME.fullmatch(config))


def name_prefix(
    settings: DataSettings, histogram: Histogram | None, file_format: str, limit: int | None
) -> str:
    """The part of a stored name that stands for the settings."""
    recipe = {k: v for k, v in settings.changes().items() if k not in (*LOCATION, "channels")}
    if limit is not None:
        recipe["limit"] = limit
    kind = histogram.name if histogram else "x".join(map(str, settings.shape)) or "native"
    if settings.projection == "points":
        kind = "points"
    return f"{kind}_{fingerprint([recipe, histogram and histogram.channels, file_format])}"


def name_for(
    folder: Path,
    prefix: str,
    source: Source,
    view: dict[str, Any],
    earlier: Description | None,
    progress: Progress,
) -> str:
    """The stored name of a dataset that holds these very scans, or else a new one.

    A new name stands for the files' paths and times, which tell quickly that nothing has changed.
    But chmod, a link or a move changes them too. So where a dataset had files of the same sizes,
    the scans are read once, and compared with what it was made of.
    """
    own, wanted = f"{prefix}_{_files(source, view)}", outline(source, view)
    known = (earlier, *reversed(prepared_datasets(folder, prefix)))
    alike = {a.config: a.content for a in known if a and wanted and a.outline == wanted}
    if not alike:
        return own
    note = folder / ".content" / own
    if not (content := alike.get(own) or (note.exists() and note.read_text())):
        content = read_content(source, progress)
        with contextlib.suppress(OSError):  # The folder may be read-only.
            write_text(note, content)
    return next((name for name, held in alike.items() if held == content), own)


def can_resume(
    folder: Path, earlier: Description, found: Source | Description | None, settings: DataSettings
) -> bool:
    """Whether a run's dataset is there and its files untouched, whichever release prepared it."""
    if earlier.config not in stored_names(folder):
        return False
    if not isinstance(found, Source) or not found.outline:  # There are no files.
        return True
    if not earlier.outline:
        # Format 1 did not join folders by name. If every split has all categories, no fold changes.
        groups, splits = zip(*((s.group, s.split) for s in earlier.sets), strict=True)
        is_even = len(splits) == len(earlier.categories) * len(set(splits))
        same_folds = is_even and splits == tuple(s.split for s in found.sets)
        found = file_source(settings, list(groups) if same_folds else None, format_1=True)
    view = settings.view().to_dict()
    settled = {"elevations", "max_range", "intensity_scale"} & earlier.view.keys()
    return earlier.name.endswith(_files(found, earlier.view | {key: view[key] for key in settled}))


def _files(source: Source, view: dict[str, Any]) -> str:
    return fingerprint([source.identity, source.simulated, view])


def stored_names(folder: Path) -> set[str]:
    """Those of the finished datasets."""
    return {file.parts[-3] for file in folder.glob(f"*/{_FINISHED}")}


def prepared_datasets(folder: Path, prefix: str = "") -> list[Description]:
    """Those whose stored names begin with `prefix`, newest first."""
    files = sorted(folder.glob(f"{prefix}*/{_FINISHED}"), key=lambda file: -file.stat().st_mtime_ns)
    return [Description.from_dict(read_json(file, FORMAT)) for file in files]


def open_dataset(folder: Path, config: str) -> Description:
    """The one with that stored name."""
    if not (files := sorted((folder / config).glob(_FINISHED))):
        raise NotPrepared(f"{folder / config}: holds no prepared dataset; check TFDS_DATA_DIR")
    return Description.from_dict(read_json(files[-1], FORMAT))


def damaged(folder: Path) -> InputError:
    """The error for a dataset whose files cannot be read."""
    return InputError(f"{folder}: the prepared dataset is damaged; delete that folder")


def name_default(folder: Path) -> None:
    """Tells TFDS what a builder's bare name means without our code: its only dataset, if any."""
    note = folder / ".config" / "metadata.json"
    if len(names := stored_names(folder)) == 1:
        write_text(note, json.dumps({"default_config_name": names.pop()}))
    else:
        note.unlink(missing_ok=True)
