"""A study on a knowledge network, in the engine's terms."""

from collections import Counter
from copy import copy
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from mocu.arrays import Floats, log, ratio
from mocu.campaigns.packing import study_digest
from mocu.decisions import LeastCost, SquaredError
from mocu.errors import located, require_distinct
from mocu.experiments.catalogue import Catalogue
from mocu.experiments.experiment import Experiment, History, Observation, experiments_of
from mocu.experiments.measurements import Direct
from mocu.models.knowledge_network.bif import read_bif
from mocu.models.knowledge_network.cases import Cases, Term, read_cases
from mocu.models.knowledge_network.circuit import Circuit, Results
from mocu.models.knowledge_network.classes import Classes, Sample
from mocu.models.knowledge_network.events import STEADY, Reader
from mocu.models.knowledge_network.network import Network
from mocu.models.knowledge_network.questions import Cohort, Questions
from mocu.models.knowledge_network.schema import KnowledgeNetwork
from mocu.models.knowledge_network.statements import read_ballots
from mocu.models.knowledge_network.tempering import Tempering
from mocu.models.knowledge_network.voting import list_topics
from mocu.problem import Problem
from mocu.workload import Block, ideal_block_size

USUAL_SECONDS = 4.0
SAMPLES = 2000, 50_000
"""Without `samples`, as many as take the usual time, within these bounds."""
TEMPERED_BLOCKS = 16
TEMPERED_BLOCK = 500, 4096
PILOT = 2000


