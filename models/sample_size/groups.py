"""The groups of a trial, and their data as sufficient statistics."""

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.errors import require_distinct
from mocu.experiments.distributions import Distribution, Normal, distribution_of
from mocu.experiments.schema import Measured
from mocu.experiments.trials import apportioned
from mocu.inputs.user_code import Columns
from mocu.models.sample_size.schema import SampleSize

SEEN = ("n", "observed", "se")


def _law(spec: SampleSize, given: Measured, place: str, pilot: Columns) -> Distribution:
    distribution = distribution_of(given, place, spec.parameters, spec.functions)
    return distribution.centred(pilot) if isinstance(distribution, Normal) else distribution


class Groups:
    """Statistics are (data sets, width), with each group's side by side."""

    def __init__(self, spec: SampleSize, pilot: Columns) -> None:
        require_distinct([group.name for group in spec.groups], "groups")
        self.laws = [_law(spec, each, f"group {each.name!r}: ", pilot) for each in spec.groups]
        self.laws += [_law(spec, spec, "", pilot)] if spec.families else []
        self._suffixes = [f"_{group.name}" for group in spec.groups] or [""] * len(self.laws)
        self._shares = np.array([group.share for group in spec.groups] or [1.0])
        self._allocation = spec.allocation
        self._firsts = np.cumsum([0, *(law.width for law in self.laws)])
        self.width, self.counts = int(self._firsts[-1]), all(law.counts for law in self.laws)
        named = (word + suffix for suffix in self._suffixes for word in SEEN)
        self.names = list(dict.fromkeys(["n", *named]))
        """What the data offer to a user's expression."""
        self.check(pilot)

    def check(self, models: Columns) -> None:
        for law in self.laws:
            law.checked(models)
            if isinstance(law, Normal):
                law.checked_sd(models)

    def natural(self, models: Columns) -> Floats:
        """(width, models)"""
        count = len(next(iter(models.values())))
        with np.errstate(all="ignore"):
            return np.vstack([np.empty((0, count)), *(law.natural(models) for law in self.laws)])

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
        count = len(next(iter(models.values())))
        more = self._more(sizes, count, rng)
        drawn = [law.draw(models, each, rng) for law, each in zip(self.laws, more, strict=False)]
        steps = np.concatenate([np.empty((0, len(sizes), count)), *drawn])
        return np.moveaxis(steps, 0, -1).cumsum(axis=0)

    def seen(self, statistics: Floats, size: int) -> dict[str, Floats]:
        """The value of each of `names`. Those of an empty group are NaN."""
        seen = {"n": np.full(len(statistics), size)}
        for law, suffix, first in zip(self.laws, self._suffixes, self._firsts, strict=False):
            own = statistics.T[first : first + law.width]
            with np.errstate(all="ignore"):
                found = own[1].astype(int), law.observed(own), np.sqrt(law.variance(own) / own[1])
            seen |= {word + suffix: x for word, x in zip(SEEN, found, strict=True)}
        return seen

    def seen_in_the_limit(self, models: Columns) -> dict[str, Floats]:
        """As `seen`, for a trial so large that it shows each mean exactly."""
        ones = np.ones(len(next(iter(models.values()))))
        seen = {"n": 1e30 * ones}
        for law, suffix in zip(self.laws, self._suffixes, strict=True):
            found = 1e30 * ones, law.mean(models), 1e-15 * ones
            seen |= {word + suffix: x for word, x in zip(SEEN, found, strict=True)}
        return seen
