"""The prior that the training samples suggest, where the user states none (empirical Bayes).

The expected covariance is diagonal, in each feature's own units. How many samples it is worth,
how far the classes' means lie apart, and how much separate covariances borrow from each other
all follow from the marginal likelihood. Nothing depends on a feature's origin or scale.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import digamma, gammaln, polygamma

from mocu.arrays import Floats, Ints, ratio
from mocu.models.classifier.families.covariance import Covariance
from mocu.models.classifier.families.distributions import log_sum, normalised

POOLED_WEIGHT = 4.0
"""Within-class variances are drawn towards a common share of the total by so many samples."""
STRENGTHS = np.geomspace(1, 1e7, 57)
NUS = np.geomspace(1e-2, 1e5, 71)
MAX_HELD_OUT, MAX_HELD_CLASSES = 200, 20
BORROWED = (0.0, 0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9)


@dataclass(frozen=True)
class Suggested:
    """From (samples, features) values, NaN where missing, and the number of each one's class."""

    values: Floats
    labels: Ints

    @cached_property
    def _parts(self) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """Class sizes, class means, residuals, total variances, and the share that is observed."""
        seen = ~np.isnan(self.values)
        counts = seen.sum(axis=0)
        # Filled without regard to class, so that gaps cannot pass for a difference.
        filled = np.where(seen, self.values, ratio(np.nansum(self.values, axis=0), counts))
        _, classes, sizes = np.unique(self.labels, return_inverse=True, return_counts=True)
        means = np.array([filled[classes == y].mean(axis=0) for y in range(len(sizes))])
        total = np.where(np.ptp(filled, axis=0) > 0, filled.var(axis=0, ddof=1), 1.0)
        observed = (counts - 1).clip(1) / (len(filled) - 1)
        return sizes.astype(float), means, filled - means[classes], total, observed

    @property
    def _dof(self) -> int:
        return len(self.values) - len(self._parts[0])

    @cached_property
    def even(self) -> Floats:
        """The same share of each total variance: unlike within-class ones, blind to the labels."""
        _, _, residuals, total, _ = self._parts
        within = ((residuals**2).sum(axis=0) / total).sum()
        return total * (within + 0.5) / (self._dof * len(total) + 1)

    @cached_property
    def variances(self) -> Floats:
        _, _, residuals, _, observed = self._parts
        squares = (residuals**2).sum(axis=0) + POOLED_WEIGHT * self.even
        return squares / (self._dof + POOLED_WEIGHT) / observed

    @cached_property
    def strength(self) -> float:
        """κ − D − 1, so that S = strength × variances."""
        z = self._parts[2] / np.sqrt(self.variances * self._parts[4])
        size = z.shape[1]
        n = self._dof
        energy = np.linalg.eigvalsh(z @ z.T if len(z) < size else z.T @ z).clip(0)
        stretch = np.log1p(energy / STRENGTHS[:, None]).sum(axis=1)
        volumes = size * np.log(STRENGTHS)
        evidence = _log_evidence(STRENGTHS + 2, size, n, volumes, volumes + stretch)
        # Real data have outliers and skew, for which the likeliest value shrinks too little.
        return max(float(STRENGTHS[np.argmax(evidence)]), min(size, 3 * len(z)))

    @cached_property
    def nu(self) -> float:
        """With Y the class indicators, P centring and Z the centred table in units of S,

        log p(Z | Y) = (κ + n − 1 − D) / 2 × log |I + Y' P Y / ν|
                     − (κ + n − 1) / 2 × log |I + Y' (P − Z (I + Z' Z)⁻¹ Z') Y / ν| + a constant.

        In wide tables with hidden factors this says little of ν. The chance of each label given
        all the others, which follows from it, says more, so the two are multiplied.
        """
        sizes, means, residuals, _, _ = self._parts
        if len(sizes) < 2:
            return float(NUS[0])
        own = np.unique(self.labels, return_inverse=True)[1]
        (n, size) = residuals.shape
        indicators = np.eye(len(sizes))[own]
        table = residuals + (means - sizes @ means / n)[own]
        z = Covariance(self.strength * self.even, table).whiten(table)
        held = np.arange(n)[:: -(-n // MAX_HELD_OUT)][: n * (len(sizes) <= MAX_HELD_CLASSES)]
        # The labels as they are, and then with each held-out sample moved to each class.
        rows = np.append(0, np.repeat(held, len(sizes)))
        moves = (np.eye(len(sizes)) - indicators[held, None]).reshape(-1, len(sizes))
        moves = np.vstack([0 * sizes, moves])

        def volumes(product: Floats, diagonal: Floats) -> Floats:
            """(ν, labellings): log |I + Y' A Y / ν|, from A Y and the diagonal of A."""
            half = moves[:, :, None] * (product[rows] + moves * diagonal[rows, None] / 2)[:, None]
            roots = np.linalg.eigvalsh(indicators.T @ product + half + half.mT).clip(0)
            # NumPy is slow along a short last axis, so the classes go first.
            return np.log1p(np.ascontiguousarray(roots.T)[:, None] / NUS[:, None]).sum(axis=0)

        centred = indicators - sizes / n
        leverage = np.full(n, 1 - 1 / n)
        before = volumes(centred, leverage)
        after = volumes(centred - z @ (z.T @ indicators), leverage - np.vecdot(z, z))
        logs = ((self.strength + n) * before - (self.strength + n + size) * after) / 2
        moved = logs[:, 1:].reshape(len(NUS), len(held), len(sizes))
        moved = np.ascontiguousarray((moved + np.log(sizes + 1 - indicators[held])).T)
        evidence = logs[:, 0] + (moved[own[held], range(len(held))] - log_sum(moved)).sum(axis=0)
        # The likeliest ν is often infinite, which would discard a weak signal altogether. So
        # average the shrinkage of the means, under a half-Cauchy prior on the effect size ν^−½.
        kept = normalised(evidence + np.log(NUS**0.5 / (1 + NUS))) @ (1 / (1 + NUS / sizes.mean()))
        return float(sizes.mean() * (1 / kept - 1))

    @cached_property
    def mean(self) -> Floats:
        sizes, means = self._parts[:2]
        return np.average(means, axis=0, weights=1 / (1 / self.nu + 1 / sizes))

    @cached_property
    def likeness(self) -> float:
        """How many samples a feature's pooled variance is worth to each class: 2 / the variance of
        the classes' log variances, less its sampling part. With few features it is near 20."""
        sizes, _, residuals, _, observed = self._parts
        labels = np.unique(self.labels)[sizes > 2]
        halves = (sizes[sizes > 2] - 1) / 2
        excess = np.empty(0)
        if len(labels) > 1:
            squares = np.array([(residuals[self.labels == y] ** 2).sum(axis=0) for y in labels])
            logs = np.log(squares[:, (squares > 1e-12 * self.even).all(axis=0) & (observed > 0.8)])
            excess = (logs - digamma(halves)[:, None]).var(axis=0, ddof=1) - polygamma(
                1, halves
            ).mean()
        return float(2 / np.clip((excess.sum() + 20 * 0.1) / (len(excess) + 20), 2e-3, 0.5))

    def covariance(self, label: int | None = None) -> tuple[float, Covariance]:
        """The t's degrees of freedom and S. A class's own covariance borrows from the others."""
        return self._borrowing(label, 0.0 if label is None else self._borrowed)

    def _borrowing(self, label: int | None, share: float) -> tuple[float, Covariance]:
        scatter = Covariance(self.strength * self.variances)
        others = self.labels != label
        if not share:
            return self.strength + 2, scatter
        dof = others.sum() - len(np.unique(self.labels[others]))
        return self.strength + 2 + share * dof, scatter.plus(
            np.sqrt(share) * self._parts[2][others]
        )

    @cached_property
    def _borrowed(self) -> float:
        def evidence(share: float, label: int) -> float:
            (dof, before) = self._borrowing(label, share)
            own = self._parts[2][self.labels == label]
            after = before.plus(own).log_determinant
            return float(
                _log_evidence(dof, before.size, len(own) - 1, before.log_determinant, after)
            )

        return max(BORROWED, key=lambda w: sum(evidence(w, y) for y in np.unique(self.labels)))


class Unsupervised(Suggested):
    """From samples that are all taken as one class, before each class has a label.

    Half of each feature's variance is put within the classes, and half between their means.
    """

    @cached_property
    def even(self) -> Floats:
        return self._parts[3] / self._parts[4] / 2

    @cached_property
    def variances(self) -> Floats:
        return self.even

    @cached_property
    def strength(self) -> float:
        return POOLED_WEIGHT

    @cached_property
    def nu(self) -> float:
        return 1.0

    def covariance(self, label: int | None = None) -> tuple[float, Covariance]:
        return super().covariance(None)


def _log_evidence(
    dof: Floats | float, size: int, rows: int, before: Floats | float, after: Floats | float
) -> Floats:
    """Of centred rows that take log det S from `before` to `after`, up to a constant."""
    kappa = dof + size - 1
    # The ratio of two multivariate gamma functions, of whose factors all but these cancel.
    few, many = sorted((size, rows))
    halves = np.add.outer(dof, np.arange(few)) / 2
    gammas = (gammaln(halves + many / 2) - gammaln(halves)).sum(axis=-1)
    return gammas + (kappa * (before - after) - rows * after) / 2
