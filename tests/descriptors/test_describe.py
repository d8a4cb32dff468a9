import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import mpo_jax
from mpo_jax import InputError, Panorama, describe
from mpo_jax.descriptors import patterns
from mpo_jax.descriptors.describe import DESCRIPTORS, descriptor_size, needs_reflectance
from mpo_jax.descriptors.spin import spin_image


def panorama(depth, reflectance, mask=None):
    mask = np.ones(np.shape(depth), bool) if mask is None else mask
    images = [np.float32(image) * mask for image in (depth, reflectance)]
    return Panorama(*images, mask, elevations=np.linspace(21.0, -33.0, len(mask)), max_range=80.0)


def random_panorama(shape, seed=0):
    """Few levels, so that there are many ties, and some holes."""
    rng = np.random.default_rng(seed)
    depth, reflectance = rng.choice([0.1, 0.2, 0.3, 0.7], (2, *shape))
    return panorama(depth, reflectance, rng.random(shape) > 0.03)


def slow_bits(image, mask, y, x, against_mean):
    """One pixel's 8 comparisons in exact arithmetic, or None if it belongs in the NaN bin."""
    left, right = x - 1, (x + 1) % image.shape[1]
    cells = [(y - 1, left), (y - 1, x), (y - 1, right), (y, right)]
    cells += [(y + 1, right), (y + 1, x), (y + 1, left), (y, left)]
    if not (mask[y, x] and all(mask[cell] for cell in cells)):
        return None
    values = [Fraction(float(image[cell])) for cell in cells]
    reference = sum(values) / 8 if against_mean else Fraction(float(image[y, x]))
    return [value >= reference for value in values]


def slow_describe(name, pano):
    height, width = pano.mask.shape
    if name == "spin":
        counts = np.zeros((16, 32), int)
        for y, x in np.argwhere(pano.mask):
            metres = float(pano.depth[y, x]) * pano.max_range
            angle = math.radians(pano.elevations[y])
            row = min(max(math.floor(metres * math.sin(angle) + 4), 0), 15)
            counts[row, min(int(metres * math.cos(angle) / 2), 31)] += 1
        return counts.ravel()

    in_range = pano.mask & (pano.depth != 1)
    pixels = [(y, x) for y in range(1, height - 1) for x in range(width)]
    depth, reflectance = (
        [slow_bits(image, in_range, y, x, name.endswith("ni")) for y, x in pixels]
        for image in (pano.depth, pano.reflectance)
    )

    def histogram(digit_lists, base):
        codes = [int("".join(map(str, d))[::-1], base) if d else base**8 for d in digit_lists]
        return np.bincount(codes, minlength=base**8 + 1)

    if name.startswith("lbp"):
        rings = [f"{code:08b}" for code in range(256)]
        limit = 4 if name == "lbp_u4" else 8
        keep = [sum(ring[i] != ring[i - 1] for i in range(8)) <= limit for ring in rings] + [True]
        digits = [[bits and list(map(int, bits)) for bits in b] for b in (depth, reflectance)]
        return np.concatenate([histogram(image, 2)[keep] for image in digits])
    # Indexed by the reflectance's comparison, then the depth's.
    table, base = ([[1, 0], [0, 2]], 3) if name.startswith("ltp") else ([[0, 1], [2, 3]], 4)
    pairs = zip(reflectance, depth, strict=True)
    return histogram(
        [r and [table[a][b] for a, b in zip(r, d, strict=True)] for r, d in pairs], base
    )


@pytest.mark.parametrize("name", DESCRIPTORS)
@pytest.mark.parametrize("shape", [(3, 1), (3, 2), (4, 253), (3, 254), (32, 5), (33, 5), (70, 4)])
def test_equals_the_slow_reference_at_the_edges_of_strips(name, shape):
    pano = random_panorama(shape)
    np.testing.assert_array_equal(describe(name, pano), slow_describe(name, pano))


values = st.one_of(
    st.floats(2.0**-28, 1, width=32), st.sampled_from(np.float32([0, 1, 2, 3, 255]) / 255)
)


@pytest.mark.parametrize("name", [name for name in DESCRIPTORS if name != "spin"])
@given(
    images=arrays(np.float32, (2, 5, 7), elements=values),
    mask=arrays(bool, (5, 7), fill=st.just(True)),
)
def test_patterns_equal_the_slow_reference(name, images, mask):
    pano = panorama(*images, mask)
    np.testing.assert_array_equal(describe(name, pano), slow_describe(name, pano))


@pytest.mark.parametrize("level", [1e-12, 0.1, 0.5, 0.99999, 77.7])
def test_ni_is_exact_on_values_one_rounding_step_apart(level):
    steps = np.random.default_rng(0).integers(-1, 2, (2, 8, 40), np.int32)
    pano = panorama(*(np.float32(level).view(np.int32) + steps).view(np.float32))
    np.testing.assert_array_equal(describe("lqp_ni", pano), slow_describe("lqp_ni", pano))


@pytest.mark.parametrize("name", ["ltp_ci", "ltp_ni"])
def test_a_flat_region_is_all_twos(name):
    for level in np.linspace(0, 1, 50, endpoint=False):
        assert describe(name, panorama(*np.full((2, 4, 6), level)))[6560] == 2 * 6


