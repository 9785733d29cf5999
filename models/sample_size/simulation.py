"""The means of simulated trials, with errors for the trials, the draws and any table of draws."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack

import numpy as np

from mocu.arrays import Floats, Ints, ratio
from mocu.engine.backend import Backend, Options
from mocu.engine.connection import loaded
from mocu.engine.queries import ByBlock, Scaled, Sum
from mocu.engine.shard import WeightedBlock
from mocu.models.sample_size.trials import Trials
from mocu.sampling.quadrature import widening
from mocu.sampling.weights import Estimate

UNSEEN = 1.5
"""An event that no trial met may have a chance of 3 / trials, which is two errors of this many."""


class Simulated(NamedTuple):
    """Each array has an entry for each size, and last one with the parameters known."""

    sizes: Ints
    curves: Floats
    """(sizes + 1, curves)"""
    curve_errors: Floats
    values: Floats
    """Of the curve that counts at each size."""
    covariance: Floats

    @property
    def errors(self) -> Floats:
        return np.sqrt(self.covariance.diagonal())

    def at(self, size: int) -> Estimate:
        k = self.sizes.searchsorted(size)
        return Estimate(float(self.values[k]), float(self.errors[k]))

    def rise(self, size: int) -> Estimate:
        """From the first size."""
        k = self.sizes.searchsorted(size)
        variance = self.covariance[k, k] + self.covariance[0, 0] - 2 * self.covariance[0, k]
        return Estimate(float(self.values[k] - self.values[0]), float(np.sqrt(max(variance, 0))))


class BlockSums(ByBlock[dict[str, Any]]):
    def value(self, held: WeightedBlock) -> dict[str, Any]:
        return {"trials": len(held.block), "rows": held.block.rows.sum(axis=0), **held.block.data}


@dataclass(frozen=True)
class Products(Sum):
    """Σ (x − centre)(x − centre)' for some `columns` of the rows."""

    columns: Ints
    centre: Floats
    name = "sampling error"

    def part(self, held: WeightedBlock) -> Scaled:
        deviations = held.block.rows[:, self.columns] - self.centre
        return Scaled(np.array(0.0), deviations.T @ deviations)


def simulated(trials: Trials, on: Backend, **options: Unpack[Options]) -> Simulated:
    count = trials.models
    with loaded(trials, on, **options) as shards:
        parts = shards.reduce(BlockSums()) or {}
        sums = {key: np.array([parts[k][key] for k in sorted(parts)]) for key in parts[0]}
        means = sums["rows"].sum(axis=0) / count

        def covariance(columns: Ints) -> Floats:
            products = shards.reduce(Products(columns, means[columns]))
            assert products is not None
            found = _covariance(trials, sums, columns, products.values / (count * (count - 1)))
            real = found.diagonal() > (1e-13 * means[columns]) ** 2
            return found * np.outer(real, real)

        places = np.arange(len(means)).reshape(len(trials.sizes) + 1, -1)
        counting = places[:, 0] + trials.scenario.utility.counting(means[places])
        main = covariance(counting)
        each = [covariance(own) for own in places.T] if places.shape[1] > 1 else [main]
    errors = np.sqrt([own.diagonal() for own in each]).T
    return Simulated(trials.sizes, means[places], errors, means[counting], main)


def _covariance(trials: Trials, sums: dict[str, Any], columns: Ints, within: Floats) -> Floats:
    """`within` is what independent trials would give."""
    count, counts = trials.models, sums["trials"]
    total = within.copy()
    if trials.sampled or trials.has_baseline:
        # Where blocks differ by more than their trials explain, the rest is due to their draws.
        means = sums["rows"][:, columns] / counts[:, None]
        between = np.cov(means.T, aweights=counts, bias=True) / (len(counts) - 1)
        total += _excess(between, within.diagonal(), len(counts))
    if trials.on_tables:
        remain = sums["remain"].sum(axis=0)
        means = sums["without a fold"].sum(axis=0)[:, columns] / remain[:, None].clip(1)
        jackknife = np.cov(means.T, bias=True) * (len(remain) - 1)
        # Trials leave with the rows that were their truths, so their noise is in there too.
        total += _excess(jackknife, within.diagonal() * (remain < count).any(), len(remain))
    # What the correction leaves of the bias is of a higher order, and so taken as half of it.
    left = sums["correction"].sum(axis=0)[columns] / count / 2
    total += np.outer(left, left)
    utility = trials.scenario.utility
    if utility.is_chance and utility.jumps:
        total += np.diag(np.append(trials.sizes > 0, True) * (UNSEEN / count) ** 2)
    return total


def _excess(covariance: Floats, explained: Floats, replicates: int) -> Floats:
    """Of a covariance from a few replicates, the part beyond the `explained` variances."""
    variances = covariance.diagonal()
    scales = np.sqrt(ratio((variances - explained).clip(0), variances)) * widening(replicates)
    return covariance * np.outer(scales, scales)
