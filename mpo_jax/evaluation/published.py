"""What the two papers report, in percent. None of it was measured by this project."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

CNN_PAPER = "Nakashima et al. (2017)"
LTP_PAPER = "Jung et al. (2014)"


class Published(NamedTuple):
    """A row of Tables V and VI of the CNN paper."""

    ccr_mean: float
    ccr_std: float
    votes: int | None = None
    voted_ccr: float | None = None


# Table II, in the order of `CATEGORIES`.
SCAN_COUNTS = {
    "mpo_sparse": (4298, 6479, 4780, 5445, 7464, 5734),
    "mpo_dense": (103, 116, 105, 108, 106, 112),
}
SET_COUNTS = {"mpo_sparse": 10, "mpo_dense": 7}

# Tables V and VI, by dataset and model. Every method there reads depth alone.
CCR = {
    ("mpo_sparse", "spin"): Published(79.23, 4.51, 40, 88.34),
    ("mpo_sparse", "lbp"): Published(92.00, 4.62, 30, 93.74),
    ("mpo_sparse", "cnn"): Published(94.31, 2.58, 7, 99.42),
    ("mpo_dense", "spin"): Published(89.43, 2.65),
    ("mpo_dense", "lbp"): Published(91.30, 2.74),
    ("mpo_dense", "cnn"): Published(94.93, 6.04),
}


def result_for(dataset: str | None, model: str, channels: Sequence[str]) -> Published | None:
    """The paper's figure for this method on the same dataset and the same channels, if any."""
    return CCR.get((dataset or "", model)) if tuple(channels) == ("depth",) else None


# Tables III and IV: the CNN's confusion matrices, a row for each true category.
CONFUSION = {
    "mpo_sparse": (
        (86.84, 8.27, 0.00, 1.67, 2.83, 0.39),
        (5.37, 93.31, 0.03, 0.09, 1.16, 0.03),
        (0.10, 0.13, 95.98, 1.89, 1.78, 0.13),
        (1.38, 0.06, 1.82, 94.01, 1.82, 1.02),
        (1.23, 0.58, 0.06, 1.49, 96.34, 0.30),
        (0.35, 0.11, 0.00, 0.48, 1.27, 97.79),
    ),
    "mpo_dense": (
        (94.12, 2.94, 0.00, 0.00, 2.94, 0.00),
        (5.04, 90.76, 0.84, 3.36, 0.00, 0.00),
        (0.00, 0.00, 100.0, 0.00, 0.00, 0.00),
        (0.00, 0.00, 10.81, 87.39, 0.00, 1.80),
        (0.00, 0.00, 0.00, 0.96, 99.04, 0.00),
        (0.00, 0.88, 0.00, 0.00, 0.00, 99.12),
    ),
}


def confusion_for(results: Mapping[str, Any]) -> Sequence[Sequence[float]] | None:
    """The paper's matrix, if a run's results are of its CNN on its data."""
    is_same = results["published"] and results["model"] == "cnn"
    return CONFUSION[results["dataset"].partition("/")[0]] if is_same else None


# Table 2 of the 2D-LTP paper, on its own 143 scans. The four joint descriptors have 25 dimensions.
LTP_CCR = {
    "lbp": 79.42,
    "lbp_u4": 84.09,
    "ltp_ci": 81.93,
    "ltp_ni": 93.49,
    "lqp_ci": 86.62,
    "lqp_ni": 91.15,
}

# Its Table 3. The two tables disagree on 2D-LQP CI at 25 dimensions.
LTP_DIMENSIONS = (25, 50, 75, 100)
LTP_CCR_BY_DIMENSIONS = {
    "ltp_ci": (81.93, 81.16, 83.80, 86.65),
    "ltp_ni": (93.49, 83.92, 84.65, 87.49),
    "lqp_ci": (85.48, 85.05, 87.32, 89.76),
    "lqp_ni": (91.15, 83.30, 86.70, 84.46),
}

# Its Table 1: the scans at each place.
LTP_SCANS_BY_PLACE = {
    "forest": (4, 2, 3, 6, 7, 6, 8),
    "outdoor_parking": (6, 6, 8, 8, 4),
    "residential": (5, 5, 4, 4, 13),
    "urban": (5, 5, 5, 7, 8, 6, 8),
}
