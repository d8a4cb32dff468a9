import json
import struct
import subprocess
import sys

import numpy as np
import pytest

from mpo_jax.errors import InputError
from mpo_jax.scans.files import companions
from mpo_jax.scans.read import read_scan, read_scans, summarize

dpkt = pytest.importorskip("dpkt")
START = 1_700_000_000.0
LINKS = {
    "ethernet": (1, bytes(12) + b"\x08\x00"),
    "vlan": (1, bytes(12) + b"\x81\x00\x00\x05\x08\x00"),
    "any": (113, bytes(14) + b"\x08\x00"),
}


def capture(path, datagrams, link="ethernet", mtu=10**5):
    """Writes (seconds, last byte of the sender's address, payload) as UDP."""
    link_type, link_header = LINKS[link]
    module = dpkt.pcapng if path.suffix == ".pcapng" else dpkt.pcap
    with path.open("wb") as file:
        writer = module.Writer(file, snaplen=65535, linktype=link_type)
        for identity, (seconds, host, payload) in enumerate(datagrams):
            udp = struct.pack("!4H", 2368, 2368, 8 + len(payload), 0) + payload
            for offset in reversed(range(0, len(udp), mtu)):
                part = udp[offset : offset + mtu]
                flags = offset // 8 | 0x2000 * (offset + mtu < len(udp))
                ip = struct.pack(
                    "!BxHHHxBxx4B4x", 0x45, 20 + len(part), identity, flags, 17, 10, 0, 0, host
                )
                writer.writepkt(link_header + ip + part, START + seconds)
    return path


def hdl32e(turns, host=1, metres=10, dual=False, factory=None):
    """Packets of 2.4 degrees. Every beam ends at `metres`, and its last return twice as far."""
    pytest.importorskip("velodyne_decoder")
    per_turn = 300 if dual else 150
    for i in range(int(turns * per_turn)):
        blocks = b""
        for block in range(12):
            firing = (i * 12 + block) // (2 if dual else 1)
            last = dual and block % 2 == 0
            beams = struct.pack("<HB", metres * (1000 if last else 500), 40 if last else 90) * 32
            blocks += b"\xff\xee" + struct.pack("<H", (9000 + firing * 20) % 36000) + beams
        tail = factory(i) if factory else b"\x39\x21" if dual else b"\x37\x21"
        yield i * 553e-6, host, blocks + struct.pack("<I", i * 553) + tail


