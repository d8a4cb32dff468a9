"""Velodyne data packets, through velodyne-decoder."""

import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.extras import require
from mpo_jax.scans.files import velodyne_calibration
from mpo_jax.scans.points import scan_from_columns
from mpo_jax.scans.scan import Scan

# A packet is 12 blocks of 100 bytes (bank, azimuth, 32 returns), a time, and two factory bytes.
PACKET_BYTES = 1206
_BANKS = (b"\xff\xee", b"\xff\xdd", b"\xff\xcc", b"\xff\xbb")
_TURN = 36_000  # Hundredths of a degree.
_LATE = 1000  # A step back of less than this is a packet that came late, not nearly a turn.
_RETURN_MODES = (0x37, 0x38, 0x39)
_HDL32E_MICROSECONDS = 553
_HDL32E_FACTORY_BYTES = b"\x37\x21"
_PROBED_PACKETS = 64
_STATUS_PACKETS = 20_000  # An HDL-64E spells out its calibration, a byte a packet, every 4,160.


def accepts(payload: bytes) -> bool:
    """Whether a datagram is a Velodyne's data packet."""
    return len(payload) == PACKET_BYTES and payload.startswith(_BANKS)


class Velodyne:
    """Cuts one sensor's packets into turns and decodes them. The model is read from `packets`."""

    overlaps = True  # A turn is no whole number of packets, and must be left without a gap.

    def __init__(self, capture: Path, packets: Iterator[bytes]) -> None:
        self._library = library = require("velodyne_decoder", "velodyne")
        first = list(itertools.islice(packets, _PROBED_PACKETS))
        file = velodyne_calibration(capture)
        calibration = library.Calibration.read(str(file)) if file else None
        banks = {packet[i : i + 2] for packet in first for i in range(0, 1200, 100)}
        model, self._factory_bytes = None, b""
        if _BANKS[1] in banks and _BANKS[2] not in banks:
            is_s3 = any(packet[-2] == ord("W") for packet in first)
            model = library.Model.HDL64E_S3 if is_s3 else library.Model.HDL64E_S2
            calibration = calibration or _sent_calibration(capture, itertools.chain(first, packets))
        elif _is_early_hdl32e(first):
            self._factory_bytes = _HDL32E_FACTORY_BYTES
        config = library.Config(model=model, calibration=calibration, max_range=1000)
        self._decoder = library.ScanDecoder(config)
        self._azimuth: int | None = None
        self._turned = 0

    def starts_sweep(self, packet: bytes) -> bool:
        azimuth = int.from_bytes(packet[2:4], "little")
        step = 0 if self._azimuth is None else (azimuth - self._azimuth) % _TURN
        if step > _TURN - _LATE:
            return False
        self._azimuth = azimuth
        turns, self._turned = divmod(self._turned + step, _TURN)
        return turns > 0

    def decode(self, packets: list[bytes]) -> Scan:
        library = self._library
        if self._factory_bytes:
            packets = [packet[:-2] + self._factory_bytes for packet in packets]
        packets = packets and _strongest_returns(packets)
        vector = library.PacketVector([library.VelodynePacket(0.0, packet) for packet in packets])
        _, points = self._decoder.decode(vector)
        scan = scan_from_columns(list(points.T[:4]), "")
        return dataclasses.replace(scan, intensity_limits=(0.0, 255.0))


def _strongest_returns(packets: list[bytes]) -> list[bytes]:
    """Dual returns become the strongest alone, which is what a single-return sensor reports.

    Two blocks with the same bank and azimuth hold the last return and the strongest, or the second
    strongest where the last is the strongest. So the intensities decide. Both blocks get the
    winner, and the decoder gives equal returns once.
    """
    apart = next((n for n in (1, 2) if packets[0][:4] == packets[0][100 * n : 100 * n + 4]), 0)
    if not apart:
        return packets
    data = np.frombuffer(bytearray().join(packets), np.uint8).reshape(-1, PACKET_BYTES)
    shape = (len(data), 6 // apart, 2, apart, 32)
    strides = (PACKET_BYTES, 200 * apart, 100 * apart, 100, 3)
    distance, intensity = (
        np.ndarray(shape, kind, data, offset, strides) for kind, offset in (("<u2", 4), ("u1", 6))
    )
    is_brighter = (intensity[:, :, 0] > intensity[:, :, 1]) & (distance[:, :, 0] > 0)
    last_wins = is_brighter | (distance[:, :, 1] == 0)
    for field in (distance, intensity):
        field[:] = np.where(last_wins, field[:, :, 0], field[:, :, 1])[:, :, None]
    return [packet.tobytes() for packet in data]


def _is_early_hdl32e(packets: list[bytes]) -> bool:
    """Early firmware does not name the model, but no other sends packets at this rate."""
    times = [int.from_bytes(packet[1200:1204], "little") for packet in packets]
    if len({packet[-2:] for packet in packets}) == 1 and packets[0][-2] in _RETURN_MODES:
        return False
    return len(times) > 1 and abs(float(np.median(np.diff(times))) - _HDL32E_MICROSECONDS) < 3


def _sent_calibration(capture: Path, packets: Iterator[bytes]) -> Any:
    """Each HDL-64E has beam angles of its own, so no default will do."""
    library, yaml = require("velodyne_decoder", "velodyne"), require("yaml", "velodyne")
    try:
        status = library.hdl64e.read_status_info(itertools.islice(packets, _STATUS_PACKETS))
        if [laser["Laser ID"] for laser in status["Calibration"]] != list(range(64)):
            raise ValueError("it is blank")
    except ValueError as error:
        raise InputError(
            f"its HDL-64E packets hold no calibration ({error}); "
            f"put the unit's own beside it, as {capture.with_suffix('.yaml').name}"
        ) from error
    return library.Calibration.from_string(
        yaml.dump(library.hdl64e.status_info_to_calib_dict(status))
    )
