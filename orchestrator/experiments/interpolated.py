"""The likelihoods of trials, without their whole matrix.

Where a trial depends on a model through one number, the models' rows are first summed onto nodes
along that number, so it costs O(outcomes × nodes) and not O(outcomes × models). With few distinct
values the nodes are those values, and nothing is lost. Otherwise each model is shared between its
two nearest nodes. A trial of several arms keeps its chances as two factors.
"""

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from mocu.arrays import Floats, Ints, entropies, log, row_products
from mocu.experiments.likelihoods import Likelihoods, product
from mocu.experiments.measurements import Measurement
from mocu.experiments.trials import Arm, Trial
from mocu.workload import Block

MAX_NODES = 1024


@dataclass(frozen=True, eq=False)
class Knots:
    values: Floats
    shares: Any
    """Sparse (models, nodes); each row sums to 1."""

    @classmethod
    def of(cls, values: Floats) -> "Knots":
        nodes, models = np.unique(values), len(values)
        if len(nodes) > MAX_NODES:
            ranks = ndtr(np.linspace(-3.5, 3.5, MAX_NODES - 2)) * (len(nodes) - 1)
            nodes = nodes[np.unique(np.r_[0, ranks.round(), len(nodes) - 1].astype(int))]
        upper = nodes.searchsorted(values)
        lower = (upper - 1).clip(0)
        down = (nodes[upper] - values) / np.where(upper, nodes[upper] - nodes[lower], 1.0)
        parts = np.column_stack([down, 1 - down]).ravel(), np.column_stack([lower, upper]).ravel()
        starts = np.arange(0, 2 * models + 1, 2)
        return cls(nodes, sparse.csr_array((*parts, starts), shape=(models, len(nodes))))

    def sum(self, weights: Floats, rows: Floats) -> Floats:
        """(nodes, n): Σ weight × share × row, from (models,) and (models, n)."""
        shares = self.shares
        scaled = shares.data * weights.repeat(2), shares.indices, shares.indptr
        return sparse.csc_array(scaled, shape=shares.shape[::-1]) @ rows


class RowProducts:
    """Acts as `row_products([left, right])` does in products, without being formed."""

    __array_ufunc__ = None  # so that `array @ self` is left to this class

    def __init__(self, left: Floats, right: Floats) -> None:
        self.left, self.right = left, right

    def __getitem__(self, row: int) -> Floats:
        first, second = divmod(row, len(self.right))
        return self.left[first] * self.right[second]

    def __matmul__(self, columns: Floats) -> Floats:
        return np.column_stack([((self.left * x) @ self.right.T).ravel() for x in columns.T])

    def __rmatmul__(self, rows: Floats) -> Floats:
        forms = rows.reshape(len(rows), len(self.left), len(self.right))
        return np.array([np.einsum("om,om->m", self.left, form @ self.right) for form in forms])


class Chances(NamedTuple):
    """One experiment: (outcomes, nodes), or (outcomes, models) where there are no nodes."""

    chances: Floats | RowProducts
    nodes: Knots | None = None

    def at_models(self, values: Floats) -> Floats:
        return values if self.nodes is None else (self.nodes.shares @ values.T).T

    def columns(self, models: Ints | slice) -> Floats:
        if isinstance(self.chances, RowProducts):
            return row_products([self.chances.left[:, models], self.chances.right[:, models]])
        if self.nodes is None:
            return self.chances[:, models]
        return (self.nodes.shares[models] @ self.chances.T).T

    def entropies(self) -> Floats:
        if isinstance(self.chances, RowProducts):
            return entropies(self.chances.left) + entropies(self.chances.right)
        return entropies(self.chances)


