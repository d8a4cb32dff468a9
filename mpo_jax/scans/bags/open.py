"""Opening any bag, and the containers of ROS 2: SQLite files, packed files and folders."""

import collections
import functools
import sqlite3
import tempfile
import weakref
from collections.abc import Collection, Iterator
from pathlib import Path

from mpo_jax.errors import InputError
from mpo_jax.extras import require
from mpo_jax.scans import limits
from mpo_jax.scans.bags.bag import Bag, Bytes, Message, unpack
from mpo_jax.scans.bags.mcap import McapBag
from mpo_jax.scans.bags.ros1 import Ros1Bag
from mpo_jax.scans.files import bag_storage
from mpo_jax.scans.recording import EARLIEST, LATEST


def open_bag(path: Path, cut_off: bool = False) -> Bag:
    """Opens a bag's file or folder. `cut_off` says that its recorder never finished it."""
    if path.is_dir():
        return _Folder(path)
    suffix = path.suffix.lower()
    if suffix == ".zstd":
        return _unpacked(path, cut_off)
    if suffix == ".mcap":
        return McapBag(path, cut_off)
    return _Sqlite(path) if suffix == ".db3" else Ros1Bag(path)


class _Sqlite(Bag):
    def __init__(self, path: Path) -> None:
        # Only an immutable database opens in a read-only folder, but it would not see a journal.
        mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
        uri = f"{path.absolute().as_uri()}?{mode}"
        self._database = database = sqlite3.connect(uri, uri=True, check_same_thread=False)
        weakref.finalize(self, database.close)
        self._names = dict(database.execute("SELECT id, name FROM topics"))
        # To show that a topic is empty takes a pass over the table, so only clouds are tried.
        self.types = dict(
            database.execute(
                "SELECT name, type FROM topics WHERE type NOT LIKE '%PointCloud2' "
                "OR EXISTS (SELECT 1 FROM messages WHERE topic_id = topics.id)"
            )
        )
        self.first, self.last = (
            database.execute(f"SELECT {end}(timestamp) FROM messages").fetchone()[0] or 0
            for end in ("MIN", "MAX")
        )

    def counts(self) -> dict[str, int]:
        counts: collections.Counter[str] = collections.Counter()
        for key, count in self._database.execute(
            "SELECT topic_id, COUNT(*) FROM messages GROUP BY topic_id"
        ):
            counts[self._names[key]] += count
        return counts

    def messages(
        self, topics: Collection[str], start: int = EARLIEST, end: int = LATEST
    ) -> Iterator[Message]:
        keys = [key for key, name in self._names.items() if name in topics]
        for row, key, stamp in self._database.execute(
            "SELECT id, topic_id, timestamp FROM messages WHERE timestamp >= ? AND timestamp < ? "
            f"AND topic_id IN ({', '.join('?' for _ in keys)}) ORDER BY timestamp",
            (start, end, *keys),
        ):
            yield Message(stamp, self._names[key], "cdr", functools.partial(self._load, row))

    def _load(self, row: int) -> Bytes:
        query = "SELECT data FROM messages WHERE id = ?"
        return unpack(self._database.execute(query, [row]).fetchone()[0])


def _unpacked(path: Path, cut_off: bool) -> Bag:
    """A storage file that was compressed whole. Its readers must seek, so it goes to disk."""
    folder = tempfile.TemporaryDirectory()
    plain = Path(folder.name, path.stem)
    try:
        with path.open("rb") as packed, plain.open("wb") as file:
            opener = require("zstandard", "ros").open
            file.writelines(limits.unpacked_pieces(packed, opener, in_memory=False))
        bag = open_bag(plain, cut_off)
    except BaseException:
        folder.cleanup()
        raise
    weakref.finalize(bag, folder.cleanup)
    return bag


class _Folder(Bag):
    """A ROS 2 bag, whose storage files are opened one at a time.

    The recorder writes metadata.yaml last. Without it, the storage files speak for themselves.
    """

    def __init__(self, path: Path) -> None:
        file = path / "metadata.yaml"
        metadata = file.exists() and require("yaml", "ros").safe_load(
            file.read_bytes().rstrip(b"\0")
        )
        self._open = functools.lru_cache(1)(functools.partial(open_bag, cut_off=not metadata))
        self._spans: dict[Path, tuple[int, int]] = {}
        self._counts: collections.Counter[str] = collections.Counter()
        self.types = {}
        if metadata:
            self._read_metadata(path, metadata["rosbag2_bagfile_information"])
            return
        for part in bag_storage(path):
            if part.stat().st_size and (bag := self._open(part)).last:
                self._spans[part] = (bag.first, bag.last)
                self._counts.update(bag.counts())
                self.types |= {name: kind for name, kind in bag.types.items() if self._counts[name]}
        self._parts = list(self._spans)
        self.first = min((first for first, _ in self._spans.values()), default=0)
        self.last = max((last for _, last in self._spans.values()), default=0)

    def _read_metadata(self, path: Path, about: dict) -> None:
        present = {file.name.removesuffix(".zstd"): file for file in bag_storage(path)}
        listed = [Path(name).name.removesuffix(".zstd") for name in about["relative_file_paths"]]
        if missing := [name for name in listed if name not in present]:
            raise InputError(f"its metadata.yaml lists {missing[0]}, which is not in the folder")
        self._parts = [present[name] for name in listed]
        for entry in about["topics_with_message_count"]:
            if entry["message_count"]:
                topic = entry["topic_metadata"]
                self.types[topic["name"]] = topic["type"]
                self._counts[topic["name"]] += entry["message_count"]
        self.first = about["starting_time"]["nanoseconds_since_epoch"]
        if duration := about.get("duration", {}).get("nanoseconds"):
            self.last = self.first + duration
        else:
            self.last = self._open(self._parts[-1]).last

    def counts(self) -> dict[str, int]:
        return self._counts

    def messages(
        self, topics: Collection[str], start: int = EARLIEST, end: int = LATEST
    ) -> Iterator[Message]:
        for part in self._parts:
            if part in self._spans and self._spans[part][1] < start:
                continue
            bag = self._open(part)
            self._spans[part] = (bag.first, bag.last)
            if bag.first >= end:
                return
            yield from bag.messages(topics, start, end)
            if bag.last >= end:
                return
