import pytest


@pytest.fixture
def touch(tmp_path):
    """Makes files that are only ever listed."""

    def touch(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(b"scan")

    return touch
