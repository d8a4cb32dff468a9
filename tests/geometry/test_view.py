import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mpo_jax.errors import InputError
from mpo_jax.geometry.beams.survey import infer_sensor
from mpo_jax.geometry.mount import make_mount
from mpo_jax.geometry.projection import common_view, to_panorama
from mpo_jax.geometry.sensors import RECOGNISED, SENSORS, get_sensor
from mpo_jax.geometry.view import View, make_view

BEAMS = (7.5, 2.0, 0.0, -1.25, -15.0)
TABLES = {
    "column.csv": "-15\n7.5\n0\n2\n-1.25\n",
    "row.txt": "7.5, 2, 0, -1.25, -15\n",
    "commas.csv": "\ufeffMy sensor\r\n\r\nElevation (deg)\r\n7,5\r\n2\r\n0\r\n-1,25\r\n-15\r\n",
    "semicolons.csv": "Ring;Azimuth;ELEVATION\n0;1;7,5\n1;3;2\n;;\n2;1;0\n3;3;-1,25\n4;1;-15\n",
    "units.csv": "azimuth,elevation\ndeg,deg\n1,7.5\n3,2\n1,0\n3,-1.25\n1,-15\n",
    "numbered.csv": "1,7.5\n2,2\n3,0\n4,-1.25\n5,-15\n",
    "spaces.txt": "# beams\nid  elevation\n0  +7.5°\n1  2°\n2  0°\n3  \u22121.25°\n4  -15°\n",
    "checksum.csv": "Channel,Elevation,Azimuth\n1,7.5,1\n2,2,1\n3,0,1\n4,-1.25,1\n5,-15,1\n"
    + "0f" * 32
    + ",,\n",
    "bare-checksum.csv": "Laser id,Elevation\n1,7.5\n2,2\n3,0\n4,-1.25\n5,-15\n" + "E1" * 32,
    "total.csv": "id,elevation\n-,-\n1,7.5\n2,2\n3,0\n4,-1.25\n5,-15\nTotal,-6.75\n",
    "ouster.json": json.dumps({"beam_intrinsics": {"beam_altitude_angles": BEAMS}}),
    "velodyne.yaml": "lasers:\n"
    + "".join(f"- {{vert_correction: {r}}}\n" for r in np.radians(BEAMS)),
}


@pytest.mark.parametrize("name", TABLES)
def test_beam_tables(tmp_path, name):
    (tmp_path / name).write_text(TABLES[name], encoding="utf-8")
    assert_allclose(make_view(str(tmp_path / name)).sensor.elevations, BEAMS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no beam angles"),
        ("3\n-2\nabc\n", "'abc' is not"),
        ("elevation\nn/a\n3\n-2\n", "'n/a' is not"),
        ("100\n80\n", "-90 to 90"),
        ("0.26\n0\n-0.26\n", "radians"),
        ("5\n-5\n5\n", "twice"),
        ("a,b\n1.5,4\n-3,9\n", "which column"),
    ],
)
def test_bad_beam_tables(tmp_path, text, cause):
    (tmp_path / "beams.csv").write_text(text)
    with pytest.raises(InputError, match=f"beams.csv: .*{cause}"):
        make_view(str(tmp_path / "beams.csv"))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: make_view("hdl33"), "unknown sensor .*vlp16"),
        (lambda: make_view("absent.csv"), "No such file"),
        (lambda: make_view(shape=(0, 384)), "shape"),
        (lambda: make_view(elevations=(-10, 10)), "top, then the bottom"),
        (lambda: make_view(max_range=0), "positive"),
        (lambda: make_mount("180"), "ROLL,PITCH,YAW"),
        (lambda: make_mount("a,b,c"), "ROLL,PITCH,YAW"),
        (lambda: make_mount(height=-1), "--height"),
        (lambda: make_mount(body="1,-1,-1,1,-1,1"), "minimum"),
    ],
)
def test_bad_settings(make, cause):
    with pytest.raises(InputError, match=cause):
        make()


def test_profiles():
    assert get_sensor("VLP-32C") is SENSORS["vlp32c"]
    assert get_sensor("OS1") is get_sensor("os1_128")
    beams = {"vlp16": 16, "vlp32c": 32, "hdl64e": 64, "pandar64": 64, "vls128": 128}
    assert {name: len(SENSORS[name].elevations) for name in beams} == beams
    assert all(np.all(np.diff(sensor.elevations) < 0) for sensor in SENSORS.values())


