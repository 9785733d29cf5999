"""Posterior means and quantiles with their Monte Carlo errors, from sums over the shards.

Models that share a cluster are not independent, but clusters are. An error is then the larger of
the usual one and that which the differences between clusters show (batch means).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from mocu.arrays import Bools, Floats, binned, ratio
from mocu.engine.posterior import Posterior
from mocu.engine.queries import ByBlock
from mocu.engine.shard import WeightedBlock
from mocu.experiments.measurements import block_levels
from mocu.problem import Problem
from mocu.sampling.held_out import CLUSTERS, clusters
from mocu.sampling.weights import effective_size, weighted_quantiles
from mocu.workload import ANCESTOR

PILOT = 4096

Quantities = Callable[[WeightedBlock], tuple[Floats, Floats]]
"""Values (quantities, models), and their weights: the block's, or others of the same shape."""


class Moments(NamedTuple):
    """(quantities,) each."""

    mean: Floats
    sd: Floats
    standard_error: Floats
    """Of the mean."""
    effective: Floats
    """How many independent, equally weighted models would be as precise."""
    inflation: Floats
    """By how much the correlation within clusters has widened the error."""
    clusters: Floats
    """How many independent clusters in effect share the weight, if the models are correlated."""


class _BlockSums(NamedTuple):
    scale: float
    sums: Floats
    """(6, quantities): its mean c, and Σ w, Σ w d², Σ w², Σ w² d, Σ w² d² for d = x − c."""
    by_cluster: Floats | None = None
    """(2, clusters, quantities): Σ w and Σ w d. Without it the block is one cluster."""


def _combine(blocks: dict[int, _BlockSums], problem: Problem) -> Moments:
    scales, each, by_cluster = zip(*(blocks[start] for start in sorted(blocks)), strict=True)
    sums, factor = np.array(each), np.exp(np.array(scales) - max(scales))[:, None]
    centre, (mass, scatter), squares = sums[:, 0], sums[:, 1:3].swapaxes(0, 1) * factor, sums[:, 3:]
    total = mass.sum(axis=0)
    heaviest = centre[mass.argmax(axis=0), np.arange(len(total))]
    mean = heaviest + ratio((mass * (centre - heaviest)).sum(axis=0), total)
    shift, (square, first, second) = centre - mean, squares.swapaxes(0, 1) * factor**2
    variance = ratio((scatter + mass * shift**2).sum(axis=0), total)
    error = (second + 2 * shift * first + shift**2 * square).sum(axis=0).clip(0)
    inflation, count = np.ones(len(mean)), np.full(len(mean), np.inf)
    if problem.correlated:
        weights, departures = mass, mass * shift
        if by_cluster[0] is not None:
            weights, offsets = np.array(by_cluster).swapaxes(0, 1) * factor[:, None]
            departures = (offsets + weights * shift[:, None]).sum(axis=0)
            weights = weights.sum(axis=0)
        count = effective_size(weights, axis=0)
        between = (departures**2).sum(axis=0) * count / (count - 1).clip(0.5)
        if problem.bootstrapped:
            # The error is that of one block. Its Monte Carlo part averages out, but is itself
            # estimated, so only half of that is taken off.
            between = count * (between - error / 2)
        inflation = np.sqrt(ratio(between, error * (variance > 1e-24)).clip(1))
    effective = ratio(total**2, square.sum(axis=0)) / inflation**2
    standard_error = ratio(np.sqrt(error), total) * inflation
    return Moments(mean, np.sqrt(variance), standard_error, effective, inflation, count)


@dataclass(frozen=True)
class _Moments(ByBlock[_BlockSums]):
    read: Quantities
    name = "moments"

    def value(self, held: WeightedBlock) -> _BlockSums:
        values, weights = self.read(held)
        # Distances from the heaviest model keep a tiny mean from being rounded away.
        origins = values[np.arange(len(values)), weights.argmax(axis=-1)]
        weights = np.broadcast_to(weights, values.shape)
        sums = np.empty((6, len(values)))
        by_cluster = np.empty((2, CLUSTERS, len(values))) if ANCESTOR in held.block.data else None
        groups = None if by_cluster is None else clusters(held)
        for k, (x, w) in enumerate(zip(values, weights, strict=True)):
            offsets, mass = x - origins[k], w.sum()
            centre = w @ offsets / mass if mass else 0.0
            offsets -= centre
            weighted = w * offsets
            sums[:, k] = (
                origins[k] + centre,
                mass,
                weighted @ offsets,
                w @ w,
                w @ weighted,
                weighted @ weighted,
            )
            if by_cluster is not None and groups is not None:
                by_cluster[:, :, k] = [binned(groups, each, CLUSTERS) for each in (w, weighted)]
        return _BlockSums(held.scale, sums, by_cluster)


