"""A Gaussian prior from what the user states of each class, and the samples for the rest."""

from collections.abc import Sequence
from math import inf

import numpy as np

from mocu.errors import InputError, located
from mocu.models.classifier.data.samples import UNLABELLED, Samples
from mocu.models.classifier.families.covariance import Covariance, vector
from mocu.models.classifier.families.default_prior import Suggested, Unsupervised
from mocu.models.classifier.families.gaussian import Conjugate, GaussianClasses
from mocu.models.classifier.schema import ClassPrior

IDENTITY_SAMPLES = 10.0
"""What the default prior of a scaled identity is worth. Its unit is each feature's variance."""


def suggested(samples: Samples, priors: Sequence[ClassPrior], keys: Sequence[str]) -> Suggested:
    """The default prior, refusing where it is needed and there are no samples to set it."""
    for prior in priors if len(samples) < 2 else ():
        if absent := [key for key in keys if key not in prior.given()]:
            raise InputError(
                f"class {prior.name!r} needs `{'`, `'.join(absent)}`: with {len(samples)} "
                "sample(s) the prior cannot be set from the data."
            )
    if (samples.labels == UNLABELLED).any():
        return Unsupervised(samples.values, np.zeros(len(samples), int))
    return Suggested(samples.values, samples.labels)


def gaussian_prior(
    samples: Samples, priors: Sequence[ClassPrior], covariance: str
) -> GaussianClasses:
    if covariance == "auto":
        stated = {repr((prior.kappa, prior.scatter)) for prior in priors if prior.scatter}
        known = any(prior.covariance for prior in priors)
        covariance = "known" if known else "separate" if len(stated) > 1 else "shared"
    if covariance == "shared":
        priors = [prior.model_copy(update=_pooled(priors)) for prior in priors]
    second = ["covariance"] if covariance == "known" else ["kappa", "scatter"]
    default = suggested(samples, priors, ["mean", "nu", *second])
    size = len(samples.features)
    classes = []
    for label, prior in enumerate(priors):
        with located(f"class {prior.name!r}"):
            mean = default.mean if prior.mean is None else vector(prior.mean, size, "mean")
            dof, scatter = _covariance(prior, default, label, size, covariance)
            classes.append(Conjugate(prior.nu or default.nu, mean, dof, scatter))
    return GaussianClasses(classes, covariance)


def _pooled(priors: Sequence[ClassPrior]) -> dict[str, object]:
    pooled: dict[str, object] = {}
    for key in ("kappa", "scatter"):
        for value in (getattr(prior, key) for prior in priors if key in prior.given()):
            if pooled.setdefault(key, value) != value:
                raise InputError(
                    f"a shared covariance has one `{key}`, but the classes differ in it. "
                    'Give it once, or set `covariance = "separate"`.'
                )
    return pooled


def _covariance(
    prior: ClassPrior, default: Suggested, label: int, size: int, covariance: str
) -> tuple[float, Covariance]:
    """The t's degrees of freedom, and S."""
    if covariance == "known":
        if prior.covariance is None or prior.kappa or prior.scatter:
            raise InputError("a known covariance needs `covariance`, and no `kappa` or `scatter`.")
        return inf, Covariance.of(prior.covariance, size, "covariance")
    if prior.covariance is not None:
        raise InputError('a class\'s `covariance` goes with `covariance = "known"`.')
    identity = covariance == "scaled-identity"
    if prior.kappa is None and prior.scatter is None:
        if identity:
            return IDENTITY_SAMPLES * size + 2, Covariance(IDENTITY_SAMPLES * size * default.even)
        return default.covariance(label if covariance == "separate" else None)
    if prior.kappa is None:
        raise InputError("`scatter` needs `kappa`: the expected covariance is S / (κ − D − 1).")
    dof = (prior.kappa + size + 1) * size - 2 if identity else prior.kappa - size + 1
    if dof <= 0:
        raise InputError(f"with {size} features, `kappa` must be above {size - 1}.")
    if prior.scatter is None:
        return dof, Covariance(max(dof - 2, 1) * default.variances)
    scatter = Covariance.of(prior.scatter, size, "scatter")
    return dof, Covariance(np.full(size, scatter.variances().sum())) if identity else scatter