def _part(measurement: Measurement, block: Block, shared: dict[Hashable, Knots]) -> Chances:
    """Arms that measure the same quantity find their nodes in `shared`."""
    if not isinstance(measurement, Trial):
        return Chances(measurement.chances(block))

    def of_arm(arm: Arm) -> Chances:
        mean, sd = arm.distribution.mean, arm.distribution.sd
        if not measurement.interpolated or (sd and sd.names):
            return Chances(arm.chances(block))
        key = type(arm.distribution), mean.identity, tuple((arm.columns or {}).items())
        if key not in shared:
            shared[key] = Knots.of(arm.distribution.checked(arm.models(block)))
        return Chances(arm.chances(block, shared[key].values), shared[key])

    parts = list(map(of_arm, measurement.arms))
    if len(parts) == 1:
        return parts[0]
    factors = [part.columns(slice(None)) for part in parts]
    half = len(factors) // 2
    return Chances(RowProducts(row_products(factors[:half]), row_products(factors[half:])))


class Interpolated(Likelihoods):
    def __init__(self, measurements: Sequence[Measurement], block: Block, first: Ints) -> None:
        shared: dict[Hashable, Knots] = {}
        self._parts = [_part(measurement, block, shared) for measurement in measurements]
        self.first = first
        self._noise: list[Floats] = []

    def log_row(self, result: int) -> Floats:
        return log(self._row(result))

    def _row(self, result: int) -> Floats:
        experiment = int(self.first.searchsorted(result, "right")) - 1
        part = self._parts[experiment]
        return part.at_models(part.chances[result - self.first[experiment]])

    def matrix(self) -> Floats:
        return self.columns(slice(None))

    def columns(self, models: Ints | slice) -> Floats:
        return np.vstack([part.columns(models) for part in self._parts])

    def of_models(self, models: Ints) -> "Interpolated":
        every = {part.nodes for part in self._parts if part.nodes}
        nodes = {each: Knots(each.values, each.shares[models]) for each in every}

        def own(part: Chances) -> Chances:
            if part.nodes:
                return Chances(part.chances, nodes[part.nodes])
            if isinstance(chances := part.chances, RowProducts):
                return Chances(RowProducts(chances.left[:, models], chances.right[:, models]))
            return Chances(chances.take(models, axis=1))

        some = copy(self)
        some._parts, some._noise = list(map(own, self._parts)), []
        return some

    def condition(self, weights: Floats, beliefs: Ints) -> tuple[Floats, Floats]:
        results, places = np.unique(beliefs, return_inverse=True)
        rows = np.array([self._row(result) for result in results])
        return product(rows, places.reshape(beliefs.shape), weights)

    def expectations(self, forms: Floats, rows: Floats) -> Floats:
        pairs = zip(self._parts, np.split(forms, self.first[1:-1]), strict=True)
        means = (part.at_models(form.T @ part.chances) for part, form in pairs)
        return np.column_stack([np.einsum("wm,mw->m", mean, rows) for mean in means])

    def _at_nodes(self, summed: Callable[[Knots | None], Floats]) -> list[Floats]:
        """For each part, but computed once for parts that share their nodes."""
        distinct = {nodes: summed(nodes) for nodes in {part.nodes for part in self._parts}}
        return [distinct[part.nodes] for part in self._parts]

    def sums(self, weights: Floats, rows: Floats, best: Floats) -> Floats:
        wide = np.column_stack([rows, best, np.ones(len(best))])
        by_belief = len(weights) <= wide.shape[1]
        few, many = (weights, wide) if by_belief else (wide.T, np.ascontiguousarray(weights.T))

        def summed(nodes: Knots | None) -> Floats:
            return np.hstack(
                [nodes.sum(own, many) if nodes else own[:, None] * many for own in few]
            )

        pairs = zip(self._parts, self._at_nodes(summed), strict=True)
        sums = np.vstack([part.chances @ at_nodes for part, at_nodes in pairs])
        return sums.reshape(len(sums), len(few), -1).transpose(
            (1, 0, 2) if by_belief else (2, 0, 1)
        )

    def chances_and_noise(self, weights: Floats) -> Floats:
        summed = self._at_nodes(lambda nodes: nodes.shares.T @ weights.T if nodes else weights.T)
        chances = [part.chances @ mass for part, mass in zip(self._parts, summed, strict=True)]
        self._noise = self._noise or [part.entropies() for part in self._parts]
        noise = [entropy @ mass for entropy, mass in zip(self._noise, summed, strict=True)]
        return np.vstack([*chances, *noise]).T
