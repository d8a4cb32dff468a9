import numpy as np
import pytest

from mpo_jax.geometry.beams.survey import infer_sensor
from mpo_jax.geometry.errors import UnfitScan
from mpo_jax.geometry.projection import project, to_panorama
from mpo_jax.geometry.view import make_view
from mpo_jax.scans.read import read_scan
from mpo_jax.scans.scan import Scan

# The sensor that recorded each file, or "auto" for one without a profile, and its beams.
SWEEPS = {
    "places/forest/1/marv.npz": ("os0-128", 128),
    "places/forest/2/tradr.npz": ("os0-128", 128),
    "places/forest/3/oru.npz": ("os0-32", 32),
    "places/residential/1/000000.bin": ("hdl64e", 64),
    "places/residential/2/drive0079.bin.gz": ("hdl64e", 64),
    "places/residential/3/os0-128.pcd": ("os0-128", 128),
    "places/urban/1/0000000000.pcd": ("hdl64e", 64),
    "places/urban/2/nuscenes.pcd.bin": ("hdl32e", 32),
    "places/urban/2/nuscenes-grid.npy": ("hdl32e", 32),
    "places/urban/3/os2-128.pcd": ("os2-128", 128),
    "places/urban/3/os1-32.pcd": ("auto", 32),
    "formats/hdl32e.pcd": ("hdl32e", 32),
    "formats/hdl32e.ply": ("hdl32e", 32),
    "formats/vlp16-mixed-types.pcd": ("vlp16", 16),
    "formats/pandar64-compressed.pcd": ("pandar64", 64),
    "formats/pandar64-ascii.pcd": ("pandar64", 64),
    "formats/padding-fields.pcd": ("auto", 40),
    "formats/os1-64-faint-intensity.bin": ("auto", 64),
}


def check_sweep(scan):
    to_panorama(scan, make_view(), check=True)


@pytest.mark.parametrize("name", SWEEPS)
def test_a_real_sweep(real_scans, sweeps, name):
    scan, (sensor, beams) = read_scan(real_scans / name), SWEEPS[name]
    check_sweep(scan)
    assert infer_sensor(scan).name == sensor
    pano = to_panorama(scan, make_view(sensor))
    assert len(pano.depth) == beams
    assert pano.mask.sum() > 0.88 * (len(scan.xyz) - pano.dropped)
    assert 0.04 < pano.reflectance[pano.mask].mean() < 0.4
    if scan.grid is None:
        shuffled = to_panorama(sweeps.shuffled(scan), make_view(sensor))
        np.testing.assert_array_equal(shuffled.depth, pano.depth)
        np.testing.assert_array_equal(shuffled.reflectance, pano.reflectance)
    if name.startswith("places"):
        for fault, cause in ([1, -1, -1], "upside down"), (1000, "millimetres"):
            with pytest.raises(UnfitScan, match=cause):
                check_sweep(Scan(scan.xyz * np.float32(fault)))


def test_a_deskewed_hdl64e_has_no_stripes_on_the_road(real_scans):
    pano = project(read_scan(real_scans / "places/residential/1/000000.bin"), "hdl32e", (32, 384))
    assert pano.mask[10:21].mean(1).min() > 0.9


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("front-only.bin", "not a full turn"),
        ("no-colour.ptx", "not centred"),
        ("transform.ptx", "too few"),
        ("three-floats.bin", "no beams"),
    ],
)
def test_real_refusals(real_scans, name, cause):
    with pytest.raises(UnfitScan, match=cause):
        check_sweep(read_scan(real_scans / "formats" / name))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("voxel-20cm.pcd", "voxel filter"),
        ("voxel-50cm.pcd", "voxel filter"),
        ("base-link.pcd", "origin is on the ground"),
        ("base-link-offset.pcd", "origin is on the ground"),
        ("base-link-called-upside-down.pcd", "origin is on the ground"),
        ("world-frame-8m.pcd", "8 m from their origin"),
        ("deskewed-fast.pcd", "de-skewing"),
        ("no-beams-mid360.pcd", "a sensor without them"),
        ("cut-at-block.bin", "cut short"),
        ("noise.npy", "random noise"),
        ("misses-at-max-range.pcd", None),
        ("dual-centimetres.npy", None),
    ],
)
def test_a_processed_cloud_gives_its_sweeps_panorama_or_the_cause(real_scans, name, cause):
    path, view = real_scans.parent / "cases/clouds" / name, make_view(shape=(16, 384))
    if not path.exists():
        pytest.skip(f"{path} is absent")
    if (plain := path.with_suffix(f".clean{path.suffix}")).exists():
        clean = to_panorama(read_scan(plain), view, check=True)
    if cause:
        with pytest.raises(UnfitScan, match=cause):
            to_panorama(read_scan(path), view, check=True)
    else:
        depth = to_panorama(read_scan(path), view, check=True).depth
        assert np.isclose(depth, clean.depth, rtol=0.05).mean() > 0.95
