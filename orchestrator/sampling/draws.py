"""Whether rows are a list of models or random draws, and which draws are not independent."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from mocu.arrays import Floats, Ints, distinct_rows
from mocu.sampling.held_out import CLUSTERS

MIN_DRAWS = 20
"""Fewer rows cannot be split into folds, and fewer values can be typed by hand."""
MIN_CLUSTERS = 10
MIN_COPIES = 1.2
MIN_NESTED = 2.5
LAGS = 8
"""So many chains may take turns in a file."""


def is_scattered(column: Floats) -> bool:
    """Whether it has many values at irregular steps. Those of a grid change smoothly."""
    gaps = np.diff(np.unique(column))
    gaps = gaps[gaps > 1e-12 * np.abs(column).max()]  # a sum of rounded numbers is not exact
    return len(gaps) + 1 >= MIN_DRAWS and bool(np.median(np.abs(np.diff(np.log(gaps)))) > 0.3)


def _is_sorted(column: Floats) -> bool:
    steps = np.sign(np.diff(column))
    moves = np.count_nonzero(steps)
    return bool(moves > len(column) / 10 and abs(steps.sum()) > 0.8 * moves)


def _repeats(columns: Sequence[Floats]) -> Ints:
    """How often each combination occurs."""
    return np.bincount(distinct_rows((np.column_stack(columns) + 0.0).view(np.int64))[1])


def are_draws(parameters: Sequence[Floats], weighted: bool, costs: Sequence[Floats] = ()) -> bool:
    """Draws are scattered, or repeat by chance. A list shows a design: its parameters lie on grids,
    with each combination equally often, or have a few levels and a weight for each row."""
    columns = [*parameters, *costs]
    if len(columns[0]) < MIN_DRAWS or (weighted and not parameters):
        return False
    if any(map(is_scattered, parameters)):
        return True
    levels = [len(np.unique(column)) for column in parameters]
    balanced = bool(parameters) and not np.ptp(counts := _repeats(parameters))
    if max(levels, default=0) < MIN_DRAWS:
        if weighted or balanced:
            return False
        return any(map(is_scattered, costs)) or bool(_repeats(columns).max() > 1)
    # A Latin hypercube has a grid in each column, but only a few of their combinations.
    filled = 10 * len(counts) >= prod(levels) or weighted or any(map(_is_sorted, parameters))
    return not (balanced and filled)


def _keys(values: Floats) -> Ints:
    """A hash of each row, by the finaliser of SplitMix64."""
    keys = np.zeros(len(values), np.uint64)
    for bits in (values + 0.0).view(np.uint64).T:
        keys += bits
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            keys = (keys ^ keys >> shift) * np.uint64(factor)
    return (keys >> 16).astype(np.int64)


@dataclass(frozen=True)
class Ancestry:
    """Rows are related as neighbours in a chain, or as copies that agree in `columns`."""

    rows: int
    independent: float
    """About how many independent draws they are worth."""
    stretches: int = 0
    """Into so many the chain is cut."""
    columns: tuple[int, ...] = ()
    common: tuple[int, ...] = ()
    """Keys of values so frequent that they are a point mass of the distribution, and not copies."""

    def __call__(self, values: Floats, start: int) -> Ints:
        """The ancestor of each of some rows, from number `start`."""
        numbers = np.arange(start, start + len(values))
        if self.stretches:
            return numbers * self.stretches // self.rows
        keys = _keys(values[:, self.columns])
        return np.where(np.isin(keys, self.common), numbers, keys)

    def __str__(self) -> str:
        how = "follow each other as in a Markov chain" if self.stretches else "repeat"
        return f"They {how}, and are worth about {self.independent:,.0f} independent ones."


def _memory(column: Floats) -> tuple[int, float]:
    """The lag at which the ranks' autocorrelation ends, and their autocorrelation time."""
    levels, places, counts = np.unique(column, return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - counts / 2)[places] - len(column) / 2
    noise = 1 / np.sqrt(len(column))
    first = [ranks[lag:] @ ranks[:-lag] for lag in range(1, LAGS + 1)]
    if len(levels) == 1 or max(first) < max(0.05, 4 * noise) * (ranks @ ranks):
        return 0, 1.0
    power = np.abs(np.fft.rfft(ranks, 2 * len(ranks))) ** 2
    correlation = np.fft.irfft(power)[1 : len(ranks)] / (ranks @ ranks)
    windows = np.lib.stride_tricks.sliding_window_view(np.append(correlation, [0] * LAGS), LAGS)
    end = int((windows.max(axis=1) < 2 * noise).argmax())
    return end, max(1.0, 1 + 2 * float(correlation[:end].sum()))


def _as_chain(values: Floats, rows: int) -> Ancestry | None:
    if any(map(_is_sorted, values.T)):
        return None
    end, time = max(map(_memory, values.T))
    if not end:
        return None
    return Ancestry(rows, rows / time, int(np.clip(rows / (4 * end), MIN_CLUSTERS, CLUSTERS)))


def _as_copies(values: Floats, rows: int, costs: int) -> Ancestry | None:
    """Of whole rows or, as in a nested simulation, of one parameter. Rounded values repeat too, but
    those that do so often are no longer scattered."""
    scattered = [k for k, column in enumerate(values.T) if is_scattered(column)]
    candidates: list[tuple[tuple[int, ...], float]]
    candidates = [((k,), MIN_NESTED) for k in scattered if k >= costs]
    if scattered:
        candidates.append((tuple(range(values.shape[1])), MIN_COPIES))
    found = []
    for columns, enough in candidates:
        keys, counts = np.unique(_keys(values[:, columns]), return_counts=True)
        common = counts > len(values) / 5
        # The mean number of copies of a row, here and in the whole table.
        copies = float(counts[~common] @ counts[~common] / counts[~common].sum())
        in_all = 1 + (copies - 1) * rows / len(values)
        if (in_all if len(columns) > 1 else copies) > enough:
            found.append(Ancestry(rows, rows / in_all, 0, columns, tuple(keys[common].tolist())))
    return min(found, key=lambda each: each.independent, default=None)


def ancestry_of(first_rows: Floats, rows: int, costs: int = 0) -> Ancestry | None:
    """From the first of so many rows, whose columns are so many `costs` and then parameters.

    None if they are independent.
    """
    if len(first_rows) < MIN_DRAWS:
        return None
    return _as_chain(first_rows, rows) or _as_copies(first_rows, rows, costs)
