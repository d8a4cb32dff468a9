import socket

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def data_dir(tmp_path, monkeypatch):
    """TFDS's folder. TFDS swallows network errors, so attempts are also collected."""
    from tensorflow_datasets.core.utils import gcs_utils

    attempts = []

    def refuse(*args, **kwargs):
        attempts.append(args)
        raise OSError("no network")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(gcs_utils, "gcs_path", refuse)  # TensorFlow has sockets of its own.
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    yield tmp_path / "tfds"
    assert not attempts


@pytest.fixture(scope="session")
def write_room():
    """Writes what an HDL-32E sees in a sphere: every depth of its panorama is `metres` / 100."""
    up = np.radians(10.67 - np.arange(32) * 4 / 3)[:, None]
    around = np.pi - (np.arange(64) + 0.5) * (2 * np.pi / 64)
    axes = np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)
    rays = np.stack(np.broadcast_arrays(*axes), axis=-1)

    def write_room(path, metres, intensity=51.0):
        path.parent.mkdir(parents=True, exist_ok=True)
        extra = [] if intensity is None else [np.full((32, 64), intensity)]
        np.save(path, np.dstack([metres * rays, *extra]).astype(np.float32))

    return write_room


@pytest.fixture
def raw(tmp_path, write_room):
    """Sparse MPO's layout, with 4 sets of coast and 3 of forest. Set K has K scans.

    A scan's range in metres is 1 + 50 x its class + 10 x its set + its number.
    """
    for label, sets in enumerate((4, 3)):
        for k in range(1, sets + 1):
            for scan in range(k):
                name = f"raw/Data/class{label}_set{k:03}_scan{scan:05}.npy"
                write_room(tmp_path / name, 1 + 50 * label + 10 * k + scan)
    return tmp_path / "raw"


@pytest.fixture(scope="session")
def metres():
    """The range in each of some examples of rooms."""
    return lambda examples: [round(100 * float(np.median(e["depth"]))) for e in examples]
