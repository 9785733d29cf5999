"""Taking the skew out of features, so that Gaussian classes fit them.

A standardised value z becomes sinh(asinh z − ε) = z cosh ε − √(1 + z²) sinh ε (Jones and Pewsey
2009). That rises with z, is linear far out, and is undone by −ε. Each feature's ε is its posterior
mean, under a normal prior whose centre and width are learnt from all the features together.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mocu.arrays import Bools, Floats, Ints, ratio
from mocu.models.classifier.families.distributions import log_sum, normalised

SKEWS = np.linspace(-1.5, 1.5, 13)
CENTRES = np.linspace(-1, 1, 9)
WIDTHS = np.array([0.1, 0.25, 0.5])
CENTRE_SD = 0.5
MAX_SAMPLES = 256
"""So many tell the skew well enough."""


@dataclass(frozen=True)
class Skew:
    """Arrays have an entry for each feature. Values keep their units."""

    centre: Floats
    scale: Floats
    skew: Floats

    @classmethod
    def of(cls, values: Floats, labels: Ints) -> Self | None:
        """None where it is likelier that no feature is skewed."""
        seen = ~np.isnan(values)
        z = np.where(seen, values, 0.0)
        centre = z.sum(axis=0) / seen.sum(axis=0)
        z -= centre
        z *= seen
        scale = np.sqrt(np.einsum("ij,ij->j", z, z) / seen.sum(axis=0))
        z /= scale
        some = np.argsort(labels, kind="stable")[:: -(-len(labels) // MAX_SAMPLES)]
        logs = _log_likelihoods(z[some], seen[some], labels[some])
        likelihoods = np.exp(logs - logs.max(axis=0))
        gaps = (SKEWS - CENTRES[:, None, None]) / WIDTHS[:, None]
        priors = normalised(-(gaps**2) / 2, axis=2).reshape(-1, len(SKEWS))
        odds = np.repeat(-((CENTRES / CENTRE_SD) ** 2) / 2, len(WIDTHS))
        evidence = odds - log_sum(odds) + np.log(priors @ likelihoods + 1e-300).sum(axis=1)
        if log_sum(evidence) <= (logs[len(SKEWS) // 2] - logs.max(axis=0)).sum() + 1e-9:
            return None
        prior = normalised(evidence) @ priors
        return cls(centre, scale, ratio((prior * SKEWS) @ likelihoods, prior @ likelihoods))

    def removed(self, values: Floats) -> Floats:
        return self._shifted(values, self.skew)

    def restored(self, points: Floats) -> Floats:
        return self._shifted(points, -self.skew)

    def log_slopes(self, values: Floats) -> Floats:
        """Of `removed`, at each value."""
        z = (values - self.centre) / self.scale
        return np.log(np.cosh(self.skew) - np.sinh(self.skew) * z / np.sqrt(1 + z * z))

    def subset(self, columns: Ints) -> Self:
        return type(self)(self.centre[columns], self.scale[columns], self.skew[columns])

    def _shifted(self, values: Floats, skew: Floats) -> Floats:
        out = values - self.centre
        bend = out * out
        bend += self.scale**2
        np.sqrt(bend, out=bend)
        bend *= np.sinh(skew)
        out *= np.cosh(skew)
        out -= bend
        out += self.centre
        return out


def _log_likelihoods(z: Floats, seen: Bools, labels: Ints) -> Floats:
    """(skews, features), of normal classes with their own means and one variance."""
    bend = np.sqrt(z * z + seen)
    classes = np.unique(labels, return_inverse=True)[1]
    members = np.eye(classes.max() + 1)[classes].T
    sizes = members @ seen
    counts = sizes.sum(axis=0).clip(1)

    def within(a: Floats, b: Floats) -> Floats:
        """Σ a b about the classes' means. A little of the total keeps it above 0."""
        products = np.einsum("ij,ij->j", a, b)
        total = products - a.sum(axis=0) * b.sum(axis=0) / counts
        return products - ratio((members @ a) * (members @ b), sizes).sum(axis=0) + total / 1000

    tilts = np.tanh(SKEWS)[:, None]
    squares = within(z, z) - 2 * tilts * within(z, bend) + tilts**2 * within(bend, bend)
    ratios = z / bend.clip(1)
    slopes = np.ones_like(squares)
    for k in np.flatnonzero(SKEWS):
        slopes[k] = np.prod(1 - tilts[k] * ratios, axis=0)
    dof = counts - (sizes > 0).sum(axis=0)
    return dof * (np.log(slopes) / counts - np.log(squares.clip(1e-9)) / 2)
