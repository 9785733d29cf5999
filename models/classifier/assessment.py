"""The Bayesian error estimate (Dalton and Dougherty 2011), and MOCU.

Any classifier's posterior expected error is its error under the effective densities. MOCU is the
optimal classifier's, less the posterior mean of each model's own least (Bayes) error.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.errors import InputError
from mocu.models.classifier.families.discrete import DiscreteClasses
from mocu.models.classifier.families.distributions import DrawnModels, Rng, normalised
from mocu.models.classifier.families.gaussian import GaussianClasses
from mocu.models.classifier.training import Trained
from mocu.models.classifier.validation import Tempering
from mocu.sampling.weights import Estimate

BATCHES = 8
MAX_POINTS = 1 << 15
"""Of one class in one batch."""
LabelRule = Callable[[Floats], Ints]
"""From points to the numbers of their classes."""


@dataclass(frozen=True)
class ModelAssessment:
    """The figures if the model holds. Each takes about `seconds`, when it is first read."""

    trained: Trained
    seed: int = 0
    seconds: float = 0.5

    @cached_property
    def error(self) -> Estimate:
        return self.error_of(None)

    def error_of(self, rule: LabelRule | None, tempering: Tempering | None = None) -> Estimate:
        """The posterior expected error of any classifier, or of the optimal one."""
        trained = self.trained
        distributions = self.trained.distributions

        def wrong(points: Floats) -> Floats:
            if tempering:
                odds = tempering.apply(distributions.log_density(points))
                return 1 - normalised(odds + np.log(trained.shares)[:, None]).max(axis=0)
            chances = trained.chances(points)
            return 1 - (_picked(chances, rule(points)) if rule else chances.max(axis=0))

        if (support := distributions.support()) is not None:
            return Estimate(
                float(np.exp(trained.log_joint(support)).sum(axis=0) @ wrong(support)), 0.0
            )
        affordable = self.seconds / (distributions.point_seconds * BATCHES * len(trained.classes))
        count = 1 << int(np.log2(np.clip(affordable, 16, MAX_POINTS)))
        rng = self._rng(0)
        batches = [
            [wrong(distributions.sample(y, count, rng)).mean() for y in range(len(trained.classes))]
            for _ in range(BATCHES)
        ]
        return Estimate.of(np.array(batches) @ trained.shares)

    def linear_error(self, slope: Floats, level: float) -> float:
        """Exact, for saying the second of two Gaussian classes where slope · x > level."""
        distributions, shares = self.trained.distributions, self.trained.shares
        if not isinstance(distributions, GaussianClasses) or len(shares) != 2:
            raise InputError("a linear rule needs two Gaussian classes without missing values.")
        above = distributions.chances_above(np.asarray(slope, float), level)
        return float(shares[0] * above[0] + shares[1] * (1 - above[1]))

    @cached_property
    def mocu(self) -> Estimate:
        if self.trained.distributions.whole:
            regret = Estimate.of(self._by_model[0])
            return regret._replace(value=min(regret.value, self.error.value))
        least = Estimate.of(self._models(self.trained.distributions.draw_known, None)[1])
        error = float(np.hypot(least.standard_error, self.error.standard_error))
        return Estimate(max(0.0, self.error.value - least.value), error)

    @cached_property
    def rms(self) -> float:
        """The posterior standard deviation of the true error: how far off the estimate may be."""
        distributions = self.trained.distributions
        plain = (
            isinstance(distributions, DiscreteClasses)
            and len(distributions.groups) == 1
            and not distributions.diagnostics
        )
        if plain and (support := distributions.support()) is not None:
            return self._discrete_rms(distributions.groups[0].alpha[0], support)  # type: ignore[attr-defined]
        _, _, first, second = self._by_model
        variance = Estimate.of((first - first.mean()) * (second - second.mean()))
        # Where noise hides the variance, claim no more precision than the noise allows.
        return float(np.sqrt(max(*variance, self.error.standard_error**2)))

    def _discrete_rms(self, alpha: Floats, support: Floats) -> float:
        """Each class's error is a sum of Dirichlet bins, so it is beta, apart from the others."""
        shares = self.trained.shares
        wrong = self.trained.labels(support) != np.arange(len(alpha))[:, None]
        errors = (alpha * wrong).sum(axis=1) / alpha.sum(axis=1)
        of_errors = np.outer(errors, errors) + np.diag(
            errors * (1 - errors) / (alpha.sum(axis=1) + 1)
        )
        both = np.outer(shares, shares)
        of_shares = both + (np.diag(shares) - both) / (self.trained.certainty + 1)
        return float(np.sqrt(max(0.0, (of_errors * of_shares).sum() - (shares @ errors) ** 2)))

    def _rng(self, stream: int) -> Rng:
        return np.random.default_rng([self.seed, 2, stream])

    @cached_property
    def _by_model(self) -> Floats:
        return self._models(self.trained.distributions.draw, self.trained.labels)

    def _models(self, draw: Callable[[int, Rng], DrawnModels], rule: LabelRule | None) -> Floats:
        """(4, models): the rule's regret, the Bayes error, and two independent estimates of the
        rule's error, whose covariance is free of the noise of either."""
        trained = self.trained
        distributions = self.trained.distributions
        rng = self._rng(1)
        classes = len(trained.classes)
        support = distributions.support()
        point_seconds = classes * (
            2 * distributions.point_seconds + 8 * distributions.model_seconds
        )
        each = 2 * int(np.clip(self.seconds / (4 * point_seconds) if rule else 0, 4, 16))
        model_seconds = each * point_seconds if support is None else 1e-7 * classes * len(support)
        count = int(np.clip(self.seconds / model_seconds, 32, 1 << 19))
        batch = int(np.clip(0.02 / model_seconds, 2, 1 << 14))
        parts = []
        for start in range(0, count, batch):
            size = min(batch, count - start)
            drawn = draw(size, rng)
            shares = trained.draw_shares(size, rng)
            if support is None:
                points = np.hstack([drawn.sample(y, each, rng) for y in range(classes)])
                chances = normalised(drawn.log_density(points) + np.log(shares))
                weights = np.repeat(shares[:, :, 0].T, each, axis=1) / each
            else:
                points = support[None]
                joint = np.exp(drawn.log_density(support)) * shares
                weights = joint.sum(axis=0)
                chances = joint / weights
            least = errors = weights * (1 - chances.max(axis=0))
            if rule:
                said = rule(points.reshape(-1, points.shape[2])).reshape(points.shape[:2])
                errors = weights * (1 - _picked(chances, said))
            halves = [errors] * 2 if support is not None else [2 * errors[:, k::2] for k in (0, 1)]
            parts.append([x.sum(axis=1) for x in (errors - least, least, *halves)])
        return np.hstack(parts)


