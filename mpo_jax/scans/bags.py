"""The containers of ROS messages: ROS 1 bags, SQLite and MCAP files, and ROS 2 bag folders."""

import contextlib
import dataclasses
import io
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from mpo_jax.errors import InputError
from mpo_jax.extras import require
from mpo_jax.scans import limits
from mpo_jax.scans.files import bag_storage

# Nanoseconds on the recorder's clock, the encoding ("ros1" or "cdr"), and the bytes.
Message = tuple[int, str, bytes]
_CODECS = {b"\x28\xb5\x2f\xfd": "zstandard", b"\x04\x22\x4d\x18": "lz4.frame", b"BZh": "bz2"}


@dataclasses.dataclass(frozen=True)
class Bag:
    """An open recording.

    Attributes:
      topics: The type of each topic that has messages.
      first: The time of the first message on any topic, in nanoseconds.
      messages: Streams one topic's messages with start <= time < end.
    """

    topics: dict[str, str]
    first: int
    messages: Callable[[str, int, int], Iterator[Message]]


def open_bag(path: Path) -> contextlib.AbstractContextManager[Bag]:
    """Opens a `.bag`, `.db3` or `.mcap` file, or a ROS 2 bag folder."""
    if path.is_dir():
        return contextlib.nullcontext(_folder(path))
    openers = {".bag": _open_ros1, ".db3": _open_sqlite, ".mcap": _open_mcap, ".zstd": _open_zstd}
    return openers[path.suffix.lower()](path)


def _unpack(data: bytes) -> bytes:
    """A chunk or message as it was before compression, if any. The libraries set no limit."""
    for magic, module in _CODECS.items():
        if data.startswith(magic):
            return b"".join(limits.unpacked_pieces(io.BytesIO(data), require(module, "ros").open))
    return data


@contextlib.contextmanager
def _open_ros1(path: Path) -> Iterator[Bag]:
    rosbag1 = require("rosbags.rosbag1", "ros")
    reader = rosbag1.Reader(path)
    try:
        reader.open()
    except rosbag1.ReaderError as error:
        raise InputError(f"{error} If the recording was cut off, run: rosbag reindex") from error

    def messages(topic: str, start: int, end: int) -> Iterator[Message]:
        connections = [connection for connection in reader.connections if connection.topic == topic]
        for _, stamp, data in reader.messages(connections, start, max(end, 1)):
            yield stamp, "ros1", data

    with contextlib.closing(reader):
        for position, chunk in reader.chunks.items():
            reader.chunks[position] = chunk._replace(decompressor=_unpack)
        topics = {each.topic: each.msgtype for each in reader.connections if each.msgcount}
        yield Bag(topics, reader.start_time, messages)


@contextlib.contextmanager
def _open_sqlite(path: Path) -> Iterator[Bag]:
    # Only an immutable database opens in a read-only folder, but it would not see a journal.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    uri = f"{path.absolute().as_uri()}?{mode}"
    with contextlib.closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as database:

        def messages(topic: str, start: int, end: int) -> Iterator[Message]:
            # The data is fetched apart, so that sorting never has to hold it.
            for row, stamp in database.execute(
                "SELECT id, timestamp FROM messages WHERE timestamp >= ? AND timestamp < ? "
                "AND topic_id IN (SELECT id FROM topics WHERE name = ?) ORDER BY timestamp",
                (start, end, topic),
            ):
                (data,) = database.execute("SELECT data FROM messages WHERE id=?", [row]).fetchone()
                yield stamp, "cdr", _unpack(data)

        topics = database.execute(
            "SELECT name, type FROM topics WHERE type NOT LIKE '%PointCloud2' "
            "OR EXISTS (SELECT 1 FROM messages WHERE topic_id = topics.id)"
        )
        (first,) = database.execute("SELECT MIN(timestamp) FROM messages").fetchone()
        yield Bag(dict(topics), first or 0, messages)


