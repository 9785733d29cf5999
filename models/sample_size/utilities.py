"""What a trial is worth, from its data, each analyst's posterior and the truth.

A model has a row of *features*: whether the hypothesis holds, the sum of the squares of the
quantities in `of`, those quantities, the utility of each operator, and 1. A *belief* is the
posterior mean of that row. Most utilities are linear in the true row, so its posterior mean may
stand in for it: that is how outcomes are summed exactly, and it takes noise out of a simulation.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.errors import InputError, suggestion
from mocu.inputs.quantities import Quantity
from mocu.inputs.user_code import Columns, count_of
from mocu.models.sample_size.groups import Groups
from mocu.models.sample_size.replicates import present
from mocu.models.sample_size.schema import UTILITIES, SampleSize

CHANCE = 0
SQUARES = 1
FIRST = 2
TIE = 1e-9
STRETCH = 32

Summing = Callable[[Floats], Floats]
"""From weights (trials, models) to beliefs (replicates, trials, features) × total weights."""


class Ending(NamedTuple):
    """How each of some trials ends."""

    data: Columns
    """What `Groups.seen` gives, and the true parameters where there are such."""
    beliefs: Floats
    """(analysts, trials, features)"""
    truth: Floats | None
    """(trials, features); None where the one analyst's prior is the design prior."""
    seed: tuple[int, ...] = ()
    baseline: Floats | None = None
    """(analysts + 1, features): their beliefs without data, and the design prior's mean."""

    @property
    def expected(self) -> Floats:
        return self.beliefs[0] if self.truth is None else self.truth


class Utility(ABC):
    measure: str
    sign = 1
    """−1 for a loss."""
    is_chance = False
    jumps = False
    """It rests on a verdict, so its curve is jagged where the data are counts."""
    summable = True
    """It needs no more of the truth than the mean of its features."""
    by_chance_alone = False
    """It needs no more of a belief than the chance of the hypothesis."""
    joint = False
    """The last curve is for all experts together. Otherwise the worst of theirs counts."""

    def __init__(self, spec: SampleSize, groups: Groups, pilot: Columns) -> None:
        def quantity(key: str, given: Any) -> Quantity:
            return Quantity(key, given, spec.parameters, spec.functions)

        self.hypothesis = quantity("hypothesis", spec.hypothesis) if spec.hypothesis else None
        self.of = [quantity("of", each) for each in spec.of]
        self.of = self.of or [
            distribution.mean
            for distribution in groups.distributions
            if len(groups.distributions) == 1
        ]
        self.payoffs = [quantity(f"operator {k!r}", x) for k, x in spec.operators.items()]
        self._centres = [float(np.median(each.finite(pilot))) for each in self.of]
        self._estimates = slice(FIRST, FIRST + len(self.of))
        self._operators = slice(FIRST + len(self.of), -1)
        self._tie = 0.0
        self.check(pilot)

    def check(self, models: Columns) -> None:
        for each in (*self.of, *self.payoffs):
            each.finite(models)

    def features(self, models: Columns) -> Floats:
        """(models, features)"""
        zeros = np.zeros(count_of(models))
        holds = self.hypothesis.holds(models) if self.hypothesis else zeros
        if self.by_chance_alone:
            return np.column_stack([holds, zeros + 1])
        centred = [each(models) - c for each, c in zip(self.of, self._centres, strict=True)]
        with np.errstate(over="ignore"):
            squares = sum((x * x for x in centred), zeros)
        payoffs = (each(models) for each in self.payoffs)
        return np.column_stack([holds, squares, *centred, *payoffs, zeros + 1])

    def counting(self, curves: Floats) -> Ints:
        """Which of (..., curves) counts: the joint one, or the worst."""
        if self.joint:
            return np.full(curves.shape[:-1], curves.shape[-1] - 1)
        return (self.sign * curves).argmin(axis=-1)

    def order(self, features: Floats, absent: Ints) -> Ints:
        """In which `summing` needs the models."""
        return np.argsort(absent, kind="stable")

    def summing(self, features: Floats, absent: Ints, replicates: int) -> Summing:
        if replicates == 1:
            return lambda weights: (weights @ features)[None]
        starts = [0, *((absent[1:] != absent[:-1]).nonzero()[0] + 1).tolist()]
        parts = [slice(*ends) for ends in pairwise([*starts, None])]
        members = present(absent[starts], replicates) * 1.0

        # For only two columns, a product with each is twice as fast as one with both.
        columns = features.T.copy() if self.by_chance_alone else None

        def summed(weights: Floats) -> Floats:
            if columns is None:
                sums = np.array([weights[:, part] @ features[part] for part in parts])
            else:
                sums = np.array(
                    [[weights[:, part] @ x[part] for x in columns] for part in parts]
                ).mT
            return (members @ sums.reshape(len(parts), -1)).reshape(-1, *sums.shape[1:])

        return summed

    @abstractmethod
    def values(self, ending: Ending) -> Floats:
        """(curves, trials): a curve for each analyst, and then perhaps the joint one."""

    def verdicts(self, ending: Ending) -> Floats:
        """(..., trials): the values are smooth in the data, except where one of these changes."""
        return self.values(ending)

    def _choices(self, ending: Ending) -> Ints:
        return self._first_best(ending.beliefs[..., self._operators])

    def _first_best(self, payoffs: Floats) -> Ints:
        return (payoffs >= payoffs.max(axis=-1, keepdims=True) - self._tie).argmax(axis=-1)

    def allow_ties(self, models: Columns) -> None:
        """Rounding must not pick an operator, as under a prior that is centred on no effect."""
        if self.payoffs:
            spans = np.ptp(self.features(models)[:, self._operators], axis=1)
            self._tie = max(self._tie, TIE * float(np.nanmedian(spans)))


