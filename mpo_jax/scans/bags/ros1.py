"""ROS 1 bags, format 2.0.

rosbags' reader holds an entry for every message, takes seconds to open a long bag, unpacks
without a limit and cannot open a bag whose recorder was cut off.
"""

import functools
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.scans.bags.bag import Bytes, Chunk, ChunkedBag, Entry, Read, lazy_reader, unpack
from mpo_jax.scans.recording import NANOSECONDS

_MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE, _CHUNK, _CHUNK_INFO, _CONNECTION = b"\x02", b"\x05", b"\x06", b"\x07"


class _Record(NamedTuple):
    fields: dict[bytes, bytes]
    start: int  # Of its data.
    end: int

    def number(self, name: bytes) -> int:
        return int.from_bytes(self.fields[name], "little")

    def time(self, name: bytes) -> int:
        seconds, nanoseconds = struct.unpack("<II", self.fields[name])
        return seconds * NANOSECONDS + nanoseconds


class Ros1Bag(ChunkedBag):
    """A `.bag` file, or the `.bag.active` that a recorder leaves when it is cut off."""

    def _open(self) -> None:
        if self._file.read(len(_MAGIC)) != _MAGIC:
            raise InputError("another format: it does not begin like a ROS 1 bag of version 2.0")
        header = _record(self._read, len(_MAGIC))
        if header.fields.get(b"encryptor"):
            raise InputError("the bag is encrypted; run: rosbag decrypt")
        if not (position := header.number(b"index_pos")):
            self._index(header.end)
            return
        try:
            self._read_index(position, header.number(b"conn_count") + header.number(b"chunk_count"))
        except InputError as error:
            raise InputError(f"{error}; copy the bag again, or run: rosbag reindex") from error

    def _read_index(self, position: int, records: int) -> None:
        for _ in range(records):
            record = _record(self._read, position)
            position = record.end
            if record.fields[b"op"] == _CONNECTION:
                self._connect(self._read, record)
            elif record.fields[b"op"] == _CHUNK_INFO and record.end > record.start:
                times = record.time(b"start_time"), record.time(b"end_time")
                index = self._read(record.start, record.end - record.start)
                self._chunks.append(Chunk(*times, record.number(b"chunk_pos"), index))
        pairs = np.frombuffer(b"".join(chunk.channels or b"" for chunk in self._chunks), "<u4")
        keys, inverse = np.unique(pairs[::2], return_inverse=True)
        counts = np.bincount(inverse, pairs[1::2]).astype(int)
        self._counts = dict(zip(keys.tolist(), counts.tolist(), strict=True))

    def _index(self, position: int) -> None:
        """Goes through a bag that was never closed, up to its last whole record."""
        while position < self._size:
            try:
                record = _record(self._read, position)
            except InputError:
                return
            kind = record.fields.get(b"op")
            if kind == _CHUNK and record.fields[b"compression"] != b"none":
                if not record.start < record.end <= self._size:
                    return
                read = self._content(record)
                for inner in _records(read, 0, record.number(b"size")):
                    self._meet(read, inner, position, None)
            elif kind == _CHUNK:  # It may be unfinished, so its records count as lying bare.
                position = record.start
                continue
            elif kind is None or record.end > self._size:
                return
            else:
                self._meet(self._read, record, position, record.end)
            position = record.end

    def _meet(self, read: Read, record: _Record, position: int, end: int | None) -> None:
        if record.fields[b"op"] == _CONNECTION:
            self._connect(read, record)
        elif record.fields[b"op"] == _MESSAGE:
            self._note(record.time(b"time"), record.number(b"conn"), position, end)

    def _connect(self, read: Read, record: _Record) -> None:
        kind = _fields(bytes(read(record.start, record.end - record.start)))[b"type"]
        topic = record.fields[b"topic"].decode()
        self._channels[record.number(b"conn")] = (topic, kind.decode(), "ros1")

    def _content(self, chunk: _Record) -> Read:
        if chunk.fields[b"compression"] == b"none":
            return lambda offset, size: self._read(chunk.start + offset, size)
        return lazy_reader(lambda: unpack(self._read(chunk.start, chunk.end - chunk.start)))

    def _indexed_entries(self, chunk: Chunk, channels: set[int]) -> Iterator[Entry]:
        held = [key for key, _ in struct.iter_unpack("<II", chunk.channels or b"")]
        if channels.isdisjoint(held):
            return
        record = _record(self._read, chunk.position)
        read = self._content(record)
        for _ in held:  # A list of each connection's messages follows the chunk.
            record = _record(self._read, record.end)
            if (key := record.number(b"conn")) in channels:
                listed = self._read(record.start, record.end - record.start)
                for seconds, nanoseconds, offset in struct.iter_unpack("<III", listed):
                    stamp = seconds * NANOSECONDS + nanoseconds
                    yield stamp, key, functools.partial(_message, read, offset)

    def _unindexed_entries(self, chunk: Chunk, channels: set[int]) -> Iterator[Entry]:
        read: Read = self._read
        start, end = chunk.position, chunk.end
        if end is None:
            header = _record(read, start)
            read, start, end = self._content(header), 0, header.number(b"size")
        for record in _records(read, start, end):
            if record.fields[b"op"] == _MESSAGE and record.number(b"conn") in channels:
                load = functools.partial(read, record.start, record.end - record.start)
                yield record.time(b"time"), record.number(b"conn"), load


def _fields(header: bytes) -> dict[bytes, bytes]:
    fields, position = {}, 0
    while position < len(header):
        end = position + 4 + int.from_bytes(header[position : position + 4], "little")
        name, _, value = header[position + 4 : end].partition(b"=")
        fields[name], position = value, end
    return fields


def _record(read: Read, position: int) -> _Record:
    size = int.from_bytes(read(position, 4), "little")
    header = bytes(read(position + 4, size + 4))
    start = position + size + 8
    return _Record(_fields(header[:size]), start, start + int.from_bytes(header[size:], "little"))


def _records(read: Read, position: int, end: int) -> Iterator[_Record]:
    while position < end:
        yield (record := _record(read, position))
        position = record.end


def _message(read: Read, position: int) -> Bytes:
    record = _record(read, position)
    while record.fields[b"op"] == _CONNECTION:  # Some writers point at the connection before it.
        record = _record(read, record.end)
    return read(record.start, record.end - record.start)
