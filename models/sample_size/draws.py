"""An analyst's prior as weighted draws, placed where the simulated trials' posteriors lie.

The draws are evenly spread scores (see `JointPrior`) from a mixture of the prior and of normal
proposals fitted to the pooled posteriors of pilot trials. Each size takes as many as its posteriors
need. Each block of trials has draws of its own, so that their error averages out, and shows.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.errors import ConvergenceError
from mocu.inputs.priors.joint import JointPrior, Values
from mocu.models.sample_size.posteriors import weighed
from mocu.models.sample_size.replicates import absences
from mocu.models.sample_size.scenario import NEGLIGIBLE, Models, Scenario
from mocu.models.sample_size.schema import MAX_DRAWS
from mocu.sampling.quadrature import ShiftedScores, SobolScores

WANTED = 200.0
TOO_FEW = 20.0
"""Effective draws in a posterior."""
MIN_RUN = 2**10
FITTING_DRAWS = 2**11
MAX_LISTED = 2**17
MAX_ROUNDS = 25
LOST = 1e-3
"""At most this share of a posterior is left out; in practice, far less."""
FITTED_AT = (0.0, 0.05, 0.13, 0.26, 0.48, 0.74, 1.0)
"""Places in the list of sizes. Under a vague prior, the first few samples change most."""
PARTS = (2, 1, 1, 1, 1, 2, 4, 4)
"""Of the draws: from the prior, and from each proposal. All are powers of 2, as is their sum."""


class _Normal(NamedTuple):
    mean: Floats
    root: Floats

    def at(self, scores: Floats) -> Floats:
        return (self.mean + scores @ self.root.T).clip(-30, 30)

    def log_density(self, points: Floats) -> Floats:
        scores = np.linalg.inv(self.root) @ (points - self.mean).T
        return -0.5 * np.einsum("ij,ij->j", scores, scores) - np.log(self.root.diagonal()).sum()


def _harmonic(effective: Floats) -> float:
    """The mean that counts, since a posterior's bias goes as the inverse of its draws."""
    return float(1 / np.mean(1 / effective))


def _fitted(
    scenario: Scenario, prior: JointPrior, statistics: Floats, proposal: _Normal, scores: Floats
) -> _Normal:
    """From `proposal` to one that is somewhat wider than the mean posterior of `statistics`."""
    widening = (1 + 0.5 / np.sqrt(prior.dimension)) ** 2
    for _ in range(MAX_ROUNDS):
        points = proposal.at(scores)
        logs = -0.5 * (points**2).sum(axis=1) - proposal.log_density(points)
        natural = np.vstack([scenario.groups.natural(prior.at(points)), logs])
        if not len(good := np.flatnonzero((np.abs(natural) < 1e100).all(axis=0))):
            break
        mass = np.zeros(len(points))
        for _, kept, weights, _ in weighed(statistics, natural[:, good], NEGLIGIBLE):
            mass[good[kept]] += (1 / weights.sum(axis=1)) @ weights
        mass /= mass.sum()
        mean = mass @ points
        # With few effective points the old covariance counts too, or it could collapse for good.
        trust = max(0.0, 1 - (1 + prior.dimension) * float(mass @ mass)) * 0.95
        covariance = widening * ((points - mean).T * mass) @ (points - mean)
        old = proposal
        proposal = _Normal(
            mean,
            np.linalg.cholesky(covariance + (1 - trust) / 4 * proposal.root @ proposal.root.T),
        )
        change = np.linalg.solve(
            old.root, np.column_stack([proposal.root - old.root, mean - old.mean])
        )
        if np.abs(change).max() < 0.3:
            break
    return proposal


Runs = Callable[[int], Models]
"""From a length to the first so many of a sequence of draws."""


