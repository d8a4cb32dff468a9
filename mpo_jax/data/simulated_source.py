"""A dataset's source in the simulator."""

import functools
import math
from collections.abc import Callable, Iterator

import numpy as np

from mpo_jax.categories import CATEGORIES
from mpo_jax.data.sets import ScanSet
from mpo_jax.data.settings import DataSettings
from mpo_jax.data.source import Job, Source
from mpo_jax.errors import InputError
from mpo_jax.evaluation import published
from mpo_jax.parallel import in_process
from mpo_jax.scans.scan import Scan
from mpo_jax.simulation import drives
from mpo_jax.simulation.rigs import Rig, random_rig

MAX_SCANS = 2_000_000
CAR_HEIGHT = 2.05

_WORTH_PROCESSES = 200  # Scans. Fewer are done before the processes would have started.


def simulated_source(settings: DataSettings) -> Source:
    """Each set drives through sites of its own. With no sensor named, each scan has another."""
    sensor = settings.view().sensor
    if sensor and settings.rays:
        sensor = drives.reduced(sensor, (settings.rays[0], settings.rays[1]))
    if not 0 < len(settings.categories) * settings.sets * settings.scans_per_set <= MAX_SCANS:
        raise InputError(f"the simulator makes from 1 to {MAX_SCANS:,} scans a dataset")
    counts = _scans_by_set(settings)
    categories = tuple(counts)
    places = [(c, index) for c in categories for index in range(len(counts[c]))]

    size = sum(len(range(0, count, settings.stride)) for own in counts.values() for count in own)
    simulate: Callable[..., Scan] = drives.simulate_scan
    if size >= _WORTH_PROCESSES:
        simulate = functools.partial(in_process, simulate)

    def scan(category: str, index: int, position: int) -> list[Scan]:
        along = math.ceil(counts[category][index] / settings.sites_per_set)
        site = index * settings.sites_per_set + position // along
        rig = (
            Rig(sensor, settings.height or CAR_HEIGHT, (0, 0))
            if sensor
            else random_rig(
                np.random.default_rng(
                    [settings.seed, CATEGORIES.index(category), index, position, 1]
                )
            )
        )
        place = (category, site, position % along, along)
        return [simulate(*place, **rig._asdict(), seed=settings.seed)]

    def jobs(number: int) -> Iterator[Job]:
        category, index = places[number]
        for position in range(0, counts[category][index], settings.stride):
            yield Job(functools.partial(scan, category, index, position))

    return Source(
        categories=categories,
        sets=tuple(
            ScanSet(categories.index(category), f"set{index + 1:02}", number, index)
            for number, (category, index) in enumerate(places)
        ),
        jobs=jobs,
        size=size,
        identity={"simulator": drives.VERSION},
        simulated=True,
    )


def _scans_by_set(settings: DataSettings) -> dict[str, tuple[int, ...]]:
    if settings.like == "ltp_paper":
        return dict(published.LTP_SCANS_BY_PLACE)
    if settings.like:
        sets = published.SET_COUNTS[settings.like]
        return {
            category: tuple(len(range(index, total, sets)) for index in range(sets))
            for category, total in zip(
                CATEGORIES, published.SCAN_COUNTS[settings.like], strict=True
            )
        }
    return dict.fromkeys(sorted(settings.categories), (settings.scans_per_set,) * settings.sets)
