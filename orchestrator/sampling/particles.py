"""Particles for the posterior of named parameters.

They are the prior's standard normal scores (see `mocu.inputs.priors`), so any prior will do. Data
enter in their order, a fraction of a datum at a time (Chopin 2002).
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from mocu.arrays import Floats, Ints, binned
from mocu.experiments.experiment import History, Observation
from mocu.sampling.smc import Increments, temper

PARTICLES = 2000
MOVES = (4, 60)

LogLikelihoods = Callable[[Floats, Sequence[Observation]], Floats]
"""From scores and data to (data, particles)."""


def metropolis(
    scores: Floats, population: Floats, target: Callable[[Floats], Floats], rng: np.random.Generator
) -> Floats:
    """The particles, once nearly all have moved several times under the log likelihood `target`.

    Fresh draws from a Student t fitted to the `population` alternate with steps along differences
    of its members (ter Braak 2006), which follow ridges and jump between modes.
    """
    (count, size), centre = scores.shape, population.mean(axis=0)
    covariance = np.atleast_2d(np.cov(population.T))
    root = np.linalg.cholesky(covariance + np.diag(1e-10 * covariance.diagonal() + 1e-28))
    whiten, freedom = np.linalg.inv(root).T, 8 + size

    def log_proposal(points: Floats) -> Floats:
        distance = (((points - centre) @ whiten) ** 2).sum(axis=1)
        return -(freedom + size) / 2 * np.log1p(distance / freedom)

    scores, logs, moved = scores.copy(), target(scores), np.zeros(count)
    for step in range(MOVES[1]):
        noise = rng.standard_normal((count, size)) @ root.T
        if step % 2 == 0:
            proposed = centre + noise * np.sqrt(freedom / rng.chisquare(freedom, (count, 1)))
            odds = log_proposal(scores) - log_proposal(proposed)
        else:
            first, second = population[rng.integers(len(population), size=(2, count))]
            reach = rng.choice([1.0, 1.7 / np.sqrt(size), 0.3 / np.sqrt(size)], (count, 1))
            proposed, odds = scores + reach * (first - second + 1e-3 * noise), np.zeros(count)
        new = target(proposed.clip(-37, 37))
        odds += new - logs + ((scores**2).sum(axis=1) - (proposed**2).sum(axis=1)) / 2
        taken = (np.log(rng.random(count)) < odds) & (np.abs(proposed).max(axis=1) < 37)
        scores[taken], logs[taken] = proposed[taken], new[taken]
        moved += taken
        if step + 1 >= MOVES[0] and (moved >= 2).mean() > 0.9:
            break
    return scores


def _powered(logs: Floats, powers: Floats) -> Floats:
    """Σ power × log likelihood, in which a power of 0 cancels an impossibility."""
    return powers[powers > 0] @ logs[powers > 0]


class _Scores:
    """At time t the first ⌊t⌋ data count in full, and the next to the power t − ⌊t⌋."""

    count = PARTICLES

    def __init__(
        self, data: History, logs_of: LogLikelihoods, size: int, pool: int, rng: np.random.Generator
    ) -> None:
        self._logs_of, self._pool, self._rng = logs_of, pool, rng
        self._distinct = list(dict.fromkeys(data))
        numbers = {datum: k for k, datum in enumerate(self._distinct)}
        self._order = np.array([numbers[datum] for datum in data])
        self.end, self.scores = float(len(data)), rng.standard_normal((PARTICLES, size))

    def _powers(self, time: float) -> Floats:
        shares = (time - np.arange(len(self._order))).clip(0, 1)
        return binned(self._order, shares, len(self._distinct))

    def _target(self, time: float, scores: Floats) -> Floats:
        powers = self._powers(time)
        seen = self._distinct[: np.count_nonzero(powers)]
        return _powered(self._logs_of(scores, seen), powers[: len(seen)])

    def increments(self, time: float) -> Increments:
        logs = self._logs_of(self.scores, self._distinct)
        if np.isfinite(logs[self._order[int(time)]]).sum() < PARTICLES / 20:
            # A rare result: look for it among many more particles.
            copies = np.resize(self.scores, (self._pool, self.scores.shape[1]))
            self.scores = metropolis(copies, self.scores, partial(self._target, time), self._rng)
            logs = self._logs_of(self.scores, self._distinct)
        now = self._powers(time)
        return lambda later: _powered(logs, self._powers(later) - now)

    def move(self, kept: Ints, time: float) -> None:
        scores = population = self.scores[kept]
        # A population that has collapsed onto a few points could never spread out again.
        if len(np.unique(kept)) <= 2 * scores.shape[1]:
            population = scores + self._rng.standard_normal(scores.shape) / self._pool
        self.scores = metropolis(scores, population, partial(self._target, time), self._rng)


def anneal(
    data: History, logs_of: LogLikelihoods, size: int, pool: int, rng: np.random.Generator
) -> Floats | None:
    """Equally weighted (particles, size) scores, or None if a datum is impossible for `pool`."""
    particles = _Scores(data, logs_of, size, pool, rng)
    return particles.scores if temper(particles, rng) else None
