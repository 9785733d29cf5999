"""How a weighted sum of rows becomes a decision."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mocu.arrays import Floats, ratio
from mocu.errors import InputError


@dataclass(frozen=True)
class Robust:
    """The operator with the least expected cost."""

    operator: str
    """Its name."""
    expected_cost: float
    """Its cost, averaged over the models."""


class Decision(ABC):
    """Reads rows of `width` numbers. `risk` must be concave and homogeneous in the sums."""

    width: int
    names: tuple[str, ...] = ()
    """The operators whose costs are the first entries of a row, if there are such."""

    @abstractmethod
    def risk(self, sums: Floats, mass: Floats) -> Floats:
        """Mass × the least expected cost, from Σ weight × row (..., width) and Σ weight (...)."""

    @abstractmethod
    def robust(self, means: Floats, tie: float) -> Robust:
        """The best operator for one mean row. Costs within `tie` of each other are equal."""

    @abstractmethod
    def linear(self, means: Floats) -> tuple[Floats, float]:
        """The robust operator's cost under any model, as slope · row + offset."""

    def forms(self, means: Floats) -> Floats:
        """(n, width + 1): `linear` for each of n mean rows, with the offset last."""
        return np.array([np.append(*self.linear(row)) for row in means])

    def score(self, chosen_on: Floats, scored_on: Floats) -> Floats:
        """The cost, under some mean rows, of the operators that are robust under others.

        It is the slope of the risk from the ones toward the others.
        """
        mass, step = np.ones(chosen_on.shape[:-1]), 1e-7
        moved = self.risk(chosen_on + step * scored_on, mass + step)
        return (moved - self.risk(chosen_on, mass)) / step

    def best(self, rows: Floats) -> Floats:
        """The least cost that each model would allow if it were known to be true."""
        return self.risk(rows, np.ones(len(rows)))

    def operators(self, means: Floats) -> dict[str, float]:
        """The expected cost of each operator worth listing."""
        robust = self.robust(means, 0.0)
        return {robust.operator: robust.expected_cost}

    def smooth_risk(self, means: Floats, temperature: Floats) -> Floats:
        """A strictly concave stand-in for the risk, which any relevant outcome lowers."""
        return self.risk(means, np.ones(means.shape[:-1]))


class Guided(Decision):
    """A decision of so many small choices that single outcomes often change none of them.

    Greedy design then follows its `smooth_risk` before any search, or `always` if that is set.
    """

    always = False


def soft_least(costs: Floats, temperature: Floats) -> Floats:
    """−T log Σ exp(−cost / T) along the last axis."""
    low = costs.min(axis=-1)
    total = np.exp((low[..., None] - costs) / temperature[..., None]).sum(axis=-1)
    return low - temperature * np.log(total)


class LeastCost(Decision):
    """A row holds the cost of each named operator."""

    def __init__(self, operators: Sequence[str]) -> None:
        self.names = tuple(operators)
        self.width = len(self.names)

    def risk(self, sums: Floats, mass: Floats) -> Floats:
        return sums.min(axis=-1)

    def index(self, means: Floats, tie: float) -> int:
        return int(np.argmax(means <= means.min() + tie))

    def robust(self, means: Floats, tie: float) -> Robust:
        index = self.index(means, tie)
        return Robust(self.names[index], float(means[index]))

    def linear(self, means: Floats) -> tuple[Floats, float]:
        return (np.arange(self.width) == means.argmin()).astype(float), 0.0

    def forms(self, means: Floats) -> Floats:
        return (np.arange(self.width + 1) == means.argmin(axis=1)[:, None]).astype(float)

    def score(self, chosen_on: Floats, scored_on: Floats) -> Floats:
        return np.take_along_axis(scored_on, chosen_on.argmin(axis=-1)[..., None], -1)[..., 0]

    def operators(self, means: Floats) -> dict[str, float]:
        return dict(zip(self.names, means.tolist(), strict=True))

    def smooth_risk(self, means: Floats, temperature: Floats) -> Floats:
        return soft_least(means, temperature)


