import pytest

from mpo_jax.cli.main import run
from mpo_jax.scans.read import read_scan

TINY = ["--config.data.sets=2", "--config.data.scans_per_set=1", "--config.data.categories=coast"]


def simulate(output, *flags, config="sim_sparse"):
    rays = "--config.data.rays=32,64"
    return run(["simulate", f"--config={config}", f"--output={output}", rays, *TINY, *flags])


def scans(folder):
    return {file.name: file.read_bytes() for file in folder.glob("Coast/*")}


def test_the_same_command_gives_the_same_files_and_another_seed_others(tmp_path, capsys):
    assert simulate(tmp_path / "a") == simulate(tmp_path / "b", config="sparse") == 0
    assert "Wrote 2 simulated scans" in capsys.readouterr().out
    assert sorted(scans(tmp_path / "a")) == [f"coast_set0{k}.scan00001.pcd" for k in (1, 2)]
    assert scans(tmp_path / "a") == scans(tmp_path / "b")
    assert simulate(tmp_path / "c", "--config.data.seed=1") == 0
    assert scans(tmp_path / "a") != scans(tmp_path / "c")


def test_only_the_first_scans_are_full_size(tmp_path):
    assert simulate(tmp_path, "--full_size=1", "--layout=sparse_npy") == 0
    shapes = [read_scan(file).grid.shape for file in sorted(tmp_path.glob("Data/*"))]
    assert shapes == [(32, 2166), (32, 64)]


def test_other_files_are_never_replaced_or_joined(tmp_path, capsys):
    assert simulate(tmp_path / "a") == 0
    before = scans(tmp_path / "a")
    assert simulate(tmp_path / "a", "--config.data.seed=1") == simulate(tmp_path) == 2
    assert capsys.readouterr().err.count("already holds other files") == 2
    assert scans(tmp_path / "a") == before


def test_an_interrupted_folder_is_refused_until_it_is_finished(tmp_path, monkeypatch, capsys):
    from mpo_jax.jobs import simulate as module

    def interrupted(layout, root, category, set_index, *rest):
        if set_index:
            raise KeyboardInterrupt
        write_scan(layout, root, category, set_index, *rest)

    raw, write_scan = tmp_path / "raw", module.write_scan
    prepare = ["prepare", "--config=sparse", f"--config.data.path={raw}"]
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    with monkeypatch.context() as patch:
        patch.setattr(module, "write_scan", interrupted)
        assert simulate(raw) == 1
    assert run(prepare) == 2
    assert "`simulate` has not finished" in capsys.readouterr().err
    assert simulate(raw) == run(prepare) == 0
    assert "2 simulated scans" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--layout=pcd", "choose from sparse_pcd"),
        ("--layout=dense_npy", "only data.sensor=focus3d"),
        ("--full_size=-1", "at least 0"),
        ("--config.data.scans_per_set=9999999", "2,000,000 scans"),
        ("--config.data.rays=99999,99999", "rays"),
        ("--config.data.path=x", "reads no files"),
    ],
)
def test_bad_flags_write_nothing(tmp_path, capsys, flag, message):
    assert simulate(tmp_path / "raw", flag) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "raw").exists()
