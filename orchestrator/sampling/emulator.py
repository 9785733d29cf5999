"""New draws for a table that results have used up.

The parameters get a Gaussian copula with the table's own margins. Costs are regressed on them, and
a row with a similar scatter lends its residual. Each block of new draws comes from a Bayesian
bootstrap of all that (Rubin 1981), so the differences between blocks show the emulator's error.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri

from mocu.arrays import Floats, Ints
from mocu.experiments.experiment import History, Observation
from mocu.sampling.draws import MIN_DRAWS
from mocu.sampling.features import Features
from mocu.sampling.particles import anneal, metropolis, total_log_likelihood
from mocu.sampling.regression import NormalEquations
from mocu.sampling.weights import effective_size, from_logs, resample, weighted_quantiles

MIN_ROWS = 100
MAX_PARAMETERS = 50
KNOTS = 9
CURVED = 0.9
"""Parameters are not a Gaussian copula if curves leave less than this share of a line's error."""
NEIGHBOURS = 50

LogLikelihoods = Callable[[Floats, Sequence[Observation]], Floats]
"""From parameters (models, parameters) and results to (results, models)."""


class Unsupported(Exception):
    """The table does not support an emulator. The message says why."""


class _Copula:
    def __init__(self, parameters: Floats, weights: Floats, reach: float) -> None:
        self._scores = np.linspace(-reach, reach, KNOTS)
        self._knots = weighted_quantiles(parameters, weights, ndtr(self._scores)).T
        self._range = parameters.min(axis=0), parameters.max(axis=0)
        order = parameters.argsort(axis=0)
        ranks, ordered = np.empty(parameters.shape), (weights / weights.sum())[order]
        np.put_along_axis(ranks, order, ordered.cumsum(axis=0) - ordered / 2, axis=0)
        self.normal = ndtri(ranks.clip(1e-9, 1 - 1e-9))
        """The rows' normal scores."""
        covariance = np.atleast_2d(np.cov(self.normal.T, aweights=weights))
        sd = np.sqrt(covariance.diagonal())
        self.root = np.linalg.cholesky(covariance / np.outer(sd, sd) + 1e-9 * np.eye(len(sd)))

    def __call__(self, scores: Floats) -> Floats:
        """The parameters at independent standard normal scores."""
        scores, step = scores @ self.root.T, self._scores[1] - self._scores[0]
        place = ((scores - self._scores[0]) // step).clip(0, KNOTS - 2).astype(int)
        low, high = (self._knots[np.arange(scores.shape[1]), place + k] for k in (0, 1))
        return (low + (scores - self._scores[place]) / step * (high - low)).clip(*self._range)


class Emulator:
    """Raises `Unsupported`. Related rows share an ancestor, and all are worth `count` draws."""

    def __init__(
        self,
        parameters: Floats,
        costs: Floats,
        weights: Floats,
        ancestors: Ints,
        count: float,
        history: History,
        logs_of: LogLikelihoods,
    ) -> None:
        if count < MIN_ROWS:
            raise Unsupported(f"it needs {MIN_ROWS} independent rows")
        if parameters.shape[1] > MAX_PARAMETERS:
            raise Unsupported(f"it takes {MAX_PARAMETERS} parameters at most")
        if min(len(np.unique(column)) for column in parameters.T) < MIN_DRAWS:
            raise Unsupported("a parameter is discrete")
        self._parameters, self._weights, self._count = parameters, weights, count
        self._ancestors = np.unique(ancestors, return_inverse=True)[1]
        self._history, self._logs_of, self._reach = history, logs_of, float(-ndtri(5 / count))
        # Differences between operators are fitted apart from what they all share.
        self._targets = costs[:, :1], costs[:, 1:] - costs[:, :1]
        rng = np.random.default_rng(0)
        self._features = Features(parameters[resample(weights, len(weights), rng)], count)
        basis = self._features(parameters, self._features.sizes[-1])
        self._sizes = [
            len(self._slopes(basis, y, weights, self._features.sizes)) for y in self._targets
        ]
        copula = _Copula(parameters, weights, self._reach)
        self._require_copula(copula.normal)
        self._require_local_fit(self._fit(weights)[1])
        particles = anneal(
            history, partial(self._at_scores, copula), len(copula.root), len(weights), rng
        )
        edge = -ndtri(1 / count)
        if (
            particles is None
            or (np.abs(particles.scores @ copula.root.T) > edge).mean(0).max() > 0.25
        ):
            raise Unsupported("the results lie beyond the table's range")
        self._particles = particles.scores

    def _at_scores(self, copula: _Copula, scores: Floats, results: Sequence[Observation]) -> Floats:
        return self._logs_of(copula(scores), results)

    def _slopes(self, basis: Floats, targets: Floats, weights: Floats, sizes: list[int]) -> Floats:
        mean = np.average(targets, axis=0, weights=weights)
        slopes = NormalEquations.of(basis, targets - mean, weights, self._count).slopes(sizes)
        slopes[0] += mean / basis[0, 0]
        return slopes

    def _fit(self, weights: Floats) -> tuple[Callable[[Floats], Floats], Floats]:
        """The costs as a function of the parameters, and each row's residual."""
        basis = self._features(self._parameters, max(self._sizes))
        pairs = zip(self._targets, self._sizes, strict=True)
        slopes = [self._slopes(basis[:, :size], y, weights, [size]) for y, size in pairs]

        def fitted(parameters: Floats) -> Floats:
            basis = self._features(parameters, max(self._sizes))
            return np.hstack([basis[:, : len(each)] @ each for each in slopes])

        return fitted, np.hstack(self._targets) - fitted(self._parameters)

    def _require_copula(self, normal: Floats) -> None:
        for k in range(normal.shape[1] if normal.shape[1] > 1 else 0):
            others = np.delete(normal, k, axis=1)
            features = Features(others, min(self._count, 400))
            basis = features(others, features.sizes[-1])
            equations = NormalEquations.of(basis, normal[:, [k]], self._weights, self._count)
            straight = equations.best(features.sizes[:1])[0]
            if equations.best(features.sizes)[0] < CURVED * straight - 1e-3:
                raise Unsupported("its parameters depend on each other in a curved way")

    def _require_local_fit(self, residuals: Floats) -> None:
        """The rows that the results favour most must lie on both sides of the fit."""
        logs = total_log_likelihood(self._logs_of, self._history, self._parameters)
        for power in 0.7 ** np.arange(200):
            weights = self._weights * from_logs(power * logs)
            if effective_size(weights) >= NEIGHBOURS * len(weights) / self._count:
                break
        weights = weights / max(weights.sum(), 1e-300)
        bias = weights @ residuals
        error = np.sqrt(weights**2 @ (residuals - bias) ** 2 * len(weights) / self._count)
        if (np.abs(bias) > 4 * error + 0.01 * np.hstack(self._targets).std(axis=0)).any():
            raise Unsupported("its fit misses the rows that are nearest to the results")

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Parameters and costs from the posterior under one bootstrap fit."""
        lots = rng.standard_exponential(self._ancestors.max() + 1)
        weights = self._weights * lots[self._ancestors]
        copula, (fitted, residuals) = (
            _Copula(self._parameters, weights, self._reach),
            self._fit(weights),
        )
        target = partial(total_log_likelihood, partial(self._at_scores, copula), self._history)
        start = self._particles[rng.integers(len(self._particles), size=count)]
        parameters = copula(metropolis(start, self._particles, target, rng))
        costs = fitted(parameters) + residuals[self._donors(parameters, residuals, weights, rng)]
        return parameters, np.column_stack([costs[:, 0], costs[:, 1:] + costs[:, :1]])

    def _donors(
        self, parameters: Floats, residuals: Floats, weights: Floats, rng: np.random.Generator
    ) -> Ints:
        """For each new model, a row from the same fifth of the predicted size of the residuals."""
        size, sizes = self._features.additive, [1, *self._features.sizes[:2]]
        basis, scatter = (
            self._features(self._parameters, size),
            np.abs(residuals[:, 1:]).sum(1, keepdims=True),
        )
        slopes = self._slopes(basis, scatter, weights, sizes)[:, 0]
        if len(slopes) == 1:
            return rng.permutation(resample(weights, len(parameters), rng))
        of_rows, wanted = (
            x[:, : len(slopes)] @ slopes for x in (basis, self._features(parameters, size))
        )
        order = of_rows.argsort()
        shares = weights[order].cumsum() / weights.sum()
        centre = np.interp(wanted, of_rows[order], shares).clip(0.1, 0.9)
        return order[
            shares.searchsorted(centre + rng.uniform(-0.1, 0.1, len(centre))).clip(
                max=len(order) - 1
            )
        ]
