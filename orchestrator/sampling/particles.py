"""Particles for the posterior of named parameters.

They are the prior's standard normal scores (see `mocu.inputs.priors`), so any prior will do. Data
enter in their order, a fraction of a datum at a time (Chopin 2002).
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from mocu.arrays import Floats, Ints, binned, ratio
from mocu.experiments.experiment import History, Observation
from mocu.sampling.smc import Increments, temper
from mocu.sampling.weights import effective_size

PARTICLES = 2000
MOVES = (4, 60)
FORGOTTEN = 0.05
"""Moves go on while a score's correlation with its start is above this, and still falling."""
MIN_ANCESTORS = 40

LogLikelihoods = Callable[[Floats, Sequence[Observation]], Floats]
"""From scores and data to (data, particles)."""


class Population(NamedTuple):
    """Equally weighted particles."""

    scores: Floats
    ancestors: Ints
    """Particles with one number descend from one, as far back as enough of them differ."""


def total_log_likelihood(logs_of: LogLikelihoods, data: History, scores: Floats) -> Floats:
    counts = Counter(data)
    return np.array(list(counts.values()), float) @ logs_of(scores, list(counts))


def _memory(start: Floats, scores: Floats) -> float:
    """The greatest correlation of a score with its start, less what chance would give."""
    start, scores = start - start.mean(axis=0), scores - scores.mean(axis=0)
    scale = np.sqrt((start**2).sum(axis=0) * (scores**2).sum(axis=0))
    return float(ratio((start * scores).sum(axis=0), scale).max() - 3 / np.sqrt(len(start)))


def metropolis(
    scores: Floats, population: Floats, target: Callable[[Floats], Floats], rng: np.random.Generator
) -> Floats:
    """The particles, once nearly all have moved several times under the log likelihood `target`.

    Fresh draws from a Student t fitted to the `population` alternate with steps along differences
    of its members (ter Braak 2006), which follow ridges and jump between modes. Among
    many scores, most of which the data hardly touch, some are also drawn afresh from the prior.
    """
    (count, size), centre = scores.shape, population.mean(axis=0)
    covariance = np.atleast_2d(np.cov(population.T))
    root = np.linalg.cholesky(covariance + np.diag(1e-10 * covariance.diagonal() + 1e-28))
    whiten, freedom = np.linalg.inv(root).T, 8 + size

    like_prior = (np.abs(centre) < 0.3) & (np.abs(covariance.diagonal() - 1) < 0.3)

    def log_proposal(points: Floats) -> Floats:
        distance = (((points - centre) @ whiten) ** 2).sum(axis=1)
        return -(freedom + size) / 2 * np.log1p(distance / freedom)

    start, scores, logs, moved = scores, scores.copy(), target(scores), np.zeros(count)
    kinds, memory = 3 if size > 4 else 2, np.inf
    for step in range(MOVES[1]):
        noise = rng.standard_normal((count, size))
        if step % kinds == 0:
            proposed = centre + noise @ root.T * np.sqrt(
                freedom / rng.chisquare(freedom, (count, 1))
            )
            odds = log_proposal(scores) - log_proposal(proposed)
        elif step % kinds == 1:
            first, second = population[rng.integers(len(population), size=(2, count))]
            reach = rng.choice([1.0, 1.7 / np.sqrt(size), 0.3 / np.sqrt(size)], (count, 1))
            proposed = scores + reach * (first - second + 1e-3 * noise @ root.T)
            odds = np.zeros(count)
        else:
            fresh = rng.random((count, size)) < rng.choice([1.0, 0.5, 0.1], (count, 1)) * like_prior
            proposed = np.where(fresh, noise, scores)
            odds = ((proposed**2).sum(axis=1) - (scores**2).sum(axis=1)) / 2
        new = target(proposed.clip(-37, 37))
        odds += new - logs + ((scores**2).sum(axis=1) - (proposed**2).sum(axis=1)) / 2
        taken = (np.log(rng.random(count)) < odds) & (np.abs(proposed).max(axis=1) < 37)
        scores[taken], logs[taken] = proposed[taken], new[taken]
        moved += taken
        if step + 1 >= MOVES[0] and (step + 1) % kinds == 0 and (moved >= 2).mean() > 0.9:
            before, memory = memory, _memory(start, scores)
            if memory < FORGOTTEN or memory > 0.98 * before:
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
        self.ancestors: Ints = np.arange(PARTICLES)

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
            self.ancestors = np.arange(self._pool)
            self.scores = metropolis(copies, self.scores, partial(self._target, time), self._rng)
            logs = self._logs_of(self.scores, self._distinct)
        now = self._powers(time)
        return lambda later: _powered(logs, self._powers(later) - now)

    def move(self, kept: Ints, time: float) -> None:
        older = self.ancestors[kept]
        enough = effective_size(np.bincount(older).astype(float)) >= MIN_ANCESTORS
        self.ancestors = older if enough else kept
        scores = population = self.scores[kept]
        # A population that has collapsed onto a few points could never spread out again.
        if len(np.unique(kept)) <= 2 * scores.shape[1]:
            population = scores + self._rng.standard_normal(scores.shape) / self._pool
        self.scores = metropolis(scores, population, partial(self._target, time), self._rng)


def anneal(
    data: History, logs_of: LogLikelihoods, size: int, pool: int, rng: np.random.Generator
) -> Population | None:
    """None if a datum is impossible for `pool` particles."""
    particles = _Scores(data, logs_of, size, pool, rng)
    return Population(particles.scores, particles.ancestors) if temper(particles, rng) else None
