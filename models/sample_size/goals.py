"""What is asked of a curve: the least size that reaches a target, or the best net of its price."""

from dataclasses import dataclass

import numpy as np

from mocu.arrays import Bools, Floats, Ints
from mocu.errors import InputError
from mocu.models.sample_size.schema import SampleSize
from mocu.models.sample_size.utilities import Utility
from mocu.planning.design import Design
from mocu.reports.document import number


@dataclass(frozen=True)
class Goals:
    """Values are in the user's terms, and `sign` is −1 where less is better."""

    sign: int
    target: float | None
    price: float
    price_per_sample: float
    price_weight: float | None
    budget: float | None

    @classmethod
    def of(cls, spec: SampleSize, design: Design, utility: Utility) -> "Goals":
        priced = bool(spec.price or spec.price_per_sample)
        weighed = design.price_weight is not None or design.budget is not None
        if priced and not weighed and spec.target is None:
            raise InputError(
                "the study has a price, so it needs a `target`, or in [design] `price_weight` "
                "(units of utility for one unit of price) or `budget`."
            )
        if weighed and not spec.model_fields_set & {"price", "price_per_sample"}:
            raise InputError("`price_weight` and `budget` need `price_per_sample` in [model].")
        if utility.is_chance and spec.target is not None and not 0 < spec.target < 1:
            raise InputError(f"target: a chance is between 0 and 1, not {spec.target:g}.")
        prices = spec.price, spec.price_per_sample, design.price_weight, design.budget
        return cls(utility.sign, spec.target, *prices)

    @property
    def wants_best(self) -> bool:
        return self.price_weight is not None or (self.budget is not None and self.target is None)

    def prices(self, sizes: Ints) -> Floats:
        return self.price * (sizes > 0) + self.price_per_sample * sizes

    def affordable(self, sizes: Ints) -> Ints:
        if self.budget is None:
            return sizes
        within = sizes[self.prices(sizes) <= self.budget * (1 + 1e-12)]
        if not within.any():
            least = sizes[sizes > 0][:1]
            raise InputError(
                f"the budget of {number(self.budget)} buys none of the sizes: {least[0]:,} "
                f"costs {number(float(self.prices(least)[0]))}."
            )
        return within

    def net(self, sizes: Ints, values: Floats) -> Floats:
        """A utility less the weighted price, or a loss plus it."""
        return values - self.sign * (self.price_weight or 0.0) * self.prices(sizes)

    def reached(self, values: Floats) -> Bools:
        if self.target is None:
            return np.ones(values.shape, bool)
        return self.sign * (values - self.target) >= -1e-12 * abs(self.target)

    def least(self, sizes: Ints, values: Floats) -> Ints:
        """Its place along the last axis; the last place where no size reaches the target."""
        reached = self.reached(values)
        return np.where(reached.any(axis=-1), reached.argmax(axis=-1), len(sizes) - 1)

    def best(self, sizes: Ints, values: Floats) -> Ints:
        return (self.sign * self.net(sizes, values)).argmax(axis=-1)

    def best_on_target(self, sizes: Ints, values: Floats) -> int:
        return int(self.best(sizes, np.where(self.reached(values), values, -self.sign * np.inf)))