@pytest.mark.parametrize(
    ("name", "beams", "top", "bottom"),
    [
        ("Pandar40P", 40, 15, -25),
        ("PandarXT-16", 16, 15, -15),
        ("XT32", 32, 15, -16),
        ("XT32M2X", 32, 19.5, -20.8),
        ("PandarQT64", 64, 52.1, -52.1),
        ("RS-LiDAR-16", 16, 15, -15),
        ("RS-32", 32, 15, -25),
        ("RS-Bpearl", 32, 89.5, 2.3),
        ("OS1-64-gen1", 64, 16.6, -16.6),
    ],
)
def test_a_named_sensor_gives_its_own_rows(sweeps, name, beams, top, bottom):
    sensor = get_sensor(name)
    scan, ranges = sweeps.yard(name, 400, ceiling=3)
    pano = to_panorama(scan, make_view(name))
    assert pano.depth.shape == (beams, 400)
    assert_allclose(pano.elevations[[0, -1]], (top, bottom), atol=0.05)
    assert_allclose(pano.depth, ranges / sensor.max_range, atol=1e-6)


def test_a_stored_view_needs_no_other_file(tmp_path):
    table = tmp_path / "beams.csv"
    table.write_text(TABLES["column.csv"])
    mount = make_mount("0,5,0", 1.2, (-1, 1, -1, 1, -2, 0))
    view = make_view(str(table), (8, 64), elevations=(5, -9), max_range=60, mount=mount)
    stored = json.loads(json.dumps(view.to_dict()))
    table.unlink()
    assert {View.from_dict(stored)} == {view}
    with pytest.raises(InputError, match="later release"):
        View.from_dict({**stored, "format": 99})


@pytest.mark.parametrize("name", [s.name for s in RECOGNISED if len(s.elevations) <= 128])
def test_a_known_sensor_is_recognised_though_its_top_beams_see_sky(sweeps, name):
    sensor = infer_sensor(sweeps.yard(name, 400)[0])
    assert (sensor.name, sensor.elevations, sensor.azimuths) == (
        name,
        SENSORS[name].elevations,
        400,
    )


def test_an_unknown_sensor_is_measured_with_its_silent_beam(sweeps):
    beams = np.r_[9.1, 5.2, np.arange(3.05, -6, -0.6), -9.3, -17.7]
    sensor = infer_sensor(sweeps.yard(np.delete(beams, 8), 777)[0])
    assert_allclose(sensor.elevations, beams, atol=0.02)
    assert (sensor.name, sensor.azimuths) == ("auto", 777)


def test_a_unit_with_its_own_calibration_fits_its_profile(sweeps):
    scan, ranges = sweeps.yard(np.linspace(21.2, -21.6, 64))
    assert_allclose(to_panorama(scan, make_view("os1-64")).depth, ranges / 120, atol=1e-6)


@pytest.mark.parametrize(
    ("configured", "actual"),
    [("hdl32e", "vlp16"), ("hdl32e", "hdl64e"), ("os1-128", "os1-64"), ("os1-32", "os0-64")],
)
def test_a_dataset_refuses_another_sensor(sweeps, configured, actual):
    with pytest.raises(InputError, match=f"like {actual}'s.* not the beams of {configured}"):
        to_panorama(sweeps.yard(actual)[0], make_view(configured, (32, 384)))


@pytest.mark.parametrize("given", ["auto", "pandar64", "vlp16"])
def test_prediction_keeps_the_trained_grid(sweeps, given):
    trained = make_view("hdl32e", (32, 384), blend_holes=True)
    view, (same, _) = trained.for_prediction(given), sweeps.yard("hdl32e", 1084)
    expected = to_panorama(same, trained)
    assert_array_equal(to_panorama(same, view).depth, expected.depth)
    other = to_panorama(sweeps.yard("pandar64")[0], view)
    assert_array_equal(other.elevations, expected.elevations)
    assert np.abs(other.depth / expected.depth - 1)[:20].mean() < 0.01
    assert not other.observed[-2:].any()


def test_common_view(sweeps):
    scans = [sweeps.yard(name, 300)[0] for name in ("vlp16", "vlp16", "vlp16", "vlp32c", "os0-32")]
    view = make_view(shape=(32, 384))
    one, mix = common_view(view, scans[3:4]), common_view(view, scans)
    assert (one.elevations, one.max_range) == ((15, -25), 200)
    assert (mix.elevations, mix.max_range) == ((15, -25), 50)
    assert common_view(make_view("vlp16", (8, 8), max_range=30), []) == make_view(
        "vlp16", (8, 8), elevations=(15, -15), max_range=30
    )
