"""What an experiment measures: the chances of its outcomes, and how a result is read."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Self

import numpy as np

from mocu.arrays import Floats, Ints, log
from mocu.errors import InputError, require_distinct
from mocu.experiments.matching import finite_number, place_among, value_text
from mocu.experiments.schema import Value
from mocu.inputs.user_code import UserFunction
from mocu.workload import Block

SUM_TOLERANCE = 1e-6
GRID_TOLERANCE = 0.02

Outcome = int | float | tuple[float, ...]
"""The number of a listed outcome, or what was measured."""
Settings = Mapping[str, Value]


class Measurement(ABC):
    """By default a result is one of `outcomes`, told by its name."""

    outcomes: tuple[str, ...]
    continuous = False
    """`outcomes` are only the bins or nodes that plans branch on. A result is used as told."""

    @abstractmethod
    def chances(self, block: Block) -> Floats:
        """p(outcome | model), as (outcomes, models)."""

    def log_likelihood(self, block: Block, outcome: Outcome) -> Floats:
        """(models,), up to a term in the outcome alone."""
        assert isinstance(outcome, int)
        return log(self.chances(block)[outcome])

    def parse(self, experiment: str, told: object) -> Outcome:
        """The outcome that a user's text or value stands for."""
        return place_among(told, self.outcomes, f"an outcome of {experiment!r}")

    def text(self, outcome: Outcome) -> str:
        """The inverse of `parse`, as campaigns store it."""
        if self.continuous:
            return ",".join(map(repr, np.atleast_1d(outcome).tolist()))
        assert isinstance(outcome, int)
        return self.outcomes[outcome]

    def at(self, settings: Settings, size: int) -> Self:
        """The same measurement under other settings, or on another number of samples."""
        return self


@dataclass(frozen=True, eq=False)
class Categorical(Measurement):
    """Named outcomes, whose chances a function of the block gives."""

    outcomes: tuple[str, ...]
    source: Callable[[Block], Floats]

    def chances(self, block: Block) -> Floats:
        return self.source(block)


@dataclass(frozen=True)
class Axis:
    """One uncertain parameter with named levels."""

    name: str
    levels: tuple[str, ...]


def product_levels(models: Ints, radices: Sequence[int], axis: int) -> Ints:
    """The level on an axis of each numbered model of a product, whose last axis varies fastest."""
    return models // prod(radices[axis + 1 :]) % radices[axis]


def block_levels(block: Block, radices: Sequence[int], axis: int) -> Ints:
    """Each model's level. A sampled class keeps them in `data["levels"]`, as (models, axes)."""
    if "levels" in block.data:
        return block.data["levels"][:, axis]
    return product_levels(np.arange(block.start, block.start + len(block)), radices, axis)


@dataclass(frozen=True, eq=False)
class Direct(Measurement):
    """A test of one axis, through a `channel` of shape (outcomes, levels)."""

    outcomes: tuple[str, ...]
    channel: Floats
    axis: int
    radices: tuple[int, ...]
    """The number of levels on each axis of the class."""

    def chances(self, block: Block) -> Floats:
        return self.channel.take(block_levels(block, self.radices, self.axis), axis=1)


@dataclass(frozen=True, eq=False)
class UserLikelihood(Measurement):
    """The user's function gives the chance of each of `values`."""

    function: UserFunction
    values: Sequence[Value]
    settings: Settings = field(default_factory=dict)
    outcomes: tuple[str, ...] = ()

    @classmethod
    def of(cls, function: UserFunction, values: Sequence[Value]) -> Self:
        require_distinct(outcomes := tuple(map(value_text, values)), "outcomes")
        return cls(function, values, outcomes=outcomes)

    def at(self, settings: Settings, size: int) -> Self:
        return replace(self, settings=settings)

    def chances(self, block: Block) -> Floats:
        values = self.function.for_each(block.data, "outcome", self.values, self.settings)
        sums = values.sum(axis=0)
        if (bad := (np.abs(sums - 1) > SUM_TOLERANCE) | (values.min(axis=0) < -1e-12)).any():
            shown = ", ".join(f"{x:.6g}" for x in values[:8, bad.argmax()])
            what = f"gave chances ({shown}) that are negative or do not add up to 1"
            raise self.function.fault(block.data, int(bad.argmax()), self.settings, what)
        return values.clip(0) / sums


class UserDensity(UserLikelihood):
    """The user's function gives the log density of any outcome, and `values` are an even grid."""

    continuous = True

    def parse(self, experiment: str, told: object) -> Outcome:
        return finite_number(f"the outcome of {experiment!r}", told)

    def log_likelihood(self, block: Block, outcome: Outcome) -> Floats:
        return self.function.logs(block.data, {**self.settings, "outcome": outcome})

    def chances(self, block: Block) -> Floats:
        """The density at the nodes, normalised. They must hold nearly all of its mass."""
        nodes = np.array(self.values, float)
        values, sums = np.empty((len(nodes), len(block))), np.zeros(len(block))
        for node, row in zip(nodes.tolist(), values, strict=True):
            sums += np.exp(self.log_likelihood(block, node), out=row)
        self._require_mass(block, sums * (nodes[1] - nodes[0]))
        values[:, sums == 0] = 1.0
        return np.divide(values, np.where(sums == 0, len(values), sums), out=values)

    def _require_mass(self, block: Block, mass: Floats) -> None:
        peak = block.log_prior.max()
        weights = np.ones(len(block)) if peak == -np.inf else np.exp(block.log_prior - peak)
        # A few models in the tails may spill over, even in a small block.
        if weights @ np.abs(mass - 1) > GRID_TOLERANCE * weights.sum() + 3 * weights.max():
            worst = int(np.argmax(weights * np.abs(mass - 1)))
            what = (
                f"has mass {mass[worst]:.3g} on `grid`, not 1 (widen it, give it more points, or "
                "normalise the density),"
            )
            raise self.function.fault(block.data, worst, self.settings, what)


def require_free(settings: Iterable[str], taken: Callable[[str], bool]) -> None:
    for name in filter(taken, settings):
        raise InputError(f"a setting cannot be called {name!r}: that name is taken.")
