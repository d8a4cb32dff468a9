"""MCAP files.

The `mcap` package cannot seek in a file that was cut off, and unpacks without a limit. It also
parses every message of a chunk to give one, which makes reading sweeps a quarter slower.
"""

import functools
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

from mpo_jax.errors import InputError
from mpo_jax.scans.bags.bag import Bytes, Chunk, ChunkedBag, Entry, Read, lazy_reader, unpack

_MAGIC = b"\x89MCAP0\r\n"
_SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _CHUNK_INDEX, _STATISTICS = 3, 4, 5, 6, 8, 11
_RECORD = struct.Struct("<BQ")  # Its kind and its size.
_MESSAGE_HEAD = struct.Struct("<H4xQ8x")  # The channel and the time.
_CHUNK_HEAD = struct.Struct("<16xQII")  # Unpacked size, checksum, length of the codec's name.
_FOOTER_BYTES = 28
_SMALL = 4096  # A message that is not worth reading its chunk for, such as a transform.


class McapBag(ChunkedBag):
    """An `.mcap` file. If its recorder was `cut_off`, it is read up to its last whole record."""

    def __init__(self, path: Path, cut_off: bool = False) -> None:
        self._cut_off = cut_off
        self._schemas = {0: "no schema"}
        super().__init__(path)

    def _open(self) -> None:
        if self._file.read(len(_MAGIC)) != _MAGIC:
            raise InputError("another format: it does not begin like an MCAP file")
        footer = self._read(max(self._size - _FOOTER_BYTES, 0), _FOOTER_BYTES)
        if footer.endswith(_MAGIC):
            if summary := int.from_bytes(footer[:8], "little"):
                self._read_summary(summary)
        elif not self._cut_off:
            raise InputError(
                "truncated: it lacks the end of an MCAP file; "
                "if the recording was cut off, run: mcap recover"
            )
        if not (self._chunks and self._counts and self._counts.keys() <= self._channels.keys()):
            self._chunks, self._counts = [], {}
            self._index()

    def _read_summary(self, position: int) -> None:
        for kind, start, end in _records(self._read, position, self._size - len(_MAGIC)):
            data = self._read(start, end - start)
            if kind == _CHUNK_INDEX:
                first, last, offset, size = struct.unpack_from("<QQQ8xI", data)
                self._chunks.append(Chunk(first, last, offset, data[36 : 36 + size] or None))
            elif kind == _STATISTICS:
                size = int.from_bytes(data[42:46], "little")
                self._counts = dict(struct.iter_unpack("<HQ", data[46 : 46 + size]))
            else:
                self._define(kind, data)

    def _index(self) -> None:
        for kind, start, end in _records(self._read, len(_MAGIC), self._size):
            position = start - _RECORD.size
            if kind == _CHUNK:
                read, size, _ = self._content(position)
                for inner in _records(read, 0, size):
                    self._meet(read, *inner, position, None)
            elif not kind:  # Zeros, where the disk never got the data.
                return
            else:
                self._meet(self._read, kind, start, end, position, end)

    def _meet(
        self, read: Read, kind: int, start: int, end: int, position: int, bare_end: int | None
    ) -> None:
        if kind == _MESSAGE:
            channel, stamp = _MESSAGE_HEAD.unpack(read(start, _MESSAGE_HEAD.size))
            self._note(stamp, channel, position, bare_end)
        elif kind in (_SCHEMA, _CHANNEL):
            self._define(kind, bytes(read(start, end - start)))

    def _define(self, kind: int, data: bytes) -> None:
        if kind == _SCHEMA:
            self._schemas[int.from_bytes(data[:2], "little")] = _text(data, 2)[0]
        elif kind == _CHANNEL:
            key, schema = struct.unpack_from("<HH", data)
            topic, position = _text(data, 4)
            if schema in self._schemas:
                self._channels[key] = (topic, self._schemas[schema], _text(data, position)[0])

    def _content(self, position: int) -> tuple[Read, int, int | None]:
        """A chunk's records, their size, and where they lie in the file if it is not packed."""
        position += _RECORD.size
        size, checksum, codec = _CHUNK_HEAD.unpack(self._read(position, _CHUNK_HEAD.size))
        start = position + _CHUNK_HEAD.size + codec + 8

        def load() -> Bytes:
            packed = self._read(start, int.from_bytes(self._read(start - 8, 8), "little"))
            data = unpack(packed) if codec else packed
            if checksum and zlib.crc32(data) != checksum:
                raise InputError("damaged: a chunk fails its checksum; run: mcap recover")
            return data

        return lazy_reader(load), size, None if codec else start

    def _indexed_entries(self, chunk: Chunk, channels: set[int]) -> Iterator[Entry]:
        lists = [
            pair for pair in struct.iter_unpack("<HQ", chunk.channels or b"") if pair[0] in channels
        ]
        if not lists:
            return
        read, _, start = self._content(chunk.position)

        def load(offset: int, key: int) -> Bytes:
            source = read
            if start is not None and _RECORD.unpack(self._read(start + offset, 9))[1] < _SMALL:
                source, offset = self._read, start + offset
            size = _RECORD.unpack(source(offset, _RECORD.size))[1]
            return self._payload(source, offset + _RECORD.size, size, key)

        for key, position in lists:
            size = int.from_bytes(self._read(position + 11, 4), "little")
            for stamp, offset in struct.iter_unpack("<QQ", self._read(position + 15, size)):
                yield stamp, key, functools.partial(load, offset, key)

    def _unindexed_entries(self, chunk: Chunk, channels: set[int]) -> Iterator[Entry]:
        read: Read = self._read
        first, last = chunk.position, chunk.end
        if last is None:
            (read, last, _), first = self._content(first), 0
        for kind, start, end in _records(read, first, last):
            if kind == _MESSAGE:
                key, stamp = _MESSAGE_HEAD.unpack(read(start, _MESSAGE_HEAD.size))
                if key in channels:
                    load = functools.partial(self._payload, read, start, end - start, key)
                    yield stamp, key, load

    def _payload(self, read: Read, start: int, size: int, channel: int) -> Bytes:
        data = read(start + _MESSAGE_HEAD.size, size - _MESSAGE_HEAD.size)
        return unpack(data) if self._channels[channel][2] == "cdr" else data


def _records(read: Read, position: int, end: int) -> Iterator[tuple[int, int, int]]:
    """The kind of each whole record, and where its content starts and ends."""
    while (start := position + _RECORD.size) <= end:
        kind, size = _RECORD.unpack(read(position, _RECORD.size))
        if (position := start + size) <= end:
            yield kind, start, position


def _text(data: bytes, position: int) -> tuple[str, int]:
    end = position + 4 + int.from_bytes(data[position : position + 4], "little")
    return data[position + 4 : end].decode(), end
