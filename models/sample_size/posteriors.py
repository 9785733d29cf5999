"""The posteriors of many data sets over one set of weighted models.

A large trial leaves few models with any weight. So data sets are split into ever smaller
clusters, and each cluster drops the models that provably cannot matter to any of its members.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mocu.arrays import Floats, Ints

TILE = 1 << 16
"""Doubles in an intermediate array, so that it stays in the processor's cache."""
SPLIT_ROWS = 24
SPLIT_WEIGHTS = 1 << 17
"""A split pays where it might spare the weights of so many data sets, and so many more."""
FOLD_ROWS = 16


class Weighed(NamedTuple):
    rows: Ints
    """Of the data sets."""
    kept: Ints
    """Of the models, ascending."""
    weights: Floats
    """(rows, kept): prior × likelihood / exp(scale)."""
    scale: Floats


def weighed(
    statistics: Floats, natural: Floats, lost: float, precision: Any = np.float64
) -> Iterator[Weighed]:
    """Each data set (row of `statistics`) once, in some order.

    `natural` is (width + 1, models), with the log prior weights last. The models that are left
    out hold less than the share `lost` of any posterior. Weights have the type `precision`.
    """
    # Statistics that all share, such as the sizes of fixed groups, join the prior weights.
    shared = (statistics == statistics[:1]).all(axis=0)
    if len(statistics) > FOLD_ROWS:
        constant = np.append(statistics[0] * shared, 1.0) @ natural
        statistics = statistics[:, ~shared]
        natural = np.vstack([natural[:-1][~shared], constant])
    extended = np.column_stack([statistics, np.ones(len(statistics))])
    # Halving one side of a box with many sides hardly tightens the bound.
    gain = min(1.0, 2 / max(1, int((~shared).sum()))) ** 2
    cut = np.log(lost / natural.shape[1])
    # Subnormal weights, or their squares, would slow the exponential and the sums that follow.
    floor = 0.42 * float(np.log(np.finfo(precision).tiny))
    pending = [(np.arange(len(statistics)), np.arange(natural.shape[1]), natural)]
    while pending:
        rows, kept, own = pending.pop()
        if len(rows) * len(kept) > TILE // 2:
            bounds, central, order = _bounds(extended[rows], own)
            if len(relevant := np.flatnonzero(bounds > cut)) < len(kept):
                kept = kept[relevant]
                own = own.take(relevant, axis=1)
            spare = gain * (len(kept) - np.count_nonzero(central > cut))
            if len(rows) * spare > SPLIT_ROWS * len(kept) + SPLIT_WEIGHTS or (
                len(rows) > 1 and spare > max(SPLIT_WEIGHTS, 0.9 * len(kept))
            ):
                pending += [(half, kept, own) for half in np.array_split(rows[order], 2)]
                continue
        for start in range(0, len(rows), step := max(4, TILE // len(kept))):
            logs = extended[some := rows[start : start + step]] @ own
            scale = logs.max(axis=1)
            out = logs if precision is np.float64 else np.empty(logs.shape, precision)
            logs = np.subtract(logs, scale[:, None], out=out)
            yield Weighed(some, kept, np.exp(np.maximum(logs, floor, out=logs), out=logs), scale)


def _bounds(extended: Floats, natural: Floats) -> tuple[Floats, Floats, Ints]:
    """For each model, a bound on its log weight less the best model's under any of the data
    sets; that difference at their centre; and their order along the axis that matters most.

    A log weight is linear in the statistics, so the bound is its greatest value on a box
    round them, which is turned to their principal axes.
    """
    centre = extended.mean(axis=0)
    offsets = extended - centre
    variances, axes = np.linalg.eigh(offsets.T @ offsets)
    places = offsets @ axes
    low, high = places.min(axis=0), places.max(axis=0)
    half = (high - low) / 2
    centre = centre + axes @ (high + low) / 2
    wide = np.flatnonzero((half > 1e-9) | (variances == variances[-1]))
    slopes = np.vstack([axes.T[wide] * half[wide, None], centre]) @ natural
    slopes -= slopes[:, slopes[-1].argmax(), None]
    reach = np.abs(slopes[:-1], out=slopes[:-1])
    some = np.sort(reach[:, :: -(-reach.shape[1] // 64)])
    axis = wide[some[:, some.shape[1] // 2].argmax()]
    return slopes.sum(axis=0), slopes[-1], np.argsort(places[:, axis])
