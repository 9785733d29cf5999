"""The groups of a trial, and their data as sufficient statistics."""

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.errors import require_distinct
from mocu.experiments.distributions import Distribution, Normal, distribution_of
from mocu.experiments.schema import Group, Measured
from mocu.experiments.trials import apportioned
from mocu.inputs.user_code import Columns, count_of
from mocu.models.sample_size.schema import SampleSize

SEEN = ("n", "observed", "se")


def _distribution(spec: SampleSize, given: Measured, place: str, pilot: Columns) -> Distribution:
    distribution = distribution_of(given, place, spec.parameters, spec.functions)
    return distribution.centred(pilot) if isinstance(distribution, Normal) else distribution


class Groups:
    """Statistics are (data sets, width), with each group's side by side."""

    def __init__(self, spec: SampleSize, pilot: Columns) -> None:
        require_distinct([group.name for group in spec.groups], "groups")
        parts: dict[str, Measured] = {f"group {each.name!r}: ": each for each in spec.groups}
        if spec.families:
            parts[""] = spec
        self.distributions = [_distribution(spec, x, place, pilot) for place, x in parts.items()]
        self._suffixes = [
            f"_{each.name}" if isinstance(each, Group) else "" for each in parts.values()
        ]
        self._shares = np.array([group.share for group in spec.groups] or [1.0])
        self._allocation = spec.allocation
        self._firsts = np.cumsum([0, *(each.width for each in self.distributions)])
        self.width = int(self._firsts[-1])
        self.counts = all(each.counts for each in self.distributions)
        named = (word + suffix for suffix in self._suffixes for word in SEEN)
        self.names = list(dict.fromkeys(["n", *named]))
        """What the data offer to a user's expression."""
        self.check(pilot)

    def check(self, models: Columns) -> None:
        for distribution in self.distributions:
            distribution.checked(models)
            if isinstance(distribution, Normal):
                distribution.checked_sd(models)

    def natural(self, models: Columns) -> Floats:
        """(width, models)"""
        count = count_of(models)
        with np.errstate(all="ignore"):
            return np.vstack(
                [np.empty((0, count)), *(each.natural(models) for each in self.distributions)]
            )

    def distances(self, one: Columns, other: Columns) -> Floats:
        """(axes, models): how many standard errors of one sample lie between nearby models."""
        rows = []
        for each, share in zip(self.distributions, self._shares / self._shares.sum(), strict=True):
            means = each.mean(one), each.mean(other)
            if isinstance(each, Normal):
                sd = each.sd(one)
                own = [(means[1] - means[0]) / sd, np.sqrt(2) * np.log(each.sd(other) / sd)]
            else:
                own = [each.stabilised(means[1]) - each.stabilised(means[0])]
            rows += [np.sqrt(share) * row for row in own]
        return np.array(rows)

    def _more(self, sizes: Ints, count: int, rng: np.random.Generator) -> Ints:
        """(groups, sizes, models): the samples that each size adds to the one before."""
        shares = self._shares / self._shares.sum()
        if self._allocation == "fixed":
            more = np.diff(list(apportioned(shares, sizes)), axis=0, prepend=0).T
            return np.broadcast_to(more[..., None], (*more.shape, count))
        if self._allocation == "dirichlet":
            shares = rng.dirichlet(self._shares, count)
        steps = np.diff(sizes, prepend=0)[:, None]
        return np.moveaxis(rng.multinomial(steps, shares, (len(sizes), count)), -1, 0)

    def simulate(self, models: Columns, sizes: Ints, rng: np.random.Generator) -> Floats:
        """(sizes, models, width). A larger trial continues a smaller one, which steadies curves."""
        count = count_of(models)
        more = self._more(sizes, count, rng)
        drawn = [
            distribution.draw(models, each, rng)
            for distribution, each in zip(self.distributions, more, strict=False)
        ]
        steps = np.concatenate([np.empty((0, len(sizes), count)), *drawn])
        return np.moveaxis(steps, 0, -1).cumsum(axis=0)

    def seen(self, statistics: Floats, size: int) -> dict[str, Floats]:
        """The value of each of `names`. Those of an empty group are NaN."""
        seen = {"n": np.full(len(statistics), size)}
        for distribution, suffix, first in zip(
            self.distributions, self._suffixes, self._firsts, strict=False
        ):
            own = statistics.T[first : first + distribution.width]
            with np.errstate(all="ignore"):
                found = (
                    own[1].astype(int),
                    distribution.observed(own),
                    np.sqrt(distribution.variance(own) / own[1]),
                )
            seen |= {word + suffix: x for word, x in zip(SEEN, found, strict=True)}
        return seen

    def seen_in_the_limit(self, models: Columns) -> dict[str, Floats]:
        """As `seen`, for a trial so large that it shows each mean exactly."""
        ones = np.ones(count_of(models))
        seen = {"n": 1e30 * ones}
        for distribution, suffix in zip(self.distributions, self._suffixes, strict=True):
            found = 1e30 * ones, distribution.mean(models), 1e-15 * ones
            seen |= {word + suffix: x for word, x in zip(SEEN, found, strict=True)}
        return seen
