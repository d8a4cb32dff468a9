"""Maps and figures of the two views from bare points."""

import dataclasses
import io

import flax.linen as nn
import jax
import numpy as np
import pytest
from PIL import Image

import mpo_jax
from mpo_jax.cli.main import run
from mpo_jax.explain.figure import Heading, scan_figure
from mpo_jax.explain.gradients import grad_cam
from mpo_jax.explain.maps import Maps
from mpo_jax.explain.patch import Patch
from mpo_jax.explain.points import panorama_points, scan_points, values_in_both_views
from mpo_jax.explain.ticks import DISTANCES, HEIGHTS
from mpo_jax.geometry.points import grid
from mpo_jax.models.layers import feature_map
from mpo_jax.report.pictures import picture

pytestmark = pytest.mark.filterwarnings("ignore:this model was trained on simulated")


@pytest.fixture(scope="module")
def model():
    return mpo_jax.load()


@pytest.fixture(scope="module")
def front(sweep):
    """The half of a sweep that lies ahead."""
    xyz = sweep("forest")[:, :3]
    return xyz[xyz[:, 0] > 0]


def test_the_patch_stays_within_one_view():
    patch = Patch(4, 3, views=2)
    assert patch.places((16, 10))[0].tolist() == [0, 3, 8, 11]
    spread = patch.spread(np.repeat([[1.0], [1], [5], [5]], 3, axis=1), (16, 10))
    np.testing.assert_array_equal(spread[:, 0], [1] * 7 + [np.nan] + [5] * 7 + [np.nan])


def test_each_view_has_its_own_grad_cam():
    class Opposed(nn.Module):
        def __call__(self, x, train):
            x = feature_map(self, x)
            return (x[:, :2, :, 0].sum((1, 2)) + x[:, 2:, :, 1].sum((1, 2)))[:, None]

    image = np.random.default_rng(0).random((4, 6, 2), np.float32)
    expected = np.vstack([image[:2, :, 0], image[2:, :, 1]])
    np.testing.assert_allclose(grad_cam(Opposed(), {}, image, 0, 2), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("ticks", "rows"), [(HEIGHTS, grid.row_heights()), (DISTANCES, grid.row_distances())]
)
def test_the_ticks_stand_at_their_metres(ticks, rows):
    metres = [float(label.removesuffix(" m")) for label in ticks]
    np.testing.assert_allclose(np.interp(list(ticks.values()), range(32), rows), metres, 0.01, 0.01)


def test_a_point_has_its_cell_and_its_pixel_unless_it_is_hidden():
    image, depth = np.zeros((64, 128)), np.zeros((32, 128))
    row, near, far = abs(grid.row_heights() - 2).argmin(), 16, 6
    image[row, 31], image[32 + near, 31], image[32 + far, 31] = 1, 10, 100
    (height,), (first, second) = grid.row_heights()[[row]], grid.row_distances()[[near, far]]
    depth[row, 31] = first / 80
    left = [[-0.01, first, height], [-0.01, second, height], [0, 81, 0], [np.nan, 0, 0]]
    np.testing.assert_array_equal(
        values_in_both_views(image, depth, np.array(left)), [11, 100, np.nan, np.nan]
    )


def test_a_tilted_scans_points_and_a_panoramas_own_lie_in_filled_cells(model, front):
    xyz = front @ np.float32([[0.98, 0, 0.2], [0, 1, 0], [-0.2, 0, 0.98]])
    pano = model.project(xyz)
    filled = np.vstack([0 * pano.depth, pano.overhead[..., 2] > 0])
    for points in scan_points(xyz, model.view), panorama_points(pano):
        assert np.nanmean(values_in_both_views(filled, pano.depth, points)) > 0.98


def test_outside_the_view_looks_unlike_empty_in_both_views(model, front):
    pano = model.project(front)
    maps = Maps({"log_odds": np.float32(0), "importance": np.zeros((64, 128))}, {})
    figure = scan_figure(pano, panorama_points(pano), maps, Heading("a", "b", False))
    pixels = np.array(Image.open(io.BytesIO(figure._repr_png_())).convert("RGB"))
    side, _, above, _ = (axes for axes in figure.axes if axes.images)
    for axes in side, above:
        places = axes.transData.transform([(150, 31), (0, 31)]).astype(int)
        behind, ahead = (pixels[-y, x] for x, y in places)
        assert behind.min() > 190 and ahead.max() < 30
    assert picture(pano)[[31, 63]][:, [10, 64]].tolist() == [[255, 0], [255, 0]]


def test_the_command_maps_both_views_with_the_built_in_model(model, front, tmp_path, capsys):
    np.save(scan := tmp_path / "scan.npy", front)
    assert run(["explain", str(scan), "--category=forest", f"--output={tmp_path}/why"]) == 0
    found = np.load(tmp_path / "why/scan.npz")
    assert found["importance"].shape == (64, 128) and np.isfinite(found["importance"]).all()
    np.testing.assert_allclose(found["heights"], grid.row_heights())
    np.testing.assert_array_equal(found["overhead"], model.project(front).overhead)
    again = model.occlusion(front, "forest", stride=4)
    tolerance = 0 if jax.default_backend() == "cpu" else 1e-6  # A GPU may add in another order.
    np.testing.assert_allclose(again, found["occlusion"], atol=tolerance)

    net, image = model.network, model.project(front).both_views
    image[32 + 8 : 32 + 16, 60:68] = 0  # The third place from above, after 7 from the side.
    probabilities = np.float64(net.answer(image)[0]) ** net.temperature
    expected = probabilities[model.categories.index("forest")] / probabilities.sum()
    assert found["occlusion"][7 + 2, 15] == pytest.approx(expected, rel=1e-4)

    assert run(["explain", f"--output={tmp_path}/why"]) == 2
    assert "built-in model has no folds or test scans" in capsys.readouterr().err


def test_the_gradient_maps_cover_both_views(model, front):
    for method in model.guided_backprop, model.grad_cam:
        found = method(front, "forest")
        assert found.shape == (64, 128) and np.isfinite(found).all() and found.any()


def test_an_unknown_place_is_called_so_and_gets_no_score(model, front):
    strict = dataclasses.replace(model, novelty=dataclasses.replace(model.novelty, limit=0.0))
    title, line, *_ = (text.get_text() for text in strict.explain(front).texts)
    likeliest = model.categories[model.probabilities(front).argmax()]
    assert title.startswith("Unknown")
    assert f"mapped for {likeliest}" in line and "score" not in line


def test_project_writes_both_views(model, front, tmp_path, capsys):
    np.save(scan := tmp_path / "scan.npy", front)
    command = ["project", str(scan), "--projection=points"]
    assert (
        run([*command, f"--output={tmp_path}/a.npz"])
        == run([*command, f"--output={tmp_path}/a.png"])
        == 0
    )
    np.testing.assert_array_equal(
        np.load(tmp_path / "a.npz")["overhead"], model.project(front).overhead
    )
    assert np.array(Image.open(tmp_path / "a.png")).shape == (64, 128)
    assert run([*command, "--shape=32,64", f"--output={tmp_path}/b.png"]) == 2
    assert "one fixed grid" in capsys.readouterr().err
