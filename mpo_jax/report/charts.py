"""The geometry of charts, in percent of the plot, so that they stretch and their text does not."""

import dataclasses
import math
from collections.abc import Iterable, Sequence


@dataclasses.dataclass(frozen=True)
class Axis:
    """A linear scale with round ticks."""

    low: float
    high: float
    ticks: tuple[float, ...]

    @classmethod
    def around(cls, values: Iterable[float], ceiling: float = math.inf) -> "Axis":
        """Spans the values and ends on ticks. A flat line gets room, but not above `ceiling`."""
        values = list(values)
        low, high = min(values), max(values)
        if high - low < 1e-6:
            low, high = max(low - 1, min(low, 0)), min(high + 1, ceiling)
        step = _step(high - low)
        first, last = math.floor(low / step + 1e-6), math.ceil(high / step - 1e-6)
        ticks = tuple(round(index * step, 9) for index in range(first, last + 1))
        return cls(ticks[0], ticks[-1], ticks)

    @classmethod
    def counting(cls, last: int) -> "Axis":
        """Whole numbers from 1."""
        last = max(last, 2)
        step = max(1, int(_step(last)))
        return cls(1, last, tuple(sorted({1, *range(step, last + 1, step)})))

    def at(self, value: float) -> float:
        """How far along a value lies, in percent."""
        return round(100 * (value - self.low) / (self.high - self.low), 1)


@dataclasses.dataclass(frozen=True)
class Line:
    """Values at x = 1, 2, ..., with a CSS class, and perhaps a dot at one x."""

    values: Sequence[float]
    style: str
    mark: int | None = None


@dataclasses.dataclass(frozen=True)
class Chart:
    """Lines on shared axes."""

    lines: Sequence[Line]
    x: Axis
    y: Axis

    @classmethod
    def of(cls, lines: Sequence[Line], include: Sequence[float] = (), top: float = 100) -> "Chart":
        """With axes that fit the lines, and the y values in `include`."""
        values = [*include, *(value for line in lines for value in line.values)]
        last = max(len(line.values) for line in lines)
        return cls(lines, Axis.counting(last), Axis.around(values, top))

    def points(self, line: Line) -> str:
        """For an SVG polyline in a box of 100 x 100."""
        pairs = enumerate(line.values, 1)
        return " ".join(f"{self.x.at(x):g},{100 - self.y.at(y):.4g}" for x, y in pairs)


def _step(span: float) -> float:
    """The least of 1, 2 or 5 times a power of ten that cuts the span into at most five."""
    power = 10.0 ** math.floor(math.log10(span / 5))
    return next(power * factor for factor in (1, 2, 5, 10) if 5 * power * factor >= span - 1e-9)
