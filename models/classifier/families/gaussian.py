"""Gaussian classes under conjugate priors: Σ ~ inverse Wishart(κ, S) and μ ~ N(m, Σ / ν).

The effective density is Student's t with k degrees of freedom and scale (ν + 1) S / (k ν).
In general k = κ − D + 1. For a scaled identity k = (κ + D + 1) D − 2 and S is tr S × I. For a
known covariance k is infinite and S / k is that covariance.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import inf, lgamma, log, pi

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.models.classifier.families.covariance import FEW_FEATURES, Covariance
from mocu.models.classifier.families.distributions import (
    Distributions,
    DrawnModels,
    Rng,
    by_pattern,
)

CHUNK = 1 << 15
"""Doubles in a temporary that should stay in the cache."""
MAX_SOBOL_FEATURES = 5


@dataclass(frozen=True)
class Conjugate:
    """The prior or posterior of one class."""

    nu: float
    mean: Floats
    dof: float
    scatter: Covariance

    @property
    def kappa(self) -> float:
        return self.dof + len(self.mean) - 1

    @property
    def scale(self) -> float:
        """The effective density's scale matrix, as a multiple of `scatter`."""
        return (1 + 1 / self.nu) / (1 if self.dof == inf else self.dof)

    def deviations(self, rows: Floats) -> Floats:
        """Q with Q' Q = scatter + ν n / (ν + n) (x̄ − m)(x̄ − m)': what the rows add to S."""
        if not len(rows):
            return rows
        centre = rows.mean(axis=0)
        return rows - centre + np.sqrt(self.nu / (self.nu + len(rows))) * (centre - self.mean)

    def log_density(self, distances: Floats, out: Floats | None = None) -> Floats:
        """From (x − m)' S⁻¹ (x − m)."""
        size = len(self.mean)
        k = self.dof
        volume = (self.scatter.log_determinant + size * log(pi * (1 + 1 / self.nu))) / 2
        out = np.multiply(distances, 1 / (1 + 1 / self.nu), out=out)
        if k == inf:
            slope = -0.5
            level = -size * log(2) / 2
        else:
            slope = -(k + size) / 2
            level = lgamma((k + size) / 2) - lgamma(k / 2)
            np.log1p(out, out=out)
        out *= slope
        out += level - volume
        return out


