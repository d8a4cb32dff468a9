"""Ouster lidar packets, through ouster-sdk."""

import collections
import dataclasses
import json
import struct
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.extras import require
from mpo_jax.scans.files import ouster_metadata
from mpo_jax.scans.limits import check_points
from mpo_jax.scans.points import scan_from_columns
from mpo_jax.scans.scan import Scan

_FIRST_FIRMWARE_KEYS = (
    "beam_altitude_angles",
    "beam_azimuth_angles",
    "lidar_mode",
    "lidar_to_sensor_transform",
)
_FIRST_FIRMWARE_BYTES = 12_608  # 16 columns of 64 rows, whatever the number of beams.
_ENCODER_TICKS = 90_112


class Metadata(NamedTuple):
    name: str  # Its file or topic.
    text: str


def metadata_beside(recording: Path) -> list[Metadata]:
    """That in the files which are named like a recording."""
    return [Metadata(str(file), file.read_text("utf-8-sig")) for file in ouster_metadata(recording)]


def may_accept(payload: bytes) -> bool:
    """Whether a datagram is as large as the lidar packets of some Ouster."""
    return len(payload) >= 1280 and len(payload) % 64 == 0


class Ouster:
    """Cuts the packets of the sensor that `metadata` describes into frames, and decodes them."""

    overlaps = False

    def __init__(self, metadata: Metadata, packet: bytes) -> None:
        self._core = core = require("ouster.sdk.core", "ouster")
        self.name = metadata.name
        try:
            self._info = core.SensorInfo(_completed(metadata.text, packet))
        except (RuntimeError, ValueError) as error:
            raise InputError(
                f"{self.name} is not valid Ouster metadata ({error!s:.160})"
            ) from error
        check_points(self._info.h * self._info.w)
        self._format = core.PacketFormat(self._info)
        self._to_xyz = core.XYZLut(self._info)
        self._frame: int | None = None
        version = self._info.get_version()
        is_legacy = self._info.format.udp_profile_lidar == core.UDPProfileLidar.LEGACY
        self._is_calibrated = not is_legacy or (version.major, version.minor) >= (2, 1)
        self.is_shared = False  # Whether its metadata fits another sender just as well.

    def accepts(self, payload: bytes) -> bool:
        """Whether a datagram is one of this kind of sensor's lidar packets."""
        return len(payload) == self._format.lidar_packet_size

    def fit(self, sender: str, packet: bytes) -> int:
        """The higher, the surer that this sensor sent a packet that it accepts."""
        serial = self._format.prod_sn(np.frombuffer(packet, np.uint8))
        if serial and self._info.sn:
            return 2 if serial == self._info.sn else -1
        return int(sender.endswith(f":{self._info.config.udp_port_lidar}"))

    def starts_sweep(self, packet: bytes) -> bool:
        frame = self._format.frame_id(np.frombuffer(packet, np.uint8))
        if self._frame is not None and self._frame - frame in (0, 1):  # 1: a packet came late.
            return False
        self._frame = frame
        return True

    def decode(self, packets: list[bytes]) -> Scan:
        """The first returns with their reflectivity, a row for each beam, in the sensor frame."""
        info, layout, header = self._info, self._format, self._core.ColHeader
        ranges, reflectivity = np.zeros((2, info.h, info.w), np.uint32)
        buffers = [np.frombuffer(packet, np.uint8) for packet in packets]
        if self.fit("", packets[0]) < 0:
            serial = layout.prod_sn(buffers[0])
            raise InputError(f"comes from sensor {serial}, but {self.name} describes {info.sn}")
        frame = layout.frame_id(buffers[0])
        for buffer in buffers:
            if layout.frame_id(buffer) == frame:
                valid = layout.packet_header(header.STATUS, buffer) & 1 == 1
                columns = layout.packet_header(header.MEASUREMENT_ID, buffer)[valid]
                ranges[:, columns] = layout.packet_field("RANGE", buffer)[:, valid]
                reflectivity[:, columns] = self._reflectivity(buffer)[:, valid]
        # The beams of one firing point different ways; destaggering lines up each column.
        xyz = self._core.destagger(info, self._to_xyz(ranges))
        reflectivity = self._core.destagger(info, reflectivity)
        scan = scan_from_columns([*np.moveaxis(xyz, -1, 0), reflectivity], "")
        limits = (0.0, 255.0) if self._is_calibrated else None
        return dataclasses.replace(scan, intensity_limits=limits)

    def _reflectivity(self, buffer: np.ndarray) -> np.ndarray:
        if self._is_calibrated:
            return self._format.packet_field("REFLECTIVITY", buffer)
        # Before firmware 2.1 it has 16 bits, of which the SDK keeps the lower 8. A column is a
        # header of 16 bytes, pixels of 12 with the reflectivity at 4, and a status of 4.
        rows = self._info.h
        shape = (rows, self._format.columns_per_packet)
        return np.ndarray(shape, "<u2", buffer, 20, (12, 12 * rows + 20))


