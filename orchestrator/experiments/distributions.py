"""What n samples of a group give: a binomial or Poisson count, or the mean of normal readings.

Experiments use the chances of its bins, and the likelihood of one result. Simulated trials use
its form as an exponential family: the log likelihood of a data set is statistics · natural, up to
a term in the data alone, so that of many data sets under many models is one product.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from copy import copy
from math import sqrt
from typing import Self

import numpy as np

from mocu.arrays import Bools, Floats, Ints, ratio
from mocu.errors import InputError
from mocu.experiments.bins import bin_chances, count_labels, edges_for, interval_labels
from mocu.experiments.schema import Measured
from mocu.inputs.quantities import Quantity
from mocu.inputs.user_code import Code, Columns

FLOOR = -1e4
"""Stands for the logarithm of 0, so that 0 × log 0 is 0."""
COUNT_BINS = 256
VAGUEST = 1 / 3
"""The overdispersion of a chance that is uniform from 0 to 1."""
_NOISE = np.random.default_rng(0).standard_normal(8192)

Error = Floats | None
"""The standard error of each model's mean, where that was simulated. It widens the outcomes."""
Pilot = Callable[[], Columns]
"""Gives typical models. It may be dear, so it is called only where bins depend on them."""


def _typical(values: Floats) -> Floats:
    """One of the values for each entry of `_NOISE`."""
    return np.resize(np.sort(values)[:: -(-len(values) // len(_NOISE))], len(_NOISE))


class Distribution(ABC):
    """Of one group's samples. The first statistic is their total, and the second their number."""

    width = 2
    """The number of statistics."""
    counts = True
    """Totals are whole numbers."""
    allowed: str
    """The means that are `valid`, in words."""

    def __init__(self, mean: Quantity, sd: Quantity | None = None) -> None:
        self.mean, self.sd = mean, sd

    @property
    def quantities(self) -> list[Quantity]:
        return [self.mean] if self.sd is None else [self.mean, self.sd]

    def at(self, settings: Mapping[str, object]) -> Self:
        bound = copy(self)
        bound.mean = self.mean.at(settings)
        bound.sd = self.sd and self.sd.at(settings)
        return bound

    def checked(self, models: Columns) -> Floats:
        """The mean of one sample under each model."""
        mean = self.mean(models)
        self.mean.require(self.valid(mean), mean, models, self.allowed)
        return mean

    @abstractmethod
    def valid(self, mean: Floats) -> Bools: ...

    def exact_bins(self, pilot: Pilot, size: int) -> float:
        """How many bins would lose nothing."""
        return np.inf

    @abstractmethod
    def edges(self, pilot: Pilot, size: int, bins: int) -> Floats:
        """Of at most so many bins, which suit the outcomes of the `pilot` models."""

    @abstractmethod
    def labels(self, edges: Floats, size: int) -> tuple[str, ...]: ...

    @abstractmethod
    def chances(
        self, mean: Floats, models: Columns, size: int, edges: Floats, error: Error = None
    ) -> Floats:
        """(bins, means). `models` give whatever else than the mean it depends on."""

    @abstractmethod
    def log_likelihood(
        self, models: Columns, outcome: float, size: int, error: Error = None
    ) -> Floats:
        """(models,), up to a term in the outcome alone."""

    def outcome(self, value: float, size: int, what: str) -> float:
        """`value`, if so many samples can give it. `what` names it in the error."""
        if not value.is_integer() or value < 0:
            raise InputError(f"{what} must be a count of 0 or more, not {value:g}.")
        return int(value)

    @abstractmethod
    def natural(self, models: Columns) -> Floats:
        """(width, models); NaN for a model that is not valid."""

    @abstractmethod
    def draw(self, models: Columns, more: Ints, rng: np.random.Generator) -> Floats:
        """(width, sizes, models): the statistics of `more` (sizes, models) samples."""

    def observed(self, statistics: Floats) -> Floats:
        """The mean of the samples, from their statistics (width, data sets)."""
        return statistics[0] / statistics[1]

    @abstractmethod
    def variance(self, statistics: Floats) -> Floats:
        """Of one sample, as the data (width, data sets) estimate it."""

    @abstractmethod
    def stabilised(self, mean: Floats) -> Floats:
        """The scale on which the mean of n samples has a standard error of 1 / √n."""

    @abstractmethod
    def log_base(self, totals: Floats, size: int) -> Floats:
        """The term in the data alone, up to a constant."""


class Binomial(Distribution):
    """With `overdispersion` a beta-binomial, which has no form as an exponential family."""

    allowed = "a chance from 0 to 1"

    def __init__(self, mean: Quantity, overdispersion: float = 0.0) -> None:
        super().__init__(mean)
        self.overdispersion = overdispersion

    def _widened(self, chance: Floats, error: Error) -> Floats:
        """Each model's overdispersion."""
        if error is None:
            return np.full(len(chance), self.overdispersion)
        unsure = ratio(error**2, chance * (1 - chance)).clip(max=VAGUEST)
        return self.overdispersion + (1 - self.overdispersion) * unsure

    def valid(self, mean: Floats) -> Bools:
        return (mean >= 0) & (mean <= 1)

    def exact_bins(self, pilot: Pilot, size: int) -> float:
        return size + 1

    def edges(self, pilot: Pilot, size: int, bins: int) -> Floats:
        if size < bins:
            return np.arange(float(size))
        if bins >= COUNT_BINS:  # even on the stabilised scale, whatever the models
            return np.unique(np.round(size * np.sin(np.linspace(0, np.pi / 2, bins)) ** 2))[:-1]
        rng = np.random.default_rng(0)
        chance = _typical(self.checked(pilot()))
        if self.overdispersion:
            shapes = np.stack([chance, 1 - chance]) * (1 / self.overdispersion - 1)
            chance = rng.beta(*shapes.clip(1e-12))
        counts = rng.binomial(size, chance)
        return np.unique(np.floor(edges_for(counts.astype(float), bins)).clip(max=size - 1))

    def labels(self, edges: Floats, size: int) -> tuple[str, ...]:
        return count_labels(edges, size)

    def chances(
        self, mean: Floats, models: Columns, size: int, edges: Floats, error: Error = None
    ) -> Floats:
        from scipy.special import bdtr, gammaln

        if self.overdispersion or error is not None:
            from mocu.experiments.overdispersion import beta_binomial_bins

            return beta_binomial_bins(edges, size, mean, self._widened(mean, error))
        if len(edges) < size:
            return bin_chances(bdtr(edges[:, None], size, mean))
        hits = np.arange(size + 1.0)[:, None]
        ways = gammaln(size + 1) + self.log_base(hits, size)
        with np.errstate(divide="ignore"):
            logs = np.stack([np.log(mean), np.log1p(-mean)]).clip(FLOOR)
        return np.exp(ways + np.hstack([hits, size - hits]) @ logs)

    def log_likelihood(
        self, models: Columns, outcome: float, size: int, error: Error = None
    ) -> Floats:
        from scipy.special import xlog1py, xlogy

        chance = self.checked(models)
        if self.overdispersion or error is not None:
            from mocu.experiments.overdispersion import beta_binomial_log

            return beta_binomial_log(outcome, size, chance, self._widened(chance, error))
        return xlogy(outcome, chance) + xlog1py(size - outcome, -chance)

    def outcome(self, value: float, size: int, what: str) -> float:
        if not value.is_integer() or not 0 <= value <= size:
            raise InputError(f"{what} must be a count from 0 to {size}, not {value:g}.")
        return int(value)

    def natural(self, models: Columns) -> Floats:
        chance = self.mean(models)
        hit, miss = np.log(chance).clip(FLOOR), np.log1p(-chance).clip(FLOOR)
        return np.stack([hit - miss, miss])

    def draw(self, models: Columns, more: Ints, rng: np.random.Generator) -> Floats:
        return np.stack([rng.binomial(more, self.checked(models)), more], dtype=float)

    def variance(self, statistics: Floats) -> Floats:
        return self.observed(statistics) * (1 - self.observed(statistics))

    def stabilised(self, mean: Floats) -> Floats:
        return 2 * np.arcsin(np.sqrt(mean))

    def log_base(self, totals: Floats, size: int) -> Floats:
        from scipy.special import gammaln

        return -gammaln(totals + 1) - gammaln(size - totals + 1)


class Poisson(Distribution):
    allowed = "a rate from 0 to 10^9"

    def valid(self, mean: Floats) -> Bools:
        return (mean >= 0) & (mean <= 1e9)

    def exact_bins(self, pilot: Pilot, size: int) -> float:
        """Higher counts have a chance below 10⁻¹⁰ under every pilot model."""
        highest = size * float(self.checked(pilot()).max())
        return int(highest + 7 * sqrt(highest) + 10)

    def edges(self, pilot: Pilot, size: int, bins: int) -> Floats:
        if (exact := self.exact_bins(pilot, size)) <= bins:
            return np.arange(exact - 1.0)
        counts = np.random.default_rng(0).poisson(size * _typical(self.checked(pilot())))
        return np.unique(np.floor(edges_for(counts.astype(float), bins)))

    def labels(self, edges: Floats, size: int) -> tuple[str, ...]:
        return count_labels(edges, None)

    def chances(
        self, mean: Floats, models: Columns, size: int, edges: Floats, error: Error = None
    ) -> Floats:
        from scipy.special import pdtr

        if error is not None:
            from mocu.experiments.overdispersion import negative_binomial_bins

            return negative_binomial_bins(edges, size * mean, size * error)
        return bin_chances(pdtr(edges[:, None], size * mean))

    def log_likelihood(
        self, models: Columns, outcome: float, size: int, error: Error = None
    ) -> Floats:
        from scipy.special import xlogy

        rate = self.checked(models)
        if error is not None:
            from mocu.experiments.overdispersion import negative_binomial_log

            return negative_binomial_log(outcome, size * rate, size * error)
        return xlogy(outcome, rate) - size * rate

    def natural(self, models: Columns) -> Floats:
        rate = self.mean(models)
        return np.stack([np.log(rate).clip(FLOOR), -rate])

    def draw(self, models: Columns, more: Ints, rng: np.random.Generator) -> Floats:
        return np.stack([rng.poisson(more * self.checked(models)), more], dtype=float)

    def variance(self, statistics: Floats) -> Floats:
        return self.observed(statistics)

    def stabilised(self, mean: Floats) -> Floats:
        return 2 * np.sqrt(mean)

    def log_base(self, totals: Floats, size: int) -> Floats:
        from scipy.special import gammaln

        return totals * np.log(size) - gammaln(totals + 1)


class Normal(Distribution):
    """Statistics are measured from `centre`, so that no offset swamps them. Where the sd differs
    between models, a third statistic is the sum of squares."""

    counts = False
    allowed = "a finite number"
    sd: Quantity
    centre = 0.0

    def __init__(self, mean: Quantity, sd: Quantity) -> None:
        super().__init__(mean, sd)
        self.width = 3 if sd.names else 2

    def centred(self, pilot: Columns) -> Self:
        moved = copy(self)
        moved.centre = float(np.median(self.mean.finite(pilot)))
        return moved

    def checked_sd(self, models: Columns) -> Floats:
        """(models,), or (1,) where they all share it."""
        models = models if self.sd.names else {"model": np.zeros(1)}
        sd = self.sd.finite(models)
        self.sd.require(sd > 0, sd, models, "a positive number")
        return sd

    def valid(self, mean: Floats) -> Bools:
        return np.isfinite(mean)

    def edges(self, pilot: Pilot, size: int, bins: int) -> Floats:
        noise = np.resize(self.checked_sd(pilot()), len(_NOISE)) / sqrt(size) * _NOISE
        return edges_for(_typical(self.checked(pilot())) + noise, bins)

    def labels(self, edges: Floats, size: int) -> tuple[str, ...]:
        return interval_labels(edges)

    def chances(
        self, mean: Floats, models: Columns, size: int, edges: Floats, error: Error = None
    ) -> Floats:
        from scipy.special import ndtr

        return bin_chances(ndtr((edges[:, None] - mean) / self._sd_of_mean(models, size, error)))

    def log_likelihood(
        self, models: Columns, outcome: float, size: int, error: Error = None
    ) -> Floats:
        sd = self._sd_of_mean(models, size, error)
        return -(((self.checked(models) - outcome) / sd) ** 2) / 2 - np.log(sd)

    def _sd_of_mean(self, models: Columns, size: int, error: Error) -> Floats:
        sd = self.checked_sd(models) / sqrt(size)
        return sd if error is None else np.hypot(sd, error)

    def outcome(self, value: float, size: int, what: str) -> float:
        return value

    def natural(self, models: Columns) -> Floats:
        mean = self.mean(models) - self.centre
        if self.width == 2:
            return np.stack([mean, -(mean**2) / 2]) / self.checked_sd(models) ** 2
        sd = self.sd(models)
        return np.stack([mean / sd**2, -((mean / sd) ** 2) / 2 - np.log(sd), -0.5 / sd**2])

    def draw(self, models: Columns, more: Ints, rng: np.random.Generator) -> Floats:
        mean = self.checked(models) - self.centre
        sd = self.checked_sd(models)
        totals = more * mean + sd * np.sqrt(more) * rng.standard_normal(more.shape)
        if self.width == 2:
            return np.stack([totals, more])
        within = 2 * sd**2 * rng.standard_gamma((more - 1).clip(0) / 2)
        return np.stack([totals, more, within + totals**2 / more.clip(1)])

    def observed(self, statistics: Floats) -> Floats:
        return self.centre + statistics[0] / statistics[1]

    def variance(self, statistics: Floats) -> Floats:
        if self.width == 2:
            return np.broadcast_to(self.checked_sd({}) ** 2, statistics.shape[1])
        totals, number, squares = statistics
        return np.where(number > 1, (squares - totals**2 / number) / (number - 1), np.nan)

    def stabilised(self, mean: Floats) -> Floats:
        return (mean - self.centre) / self.checked_sd({})

    def log_base(self, totals: Floats, size: int) -> Floats:
        return -(totals**2) / (2 * size * self.checked_sd({}) ** 2)


def distribution_of(
    keys: Measured, place: str, offered: Collection[str], code: Code
) -> Distribution:
    """`place` goes before the key in messages, and `offered` are the names that it may use."""
    family = keys.families[0]
    given = getattr(keys, family)
    if isinstance(given, int) and str(given) in offered:  # a column of an array without names
        given = str(given)
    mean = Quantity(place + family, given, offered, code)
    if keys.sd is not None:
        return Normal(mean, Quantity(f"{place}sd", keys.sd, offered, code))
    return Binomial(mean, keys._overdispersion) if family == "binomial" else Poisson(mean)
