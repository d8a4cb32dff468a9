"""The UDP datagrams of a pcap or pcapng capture.

dpkt's readers take every packet of a pcapng file for one of its first interface. They also drop
its length on the wire, which tells a packet that was cut short from one with a wrong IP length.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from mpo_jax.errors import InputError
from mpo_jax.scans.recording import NANOSECONDS

# Bytes before the IP header, by link type: loopback, Ethernet, raw IP, and Linux's "any" device.
_LINK_HEADERS = {0: 4, 108: 4, 1: 14, 12: 0, 101: 0, 228: 0, 113: 16, 276: 20}
_VLAN_TAGS = (b"\x81\x00", b"\x88\xa8")
_IPV4 = struct.Struct("!BxHHHxBxx4s4x")
_UDP = 17
_MORE_FRAGMENTS = 0x2000
_MAX_UNFINISHED = 64
_MAX_RECORD = 16 << 20
_TICKS = {0xA1B2C3D4: 1000, 0xA1B23C4D: 1}  # Nanoseconds in a pcap file's unit, by its magic.
_SECTION, _INTERFACE, _PACKET = b"\n\r\r\n", 1, 6  # Blocks of pcapng.
_RESOLUTION, _OFFSET = 9, 14  # Options of an interface.

# Nanoseconds on the recorder's clock, the link type, the bytes, and their number on the wire.
Frame = tuple[int, int, bytes, int]


class Datagram(NamedTuple):
    stamp: int  # Nanoseconds on the recorder's clock.
    sender: str  # "address:port", the port being the one that it was sent to.
    payload: bytes


def read_frames(path: Path) -> Iterator[Frame]:
    """Streams everything that was captured."""
    with path.open("rb", buffering=1 << 16) as file:
        is_pcapng = file.read(4) == _SECTION
        file.seek(0)
        yield from _pcapng_frames(file) if is_pcapng else _pcap_frames(file)


def read_datagrams(path: Path) -> Iterator[Datagram]:
    """Streams whole IPv4 datagrams; those that were sent in fragments are joined."""
    unfinished: dict[tuple[bytes, int], dict[int, tuple[bytes, bool]]] = {}
    links = set()
    for stamp, link, frame, sent in read_frames(path):
        links.add(link)
        if (start := _ip_start(link, frame)) is None:
            continue
        version, length, identity, fragment, protocol, address = _IPV4.unpack_from(frame, start)
        if version >> 4 != 4 or protocol != _UDP:
            continue
        # The IP length alone does not show it: Velodyne's position packets overstate theirs.
        if len(frame) < min(sent, start + length):
            raise InputError("its packets were cut short in capture; record with tcpdump -s 0")
        data: bytes | None = frame[start + (version & 15) * 4 : start + length]
        offset, more = (fragment & 0x1FFF) * 8, bool(fragment & _MORE_FRAGMENTS)
        if data and (offset or more):
            fragments = unfinished.setdefault((address, identity), {})
            fragments[offset] = (data, more)
            if data := _joined(fragments):
                del unfinished[address, identity]
            elif len(unfinished) > _MAX_UNFINISHED:  # A fragment was lost.
                del unfinished[next(iter(unfinished))]
        if data:
            sender = "{}.{}.{}.{}:{}".format(*address, int.from_bytes(data[2:4]))
            yield Datagram(stamp, sender, data[8:])
    if links and links.isdisjoint(_LINK_HEADERS):
        raise InputError(f"link type {min(links)} is not read; capture on the Ethernet interface")


def _ip_start(link: int, frame: bytes) -> int | None:
    if (start := _LINK_HEADERS.get(link)) is None:
        return None
    while link == 1 and frame[start - 2 : start] in _VLAN_TAGS:
        start += 4
    is_ip = link != 1 or frame[start - 2 : start] == b"\x08\x00"
    return start if is_ip and len(frame) >= start + _IPV4.size else None


def _read(file: IO[bytes], size: int) -> bytes:
    if not 0 <= size <= _MAX_RECORD or len(data := file.read(size)) < size:
        raise InputError(
            "truncated: a record runs past the end of the file; "
            "the sweeps before it are whole, and pcapfix mends the file"
        )
    return data


def _pcap_frames(file: IO[bytes]) -> Iterator[Frame]:
    header = file.read(24).ljust(24)
    order = "<" if int.from_bytes(header[:4], "little") in _TICKS else ">"
    magic, link = struct.unpack(f"{order}I16xI", header)
    if magic not in _TICKS:
        raise InputError("another format: it begins like neither a pcap nor a pcapng file")
    record, tick = struct.Struct(f"{order}4I"), _TICKS[magic]
    while head := file.read(16):
        if len(head) < 16:
            _read(file, 16)
        seconds, ticks, size, sent = record.unpack(head)
        yield seconds * NANOSECONDS + ticks * tick, link & 0xFFFF, _read(file, size), sent


def _pcapng_frames(file: IO[bytes]) -> Iterator[Frame]:
    order = "<"
    interfaces: list[tuple[int, int, int]] = []
    while head := file.read(12):
        head += _read(file, 12 - len(head))
        if head.startswith(_SECTION):
            order, interfaces = "<" if head[8] == 0x4D else ">", []
        kind, size, number = struct.unpack(f"{order}3I", head)
        body = _read(file, size - 12)
        if kind == _INTERFACE:
            interfaces.append(_interface(head[8:] + body[:-4], order))
        elif kind == _PACKET:
            link, per_second, offset = interfaces[number]
            high, low, size, sent = struct.unpack_from(f"{order}4I", body)
            stamp = (high << 32 | low) * NANOSECONDS // per_second + offset
            yield stamp, link, body[16 : 16 + size], sent


def _interface(body: bytes, order: str) -> tuple[int, int, int]:
    """An interface's link type, its clock's ticks in a second, and that clock's zero."""
    per_second, offset, position = 1_000_000, 0, 8
    while position < len(body):
        code, size = struct.unpack_from(f"{order}HH", body, position)
        if code == _RESOLUTION:
            power = body[position + 4]
            per_second = 2 ** (power & 0x7F) if power & 0x80 else 10**power
        elif code == _OFFSET:
            offset = struct.unpack_from(f"{order}q", body, position + 4)[0] * NANOSECONDS
        position += 4 + (size + 3) // 4 * 4
    return struct.unpack_from(f"{order}H", body)[0], per_second, offset


def _joined(fragments: dict[int, tuple[bytes, bool]]) -> bytes | None:
    """The datagram, once every fragment is there."""
    data, more = b"", True
    while more and len(data) in fragments:
        part, more = fragments[len(data)]
        data += part
    return None if more else data
