"""The three marginal sums of a grid of weighted rows, in one pass over the table."""

import numpy as np

from mocu.arrays import Floats, frozen
from mocu.kernels.simd import (
    LANES,
    SimdVector,
    aligned,
    kernel,
    load,
    padded,
    prefetch,
    splat,
    step,
    store,
)

AHEAD = 2048
"""Doubles between what is summed and what is fetched."""


def margins(weights: Floats, rows: Floats, best: Floats, grid: tuple[int, ...]) -> Floats:
    """Σ weight × (row, best, 1) for each index of each of the grid's three axes in turn.

    weights: (beliefs, models), with the models in the grid's C order.
    Returns (beliefs, sum(grid), width + 2).
    """
    width = rows.shape[1]
    shape = len(weights), sum(grid) + 1, padded(width) + LANES
    out = aligned(shape[0] * shape[1] * shape[2]).reshape(shape)
    _accumulate(frozen(weights), frozen(rows), frozen(best), grid[0], grid[1], grid[2], out)
    if width % LANES:
        out[:, :, width : width + 2] = out[:, :, -LANES : 2 - LANES].copy()
    return out[:, :-1, : width + 2]


@step
def _add(sums: Floats, at: int, term: SimdVector) -> None:
    store(sums, at, load(sums, at) + term)


@step
def _add_four(
    weights: Floats, rows: Floats, model: int, sums: Floats, place: int, run: int
) -> None:
    """Add four weighted rows to the sums from `place` on, and all of them to that of `run`."""
    width, stride = rows.shape[1], sums.shape[1]
    for k in range(0, stride - LANES, LANES):
        together = splat(0.0)
        for j in range(4):
            prefetch(rows, model * width + 4 * k + j * LANES + AHEAD)
            term = splat(weights[np.uint64(model + j)]) * load(rows, (model + j) * width + k)
            _add(sums, (place + j) * stride + k, term)
            together = together + term
        _add(sums, run * stride + k, together)


@kernel
def _accumulate(
    weights: Floats, rows: Floats, best: Floats, tops: int, middles: int, lows: int, out: Floats
) -> None:
    """The last row of `out` collects one run of lows, and is then added to its top and middle."""
    (models, width), stride = rows.shape, out.shape[2]
    first_low = tops + middles
    run = first_low + lows
    tail = stride - LANES
    # A row's last vector runs into the next row. Those lanes are discarded, but must exist.
    whole = models - (tail - 1) // width
    for belief in range(len(weights)):
        sums, own = out[belief], weights[belief]
        for high in range(tops * middles):
            best_sum = mass = 0.0
            first = high * lows
            fours = max(0, min(lows, whole - first)) // 4 * 4
            for low in range(lows):
                weight, at = own[np.uint64(first + low)], np.uint64(first_low + low)
                weighted_best = weight * best[np.uint64(first + low)]
                sums[at, np.uint64(tail)] += weighted_best
                sums[at, np.uint64(tail + 1)] += weight
                best_sum, mass = best_sum + weighted_best, mass + weight
            if mass == 0.0:
                continue
            for low in range(0, fours, 4):
                _add_four(own, rows, first + low, sums, first_low + low, run)
            for low in range(fours, lows):
                for k in range(width):
                    term = own[first + low] * rows[first + low, k]
                    sums[run, k] += term
                    sums[first_low + low, k] += term
            top, middle = divmod(high, middles)
            for place in (top, tops + middle):
                for k in range(0, tail, LANES):
                    _add(sums, place * stride + k, load(sums, run * stride + k))
                sums[place, tail] += best_sum
                sums[place, tail + 1] += mass
            for k in range(0, tail, LANES):
                store(sums, run * stride + k, splat(0.0))