@pytest.mark.parametrize(
    ("name", "link"), [("a.pcap", "vlan"), ("a.pcapng", "ethernet"), ("a.PCAP", "any")]
)
def test_velodyne_sweeps(tmp_path, name, link):
    path = capture(tmp_path / name, [(0, 1, bytes(512)), *hdl32e(2.5)], link)
    sweeps = list(read_scans(path))
    assert [len(sweep.xyz) // 384 for sweep in sweeps] == [151, 151, 75]
    assert [sweep.time - START for sweep in sweeps] == pytest.approx([0, 0.08295, 0.1659], abs=1e-5)
    x, y, z = sweeps[0].xyz[0]  # The lowest beam, 90 degrees to the right.
    assert (x, y, z) == pytest.approx((0, -8.601, -5.101), abs=0.05)
    assert set(sweeps[0].intensity) == {90}


def test_stretches_cut_the_same_sweeps(tmp_path):
    path = capture(tmp_path / "a.pcap", hdl32e(2.5))
    whole = [sweep.xyz.tobytes() for sweep in read_scans(path)]
    assert [sweep.xyz.tobytes() for sweep in read_scans(path, end=0.05)] == whole[:1]
    assert [sweep.xyz.tobytes() for sweep in read_scans(path, start=0.05)] == whole[1:]


@pytest.mark.parametrize(
    "mode", [{"dual": True}, {"factory": lambda i: bytes([b"HMSDNY"[i % 6], i % 60])}]
)
def test_dual_returns_and_early_firmware_give_the_usual_sweep(tmp_path, mode):
    scan = read_scan(capture(tmp_path / "a.pcap", hdl32e(1, **mode)))
    assert len(scan.xyz) == 150 * 384
    np.testing.assert_allclose(np.linalg.norm(scan.xyz, axis=1), 10, atol=0.05)


def test_two_sensors_are_never_mixed(tmp_path, assert_refused):
    path = capture(tmp_path / "a.pcap", sorted([*hdl32e(0.2), *hdl32e(0.2, host=2, metres=20)]))
    assert_refused(path, "several sensors.*10.0.0.1:2368, 10.0.0.2:2368")
    scan = read_scan(path, topic="10.0.0.2:2368")
    np.testing.assert_allclose(np.linalg.norm(scan.xyz, axis=1), 20, atol=0.05)


def test_an_hdl64e_needs_its_own_calibration(tmp_path, assert_refused):
    lower_banks = [
        (
            time,
            host,
            b"".join(p[i : i + 100] + b"\xff\xdd" + p[i + 2 : i + 100] for i in range(0, 1200, 200))
            + p[-6:],
        )
        for time, host, p in hdl32e(0.2, factory=lambda i: bytes([b"HMSDNYGTV1234567"[i % 16], 1]))
    ]
    path = capture(tmp_path / "a.pcap", lower_banks)
    assert_refused(path, "no calibration.*a.yaml")
    lasers = "".join(
        f"- {{laser_id: {i}, vert_correction: {-i / 200}, rot_correction: 0, dist_correction: 0,"
        " dist_correction_x: 0, dist_correction_y: 0, vert_offset_correction: 0,"
        " horiz_offset_correction: 0, focal_distance: 0, focal_slope: 0}\n"
        for i in range(64)
    )
    (tmp_path / "a.yaml").write_text(
        f"num_lasers: 64\ndistance_resolution: 0.002\nlasers:\n{lasers}"
    )
    assert companions(path) == [tmp_path / "a.yaml"]
    np.testing.assert_allclose(
        read_scan(path).xyz[:64, 2], 10 * np.sin(-np.arange(64) / 200), atol=1e-3
    )


@pytest.mark.parametrize("name", ["a.pcap", "a.pcapng"])
@pytest.mark.parametrize(("turns", "every"), [(2.5, 1), (2.3, 6), (8.5, 1)])
def test_a_cut_capture_gives_its_whole_sweeps_first(tmp_path, write, name, turns, every):
    whole = capture(tmp_path / name, list(hdl32e(turns))[::every]).read_bytes()
    sweeps = read_scans(write(name, whole[:-100]))
    for _ in range(int(turns)):
        assert len(next(sweeps).xyz) == (150 // every + 1) * 384
    with pytest.raises(InputError, match="truncated"):
        next(sweeps)


def test_damaged_and_foreign_captures_are_refused(tmp_path, write, assert_refused):
    for name in ("a.pcap", "a.pcapng"):
        whole = capture(tmp_path / name, hdl32e(0.2)).read_bytes()
        assert_refused(write(name, whole[:-100]), "truncated")
    assert_refused(write("a.pcap", "not a capture at all, only some words"), "another format")
    assert_refused(capture(tmp_path / "b.pcap", [(0, 1, bytes(6464))]), "Ouster.*b.json")


@pytest.mark.parametrize("mtu", [10**5, 1480])
def test_ouster_frames_whole_or_in_fragments(tmp_path, write, assert_refused, mtu):
    core = pytest.importorskip("ouster.sdk.core")
    about = {  # As the first firmware wrote it.
        "lidar_mode": "512x10",
        "prod_line": "OS-1-64",
        "beam_altitude_angles": np.linspace(16.6, -16.6, 64).tolist(),
        "beam_azimuth_angles": [3.16, 1.05, -1.05, -3.16] * 16,
    }
    metadata = write("a.json", json.dumps(about))
    info = core.SensorInfo(metadata.read_text())
    datagrams = []
    for number in (65535, 0):  # The counter wraps.
        frame = core.LidarFrame(info)
        frame.frame_id = number
        frame.field("RANGE")[1:] = 20_000
        frame.field("REFLECTIVITY")[:] = 77
        frame.measurement_id[:], frame.status[:], frame.packet_timestamp[:] = np.arange(512), 1, 1
        for packet in core.frame_to_packets(frame, core.PacketFormat(info), info.init_id, info.sn):
            datagrams.append((len(datagrams) / 320, 1, packet.buf.tobytes()))
    path = capture(tmp_path / "a.pcap", datagrams[:48], mtu=mtu)
    whole, half = read_scans(path)
    assert (len(whole.xyz), len(half.xyz), whole.grid.shape) == (63 * 512, 63 * 256, (64, 512))
    np.testing.assert_allclose(np.linalg.norm(whole.xyz, axis=1), 20, atol=0.05)
    column = whole.xyz[whole.grid.cells % 512 == 100]
    assert np.ptp(np.degrees(np.arctan2(column[:, 1], column[:, 0]))) < 1
    assert set(whole.intensity) == {77}
    assert companions(path) == [metadata]
    assert_refused(capture(path, [(0, 1, bytes(100))]), "no packets of the size")


def test_a_captures_summary_clock_and_stride(tmp_path, assert_refused):
    path = capture(tmp_path / "a.pcap", [(-1, 9, bytes(512)), *hdl32e(2.5)])
    summary = summarize(path)
    assert [(t.name, t.type, t.count) for t in summary.topics] == [
        ("10.0.0.1:2368", "Velodyne packets", 375),
        ("10.0.0.9:2368", "UDP packets", 1),
    ]
    assert summary.last - summary.first == pytest.approx(1 + 374 * 553e-6, abs=1e-5)
    elapsed = [sweep.elapsed for sweep in read_scans(path, end=2, stride=2)]
    assert elapsed == pytest.approx([1, 1.1659], abs=1e-5)
    assert_refused(path, "beyond the end.*lasts 1.2 s", start=1.5)
    assert_refused(path, "beyond the end", end=4)
    assert_refused(path, "no sensor at 10.0.0.9:2368", topic="10.0.0.9:2368")


def test_of_dual_returns_the_last_may_be_the_strongest(tmp_path):
    second, last = struct.pack("<HB", 5000, 90) * 32, struct.pack("<HB", 10_000, 40) * 32
    packets = [
        (time, host, packet.replace(last, last.replace(b"\x28", b"\xc8")))
        for time, host, packet in hdl32e(1, dual=True)
    ]
    assert second in packets[0][2]
    scan = read_scan(capture(tmp_path / "a.pcap", packets))
    assert (len(scan.xyz), set(scan.intensity)) == (150 * 384, {200})
    np.testing.assert_allclose(np.linalg.norm(scan.xyz, axis=1), 20, atol=0.05)


def test_each_interface_has_its_own_link_type_and_clock(tmp_path, write):
    def block(kind, body):
        size = struct.pack("<I", 12 + len(body) + -len(body) % 4)
        return struct.pack("<I", kind) + size + body + bytes(-len(body) % 4) + size

    data = block(0x0A0D0D0A, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1))
    data += block(1, struct.pack("<HxxI", 0, 0))
    data += block(1, struct.pack("<HxxIHHB3x", 1, 0, 9, 1, 9))  # Ethernet, in nanoseconds.
    with capture(tmp_path / "a.pcap", hdl32e(0.2)).open("rb") as file:
        for seconds, frame in dpkt.pcap.Reader(file):
            stamp = divmod(round(seconds * 1e9), 2**32)
            data += block(6, struct.pack("<5I", 1, *stamp, len(frame), len(frame)) + frame)
    scan = read_scan(write("a.pcapng", data))
    assert (len(scan.xyz), scan.time) == (30 * 384, START)


def test_a_wrong_ip_length_is_no_cut_packet(tmp_path, write, assert_refused):
    whole = capture(tmp_path / "a.pcap", [(0, 1, bytes(512)), *hdl32e(0.2)]).read_bytes()
    lying = whole[:56] + struct.pack("!H", 1234) + whole[58:]
    assert len(read_scan(write("a.pcap", lying)).xyz) == 30 * 384
    cut = lying[:36] + struct.pack("<I", 1248) + lying[40:]  # It was that long on the wire.
    assert_refused(write("a.pcap", cut), "cut short in capture")


def test_another_makers_packets_are_named(tmp_path, assert_refused):
    assert_refused(capture(tmp_path / "a.pcap", [(0, 1, b"\xee\xff" + bytes(1078))]), "Hesai")


def test_velodyne_packets_in_a_bag_give_the_captures_points(tmp_path, ros):
    packets = list(hdl32e(1))
    time = ros.header(0, "").stamp
    listed = [
        ros.new("velodyne_msgs/VelodynePacket", time, np.frombuffer(packet, np.uint8))
        for _, _, packet in packets
    ]
    halves = [
        ros.of(i / 20, "/packets", "velodyne_msgs/VelodyneScan", ros.header(0, "velodyne"), half)
        for i, half in enumerate((listed[:75], listed[75:]))
    ]
    (sweep,) = read_scans(ros.write(halves))
    expected = read_scan(capture(tmp_path / "a.pcap", packets))
    np.testing.assert_allclose(sweep.xyz, expected.xyz, atol=1e-3)


def test_a_command_that_reads_velodyne_packets_ends_without_leak_warnings(tmp_path):
    path = capture(tmp_path / "a.pcap", hdl32e(1))
    program = (
        "from mpo_jax import read_scan; from mpo_jax.cli import main; "
        "main.run = lambda words: print(len(read_scan(*words).xyz)); main.main()"
    )
    done = subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (f"{150 * 384}\n", "")


def legacy_packets(rows, metres, reflectivity, host=1):
    """One frame of 512 columns, laid out as Ouster's firmware 1.x and 2.0 manuals have it."""
    pytest.importorskip("ouster.sdk")
    pixels = b"".join(
        struct.pack("<IHHH2x", metres * 1000, reflectivity[row % len(reflectivity)], 900, 5)
        for row in range(rows)
    )
    columns = [struct.pack("<QHHI", 1, i, 7, i * 176) + pixels + b"\xff" * 4 for i in range(512)]
    return [(i / 5120, host, b"".join(columns[i : i + 16])) for i in range(0, 512, 16)]


def metadata(rows, firmware="v2.1.1", **more):
    shape = {"pixels_per_column": rows, "columns_per_packet": 16, "columns_per_frame": 512}
    return json.dumps(
        {
            "beam_altitude_angles": np.linspace(15, -15, rows).tolist(),
            "beam_azimuth_angles": [0] * rows,
            "lidar_mode": "512x10",
            "prod_line": f"OS-1-{rows}",
            "build_rev": firmware,
            "image_rev": f"ousteros-image-prod-aries-{firmware}",
            "data_format": shape | {"pixel_shift_by_row": [0] * rows, "column_window": [0, 511]},
        }
        | more
    )


def test_firmware_2_0_has_reflectivity_of_16_bits(tmp_path, write):
    write("a.json", metadata(16, "v2.0.0"))
    scan = read_scan(capture(tmp_path / "a.pcap", legacy_packets(16, 10, [2560, 255])))
    assert (set(scan.intensity), scan.intensity_limits) == ({2560, 255}, None)


@pytest.mark.parametrize("more", [{}, {"lidar_mode": "512x10", "prod_line": "OS-1-16-A1"}])
def test_firmware_1_metadata(tmp_path, write, more):
    beams = {"beam_altitude_angles": [10] * 64, "beam_azimuth_angles": [0] * 64}
    write("a.json", json.dumps(beams | more))
    scan = read_scan(capture(tmp_path / "a.pcap", legacy_packets(64, 10, [300])))
    assert (scan.grid.shape, len(scan.xyz), set(scan.intensity)) == ((64, 512), 64 * 512, {300})
    np.testing.assert_allclose(scan.xyz[:, 2], 10 * np.sin(np.radians(10)) + 0.036, atol=0.01)


def test_two_ousters_each_get_their_own_metadata(tmp_path, write, assert_refused):
    files = [write("a_0.json", metadata(16)), write("a_1.json", metadata(32))]
    packets = legacy_packets(16, 10, [9]) + legacy_packets(32, 30, [9], host=2)
    path = capture(tmp_path / "a.pcap", sorted(packets))
    assert companions(path) == files
    assert_refused(path, "several sensors.*10.0.0.1:2368, 10.0.0.2:2368")
    scan = read_scan(path, topic="10.0.0.2:2368")
    assert scan.grid.shape == (32, 512)
    np.testing.assert_allclose(np.linalg.norm(scan.xyz, axis=1), 30, atol=0.05)
    write("a_1.json", metadata(16))
    capture(path, sorted(legacy_packets(16, 10, [9]) + legacy_packets(16, 30, [9], host=2)))
    assert_refused(path, "nothing shows that .*a_0.json describes", topic="10.0.0.2:2368")


def test_an_ousters_capture_packet_bag_and_cloud_bag_agree(tmp_path, write, ros, assert_refused):
    packets = legacy_packets(16, 10, [20, 200])
    write("a.json", metadata(16))
    expected = read_scan(capture(tmp_path / "a.pcap", packets))
    raw = [
        ros.of(time, "/os/lidar_packets", "ouster_ros/PacketMsg", np.frombuffer(data + b"\0", "u1"))
        for time, _, data in packets
    ]
    raw.append(ros.of(0, "/os/imu_packets", "ouster_ros/PacketMsg", np.zeros(48, "u1")))
    assert_refused(ros.write(raw), "no metadata topic.*drive1.json")
    raw.append(ros.of(0, "/os/metadata", "std_msgs/String", metadata(16)))
    backwards = (expected.xyz - [0, 0, 0.03618]) * [-1, -1, 1]
    signal = np.full(len(backwards), 900)
    columns = np.column_stack([backwards, signal, expected.intensity, signal])
    cloud = ros.cloud(0, columns, "os_lidar", names=("intensity", "reflectivity", "range"))
    for messages in (raw, [cloud]):
        scan = read_scan(ros.write(messages))
        np.testing.assert_allclose(scan.xyz, expected.xyz, atol=1e-4)
        np.testing.assert_array_equal(scan.intensity, expected.intensity)
        assert (scan.frame, scan.intensity_limits) == ("os_sensor", expected.intensity_limits)
