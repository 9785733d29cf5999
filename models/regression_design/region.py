"""Where runs may be placed. A point is a row of numbers; a categorical factor holds a code."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np

from mocu.arrays import Bools, Floats, Ints
from mocu.errors import InputError, located
from mocu.inputs.expressions import Expression
from mocu.models.regression_design.schema import MAX_CANDIDATES, Factor

Columns = dict[str, Any]
"""An array for each factor, of numbers or text, with an entry for each point."""

SEARCH_POINTS = (201, 41, 21, 11, 7, 5, 3)
"""The levels of each interval from which the search starts, by the number of intervals."""
FINE_POINTS = (10_001, 241, 61, 21, 11, 7, 5, 3)
"""The same where `where` cuts the intervals, so that they become a grid."""


class Axis(NamedTuple):
    name: str
    values: Floats
    labels: tuple[str, ...] = ()
    """Of a categorical factor."""
    continuous: bool = False


class Region:
    """`points` (candidates, factors) holds all of a finite region, and a grid on intervals."""

    def __init__(
        self, axes: Sequence[Axis], where: Sequence[Expression], listed: Floats | None = None
    ) -> None:
        self.axes = tuple(axes)
        self.names = [axis.name for axis in axes]
        self.intervals = np.flatnonzero([axis.continuous for axis in axes])
        self._shape = tuple(len(axis.values) for axis in axes) if listed is None else None
        self.points = _product([axis.values for axis in axes]) if listed is None else listed
        self._where = where
        self.conditioned = {name for rule in where for name in rule.names}
        self._allowed = self.allows(self.points)
        if not self._allowed.all():
            self.points = self.points[self._allowed]
        if not len(self.points):
            rules = " and ".join(repr(rule.text) for rule in where)
            raise InputError(f"the region is empty: no candidate meets {rules}.")

    def allows(self, points: Floats) -> Bools:
        allowed = np.ones(len(points), bool)
        for rule in self._where:
            with located("where"):
                holds = rule(self.columns(points))
                if not np.isin(holds, (0, 1)).all():
                    raise InputError(f"{rule.text!r} is not a condition, such as 'x + y <= 1'.")
            allowed &= holds == 1
        return allowed

    def contains(self, points: Floats) -> Bools:
        """Whether points meet the conditions, and lie within each factor's range."""
        low, high = self.points.min(axis=0), self.points.max(axis=0)
        margin = 1e-9 * (high - low)
        return ((points >= low - margin) & (points <= high + margin)).all(1) & self.allows(points)

    @cached_property
    def bounds(self) -> Floats:
        """(2, intervals): the low ends, then the high."""
        return np.array([self.axes[k].values[[0, -1]] for k in self.intervals]).reshape(-1, 2).T

    def columns(self, points: Floats) -> Columns:
        return {
            axis.name: np.array(axis.labels)[column.astype(int)] if axis.labels else column
            for axis, column in zip(self.axes, points.T, strict=True)
        }

    def settings(self, points: Floats) -> list[dict[str, Any]]:
        columns = (column.tolist() for column in self.columns(points + 0.0).values())
        return [dict(zip(self.names, row, strict=True)) for row in zip(*columns, strict=True)]

    def find(self, points: Floats) -> Ints | slice | None:
        """The numbers of these points, if all are candidates."""
        if points is self.points:
            return slice(None)
        if self._shape and len(self.points) == len(self._allowed):
            levels = [a.values.searchsorted(x) for a, x in zip(self.axes, points.T, strict=True)]
            found = np.ravel_multi_index(levels, self._shape, "clip")
        else:
            found = self._records.searchsorted(_records(points)).clip(max=len(self.points) - 1)
        return found if np.array_equal(self.points[found], points) else None

    @cached_property
    def _records(self) -> Any:
        return _records(self.points)

    def highest(self, values: Floats, count: int) -> Ints:
        """Candidates with large values, best first: on a grid, only its local maxima."""
        chosen = np.arange(len(values))
        if self._shape:
            grid = np.full(self._shape, -np.inf)
            grid.ravel()[self._allowed] = values
            peak = np.ones(self._shape, bool)
            for k, axis in enumerate(self.axes):
                if not axis.labels and len(axis.values) > 3:
                    along, flags = grid.swapaxes(0, k), peak.swapaxes(0, k)
                    rising = along[1:] > along[:-1]
                    flags[1:] &= rising
                    flags[:-1] &= ~rising
            chosen = np.flatnonzero(peak.ravel()[self._allowed])
        if len(chosen) > count:
            chosen = chosen[np.argpartition(-values[chosen], count)[:count]]
        return chosen[np.argsort(-values[chosen], kind="stable")]

    def in_cells(self, points: Floats) -> Floats:
        """Coordinates in which the grid on an interval has steps of 1, and other levels are far."""
        cells = [
            np.interp(column, axis.values, np.arange(len(axis.values)))
            * (1 if axis.continuous else 1000)
            for axis, column in zip(self.axes, points.T, strict=True)
        ]
        return np.column_stack(cells)

    def evenly_spaced(self) -> Floats:
        """The candidates, but with equal steps along intervals."""
        points = self.points.copy() if len(self.intervals) else self.points
        for k in self.intervals:
            grid = self.axes[k].values
            points[:, k] = np.interp(points[:, k], grid, np.linspace(grid[0], grid[-1], len(grid)))
        return points

    def uniform(self) -> tuple[Floats, Floats]:
        """Points and weights that average over the region."""
        if not len(self.intervals):
            return self.points, np.full(len(self.points), 1 / len(self.points))
        order = int(np.clip(2000 ** (1 / len(self.intervals)), 3, 128))
        nodes, shares = np.polynomial.legendre.leggauss(order)
        rules = [
            (np.interp(nodes, [-1, 1], axis.values[[0, -1]]), shares)
            if axis.continuous
            else (axis.values, np.ones(len(axis.values)))
            for axis in self.axes
        ]
        points = _product([values for values, _ in rules])
        weights = _product([weights for _, weights in rules]).prod(axis=1) * self.allows(points)
        return points, weights / weights.sum()