def match(
    described: Sequence[Metadata], samples: Iterable[tuple[str, bytes]]
) -> dict[str, list[Ouster]]:
    """The senders that some metadata fits, each with the sensors that fit it best.

    Args:
      described: The metadata of one sensor or of several.
      samples: Pairs of a sender and one of its packets.
    """
    fits = [
        (sensor.fit(sender, packet), sender, sensor)
        for sender, packet in samples
        if may_accept(packet)
        for metadata in described
        if (sensor := Ouster(metadata, packet)).accepts(packet)
    ]
    matched: dict[str, list[Ouster]] = collections.defaultdict(list)
    for fit, sender, sensor in fits:
        rivals = [(other, to) for other, to, each in fits if each.name == sensor.name]
        if fit == max(other for other, to, _ in fits if to == sender):
            sensor.is_shared = any(other >= max(fit, 0) and to != sender for other, to in rivals)
            matched[sender].append(sensor)
    return matched


def only(sensors: list[Ouster], sender: str) -> Ouster:
    """The sensor among a sender's matches. Another unit's beam angles would bend every sweep."""
    if len(sensors) > 1 or sensors[0].is_shared:
        raise InputError(
            f"nothing shows that {sensors[0].name} describes the sensor at {sender} and not "
            "another; keep one sensor's packets and metadata, or give each its udp_port_lidar"
        )
    return sensors[0]


def _completed(text: str, packet: bytes) -> str:
    """Metadata as the SDK wants it. Firmware 1.x gave no data format, and often no mode."""
    about = json.loads(text)
    if not isinstance(about, dict) or {"data_format", "lidar_data_format"} & about.keys():
        return text
    for part in [value for value in about.values() if isinstance(value, dict)]:
        about |= part
    if len(about.get("beam_altitude_angles", ())) != 64:
        return text
    # The product's name is left out: an OS1-16 lists 64 beams too.
    kept = {key: about[key] for key in _FIRST_FIRMWARE_KEYS if about.get(key)}
    if "lidar_mode" not in kept:
        kept["lidar_mode"] = f"{_columns(packet)}x10"
    if about.get("prod_line", "").startswith(("OS-0-64", "OS-1-64", "OS-2-64")):
        kept["prod_line"] = about["prod_line"]
    return json.dumps(kept)


def _columns(packet: bytes) -> int:
    """The columns of a frame, from the number and the encoder's count of a packet's last one."""
    if len(packet) != _FIRST_FIRMWARE_BYTES:
        return 1024  # It is another sensor's packet, which no mode will fit.
    number, ticks = struct.unpack_from("<8xH2xI", packet, len(packet) // 16 * 15)
    if not ticks:
        raise ValueError("it lacks lidar_mode")
    return min((512, 1024, 2048), key=lambda n: abs(n - _ENCODER_TICKS * number / ticks))