class KnowledgeProblem(Problem):
    too_large = "Lower `samples`, or ask fewer queries."

    def __init__(self, spec: KnowledgeNetwork) -> None:
        self.spec = spec
        dynamic = spec.steps is not None
        self.network = _network(spec)
        ballots = read_ballots(spec, self.network)
        topics = list_topics(ballots, dynamic, whole=spec.classes == "statements")
        self.classes = Classes(self.network, topics, dynamic)
        initial = _initial(spec, self.network) if dynamic else None
        self._circuit = Circuit(self.network, self.classes.parents, self.classes.families, initial)
        reader = Reader(self.network, STEADY if spec.steps == "steady" else spec.steps or 0)
        self.questions = questions = Questions(spec, reader, self._circuit)
        self.cases = Cases(0, {}, [])
        if spec.data is not None:
            self.cases = read_cases(spec.data, reader, self._circuit, questions.under)

        self.sampled = bool(self.classes.families)
        self._cohorts = {cohort.offer: cohort for cohort in questions.cohorts}
        models = spec.samples or SAMPLES[1]
        cohorts = experiments_of(list(self._cohorts), self._pilot, models, self.sampled)
        self.experiments = (*self._settlements(), *cohorts)
        require_distinct([experiment.name for experiment in self.experiments], "experiments")
        if spec.decides:
            self.decision = LeastCost([operator.name for operator in questions.operators])
            plain = spec.undesirable and not any(i.cost or i.costs for i in spec.interventions)
            self.cost_name = "chance of the undesirable event" if plain else "cost"
        else:
            self.decision = SquaredError(list(questions.queries), weighted=True, shown=2)
            self.cost_name = "squared error"
        self._usual: Floats | None = None
        """The mean weight of each query, by which the rows' weights are divided."""
        if self.sampled and not spec.decides and spec.average == "bayes":
            self._usual = self._usual_weights()
        self._content = study_digest(spec)
        self._prepare(())

    def _pilot(self) -> Block:
        """What cohorts measure, in some models that fit the data."""
        tempering = Tempering(self.classes, self._circuit, self.cases, self.classes.priors)
        tables = tempering.draw(np.random.default_rng(self.spec.seed), TEMPERED_BLOCK[0]).tables
        results = self._circuit.run(self.questions.steps, tables, TEMPERED_BLOCK[0])
        return Block.of(self._measured(results))

    def _measured(self, results: Results) -> dict[str, Floats]:
        columns = (cohort.columns(results) for cohort in self.questions.cohorts)
        return {key: values for own in columns for key, values in own.items()}

    def _settlements(self) -> list[Experiment]:
        """One for each claim that may or may not hold."""
        spec = self.spec
        experiments = {}
        radices = tuple(map(len, self.classes.priors))
        for k, topic in enumerate(self.classes.topics if spec.settle else ()):
            possible = self.classes.chances[k] > 0
            for ballot, holds in zip(topic.ballots, topic.holds, strict=True):
                if (
                    len(set(holds[possible])) == 2
                    and (ballot.claim, ballot.name) not in experiments
                ):
                    channel = np.where([holds, ~holds], 1 - spec.test_error, spec.test_error)
                    test = Direct(("holds", "fails"), channel, k, radices)
                    experiments[ballot.claim, ballot.name] = Experiment.of(
                        f"settle: {ballot.name}", test, spec.test_price, spec.test_error > 0
                    )
        return list(experiments.values())

    def _prepare(self, history: History) -> None:
        """Plan to draw models from the posterior given the data and `history`."""
        self.drawn_for = history
        self._weights = list(self.classes.priors)
        terms = []
        for observation, times in Counter(history).items():
            experiment = self.experiments[observation.experiment]
            if isinstance(test := experiment.measurement, Direct):
                assert isinstance(observation.outcome, int)
                weights = self._weights[test.axis] * test.channel[observation.outcome] ** times
                self._weights[test.axis] = ratio(weights, weights.max())
            elif experiment.offer:
                cohort = self._cohorts[experiment.offer]
                logs = partial(_log_likelihood, self.catalogue, cohort, observation, times)
                terms.append(Term(cohort.steps, logs))
        cases = self.cases._replace(terms=self.cases.terms + terms)
        self._tempering = Tempering(self.classes, self._circuit, cases, self._weights)
        self.correlated = bool(self._tempering.parts)

        questions = self.questions
        families = self.classes.families.values()
        kept = self.decision.width + 2 * len(questions.queries) + 4
        kept += sum(len(cohort.asks) for cohort in questions.cohorts)
        self.model_bytes = 8 * kept + 2 * len(self.classes.topics)
        self.model_seconds = self._circuit.seconds(questions.steps) + self._tempering.seconds
        self.model_seconds += sum(family.seconds for family in families) + 1e-8 * kept
        # The engine forms each result's likelihood, and bins of large counts are slow.
        planning = sum(
            len(e.outcomes) * (4e-7 if len(e.outcomes) > 200 else 3e-8) for e in self.experiments
        )
        usual = np.clip(USUAL_SECONDS / (self.model_seconds + planning), *SAMPLES)
        self.models = (self.spec.samples or int(round(usual, -3))) if self.sampled else 1
        passing = self.model_bytes + 8 * (sum(f.size for f in families) + len(questions.steps))
        self.block_size = min(1 << 15, ideal_block_size(self.models, passing, self.model_seconds))
        if self.correlated:
            self.block_size = int(np.clip(-(-self.models // TEMPERED_BLOCKS), *TEMPERED_BLOCK))
            self.models = self.block_size * max(TEMPERED_BLOCKS, self.blocks)

    def fingerprint(self) -> str | None:
        """Cheap models are drawn again sooner than they are read."""
        if self.model_seconds <= 3e-6 or self._content is None:
            return None
        return repr((self._content, self.drawn_for))

    def draw(self, block: int) -> Sample:
        return self._tempering.draw(
            np.random.default_rng([self.spec.seed, block]), len(self.span(block))
        )

    def _query_weights(self, results: Results, models: int) -> Floats:
        """(queries, models): what a query's own evidence adds to that of the study."""
        questions = self.questions
        weights = np.array([results[ask.condition] for ask in questions.queries.values()])
        weights = weights.reshape(-1, models)
        if self.spec.average != "bayes":
            return (weights > 0).astype(float)
        return (
            weights if questions.evidence is None else ratio(weights, results[questions.evidence])
        )

    def _usual_weights(self) -> Floats:
        """From a pilot draw. They only set how much each query counts towards MOCU."""
        conditions = self.questions.conditions
        if not self._circuit.uses(conditions):
            pilot = self._circuit.run_possible(conditions)
            models = 1
        else:
            models = int(np.clip(0.2 / self._circuit.seconds(conditions), 16, PILOT))
            tables = self.classes.draw(np.random.default_rng(0), models).tables
            pilot = self._circuit.run(conditions, tables, models)
        evidence = self.questions.evidence
        weights = None if evidence is None else pilot[evidence] + 1e-300
        usual = np.average(self._query_weights(pilot, models), axis=1, weights=weights)
        return np.where(usual > 0, usual, 1.0)[:, None]

    def evaluate(self, block: int, source: None) -> Block:
        span = self.span(block)
        questions = self.questions
        models = len(span)
        (chosen, tables) = self.draw(block)
        results = self._circuit.run(questions.steps, tables, models)
        answers = np.array([ask.value(results) for ask in questions.queries.values()])
        levels = np.array([chosen[k] for k in range(len(chosen))], np.int16)
        data: dict[str, Any] = {
            "levels": levels.reshape(-1, models).T,
            "answers": answers.reshape(-1, models).clip(0, 1),
            "weights": self._query_weights(results, models),
        }
        data |= self._measured(results)
        if isinstance(self.decision, SquaredError):
            if self._usual is not None:
                data["weights"] /= self._usual
            rows = self.decision.rows(data["answers"], data["weights"])
            best = np.zeros(models)
        else:
            rows = np.column_stack([o.ask.value(results) + o.cost for o in questions.operators])
            best = rows.min(axis=1)
        log_prior = np.zeros(models)
        if questions.evidence is not None:
            chance = results[questions.evidence]
            log_prior = log(chance if self.spec.average == "bayes" else np.sign(chance))
        return Block(span.start, log_prior, rows, best, data)

    def renew(self, history: History) -> "KnowledgeProblem | None":
        renewed = copy(self)
        renewed._prepare(tuple(sorted(history, key=repr)))
        return renewed if renewed._possible() else None

    def _possible(self) -> bool:
        """Whether any model could give the history that models are drawn for."""
        terms = self._tempering.terms
        results = self._circuit.run_possible(tuple(step for term in terms for step in term.steps))
        return self.classes.allow(self._weights) and all(
            term.log_likelihood(results)[0] > -np.inf for term in terms
        )

    def parameters(self, block: Block) -> dict[str, Any]:
        """Each entry of each uncertain table. They are drawn again, as blocks do not keep them."""
        named = {}
        states = self.network.states
        for node, table in self.draw(block.start // self.block_size).tables.items():
            parents = self.classes.parents[node]
            for row, given in zip(table, product(*(states[p] for p in parents)), strict=True):
                condition = ", ".join(map("{}={}".format, parents, given))
                named[f"P({node}={states[node][1]}{condition and ' | '}{condition})"] = row
        return named


def _log_likelihood(
    catalogue: Catalogue, cohort: Cohort, observation: Observation, times: int, results: Results
) -> Floats:
    return times * catalogue.log_likelihood(Block.of(cohort.columns(results)), observation)


def _network(spec: KnowledgeNetwork) -> Network:
    network = read_bif(spec.network) if spec.network else Network()
    with located("present"):
        network.orient(spec.present)
    with located("nodes"):
        for name in spec.nodes:
            network.add(name)
    with located("tables"):
        nodes = list(map(network.add, spec.tables))
        require_distinct(nodes, "tables")
    for node, table in zip(nodes, spec.tables.values(), strict=True):
        with located(f"tables.{node}"):
            parents = map(network.node if spec.network else network.add, table.parents)
            network.know(node, tuple(parents), table.chances)
    return network


def _initial(spec: KnowledgeNetwork, network: Network) -> dict[str, Floats]:
    """Each node's distribution at step 0: even, unless the study gives a state or a chance."""
    chances = {
        node: np.full(len(states), 1 / len(states)) for node, states in network.states.items()
    }
    for name, given in spec.initial.items():
        with located(f"initial.{name}"):
            node = network.node(name)
            if isinstance(given, str):
                chances[node] = np.eye(len(chances[node]))[network.state(node, given)]
            else:
                chances[network.require_signed(node)] = np.array([1 - given, given], float)
    return chances
