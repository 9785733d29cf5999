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
SINGLE_SPEED = 3
"""Weights in single precision are so much cheaper, so tiles are larger and splits pay later."""
SINGLE_REACH = 1000.0
"""Single precision holds a log weight to about 1e-4 if its terms are no larger than this."""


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
        natural = natural[np.append(~shared, True)]
        natural[-1] = constant
    extended = np.column_stack([statistics, np.ones(len(statistics))])
    # Halving one side of a box with many sides hardly tightens the bound.
    gain = min(1.0, 2 / max(1, int((~shared).sum()))) ** 2
    speed = 1 if precision is np.float64 else SINGLE_SPEED
    gain /= speed
    cut = np.log(lost / natural.shape[1])
    # Subnormal weights, or their squares, would slow the exponential and the sums that follow.
    # NumPy compares with a row three times as fast as with a number.
    floors = np.full(natural.shape[1], 0.42 * float(np.log(np.finfo(precision).tiny)), precision)
    pending = [(np.arange(len(statistics)), np.arange(natural.shape[1]), natural)]
    while pending:
        rows, kept, own = pending.pop()
        if len(rows) * len(kept) > speed**2 * TILE // 2:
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
        left, right, base = _factors(extended[rows], own, precision)
        for start in range(0, len(rows), step := max(4, min(speed, 2) * TILE // len(kept))):
            logs = left[some := slice(start, start + step)] @ right
            scale = logs[np.arange(len(logs)), logs.argmax(axis=1)]  # twice as fast as `max`
            logs -= scale[:, None]
            logs = logs.astype(precision, copy=False)
            np.maximum(logs, floors[: len(kept)], out=logs)
            yield Weighed(rows[some], kept, np.exp(logs, out=logs), base[some] + scale)


def _factors(extended: Floats, natural: Floats, precision: Any) -> tuple[Floats, Floats, Floats]:
    """Two matrices whose product is the log weights, less a term for each data set, and that term.

    Measured from the data's centre and the best model there, they may be small enough for a
    lower `precision`, however large the trial.
    """
    if precision is not np.float64 and len(extended) > FOLD_ROWS:
        centre = extended.sum(axis=0) / len(extended)
        central = centre @ natural
        best = central.argmax()
        offsets = extended - centre
        slopes = natural - natural[:, best, None]
        if (np.abs(offsets).max(axis=0) @ np.abs(slopes)).max() < SINGLE_REACH:
            offsets[:, -1] = 1
            slopes[-1] = np.maximum(central - central[best], -10 * SINGLE_REACH)
            return offsets.astype(precision), slopes.astype(precision), extended @ natural[:, best]
    return extended, natural, np.zeros(len(extended))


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
