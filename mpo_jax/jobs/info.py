"""What a file, a folder or a recording holds, from its index and its first few scans."""

import collections
import contextlib
import dataclasses
import datetime
import itertools
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.progress import counted
from mpo_jax.scans.files import is_recording
from mpo_jax.scans.options import ReadOptions
from mpo_jax.scans.read import read_scans, summarize
from mpo_jax.scans.recording import Summary, Topic
from mpo_jax.scans.scan import Scan

Facts = Iterator[tuple[str, str]]  # Each has a name and a text.

_CLOUD = "sensor_msgs/msg/PointCloud2"
_SWEEPS = 6  # To read, for the rate and a whole turn.


class Inspection:
    """Describes `path`, whose scan files or recordings are `files`, by the first of those."""

    def __init__(self, path: Path, files: list[Path], options: ReadOptions) -> None:
        self._path, self._files, self._options = path, files, options
        self._summary = summarize(files[0]) if is_recording(files[0]) else None
        self.topics = self._summary.topics if self._summary else ()

    def facts(self) -> Facts:
        """All but the table of topics."""
        if self._files != [self._path]:
            kinds = collections.Counter(file.suffix.lower() or "bag" for file in self._files)
            yield "files", ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
            yield "first", str(self._files[0])
        if self._summary:
            yield from self._recording(self._summary)
            if not any(topic.has_sweeps for topic in self.topics):
                return
        with contextlib.closing(read_scans(self._files[0], **self._options.keywords())) as scans:
            first = list(itertools.islice(scans, _SWEEPS if self._summary else 1))
        if not first:
            raise InputError(f"{self._files[0]}: holds no scans")
        if self._summary:
            yield "sweeps", self._sweeps(self._summary, first)
            name = self._summary.choose(self._options.topic)[0]
            if any(topic.name == name and topic.type == _CLOUD for topic in self.topics):
                yield "fields", _cloud_fields(self._files[0], name)
        scan = max(first, key=lambda scan: len(scan.xyz))
        yield from _contents(scan, first[-1])
        if len(scan.xyz):
            yield "sensor", _sensor(scan)
            yield "mount", _mount(scan)

    def rate(self, topic: Topic) -> str:
        """Its messages a second, over the whole recording."""
        seconds = self._summary.last - self._summary.first if self._summary else 0
        return f"{(topic.count - 1) / seconds:.1f}" if seconds and topic.count > 1 else ""

    def command(self) -> list[str]:
        """The words of the command to run next. Call it after `facts`, which may choose a topic."""
        if self._summary:
            try:
                self._summary.choose(self._options.topic)
            except InputError as error:
                raise InputError(f"{self._files[0]}: {error}") from error
        path = f"./{self._path}" if str(self._path).startswith("-") else str(self._path)
        flags = [f"--{name}={value}" for name, value in self._options.keywords().items()]
        if self._summary or len(self._files) > 1:
            flags.append(f"--output={self._path.resolve().stem}.html")
        return ["mpo-jax", "predict", path, *flags]

    def _recording(self, summary: Summary) -> Facts:
        start = datetime.datetime.fromtimestamp(summary.first, datetime.UTC)
        yield (
            "duration",
            f"{summary.last - summary.first:,.1f} s, from {start:%Y-%m-%d %H:%M:%S} UTC",
        )
        lidars = [topic for topic in summary.topics if topic.has_sweeps]
        if not lidars:
            return
        remark = ""
        try:
            names = summary.choose(self._options.topic)
        except InputError as error:
            if self._options.topic:
                raise InputError(f"{self._files[0]}: {error}") from error
            names, remark = [lidars[0].name], f", the first of {len(lidars)}; --topic shows another"
            self._options = dataclasses.replace(self._options, topic=names[0])
        yield "topic", ",".join(names) + remark

    def _sweeps(self, summary: Summary, first: list[Scan]) -> str:
        """A message may be a packet or part of a turn, so only the first sweeps give the rate."""
        times = [scan.elapsed or 0.0 for scan in first]
        period = float(np.median(np.diff(times))) if len(times) > 1 else 0.0
        if period <= 0:
            return f"{len(first)}" if len(first) < _SWEEPS else "many, all with one time"
        if len(first) < _SWEEPS:
            return f"{len(first)}, at {1 / period:.1f} Hz"
        count = round((summary.last - summary.first - times[0]) / period) + 1
        name = summary.choose(self._options.topic)[0]
        messages = next((topic.count for topic in summary.topics if topic.name == name), count)
        number = f"{messages:,}" if messages < 1.5 * count else f"about {count:,}"
        return f"{number}, at {1 / period:.1f} Hz"


def _cloud_fields(path: Path, topic: str) -> str:
    from mpo_jax.scans.bags.open import open_bag
    from mpo_jax.scans.messages import deserialize

    cloud = deserialize(next(open_bag(path).messages([topic])), _CLOUD)
    return ", ".join(field.name for field in cloud.fields)


def _contents(scan: Scan, latest: Scan) -> Facts:
    grid = ", on a grid of {} x {}".format(*scan.grid.shape) if scan.grid else ""
    yield "points", f"{counted(len(scan.xyz), 'return')} in a scan{grid}"
    fields = "x, y, z"
    if scan.intensity is not None and len(scan.intensity):
        fields += f", intensity ({scan.intensity.min():.4g} to {scan.intensity.max():.4g})"
    yield "read as", fields
    if scan.frame:
        yield "frame", scan.frame
    kinds = {"poses": latest.position, "GPS": latest.latitude}
    known = [name for name, value in kinds.items() if value is not None]
    yield "route", " and ".join(known) or "no poses or GPS at the start"


def _sensor(scan: Scan) -> str:
    from mpo_jax.geometry.beams.checks import check_scale
    from mpo_jax.geometry.beams.survey import survey
    from mpo_jax.geometry.view import View

    try:
        check_scale(scan)
    except InputError as error:
        return f"not recognized: {error}"
    grid = survey(scan, View())[1]
    if not grid.on_beams:
        return "no beams show: it has none, or the cloud was merged, thinned or moved"
    beams = f"{len(grid.beams)} beams from {grid.beams[0]:.1f} to {grid.beams[-1]:.1f} degrees"
    return f"likely {grid.sensor.name}: {beams}" if grid.sensor else beams


def _mount(scan: Scan) -> str:
    from mpo_jax.geometry.points.project import views_of
    from mpo_jax.geometry.points.render import MIN_SUPPORT

    slope_x, slope_y, height, support = map(float, views_of(scan.xyz).ground)
    if not support >= MIN_SUPPORT:
        return "no clear ground in this scan"
    tilt = math.atan(math.hypot(slope_x, slope_y))
    above = -height * math.cos(tilt)
    place = f"{above:.1f} m above the ground" if above > 0.15 else "with its origin on the ground"
    return f"likely {place}, tilted {counted(round(math.degrees(tilt)), 'degree')} against it"
