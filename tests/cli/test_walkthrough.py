import csv
import json
import re
import shlex
from pathlib import Path

from mpo_jax.cli.main import run

PAGE = Path(__file__).parents[2] / "docs" / "your-recordings.md"
PLACES = {"woods": "forest", "garage": "indoor_parking"}
DRIVES = {"monday": ("woods", "garage"), "sunday": ("garage", "woods")}


def test_the_manual_leads_from_a_bag_through_its_page_to_a_model_that_labels_another(
    tmp_path, monkeypatch, capsys, sweep, write_bag, open_page, name_stretches
):
    monkeypatch.chdir(tmp_path)
    for site, (day, places) in enumerate(DRIVES.items()):
        # Four spots of each place, for four seconds each. The first sweep is part of a turn.
        spots = [sweep(PLACES[place], i, site) for place in places for i in range(4)]
        sweeps = [points for points in spots for _ in range(4)]
        sweeps[0] = sweeps[0][(sweeps[0][:, :2] > 0).all(axis=1)]
        messages = [
            (topic, 1.7e9 + i, points[:size])
            for i, points in enumerate(sweeps)
            for topic, size in (("/lidar/points", None), ("/camera/points", 10))
        ]
        write_bag(tmp_path / f"{day}.bag", messages)

    for language, text in re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(), re.DOTALL):
        capsys.readouterr()
        if language == "python":
            exec(text, {})
            streamed = capsys.readouterr().out.splitlines()
            continue
        assert run(shlex.split(text)[1:]) == 0, capsys.readouterr().err
        if "monday.html" in text:  # The drive begins in the woods and ends in the garage.
            page = open_page("monday.html")
            between = [None] * (page.locator(".card").count() - 2)
            name_stretches(page, ["woods", *between, "garage"], "monday.manifest.csv")

    results = json.loads(Path("taught/results.json").read_text())
    assert (results["categories"], results["final"]["held_out"]) == (["garage", "woods"], None)
    rows = list(csv.DictReader(Path("sunday.csv").read_text().splitlines()))
    assert [float(row["time"]) - 1.7e9 for row in rows] == list(range(1, 32))
    truth = ["garage"] * 15 + ["woods"] * 16
    assert sum(row["unsmoothed"] == name for row, name in zip(rows, truth, strict=True)) >= 23
    assert streamed[1:] == [row["category"] for row in rows]
    assert "degrees round its origin" in streamed[0]
