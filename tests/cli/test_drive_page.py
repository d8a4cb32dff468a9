import csv
import json
import shlex
from pathlib import Path

import numpy as np
import pytest

from mpo_jax.cli.main import run
from mpo_jax.data.labelled import list_labelled
from mpo_jax.inference.batch import Drive, ScanResult
from mpo_jax.inference.model import Prediction
from mpo_jax.inference.stream import Update
from mpo_jax.report import drive_log
from mpo_jax.report.colours import colour
from mpo_jax.report.geojson import write_geojson
from mpo_jax.report.sketches import Sketch, overhead, panorama
from mpo_jax.scans.read import read_scans

PLACES = ["forest"] * 6 + ["urban"] * 8 + ["forest"] * 6


@pytest.fixture(scope="module")
def drive(tmp_path_factory, two_way_model, sweep, write_bag):
    """A bag whose first message is a second before its first sweep, and its page."""
    folder, points = tmp_path_factory.mktemp("drive"), {c: sweep(c) for c in set(PLACES)}
    messages = [("/points", 1.7e9 + 1 + i / 10, points[c]) for i, c in enumerate(PLACES)]
    bag = write_bag(folder / "a, <b>'s.bag", [("/other", 1.7e9, points["urban"]), *messages])
    flags = [f"--model={two_way_model}", "--topic=/points", f"--output={folder}/drive.html"]
    assert run(["predict", str(bag), *flags]) == 0
    return bag, folder / "drive.html"


def stretches(page):
    return page.evaluate("work.now.map(({start, name}) => `${start}${name}`).join(' ')")


def test_any_name_reaches_training_with_its_sweeps(drive, open_page, name_stretches, tmp_path):
    names = ['=1+2, "a"; b', "</script><img src=x onerror=fail()>", "'-森"]
    page = open_page(drive[1])
    manifest = name_stretches(page, names, tmp_path / "downloads" / "m.csv")
    entries = list_labelled(manifest).entries
    assert [(e.path, e.category) for e in entries] == [(drive[0], name) for name in names]
    read = [read_scans(e.path, start=e.start, end=e.end, topic=e.topic) for e in entries]
    numbers = [[round(10 * (scan.time - 1.7e9 - 1)) for scan in scans] for scans in read]
    assert numbers == [[*range(6)], [*range(6, 14)], [*range(14, 20)]]
    assert "\"'=1+2" in manifest.read_text("utf-8")
    assert page.locator(".card .category").all_text_contents() == names
    assert page.text_content("h1") == drive[0].name
    names += ["Open road", "constructor"]
    assert page.evaluate("names => names.map(colour)", names) == [*map(colour, names)]


def test_keys_edit_and_a_reload_keeps_the_work(drive, open_page):
    page = open_page(drive[1])
    for keys, expected in [
        ("j j", "0 6 14"),
        ("Enter w o o d Shift+Enter", "0wood 6 14wood"),
        ("k s", "0wood 6 10 14wood"),
        ("a", "0wood 6 10urban 14wood"),
        ("ArrowRight b", "0wood 6 11urban 14wood"),
        ("Shift+M", "0wood 6urban 14wood"),
        ("Control+z z y", "0wood 6 11urban 14wood"),
    ]:
        for key in keys.split():
            page.keyboard.press(key)
        assert stretches(page) == expected
    page.reload()
    assert stretches(page) == "0wood 6 11urban 14wood"
    assert page.locator(".card").first.get_attribute("value") == "1"  # The one without a name.
    page.click("#undo")
    assert stretches(page) == "0wood 6 10urban 14wood"


def test_the_mouse_moves_a_boundary_and_a_phone_needs_no_scrolling(drive, open_page):
    page = open_page(drive[1])
    track = page.locator("#track").bounding_box()
    page.locator(".handle:visible").first.hover()
    page.mouse.down()
    page.mouse.move(track["x"] + track["width"] * 9 / 20, track["y"] + 80)
    page.mouse.up()
    assert stretches(page) == "0 9 14"
    page.click("#merge-next")
    assert stretches(page) == "0 9"
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("#editor").bounding_box()["width"] > 300


def test_a_folder_with_poses(two_way_model, sweep, open_page, name_stretches, tmp_path, capsys):
    (frames := tmp_path / "00").mkdir()
    points = {c: sweep(c) for c in set(PLACES)}
    for i, place in enumerate(PLACES[:14]):
        np.save(frames / f"{i:06}.npy", points[place])
    (frames / "poses.txt").write_text("".join(f"{i} {2 * i} 5 0 0 0 0 1\n" for i in range(14)))
    for name in ("x.html", "x.csv"):
        flags = [f"--model={two_way_model}", "--scans_in=sensor", f"--output={tmp_path / name}"]
        assert run(["predict", str(frames), *flags]) == 0
    rows = list(csv.DictReader((tmp_path / "x.csv").read_text().splitlines()))
    assert [(float(row["x"]), float(row["y"])) for row in rows] == [(2 * i, 5) for i in range(14)]
    page = open_page(tmp_path / "x.html")
    entries = list_labelled(name_stretches(page, [None, "yard"], tmp_path / "m.csv")).entries
    assert [entry.path for entry in entries] == [frames / f"{i:06}.npy" for i in range(6, 14)]
    assert page.locator("#lines polyline").last.get_attribute("style") == f"stroke:{colour('yard')}"
    assert "--scans_in=sensor" in page.text_content("#command")


