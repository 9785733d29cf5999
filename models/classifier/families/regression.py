"""Optimal Bayesian regression: a conjugate prior on the joint distribution of (x, y).

The prediction is the effective conditional mean, m_y + S_yx S_xx⁻¹ (x − m_x).
"""

from math import inf

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.models.classifier.data.samples import Samples, numbered
from mocu.models.classifier.families.distributions import Mixture, by_pattern, normalised
from mocu.models.classifier.families.gaussian import Conjugate, GaussianClasses
from mocu.models.classifier.families.gaussian_prior import gaussian_prior
from mocu.models.classifier.families.imputation import posterior
from mocu.models.classifier.schema import ClassPrior
from mocu.models.classifier.training import varying


class ConjugateRegression:
    def __init__(self, values: Floats, targets: Floats, prior: ClassPrior, seed: int = 0) -> None:
        self.size = values.shape[1]
        self.used = np.arange(self.size) if prior.given() - {"name"} else varying(values)
        rows = np.column_stack([values[:, self.used], targets])
        labels = np.zeros(len(values), int)
        before = gaussian_prior(Samples(rows, labels, numbered(rows.shape[1])), [prior], "auto")
        distributions = posterior(before, rows, labels, np.random.default_rng([seed, 1]))
        parts = distributions.parts if isinstance(distributions, Mixture) else [distributions]
        self.parts = [part for part in parts if isinstance(part, GaussianClasses)]
        self.diagnostics = distributions.diagnostics

    def line(self) -> tuple[Floats, float]:
        """The slopes and the intercept, averaged over imputations."""
        slopes = np.zeros(self.size)
        intercept = 0.0
        for of in (part.classes[0] for part in self.parts):
            slope = of.scatter.regress(np.arange(len(self.used)), np.array([-1]))[0][:, 0]
            slopes[self.used] += slope / len(self.parts)
            intercept += float(of.mean[-1] - slope @ of.mean[:-1]) / len(self.parts)
        return slopes, intercept

    def predict(self, values: Floats) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of y, given whatever each row has of x."""
        values = values[:, self.used]
        mean, variance = np.empty((2, len(values)))
        gaps = np.pad(np.isnan(values), ((0, 0), (0, 1)), constant_values=True)
        for rows, seen in by_pattern(gaps):
            x = values[np.ix_(rows, seen)]
            logs, means, variances = np.stack(
                [_given(part.classes[0], x, seen) for part in self.parts], 1
            )
            weights = normalised(logs)
            mean[rows] = (weights * means).sum(axis=0)
            variance[rows] = (weights * (variances + (means - mean[rows]) ** 2)).sum(axis=0)
        return mean, np.sqrt(variance)


def _given(of: Conjugate, x: Floats, seen: Ints) -> Floats:
    """(3, n): the log density of x, and the mean and variance of y given it."""
    slope, left = of.scatter.regress(seen, np.array([-1]))
    part = Conjugate(of.nu, of.mean[seen], of.dof, of.scatter.subset(seen))
    z = part.scatter.whiten(x - part.mean)
    distances = np.vecdot(z, z)
    dof = of.dof + len(seen) - 2
    if of.dof == inf:
        variance = np.full(len(x), left[0] * of.scale)
    else:
        variance = left[0] * (1 + 1 / of.nu + distances) / dof if dof > 0 else distances + inf
    return np.array(
        [part.log_density(distances), of.mean[-1] + (x - part.mean) @ slope[:, 0], variance]
    )