class ImportanceDraws:
    """`pilots` is (sizes, trials, width), for ascending sizes."""

    def __init__(
        self, scenario: Scenario, prior: JointPrior, sizes: Ints, pilots: Floats, fixed: int | None
    ) -> None:
        self._scenario = scenario
        self.prior = prior
        self._sizes = sizes
        self.listed: Models | None = None
        self.sampled = not (prior.finite and prod(prior.radices) <= MAX_LISTED)
        self.effective: float | None = None
        """In a posterior, where sizes make it least; None where sums over the prior are exact."""
        if self.sampled:
            self._proposals = self._fit(pilots)
            self._measure(pilots, fixed)
            remedy = "Try smaller sizes, fewer uncertain parameters or a narrower design prior."
            remedy = "Raise `draws`." if fixed and fixed < MAX_DRAWS else remedy
        else:
            self.listed = scenario.listed_models(prior)
            self._longest = prod(prior.radices)
            self._firsts = [self._longest] * len(pilots)
            if prior.drawn:
                found = scenario.posteriors(pilots[-1], self.listed, LOST)
                self.effective = _harmonic(found.effective)
            remedy = "Give the earlier posterior as more draws, or try smaller sizes."
        if self.effective is not None and self.effective < TOO_FEW:
            raise ConvergenceError(
                f"a posterior rests on only {self.effective:.2g} effective draws of the prior, "
                f"out of {self._longest:,}, and {TOO_FEW:g} are needed. {remedy}"
            )

    def _fit(self, pilots: Floats) -> list[_Normal]:
        size = self.prior.dimension
        proposals = [_Normal(np.zeros(size), np.eye(size))]
        scores = SobolScores(size, self._scenario.seed).take(FITTING_DRAWS)
        first = int(not pilots[0].any())  # without data, the posterior is the prior
        for k in np.interp(FITTED_AT, [0, 1], [first, len(pilots) - 1]).round().astype(int):
            proposals.append(_fitted(self._scenario, self.prior, pilots[k], proposals[-1], scores))
        return proposals

    def _measure(self, pilots: Floats, fixed: int | None) -> None:
        """Find the run that suits most trials of each size, and one that suits nearly all."""
        min_run = 1 << (fixed - 1).bit_length() if fixed else MIN_RUN
        max_run = min_run if fixed else MAX_DRAWS
        self._firsts = []
        self._longest = min_run
        self.effective = np.inf
        runs = self.runs(0)
        for statistics in pilots:
            start = run = max([min_run, *(each // 2 for each in self._firsts[-1:])])
            effective = np.zeros(len(statistics))
            while True:
                short = effective < WANTED
                found = self._scenario.posteriors(statistics[short], runs(run), LOST)
                effective[short] = found.effective
                enough = np.mean(effective >= WANTED)
                if run == max_run or (enough >= 0.9 and _harmonic(effective) >= WANTED):
                    break
                run *= 2
                start = run if enough < 0.75 else start
            self._firsts.append(start)
            self._longest = max(self._longest, run)
            self.effective = min(self.effective, _harmonic(effective))

    def runs(self, block: int, largest: int | None = None) -> Runs:
        """The draws that the `largest` size is likely to need are made in one go, for speed."""
        if listed := self.listed:
            return lambda _: listed
        sequence = _Sequence(self._scenario, self.prior, self._proposals, block)
        if largest:
            sequence.run(self._longer(self._first(largest)))
        return sequence.run

    def _first(self, size: int) -> int:
        return self._firsts[self._sizes.searchsorted(size)]

    def _longer(self, length: int) -> int:
        return min(4 * length, self._longest)

    def beliefs(
        self, runs: Runs, statistics: Floats, size: int, replicates: int, min_run: int
    ) -> Floats:
        """(replicates, data sets, features). A posterior short of draws gets a longer run."""
        length = max(self._first(size), min_run)
        rows = np.arange(len(statistics))
        beliefs = np.empty((replicates, len(rows), runs(length).features.shape[1]))
        while len(rows):
            found = self._scenario.posteriors(statistics[rows], runs(length), LOST, replicates)
            beliefs[:, rows] = found.beliefs
            rows = rows[(found.effective < WANTED / 2) & (length < self._longest)]
            length = self._longer(length)
        return beliefs


class _Sequence:
    """One block's draws, made as they are asked for, for two independent halves in turn."""

    def __init__(
        self, scenario: Scenario, prior: JointPrior, proposals: Sequence[_Normal], block: int
    ) -> None:
        self._scenario = scenario
        self._prior = prior
        self._proposals = proposals
        rng = np.random.default_rng([scenario.seed, 5, block])
        self._sources = [ShiftedScores(2 * prior.dimension, scenario.seed, rng) for _ in proposals]
        self._logs = np.zeros(0)
        self._absent: Ints = np.zeros(0, int)
        self._made: dict[int, Models] = {}
        self._values: Values = {}

    def _extend(self, more: int) -> None:
        cycles = more // (2 * sum(PARTS))
        size = self._prior.dimension
        parts = [
            proposal.at(source.take(share * cycles).reshape(cycles, 2 * share, size))
            for proposal, source, share in zip(self._proposals, self._sources, PARTS, strict=True)
        ]
        points = np.asfortranarray(np.concatenate(parts, axis=1).reshape(more, size))
        densities = np.array([proposal.log_density(points) for proposal in self._proposals])
        top = densities.max(axis=0)
        mixture = top + np.log(PARTS @ np.exp((densities - top).clip(-300)))
        self._logs = np.append(self._logs, -0.5 * (points**2).sum(axis=1) - mixture)
        absent = absences(self._prior.folds(points), np.arange(more) % 2)
        self._absent = np.append(self._absent, absent)
        self._values = {
            name: np.append(self._values.get(name, x[:0]), x)
            for name, x in self._prior.at(points).items()
        }

    def run(self, length: int) -> Models:
        if length not in self._made:
            if length > len(self._logs):
                self._extend(length - len(self._logs))
            values = {name: x[:length] for name, x in self._values.items()}
            self._made[length] = self._scenario.models(
                values, self._logs[:length], self._absent[:length]
            )
        return self._made[length]
