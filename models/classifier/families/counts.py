"""RNA-seq counts: count ~ Poisson(depth × e^λ) and λ ~ N(μ, Σ), with the posterior by MCMC.

A priori μ ~ N(mean, mean_sd²) and, independently, Σ ~ inverse Wishart(kappa, scatter). With a
diagonal covariance each gene has its own: inverse gamma(kappa / 2, scatter / 2). A point holds a
sample's counts and then its depth.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, xlogy

from mocu.arrays import Floats, Ints, frozen
from mocu.engine.backend import cores
from mocu.errors import ConvergenceError, InputError, located
from mocu.models.classifier.data.samples import Samples
from mocu.models.classifier.families.chains import CHAINS, Diagnostics, until_mixed
from mocu.models.classifier.families.count_kernels import log_masses, run_chain
from mocu.models.classifier.families.covariance import Covariance, vector
from mocu.models.classifier.families.distributions import (
    Distributions,
    DrawnModels,
    Rng,
    log_sum,
    normalised,
)
from mocu.models.classifier.families.gaussian_prior import suggested
from mocu.models.classifier.schema import ClassPrior, Method

MAX_CORRELATED = 50
NORMALISED_FROM = 20
"""With fewer genes, depths that were not given cannot be told from expression, and are 1."""
KEPT = 256
REWEIGHTED = 32
"""Draws of each gene in a replicate."""
STRATA = (6, 48)
"""A gene's draws are ordered by their variance, and cut into so many normals for λ: the fewer the
genes, the more. Each stratum is smaller than the last, so that the tails are kept."""


class _Prior(NamedTuple):
    """Of one block."""

    mean: Floats
    tightness: Floats
    kappa: float
    scatter: Floats


class Normals(NamedTuple):
    """Distributions of λ."""

    means: Floats
    """(normals, blocks, genes)"""
    precisions: Floats
    """(normals, blocks, genes, genes)"""


class CountClasses(Distributions):
    def __init__(self, samples: Samples, method: Method, priors: Sequence[ClassPrior]) -> None:
        self.features = samples.features
        genes = len(samples.features)
        self.block = genes if method.covariance == "separate" else 1
        # Among correlated genes, a few draws would take all the weight of a new sample.
        self.can_update = self.block == 1
        if self.block > MAX_CORRELATED:
            raise InputError(
                f"correlated counts are limited to {MAX_CORRELATED} genes, not {genes:,}. "
                'Use fewer, or `covariance = "diagonal"`.'
            )
        self.given_depths = samples.depths is not None
        self.reference = None
        if not self.given_depths and genes >= NORMALISED_FROM and len(samples):
            self.reference = np.nanmean(samples.values, axis=0)
        points = self.encode(samples.values, samples.depths)
        self.depths = points[:, -1] if len(points) else np.ones(1)
        counts, depths = self.in_blocks(points)
        draws = int(np.clip(16_000 // genes, 128, 4000))

        def sampled(job: tuple[int, int, _Prior]) -> tuple[tuple[Floats, ...], Diagnostics]:
            label, block, prior = job
            own = samples.labels == label, block
            rng = np.random.default_rng([method.seed, 1, label, block])
            what = f"gene {self.features[block]!r}" if self.block == 1 else "the counts"
            run = partial(_chains, counts[own], depths[own], prior, draws, rng)
            return until_mixed(run, f"{what} of class {priors[label].name!r}", "Tighten its prior.")

        jobs = [
            (label, block, prior)
            for label, blocks in enumerate(self._priors(points, samples, priors))
            for block, prior in enumerate(blocks)
        ]
        with ThreadPoolExecutor(cores()) as threads:
            summaries, found = zip(*threads.map(sampled, jobs), strict=True)
        self.diagnostics = Diagnostics.worst(list(found))
        parts = [
            np.array(part).reshape(len(priors), -1, *part[0].shape).swapaxes(1, 2)
            for part in zip(*summaries, strict=True)
        ]
        self.kept = [Normals(*pair) for pair in zip(*parts[:2], strict=True)]
        self.effective = [Normals(*pair) for pair in zip(*parts[2:4], strict=True)]
        self.weights = parts[4][0, :, 0]
        self.model_seconds = len(priors) * genes * (8e-8 + 5e-9 * self.block**2)
        self.point_seconds = self.model_seconds * (len(self.weights) + 1)

    def _priors(
        self, points: Floats, samples: Samples, priors: Sequence[ClassPrior]
    ) -> list[list[_Prior]]:
        counts = points[:, :-1] + 0.5
        genes = len(self.features)
        block = self.block
        default = suggested(_logs(points, samples), priors, ["mean", "mean_sd", "kappa", "scatter"])

        def variances() -> Floats:
            """Of λ: of the log counts less their Poisson part."""
            poisson = np.nansum(1 / counts, axis=0) / len(counts)
            return np.maximum(default.variances - poisson, (default.variances / 10).clip(1e-3))

        def blocks(prior: ClassPrior) -> list[_Prior]:
            mean = default.mean if prior.mean is None else vector(prior.mean, genes, "mean")
            sd = prior.mean_sd or np.sqrt(default.variances / default.nu).tolist()
            tightness = vector(sd, genes, "mean_sd", positive=True) ** -2.0
            if (prior.kappa or np.inf) <= block - 1 or (prior.scatter and not prior.kappa):
                raise InputError(f"`scatter` needs `kappa`, which must be above {block - 1}.")
            kappa = prior.kappa or block + 1 + (
                default.likeness if block == 1 else default.strength
            )
            scatter = Covariance.of(
                prior.scatter or (max(kappa - block - 1, 1) * variances()).tolist(),
                genes,
                "scatter",
            )
            scatters = scatter.variances()[:, None, None] if block == 1 else scatter.matrix()[None]
            rows = zip(mean.reshape(-1, block), tightness.reshape(-1, block), scatters, strict=True)
            return [_Prior(frozen(m), frozen(t), float(kappa), frozen(s)) for m, t, s in rows]

        built = []
        for prior in priors:
            with located(f"class {prior.name!r}"):
                built.append(blocks(prior))
        return built

    def encode(self, values: Floats, depths: Floats | None = None) -> Floats:
        if (values < 0).any():
            sample, gene = np.argwhere(values < 0)[0]
            raise InputError(
                f"Negative values in data: sample {sample + 1} has {values[sample, gene]:g} for "
                f"{self.features[gene]!r}. Counts must be raw; for logarithms use a Gaussian."
            )
        if len(values) and len(self.features) and (depths is not None) != self.given_depths:
            raise InputError(
                "give depths for the training samples and for the others, or for neither."
            )
        if depths is None:
            depths = (
                np.ones(len(values)) if self.reference is None else _depths(values, self.reference)
            )
        if np.shape(depths) != (len(values),) or not (np.isfinite(depths) & (depths > 0)).all():
            raise InputError(f"depths must be {len(values)} positive numbers, one for each sample.")
        return np.column_stack([values, depths])

    def stand_in(self, method: Method, samples: Samples) -> tuple[Method, Samples]:
        """Gaussian classes of the log counts."""
        covariance = "scaled-identity" if self.block == 1 else "separate"
        keys = {"family": "gaussian", "covariance": covariance}
        return method.model_copy(update=keys), _logs(
            self.encode(samples.values, samples.depths), samples
        )

    def in_blocks(self, points: Floats) -> tuple[Floats, Floats]:
        """Counts and depths as (..., blocks, genes), both 0 where missing."""
        counts = points[..., :-1]
        shape = *counts.shape[:-1], len(self.features) // self.block, self.block
        depths = np.where(np.isnan(counts), 0.0, points[..., -1:])
        return np.nan_to_num(counts).reshape(shape), depths.reshape(shape)

    def masses(self, points: Floats, normals: Normals, weights: Floats | None = None) -> Floats:
        """(normals, n) log masses or, with `weights`, (1, n) for the mixture in each block."""
        points = points if points.ndim == 3 else points[None]
        count = len(normals.means)
        out = np.empty((count if weights is None else 1, points.shape[1]))
        step = max(1, (1 << 20) // (count * len(self.features)))
        for part in (slice(k, k + step) for k in range(0, points.shape[1], step)):
            counts, depths = self.in_blocks(points[:, part])
            logs = _by_block(counts, depths, normals)
            mixed = logs if weights is None else log_sum(logs + np.log(weights)[:, None, None])
            shared = (xlogy(counts, depths) - gammaln(counts + 1)).sum(axis=(2, 3))
            out[:, part] = mixed.sum(axis=-1) + shared
        return out

    def log_density(self, points: Floats) -> Floats:
        return np.vstack([self.masses(points, of, self.weights) for of in self.effective])

    def draw(self, count: int, rng: Rng) -> DrawnModels:
        return _DrawnCounts(self, self._some_kept(count, rng))

    def replicate(self, rng: Rng) -> Distributions:
        weights = np.zeros((len(self.kept), REWEIGHTED, len(self.features)))
        return _ReweightedGenes(self, self._some_kept(REWEIGHTED, rng), weights)

    def _some_kept(self, count: int, rng: Rng) -> list[Normals]:
        blocks = np.arange(len(self.features) // self.block)
        chosen = (rng.integers(len(of.means), size=(count, len(blocks))) for of in self.kept)
        pairs = zip(self.kept, chosen, strict=True)
        return [Normals(*(x[k, blocks] for x in of)) for of, k in pairs]


def _by_block(counts: Floats, depths: Floats, normals: Normals) -> Floats:
    """(normals, n, blocks) log masses, less a term that all normals share."""
    logs = np.empty((len(normals.means), *counts.shape[1:3]))
    log_masses(frozen(counts), frozen(depths), *map(frozen, normals), logs)
    if np.isnan(logs).any():
        raise ConvergenceError("the chance of a sample's counts could not be integrated.")
    return logs


def _logs(points: Floats, samples: Samples) -> Samples:
    values = np.log((points[:, :-1] + 0.5) / points[:, -1:])
    return Samples(values, samples.labels, samples.features)


def _depths(values: Floats, reference: Floats) -> Floats:
    """The median ratio to the mean training sample, over the better expressed half of the genes."""
    used = reference >= max(np.median(reference), 1e-9)
    ratios = np.ma.masked_invalid(values[:, used] / reference[used])
    middle = np.ma.median(ratios, axis=1).filled(1.0)
    mean = ratios.mean(axis=1).filled(1.0)
    return np.where(middle > 0, middle, mean.clip(1e-3))


def _chains(
    counts: Floats, depths: Floats, prior: _Prior, draws: int, rng: Rng, thinning: int
) -> tuple[Floats, tuple[Floats, ...]]:
    """The trace; kept means and precisions; and those of the effective density, with weights."""
    size = counts.shape[1]
    means: Floats = np.empty((CHAINS, draws, size))
    precisions: Floats = np.empty((CHAINS, draws, size, size))
    for chain in range(CHAINS):
        run_chain(counts, depths, *prior, thinning, rng, means[chain], precisions[chain])
    trace = np.concatenate([means, np.log(np.einsum("cdii->cdi", precisions))], axis=2)
    means = means.reshape(-1, size)
    precisions = precisions.reshape(-1, size, size)
    chosen = np.linspace(0, len(means) - 1, max(KEPT, draws)).astype(int)
    kept = means[chosen], precisions[chosen]
    if size > 1:
        some = slice(None, None, len(chosen) // KEPT)
        count = len(chosen[some])
        return trace, (*kept, kept[0][some], kept[1][some], np.full(count, 1 / count))
    mu = means[:, 0] - means.mean()
    variance = 1 / precisions[:, 0, 0]
    order = np.argsort(variance)
    cuts = (len(mu) * (1 - np.linspace(1, 0, np.clip(draws // 64, *STRATA) + 1) ** 2.3)).astype(int)
    first, second = (
        np.add.reduceat(x[order], cuts[:-1]) / np.diff(cuts) for x in (mu, variance + mu**2)
    )
    strata = (first + means.mean())[:, None], 1 / (second - first**2)[:, None, None]
    return trace, (*kept, *strata, np.diff(cuts) / len(mu))


class _ReweightedGenes(Distributions):
    """Independent genes, each of which weighs its own draws by the samples that are added.

    Densities lack a factor that is the same whatever the class and the weights.
    """

    def __init__(self, whole: CountClasses, classes: list[Normals], log_weights: Floats) -> None:
        """`log_weights` is (classes, draws, genes)."""
        self._whole, self._classes = whole, classes
        self._log_weights = log_weights - log_sum(log_weights, 1)[:, None]

    def _masses(self, label: int, points: Floats) -> Floats:
        return _by_block(*self._whole.in_blocks(points[None]), self._classes[label])

    def _parts(self, points: Floats, width: int = REWEIGHTED) -> list[Floats]:
        step = max(1, (1 << 20) // (width * len(self._whole.features)))
        return np.split(points, range(step, len(points), step))

    def log_density(self, points: Floats) -> Floats:
        return np.block(
            [
                [
                    log_sum(self._masses(y, x) + own[:, None]).sum(axis=1)
                    for x in self._parts(points)
                ]
                for y, own in enumerate(self._log_weights)
            ]
        )

    def updated(self, values: Floats, labels: Ints) -> Distributions:
        logs = self._log_weights.copy()
        for point, label in zip(values, labels, strict=True):
            logs[label] += self._masses(label, point[None])[:, 0]
        return _ReweightedGenes(self._whole, self._classes, logs)

    def changes(self, label: int, samples: Floats, points: Floats) -> Floats:
        own = self._log_weights[label][:, None]
        masses = self._masses(label, points)
        ratios = np.ascontiguousarray(np.exp(masses - log_sum(masses + own)).transpose(2, 0, 1))

        def of(part: Floats) -> Floats:
            weights = np.ascontiguousarray(normalised(self._masses(label, part) + own).T)
            return np.log((weights @ ratios).clip(1e-300)).sum(axis=0)

        out = np.zeros((len(self._classes), len(samples), len(points)))
        out[label] = np.vstack([of(x) for x in self._parts(samples, REWEIGHTED + len(points))])
        return out

    def sample(self, label: int, count: int, rng: Rng) -> Floats:
        edges = np.exp(self._log_weights[label]).cumsum(axis=0)[:-1]
        chosen = (edges < rng.random((count, 1, edges.shape[1]))).sum(axis=1)
        normals = Normals(*(x[chosen, range(edges.shape[1])] for x in self._classes[label]))
        return _DrawnCounts(self._whole, [normals]).sample(0, 1, rng)[:, 0]


class _DrawnCounts(DrawnModels):
    def __init__(self, distributions: CountClasses, classes: list[Normals]) -> None:
        self._distributions, self._classes = distributions, classes

    def log_density(self, points: Floats) -> Floats:
        return np.array([self._distributions.masses(points, of) for of in self._classes])

    def sample(self, label: int, count: int, rng: Rng) -> Floats:
        means, precisions = self._classes[label]
        roots = np.linalg.cholesky(precisions).mT
        noise = rng.standard_normal((*means.shape, count))
        noise = noise / roots if means.shape[2] == 1 else np.linalg.solve(roots, noise)
        levels = (means[..., None] + noise).reshape(len(means), -1, count).mT
        depths = rng.choice(self._distributions.depths, (len(means), count, 1))
        return np.concatenate(
            [rng.poisson((depths * np.exp(levels.clip(max=60))).clip(max=1e12)), depths], axis=2
        )

    def means(self) -> Floats:
        return np.array([of.means.reshape(len(of.means), -1) for of in self._classes])