class Discrimination(Utility):
    measure = "expected posterior chance of the hypothesis"
    is_chance = True
    by_chance_alone = True

    def values(self, ending: Ending) -> Floats:
        return ending.beliefs[..., CHANCE]


class Quadratic(Utility):
    measure = "expected squared error"
    sign = -1

    def __init__(self, spec: SampleSize, groups: Groups, pilot: Columns) -> None:
        super().__init__(spec, groups, pilot)
        if not self.of:
            raise InputError("with several groups, `of` must name the quantity to estimate.")

    def values(self, ending: Ending) -> Floats:
        means = ending.beliefs[..., self._estimates]
        truth = ending.expected
        cross = (means * (means - 2 * truth[:, self._estimates])).sum(axis=-1)
        return (truth[:, SQUARES] + cross).clip(0)


class Asymmetric(Quadratic):
    """`under` or `over` for each unit of error. The best estimate is a quantile, which a belief
    holds in place of the mean, with its expected loss in place of the squares."""

    measure = "expected loss"
    summable = False

    def __init__(self, spec: SampleSize, groups: Groups, pilot: Columns) -> None:
        super().__init__(spec, groups, pilot)
        if len(self.of) > 1:
            raise InputError("under an asymmetric loss, `of` names one quantity.")
        self._under, self._over = spec.under, spec.over

    def order(self, features: Floats, absent: Ints) -> Ints:
        return np.argsort(features[:, FIRST])

    def _loss(self, errors: Floats) -> Floats:
        return np.maximum(self._over * errors, -self._under * errors)

    def summing(self, features: Floats, absent: Ints, replicates: int) -> Summing:
        # A replicate that has none of these models stands for the whole.
        members = [np.flatnonzero(row | ~row.any()) for row in present(absent, replicates)[1:]]
        parts = [(own, features[own]) for own in members]
        return lambda weights: np.array(
            [
                self._summed(weights, features),
                *(self._summed(weights.take(own, axis=1), rows) for own, rows in parts),
            ]
        )

    def _summed(self, weights: Floats, features: Floats) -> Floats:
        sums = weights @ features
        values = features[:, FIRST]
        wanted = sums[:, -1:] * self._under / (self._under + self._over)
        estimates, lower, total = _quantiles(weights, values, wanted)
        # The loss is under × (value − estimate), plus (under + over) × the shortfall below it.
        shortfall = estimates * lower - total
        excess = sums[:, FIRST] - estimates * sums[:, -1]
        sums[:, SQUARES] = self._under * excess + (self._under + self._over) * shortfall
        sums[:, FIRST] = estimates * sums[:, -1]
        return sums

    def values(self, ending: Ending) -> Floats:
        if ending.truth is None:
            return ending.beliefs[..., SQUARES]
        return self._loss(ending.beliefs[..., FIRST] - ending.truth[:, FIRST])


def _quantiles(weights: Floats, values: Floats, wanted: Floats) -> tuple[Floats, Floats, Floats]:
    """For each row: the first of the ascending `values` at which its weight reaches `wanted`, and
    the sums of weight and of weight × value before it. Whole stretches are passed over first."""
    starts = np.arange(0, len(values), STRETCH)
    masses, totals = (np.add.reduceat(x, starts, axis=1) for x in (weights, weights * values))
    passed = masses.cumsum(axis=1) < wanted
    passed[:, -1] = False
    places = STRETCH * passed.sum(axis=1, keepdims=True) + np.arange(STRETCH)
    inside = places < len(values) - 1
    places = places.clip(max=len(values) - 1)
    own = np.take_along_axis(weights, places, axis=1)
    lower = np.vecdot(masses, passed)
    below = inside & (lower[:, None] + own.cumsum(axis=1) < wanted)
    total = np.vecdot(totals, passed) + np.vecdot(own * below, values[places])
    return values[places[:, 0] + below.sum(axis=1)], lower + np.vecdot(own, below), total


