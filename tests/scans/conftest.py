import numpy as np
import pytest

from mpo_jax.errors import InputError
from mpo_jax.scans.read import read_scans


@pytest.fixture
def points():
    """(600, 4) float32 that survive being printed with three decimals."""
    rng = np.random.default_rng(0)
    xyz = np.round(rng.normal(size=(600, 3)) * [15, 15, 2], 3)
    return np.column_stack([xyz, rng.integers(0, 256, 600)]).astype(np.float32)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def as_text():
    def as_text(rows, delimiter=" "):
        return "".join(delimiter.join(f"{value:.7g}" for value in row) + "\n" for row in rows)

    return as_text


@pytest.fixture
def assert_holds():
    def assert_holds(scan, points, atol=0.0):
        assert scan.xyz.dtype == np.float32
        np.testing.assert_allclose(scan.xyz, points[:, :3], rtol=0, atol=atol)
        if points.shape[1] == 3:
            assert scan.intensity is None
        else:
            np.testing.assert_array_equal(
                scan.intensity, points[:, 3].astype(np.float32), strict=True
            )

    return assert_holds


@pytest.fixture
def assert_refused():
    def assert_refused(path, cause, **options):
        with pytest.raises(InputError, match=cause) as caught:
            list(read_scans(path, **options))
        assert str(caught.value).startswith(f"{path}: ")
        assert "\n" not in str(caught.value)

    return assert_refused