class Assessment:
    """The figures to report. Under the default prior they allow for the model being wrong.

    The model's error estimate is then only the prior for the errors of held-out samples, and MOCU
    keeps its share of the error.
    """

    def __init__(self, trained: Trained, seed: int = 0, seconds: float = 0.5) -> None:
        self.trained = trained
        self.model = ModelAssessment(trained.untempered, seed, seconds)

    @cached_property
    def _validated(self) -> tuple[Estimate, float]:
        """The error, and its standard deviation for want of more held-out samples."""
        if not self.trained.validation:
            return self.model.error, 0.0
        brief = replace(self.model, seconds=self.model.seconds / 16)
        expected = brief.error_of(None, Tempering.after())
        error, deviation, weight = self.trained.validation.error(expected.value)
        return Estimate(error, weight * expected.standard_error), deviation

    @property
    def error(self) -> Estimate:
        """The expected error on new samples, with the standard error of its integration."""
        return self._validated[0]

    @property
    def rms(self) -> float:
        """How far the true error typically lies from `error`."""
        return float(np.hypot(self.model.rms, self._validated[1]))

    @property
    def inflation(self) -> float:
        """`error` over the model's own."""
        return self.error.value / self.model.error.value if self.model.error.value else 1.0

    @property
    def mocu(self) -> Estimate:
        """The part of `error` that more samples could remove."""
        value, error = self.model.mocu
        return Estimate(value * self.inflation, error * self.inflation)

    def error_of(self, rule: LabelRule) -> Estimate:
        """Of any classifier. The model says by how much it is behind."""
        value, error = self.model.error_of(rule)
        return Estimate(self._shifted(value), error)

    def linear_error(self, slope: Floats, level: float) -> float:
        """Of saying the second of two Gaussian classes where slope · point > level."""
        return self._shifted(self.model.linear_error(slope, level))

    def _shifted(self, error: float) -> float:
        if not self.trained.validation:
            return error
        return float(np.clip(error + self.error.value - self._own_error, 0, 1))

    @cached_property
    def _own_error(self) -> float:
        return self.model.error_of(self.trained.labels).value


def _picked(chances: Floats, labels: Ints) -> Floats:
    return np.take_along_axis(chances, labels[None], axis=0)[0]
