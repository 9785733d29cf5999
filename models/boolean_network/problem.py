"""A study on a Boolean network, in the engine's terms."""

import threading
from collections.abc import Collection, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any

import numpy as np

from mocu.arrays import Floats, Ints, log, ratio
from mocu.campaigns.packing import study_digest
from mocu.decisions import Constrained, LeastCost
from mocu.engine.backend import cores
from mocu.errors import located, require_distinct
from mocu.experiments.experiment import (
    Experiment,
    History,
    Measurable,
    Offer,
    event_names,
    experiments_of,
    trial_of,
)
from mocu.experiments.measurements import Direct, product_levels
from mocu.experiments.schema import Measured
from mocu.experiments.trials import ERROR_OF, NOISE_OF, Trial
from mocu.inputs.files import digest
from mocu.memory import require_memory
from mocu.models.boolean_network import effort
from mocu.models.boolean_network.family import Family
from mocu.models.boolean_network.interventions import (
    Operator,
    list_operators,
    name_of,
    parse_operator,
)
from mocu.models.boolean_network.markers import PooledShares
from mocu.models.boolean_network.network import Network
from mocu.models.boolean_network.readers import read_network
from mocu.models.boolean_network.schema import BooleanNetwork, Marker, MarkerGroup
from mocu.models.boolean_network.states import Function, Means, Noise
from mocu.problem import Problem
from mocu.sampling.noise import debiased_best
from mocu.sampling.weights import effective_size, from_logs
from mocu.workload import Block, ideal_block_size, product_block_size

PILOT = (8, 256)
PILOT_SECONDS = 0.5
TYPICAL_MODELS = 128
"""Simulated markers are compared with those of so many models."""
MAX_TRIES = 32
"""Networks whose markers are found, on average, for each that is kept after markers' results."""

_lock = threading.RLock()


@dataclass(frozen=True)
class Measure:
    """A function of the state, needed under some operators."""

    function: Function
    operators: Sequence[Operator]
    genes: Sequence[str]