def _records(points: Floats) -> Any:
    """A key for each row, in the order in which candidates are listed."""
    return np.ascontiguousarray(points).view([("", float)] * points.shape[1]).ravel()


def _product(levels: Sequence[Floats]) -> Floats:
    if (count := prod(map(len, levels))) > MAX_CANDIDATES:
        raise InputError(
            f"the factors give {count:.3g} candidates, and the limit is {MAX_CANDIDATES:,}. "
            "Use fewer levels, or list the `candidates`."
        )
    return np.array(np.meshgrid(*levels, indexing="ij", copy=False)).reshape(len(levels), -1).T


def _conditions(where: Sequence[str], names: Sequence[str]) -> list[Expression]:
    with located("where"):
        return [Expression(text, names) for text in where]


def _levels(name: str, levels: Sequence[Any]) -> Axis:
    if isinstance(levels[0], str):
        labels = tuple(dict.fromkeys(levels))
        return Axis(name, np.arange(float(len(labels))), labels)
    return Axis(name, np.unique(levels))


def _spaced(low: float, high: float, points: int) -> Floats:
    """Rounded, so that a grid of tenths holds 0.3 and not 0.30000000000000004."""
    return np.linspace(low, high, points).round(12 - int(np.log10(max(abs(low), abs(high)))))


def region_of_factors(factors: Mapping[str, Factor], where: Sequence[str]) -> Region:
    rules = _conditions(where, list(factors))
    intervals = [n for n, f in factors.items() if not (f.levels or f.points or f.step)]
    cut = any(name in intervals for rule in rules for name in rule.names)
    ladder = FINE_POINTS if cut else SEARCH_POINTS
    count = ladder[min(len(intervals), len(ladder)) - 1]
    axes = []
    for name, factor in factors.items():
        low, high = factor.low or 0.0, factor.high or 0.0
        if factor.levels:
            axes.append(_levels(name, factor.levels))
        elif factor.step:
            steps = int((high - low) / factor.step + 1e-9)
            axes.append(Axis(name, _spaced(low, low + max(steps, 1) * factor.step, steps + 1)))
        elif factor.points or cut:
            axes.append(Axis(name, _spaced(low, high, factor.points or count)))
        else:
            values = _spaced(low, high, count if len(intervals) <= 12 else 2)[1:-1]
            if len(intervals) <= 2:
                # Doses and times often matter on a logarithmic scale, close to an end.
                near = np.geomspace(1e-7, 0.02, 48 // len(intervals)) * (high - low)
                values = np.concatenate([values, low + near, high - near[::-4]])
            axes.append(Axis(name, np.unique([low, *values, high]), continuous=True))
    return Region(axes, rules)


def region_of_rows(columns: Columns, where: Sequence[str]) -> Region:
    axes = [_levels(name, column.tolist()) for name, column in columns.items()]
    codes = [
        np.argsort(axis.labels)[np.unique(column, return_inverse=True)[1]]
        if axis.labels
        else column
        for axis, column in zip(axes, columns.values(), strict=True)
    ]
    listed = np.unique(np.column_stack(codes).astype(float), axis=0)
    return Region(axes, _conditions(where, list(columns)), listed)
