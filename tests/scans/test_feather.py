import numpy as np
import pyarrow as pa
from pyarrow import feather

from mpo_jax.scans.read import find_scan_files, read_scan


def test_an_argoverse_sweep_beside_its_annotations(tmp_path, points, assert_holds, assert_refused):
    xyz = points[:, :3].astype(np.float16)
    sweep = {**dict(zip("xyz", xyz.T, strict=True)), "intensity": points[:, 3].astype(np.uint8)}
    feather.write_feather(pa.table(sweep), tmp_path / "1.feather")
    feather.write_feather(pa.table({"tx_m": [1.0]}), tmp_path / "annotations.feather")
    assert find_scan_files(tmp_path) == [tmp_path / "1.feather"]
    assert_holds(read_scan(tmp_path / "1.feather"), np.column_stack([xyz, points[:, 3]]))
    assert_refused(tmp_path / "annotations.feather", "x, y and z")
