import numpy as np
import pytest

from mpo_jax.errors import InputError
from tfds_builders import ScanFolder
from tfds_builders.arrays import read_dataset


def yard(top, bottom, beams):
    """What a sensor of no known make, 1.5 m up, sees in a round yard with a radius of 20 m."""
    up = np.radians(np.linspace(top, bottom, beams))[:, None]
    around = np.linspace(-np.pi, np.pi, 240, endpoint=False)
    flat = np.minimum(20, 1.5 / np.tan(-np.minimum(up, -1e-3)))
    axes = flat * np.cos(around), flat * np.sin(around), flat * np.tan(up), 0.5
    return np.stack(np.broadcast_arrays(*axes), axis=-1).reshape(-1, 4)


@pytest.fixture
def prepare(tmp_path, write_bag):
    wide, narrow = yard(13, -27, 21), yard(5, -19, 13)
    for name, points in (("wide", wide), ("narrow", narrow)):
        sweeps = [points[points[:, 1] > 0], *[points] * 5]
        write_bag(tmp_path / f"{name}.bag", [("/lidar", 100 + t, p) for t, p in enumerate(sweeps)])

    def prepare(*rows):
        (tmp_path / "m.csv").write_text("\n".join(["path,category,set,start,end", *rows]))
        builder = ScanFolder(manifest=tmp_path / "m.csv")
        builder.download_and_prepare()
        return builder

    return prepare


def test_stretches_of_unnamed_sensors_share_a_grid_and_partial_sweeps_are_counted(prepare):
    builder = prepare("wide.bag,a,w,0,3", "wide.bag,a,w,4,", "narrow.bag,b,n")
    data = read_dataset(builder, ("marked_depth",))
    assert data.about.skipped == 2
    assert data.labels.tolist() == [0] * 4 + [1] * 5
    assert data.drives.tolist() == [0, 0, 1, 1, 2, 2, 2, 2, 2]
    assert data.about.view["elevations"] == pytest.approx([9, -23], abs=0.1)
    wide, narrow = data.inputs[[0, -1], ..., 0] * data.about.view["max_range"]
    level = round(9 / 32 * 31)
    np.testing.assert_allclose([wide[level], narrow[level]], 20, 0.01)
    assert (wide > 0).all() and (narrow[[0, -1]] < 0).all()


@pytest.mark.parametrize(
    ("stretch", "cause"),
    [("0,1", "set b/n has no usable scan: .*sweep 1"), ("50,60", "beyond the end")],
)
def test_a_stretch_without_a_whole_sweep_is_refused(prepare, stretch, cause):
    with pytest.raises(InputError, match=cause):
        prepare("wide.bag,a,w", f"narrow.bag,b,n,{stretch}")
