import dataclasses

import pytest

from mpo_jax.data.encoding import holding_first
from mpo_jax.scans import ptx

POSE = "0 0 0\n1 0 0\n0 1 0\n0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n"


@pytest.mark.parametrize(("first", "readings"), [([1], 1), ([1, 2, 3], 2)])
def test_a_held_survey_is_parsed_once_and_no_scan_is_lost(
    source, tmp_path, monkeypatch, first, readings
):
    for name, places in {"a/1/1.ptx": first, "a/1/2.ptx": [4], "a/2/1.ptx": [5]}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("".join(f"1\n1\n{POSE}{x} 0 0 0.5\n" for x in places))
    opened, read = [], ptx.read
    monkeypatch.setattr(ptx, "read", lambda path, own: opened.append(path) or read(path, own))
    held = holding_first(dataclasses.replace(source(), largest=400_000_000))
    assert next(next(held.jobs(0)).scans()).xyz[0, 0] == 1
    assert [scan.xyz[0, 0] for _, job in held.all_jobs() for scan in job.scans()] == [*first, 4, 5]
    assert opened.count(tmp_path / "a/1/1.ptx") == readings