class Constrained(Decision):
    """A row holds each operator's cost, and then 1 for each operator that breaks a constraint.

    An operator is on offer only while no model that is still possible forbids it.
    """

    def __init__(self, operators: Sequence[str]) -> None:
        self._free = LeastCost(operators)
        self.names, self.width = self._free.names, 2 * self._free.width

    def costs(self, sums: Floats) -> Floats:
        costs, broken = np.split(sums, 2, axis=-1)
        return np.where(broken > 0, np.inf, costs)

    def risk(self, sums: Floats, mass: Floats) -> Floats:
        risk = self.costs(sums).min(axis=-1)
        if np.isinf(risk).any():
            raise InputError(
                "no operator meets the constraints under every model. Loosen them, or give each "
                "a `penalty` to make it a cost."
            )
        return risk

    def robust(self, means: Floats, tie: float) -> Robust:
        return self._free.robust(self.costs(means), tie)

    def linear(self, means: Floats) -> tuple[Floats, float]:
        return np.pad(self._free.linear(self.costs(means))[0], (0, len(self.names))), 0.0

    def score(self, chosen_on: Floats, scored_on: Floats) -> Floats:
        return self._free.score(self.costs(chosen_on), scored_on)

    def operators(self, means: Floats) -> dict[str, float]:
        costs = self._free.operators(self.costs(means))
        return {name: cost for name, cost in costs.items() if cost < np.inf}

    def smooth_risk(self, means: Floats, temperature: Floats) -> Floats:
        return soft_least(self.costs(means), temperature)


class SquaredError(Decision):
    """Report quantities x under squared error: the risk is the sum of their variances.

    A row holds each x, and then Σ x². Where each has a weight w of its own under each model, it
    holds each w, each w x, and Σ w x². They are measured from `centre`, so that a large offset
    cannot swamp the variance. An operator's name gives the first `shown` of them.
    """

    def __init__(
        self,
        names: Sequence[str],
        centre: Floats | float = 0.0,
        weighted: bool = False,
        shown: int | None = None,
    ) -> None:
        self.quantities, self.centre, self.weighted = tuple(names), centre, weighted
        self._shown = shown or len(names)
        self._first = len(names) if weighted else 0
        self.width = self._first + len(names) + 1

    def rows(self, values: Floats, weights: Floats | None = None) -> Floats:
        """(models, width), from (quantities, models) each."""
        if np.any(self.centre):
            values = (values.T - self.centre).T
        rows = np.empty((self.width, values.shape[1]))
        if weights is not None:
            rows[: self._first] = weights
        np.multiply(values, 1.0 if weights is None else weights, out=rows[self._first : -1])
        np.einsum("qm,qm->m", rows[self._first : -1], values, out=rows[-1])
        return rows.T

    def _reports(self, sums: Floats, mass: Floats) -> Floats:
        weights = sums[..., : self._first] if self.weighted else mass[..., None]
        return ratio(sums[..., self._first : -1], weights)

    def risk(self, sums: Floats, mass: Floats) -> Floats:
        return sums[..., -1] - (self._reports(sums, mass) * sums[..., self._first : -1]).sum(-1)

    def score(self, chosen_on: Floats, scored_on: Floats) -> Floats:
        reports = self._reports(chosen_on, np.ones(chosen_on.shape[:-1]))
        weights = scored_on[..., : self._first] if self.weighted else 1.0
        misses = reports * (reports * weights - 2 * scored_on[..., self._first : -1])
        return scored_on[..., -1] + misses.sum(axis=-1)

    def best(self, rows: Floats) -> Floats:
        return np.zeros(len(rows))

    def robust(self, means: Floats, tie: float) -> Robust:
        reports = self._reports(means, np.array(1.0)) + self.centre
        texts = [f"{name} = {x:.6g}" for name, x in zip(self.quantities, reports, strict=True)]
        if len(texts) > self._shown:
            texts[self._shown :] = ["…"]
        risk = max(0.0, float(self.risk(means, np.array(1.0))))
        return Robust(f"estimate {', '.join(texts)}", risk)

    def linear(self, means: Floats) -> tuple[Floats, float]:
        reports = self._reports(means, np.array(1.0))
        if self.weighted:
            return np.concatenate([reports**2, -2 * reports, [1.0]]), 0.0
        return np.append(-2 * reports, 1.0), float(reports @ reports)