class NetworkProblem(Problem):
    too_large = "Use fewer uncertain edges or operators, or sample the class (`samples = 4096`)."

    def __init__(self, spec: BooleanNetwork) -> None:
        given: Any = spec.network
        self.spec = spec
        self.family = Family(
            given if isinstance(given, Network) else read_network(given), spec.uncertain
        )
        self.operators = list_operators(
            self.family.network, spec.interventions, spec.allow, spec.deny
        )
        self.axes = tuple(parameter.axis for parameter in self.family.parameters)
        self._radices = tuple(len(axis.levels) for axis in self.axes)
        self._measures = self._list_measures()
        self._first_marker = len(self._measures)
        offers = list(map(self._offer, spec.experiments))
        self._hard = any(constraint.penalty is None for constraint in spec.constraints)
        self.decision = (Constrained if self._hard else LeastCost)(
            list(map(name_of, self.operators))
        )
        plain = spec.undesirable is not None and all(c.penalty is None for c in spec.constraints)
        self.cost_name = "undesirable mass" if plain else "cost"

        solves = [(measure.genes, len(measure.operators)) for measure in self._measures]
        self.effort = effort.choose(spec, self.family.network, prod(self._radices), solves)
        self.sampled = self.effort.samples is not None
        self.simulated = self.effort.simulated
        self.model_seconds = self.effort.model_seconds
        self.models = self.effort.samples or prod(self._radices)
        self.model_bytes = 8 * (self.decision.width + 4)
        if self.simulated:
            self.model_bytes += 144 * (
                len(self.operators) + len(self._measures) - self._first_marker
            )
        # While a block is evaluated, each operator also holds a rule number for each gene.
        passing = 2 * len(self.operators) * len(self._measures[0].genes)
        ideal = ideal_block_size(self.models, max(self.model_bytes, passing), self.model_seconds)
        self.block_size = ideal if self.sampled else product_block_size(self._radices, ideal)
        if (genes := max(len(genes) for genes, _ in solves)) > 20 and not self.effort.simulated:
            from mocu.models.boolean_network.exact import working_bytes

            size = working_bytes(genes) * min(cores(), self.blocks)
            require_memory(
                size, f"solving networks of {genes} genes", 'Set `method = "simulation"`.'
            )
        self._chances = [parameter.prior for parameter in self.family.parameters]
        """Of each axis's levels, given the results that the models are drawn for."""
        self._counted: History = ()
        """The markers' results among those."""
        self._ceiling = 0.0
        """A model whose log likelihood of them reaches this is always kept."""
        self._solvers: dict[int, Any] = {}
        self._pooled: dict[int, PooledShares] = {}
        self.notice = self.effort.reason and f"Estimating by {self.method}: {self.effort.reason}."
        markers = experiments_of(offers, self._pilot, self.models, self.sampled)
        self.experiments = (*self._direct_tests(), *markers)
        require_distinct([experiment.name for experiment in self.experiments], "experiments")

    @property
    def method(self) -> str:
        """How the answer is estimated; empty if it is exact."""
        ways = ["simulation"] if self.simulated else []
        return " of ".join([*ways, f"{self.models:,} sampled models"] if self.sampled else ways)

    def _measure(self, sets: dict[str, float], operators: Sequence[Operator]) -> Measure:
        network = self.family.network
        function = tuple((weight, network.proposition(text)) for text, weight in sets.items())
        genes = self.family.influencing(states for _, states in function)
        return Measure(function, operators, genes)

    def _list_measures(self) -> list[Measure]:
        """The cost, then each constraint. Markers follow as experiments ask for them."""
        spec = self.spec
        with located("costs" if spec.costs else "undesirable"):
            measures = [self._measure(spec.costs or {str(spec.undesirable): 1.0}, self.operators)]
        for k, constraint in enumerate(spec.constraints, 1):
            with located(f"constraints[{k}]"):
                measures.append(self._measure({constraint.states: 1.0}, self.operators))
        return measures

    def _offer(self, keys: Marker) -> Offer:
        network = self.family.network

        def column(part: Measured, condition: str) -> str:
            actions = [*keys.perturb, *(part.perturb if isinstance(part, MarkerGroup) else ())]
            measure = self._measure({condition: 1.0}, [parse_operator(network, actions)])
            if measure not in self._measures[self._first_marker :]:
                self._measures.append(measure)
            return f"marker {self._measures.index(measure, self._first_marker)}"

        with located(f"experiment {keys.name!r}"):
            names = event_names(network.genes, network.proposition)
            if keys.marker is not None:
                network.proposition(keys.marker)
                names = event_names([keys.marker], network.proposition)
                keys = keys.model_copy(update={"binomial": keys.marker, "sizes": [keys.cells]})
            return Offer(keys, trial_of(keys, Measurable(names, self.spec.functions, column, True)))

    def _direct_tests(self) -> Iterator[Experiment]:
        spec = self.spec
        for k, (doubt, axis) in enumerate(zip(spec.uncertain, self.axes, strict=True)):
            error = spec.test_error if doubt.test_error is None else doubt.test_error
            price = spec.test_price if doubt.price is None else doubt.price
            levels = len(axis.levels)
            channel = np.where(np.eye(levels, dtype=bool), 1 - error, error / (levels - 1))
            if doubt.testable:
                test = Direct(axis.levels, channel, k, self._radices)
                yield Experiment.of(axis.name, test, price, repeatable=error > 0)

    def _pilot(self) -> Block:
        count = int(np.clip(PILOT_SECONDS / self.model_seconds, *PILOT))
        levels = self._draw(count, np.random.default_rng(self.spec.seed))
        return Block.of(self._markers(levels, pooled=False))

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_solvers": {}, "_pooled": {}}

    def fingerprint(self) -> str | None:
        if self._counted:  # then the draws depend on the experiments, and on their functions
            content = study_digest(self.spec)
            return content and digest(content, self.drawn_for)
        settings = self.spec.model_dump(
            include={
                "perturbation",
                "flips",
                "constraints",
                "precision",
                "most_steps",
                "seed",
            }
        )
        parameters = [
            (p.gene, p.about, p.source, p.rules, p.prior.tolist()) for p in self.family.parameters
        ]
        chances = [each.tolist() for each in self._chances]
        return digest(
            self.family.network, parameters, chances, self._measures, self.effort, settings
        )

    def means(self, measure: int, levels: Ints) -> Means:
        """One measure in each model under each of its operators, as (models × operators)."""
        wanted = self._measures[measure]
        spec = self.spec
        with _lock:
            if measure not in self._solvers:
                noise = Noise(spec.perturbation, spec.flips, len(self.family.network.genes))
                self._solvers[measure] = solver(
                    wanted.genes, wanted.function, noise, self.effort.simulated, spec
                )
        return self._solvers[measure].means(
            *self.family.networks(wanted.genes, levels, wanted.operators)
        )

    def _draw(self, count: int, rng: np.random.Generator) -> Ints:
        """(count, axes) of levels."""
        levels = np.empty((count, len(self.axes)), np.int16)
        for k, chances in enumerate(self._chances):
            levels[:, k] = rng.choice(len(chances), count, p=chances)
        return levels

    def _levels(self, block: int) -> Ints:
        """(models, axes)"""
        span = self.span(block)
        if self.sampled:
            return self._draw(len(span), np.random.default_rng([self.spec.seed, block]))
        levels = np.empty((len(span), len(self.axes)), np.int16)
        for k in range(len(self.axes)):
            levels[:, k] = product_levels(np.arange(span.start, span.stop), self._radices, k)
        return levels

    def _typical(self) -> Ints:
        """Models of the class: all of a small one, or else a sample."""
        if self.sampled or self.models <= TYPICAL_MODELS:
            blocks = range(min(self.blocks, -(-TYPICAL_MODELS // self.block_size)))
            return np.vstack(list(map(self._levels, blocks)))[:TYPICAL_MODELS]
        return self._draw(TYPICAL_MODELS, np.random.default_rng(self.spec.seed))

    def _pooled_shares(self, measure: int) -> PooledShares:
        with _lock:
            if measure not in self._pooled:
                simulate = partial(self.means, measure)
                self._pooled[measure] = PooledShares(simulate, self._typical(), self.spec.precision)
        return self._pooled[measure]

    def _markers(self, levels: Ints, pooled: bool, only: Collection[str] = ()) -> dict[str, Any]:
        data: dict[str, Any] = {}
        for k in range(self._first_marker, len(self._measures)):
            key = f"marker {k}"
            if only and key not in only:
                continue
            floor: Floats | float = 1e-14
            if pooled:
                share, error, noise = self._pooled_shares(k)(levels)
                data |= {ERROR_OF + key: error, NOISE_OF + key: noise.astype(np.float32)}
                floor = error.clip(max=0.01)
            else:
                share = self.means(k, levels).value
            # Flips reach every state, so no count is impossible, however the mean was rounded.
            data[key] = share.clip(floor, 1 - floor)
        return data

    def _log_likelihood(self, levels: Ints) -> Floats:
        """Of the markers' results that the models are drawn for."""
        trials = (self.catalogue.measurements[each.experiment] for each in self._counted)
        needed = {
            column for trial in trials if isinstance(trial, Trial) for column in trial.columns
        }
        block = Block.of(self._markers(levels, self.simulated, needed))
        return np.sum([self.catalogue.log_likelihood(block, each) for each in self._counted], 0)

    def _fitting(self, block: int) -> tuple[Ints, Floats]:
        """Levels and log weights, by rejection control (Liu, Chen and Wong 1998): a model is kept
        with the chance likelihood / ceiling, and weighed by that ratio where it is above 1."""
        count = len(self.span(block))
        rng = np.random.default_rng([self.spec.seed, block, 1])
        levels, logs = self._draw(0, rng), np.zeros(0)
        while len(logs) < count:
            drawn = self._draw(4 * count, rng)
            over = self._log_likelihood(drawn) - self._ceiling
            kept = over > -rng.standard_exponential(len(drawn))
            levels, logs = np.vstack([levels, drawn[kept]]), np.append(logs, over[kept].clip(0))
        return levels[:count], logs[:count]

    def evaluate(self, block: int, source: None) -> Block:
        span = self.span(block)
        levels = self._levels(block)
        log_prior = np.zeros(len(span))
        if self._counted:
            levels, log_prior = self._fitting(block)
        elif not self.sampled:
            for chances, own in zip(self._chances, levels.T, strict=True):
                log_prior += log(chances[own])
        data = self._markers(levels, self.simulated) | ({"levels": levels} if self.sampled else {})

        means = self.means(0, levels)
        shape = (len(span), len(self.operators))
        costs = means.value.reshape(shape)
        broken = np.zeros(shape, bool)
        for k, constraint in enumerate(self.spec.constraints, 1):
            over = self.means(k, levels).value.reshape(shape) > constraint.at_most + 1e-9
            if constraint.penalty is None:
                broken |= over
            else:
                costs = costs + constraint.penalty * over
        # A model that forbids every operator is refused later, when the decision is made.
        offered = np.where(broken & ~broken.all(axis=1, keepdims=True), np.inf, costs)
        best = offered.min(axis=1)
        if means.replicates is not None and means.bound is not None:
            noise = (means.replicates - means.value[:, None]).reshape(*shape, -1)
            best, errors = debiased_best(offered, noise, means.bound.reshape(shape))
            data |= errors
        rows = np.hstack([costs, broken]) if self._hard else costs
        return Block(span.start, log_prior, rows, best, data)

    def renew(self, history: History) -> "NetworkProblem | None":
        """Direct tests leave the axes independent, so their posterior can be sampled exactly.

        Networks are dear, so a sample serves from the test that made it needed until the next such.
        Where markers' results leave under half of those draws, they too sift the new ones.
        """
        renewed = self
        current = list(self._chances)
        tests = []
        for observation in history:
            if isinstance(test := self.catalogue.measurements[observation.experiment], Direct):
                assert isinstance(observation.outcome, int)
                chances = current[test.axis] * test.channel[observation.outcome]
                if not chances.any():
                    return None
                current[test.axis] = chances / chances.sum()
                tests.append(observation)
                pairs = zip(current, renewed._chances, strict=True)
                if prod(1 / (p @ ratio(p, q)) for p, q in pairs) < self.renew_below:
                    renewed = self._drawn_for(tuple(tests), current)
        if len(tests) < len(history):
            fitted = self._drawn_for(history, current)
            fitted._counted = tuple(each for each in history if each not in tests)
            logs = np.sort(fitted._log_likelihood(fitted._typical()))
            if logs[-1] > -np.inf and effective_size(from_logs(logs)) < len(logs) / 2:
                logs = logs[np.isfinite(logs)]
                kept = np.exp((logs - logs[:, None]).clip(max=0)).sum(axis=1)
                tried = min(self.models, TYPICAL_MODELS)
                fitted._ceiling = logs[kept >= min(tried / MAX_TRIES, kept[0])][-1]
                return fitted
        return None if renewed is self else renewed

    def _drawn_for(self, history: History, chances: list[Floats]) -> "NetworkProblem":
        renewed = copy(self)
        renewed.drawn_for = history
        renewed._chances = list(chances)
        renewed._pooled = {}
        return renewed


def solver(
    genes: Sequence[str], function: Function, noise: Noise, simulated: bool, spec: BooleanNetwork
) -> Any:
    """Imported late, so that a study whose costs are cached does not load these kernels."""
    if simulated:
        from mocu.models.boolean_network.simulated import Simulated

        return Simulated(genes, function, noise, spec.seed, spec.precision, spec.most_steps)
    from mocu.models.boolean_network.exact import Exact

    return Exact(genes, function, noise)
