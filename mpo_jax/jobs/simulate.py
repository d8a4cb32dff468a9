"""Writes a config's simulated scans as raw files."""

import functools
import json
from collections.abc import Iterator
from pathlib import Path

from mpo_jax.categories import SIMULATED_MARK, UNFINISHED_MARK
from mpo_jax.data.settings import PRESETS, DataSettings
from mpo_jax.data.simulated_source import simulated_source
from mpo_jax.data.source import Job
from mpo_jax.errors import InputError, check_at_least, check_choice
from mpo_jax.progress import SILENT, Progress
from mpo_jax.scans.files import find_scan_files
from mpo_jax.simulation.layouts import LAYOUTS, write_scan
from mpo_jax.storage import replacing, write_text

_CLOUDS = "clouds"  # The layout that `folder` reads: CATEGORY/SET/NUMBER.pcd, with bare points.


def write_simulated(
    settings: DataSettings,
    output: Path,
    layout: str | None = None,
    full_size: int = 0,
    progress: Progress = SILENT,
) -> int:
    """Fills a new folder, marks it as simulated, and returns the number of scans.

    Args:
      settings: Simulated data, or MPO's, which stands for the simulated data of its shape.
      output: An empty folder, or one that the same call has written to.
      layout: One of `LAYOUTS`, or "clouds"; by default, that of the download for the sensor.
      full_size: How many of the first scans get all the sensor's rays.
      progress: Told how the work goes.
    """
    settings = _simulated_twin(settings)
    if settings.projection == "points" and settings.sensor == "auto":
        if layout not in (None, _CLOUDS) or full_size:
            raise InputError(
                "this config simulates clouds with no grid, so it takes neither --full_size nor "
                "MPO's layouts; leave them out, or give --config=sim_sparse"
            )
        layout = _CLOUDS
    layout = layout or ("dense_ptx" if settings.sensor == "focus3d" else "sparse_pcd")
    check_choice("--layout", layout, (*LAYOUTS, _CLOUDS))
    check_at_least("--full_size", full_size, 0)
    if layout == "dense_npy" and settings.sensor != "focus3d":
        raise InputError("dense_npy stores no angles, so it takes only data.sensor=focus3d")
    source, full = simulated_source(settings), simulated_source(settings.replace(rays=()))
    _claim(output, [settings.changes(), source.identity, layout, full_size], source.size)

    def jobs() -> Iterator[tuple[str, int, int, Job]]:
        left = full_size
        for index, scan_set in enumerate(source.sets):
            for position, pair in enumerate(zip(source.jobs(index), full.jobs(index), strict=True)):
                yield source.categories[scan_set.category], scan_set.split, position, pair[left > 0]
                left -= 1

    with progress.task("simulating", source.size, "scan") as advance:
        for _ in (full if full_size else source).map(
            functools.partial(_write, layout, output), jobs()
        ):
            advance(1)
    (output / UNFINISHED_MARK).unlink(missing_ok=True)
    return source.size or 0


def _write(layout: str, output: Path, work: tuple[str, int, int, Job]) -> None:
    category, set_index, position, job = work
    (scan,) = job.scans()
    if layout != _CLOUDS:
        write_scan(layout, output, category, set_index, position, scan)
        return
    count = len(scan.xyz)
    header = (
        f"VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH {count}\nHEIGHT 1\n"
        f"VIEWPOINT 0 0 0 1 0 0 0\nPOINTS {count}\nDATA binary\n"
    )
    with replacing(output / category / f"set{set_index + 1:02}" / f"{position + 1:05}.pcd") as file:
        file.write_bytes(header.encode() + scan.xyz.astype("<f4").tobytes())


def _simulated_twin(settings: DataSettings) -> DataSettings:
    if settings.dataset == "mpo_dense":
        usual, twin = PRESETS["mpo_dense/paper"], PRESETS["mpo_sim/dense"]
        changes = {k: v for k, v in vars(settings).items() if v != getattr(usual, k)}
        return twin.replace(**changes)
    return settings.replace(dataset="mpo_sim")


def _claim(output: Path, recipe: object, scans: int | None) -> None:
    """Simulated files must never replace, or mix with, any others."""
    mark = output / SIMULATED_MARK
    text = f"These scans are simulated by mpo-jax. They are not MPO.\n{json.dumps(recipe)}\n"
    is_ours = mark.is_file() and mark.read_bytes() == text.encode()
    if any(output.glob("[!.]*")) and not is_ours:
        raise InputError(f"{output}: already holds other files; choose a new or empty --output")
    # A finished folder stays finished, since each of its files is replaced by its equal.
    if not is_ours or len(find_scan_files(output)) != scans:
        write_text(output / UNFINISHED_MARK, "")
        write_text(mark, text)
