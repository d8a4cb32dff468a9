import numpy as np
import pytest

from mpo_jax.errors import InputError
from mpo_jax.geometry.intensity import intensity_limits
from mpo_jax.scans.intensity import settle_scale, with_recording_scale
from mpo_jax.scans.read import read_scan
from mpo_jax.scans.scan import Scan


def scan_of(intensity, **fields):
    return Scan(np.ones((len(intensity), 3), np.float32), np.float32(intensity), **fields)


def up_to(peak):
    return np.random.default_rng(0).uniform(0, peak, 3000)


@pytest.mark.parametrize(
    ("peak", "scale"),
    [(0.0115, 1024 / 65535), (0.99, 1), (100, 255), (255, 255), (900, 1024), (40000, 65535)],
)
def test_bright_points_do_not_move_the_scale(peak, scale):
    plain, one, retroreflectors = up_to(peak), up_to(peak), up_to(peak)
    one[0], retroreflectors[::50] = 2 * scale, 20 * scale
    for intensity in (plain, one, retroreflectors):
        assert intensity_limits(scan_of(intensity)) == (0, scale)


def test_dark_bytes_are_not_fractions():
    assert intensity_limits(scan_of([0, 1] * 500 + [9])) == (0, 255)


def test_zeros_and_decibels_are_no_reflectance():
    assert intensity_limits(scan_of(np.zeros(99), intensity_limits=(0, 255))) is None
    assert intensity_limits(scan_of(up_to(25) - 20)) is None


def test_a_dataset_has_one_scale_for_its_dark_and_bright_scans():
    scans = [scan_of(up_to(peak)) for peak in (200, 600, 900)]
    assert [intensity_limits(scan, settle_scale(scans)) for scan in scans] == [(0, 1024)] * 3
    assert intensity_limits(scan_of(up_to(1)), 255) == (0, 1)  # Another driver's.
    assert intensity_limits(scan_of(up_to(200), recording_scale=1024)) == (0, 1024)
    assert intensity_limits(scan_of(up_to(200), intensity_limits=(0, 4095)), 255) == (0, 4095)
    assert settle_scale([scan_of(np.zeros(9))]) is None


def test_a_recording_keeps_the_scale_of_its_opening():
    sweeps = [scan_of([1, 1]), *(scan_of(up_to(peak)) for peak in (900, 200, 9000))]
    whole, late = with_recording_scale(sweeps, None), with_recording_scale(sweeps[2:], sweeps)
    assert [intensity_limits(sweep) for sweep in [*whole, *late][1:]] == [(0, 1024)] * 5


@pytest.mark.parametrize(
    ("name", "gain", "offset", "limits"),
    [
        ("a.pts", 8, -2048, (-2048, 2047)),
        ("a.pts", 4, 100, (-2048, 2047)),
        ("a.xyz", 8, -2048, (-2048, 2047)),
        ("a.pts", 1, 0, (0, 255)),
    ],
)
def test_leicas_limits(write, points, as_text, name, gain, offset, limits):
    points[:, 3] = points[:, 3] * gain + offset
    assert intensity_limits(read_scan(write(name, "600\n" + as_text(points)))) == limits


@pytest.mark.parametrize(("gain", "limits"), [(1e-5, (0, 1)), (1, (0, 255))])
def test_ptx_is_fractions_unless_its_writer_used_bytes(write, points, as_text, gain, limits):
    header = "30\n20\n" + as_text(np.eye(4, 3, -1)) + as_text(np.eye(4))
    path = write("a.ptx", header + as_text(points * [1, 1, 1, gain]))
    assert intensity_limits(read_scan(path)) == limits


def test_a_byte_field_and_the_users_word_settle_the_scale(write, points):
    records = np.zeros(600, [("xyz", "f4", 3), ("intensity", "u1")])
    records["xyz"], records["intensity"] = points[:, :3], 1
    path, layout = write("a.bin", records.tobytes()), "x,y,z,intensity:u1"
    assert intensity_limits(read_scan(path, layout=layout)) == (0, 255)
    assert intensity_limits(read_scan(path, layout=layout, intensity_max=100)) == (0, 100)
    with pytest.raises(InputError, match="positive"):
        read_scan(path, intensity_max=0)


def test_a_slightly_brighter_scan_is_never_much_darker():
    signal = up_to(1)
    scales = np.array([intensity_limits(scan_of(signal * 200 * 1.01**i))[1] for i in range(300)])
    assert scales[0] == 255 and (scales[1:] / scales[:-1]).max() < 1.04
    assert intensity_limits(scan_of([2560, 255] * 50)) == (0, 2560)  # Their ratio stays.