@contextlib.contextmanager
def _open_mcap(path: Path) -> Iterator[Bag]:
    reader, records = require("mcap.reader", "ros"), require("mcap.records", "ros")
    remedy = "if the recording was cut off, run: mcap recover"
    with limits.StrictFile(path, remedy) as file:
        magic = file.read(8)
        file.seek(-8, io.SEEK_END)
        if file.read(8) != magic:
            raise InputError(f"truncated: it lacks the end of an MCAP file; {remedy}")
        file.seek(0)
        summary = reader.SeekingReader(file).get_summary()
        indexed = summary and summary.chunk_indexes and summary.channels and summary.schemas
        if indexed:
            schemas, channels = summary.schemas, summary.channels
            first = min(chunk.message_start_time for chunk in summary.chunk_indexes)
            counts = summary.statistics and summary.statistics.channel_message_counts
        else:
            schemas, channels, counts, first = {}, {}, {}, 2**63 - 1
            for record in _mcap_records(file, None):
                if isinstance(record, records.Schema):
                    schemas[record.id] = record
                elif isinstance(record, records.Channel):
                    channels[record.id] = record
                elif isinstance(record, records.Message):
                    counts[record.channel_id], first = 1, min(first, record.log_time)

        def messages(topic: str, start: int, end: int) -> Iterator[Message]:
            wanted = {key for key, channel in channels.items() if channel.topic == topic}
            offsets = _chunk_offsets(summary.chunk_indexes, wanted, start, end) if indexed else None
            for record in _mcap_records(file, offsets):
                is_wanted = isinstance(record, records.Message) and record.channel_id in wanted
                if is_wanted and start <= record.log_time < end:
                    encoding = channels[record.channel_id].message_encoding
                    yield (
                        record.log_time,
                        encoding,
                        _unpack(record.data) if encoding == "cdr" else record.data,
                    )

        topics = {
            channel.topic: schemas[channel.schema_id].name if channel.schema_id else "no schema"
            for key, channel in channels.items()
            if not counts or counts.get(key)
        }
        yield Bag(topics, first, messages)


def _chunk_offsets(chunks: Iterable[Any], channels: set[int], start: int, end: int) -> list[int]:
    """Where the chunks lie that may hold these channels' messages of this time."""
    return [
        chunk.chunk_start_offset
        for chunk in sorted(chunks, key=lambda chunk: chunk.message_start_time)
        if start <= chunk.message_end_time
        and chunk.message_start_time < end
        and (not chunk.message_index_offsets or channels & set(chunk.message_index_offsets))
    ]


def _mcap_records(file: io.BufferedReader, offsets: list[int] | None) -> Iterator[Any]:
    """The records in the chunks at `offsets`, or in the whole file."""
    streams, records = require("mcap.stream_reader", "ros"), require("mcap.records", "ros")

    def records_from(offset: int) -> Iterator[Any]:
        file.seek(offset)
        return streams.StreamReader(file, skip_magic=offset > 0, emit_chunks=True).records

    for record in records_from(0) if offsets is None else (next(records_from(i)) for i in offsets):
        if isinstance(record, records.Chunk):
            plain = dataclasses.replace(record, data=_unpack(record.data), compression="")
            yield from streams.breakup_chunk(plain, validate_crc=True)
        else:
            yield record


@contextlib.contextmanager
def _open_zstd(path: Path) -> Iterator[Bag]:
    """A storage file that was compressed whole. Its readers must seek, so it goes to disk."""
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, path.stem)
        with path.open("rb") as packed, plain.open("wb") as file:
            opener = require("zstandard", "ros").open
            file.writelines(limits.unpacked_pieces(packed, opener, in_memory=False))
        with open_bag(plain) as bag:
            yield bag


def _folder(path: Path) -> Bag:
    """A ROS 2 bag, whose storage files are opened one at a time."""
    metadata = require("yaml", "ros").safe_load((path / "metadata.yaml").read_bytes())
    about = metadata["rosbag2_bagfile_information"]
    present = {file.name.removesuffix(".zstd"): file for file in bag_storage(path)}
    listed = [Path(name).name.removesuffix(".zstd") for name in about["relative_file_paths"]]
    if missing := [name for name in listed if name not in present]:
        raise InputError(f"its metadata.yaml lists {missing[0]}, which is not in the folder")

    def messages(topic: str, start: int, end: int) -> Iterator[Message]:
        for name in listed:
            with open_bag(present[name]) as bag:
                if bag.topics and bag.first >= end:
                    return
                yield from bag.messages(topic, start, end)

    topics = {
        entry["topic_metadata"]["name"]: entry["topic_metadata"]["type"]
        for entry in about["topics_with_message_count"]
        if entry["message_count"]
    }
    return Bag(topics, about["starting_time"]["nanoseconds_since_epoch"], messages)