class GaussianClasses(Distributions):
    def __init__(self, classes: Sequence[Conjugate], covariance: str) -> None:
        self.classes, self.covariance = classes, covariance
        self.size = len(classes[0].mean)
        scatter = classes[0].scatter
        self.wishart = covariance in ("shared", "separate")
        self.whole = not self.wishart or self.size <= FEW_FEATURES
        work = len(classes) * self.size
        self.point_seconds = 1e-7 + work * (1e-8 + 1e-10 * min(self.size, len(scatter.rows)))
        self.model_seconds = 3e-8 + work * (2e-9 if self.wishart and self.whole else 5e-11)

    def groups(self) -> list[list[int]]:
        """The classes that have each covariance."""
        labels = list(range(len(self.classes)))
        return [labels] if self.covariance == "shared" else [[label] for label in labels]

    def updated(self, values: Floats, labels: Ints) -> "GaussianClasses":
        classes = list(self.classes)
        for group in self.groups():
            rows = {y: values[labels == y] for y in group}
            added = np.vstack([classes[y].deviations(rows[y]) for y in group])
            dof, scatter = classes[group[0]].dof, classes[group[0]].scatter
            if self.wishart:
                dof = dof + len(added)
                scatter = scatter.plus(added)
            elif dof < inf:
                dof = dof + added.size
                scatter = scatter.times(1 + (scatter.whiten(added) ** 2).sum())
            for y in group:
                nu = classes[y].nu + len(rows[y])
                mean = classes[y].mean
                classes[y] = Conjugate(nu, mean + (rows[y] - mean).sum(axis=0) / nu, dof, scatter)
        return GaussianClasses(classes, self.covariance)

    def changes(self, label: int, samples: Floats, points: Floats) -> Floats:
        """With u the whitened sample less its class's mean, that mean moves by u / (ν + 1) and the
        whitened S gains u u' ν / (ν + 1), which Sherman and Morrison's (1950) formula inverts."""
        own = self.classes[label]
        u, z = (own.scatter.whiten(x - own.mean) for x in (samples, points))
        length, products = np.vecdot(u, u)[:, None], u @ z.T
        step, weight = 1 / (own.nu + 1), own.nu / (own.nu + 1)
        growth = 1 + weight * length
        out = np.zeros((len(self.classes), len(samples), len(points)))
        for y in range(len(self.classes)) if self.covariance == "shared" else [label]:
            of = self.classes[y]
            apart = own.scatter.whiten(of.mean - own.mean)
            distances, inner = np.vecdot(z - apart, z - apart), products - (u @ apart)[:, None]
            before = of.log_density(distances)
            if y == label:
                of = replace(of, nu=of.nu + 1)
                distances = distances + step * (step * length - 2 * inner)
                inner -= step * length
            stretched = 1 if self.wishart else self.size if of.dof < inf else 0
            if self.wishart:
                distances = distances - weight / growth * inner**2
            elif stretched:
                distances = distances / growth
            replace(of, dof=of.dof + stretched).log_density(distances, out[y])
            out[y] -= before + stretched * np.log(growth) / 2
        return out

    def marginal(self, columns: Ints) -> "GaussianClasses":
        """The effective densities of some features: their coordinates of the t, with its k."""
        classes = list(self.classes)
        for group in self.groups():
            scatter = classes[group[0]].scatter.subset(columns)
            for y in group:
                classes[y] = replace(classes[y], mean=classes[y].mean[columns], scatter=scatter)
        return GaussianClasses(classes, self.covariance)

    def log_density(self, points: Floats) -> Floats:
        out = np.empty((len(self.classes), len(points)))
        step = max(256, CHUNK // self.size)
        measures = [self._distances(group) for group in self.groups()]
        for part in (slice(k, k + step) for k in range(0, len(points), step)):
            distances = (row for measure in measures for row in measure(points[part]))
            for of, row, into in zip(self.classes, distances, out[:, part], strict=True):
                of.log_density(row, into)
        if len(holed := np.flatnonzero(np.isnan(out[0]))):
            for rows, seen in by_pattern(np.isnan(points[holed])):
                part = points[np.ix_(holed[rows], seen)]
                known = 0 < len(seen) < self.size
                out[:, holed[rows]] = self.marginal(seen).log_density(part) if known else 0.0
        return out

    def _distances(self, group: list[int]) -> Callable[[Floats], Floats]:
        """From points to (x − m)' S⁻¹ (x − m) for each class of a group, as (classes, n)."""
        scatter, centre = self.classes[group[0]].scatter, self.classes[group[0]].mean
        others = scatter.whiten(np.array([self.classes[y].mean for y in group]) - centre)

        def measure(points: Floats) -> Floats:
            z = scatter.whiten_columns(points, centre)
            own = np.einsum("ij,ij->j", z, z)
            if len(group) == 1:
                return own[None]
            return -2 * others @ z + own + np.vecdot(others, others)[:, None]

        return measure

    def filled(self, points: Floats) -> Floats:
        """Missing coordinates set to their conditional mean, averaged over the classes."""
        points = points.copy()
        for rows, seen in by_pattern(np.isnan(points)):
            if len(unseen := np.setdiff1d(np.arange(self.size), seen)):
                x = points[np.ix_(rows, seen)]
                guesses = [
                    c.mean[unseen] + (x - c.mean[seen]) @ c.scatter.regress(seen, unseen)[0]
                    for c in self.classes
                ]
                points[np.ix_(rows, unseen)] = np.mean(guesses, axis=0)
        return points

    def sample(self, label: int, count: int, rng: Rng) -> Floats:
        of = self.classes[label]
        if self.size <= MAX_SOBOL_FEATURES:
            z, stretch = _even_normals(self.size, of.dof, count, rng)
        else:
            z = rng.standard_normal((count, self.size))
            stretch = rng.chisquare(of.dof, count) / of.dof if of.dof < inf else np.ones(count)
        return of.mean + of.scatter.colour(z * np.sqrt(of.scale / stretch)[:, None])

    def draw(self, count: int, rng: Rng, dense: bool = False) -> "DrawnGaussians":
        """With many features, and unless `dense`, the covariance varies only in its size."""
        dense = self.wishart and (dense or self.whole)
        return DrawnGaussians(
            self, [c.kappa if dense else c.dof for c in self.classes], dense, count, rng
        )

    def draw_known(self, count: int, rng: Rng) -> DrawnModels:
        # Whoever knows Σ measures distances with Σ⁻¹, and d' Σ⁻¹ d is d' S⁻¹ d × χ² with κ.
        return DrawnGaussians(self, [c.kappa for c in self.classes], False, count, rng)

    def plug_in(self) -> "GaussianClasses | None":
        """The Gaussians with the expected parameters, if those are finite."""
        if min(c.dof for c in self.classes) <= 2:
            return None
        classes = [
            Conjugate(inf, c.mean, inf, c.scatter.times(1 / (c.dof - 2) if c.dof < inf else 1))
            for c in self.classes
        ]
        return GaussianClasses(classes, "shared" if self.covariance == "shared" else "known")

    def chances_above(self, slope: Floats, level: float) -> Floats:
        """For each class, the effective chance that slope · x > level."""
        from scipy.special import stdtr

        def chance(of: Conjugate) -> float:
            variance = of.scatter.diagonal @ slope**2 + ((of.scatter.rows @ slope) ** 2).sum()
            return stdtr(of.dof, (slope @ of.mean - level) / np.sqrt(of.scale * variance))

        return np.array([chance(of) for of in self.classes])


def _even_normals(size: int, dof: float, count: int, rng: Rng) -> tuple[Floats, Floats]:
    """Normals and χ² / dof at scrambled Sobol points, which average far better than random ones."""
    from scipy.special import gammaincinv, ndtr, ndtri
    from scipy.stats import qmc

    cube = qmc.Sobol(size + 1, seed=rng).random_base2((count - 1).bit_length())[:count]
    scores = ndtri(cube.clip(1e-10, 1 - 1e-10))
    if dof == inf:
        return scores[:, :-1], np.ones(count)
    knots = np.linspace(-6.4, 6.4, 2049) if count > 2049 else np.sort(scores[:, -1])
    logs = np.log((gammaincinv(dof / 2, ndtr(knots)) * 2 / dof).clip(1e-200))
    return scores[:, :-1], np.exp(np.interp(scores[:, -1], knots, logs))


def bartlett(dof: float, size: int, count: int, rng: Rng) -> Floats:
    """(count, size, size): lower triangles A with A A' ~ Wishart(dof, I)."""
    roots = np.zeros((count, size, size))
    diagonal = np.arange(size)
    below = np.tril_indices(size, -1)
    roots[:, *below] = rng.standard_normal((count, len(below[0])))
    roots[:, diagonal, diagonal] = np.sqrt(rng.chisquare(dof - diagonal, (count, size)))
    return roots


def _divided(rows: Floats, roots: Floats) -> Floats:
    """rows × roots⁻¹ for a batch of lower triangles, which NumPy would factorise one by one."""
    out = np.empty_like(rows)
    for k in reversed(range(rows.shape[2])):
        later = out[:, :, k + 1 :] @ roots[:, k + 1 :, k, None]
        out[:, :, k] = (rows[:, :, k] - later[:, :, 0]) / roots[:, k, k, None]
    return out


class DrawnGaussians(DrawnModels):
    """Under a model, whiten(x − m) × root − shift is standard normal.

    A root is a (features, features) triangle or, unless `dense`, a number.
    """

    def __init__(
        self,
        distributions: GaussianClasses,
        dofs: Sequence[float],
        dense: bool,
        count: int,
        rng: Rng,
    ) -> None:
        self.distributions = distributions
        self.dense = dense
        self.roots = dict[int, Floats]()
        for group in distributions.groups():
            dof = dofs[group[0]]
            if dense:
                root = bartlett(dof, distributions.size, count, rng)
            else:
                squares = rng.chisquare(dof, count) if dof < inf else np.ones(count)
                root = np.sqrt(squares)[:, None, None]
            self.roots |= dict.fromkeys(group, root)
        self.shifts = [
            rng.standard_normal((count, 1, distributions.size)) / np.sqrt(of.nu)
            for of in distributions.classes
        ]

    def log_density(self, points: Floats) -> Floats:
        if points.ndim == 2 and np.isnan(points).any():
            # A model's own marginal would cost a factorisation for each model and pattern.
            filled = self.distributions.filled(points)
            offset = self.distributions.log_density(points) - self.distributions.log_density(filled)
            return self.log_density(filled) + offset[:, None]
        out = np.empty((len(self.shifts), len(self.shifts[0]), points.shape[-2]))
        for group in self.distributions.groups():
            first = self.distributions.classes[group[0]]
            root = self.roots[group[0]]
            z = first.scatter.whiten(points - first.mean)
            apart = first.scatter.whiten(
                np.array([self.distributions.classes[y].mean for y in group]) - first.mean
            )
            centres = np.hstack([self.shifts[y] for y in group])
            if self.dense:
                volume = np.log(np.einsum("mii->mi", root)).sum(axis=1, keepdims=True)
                centres += apart @ root
                step = max(1, 2 * CHUNK // z[0].size if z.ndim == 3 else 2 * CHUNK // z.size)
                for part in (slice(k, k + step) for k in range(0, len(root), step)):
                    u = (z[part] if z.ndim == 3 else z) @ root[part]
                    inner = (centres[part] @ u.mT).swapaxes(0, 1)
                    out[group, part] = np.einsum("mij,mij->mi", u, u) - 2 * inner
            else:
                size = root[:, 0]
                volume = self.distributions.size * np.log(root[:, 0])
                centres += apart * root
                inner = (
                    centres.swapaxes(0, 1) @ z.T if z.ndim == 2 else (centres @ z.mT).swapaxes(0, 1)
                )
                out[group] = size * (size * np.vecdot(z, z) - 2 * inner)
            level = (
                volume - (first.scatter.log_determinant + self.distributions.size * log(2 * pi)) / 2
            )
            for y, centre in zip(group, centres.swapaxes(0, 1), strict=True):
                out[y] = level - (out[y] + np.vecdot(centre, centre)[:, None]) / 2
        return out

    def _placed(self, label: int, normals: Floats) -> Floats:
        of = self.distributions.classes[label]
        root = self.roots[label]
        u = normals + self.shifts[label]
        z = _divided(u, root) if self.dense else u / root
        return of.mean + of.scatter.colour(z)

    def sample(self, label: int, count: int, rng: Rng) -> Floats:
        shape = len(self.shifts[0]), count, self.distributions.size
        return self._placed(label, rng.standard_normal(shape))

    def means(self) -> Floats:
        return np.array([self._placed(y, np.zeros(1))[:, 0] for y in range(len(self.shifts))])

    def precisions(self, label: int) -> Floats:
        """(models, features, features)"""
        white = self.distributions.classes[label].scatter.whiten(np.eye(self.distributions.size))
        root = self.roots[label]
        half = white @ root if self.dense else white * root
        return half @ half.mT
