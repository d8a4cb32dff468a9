"""Recognizes the scans that a model learnt from, wherever their files have been copied."""

import hashlib

import numpy as np


def fingerprints(depths: np.ndarray) -> np.ndarray:
    """(N,) uint64 digests of (N, rows, columns) depth images.

    They take a few hundred pixels, coarsely enough that another machine's rounding is unlikely
    to show.
    """
    rows, columns = depths.shape[1:]
    pixels = (depths[:, :: max(rows // 16, 1), :: max(columns // 32, 1)] * 509.3).astype("<i2")
    digests = (hashlib.blake2b(image.tobytes(), digest_size=8).digest() for image in pixels)
    return np.frombuffer(b"".join(digests), "<u8")
