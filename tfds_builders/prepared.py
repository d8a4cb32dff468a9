"""The datasets that lie finished in TFDS's folder."""

import contextlib
import json
import re
from pathlib import Path
from typing import Any

from mpo_jax.data.dataset import FORMAT, Description
from mpo_jax.errors import InputError
from mpo_jax.storage import read_json, write_text

_STORED_NAME = re.compile(r"\w+(_[0-9a-f]{10}){2}")
# TFDS writes to a folder with another name, and renames it once the dataset is whole.
_FINISHED = "[0-9]*.[0-9]/metadata.json"


class NotPrepared(InputError):
    """No finished dataset has that stored name."""


def is_stored_name(config: object) -> bool:
    """Whether a config's name is that of stored data, with its two fingerprints."""
    return isinstance(config, str) and bool(_STORED_NAME.fullmatch(config))


class Configs(dict[str, Any]):
    """A builder's named configs, which also claim every stored name.

    TFDS would open those with a builder of its own, which cannot give array_record to tf.data.
    """

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or is_stored_name(name)


def prepared_datasets(folder: Path) -> list[Description]:
    """Those in a builder's folder, newest first."""
    files = sorted(folder.glob(f"*/{_FINISHED}"), key=lambda file: -file.stat().st_mtime_ns)
    return [Description.from_dict(read_json(file, FORMAT)) for file in files]


def prepared_dataset(folder: Path, config: str) -> Description:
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
    names = {file.parts[-3] for file in folder.glob(f"*/{_FINISHED}")}
    with contextlib.suppress(OSError):  # It is a convenience, and the folder may be read-only.
        if len(names) == 1:
            write_text(note, json.dumps({"default_config_name": names.pop()}))
        else:
            note.unlink(missing_ok=True)
