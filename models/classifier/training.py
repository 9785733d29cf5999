"""From samples and priors to the optimal Bayesian classifier (Dalton and Dougherty 2013).

It says the class with the largest E[c_y] f_y(x): expected share times effective density.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.errors import InputError, suggestion
from mocu.models.classifier.data.samples import Samples
from mocu.models.classifier.families.distributions import Distributions, Rng, normalised
from mocu.models.classifier.schema import ClassPrior, Method

MAX_CLASSES = 1000
CHUNK = 1 << 13


@dataclass(frozen=True)
class Trained:
    classes: tuple[str, ...]
    distributions: Distributions
    shares: Floats
    """Each class's expected share of the population."""
    certainty: float
    """The shares are Dirichlet(certainty × shares), or known where it is infinite."""
    features: tuple[str, ...]
    """All that were given."""
    used: Ints
    """The numbers of those that the family reads. The others were constant in training."""

    def points(self, values: Floats, depths: Floats | None = None) -> Floats:
        whole = len(self.used) == len(self.features)
        return self.distributions.encode(values if whole else values[:, self.used], depths)

    def log_joint(self, points: Floats) -> Floats:
        """(classes, n): log E[c_y] f_y(x)."""
        joint = self.distributions.log_density(points)
        joint += np.log(self.shares)[:, None]
        return joint

    def chances(self, points: Floats) -> Floats:
        """(classes, n): the posterior probability of each class."""
        joint = self.log_joint(points)
        for part in np.split(joint, range(CHUNK, len(points), CHUNK), axis=1):
            part[:] = normalised(part)
        return joint

    def labels(self, points: Floats) -> Ints:
        """The likeliest class of each point, and the first of equals."""
        joint = self.log_joint(points)
        labels = (joint[1] > joint[0]).astype(np.intp)
        for y in range(2, len(joint)):  # argmax would first copy the array transposed
            np.maximum(joint[0], joint[y - 1], out=joint[0])
            np.maximum(labels, y * (joint[y] > joint[0]), out=labels)
        return labels

    def draw_shares(self, count: int, rng: Rng) -> Floats:
        """(classes, count, 1)"""
        if self.certainty == np.inf:
            return np.repeat(self.shares[:, None, None], count, axis=1)
        return rng.dirichlet(self.certainty * self.shares, count).T[:, :, None]


def priors_of(method: Method, classes: Sequence[str]) -> list[ClassPrior]:
    stated = {prior.name: prior for prior in method.classes}
    return [stated.get(name, ClassPrior(name=name)) for name in classes]


def train(
    method: Method,
    classes: Sequence[str],
    samples: Samples,
    source: Samples | None = None,
    counted: int | None = None,
) -> Trained:
    """Only the first `counted` samples tell of the shares: the later ones were chosen."""
    priors = priors_of(method, classes)
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(
            f"a classifier needs 2 to {MAX_CLASSES:,} classes, but the labels have "
            f"{len(classes):,} class{'' if len(classes) == 1 else 'es'}."
        )
    informed = [prior.given() - {"name", "share", "price"} for prior in priors]
    for prior, size, keys in zip(
        priors, np.bincount(samples.labels, minlength=len(priors)), informed, strict=True
    ):
        if not size and (unstated := set(classes) - {one.name for one in method.classes}):
            raise InputError(
                f"class {prior.name!r} has no samples. {suggestion(prior.name, sorted(unstated))}"
            )
        if not size and not keys:
            raise InputError(
                f"class {prior.name!r} has no samples. Label some, or give it a prior of its own."
            )
    used: Ints = np.arange(len(samples.features))
    if not any(informed) and not method.levels:
        used = varying(samples.values)
    if not len(used):
        raise InputError("every feature is constant or missing in the training samples.")
    distributions = _distributions(
        method, priors, samples.columns(used), source and source.columns(used)
    )
    sizes = np.bincount(samples.labels[:counted], minlength=len(priors))
    return Trained(
        tuple(classes), distributions, *_shares(method, priors, sizes), samples.features, used
    )


def varying(values: Floats) -> Ints:
    """The columns that hold at least two different numbers."""
    low, high = (f.reduce(values, initial=np.nan) for f in (np.fmin, np.fmax))
    return np.flatnonzero(low < high)


def _shares(method: Method, priors: Sequence[ClassPrior], sizes: Ints) -> tuple[Floats, float]:
    stated = np.array([prior.share or np.nan for prior in priors])
    if not np.isnan(stated).all():
        rest = np.isnan(stated)
        if rest.any() and np.nansum(stated) >= 1:
            raise InputError("the stated shares leave nothing for the other classes.")
        stated[rest] = (1 - np.nansum(stated)) / max(1, rest.sum())
        return stated / stated.sum(), np.inf
    if method.sampling == "separate":
        return np.full(len(priors), 1 / len(priors)), np.inf
    return (sizes + 1) / (sizes + 1).sum(), float((sizes + 1).sum())


def _distributions(
    method: Method, priors: list[ClassPrior], samples: Samples, source: Samples | None
) -> Distributions:
    """Each family is imported only if it is used."""
    if method.family == "discrete":
        from mocu.models.classifier.families.discrete import DiscreteClasses

        return DiscreteClasses(samples, method, priors)
    if method.family == "counts":
        from mocu.models.classifier.families.counts import CountClasses

        return CountClasses(samples, method, priors)
    if source is not None:
        from mocu.models.classifier.families.transfer import TransferClasses

        if method.covariance not in ("auto", "separate"):
            raise InputError("transfer gives each class a separate covariance.")
        return TransferClasses(samples, source, priors, method.relatedness)
    from mocu.models.classifier.families.gaussian_prior import gaussian_prior
    from mocu.models.classifier.families.imputation import posterior

    prior = gaussian_prior(samples, priors, method.covariance)
    return posterior(prior, samples.values, samples.labels, np.random.default_rng([method.seed, 1]))
