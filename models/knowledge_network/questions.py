"""All that a study asks of each model: its queries, its operators' costs and its cohorts."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from mocu.arrays import Floats, ratio
from mocu.errors import InputError, located, require_distinct
from mocu.experiments.experiment import Measurable, Offer, event_names, trial_of
from mocu.experiments.measurements import Categorical
from mocu.experiments.schema import Measured
from mocu.inputs.user_code import Code
from mocu.models.knowledge_network import schema
from mocu.models.knowledge_network.circuit import Circuit, Results
from mocu.models.knowledge_network.events import ALWAYS, Clamps, Event, Reader, Union, both, clamped
from mocu.workload import Block

MAX_OUTCOMES = 256


class Ask(NamedTuple):
    """Σ weight × a step of the circuit, over the step that gives the chance of the condition."""

    terms: tuple[tuple[float, int], ...]
    condition: int

    @property
    def steps(self) -> list[int]:
        return [*(step for _, step in self.terms), self.condition]

    def value(self, results: Results) -> Floats:
        parts = [
            results[step] * weight if weight != 1 else results[step] for weight, step in self.terms
        ]
        return ratio(sum(parts[1:], parts[0]), results[self.condition])


class Operator(NamedTuple):
    name: str
    cost: float
    ask: Ask


class Cohort(NamedTuple):
    """An experiment on new cases, with the chances that it needs under their keys in a block."""

    offer: Offer
    asks: dict[str, Ask]

    @property
    def steps(self) -> tuple[int, ...]:
        return tuple(step for ask in self.asks.values() for step in ask.steps)

    def columns(self, results: Results) -> dict[str, Floats]:
        columns = {key: ask.value(results).clip(0, 1) for key, ask in self.asks.items()}
        if not self.offer.sized and not np.allclose(sum(columns.values()), 1):
            raise InputError(f"in some models no case meets `given` of {self.offer.name!r}.")
        return columns


def _stacked(keys: Sequence[str], block: Block) -> Floats:
    return np.array([block.data[key] for key in keys])


class Questions:
    def __init__(self, spec: schema.KnowledgeNetwork, reader: Reader, circuit: Circuit) -> None:
        self._reader, self._circuit = reader, circuit
        self._conditions: dict[int, str] = {}
        with located("clamp"):
            self.clamp = reader.clamps(spec.clamp)
        with located("evidence"):
            self._evidence = reader.event(spec.evidence)
            self.evidence = self._condition(self._evidence, self.clamp) if self._evidence else None
            """The step that gives its chance."""
        everything = [] if spec.decides else [schema.Query(target=n) for n in reader.network.states]
        queries: list[tuple[str, Ask]] = []
        for k, query in enumerate(spec.queries or everything, 1):
            with located(f"queries[{k}]" if spec.queries else f"the chance of {query.target!r}"):
                queries += self._queries(query)
        self.operators = self._operators(spec) if spec.decides else []
        self.cohorts: list[Cohort] = []
        for cohort in spec.experiments:
            with located(f"experiment {cohort.name!r}"):
                self.cohorts.append(self._cohort(cohort, spec.functions))
        require_distinct([name for name, _ in queries], "queries")
        require_distinct([operator.name for operator in self.operators], "operators")
        self.queries: dict[str, Ask] = dict(queries)
        asks = [*self.queries.values(), *(operator.ask for operator in self.operators)]
        asks += [ask for cohort in self.cohorts for ask in cohort.asks.values()]
        self.steps = tuple({*self._conditions, *(step for ask in asks for step in ask.steps)})
        self.conditions = tuple(self._conditions)
        for step, chance in circuit.run_possible(self.conditions).items():
            if not chance[0] > 1e-290:
                raise InputError(
                    f"{self._conditions[step]} is impossible in every model, or has a chance "
                    "below 1e-290. Check it against the known tables and the clamped nodes."
                )

    def under(self, do: Clamps) -> Clamps:
        """`do` on top of the study's own clamps."""
        return {**{v: s for v, s in self.clamp.items() if clamped(do, v) is None}, **do}

    def _condition(self, given: Event, do: Clamps) -> int:
        step = self._circuit.chance(given, do)
        self._conditions.setdefault(step, f"the evidence {self._reader.text(given)!r}")
        return step

    def _ask(self, union: Union, given: Event, do: Clamps) -> Ask:
        do = self.under(do)
        terms = ((weight, self._circuit.chance(both(given, event), do)) for weight, event in union)
        return Ask(tuple(terms), self._condition(given, do))

    def _queries(self, query: schema.Query) -> Iterator[tuple[str, Ask]]:
        reader = self._reader
        given = both(self._evidence, reader.event(query.given))
        do = reader.clamps(query.do)
        condition = ", ".join(
            filter(None, [reader.text(given), f"do({reader.clamps_text(do)})" if do else ""])
        )
        target = str(query.target)
        if (
            reader.names_node(query.target)
            and reader.variable(target)[0] not in reader.network.signed
        ):
            targets = [(reader.text(event), [(1.0, event)]) for event in reader.each_state(target)]
        else:
            targets = [reader.union(query.target)]
        for text, union in targets:
            name = query.name and (query.name if len(targets) == 1 else f"{query.name}: {text}")
            yield name or f"P({text}{condition and ' | '}{condition})", self._ask(union, given, do)

    def _weighted(self, costs: Mapping[str, float]) -> Union:
        unions = ((cost, self._reader.union(event)[1]) for event, cost in costs.items())
        return [(cost * weight, event) for cost, union in unions for weight, event in union]

    def _operators(self, spec: schema.KnowledgeNetwork) -> list[Operator]:
        reader = self._reader
        with located("costs" if spec.costs else "undesirable"):
            shared = self._weighted(spec.costs)
            shared += [] if spec.undesirable is None else reader.union(spec.undesirable)[1]
        # What is seen of a case before acting cannot also be a result of acting.
        before = self._circuit.ancestors(self._evidence, self.clamp)
        operators = []
        for k, given in enumerate(spec.interventions or self._single_clamps(shared, before), 1):
            with located(f"interventions[{k}]" if spec.interventions else "interventions"):
                do = reader.clamps(self._without_verb(given.do))
                name = given.name or (f"set {reader.clamps_text(do)}" if do else "none")
                if changed := [v[0] for v in before if clamped(do, v) is not None]:
                    raise InputError(
                        f"{name!r} sets {changed[0]!r}, on which the evidence may depend. Evidence "
                        "must come before the intervention: use other nodes, or earlier steps."
                    )
                union = shared + self._weighted(given.costs) or [(0.0, {})]
                operators.append(Operator(name, given.cost, self._ask(union, self._evidence, do)))
        return operators

    def _without_verb(self, do: schema.States) -> schema.States:
        if not isinstance(do, str) or self._reader.network.find(do.partition("=")[0]):
            return do
        return "" if do.strip().casefold() == "none" else do.strip().removeprefix("set ")

    def _single_clamps(
        self, cost: Union, before: list[tuple[str, int]]
    ) -> list[schema.Intervention]:
        """Nothing, and each state of each node upstream of the cost."""
        counted = [variable for _, event in cost for variable in event]
        upstream = {node for node, _ in self._circuit.ancestors(counted, self.clamp)}
        upstream -= {node for node, _ in [*counted, *before]}
        return [schema.Intervention()] + [
            schema.Intervention(do={node: state})
            for node, states in self._reader.network.states.items()
            for k, state in enumerate(states)
            if node in upstream and self.clamp.get((node, ALWAYS)) != k
        ]

    def _cohort(self, keys: schema.Cohort, code: Code) -> Cohort:
        reader = self._reader
        asks = dict[str, Ask]()
        given = reader.event(keys.given)
        do = reader.clamps(keys.do)

        def column(ask: Ask) -> str:
            asks[key := f"cohort {len(self.cohorts)}: {len(asks)}"] = ask
            return key

        def chance(part: Measured, event: str) -> str:
            own = part if isinstance(part, schema.CohortGroup) else keys
            setting = both(given, reader.event(own.given)), {**do, **reader.clamps(own.do)}
            return column(self._ask(reader.union(event)[1], *setting))

        if keys.observe and keys.cases == 1:
            outcomes = self._outcomes(keys.observe)
            columns = [column(self._ask(union, given, do)) for union in outcomes.values()]
            return Cohort(
                Offer(keys, Categorical(tuple(outcomes), partial(_stacked, columns))), asks
            )
        names = event_names(sorted(reader.network.signed), reader.union)
        if keys.observe:
            if len(keys.observe) > 1:
                raise InputError("with several cases, `observe` is one event, which is counted.")
            names = event_names(keys.observe, reader.union)
            keys = keys.model_copy(update={"binomial": keys.observe[0], "sizes": [keys.cases]})
        return Cohort(Offer(keys, trial_of(keys, Measurable(names, code, chance, True))), asks)

    def _outcomes(self, observe: Sequence[str]) -> dict[str, Union]:
        """Of one case."""
        reader = self._reader
        outcomes: dict[str, Union]
        if len(observe) == 1 and not reader.names_node(observe[0]):
            union = reader.union(observe[0])[1]
            outcomes = {"no": [(1.0, {}), *((-w, event) for w, event in union)], "yes": union}
        else:
            each = [list(reader.each_state(node)) for node in observe]
            if prod(map(len, each)) > MAX_OUTCOMES:
                raise InputError(
                    f"these nodes have over {MAX_OUTCOMES} joint states. Observe fewer."
                )
            events = (both(*events) for events in product(*each))
            outcomes = {reader.text(e): [(1.0, e)] for e in events if all(e.values())}
            if len(observe) == 1:
                states = reader.network.states[reader.variable(observe[0])[0]]
                outcomes = dict(zip(states, outcomes.values(), strict=True))
        return outcomes
