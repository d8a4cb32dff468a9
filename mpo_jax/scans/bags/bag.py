"""What every container offers, and what those that are cut into chunks share."""

import abc
import heapq
import io
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from mpo_jax.errors import InputError
from mpo_jax.extras import require
from mpo_jax.scans import limits
from mpo_jax.scans.recording import EARLIEST, LATEST

Bytes = bytes | memoryview
Read = Callable[[int, int], Bytes]  # Takes an offset and a size.
Entry = tuple[int, int, Callable[[], Bytes]]  # A message's time, channel and loader.
_CODECS = {b"\x28\xb5\x2f\xfd": "zstandard", b"\x04\x22\x4d\x18": "lz4.frame", b"BZh": "bz2"}


class Message(NamedTuple):
    """A message whose bytes are fetched and unpacked only if `load` is called."""

    stamp: int  # Nanoseconds on the recorder's clock.
    topic: str
    encoding: str  # "ros1" or "cdr".
    load: Callable[[], Bytes]


class Bag(abc.ABC):
    """An open recording. Its file closes once neither it nor one of its messages is in use.

    Attributes:
      types: The type of each topic that may have messages, as `package/msg/Name`.
      first: The time of the first message on any topic, in nanoseconds.
      last: The time of the last.
    """

    types: dict[str, str]
    first: int
    last: int

    @abc.abstractmethod
    def counts(self) -> dict[str, int]:
        """How many messages each topic has."""

    @abc.abstractmethod
    def messages(
        self, topics: Collection[str], start: int = EARLIEST, end: int = LATEST
    ) -> Iterator[Message]:
        """Streams the messages of these topics with start <= time < end, in the order of time."""


class Chunk(NamedTuple):
    """A run of records in a file, and the times of its first and last message."""

    first: int
    last: int
    position: int
    channels: bytes | None = None  # Which channels it holds, as the file's index stores that.
    end: int | None = None  # Where it ends, if its records lie bare in the file.


class ChunkedBag(Bag):
    """A ROS 1 bag or an MCAP file. Only the list of chunks stays in memory, not of messages."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb")
        weakref.finalize(self, self._file.close)
        self._size = limits.bytes_left(self._file)
        self._chunks: list[Chunk] = []
        self._channels: dict[int, tuple[str, str, str]] = {}  # Topic, type and encoding.
        self._counts: dict[int, int] = {}
        self._open()
        self._chunks.sort(key=lambda chunk: chunk.first)
        self.first = self._chunks[0].first if self._chunks else 0
        self.last = max((chunk.last for chunk in self._chunks), default=0)
        self.types = {
            topic: kind if kind.count("/") != 1 else kind.replace("/", "/msg/")
            for key, (topic, kind, _) in self._channels.items()
            if self._counts.get(key)
        }

    @abc.abstractmethod
    def _open(self) -> None:
        """Finds the chunks, the channels and their counts."""

    @abc.abstractmethod
    def _indexed_entries(self, chunk: Chunk, channels: set[int]) -> Iterable[Entry]:
        """A chunk's messages on these channels, from the lists that follow it."""

    @abc.abstractmethod
    def _unindexed_entries(self, chunk: Chunk, channels: set[int]) -> Iterable[Entry]:
        """The same, from the chunk's own records."""

    def counts(self) -> dict[str, int]:
        counts = dict.fromkeys(self.types, 0)
        for key, (topic, _, _) in self._channels.items():
            if topic in counts:
                counts[topic] += self._counts.get(key, 0)
        return counts

    def messages(
        self, topics: Collection[str], start: int = EARLIEST, end: int = LATEST
    ) -> Iterator[Message]:
        channels = {key for key, (topic, _, _) in self._channels.items() if topic in topics}
        waiting: list[tuple[int, int, int, Message]] = []  # Chunks may overlap in time.
        for chunk in self._chunks if channels else ():
            if chunk.last < start or chunk.first >= end:
                continue
            while waiting and waiting[0][0] <= chunk.first:
                yield heapq.heappop(waiting)[-1]
            entries = self._indexed_entries if chunk.channels else self._unindexed_entries
            for i, (stamp, key, load) in enumerate(entries(chunk, channels)):
                if start <= stamp < end:
                    topic, _, encoding = self._channels[key]
                    message = Message(stamp, topic, encoding, load)
                    heapq.heappush(waiting, (stamp, chunk.position, i, message))
        while waiting:
            yield heapq.heappop(waiting)[-1]

    def _read(self, offset: int, size: int) -> bytes:
        if not 0 <= size <= min(self._size - offset, limits.MAX_BYTES):
            raise InputError("truncated: a record runs past the end of the file")
        self._file.seek(offset)
        return self._file.read(size)

    def _note(self, stamp: int, channel: int, position: int, end: int | None = None) -> None:
        """Adds a message to the index of a file that has none.

        Args:
          stamp: Its time.
          channel: Its channel.
          position: Where its chunk begins, or the message itself if it lies in no chunk.
          end: Where it ends, if it lies in no chunk.
        """
        self._counts[channel] = self._counts.get(channel, 0) + 1
        chunk = Chunk(stamp, stamp, position, None, end)
        if self._chunks:
            before = self._chunks[-1]
            adjoins = end and before.end == position and end - before.position < 1 << 20
            if adjoins or before.position == position:
                times = min(before.first, stamp), max(before.last, stamp)
                chunk = Chunk(*times, self._chunks.pop().position, None, end)
        self._chunks.append(chunk)


def unpack(data: Bytes) -> Bytes:
    """A chunk or message as it was before compression, if any. The libraries set no limit."""
    for magic, module in _CODECS.items():
        if data[: len(magic)] == magic:
            return b"".join(limits.unpacked_pieces(io.BytesIO(data), require(module, "ros").open))
    return data


def lazy_reader(load: Callable[[], Bytes]) -> Read:
    """Reads from what `load` returns, which is called once, when first needed."""
    loaded: list[memoryview] = []

    def read(offset: int, size: int) -> Bytes:
        if not loaded:
            loaded.append(memoryview(load()))
        if offset + size > len(loaded[0]):
            raise InputError("truncated: a record runs past the end of its chunk")
        return loaded[0][offset : offset + size]

    return read
