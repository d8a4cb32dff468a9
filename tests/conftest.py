from pathlib import Path

import hypothesis
import pytest

hypothesis.settings.register_profile(
    "quick", max_examples=20, derandomize=True, deadline=None, database=None
)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_scans():
    """A folder of real recordings beside the checkout. Their licences keep them out of it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "scans"
    if not folder.is_dir():
        pytest.skip("no folder of real scans beside the checkout")
    return folder
