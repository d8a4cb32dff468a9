"""Files as people really have them, each against figures that were worked out without our code."""

import numpy as np
import pytest

from mpo_jax.errors import InputError
from mpo_jax.geometry.intensity import intensity_limits
from mpo_jax.scans.read import read_scan, read_scans

CLEAN = 5227, 8.454
POWER_CUTS = "storage.db3.zstd zstd-no-metadata empty-metadata crashed-zstd-bag drive.bag.active"
LIKE_CLEAN = (
    "records-32-byte.bin padded-xyzi.bin records-16-byte.bin zero-width.pcd trailing-tabs.xyz "
    "open3d.xyzi argoverse2.feather cloudcompare-scalar-field.csv livox-custommsg.bag"
)


@pytest.fixture
def cases(real_scans):
    for module in ("laspy", "pye57", "rosbags", "velodyne_decoder", "ouster.sdk"):
        pytest.importorskip(module)
    if not (folder := real_scans.parent / "cases/files").is_dir():
        pytest.skip("the shared cases are absent")
    return folder


def measures(scan):
    return len(scan.xyz), float(np.median(np.linalg.norm(scan.xyz, axis=1)))


def reflectance(path):
    low, high = intensity_limits(scan := read_scan(path))
    return ((scan.intensity - low) / (high - low)).clip(0, 1)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, CLEAN) for name in LIKE_CLEAN.split()),
        ("viewpoint-registered.pcd", (3471, 12.032)),
        ("ouster-cli.csv", (3695, 7.792)),
        ("velodyne-packets.bag", (26301, 8.444)),
    ],
)
def test_returns_and_their_median_range(cases, name, expected):
    assert measures(read_scan(cases / name)) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("name", [*POWER_CUTS.split(), "half-sweeps.mcap"])
def test_three_whole_sweeps(cases, name):
    found = [measures(scan) for scan in read_scans(cases / name)]
    np.testing.assert_allclose(found, [CLEAN] * 3, atol=2e-3)


def test_feet(cases):
    medians = [measures(read_scan(cases / name))[1] for name in ("feet-header.csv", "feet.las")]
    assert medians == pytest.approx([8.16, 9.4], abs=0.05)


def test_reflectance(cases):
    def means(*names):
        return [reflectance(cases / name).mean() for name in names]

    assert np.ptp(means("clean.pcd", "intensity-one-above.pcd")) < 1e-3
    assert np.ptp(means("signal-a.pcd", "signal-b.pcd", "signal-c.pcd")) < 0.02
    assert means("leica.pts", "limits-0-4095.e57") == pytest.approx([0.324] * 2, abs=1e-3)
    assert means("ouster-low-rate.pcd")[0] > 0.1
    sixteen_bits = reflectance(cases / "ouster-fw20.pcap")
    assert sixteen_bits.max() / sixteen_bits.min() == pytest.approx(2560 / 255)


def test_captures(cases):
    second = read_scan(cases / "two-sizes.pcap", topic="192.0.2.2:7504")
    assert (second.grid.shape[0], round(measures(second)[1])) == (32, 30)
    dual = read_scan(cases / "vlp16-dual.pcap")
    assert (round(measures(dual)[1]), set(dual.intensity)) == (20, {200})
    assert len(read_scan(cases / "two-interfaces.pcapng").xyz) > 1000
    assert len(read_scan(cases / "position-packets.pcap").xyz) == 23092
    with pytest.raises(InputError, match="Hesai"):
        read_scan(cases / "other-maker.pcap")