def test_folders_of_one_name_stay_apart(two_way_model, sweep, open_page, name_stretches, tmp_path):
    names = [f"{day}/velodyne_points/data" for day in ("mon", "tue")]
    for name in names:
        (frames := tmp_path / "raw" / name).mkdir(parents=True)
        np.save(frames / "0.npy", sweep("forest"))
    flags = [f"--model={two_way_model}", f"--output={tmp_path / 'x.html'}"]
    assert run(["predict", str(tmp_path / "raw"), *flags]) == 0
    page = open_page(tmp_path / "x.html")
    assert page.evaluate("data.drives.map(drive => drive.name)") == names
    manifest = name_stretches(page, ["wood", "wood"], tmp_path / "m.csv")
    assert len(list_labelled(manifest).sets()) == 2


def test_the_terminal_has_a_line_for_each_stretch(drive, two_way_model, capsys):
    run(["predict", str(drive[0]), f"--model={two_way_model}", "--topic=/points", "--votes=1"])
    lines = [line.split()[-7:-1] for line in capsys.readouterr().out.splitlines()[1:]]
    assert [" ".join(line) for line in lines] == [
        "1.0 s 1.5 s 6 forest",
        "1.6 s 2.3 s 8 urban",
        "2.4 s 2.9 s 6 forest",
    ]


def test_info_describes_a_bag_and_quotes_the_next_command(drive, capsys):
    assert run(["info", str(drive[0]), "--topic=/points"]) == 0
    lines = capsys.readouterr().out.splitlines()
    facts = {line[:10].strip(): line[10:] for line in lines[: lines.index("")]}
    assert (facts["sweeps"], facts["duration"][:5]) == ("20, at 10.0 Hz", "2.9 s")
    assert facts["fields"] == "x, y, z, intensity"
    assert "hdl32e" in facts["sensor"]
    assert float(facts["mount"].split()[1]) == pytest.approx(2.05, abs=0.3)
    assert shlex.split(lines[-1])[:4] == ["mpo-jax", "predict", str(drive[0]), "--topic=/points"]
    assert run(["info", str(drive[0])]) == 0
    assert "the first of 2" in capsys.readouterr().out
    assert run(["info", "absent.bag"]) == 2


def row(i, label="a", **facts):
    prediction = Prediction(label, np.ones(1), ("a",), False, np.array([3.0, 4.0]))
    result = ScanResult(0, "s", elapsed=i / 10, prediction=prediction, **facts)
    return Drive(Path("d.bag"), True), result, Update(label, np.ones(1))


def test_geojson_never_takes_metres_for_degrees(tmp_path):
    def features(rows):
        write_geojson(path := tmp_path / "x.geojson", rows, False)
        return json.loads(path.read_text())["features"]

    one, two = features(row(i, "a" if i < 2 else "unknown", fix=(130 + i, 33)) for i in range(4))
    assert one["geometry"] == {
        "type": "LineString",
        "coordinates": [[130, 33], [131, 33], [132, 33]],
    }
    assert (two["properties"]["category"], two["properties"]["probability"]) == ("unknown", None)
    (local,) = features(row(i, position=(i, 2, 3)) for i in range(2))
    assert (local["geometry"], local["properties"]["local_route"]) == (None, [[0, 2, 3], [1, 2, 3]])
    with pytest.raises(ValueError, match="no scan has a GPS fix or a pose"):
        features([row(0)])


def test_a_long_drive_is_kept_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(drive_log, "MAX_STEPS", 30)
    monkeypatch.setattr(drive_log, "MAX_SKETCH_BYTES", 20)
    log = drive_log.DriveLog()
    for i in range(100):
        log.add(*row(i, extra=Sketch("p", "o", 10) if log.wants_sketch() else None))
    assert [step.start for step in log.steps] == [i / 10 for i in range(0, 100, 4)]
    np.testing.assert_allclose([step.embedding for step in log.steps], [[2.4, 3.2]] * 25)
    assert [number for number, _ in log.sketches] == [*range(0, 100, 16)]


def test_what_is_on_the_left_is_drawn_on_the_left():
    points = np.tile(np.float32([0.01, 4.96, 0]), (20, 1))
    assert np.argwhere(panorama(points, 20))[:, 1].tolist() == [120]
    assert np.argwhere(overhead(points)[0]).tolist() == [[119, 60]]
