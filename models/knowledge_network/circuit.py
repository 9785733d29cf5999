"""Exact inference for many models at once.

Variable elimination is planned once, as steps on arrays whose last axis is the models. Equal steps
are shared between questions, and steps on known tables alone are run once. A table repeats along
the axis of a parent that its class lacks, so one plan serves every class.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial, reduce
from math import prod
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from mocu.arrays import Floats
from mocu.errors import InputError
from mocu.models.knowledge_network import steady
from mocu.models.knowledge_network.elimination import Scope, elimination_order
from mocu.models.knowledge_network.events import ALWAYS, STEADY, Clamps, Event, Variable, clamped
from mocu.models.knowledge_network.network import Network, reach

CHUNK = 1 << 17
"""Doubles in the largest array of one pass."""

Results = Mapping[int, Floats]
"""For each step that was asked for, a number for each model."""


class Step(NamedTuple):
    function: Callable[..., Floats]
    inputs: tuple[int, ...]
    size: int
    """Doubles that it needs for one model."""
    seconds: float
    uses: int
    """A bit for each uncertain table that it depends on."""
    node: str | None = None
    """The uncertain table that is its input."""


class Factor(NamedTuple):
    step: int
    variables: tuple[Variable, ...]


class Schedule(NamedTuple):
    known: dict[int, Floats]
    todo: list[tuple[int, list[int]]]
    """Each step, and the arrays that are not needed after it."""
    chunk: int


def _both_states(radices: tuple[int, ...], present: Floats) -> Floats:
    table = np.empty((2, *present.shape))
    table[1] = present
    np.subtract(1, present, out=table[0])
    return table.reshape(2, *radices, -1)


def _contract(axes: tuple[tuple[int, ...], ...], shape: tuple[int, ...], *arrays: Floats) -> Floats:
    operands: list[Any] = [x for pair in zip(arrays, axes, strict=False) for x in pair]
    models = max(array.shape[-1] for array in arrays)
    return np.einsum(*operands, axes[-1], out=np.empty((*shape, models)))


class Circuit:
    def __init__(
        self,
        network: Network,
        parents: Mapping[str, tuple[str, ...]],
        uncertain: Iterable[str],
        initial: Mapping[str, Floats] | None,
    ) -> None:
        """`initial` holds each node's distribution at time 0, if the network is dynamic."""
        self._network, self._parents, self._initial = network, parents, initial
        self._bits = {node: 1 << k for k, node in enumerate(uncertain)}
        self._radix = {node: len(states) for node, states in network.states.items()}
        self._steps: list[Step] = []
        self._numbers: dict[Hashable, int] = {}
        self._orders: dict[tuple[Scope, ...], list[Variable]] = {}
        self._schedules: dict[tuple[int, ...], Schedule] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_schedules": {}, "_orders": {}}

    def parents(self, variable: Variable) -> list[Variable]:
        node, time = variable
        if self._initial is not None and time == 0:
            return []
        return [(parent, time - (time > 0)) for parent in self._parents[node]]

    def ancestors(self, variables: Iterable[Variable], do: Clamps) -> list[Variable]:
        """The variables and all that bears on them, as far as the clamped ones."""
        return reach(variables, lambda v: self.parents(v) if clamped(do, v) is None else [])

    def is_uncertain(self, variable: Variable) -> bool:
        return variable[0] in self._bits and (self._initial is None or variable[1] != 0)

    def known(self, variable: Variable) -> Floats:
        """The table of a variable that is not uncertain."""
        if self._initial is not None and variable[1] == 0:
            return self._initial[variable[0]]
        return self._network.known[variable[0]].chances

    def chance(self, event: Event, do: Clamps) -> int:
        """The step that gives p(event | do)."""
        variables = self.ancestors(event, do)
        held = {v: state for v in variables if (state := clamped(do, v)) is not None}
        if not all(event.values()) or any(held[v] not in event[v] for v in held if v in event):
            return self._constant(np.array(0.0))
        free = [variable for variable in variables if variable not in held]
        seen = {**event, **{variable: (state,) for variable, state in held.items()}}
        if not any(time == STEADY for _, time in free):
            return self.total(free, seen)
        if any(time != STEADY for _, time in free) or any(time != ALWAYS for _, time in do):
            raise InputError("the steady state cannot be combined with events at numbered steps.")
        return self._sum([self._steady(sorted(free), seen)], seen)

    def total(self, variables: Iterable[Variable], seen: Event) -> int:
        """The step that sums the product of these variables' tables over what is not seen."""
        return self._sum([self._table(variable) for variable in sorted(variables)], seen)

    def uses(self, steps: Iterable[int]) -> list[str]:
        """The uncertain tables that the steps depend on."""
        bits = reduce(int.__or__, (self._steps[step].uses for step in steps), 0)
        return [node for node, bit in self._bits.items() if bits & bit]

    def seconds(self, outputs: Iterable[int]) -> float:
        """Rough time for one model."""
        return sum(self._steps[k].seconds for k in self._needed(outputs) if self._steps[k].uses)

    def run(self, outputs: tuple[int, ...], tables: Mapping[str, Floats], models: int) -> Results:
        """`tables` holds (entries, models) for each uncertain node that is used."""
        if outputs not in self._schedules:
            self._schedules[outputs] = self._schedule(outputs)
        known, todo, chunk = self._schedules[outputs]
        results = np.empty((len(outputs), models))
        for first in range(0, models, chunk):
            arrays = dict(known)
            some = slice(first, first + chunk)
            self._follow(todo, arrays, tables, some)
            for row, output in zip(results, outputs, strict=True):
                row[some] = arrays[output]
        return dict(zip(outputs, results, strict=True))

    def run_possible(self, outputs: tuple[int, ...]) -> Results:
        """For one model that allows whatever any model allows."""
        sizes = {node: prod(self._shape(self._parents[node])) for node in self._bits}
        return self.run(outputs, {node: np.full((size, 1), 0.5) for node, size in sizes.items()}, 1)

    def _follow(
        self,
        todo: list[tuple[int, list[int]]],
        arrays: dict[int, Floats],
        tables: Mapping[str, Floats],
        some: slice = slice(None),
    ) -> None:
        for number, spent in todo:
            step = self._steps[number]
            inputs = [tables[step.node][:, some]] if step.node else [arrays[k] for k in step.inputs]
            arrays[number] = step.function(*inputs)
            for k in spent:
                del arrays[k]

    def _needed(self, outputs: Iterable[int]) -> list[int]:
        return sorted(reach(outputs, lambda number: self._steps[number].inputs))

    def _schedule(self, outputs: tuple[int, ...]) -> Schedule:
        needed = self._needed(outputs)
        needed.sort(key=lambda number: bool(self._steps[number].uses))
        last = {k: number for number in needed for k in self._steps[number].inputs}
        todo: dict[int, list[int]] = {number: [] for number in needed}
        for k in last.keys() - set(outputs):
            todo[last[k]].append(k)
        known: dict[int, Floats] = {}
        self._follow([item for item in todo.items() if not self._steps[item[0]].uses], known, {})
        varying = [item for item in todo.items() if self._steps[item[0]].uses]
        held = peak = 1
        for number, spent in varying:
            held += self._steps[number].size
            peak = max(peak, held)
            held -= sum(self._steps[k].size for k in spent if self._steps[k].uses)
        largest = max((self._steps[number].size for number, _ in varying), default=1)
        # Loops over fewer than 64 models are slow, whatever the cache holds.
        return Schedule(known, varying, max(1, min(max(64, CHUNK // largest), 256 * CHUNK // peak)))

    def _shape(self, nodes: Iterable[str]) -> tuple[int, ...]:
        return tuple(self._radix[node] for node in nodes)

    def _add(
        self,
        key: Hashable,
        function: Callable[..., Floats],
        inputs: tuple[int, ...] = (),
        size: int = 0,
        seconds: float = 0.0,
        node: str | None = None,
    ) -> int:
        if (key, inputs) not in self._numbers:
            uses = reduce(
                int.__or__, (self._steps[k].uses for k in inputs), self._bits.get(node or "", 0)
            )
            self._numbers[key, inputs] = len(self._steps)
            self._steps.append(Step(function, inputs, size, seconds, uses, node))
        return self._numbers[key, inputs]

    def _constant(self, values: Floats, key: Hashable = None) -> int:
        key = key or (values.shape, values.tobytes())
        return self._add(key, partial(np.asarray, values[..., None], float))

    def _table(self, variable: Variable) -> Factor:
        node = variable[0]
        parents = self.parents(variable)
        if self.is_uncertain(variable):
            radices = self._shape(self._parents[node])
            size = 2 * prod(radices)
            step = self._add(node, partial(_both_states, radices), (), size, size * 1e-9, node)
        else:
            step = self._constant(self.known(variable), node if parents else None)
        return Factor(step, (variable, *parents))

    def _fix(self, factor: Factor, states: Sequence[int | None]) -> Factor:
        """Take one state along each axis for which there is one."""
        if all(state is None for state in states):
            return factor
        index = itemgetter(tuple(slice(None) if state is None else state for state in states))
        left = tuple(v for v, state in zip(factor.variables, states, strict=True) if state is None)
        return Factor(self._add(("fix", *states), index, (factor.step,)), left)

    def _steady(self, variables: list[Variable], seen: Event) -> Factor:
        assert self._initial is not None
        nodes = [node for node, _ in variables]
        radices = self._shape(nodes)
        if (states := prod(radices)) > steady.MAX_STATES:
            raise InputError(
                f"the steady state of {len(nodes)} nodes is too wide for exact inference: it has "
                f"over {steady.MAX_STATES:,} states. Clamp nodes, or give `steps` a number."
            )
        tables = [
            self._fix(table, [None if v in variables else seen[v][0] for v in table.variables])
            for table in map(self._table, variables)
        ]
        scopes = tuple(tuple(map(variables.index, table.variables[1:])) for table in tables)
        initial = reduce(np.multiply.outer, (self._initial[node] for node in nodes)).ravel()
        known = (self._network.known.get(node) for node in nodes)
        mixes = all(table.chances.all() for table in known if table)
        solve = partial(
            steady.long_run, radices, scopes, initial, steady.MIXING if mixes else steady.TRAPPING
        )
        inputs = tuple(t.step for t in tables)
        seconds = 1e-6 + states**2 * (1e-8 + 3e-11 * states)
        return Factor(
            self._add(("steady", *nodes), solve, inputs, 4 * states**2, seconds), tuple(variables)
        )

    def _multiply(self, factors: Sequence[Factor], without: Variable | None = None) -> Factor:
        variables = list(dict.fromkeys(v for factor in factors for v in factor.variables))
        left = tuple(variable for variable in variables if variable != without)
        scopes = *(factor.variables for factor in factors), left
        axes = tuple((*map(variables.index, scope), len(variables)) for scope in scopes)
        shape = self._shape(node for node, _ in left)
        work = prod(self._shape(n for n, _ in variables))
        inputs = tuple(factor.step for factor in factors)
        return Factor(
            self._add(axes, partial(_contract, axes, shape), inputs, prod(shape), 1e-9 * work), left
        )

    def _join(self, factors: list[Factor], without: Variable | None = None) -> Factor:
        """Multiply in pairs, known factors and small ones first."""
        factors.sort(key=lambda f: (bool(self._steps[f.step].uses), len(f.variables), f.step))
        if len(factors) == 1:
            return self._multiply(factors, without) if without else factors[0]
        return self._multiply(
            [reduce(lambda *pair: self._multiply(pair), factors[:-1]), factors[-1]], without
        )

    def _sum(self, tables: list[Factor], seen: Event) -> int:
        single = {variable: states[0] for variable, states in seen.items() if len(states) == 1}
        factors = [self._fix(table, list(map(single.get, table.variables))) for table in tables]
        for variable in (variable for variable in seen if variable not in single):
            allowed = np.isin(np.arange(self._radix[variable[0]]), seen[variable])
            factors.append(Factor(self._constant(allowed.astype(float)), (variable,)))
        scopes = tuple((f.variables, bool(self._steps[f.step].uses)) for f in factors)
        if scopes not in self._orders:
            self._orders[scopes] = elimination_order(scopes, self._radix)
        order = self._orders[scopes]
        place = {variable: k for k, variable in enumerate(order)}
        buckets: list[list[Factor]] = [[] for _ in range(len(order) + 1)]

        def put(factor: Factor) -> None:
            buckets[min(map(place.__getitem__, factor.variables), default=-1)].append(factor)

        for factor in factors:
            put(factor)
        for variable, bucket in zip(order, buckets, strict=False):
            put(self._join(bucket, variable))
        return self._join(buckets[-1]).step if buckets[-1] else self._constant(np.array(1.0))
