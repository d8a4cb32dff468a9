import csv

import numpy as np
import pytest

from mpo_jax.scans.read import find_scan_files, read_scan, read_scans


def test_returns_and_ranges_match_an_independent_reader(real_scans):
    pytest.importorskip("laspy")
    with (real_scans / "index.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["returns"]]
    assert len(rows) > 20
    for row in rows:
        if row["file"] != "formats/nclt.bin":
            xyz = read_scan(real_scans / row["file"]).xyz
            assert len(xyz) == int(row["returns"]), row["file"]
            expected = pytest.approx(float(row["median_range_m"]), abs=1e-3, rel=1e-6)
            assert np.median(np.linalg.norm(xyz, axis=1)) == expected, row["file"]
    assert len(find_scan_files(real_scans / "places")) == 11


@pytest.mark.parametrize(
    ("name", "library", "scans", "first"),
    [
        ("hdl32e.pcap", "velodyne_decoder", 3, 58169),
        ("vlp16.pcap", "velodyne_decoder", 4, 18790),
        ("os1-64.mcap", "mcap", 2, pytest.approx(45700, abs=50)),
        ("spherical.e57", "pye57", 1, 180),  # Of 360 points, half are marked as having no range.
        ("transform.ptx", "pyarrow", 1, 4),
        ("two-scans.ptx", "pyarrow", 2, 4),
        ("no-colour.ptx", "pyarrow", 1, 15),
    ],
)
def test_scans_in_a_file(real_scans, name, library, scans, first):
    pytest.importorskip(library)
    counts = [len(scan.xyz) for scan in read_scans(real_scans / "formats" / name)]
    assert (len(counts), counts[0]) == (scans, first)


def test_ouster_packets_give_the_points_of_their_pcd(real_scans):
    pytest.importorskip("ouster.sdk")
    scans = [
        read_scan(real_scans / n) for n in ("formats/os1-32.pcap", "places/urban/3/os1-32.pcd")
    ]
    ours, theirs = (np.sort(np.column_stack([s.xyz, s.intensity]), axis=0) for s in scans)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_refusals(real_scans, assert_refused):
    assert_refused(real_scans / "formats/nclt.bin", "8-byte integers")


def test_a_bag_of_ouster_packets_is_decoded_with_its_metadata_topic(real_scans):
    pytest.importorskip("ouster.sdk")
    (sweep,) = read_scans(real_scans / "formats/raw-packets.bag")
    assert (sweep.grid.shape, sweep.frame) == ((128, 512), "os_sensor")
