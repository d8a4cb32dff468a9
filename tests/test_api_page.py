import runpy
from pathlib import Path


def test_the_reference_is_current():
    script = runpy.run_path(str(Path(__file__).parents[1] / "docs" / "make_api.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "run `make api`"
