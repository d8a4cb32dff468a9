import re
import sys
from pathlib import Path

import numpy as np
import pytest

from mpo_jax.cli.main import run

TINY = ["--config.data.sets=2", "--config.data.scans_per_set=1"]
RAYS = {"sparse": "--config.data.rays=32,96", "dense": "--config.data.rays=48,96"}
LAYOUTS = ("sparse_pcd", "sparse_npy", "dense_ptx", "dense_npy")


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    root = tmp_path_factory.mktemp("raw")
    for layout in LAYOUTS:
        kind = layout.partition("_")[0]
        flags = [f"--config=sim_{kind}", f"--layout={layout}", f"--output={root / layout}"]
        assert run(["simulate", *flags, RAYS[kind], *TINY]) == 0
    return root


@pytest.fixture(autouse=True)
def data_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    return tmp_path / "tfds"


def examples(capsys, *flags):
    """Those under the name that `prepare` prints."""
    import tensorflow_datasets as tfds

    assert run(["prepare", *flags]) == 0
    name = re.search("TFDS name: (.*)", capsys.readouterr().out)[1]
    return list(tfds.data_source(name, split="all"))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("native", [False, True])
def test_every_layout_gives_the_simulators_own_panoramas(raw, capsys, layout, native):
    kind = layout.partition("_")[0]
    size = [
        "--config.data.shape=48,96" if kind == "dense" else "--config.data.shape=32,96"
    ] * native
    direct = examples(capsys, f"--config=sim_{kind}", RAYS[kind], *TINY, *size)
    read = examples(capsys, f"--config={kind}", f"--config.data.path={raw / layout}", *size)
    assert [(e["set"], e["label"]) for e in read] == [(k, c) for k in range(2) for c in range(6)]
    if not native:
        assert read[0]["depth"].shape == {"sparse": (32, 384), "dense": (192, 576)}[kind]
    for key in ("depth", "reflectance"):
        # Text keeps four decimals.
        np.testing.assert_allclose([e[key] for e in read], [e[key] for e in direct], atol=1e-4)


def test_a_relative_path_and_what_is_printed(raw, data_dir, capsys, monkeypatch):
    monkeypatch.chdir(raw)
    assert run(["prepare", "--config=sparse", "--config.data.path=sparse_npy"]) == 0
    out, err = capsys.readouterr()
    assert re.search(r"^indoor_parking +2 +2$", out, re.MULTILINE)
    assert Path(re.search("Folder: (.*)", out)[1]).is_relative_to(data_dir)
    assert "12 simulated scans in 12 sets" in err and "differ from Table II" in err
    monkeypatch.chdir(raw / "sparse_npy")
    assert run(["prepare", "--config=sparse", "--config.data.path=."]) == 0
    again = capsys.readouterr()
    assert again.out == out and "Preparing" not in again.err


@pytest.mark.parametrize(
    ("config", "layout", "message"),
    [
        ("sparse", "dense_ptx", "use --config=dense"),
        ("sparse", "dense_npy", "use --config=dense"),
        ("dense", "sparse_pcd", "use --config=sparse"),
        ("sparse", None, "Kyushu University"),
        ("folder", None, "give your scans as --config.data.path=DIR"),
        ("sparse", "missing", "data.path is not a folder"),
    ],
)
def test_the_wrong_files_or_none(raw, data_dir, capsys, config, layout, message):
    path = [f"--config.data.path={raw / layout}"] if layout else []
    assert run(["prepare", f"--config={config}", *path]) == 2
    listed = "Passed over: sidecar: .*\nPreparing .*\n" if "--config=" in message else ""
    assert re.fullmatch(f"{listed}error: .*{message}.*\n", capsys.readouterr().err)
    assert not list(data_dir.rglob("dataset_info.json"))


def test_beam_without_its_extra_says_how_to_install_it(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "apache_beam", None)
    assert run(["prepare", "--config=demo", "--beam"]) == 2
    assert 'pip install ".[beam]"' in capsys.readouterr().err