def test_a_pattern_worked_out_on_paper():
    depth = np.array([[0, 9, 1, 9], [0, 1, 5, 5], [0, 1, 9, 1]]) / 10
    reflectance = np.array([[0, 9, 1, 1], [0, 9, 5, 9], [0, 1, 9, 1]]) / 10
    counts = describe("ltp_ci", panorama(depth, reflectance, depth > 0))
    digits = [2, 1, 0, 2, 1, 2, 1, 0]
    assert counts[sum(digit * 3**place for place, digit in enumerate(digits))] == 1
    assert counts[-1] == 3


@pytest.mark.parametrize("name", DESCRIPTORS)
@given(shift=st.integers(1, 199))
def test_yaw_changes_nothing(name, shift):
    pano = random_panorama((9, 200))
    turned = panorama(*(np.roll(a, shift, 1) for a in (pano.depth, pano.reflectance, pano.mask)))
    np.testing.assert_array_equal(describe(name, turned), describe(name, pano))


def test_what_lies_under_a_hole_is_ignored():
    pano = random_panorama((9, 50))
    images = [np.where(pano.mask, image, np.nan) for image in (pano.depth, pano.reflectance)]
    spoilt = Panorama(*images, pano.mask, elevations=pano.elevations, max_range=pano.max_range)
    for name in DESCRIPTORS:
        np.testing.assert_array_equal(describe(name, spoilt), describe(name, pano))


def test_sizes_are_the_papers():
    sizes = [512, 514, 398, 6562, 6562, 65537, 65537]
    assert [descriptor_size(name) for name in DESCRIPTORS] == sizes
    assert descriptor_size("lbp", ("depth",)) == 257
    pano = random_panorama((5, 9))
    np.testing.assert_array_equal(describe("lbp", pano, ("depth",)), describe("lbp", pano)[:257])


def test_the_pure_functions_take_batches():
    panos = [random_panorama((5, 9), seed) for seed in range(3)]
    depth, reflectance, mask, elevations = (
        np.stack([getattr(pano, field) for pano in panos])
        for field in ("depth", "reflectance", "mask", "elevations")
    )
    ltp = jax.jit(patterns.ltp, static_argnums=3)(depth, reflectance, mask, patterns.reaches_mean)
    spin = jax.jit(spin_image)(depth * 80, mask, elevations)
    np.testing.assert_array_equal(ltp, [slow_describe("ltp_ni", pano) for pano in panos])
    np.testing.assert_array_equal(spin, [slow_describe("spin", pano) for pano in panos])


def test_similar_grids_share_one_compilation(caplog):
    with jax.log_compiles():
        for shape in [(32, 2884), (32, 2887), (31, 2891), (64, 2880)]:
            describe("lbp", random_panorama(shape))
    assert sum("Compiling" in message for message in caplog.messages) == 1


def test_threads_get_the_same_counts():
    panos = [random_panorama((40, 100 + seed), seed) for seed in range(12)]
    with ThreadPoolExecutor(4) as pool:
        counts = list(pool.map(lambda pano: describe("ltp_ni", pano), panos))
    np.testing.assert_array_equal(counts, [describe("ltp_ni", pano) for pano in panos])


@pytest.mark.parametrize("name", DESCRIPTORS)
@pytest.mark.parametrize("channels", [("depth",), ("depth", "reflectance")])
def test_only_descriptors_that_read_reflectance_refuse_a_scan_without(name, channels):
    pano = random_panorama((5, 9))
    bare = Panorama(pano.depth, None, pano.mask, elevations=pano.elevations)
    works = name == "spin" or (name.startswith("lbp") and channels == ("depth",))
    assert needs_reflectance(name, channels) != works
    if works:
        assert len(describe(name, bare, channels)) == descriptor_size(name, channels)
    else:
        with pytest.raises(InputError, match="needs reflectance"):
            describe(name, bare, channels)


def test_bad_input_names_its_cause():
    pano = random_panorama((5, 9))
    with pytest.raises(InputError, match="choose from spin, lbp"):
        describe("ltp", pano)
    with pytest.raises(InputError, match="channels must be"):
        describe("lbp", pano, ("colour",))
    with pytest.raises(InputError, match="at least 3 rows"):
        describe("lbp", random_panorama((2, 9)))
    with pytest.raises(InputError, match="one shape"):
        describe("lbp", Panorama(pano.depth, pano.reflectance[1:], pano.mask))
    with pytest.raises(InputError, match="elevation"):
        describe("spin", Panorama(pano.depth, None, pano.mask))


def test_a_real_scan_equals_the_slow_reference(real_scans):
    whole = mpo_jax.project(mpo_jax.read_scan(real_scans / "formats/hdl32e.pcd"), "hdl32e")
    pano = panorama(*(a[:, 300:360] for a in (whole.depth, whole.reflectance, whole.mask)))
    counts = describe("ltp_ni", pano)
    assert counts[:-1].sum() > 100
    np.testing.assert_array_equal(counts, slow_describe("ltp_ni", pano))


def test_names_and_predictions_need_only_numpy():
    code = (
        "import sys, mpo_jax.descriptors.describe, mpo_jax.models.svm, mpo_jax.evaluation.voting;"
        "sys.exit(bool({'jax', 'scipy', 'sklearn'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