class ChosenOperator(Utility):
    """The true utility of the operator that the analyst then chooses."""

    measure = "expected utility"
    jumps = True

    def values(self, ending: Ending) -> Floats:
        payoffs = ending.expected[:, self._operators].T
        values = np.take_along_axis(payoffs, self._choices(ending), axis=0)
        if ending.baseline is None:
            return values
        # Only the gain over the choice without data is simulated, and it is mostly 0.
        means = ending.baseline[:, self._operators]
        first = self._first_best(means[:-1])
        return values - payoffs[first] + means[-1, first, None]

    def verdicts(self, ending: Ending) -> Floats:
        return self._choices(ending).astype(float)


class Agreement(Utility):
    measure = "chance that the experts agree"
    is_chance = True
    jumps = True
    joint = True

    def __init__(self, spec: SampleSize, groups: Groups, pilot: Columns) -> None:
        super().__init__(spec, groups, pilot)
        self._level = spec.level
        self.by_chance_alone = self.hypothesis is not None

    def values(self, ending: Ending) -> Floats:
        if self.hypothesis is None:
            return (np.ptp(self._choices(ending), axis=0) == 0)[None] * 1.0
        chances = ending.beliefs[..., CHANCE]
        sure = (chances.min(axis=0) >= self._level) | (chances.max(axis=0) <= 1 - self._level)
        return sure[None] * 1.0


class Own(Utility):
    """The user's expression or function of the truth, the data and the posterior."""

    measure = "expected utility"
    jumps = True
    summable = False

    def __init__(self, spec: SampleSize, groups: Groups, pilot: Columns) -> None:
        super().__init__(spec, groups, pilot)
        self._added = ["chance"] if self.hypothesis else []
        if len(self.of) == 1:
            self._added += ["posterior_mean", "posterior_sd"]
        offered = [*groups.names, *self._added, "rng"]
        if clash := set(offered) & set(spec.parameters):
            raise InputError(f"a parameter cannot be called {min(clash)!r}: that name is taken.")
        self.formula = self._formula(spec, [*spec.parameters, *offered])
        if "rng" in self.formula.names and not self.formula.is_function:
            raise InputError(f"{self.formula.key}: only a function can use `rng`.")
        self.needs_beliefs = not set(self._added).isdisjoint(self.formula.names)
        self.by_chance_alone = {"posterior_mean", "posterior_sd"}.isdisjoint(self.formula.names)

    def _formula(self, spec: SampleSize, offered: list[str]) -> Quantity:
        word = spec.utility
        if isinstance(word, str) and word.isidentifier() and word not in offered and not spec.file:
            raise InputError(f"there is no utility {word!r}. {suggestion(word, UTILITIES)}")
        return Quantity("utility", word, offered, spec.functions)

    def _evaluate(self, columns: Columns, rng: np.random.Generator) -> Floats:
        return self.formula.finite(columns, rng=rng)

    def values(self, ending: Ending) -> Floats:
        curves = []
        for belief in ending.beliefs:
            columns = (
                {**ending.data, "chance": belief[:, CHANCE]} if self.hypothesis else {**ending.data}
            )
            if len(self.of) == 1 and not self.by_chance_alone:
                columns["posterior_mean"] = belief[:, FIRST] + self._centres[0]
                variance = belief[:, SQUARES] - belief[:, FIRST] ** 2
                columns["posterior_sd"] = np.sqrt(variance.clip(0))
            columns = {name: x for name, x in columns.items() if name in ("n", *self.formula.names)}
            curves.append(self._evaluate(columns, np.random.default_rng(ending.seed or 0)))
        return np.array(curves)


class Assurance(Own):
    measure = "assurance"
    is_chance = True
    jumps = True

    def __init__(self, spec: SampleSize, groups: Groups, pilot: Columns) -> None:
        super().__init__(spec, groups, pilot)
        self.joint = len(spec.experts) > 1
        self.summable = {*spec.parameters, "rng"}.isdisjoint(self.formula.names)

    def _formula(self, spec: SampleSize, offered: list[str]) -> Quantity:
        return Quantity(
            "success", spec.success or f"chance >= {spec.level!r}", offered, spec.functions
        )

    def _evaluate(self, columns: Columns, rng: np.random.Generator) -> Floats:
        return self.formula.holds(columns, rng=rng)

    def values(self, ending: Ending) -> Floats:
        each = super().values(ending)
        return np.vstack([each, each.min(axis=0)]) if self.joint else each


def utility_of(spec: SampleSize, groups: Groups, pilot: Columns) -> Utility:
    kinds = Discrimination, Assurance, Agreement, ChosenOperator, Quadratic, Asymmetric
    named: dict[Any, Any] = dict(zip(UTILITIES, kinds, strict=True))
    return (named[spec.utility] if spec.built_in else Own)(spec, groups, pilot)
