"""The UDP datagrams of a pcap or pcapng capture."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mpo_jax.errors import InputError
from mpo_jax.extras import require
from mpo_jax.scans.limits import StrictFile

# Bytes before the IP header, by link type: loopback, Ethernet, raw IP, and Linux's "any" device.
_LINK_HEADERS = {0: 4, 108: 4, 1: 14, 12: 0, 101: 0, 228: 0, 113: 16, 276: 20}
_VLAN_TAGS = (b"\x81\x00", b"\x88\xa8")
_IPV4 = struct.Struct("!BxHHHxBxx4s4x")
_UDP = 17
_MORE_FRAGMENTS = 0x2000
_MAX_UNFINISHED = 64


class Datagram(NamedTuple):
    stamp: int  # Nanoseconds on the recorder's clock.
    sender: str  # "address:port", the port being the one that it was sent to.
    payload: bytes


def read_datagrams(path: Path, extra: str) -> Iterator[Datagram]:
    """Streams whole IPv4 datagrams; those that were sent in fragments are joined."""
    unfinished: dict[tuple[bytes, int], dict[int, tuple[bytes, bool]]] = {}
    for stamp, packet in _ip_packets(path, extra):
        version, length, identity, fragment, protocol, address = _IPV4.unpack_from(packet)
        if version >> 4 != 4 or protocol != _UDP:
            continue
        if length > len(packet):
            raise InputError("its packets were cut short in capture; record with tcpdump -s 0")
        data: bytes | None = packet[(version & 15) * 4 : length]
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


def _ip_packets(path: Path, extra: str) -> Iterator[tuple[int, bytes]]:
    dpkt = require("dpkt", extra)
    with StrictFile(path, "the sweeps before it are whole, and pcapfix mends the file") as file:
        capture = dpkt.pcap.UniversalReader(file)
        link = capture.datalink()
        if link not in _LINK_HEADERS:
            raise InputError(f"link type {link} is not read; capture on the Ethernet interface")
        for seconds, frame in capture:
            start = _LINK_HEADERS[link]
            while link == 1 and frame[start - 2 : start] in _VLAN_TAGS:
                start += 4
            is_ip = link != 1 or frame[start - 2 : start] == b"\x08\x00"
            if is_ip and len(frame) >= start + _IPV4.size:
                yield round(seconds * 1_000_000) * 1000, frame[start:]


def _joined(fragments: dict[int, tuple[bytes, bool]]) -> bytes | None:
    """The datagram, once every fragment is there."""
    data, more = b"", True
    while more and len(data) in fragments:
        part, more = fragments[len(data)]
        data += part
    return None if more else data