def moments(posterior: Posterior, read: Quantities) -> Moments:
    return _combine(posterior.reduce(_Moments(read)), posterior.problem)


@dataclass(frozen=True)
class _Shares(ByBlock[_BlockSums]):
    sets: Sequence[Bools]
    name = "levels"

    def value(self, held: WeightedBlock) -> _BlockSums:
        radices = [each.shape[1] for each in self.sets]
        levels = [block_levels(held.block, radices, axis) for axis in range(len(radices))]

        def within(weights: Floats) -> Floats:
            pairs = zip(self.sets, levels, strict=True)
            return np.concatenate([s @ np.bincount(own, weights, s.shape[1]) for s, own in pairs])

        mass, square = held.weights.sum(), held.weights @ held.weights
        share, inside = (within(held.weights) / mass).clip(0, 1), within(held.weights**2)
        first, second = inside - share * square, inside * (1 - 2 * share) + share**2 * square
        sums = np.broadcast_arrays(share, mass, mass * share * (1 - share), square, first, second)
        return _BlockSums(held.scale, np.array(sums))


def level_shares(posterior: Posterior, sets: Sequence[Bools]) -> Moments:
    """The chance of sets of levels. Each axis has a matrix (sets, levels)."""
    return _combine(posterior.reduce(_Shares(sets)), posterior.problem)


class _Window(NamedTuple):
    """Of one quantity: the weight below a range, all of its weight, and the models within it."""

    below: float
    total: float
    values: Floats
    weights: Floats

    def quantile(self, level: float) -> float | None:
        """None if it lies outside the range."""
        needed, inside = level * self.total - self.below, self.weights.sum()
        if not inside or (self.below and needed <= 0) or needed > inside * (1 + 1e-12):
            return None
        return float(weighted_quantiles(self.values, self.weights, np.array(needed / inside)))


@dataclass(frozen=True)
class _Windows(ByBlock[list[_Window]]):
    """For each (quantity, low, high), among every `stride`-th model."""

    read: Quantities
    log_mass: float
    ranges: Sequence[tuple[int, float, float]]
    stride: int
    name = "quantiles"

    def value(self, held: WeightedBlock) -> list[_Window]:
        values, weights = (x[..., :: self.stride] for x in np.broadcast_arrays(*self.read(held)))
        factor, windows = np.exp(held.scale - self.log_mass), []
        for quantity, low, high in self.ranges:
            x, w = values[quantity], weights[quantity]
            inside = np.flatnonzero((x >= low) & (x <= high))
            below, total = factor * w.sum(where=x < low), factor * w.sum()
            windows.append(_Window(below, total, x[inside], factor * w[inside]))
        return windows


def _windows(
    posterior: Posterior, read: Quantities, ranges: Sequence[tuple[int, float, float]], stride: int
) -> list[_Window]:
    blocks = posterior.reduce(_Windows(read, posterior.log_mass, ranges, stride))
    joined = (
        zip(*parts, strict=True) for parts in zip(*map(blocks.get, sorted(blocks)), strict=True)
    )
    return [_Window(sum(b), sum(t), np.concatenate(x), np.concatenate(w)) for b, t, x, w in joined]


def quantiles(posterior: Posterior, read: Quantities, levels: Floats) -> Floats:
    """The exact weighted quantiles at (quantities, n) levels; NaN where there is no weight.

    A pilot brackets each, and only the models within the bracket are gathered (Floyd and Rivest
    1975). The few brackets that miss are opened.
    """
    gather, levels = partial(_windows, posterior, read), levels.clip(0, 1)
    stride = -(-posterior.problem.models // PILOT) | 1
    pilots = gather([(k, -np.inf, np.inf) for k in range(len(levels))], stride)
    found = np.full(levels.shape, np.nan)
    ranges: dict[tuple[int, int], tuple[int, float, float]] = {}
    for k, (_, total, values, weights) in enumerate(pilots):
        if stride == 1 and total:
            found[k] = weighted_quantiles(values, weights, levels[k])
        elif stride > 1:
            size = max(1.0, float(effective_size(weights)))
            reach = 4 * np.sqrt(levels[k] * (1 - levels[k]) / size) + 4 / size
            ends = np.stack([levels[k] - reach, levels[k] + reach])
            limits = weighted_quantiles(values, weights, ends) if total else ends
            open_ended = (ends <= 0) | (ends >= 1) | (not total)
            limits = np.where(open_ended, [[-np.inf], [np.inf]], limits)
            ranges |= {(k, j): (k, low, high) for j, (low, high) in enumerate(limits.T.tolist())}
    for _ in range(2):
        windows = zip(ranges, gather(list(ranges.values()), 1) if ranges else (), strict=True)
        ranges = {}
        for place, window in windows:
            if (value := window.quantile(levels[place])) is not None:
                found[place] = value
            elif window.total:
                ranges[place] = place[0], -np.inf, np.inf
    return found
