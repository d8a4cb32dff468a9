"""A dataset's source in the simulator."""

from collections.abc import Iterator

from mpo_jax.categories import CATEGORIES
from mpo_jax.data.sets import ScanSet
from mpo_jax.data.settings import DataSettings
from mpo_jax.data.source import Job, Source
from mpo_jax.errors import InputError
from mpo_jax.evaluation import published
from mpo_jax.simulation import drives

MAX_SCANS = 2_000_000
CAR_HEIGHT = 2.05


def simulated_source(settings: DataSettings) -> Source:
    """One drive through a site of its own for each category and set."""
    if (sensor := settings.view().sensor) is None:
        raise InputError("the simulator needs a sensor's name or beam table in data.sensor")
    if settings.rays:
        sensor = drives.reduced(sensor, (settings.rays[0], settings.rays[1]))
    if not 0 < len(settings.categories) * settings.sets * settings.scans_per_set <= MAX_SCANS:
        raise InputError(f"the simulator makes from 1 to {MAX_SCANS:,} scans a dataset")
    counts = _scans_by_set(settings)
    categories = tuple(counts)
    places = [(c, index) for c in categories for index in range(len(counts[c]))]

    def jobs(number: int) -> Iterator[Job]:
        category, index = places[number]
        count, height = counts[category][index], settings.height or CAR_HEIGHT
        for position in range(0, count, settings.stride):
            place = (category, index, position, count, sensor)
            yield Job(lambda p=place: [drives.simulate_scan(*p, seed=settings.seed, height=height)])  # type: ignore[misc]

    return Source(
        categories=categories,
        sets=tuple(
            ScanSet(categories.index(category), f"set{index + 1:02}", number, index)
            for number, (category, index) in enumerate(places)
        ),
        jobs=jobs,
        size=sum(len(range(0, count, settings.stride)) for own in counts.values() for count in own),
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
