"""The curve of utility against size: summed where it matters, or simulated and smoothed."""

from dataclasses import dataclass
from typing import Unpack

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.engine.backend import Backend, Options
from mocu.engine.connection import backend_for, loaded
from mocu.engine.queries import Tables
from mocu.models.sample_size.goals import Goals
from mocu.models.sample_size.scenario import Scenario
from mocu.models.sample_size.simulation import Simulated
from mocu.models.sample_size.smoothing import axis_of, evenly_chosen, smoother, through
from mocu.models.sample_size.sums import SummedSizes, Sums
from mocu.models.sample_size.utilities import Utility

ZOOM = 6
"""New sizes on each side of a choice, in one round."""
WINDOW = 500
"""Sizes on each side of a choice that are all tried, where the curve is jagged."""
REPLICAS = 1000
REPLICA_SIZES = 1000


@dataclass(frozen=True)
class SizeCurve:
    sizes: Ints
    """Those evaluated, ascending."""
    curves: Floats
    """(sizes, curves)"""
    values: Floats
    """Of the curve that counts at each size."""
    limit: float | None
    """The value with the parameters known."""
    offered: Ints
    fitted: Floats
    """The value at each of the `offered` sizes, among which the choice is made."""
    ran: str
    simulated: Simulated | None = None
    smoothed: bool = False
    replicas: tuple[Ints, Floats] | None = None
    """Some sizes, and (replicas, sizes) curves as other seeds might have given them."""


def _values(utility: Utility, curves: Floats) -> Floats:
    return curves[np.arange(len(curves)), utility.counting(curves)]


def _summed(work: SummedSizes, on: Backend, **options: Unpack[Options]) -> Floats:
    with loaded(work, on, **options) as shards:
        tables = shards.reduce(Tables(False)) or {}
    return np.vstack([tables[start][1] for start in sorted(tables)])


def summed_curve(
    name: str, sums: Sums, grid: Ints, candidates: Ints, goals: Goals, **options: Unpack[Options]
) -> SizeCurve:
    utility = sums.scenario.utility
    found: dict[int, Floats] = {}
    wanted = grid
    picks = [] if goals.target is None else [goals.least]
    if goals.wants_best:
        picks.append(goals.best)
    with backend_for(SummedSizes(name, sums, grid), **options) as backend:
        while len(wanted):
            rows = _summed(SummedSizes(name, sums, wanted), backend, **options)
            found |= zip(wanted.tolist(), rows, strict=True)
            sizes = np.array(sorted(found))
            curves = np.array([found[size] for size in sizes.tolist()])
            on_offer = np.isin(sizes, candidates)
            offered = sizes[on_offer]
            fitted = _values(utility, curves[on_offer])
            chosen = [int(pick(offered, fitted)) for pick in picks]
            wanted = _around(
                candidates, candidates.searchsorted(offered), chosen, sums.scenario.jagged
            )
            wanted = np.setdiff1d(wanted, sizes)
    values = _values(utility, curves)
    limit = None if sums.limit is None else float(sums.limit[utility.counting(sums.limit)])
    return SizeCurve(sizes, curves, values, limit, offered, fitted, backend.place)


def _around(candidates: Ints, known: Ints, chosen: list[int], jagged: bool) -> Ints:
    """Sizes to try next. `known` holds places among the candidates, and `chosen` among those."""
    places = [np.zeros(0, int)]
    for k in chosen:
        below, here, above = known[np.clip([k - 1, k, k + 1], 0, len(known) - 1)]
        places += [np.linspace(here, end, ZOOM + 2).round().astype(int) for end in (below, above)]
        if jagged and max(here - below, above - here) <= WINDOW:
            places.append(np.arange(max(0, here - WINDOW), min(len(candidates), here + WINDOW + 1)))
    return candidates[np.concatenate(places)]


def smoothed_curve(scenario: Scenario, found: Simulated, candidates: Ints, ran: str) -> SizeCurve:
    sizes = found.sizes
    values = found.values[:-1]
    smooth = not np.isin(candidates, sizes).all()
    fit = _Fit(scenario.utility, sizes, values, found.covariance[:-1, :-1], smooth)
    some = np.union1d(evenly_chosen(candidates[candidates > 0], REPLICA_SIZES), candidates[:1])
    return SizeCurve(
        sizes=sizes,
        curves=found.curves[:-1],
        values=values,
        limit=float(found.values[-1]) if scenario.has_limit else None,
        offered=candidates,
        fitted=fit.at(candidates),
        ran=ran,
        simulated=found,
        smoothed=smooth,
        replicas=(some, fit.replicas(some, np.random.default_rng([scenario.seed, 4]))),
    )


class _Fit:
    """Losses are smoothed as logarithms. A size of 0 stands apart, for curves may jump there."""

    def __init__(
        self, utility: Utility, sizes: Ints, values: Floats, covariance: Floats, smooth: bool
    ) -> None:
        self.smooth = smooth
        self._is_chance = utility.is_chance
        self._sizes = sizes
        self._logs = smooth and utility.sign < 0 and values.min() > 0
        self._values = np.log(values) if self._logs else values
        self._covariance = covariance / np.outer(values, values) if self._logs else covariance
        self._first = first = int(sizes[0] == 0)
        if smooth:
            self._places = axis_of(sizes[first:], sizes[first], sizes[-1])
            own = self._values[first:], self._covariance[first:, first:]
            self._matrix = smoother(self._places, *own)

    def _from(self, values: Floats, sizes: Ints, twice: bool = False) -> Floats:
        """`values` is (evaluated sizes, ...)."""
        if not self.smooth:
            return values[self._sizes.searchsorted(sizes)]
        low, high = self._sizes[[self._first, -1]]
        places = axis_of(sizes.clip(low), low, high)
        smoothed = self._matrix @ values[self._first :]
        if twice:
            smoothed += self._matrix @ (values[self._first :] - smoothed)
        fitted = through(self._places, smoothed, places)
        fitted[sizes == 0] = values[0]
        return np.exp(fitted) if self._logs else fitted.clip(0, 1) if self._is_chance else fitted

    def at(self, sizes: Ints) -> Floats:
        return self._from(self._values, sizes)

    def replicas(self, sizes: Ints, rng: np.random.Generator) -> Floats:
        """Their residuals are smoothed and put back (Tukey 1977), or they would share its bias."""
        # The symmetric root, unlike the axes themselves, varies smoothly with rounding.
        variances, axes = np.linalg.eigh(self._covariance)
        root = axes * np.sqrt(variances.clip(0)) @ axes.T
        noise = root @ rng.standard_normal((len(root), REPLICAS))
        return self._from(self._values[:, None] + noise, sizes, twice=True).T
