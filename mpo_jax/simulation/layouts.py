"""Writes organized scans as the files of MPO's four layouts."""

import io
from pathlib import Path

import numpy as np

from mpo_jax.categories import CATEGORIES, MPO_FOLDERS
from mpo_jax.errors import InputError, check_choice
from mpo_jax.scans.scan import Scan
from mpo_jax.storage import replacing

LAYOUTS = ("sparse_pcd", "sparse_npy", "dense_ptx", "dense_npy")

_LINES_A_WRITE = 200_000
_PREVIEW_COLUMNS = 256


def write_scan(
    layout: str, root: Path, category: str, set_index: int, position: int, scan: Scan
) -> Path:
    """Writes a scan below `root`, and returns the path of the file that holds its geometry.

    Sets and positions count from 0 here and from 1 in the names. Intensities are written as they
    are. A file appears under its name only when it is whole.
    """
    check_choice("the layout", layout, LAYOUTS)
    label, drive, number = CATEGORIES.index(category), set_index + 1, position + 1
    cells = _cells(scan)
    download = root / MPO_FOLDERS[label] / f"{category}_set{drive:02d}"
    if layout == "sparse_pcd":
        path = Path(f"{download}.scan{number:05d}.pcd")
        _write_text(path, _pcd_header(*cells.shape[:2]), cells)
    elif layout == "sparse_npy":
        path = root / "Data" / f"class{label}_set{drive:03d}_scan{number:05d}.npy"
        _write_array(path, cells)
    elif layout == "dense_ptx":
        path = Path(f"{download}.scan{number:03d}.ptx")
        _write_previews(path, cells[..., 3])
        # PTX goes column by column, each from the bottom up.
        _write_text(path, _ptx_header(*cells.shape[:2]), cells[::-1].swapaxes(0, 1))
    else:
        name = f"class{label}_set{drive:02d}_scan{number:03d}.npy"
        path = root / "Data" / "Depth" / name
        _write_array(root / "Data" / "Reflectance" / name, cells[..., 3])
        _write_array(path, np.sqrt(np.einsum("hwk,hwk->hw", cells[..., :3], cells[..., :3])))
    return path


def _cells(scan: Scan) -> np.ndarray:
    """(H, W, 4) x, y, z and intensity; zeros for no return."""
    if scan.grid is None or scan.intensity is None:
        raise InputError(f"{scan.source}: MPO's layouts need an organized scan with intensity")
    cells = np.zeros((*scan.grid.shape, 4), np.float32)
    cells.reshape(-1, 4)[scan.grid.cells, :3] = scan.xyz
    cells.reshape(-1, 4)[scan.grid.cells, 3] = scan.intensity
    return cells


def _pcd_header(rows: int, columns: int) -> str:
    return (
        "VERSION 0.7\nFIELDS x y z intensity\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 1\n"
        f"WIDTH {columns}\nHEIGHT {rows}\nVIEWPOINT 0 0 0 1 0 0 0\n"
        f"POINTS {rows * columns}\nDATA ascii\n"
    )


def _ptx_header(rows: int, columns: int) -> str:
    pose = "0 0 0\n1 0 0\n0 1 0\n0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n"
    return f"{columns}\n{rows}\n{pose}"


def _write_array(path: Path, array: np.ndarray) -> None:
    # Straight to a file, NumPy would report a full disk without saying that it is full.
    content = io.BytesIO()
    np.save(content, np.ascontiguousarray(array))
    with replacing(path) as partial:
        partial.write_bytes(content.getbuffer())


def _write_text(path: Path, header: str, cells: np.ndarray) -> None:
    """The header, then a line for each of (A, B, 4) cells, to four decimals."""
    import pyarrow
    import pyarrow.csv

    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=" ", batch_size=16_384)
    step = max(1, _LINES_A_WRITE // cells.shape[1])
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(header.encode())
        for first in range(0, len(cells), step):
            # Adding 0 turns -0 into 0.
            columns = [cells[first : first + step, :, k].ravel().round(4) + 0 for k in range(4)]
            pyarrow.csv.write_csv(pyarrow.table(columns, names=list("xyzi")), file, options)


def _write_previews(path: Path, intensity: np.ndarray) -> None:
    """The two pictures that lie beside each PTX of the download. Both show the reflectance."""
    from PIL import Image

    step = max(1, intensity.shape[1] // _PREVIEW_COLUMNS)
    small = intensity[::step, ::step]
    picture = Image.fromarray((255 * np.sqrt(small / (small.max() or 1))).astype(np.uint8))
    for suffix, mode in ((".RGB.png", "RGB"), (".Ref.png", "L")):
        with replacing(path.with_suffix(suffix)) as partial:
            picture.convert(mode).save(partial)
