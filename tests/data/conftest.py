import pytest

from mpo_jax.data.file_source import file_source
from mpo_jax.data.settings import DataSettings


@pytest.fixture
def touch(tmp_path):
    """Makes files that are only ever listed."""

    def touch(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(b"scan")

    return touch


@pytest.fixture
def source(tmp_path):
    def source(dataset="scan_folder", rows=None, **changes):
        if rows:
            (tmp_path / "m.csv").write_text("\n".join(["path,category,set,start,end,topic", *rows]))
        where = {"manifest": tmp_path / "m.csv"} if rows else {"path": tmp_path}
        return file_source(DataSettings(dataset).replace(**where, **changes))

    return source
