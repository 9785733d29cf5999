"""From samples and priors to the optimal Bayesian classifier (Dalton and Dougherty 2013).

It says the class with the largest E[c_y] f_y(x): expected share times effective density.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.errors import InputError, suggestion
from mocu.models.classifier.data.samples import Samples
from mocu.models.classifier.families.distributions import Distributions, Rng, normalised
from mocu.models.classifier.families.skew import Skew
from mocu.models.classifier.schema import ClassPrior, Method
from mocu.models.classifier.validation import Fold, Validation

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
    skew: Skew | None = None
    """What is taken out of the values, under the default prior."""
    validation: Validation | None = None
    """Tempers the densities, under the default prior. A stated one is believed."""

    def points(self, values: Floats, depths: Floats | None = None) -> Floats:
        values = values if len(self.used) == len(self.features) else values[:, self.used]
        return self.distributions.encode(self.skew.removed(values) if self.skew else values, depths)

    def values(self, points: Floats) -> Floats:
        """The used features of Gaussian points, as they would be measured."""
        return self.skew.restored(points) if self.skew else points

    @property
    def untempered(self) -> "Trained":
        """The classifier that takes its model as true."""
        return replace(self, validation=None)

    def log_joint(self, points: Floats) -> Floats:
        """(classes, n): log E[c_y] f_y(x) or, once tempered, the log odds of the classes."""
        return self._joint_from(self.distributions.log_density(points))

    def _joint_from(self, joint: Floats) -> Floats:
        if self.validation:
            for part in _chunks(joint):
                self.validation.tempering.apply(part)
        joint += np.log(self.shares)[:, None]
        return joint

    def chances(self, points: Floats) -> Floats:
        """(classes, n): the posterior probability of each class."""
        return self.chances_from(self.distributions.log_density(points))

    def chances_from(self, log_densities: Floats) -> Floats:
        """The same from the (classes, n) log densities, which it overwrites."""
        joint = self._joint_from(log_densities)
        for part in _chunks(joint):
            chances = normalised(part)
            part[:] = self.validation.hedged(chances) if self.validation else chances
        return joint

    def labels(self, points: Floats) -> Ints:
        """The likeliest class of each point, and the first of equals."""
        # Tempering keeps the order of the densities, so only unequal shares need the folds.
        joint = (self if np.ptp(self.shares) else self.untempered).log_joint(points)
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


def _chunks(joint: Floats) -> list[Floats]:
    return np.split(joint, range(CHUNK, joint.shape[1], CHUNK), axis=1)


def priors_of(method: Method, classes: Sequence[str]) -> list[ClassPrior]:
    stated = {prior.name: prior for prior in method.classes}
    return [stated.get(name, ClassPrior(name=name)) for name in classes]


def train(
    method: Method,
    classes: Sequence[str],
    samples: Samples,
    source: Samples | None = None,
    pool: Samples | None = None,
    counted: int | None = None,
    typical: int | None = None,
) -> Trained:
    """Until each class has a sample or a prior, the unlabelled `pool` sets the default prior.

    The first `counted` samples tell of the shares, and the first `typical` of the error. The later
    ones were chosen for their class, or for their values.
    """
    priors = priors_of(method, classes)
    stated = any(prior.informs for prior in priors)
    cold = _lacks_a_class(method, priors, samples, pool)
    seen = samples.joined(pool) if cold and pool else samples
    used = np.arange(len(seen.features)) if stated or method.levels else varying(seen.values)
    if not len(used):
        raise InputError("every feature is constant or missing in the training samples.")
    seen = seen.columns(used)
    skew = None
    if method.family == "gaussian" and source is None and not stated and not cold:
        skew = Skew.of(seen.values, seen.labels)
    if skew:
        seen = replace(seen, values=skew.removed(seen.values))
    distributions = _distributions(method, priors, seen, source and source.columns(used))
    sizes = np.bincount(samples.labels[:counted], minlength=len(priors))
    shares, certainty = _shares(method, priors, sizes)
    validation = None
    if not stated and distributions.may_be_wrong:
        quick, values = distributions.stand_in(method, samples.columns(used))
        held = partial(_quickly_held_out, quick, classes, source and source.columns(used))
        typical = len(samples) if typical is None else typical
        validation = Validation(values, None if cold else held, shares, typical)
    return Trained(
        tuple(classes), distributions, shares, certainty, samples.features, used, skew, validation
    )


def _lacks_a_class(
    method: Method, priors: Sequence[ClassPrior], samples: Samples, pool: Samples | None
) -> bool:
    """Whether one has neither samples nor a prior. That is refused unless there is a pool."""
    if not 2 <= len(priors) <= MAX_CLASSES:
        raise InputError(
            f"a classifier needs 2 to {MAX_CLASSES:,} classes, but the labels have "
            f"{len(priors):,} class{'' if len(priors) == 1 else 'es'}. To start labelling "
            "without a sample of each, name them in a study's `classes`."
        )
    sizes = np.bincount(samples.labels, minlength=len(priors))
    empty = [prior for prior, size in zip(priors, sizes, strict=True) if not size]
    unstated = {prior.name for prior in priors} - {prior.name for prior in method.classes}
    if empty and unstated:
        name = empty[0].name
        raise InputError(f"class {name!r} has no samples. {suggestion(name, sorted(unstated))}")
    lacking = [prior.name for prior in empty if not prior.informs]
    if lacking and not pool:
        raise InputError(
            f"class {lacking[0]!r} has no samples. Label some, or give it a prior of its own."
        )
    return bool(lacking)


def held_out(
    method: Method, classes: Sequence[str], source: Samples | None, samples: Samples, numbers: Ints
) -> Fold:
    """Train without some samples, and set the default prior without them too."""
    trained = train(
        method, classes, samples.rows(np.delete(np.arange(len(samples)), numbers)), source
    )
    held = samples.rows(numbers)
    densities = trained.distributions.log_density(trained.points(held.values, held.depths))
    return Fold(numbers, densities, trained.shares)


def _quickly_held_out(
    method: Method, classes: Sequence[str], source: Samples | None, samples: Samples, numbers: Ints
) -> Fold | None:
    """Gaps in the others get their feature's mean, which spares MCMC. None if too few are left."""
    if method.family == "gaussian" and (gaps := np.isnan(samples.values)).any():
        means = np.nanmean(samples.values, axis=0)
        gaps[numbers] = False
        samples = replace(samples, values=np.where(gaps, means, samples.values))
    try:
        return held_out(method, classes, source, samples, numbers)
    except InputError:
        return None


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
    """Unlabelled samples serve only for the prior. A family is imported only if it is used."""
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
    own = samples.labelled()
    return posterior(prior, own.values, own.labels, np.random.default_rng([method.seed, 1]))
