"""A dataset's source in the simulator."""

import functools
import math
from collections.abc import Iterator

import numpy as np

from mpo_jax.categories import CATEGORIES
from mpo_jax.data.sets import MAX_SETS, ScanSet
from mpo_jax.data.settings import PRESETS, DataSettings
from mpo_jax.data.source import Job, Source
from mpo_jax.errors import InputError, check_choice
from mpo_jax.evaluation import published
from mpo_jax.geometry.sensors import Sensor
from mpo_jax.geometry.view import MAX_PIXELS
from mpo_jax.scans.scan import Scan
from mpo_jax.simulation import clouds, drives
from mpo_jax.simulation.rigs import Rig, random_rig

MAX_SCANS = 2_000_000
CAR_HEIGHT = 2.05


def simulated_source(settings: DataSettings) -> Source:
    """Each set drives through sites of its own. With no sensor named, each scan has another."""
    sets = len(settings.categories) * settings.sets
    if not 0 < sets <= MAX_SETS or sets * settings.scans_per_set > MAX_SCANS:
        raise InputError(
            f"the simulator makes from 1 to {MAX_SCANS:,} scans a dataset, in up to {MAX_SETS:,} "
            "sets; see data.categories, data.sets and data.scans_per_set"
        )
    if math.prod(settings.rays) > MAX_PIXELS:
        raise InputError(f"data.rays may give a scan up to {MAX_PIXELS:,} rays")
    sensor = settings.replace(projection="beams").view().sensor
    is_varied = settings.projection == "points" and not sensor
    for category in () if is_varied else settings.categories:
        check_choice("data.categories", category, CATEGORIES)
    if sensor and settings.rays:
        sensor = drives.reduced(sensor, (settings.rays[0], settings.rays[1]))
    counts = _scans_by_set(settings)
    categories = tuple(counts)
    places = [(c, index, count) for c in categories for index, count in enumerate(counts[c])]

    def jobs(number: int) -> Iterator[Job]:
        category, index, count = places[number]
        along = math.ceil(count / settings.sites_per_set)
        for position in range(0, count, settings.stride):
            site = index * settings.sites_per_set + position // along
            scans = functools.partial(_scans, settings, sensor, category, index, position, along)
            if is_varied:
                scans = functools.partial(
                    _clouds, category, site, position % along, along, settings.seed
                )
            yield Job(scans, drive=position // along)

    return Source(
        categories=categories,
        sets=tuple(
            ScanSet(categories.index(category), f"set{index + 1:02}", number, index)
            for number, (category, index, _) in enumerate(places)
        ),
        jobs=jobs,
        size=sum(math.ceil(count / settings.stride) for _, _, count in places),
        largest=16 * len(sensor.elevations) * sensor.azimuths if sensor else 0,
        identity={"clouds": clouds.VERSION} if is_varied else {"simulator": drives.VERSION},
        simulated=True,
    )


def _scans(
    settings: DataSettings,
    sensor: Sensor | None,
    category: str,
    index: int,
    position: int,
    along: int,
) -> list[Scan]:
    """The scan at a position of a set that takes `along` scans at each of its sites."""
    if sensor:
        rig = Rig(sensor, settings.height or CAR_HEIGHT, (0, 0))
    else:
        seeds = [settings.seed, CATEGORIES.index(category), index, position, 1]
        rig = random_rig(np.random.default_rng(seeds))
    place = (category, index * settings.sites_per_set + position // along, position % along, along)
    return [drives.simulate_scan(*place, **rig._asdict(), seed=settings.seed)]


def _clouds(category: str, site: int, position: int, count: int, seed: int) -> list[Scan]:
    return [clouds.simulate_cloud(category, site, position, count, seed)]


def _scans_by_set(settings: DataSettings) -> dict[str, tuple[int, ...]]:
    if settings.like:
        _refuse_counts(settings)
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


def _refuse_counts(settings: DataSettings) -> None:
    """`like` replaces the counts that a preset came with, but not those that the user has set."""
    presets = [DataSettings(), *(p for p in PRESETS.values() if p.sensor == settings.sensor)]
    for key in ("categories", "sets", "scans_per_set"):
        if all(getattr(settings, key) != getattr(preset, key) for preset in presets):
            raise InputError(
                f"data.like={settings.like} decides data.{key}; leave that unset, or give "
                "--config.data.like= with no value"
            )
