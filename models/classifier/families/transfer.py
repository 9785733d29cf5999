"""Transfer from a related data set, whose precision shares a Wishart prior with the target's.

In each class the two precisions are the diagonal blocks of one Wishart(κ, [[Mt, Mts], [Mts', Ms]]),
with Mts = α Mt^½ Ms^½. In units that make Mt and Ms the identity, let Q be what a domain's samples
add to S, B = I + (1 − α²) Q, and Bx the target's B with x added. The effective density is

    t(x) × 2F1(a, b + ½; κ/2; α² Bs⁻¹ Bx⁻¹) / 2F1(a, b; κ/2; α² Bs⁻¹ Bt⁻¹),

where t is the plain density under S = I / (1 − α²), a = (κ + ns) / 2 and b = (κ + nt) / 2.
Means are not shared, so the source may be shifted (Karbalayghareh, Qian and Dougherty 2018).
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.errors import InputError, located
from mocu.models.classifier.data.samples import Samples
from mocu.models.classifier.families.distributions import Distributions, by_pattern
from mocu.models.classifier.families.gaussian import Conjugate, GaussianClasses
from mocu.models.classifier.families.gaussian_prior import gaussian_prior
from mocu.models.classifier.schema import ClassPrior

MAX_AXES = 1000
"""The lesser of the features and a class's samples in both domains."""


def log_hypergeometric(a: float, b: float, c: float, roots: Floats, repeats: Ints) -> Floats:
    """log 2F1(a, b; c; X) up to a term in c alone, by Laplace's method (Butler and Wood 2002).

    roots: (..., distinct) eigenvalues of X in [0, 1), each of which occurs `repeats` times.
    """
    tau = roots * (b - a) - c
    y = 2 * a / (np.sqrt(tau**2 - 4 * a * roots * (c - b)) - tau)
    rest = (1 - y) / (c - a)
    pull = roots * y / (1 - roots * y)
    each = a * np.log(y / a) + (c - a) * np.log(rest) - b * np.log1p(-roots * y)
    parts = np.stack([y, rest, pull * rest], axis=-1)
    pairs = np.log(parts * np.array([1 / a, c - a, -b * (c - a) / a]) @ parts.mT)
    return (each - (pairs @ repeats + np.einsum("...ii->...i", pairs)) / 4) @ repeats


class _Class:
    def __init__(
        self, priors: Sequence[Conjugate], rows: Sequence[Floats], relatedness: float
    ) -> None:
        """`priors` and `rows` are the target's and then the source's."""
        self.priors, self.rows, self.relatedness = priors, rows, relatedness
        prior = priors[0]
        self.square = relatedness**2 if len(rows[1]) else 0.0
        widened = replace(prior, scatter=prior.scatter.times(1 / (1 - self.square)))
        self.plain = GaussianClasses([widened], "separate").updated(
            rows[0], np.zeros(len(rows[0]), int)
        )
        self.a, self.b, self.c = ((prior.kappa + len(x)) / 2 for x in (rows[1], rows[0], ()))
        if self.square:
            added = [
                np.sqrt(1 - self.square) * of.scatter.whiten(of.deviations(x))
                for of, x in zip(priors, rows, strict=True)
            ]
            # Off the span of the samples both B are the identity, so it alone needs solving.
            self.axes = np.linalg.qr(np.vstack(added).T)[0]
            target, source = (
                np.eye(self.axes.shape[1]) + (q := x @ self.axes).T @ q for x in added
            )
            root = np.linalg.cholesky(source)
            self.energy, turn = np.linalg.eigh(root.T @ target @ root)
            self.turn = root @ turn

    def marginal(self, seen: Ints) -> "_Class":
        priors = [
            replace(p, mean=p.mean[seen], scatter=p.scatter.subset(seen)) for p in self.priors
        ]
        return _Class(priors, [x[:, seen] for x in self.rows], self.relatedness)

    def log_density(self, points: Floats) -> Floats:
        out = self.plain.log_density(points)[0]
        posterior = self.plain.classes[0]
        if not self.square:
            return out
        size, inside = self.axes.shape
        energy = np.append(self.energy, np.ones(min(2, size - inside)))
        varied = min(size, inside + 1)
        repeats = np.append(np.ones(len(energy) - 1, int), size - len(energy) + 1)
        out -= log_hypergeometric(self.a, self.b, self.c, self.square / energy.clip(1), repeats)
        step = max(1, (1 << 18) // varied**2)
        shrink = (1 - self.square) / (1 + 1 / posterior.nu)
        for part in (slice(k, k + step) for k in range(0, len(points), step)):
            z = np.sqrt(shrink) * self.priors[0].scatter.whiten(points[part] - posterior.mean)
            within = z @ self.axes
            beyond = np.sqrt((np.vecdot(z, z) - np.vecdot(within, within)).clip(0))
            u = np.column_stack([within @ self.turn, beyond])[:, :varied]
            grown = np.tile(energy, (len(z), 1))
            grown[:, :varied] = np.linalg.eigvalsh(
                np.diag(energy[:varied]) + u[:, :, None] * u[:, None]
            )
            roots = self.square / grown.clip(1)
            out[part] += log_hypergeometric(self.a, self.b + 0.5, self.c, roots, repeats)
        return out


class TransferClasses(Distributions):
    def __init__(
        self, target: Samples, source: Samples, priors: Sequence[ClassPrior], relatedness: float
    ) -> None:
        size = len(target.features)
        if np.isnan(target.values).any() or np.isnan(source.values).any():
            raise InputError("transfer needs training samples without missing values.")
        if min(size, np.bincount(np.append(target.labels, source.labels)).max()) > MAX_AXES:
            raise InputError(
                f"transfer takes at most {MAX_AXES:,} features, or as many samples of a class."
            )
        # The joint Wishart is proper from κ = 2 D.
        priors = [p.model_copy(update={"kappa": p.kappa or 2.0 * size + 2}) for p in priors]
        domains = [gaussian_prior(target, priors, "separate")]
        with located("source"):
            domains.append(gaussian_prior(source, priors, "separate"))
        self.classes = [
            _Class(
                [domain.classes[y] for domain in domains],
                [samples.values[samples.labels == y] for samples in (target, source)],
                relatedness,
            )
            for y in range(len(priors))
        ]

    def log_density(self, points: Floats) -> Floats:
        """A point with missing values is judged by the same model on the features that it has."""
        out = np.zeros((len(self.classes), len(points)))
        for rows, seen in by_pattern(np.isnan(points)) if len(points) else ():
            for y, of in enumerate(self.classes if len(seen) else ()):
                distributions = of if len(seen) == points.shape[1] else of.marginal(seen)
                out[y, rows] = distributions.log_density(points[np.ix_(rows, seen)])
        return out
