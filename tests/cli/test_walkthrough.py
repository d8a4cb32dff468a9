import csv
import json
import re
import shlex
from pathlib import Path

import pytest

from mpo_jax.cli.main import run

pytest.importorskip("onnxruntime")

PAGE = Path(__file__).parents[2] / "docs" / "your-recordings.md"
QUICK = ["--config.train.max_epochs=1", "--config.data.shape=16,64"]
PLACES = {"woods": "forest", "garage": "indoor_parking"}
DRIVES = {
    "monday": ("woods", "garage"),
    "tuesday": ("garage", "woods"),
    "friday": ("woods", "garage"),
    "sunday": ("garage", "woods"),
}


def test_the_page_leads_from_bags_to_a_timeline(tmp_path, monkeypatch, capsys, sweep, write_bag):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    for site, (day, places) in enumerate(DRIVES.items()):
        # A sweep every two seconds, with the change at 32 s. The first is part of a turn.
        sweeps = [sweep(PLACES[place], i, site) for place in places for i in range(16)]
        sweeps[0] = sweeps[0][sweeps[0][:, 1] > 0]
        messages = [
            (topic, 1.7e9 + 2 * i, points[:size])
            for i, points in enumerate(sweeps)
            for topic, size in (("/lidar/points", None), ("/camera/points", 10))
        ]
        write_bag(tmp_path / f"{day}.bag", messages)

    for language, text in re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(), re.DOTALL):
        if language == "csv":
            Path("manifest.csv").write_text(text)
        elif language == "python":
            capsys.readouterr()
            exec(text, {})
            streamed = capsys.readouterr().out.splitlines()
        else:
            words = shlex.split(text)[1:] + QUICK * ("--config" in text)
            assert run(words) == 0, capsys.readouterr().err

    results = json.loads(Path("site/results.json").read_text())
    assert results["categories"] == ["garage", "woods"]
    # Each stretch has 15 sweeps, of which the stride keeps 3. The partial one is left out.
    assert [fold["test_scans"] for fold in results["folds"]] == [5, 5, 5]
    assert results["final"]["train_scans"] == 10
    rows = list(csv.DictReader(Path("sunday.csv").read_text().splitlines()))
    assert [float(row["time"]) - 1.7e9 for row in rows] == list(range(2, 64, 2))
    assert streamed[1:] == [row["category"] for row in rows]
    assert "not a full turn" in streamed[0]
    for name in ("sweep.png", "sunday.timeline.png", "site.onnx", "site/report.html"):
        assert Path(name).stat().st_size
