"""Categorical features under Dirichlet priors: f_y(j) = (α_yj + count_yj) / (Σα_y + n_y).

Features form independent groups, and a group's *bins* are the combinations of its features'
levels, the last varying fastest. A point holds each feature's level number, or NaN.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from math import prod

import numpy as np

from mocu.arrays import Bools, Floats, Ints, log
from mocu.errors import InputError, located
from mocu.models.classifier.data.samples import Samples
from mocu.models.classifier.families.chains import CHAINS, Diagnostics, until_mixed
from mocu.models.classifier.families.covariance import vector
from mocu.models.classifier.families.distributions import (
    Distributions,
    DrawnModels,
    Rng,
    by_pattern,
)
from mocu.models.classifier.schema import ClassPrior, Method

JOINT_BINS = 256
"""Larger tables stay empty with few samples, so by default their features are independent."""
MAX_BINS = 1 << 16
MAX_LEVELS = 256
DRAWS = 512


@dataclass(frozen=True)
class FeatureGroup:
    columns: Ints
    shape: tuple[int, ...]
    alpha: Floats
    """(imputations, classes, bins)"""

    def chances(self, tables: Floats, points: Floats) -> Floats:
        """(..., n): the mass that (..., bins) tables give each point, whatever it misses."""
        codes = points[:, self.columns]
        lead = tables.shape[:-1]
        out = np.empty((*lead, len(points)))
        grid = tables.reshape(*lead, *self.shape)
        for rows, seen in by_pattern(np.isnan(codes)):
            unseen = tuple(len(lead) + k for k in range(len(self.shape)) if k not in seen)
            levels = codes[np.ix_(rows, seen)].astype(np.intp).T
            margin = grid.sum(axis=unseen) if unseen else grid
            out[..., rows] = margin[..., *levels] if len(seen) else 1.0
        return out

    def bins(self, points: Floats) -> Ints:
        codes = np.moveaxis(points[..., self.columns], -1, 0).astype(np.intp)
        return np.ravel_multi_index(tuple(codes), self.shape)

    def place(self, bins: Ints, points: Floats) -> None:
        points[..., self.columns] = np.stack(np.unravel_index(bins, self.shape), axis=-1)

    def counts(self, label: int, points: Floats) -> Floats:
        """(n, bins): what points add to a class. One with gaps is shared among the bins it fits."""
        odds = self.fits(points) * self.mean()[label]
        return odds / odds.sum(axis=1, keepdims=True)

    def fits(self, points: Floats) -> Bools:
        """(n, bins): whether the bin has all the levels that the point shows."""
        levels = np.indices(self.shape).reshape(len(self.shape), -1)
        fits = np.ones((len(points), levels.shape[1]), bool)
        for code, level in zip(points[:, self.columns].T[:, :, None], levels, strict=True):
            fits &= np.isnan(code) | (code == level)
        return fits

    def mean(self) -> Floats:
        return (self.alpha / self.alpha.sum(axis=2, keepdims=True)).mean(axis=0)


class DiscreteClasses(Distributions):
    def __init__(self, samples: Samples, method: Method, priors: Sequence[ClassPrior]) -> None:
        self.features = samples.features
        self.slack = dict[str, dict[str, float]]()
        self.cuts = np.nanmedian(samples.values, axis=0) if method.binarize else None
        self.stated = bool(method.levels) or any(p.pathways or p.alpha for p in priors)
        self.levels = self._levels(samples, method, priors)
        samples = samples.labelled()
        points = self.encode(samples.values)
        rng = np.random.default_rng([method.seed, 1])
        self.groups: list[FeatureGroup] = []
        found = []
        for group in self._prior_groups(method, priors):
            group, diagnostics = _updated(group, points, samples.labels, rng)
            self.groups.append(group)
            found += [diagnostics] if diagnostics else []
        self.diagnostics = Diagnostics.worst(found) if found else None
        self.may_be_wrong = len(self.groups) > 1
        bins = sum(group.alpha.shape[2] for group in self.groups)
        self.point_seconds = 1e-7 * (1 + len(self.levels))
        self.model_seconds = 3e-8 * len(self.groups) + 2e-10 * bins

    def _levels(
        self, samples: Samples, method: Method, priors: Sequence[ClassPrior]
    ) -> list[Floats]:
        size = len(samples.features)
        if method.binarize or method.levels or any(prior.pathways for prior in priors):
            return [
                np.unique(method.levels if method.levels and not method.binarize else [0.0, 1])
            ] * size
        if lengths := [len(prior.alpha) for prior in priors if isinstance(prior.alpha, list)]:
            if size == 1:
                return [np.arange(float(lengths[0]))]
            if lengths[0] == 2**size and np.isin(np.nan_to_num(samples.values), (0, 1)).all():
                return [np.arange(2.0)] * size
        self.stated = False
        levels = [np.unique(column[~np.isnan(column)]) for column in samples.values.T]
        for name, found in zip(samples.features, levels, strict=True):
            measured = (found % 1).any() and 2 * len(found) > len(samples)
            if measured or not 0 < len(found) <= MAX_LEVELS:
                raise InputError(
                    f"feature {name!r} has {len(found)} distinct values in {len(samples)} "
                    "samples, so it does not look discrete. Give `levels`, or set `binarize`."
                )
        return levels

    def _prior_groups(self, method: Method, priors: Sequence[ClassPrior]) -> list[FeatureGroup]:
        from mocu.models.classifier.pathways import parse, pathway_prior

        every = np.arange(len(self.levels))
        statements = [parse(text, self.features) for prior in priors for text in prior.pathways]
        named = np.unique([gene for given, wanted in statements for gene, _ in given + wanted])
        joint = (
            any(isinstance(prior.alpha, list) for prior in priors) or method.independent is False
        )
        if joint or (method.independent is None and prod(map(len, self.levels)) <= JOINT_BINS):
            parts = [every]
        else:
            parts = [*np.setdiff1d(every, named)[:, None]]
            if statements:
                parts.insert(0, named)
        groups: list[FeatureGroup] = []
        for columns in parts:
            shape = tuple(len(self.levels[k]) for k in columns)
            if (bins := prod(shape)) > MAX_BINS:
                raise InputError(
                    f"a joint table of {len(columns)} features has over {MAX_BINS:,} bins. "
                    "Use fewer features, or set `independent = true`."
                )
            alpha = np.empty((1, len(priors), bins))
            for prior, weights in zip(priors, alpha[0], strict=True):
                with located(f"class {prior.name!r}"):
                    if prior.pathways and (prior.alpha or set(shape) != {2}):
                        raise InputError("`pathways` need two levels, off and on, and no `alpha`.")
                    own = groups == [] and prior.strength
                    even = own / bins if own else 1.0
                    weights[:] = vector(prior.alpha or even, bins, "alpha", positive=True)
                    if prior.pathways and not groups:
                        genes = [self.features[k] for k in columns]
                        built = pathway_prior(
                            prior.pathways, genes, prior.strength, method.slack, method.objective
                        )
                        weights[:], self.slack[prior.name] = built.alpha, built.slack
            groups.append(FeatureGroup(columns, shape, alpha))
        return groups

    def encode(self, values: Floats, depths: Floats | None = None) -> Floats:
        """A level that training did not see says nothing, unless the levels were stated."""
        if self.cuts is not None:
            return np.where(np.isnan(values), np.nan, values > self.cuts)
        points = np.empty(values.shape)
        for k, (column, levels) in enumerate(zip(values.T, self.levels, strict=True)):
            places = levels.searchsorted(column).clip(max=len(levels) - 1)
            points[:, k] = np.where(levels[places] == column, places, np.nan)
            if self.stated and (strange := np.isnan(points[:, k]) & ~np.isnan(column)).any():
                raise InputError(
                    f"feature {self.features[k]!r} has the value {column[strange][0]:g}, but its "
                    f"levels are {', '.join(f'{x:g}' for x in levels[:12])}. Give `levels`, or set "
                    "`binarize`."
                )
        return points

    def log_density(self, points: Floats) -> Floats:
        return sum(np.log(group.chances(group.mean(), points)) for group in self.groups)  # type: ignore[return-value]

    def updated(self, values: Floats, labels: Ints) -> "DiscreteClasses":
        after = copy(self)
        after.groups = [replace(group, alpha=group.alpha.copy()) for group in self.groups]
        for group in after.groups:
            for point, label in zip(values, labels, strict=True):
                if not np.isnan(point[group.columns]).all():
                    group.alpha[:, label] += group.counts(label, point[None])
        return after

    def changes(self, label: int, samples: Floats, points: Floats) -> Floats:
        out = np.zeros((self.groups[0].alpha.shape[1], len(samples), len(points)))
        for group in self.groups:
            alpha = group.alpha[:, label].mean(axis=0)
            step = max(1, MAX_BINS * 16 // len(alpha))
            for part in (slice(k, k + step) for k in range(0, len(samples), step)):
                tables = np.vstack([alpha, alpha + group.counts(label, samples[part])])
                logs = np.log(group.chances(tables / tables.sum(axis=1, keepdims=True), points))
                out[label, part] += logs[1:] - logs[0]
        return out

    def sample(self, label: int, count: int, rng: Rng) -> Floats:
        points = np.empty((count, len(self.levels)))
        for group in self.groups:
            group.place(rng.choice(group.alpha.shape[2], count, p=group.mean()[label]), points)
        return points

    def support(self) -> Floats | None:
        if prod(shape := [len(levels) for levels in self.levels]) > JOINT_BINS or len(shape) > 32:
            return None
        return np.indices(shape).reshape(len(shape), -1).T.astype(float)

    def text(self, point: Floats) -> str:
        return super().text(np.array([x[int(k)] for x, k in zip(self.levels, point, strict=True)]))

    def draw(self, count: int, rng: Rng) -> DrawnModels:
        tables = []
        for group in self.groups:
            alpha = group.alpha[rng.integers(len(group.alpha), size=count)].transpose(1, 0, 2)
            tables.append(_dirichlet(alpha, rng))
        return _DrawnTables(self, tables)


def _dirichlet(alpha: Floats, rng: Rng) -> Floats:
    gammas = rng.standard_gamma(alpha).clip(1e-300)
    return gammas / gammas.sum(axis=-1, keepdims=True)


def _updated(
    group: FeatureGroup, points: Floats, labels: Ints, rng: Rng
) -> tuple[FeatureGroup, Diagnostics | None]:
    missing = np.isnan(points[:, group.columns])
    alpha = group.alpha.copy()
    whole = ~missing.any(axis=1)
    np.add.at(alpha[0], (labels[whole], group.bins(points[whole])), 1)
    group = replace(group, alpha=alpha)
    part = ~whole & ~missing.all(axis=1)
    if not part.any():
        return group, None
    run = partial(_imputed, alpha[0], labels[part], group.fits(points[part]), rng)
    alpha, diagnostics = until_mixed(run, "the missing values", "Raise `alpha`.")
    return replace(group, alpha=alpha), diagnostics


def _imputed(
    alpha: Floats, labels: Ints, fits: Bools, rng: Rng, thinning: int
) -> tuple[Floats, Floats]:
    """Alternate the tables with a bin for each incomplete sample, among those that it `fits`."""
    draws = int(np.clip(2e6 // alpha.size, 64, DRAWS))
    state = np.tile(alpha, (CHAINS, 1, 1))
    kept = np.empty((CHAINS, draws, *alpha.shape))
    trace = np.empty((CHAINS, draws, len(labels)))
    for draw in range(-draws // 4, draws):
        for _ in range(thinning):
            bins = _chosen(_dirichlet(state, rng)[:, labels] * fits, 1, rng)[..., 0]
            state[:] = alpha
            np.add.at(state, (np.arange(CHAINS)[:, None], labels, bins), 1)
        kept[:, draw], trace[:, draw] = state, bins
    return trace, kept.reshape(-1, *alpha.shape)


def _chosen(weights: Floats, count: int, rng: Rng) -> Ints:
    """(..., count) bins, drawn in proportion to (..., bins) weights."""
    cumulative = weights.cumsum(axis=-1)[..., None, :]
    return (cumulative <= rng.random((*weights.shape[:-1], count, 1)) * cumulative[..., -1:]).sum(
        -1
    )


class _DrawnTables(DrawnModels):
    def __init__(self, distributions: DiscreteClasses, tables: list[Floats]) -> None:
        """A (classes, models, bins) table for each group."""
        self._distributions = distributions
        self._pairs = list(zip(distributions.groups, tables, strict=True))

    def log_density(self, points: Floats) -> Floats:
        out = np.zeros((*self._pairs[0][1].shape[:2], points.shape[-2]))
        for group, tables in self._pairs:
            if points.ndim == 2:
                out += log(group.chances(tables, points))
            else:
                out += log(np.take_along_axis(tables, group.bins(points)[None], axis=2))
        return out

    def sample(self, label: int, count: int, rng: Rng) -> Floats:
        points = np.empty((self._pairs[0][1].shape[1], count, len(self._distributions.levels)))
        for group, tables in self._pairs:
            group.place(_chosen(tables[label], count, rng), points)
        return points
