"""Ouster lidar packets, through ouster-sdk."""

from pathlib import Path

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.extras import require
from mpo_jax.scans.limits import check_points
from mpo_jax.scans.points import scan_from_columns
from mpo_jax.scans.scan import Scan


def is_metadata(file: Path) -> bool:
    """Whether a JSON file describes an Ouster sensor."""
    return b'"beam_altitude_angles"' in file.read_bytes()


class Ouster:
    """Cuts the packets of the sensor that `metadata` describes into frames, and decodes them."""

    overlaps = False

    def __init__(self, metadata: Path) -> None:
        self._core = core = require("ouster.sdk.core", "ouster")
        self._metadata = metadata
        try:
            self._info = core.SensorInfo(metadata.read_text("utf-8-sig"))
        except (RuntimeError, ValueError) as error:
            raise InputError(f"{metadata} is not valid Ouster metadata ({error!s:.160})") from error
        check_points(self._info.h * self._info.w)
        self._format = core.PacketFormat(self._info)
        self._to_xyz = core.XYZLut(self._info)
        self._frame: int | None = None

    def accepts(self, payload: bytes) -> bool:
        """Whether a datagram is one of this kind of sensor's lidar packets."""
        return len(payload) == self._format.lidar_packet_size

    def starts_sweep(self, packet: bytes) -> bool:
        frame = self._format.frame_id(np.frombuffer(packet, np.uint8))
        if self._frame is not None and self._frame - frame in (0, 1):  # 1: a packet came late.
            return False
        self._frame = frame
        return True

    def decode(self, packets: list[bytes]) -> Scan:
        """The first returns with their calibrated reflectivity, a row for each beam."""
        info, layout, header = self._info, self._format, self._core.ColHeader
        images = {name: np.zeros((info.h, info.w), np.uint32) for name in ("RANGE", "REFLECTIVITY")}
        buffers = [np.frombuffer(packet, np.uint8) for packet in packets]
        serial = layout.prod_sn(buffers[0])
        if serial and info.sn and serial != info.sn:
            raise InputError(
                f"comes from sensor {serial}, but {self._metadata} describes {info.sn}"
            )
        frame = layout.frame_id(buffers[0])
        for buffer in buffers:
            if layout.frame_id(buffer) == frame:
                columns = layout.packet_header(header.MEASUREMENT_ID, buffer)
                valid = layout.packet_header(header.STATUS, buffer) & 1 == 1
                for name, image in images.items():
                    image[:, columns[valid]] = layout.packet_field(name, buffer)[:, valid]
        # The beams of one firing point different ways; destaggering lines up each column.
        xyz = self._core.destagger(info, self._to_xyz(images["RANGE"]))
        reflectivity = self._core.destagger(info, images["REFLECTIVITY"])
        return scan_from_columns([*np.moveaxis(xyz, -1, 0), reflectivity], "")
