"""The prior's draws in blocks, and the sums over them that the solvers ask shards for.

A *term* is one criterion under one of the rival models. Replies are added in the order of the
blocks, of which there are few: the optimum is often flat, and the last bit would pick the design.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar
from uuid import uuid4
from weakref import WeakKeyDictionary

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.engine.queries import ByBlock
from mocu.engine.shard import WeightedBlock
from mocu.errors import InputError, located
from mocu.inputs.priors.joint import Values
from mocu.inputs.user_code import model_text
from mocu.models.regression_design import information as algebra
from mocu.models.regression_design.information import Swaps, View, triangle, weighted_rows
from mocu.models.regression_design.response import Inputs, count_of, part_of
from mocu.models.regression_design.specification import Member
from mocu.workload import Block, Workload

MAX_BLOCKS = 32
TILE = 1 << 17
"""Doubles in an intermediate array, so that it stays in the processor's cache."""
MAX_STORED_BYTES = 3 * 10**8
PASSES = 20
T = TypeVar("T")


class Averages(Workload):
    """A block holds draws of one model and, for each: the factor of the information beside the
    design's (`base`), that of a design spread over the candidates (`reference`), and each K."""

    too_large = "Use fewer `draws`."

    def __init__(
        self, name: str, members: Sequence[Member], candidates: Sequence[Inputs], size: float
    ) -> None:
        self.name = name
        self.members = members
        self.candidates = candidates
        self._size = size
        counts = [len(member.nodes.weights) for member in members]
        width = max(len(member.response.names) for member in members)
        points = count_of(candidates[0])
        self.models = sum(counts)
        self.block_size = max(-(-self.models // MAX_BLOCKS), 32, 16 * TILE // (width * points))
        self._firsts = np.cumsum([0, *counts]).tolist()
        self._spans = [
            range(start, min(start + self.block_size, stop))
            for first, stop in zip(self._firsts, self._firsts[1:], strict=False)
            for start in range(first, stop, self.block_size)
        ]
        self.noisy = any(member.response.differenced for member in members)
        """Whether slopes come from differences of a user's function, which is slow too."""
        self._stores = self.noisy and 8 * self.models * width * points <= MAX_STORED_BYTES
        self.model_bytes = 8 * width * (width * (4 + len(members[0].targets)) + 100)
        self.model_bytes += 8 * width * points * self._stores
        self.model_seconds = PASSES * points * width * (2e-8 if self.noisy else 2e-9)

    @property
    def blocks(self) -> int:
        return len(self._spans)

    def span(self, block: int) -> range:
        return self._spans[block]

    def owner(self, start: int) -> int:
        """The member whose draws include this one."""
        return int(np.searchsorted(self._firsts, start, "right")) - 1

    def evaluate(self, block: int, source: Any) -> Block:
        span = self.span(block)
        member = self.members[k := self.owner(span.start)]
        rows = slice(span.start - self._firsts[k], span.stop - self._firsts[k])
        draws = {name: x[rows] for name, x in member.nodes.values.items()}
        response = member.response
        data = {f"draw {name}": x for name, x in draws.items()}
        with located(member.name and f"rival {member.name!r}"):
            beside = member.beside(draws) / np.sqrt(self._size)
            reference = _reference(member, draws, self.candidates[k], beside)
            data |= {"reference": reference, "base": triangle(beside, algebra.RIDGE * reference)}
            for c, target in enumerate(member.targets):
                if (columns := target.columns(response, draws)) is not None:
                    data[f"columns {c}"] = columns
            if self._stores and not response.linear:
                data["candidates"] = response.information(draws, self.candidates[k])
        nothing = np.zeros((len(span), 0))
        return Block(span.start, np.log(member.nodes.weights[rows]), nothing, nothing.sum(1), data)


def scattered(count: int, wanted: int) -> Ints:
    """Some of so many candidates, the same each time."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, wanted), replace=False))


def _reference(member: Member, draws: Values, candidates: Inputs, beside: Floats) -> Floats:
    """The factor of a nonsingular design: equal weights on some candidates, or else on all."""
    names = member.response.names
    count = count_of(candidates)
    noisy = member.response.differenced
    for chosen in (scattered(count, 8 * len(names)), np.arange(count)):
        factor = beside
        for start in range(0, len(chosen), 4096):
            inputs = part_of(candidates, chosen[start : start + 4096])
            vectors = member.response.information(draws, inputs)
            factor = triangle(factor, vectors.mT / np.sqrt(len(chosen)))
        lengths = np.abs(factor).max(axis=1, keepdims=True)
        unit = factor / np.where(lengths > 1e-140, lengths, np.inf)
        pivots = np.abs(unit.diagonal(axis1=1, axis2=2)).min(axis=1)
        if pivots.min() > (1e-3 if len(chosen) < count else 1e-7 if noisy else 1e-11):
            return factor
    worst = int(pivots.argmin())
    direction = np.abs(np.linalg.svd(unit[worst])[2][-1])
    lost = [name for name, x in zip(names, direction, strict=True) if x > 1e-3]
    cause = f"tell {', '.join(lost)} apart" if len(lost) > 1 else f"estimate {lost[0]}"
    model = "" if member.response.linear else f" for the model {model_text(draws, worst)}"
    raise InputError(
        f"the model is not identifiable: no design on this region can {cause}{model}, so the "
        "information matrix is always singular. Drop a term, give the factors more levels (an "
        "interval is { low = …, high = … }), or give a `prior_precision`."
        + (" If the curve is flat on nearly all of an interval, narrow that." if model else "")
    )


_memos: WeakKeyDictionary[WeightedBlock, dict[str, tuple[object, Any]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Points:
    """Inputs for each model, under a key by which shards may remember what they computed."""

    inputs: Sequence[Inputs]
    key: bytes = field(default_factory=lambda: uuid4().bytes)


class _Held:
    """A block, as the queries read it."""

    def __init__(self, held: WeightedBlock) -> None:
        self.workload: Averages = held.workload
        self.data = held.block.data
        self.chances = np.exp(held.block.log_prior)
        self.number = self.workload.owner(held.block.start)
        self.member = self.workload.members[self.number]
        self.draws = {name: self.data[f"draw {name}"] for name in self.member.nodes.values}
        self._memo = _memos.setdefault(held, {})

    def recall(self, slot: str, key: object, compute: Callable[[], T]) -> T:
        if self._memo.get(slot, (None,))[0] != key:
            self._memo[slot] = key, compute()
        return self._memo[slot][1]

    def vectors(self, points: Points) -> Floats:
        information = self.member.response.information
        inputs = points.inputs[self.number]
        return self.recall("vectors", points.key, lambda: information(self.draws, inputs))

    def tiles(self, doubles: int) -> Iterator[slice]:
        """Runs of draws, where each draw takes so many doubles."""
        step = max(1, TILE // doubles)
        return (slice(start, start + step) for start in range(0, len(self.chances), step))


def _rows(array: Any, rows: slice) -> Any:
    """Some draws of an array, unless it is the same for all."""
    return array if array is None or len(array) == 1 else array[rows]


@dataclass(frozen=True)
class _AtDesign(ByBlock[tuple[Floats, ...]]):
    points: Points
    weights: Floats
    criteria: Sequence[Ints]
    """Those that are wanted of each model."""
    ridge: float
    """So much more of the reference design's factor joins the design's."""

    @abstractmethod
    def sums(self, held: _Held) -> tuple[Floats, ...]: ...

    def value(self, held: WeightedBlock) -> tuple[Floats, ...]:
        block = _Held(held)
        return self.sums(block) if len(self.criteria[block.number]) else ()

    def factor(self, held: _Held) -> Floats:
        used = slice(None) if self.weights.all() else self.weights > 0
        rows = [weighted_rows(held.vectors(self.points)[..., used], self.weights[used])]
        rows += [held.data["base"]]
        if self.ridge:
            rows.append(self.ridge * held.data["reference"])
        return triangle(*rows)

    def views(self, held: _Held) -> tuple[Floats, list[View]]:
        key = self.points.key, self.weights.tobytes(), self.ridge
        white = held.recall("whitener", key, lambda: algebra.whitener(self.factor(held)))
        if len(white) < len(held.chances):
            white = np.broadcast_to(white, (len(held.chances), *white.shape[1:]))
        return white, [
            View.of(held.member.targets[c].measure, held.data.get(f"columns {c}"), white)
            for c in self.criteria[held.number]
        ]


@dataclass(frozen=True)
class CriterionMeans(_AtDesign):
    """The mean value of each criterion, at a design that may be singular."""

    leeway: float
    name = "criteria"

    def sums(self, held: _Held) -> tuple[Floats, ...]:
        factor = self.factor(held)
        targets = held.member.targets
        values = (
            algebra.exact_values(
                targets[c].measure,
                held.data.get(f"columns {c}"),
                factor,
                held.data["reference"],
                self.leeway,
            )
            for c in self.criteria[held.number]
        )
        return (np.array([(held.chances * x).sum() for x in values]),)


class Derivatives(_AtDesign):
    """For each criterion: its mean, its gradient in the weights and its curvature."""

    name = "derivatives"

    def sums(self, held: _Held) -> tuple[Floats, ...]:
        white, views = self.views(held)
        vectors = held.vectors(self.points)
        n = len(self.weights)
        gradients = np.zeros((len(views), n))
        curvatures = np.zeros((len(views), n, n))
        for rows in held.tiles(n * n):
            z = white[rows] @ _rows(vectors, rows)
            gram = algebra.gram_of(z)
            for c, view in enumerate(views):
                part = view._replace(lens=_rows(view.lens, rows))
                gradient, curvature = part.derivatives(z, gram, held.chances[rows])
                gradients[c] += gradient
                curvatures[c] += curvature
        return np.array([held.chances @ view.values for view in views]), gradients, curvatures


@dataclass(frozen=True)
class Sensitivity(_AtDesign):
    """Σ multiplier × mean sensitivity, at some inputs or else at every candidate."""

    multipliers: Sequence[Floats]
    at: Sequence[Inputs] | None
    name = "sensitivity"

    def sums(self, held: _Held) -> tuple[Floats, ...]:
        white, views = self.views(held)
        lenses = [
            np.sqrt(multiplier) * (white if view.lens is None else view.lens @ white)
            for view, multiplier in zip(views, self.multipliers[held.number], strict=True)
        ]
        lens = lenses[0] if len(lenses) == 1 else triangle(*lenses)
        inputs = (self.at or held.workload.candidates)[held.number]
        stored = None if self.at else held.data.get("candidates")
        total = np.zeros(count_of(inputs))
        width = white.shape[1]
        for start in range(0, len(total), step := max(256, TILE // 4 // width)):
            points = slice(start, start + step)
            for rows in held.tiles(width * len(total[points])):
                if stored is None:
                    draws = {name: x[rows] for name, x in held.draws.items()}
                    vectors = held.member.response.information(draws, part_of(inputs, points))
                else:
                    vectors = stored[rows, :, points]
                z = lens[rows] @ vectors
                squares = np.square(z, out=z).reshape(-1, z.shape[2])
                total[points] += held.chances[rows].repeat(z.shape[1]) @ squares
        return (total,)


@dataclass(frozen=True)
class Exchanges(_AtDesign):
    """Each criterion's mean, and its change (support + 1, points) as a run moves from a support
    point, or from nowhere, to any point. `shares` is the weight of one run at each point."""

    shares: Floats
    name = "exchanges"

    def sums(self, held: _Held) -> tuple[Floats, ...]:
        white, views = self.views(held)
        support = np.flatnonzero(self.weights)
        vectors, roots = held.vectors(self.points), np.sqrt(self.shares)
        changes = np.zeros((len(views), len(support) + 1, len(self.weights)))
        for rows in held.tiles(changes[0].size):
            entering = white[rows] @ _rows(vectors, rows) * roots
            leaving = np.concatenate([entering[..., support], 0 * entering[..., :1]], axis=2)
            swaps = Swaps.of(leaving, entering)
            for c, view in enumerate(views):
                change = view._replace(lens=_rows(view.lens, rows)).after_swaps(
                    leaving, entering, swaps
                )
                changes[c] += np.tensordot(held.chances[rows], change, 1)
        return np.array([held.chances @ view.values for view in views]), changes
