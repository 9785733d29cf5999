"""Training values that are missing at random: imputation alternates with the conjugate draw.

The posterior is the mixture, over imputations, of the conjugate posteriors.
"""

from collections.abc import Callable
from functools import partial
from math import inf

import numpy as np

from mocu.arrays import Bools, Floats, Ints
from mocu.models.classifier.families.chains import CHAINS, until_mixed
from mocu.models.classifier.families.covariance import FEW_FEATURES
from mocu.models.classifier.families.distributions import Distributions, Mixture, Rng
from mocu.models.classifier.families.gaussian import GaussianClasses, bartlett

DRAWS = 96
"""Of each chain, after a third as many to warm up."""
MONITORED = 32
KEPT_VALUES = 10**7
"""All kept imputations together hold about so many values."""


def posterior(prior: GaussianClasses, values: Floats, labels: Ints, rng: Rng) -> Distributions:
    missing = np.isnan(values)
    if not missing.any():
        return prior.updated(values, labels)
    wide = prior.size > max(FEW_FEATURES, 2 * len(values))
    wide &= all(of.scatter.diagonal.all() for of in prior.classes)
    sweep = partial(_by_features if wide else _by_samples, prior, labels, missing, rng)
    start = np.where(missing, np.array([of.mean for of in prior.classes])[labels], values)
    kept = int(np.clip(KEPT_VALUES // values.size, 2 * CHAINS, 256))
    run = partial(_chains, sweep, [start.copy() for _ in range(CHAINS)], missing, kept, rng)
    imputations, diagnostics = until_mixed(
        run, "the missing values", "Leave out the features or samples that miss the most."
    )
    parts = []
    for imputed in imputations:
        start[missing] = imputed
        parts.append(prior.updated(start, labels))
    return Mixture(parts, diagnostics)


def _chains(
    sweep: Callable[[Floats], None],
    states: list[Floats],
    missing: Bools,
    kept: int,
    rng: Rng,
    thinning: int,
) -> tuple[Floats, list[Floats]]:
    watched = rng.permutation(np.flatnonzero(missing))[:MONITORED]
    saved = np.linspace(0, DRAWS - 1, kept // CHAINS).astype(int)
    trace = np.empty((CHAINS, DRAWS, len(watched)))
    imputations = []
    for chain, state in enumerate(states):
        for draw in range(-DRAWS // 3, DRAWS):
            for _ in range(thinning):
                sweep(state)
            trace[chain, draw] = state.flat[watched]
            if draw in saved:
                imputations.append(state[missing])
    # Ranks, since a t may have no variance.
    ranks = trace.reshape(-1, len(watched)).argsort(axis=0).argsort(axis=0)
    return ranks.reshape(trace.shape).astype(float), imputations


def _redraw(vectors: Floats, missing: Bools, precision: Floats, rng: Rng) -> Floats:
    """Draw the missing entries of independent N(0, precision⁻¹) rows, given the others."""
    counts = missing.sum(axis=1)
    vectors = np.where(missing, 0.0, vectors)
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)
        gaps = missing[rows].nonzero()[1].reshape(-1, count)
        block = precision[gaps[:, :, None], gaps[:, None]]
        pull = np.take_along_axis(vectors[rows] @ precision, gaps, axis=1)[..., None]
        noise = np.linalg.cholesky(block) @ rng.standard_normal(pull.shape)
        vectors[rows[:, None], gaps] = np.linalg.solve(block, noise - pull)[..., 0]
    return vectors


def _by_samples(
    prior: GaussianClasses, labels: Ints, missing: Bools, rng: Rng, state: Floats
) -> None:
    """Given a drawn mean and covariance, the samples are independent."""
    drawn = prior.updated(state, labels).draw(1, rng, dense=True)
    centres = drawn.means()[labels, 0]
    for group in prior.groups():
        rows = np.isin(labels, group)
        precision = drawn.precisions(group[0])[0]
        imputed = _redraw(state[rows] - centres[rows], missing[rows], precision, rng)
        state[rows] = np.where(missing[rows], imputed + centres[rows], state[rows])


def _by_features(
    prior: GaussianClasses, labels: Ints, missing: Bools, rng: Rng, state: Floats
) -> None:
    """With more features than samples, draw a covariance of the samples instead.

    In units of S's diagonal the table Z has density ∝ |Ω + Z Z'|^(−(κ + n) / 2), where Ω is I
    plus 1 / ν within each class, and S's low-rank part counts as more rows. So given a precision
    from Wishart(κ + n, (Ω + Z Z')⁻¹), the features are independent.
    """
    for group in prior.groups():
        rows = np.isin(labels, group)
        of = prior.classes[group[0]]
        own = labels[rows]
        scale = np.sqrt(of.scatter.diagonal)
        n = int(rows.sum())
        centres = np.array([c.mean for c in prior.classes])[own]
        z = np.vstack([state[rows] - centres, of.scatter.rows]) / scale
        among = np.eye(len(z))
        among[:n, :n] += (own[:, None] == own) / np.array([c.nu for c in prior.classes])[own]
        if prior.wishart:
            root = np.linalg.cholesky(np.linalg.inv(among + z @ z.T))
            root = root @ bartlett(of.kappa + n, len(z), 1, rng)[0]
            precision = root @ root.T
        else:
            precision = np.linalg.inv(among)
            if of.dof < inf:
                precision *= rng.chisquare(of.dof + z.size) / (1 + (precision * (z @ z.T)).sum())
        gaps = np.pad(missing[rows], ((0, len(z) - n), (0, 0)))
        imputed = _redraw(z.T, gaps.T, precision, rng).T[:n] * scale + centres
        state[rows] = np.where(missing[rows], imputed, state[rows])
