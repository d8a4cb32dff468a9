"""Recognizes the scans that a model learnt from, wherever their files have been copied."""

import hashlib

import numpy as np


def fingerprints(depths: np.ndarray) -> np.ndarray:
    """(N,) uint64 digests of (N, rows, columns) depth images.

    They take a few hundred pixels, so coarsely that a dataset's float16 copy gives the same, and
    another machine's rounding seldom shows. A pixel outside the view counts as no return.
    """
    rows, columns = depths.shape[1:]
    sample = depths[:, :: max(rows // 16, 1), :: max(columns // 32, 1)]
    pixels = np.maximum(sample, 0).astype("<f2").view("<u2") >> 3
    digests = (hashlib.blake2b(image.tobytes(), digest_size=8).digest() for image in pixels)
    return np.frombuffer(b"".join(digests), "<u8")
