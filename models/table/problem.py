"""A study on a table, in the engine's terms."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from mocu.arrays import Floats, Ints, log
from mocu.decisions import LeastCost
from mocu.errors import InputError, located, require_distinct
from mocu.experiments.distributions import Distribution
from mocu.experiments.experiment import (
    History,
    Measurable,
    Observation,
    Offer,
    experiments_of,
    trial_of,
)
from mocu.experiments.measurements import Categorical, Measurement
from mocu.inputs.quantities import Vocabulary
from mocu.inputs.tables import DataTable
from mocu.inputs.user_code import Columns
from mocu.models.table.schema import TableExperiment, TableModel
from mocu.problem import RENEW_BELOW, Problem
from mocu.sampling.draws import MIN_DRAWS, ancestry_of, are_draws, is_scattered
from mocu.sampling.weights import effective_size
from mocu.workload import ANCESTOR, Block, ideal_block_size

if TYPE_CHECKING:
    from mocu.sampling.emulator import Emulator

MAX_LEVELS = 1000
SUM_TOLERANCE = 0.011
"""Chances typed as 0.33 three times pass, and are rescaled."""
PILOT = 20_000
DESIGN_ROWS = 2 * 10**6
"""A longer table is judged by its first so many rows."""
EMULATE_BELOW = 50
"""Effective rows."""
EMULATED = (30, 1000)
"""Blocks, and models in each."""
DRAW_AGAIN = (
    "Draw a new table from the posterior, and start a campaign on that: `mocu draws CAMPAIGN -o "
    "FILE.csv` exports what is known."
)


class TableProblem(Problem):
    too_large = "Use fewer rows or operators, or a cluster (`--address`)."
    when_depleted = DRAW_AGAIN

    def __init__(self, spec: TableModel) -> None:
        patterns, offers = spec.costs or spec.utilities or [], spec.experiments
        learnt = [name for group in spec.evppi for name in group]
        chances = [name for offer in offers for name in _outcome_columns(offer)]
        texts = [name for name in (spec.label, *(offer.observes for offer in offers)) if name]
        wanted = [*learnt, *filter(None, [spec.weight]), *chances, *texts]
        hints = [text for offer in offers for text in offer.measured_texts]
        # A name may be that of a whole array, so none has to be a column.
        hints += [*patterns, *wanted]
        self._source = source = DataTable(spec.source, hints=hints, names=spec.columns)
        self.evppi = [list(map(source.name, group)) for group in spec.evppi]
        self._weight = source.name(spec.weight) if spec.weight else None

        self._levels, self._codes = dict[str, list[str]](), dict[str, Any]()
        for name in map(source.name, texts):
            self._code(name)
        self._label = source.name(spec.label) if spec.label else None
        self.categories = {self._label: self._levels[self._label]} if self._label else {}
        self._measured: list[str] = []
        self._means: dict[tuple[str, str], Distribution] = {}
        """Columns that are themselves the mean of a distribution, with what that allows."""
        self._chances: list[list[str]] = []
        listed = []
        for offer in offers:
            with located(f"experiment {offer.name!r}"):
                listed.append(Offer(offer, self._measurement(spec, offer)))
        self._measured = list(dict.fromkeys([*self._measured, *map(source.name, learnt)]))

        costs = source.matching(patterns, [*self._measured, *source.matching(wanted)])
        require_distinct(spec.operators or costs, "operators")
        if len(spec.operators or costs) != len(costs):
            raise InputError(f"`operators` needs {len(costs)} names, one for each column.")
        self.decision, self.utilities = LeastCost(spec.operators or costs), spec.costs is None
        self._factor = -spec.population if self.utilities else spec.population

        self._kept = list(dict.fromkeys([*self._measured, *source.matching(chances)]))
        self._names = list(dict.fromkeys([*costs, *self._kept, *filter(None, [self._weight])]))
        self._index = {name: k for k, name in enumerate(self._names)}
        self.models, self._read = source.blocks(self._names)
        self.model_bytes = 8 * (len(costs) + len(self._kept) + 3)
        self.block_size = ideal_block_size(self.models, self.model_bytes, 0.0)

        first = self._checked(slice(0, min(self.models, PILOT)))
        self.sampled = self._are_draws(first) if spec.sampled is None else spec.sampled
        self._ancestry = None
        if self.sampled and not spec.independent:
            self._ancestry = ancestry_of(
                first[:, : len(costs) + len(self._kept)], self.models, len(costs)
            )
        self.correlated = self._ancestry is not None
        self._independent = self._ancestry.independent if self._ancestry else self.models
        self.renew_below = min(RENEW_BELOW, EMULATE_BELOW / self._independent)
        self._emulator: Emulator | None = None
        self.notes = list(source.notes)
        if self.models >= MIN_DRAWS or learnt:
            self.notes.append(self._how_taken(spec.sampled))
        self.experiments = experiments_of(listed, self._pilot, self.models, self.sampled)
        if self._weight:
            source.weights(self._weight)

    def _thinned(self) -> slice:
        return slice(0, self.models, -(-self.models // PILOT))

    def _pilot(self) -> Block:
        return Block.of(self._columns(self._checked(self._thinned())) or {"": np.zeros(1)})

    def _columns(self, values: Floats) -> dict[str, Any]:
        return {name: values[:, self._index[name]].copy() for name in self._kept}

    def _are_draws(self, first: Floats) -> bool:
        if self._label:
            return False
        places = [self._index[name] for name in self._measured]
        if self.models > PILOT and places and not any(map(is_scattered, first.T[places])):
            first = self._read(slice(0, min(self.models, DESIGN_ROWS)))
        codes = (each[: len(first)] * 1.0 for each in self._codes.values())
        costs = list(first.T[: self.decision.width])
        return are_draws([*first.T[places], *codes], self._weight is not None, costs)

    def _how_taken(self, stated: bool | None) -> str:
        rows = f"The table's {self.models:,} rows are taken as"
        if self.sampled:
            text = f"{rows} random draws. {self._ancestry or ''}".strip()
            return text if stated else f"{text} If they list all the models, set `sampled = false`."
        text = f"{rows} a full list of the models."
        return text if stated is False else f"{text} If they are draws, set `sampled = true`."

    def _code(self, name: str) -> None:
        numbers, cells = dict[str, int](), self._source.text(name)
        if "" in cells:
            place = self._source.place(cells.index(""), name)
            raise InputError(f"{place}: every model needs one value.")
        self._codes[name] = np.array([numbers.setdefault(cell, len(numbers)) for cell in cells])
        self._levels[name] = list(numbers)
        if len(numbers) > MAX_LEVELS:
            raise InputError(f"column {name!r} has over {MAX_LEVELS:,} different values.")

    def _measurement(self, spec: TableModel, offer: TableExperiment) -> Measurement:
        source = self._source
        if offer.is_trial:
            names = Vocabulary(source.columns, source.has)
            trial = trial_of(offer, Measurable(names, spec.functions, lambda _, x: source.name(x)))
            for arm in trial.arms:
                self._measured += (arm.columns or {}).values()
                if (mean := arm.distribution.mean).names == [mean.text]:
                    self._means[source.name(mean.text), arm.distribution.allowed] = arm.distribution
            return trial
        if offer.observes:
            levels = self._levels[name := source.name(offer.observes)]
            return Categorical(tuple(levels), partial(_indicators, name, len(levels)))
        columns = source.matching(_outcome_columns(offer))
        outcomes = list(offer.outcomes) if isinstance(offer.outcomes, dict) else columns
        require_distinct(outcomes, "outcomes")
        if not 2 <= len(outcomes) == len(columns):
            raise InputError("`outcomes` needs one column for each outcome, and at least two.")
        self._chances.append(columns)
        return Categorical(tuple(outcomes), partial(_rescaled, columns))

    def __getstate__(self) -> dict[str, Any]:
        """The table stays with the coordinator, which sends each actor its blocks."""
        return self.__dict__ | {"_source": None, "_read": None, "_codes": None}

    def _checked(self, rows: slice) -> Floats:
        values = self._read(rows)

        def require(good: Any, names: Sequence[str], shown: Floats, cause: str) -> None:
            if not good.all():
                row, column = np.argwhere(~good)[0]
                place = self._source.place(rows.start + row * (rows.step or 1), names[column])
                raise InputError(f"{place}: {cause}, not {shown[row, column]:g}.")

        require(np.isfinite(values), self._names, values, "expected a finite number")
        for (name, allowed), distribution in self._means.items():
            means = values[:, [self._index[name]]]
            require(distribution.valid(means), [name], means, f"expected {allowed}")
        for names in self._chances:
            chances = values[:, [self._index[name] for name in names]]
            require((chances >= 0) & (chances <= 1), names, chances, "a chance is from 0 to 1")
            sums = chances.sum(axis=1, keepdims=True)
            cause = f"the chances {', '.join(names[:8])} must add up to 1"
            require(np.abs(sums - 1) <= SUM_TOLERANCE, names, sums, cause)
        return values

    def renew(self, history: History) -> "TableProblem | None":
        """Through an emulator, where the table supports one."""
        from mocu.sampling.emulator import Emulator, Unsupported  # it loads scipy

        try:
            if self._codes or self._chances or self.decision.width < 2:
                raise Unsupported("some experiments have listed outcomes")
            emulator = Emulator(*self._draws(), history, self._log_likelihoods)
        except Unsupported as reason:
            self.when_depleted = f"No emulator can stand in, as {reason}. {DRAW_AGAIN}"
            return None
        renewed = copy(self)
        renewed._emulator, renewed.drawn_for = emulator, history
        renewed.correlated = renewed.bootstrapped = True
        renewed.models, renewed.block_size = prod(EMULATED), EMULATED[1]
        renewed.notes = [
            f"The results leave few of the table's {self.models:,} rows effective, so the advice "
            "comes from an emulator that was fitted to it. Its error is in the error bars."
        ]
        return renewed

    def _draws(self) -> tuple[Floats, Floats, Floats, Ints, float]:
        """The parameters, costs, weights and ancestors of some rows, and what they are worth."""
        rows = self._thinned()
        values = self._checked(rows)
        weights = values[:, self._index[self._weight]] if self._weight else np.ones(len(values))
        ancestors: Ints = np.arange(len(values))
        if self._ancestry:
            ancestors = replace(self._ancestry, rows=len(values))(values, 0)
        share = min(1.0, self._independent / len(values))
        parameters = values[:, [self._index[name] for name in self._measured]]
        costs = values[:, : self.decision.width] * self._factor
        return parameters, costs, weights, ancestors, share * float(effective_size(weights))

    def _log_likelihoods(self, parameters: Floats, results: Sequence[Observation]) -> Floats:
        block = Block.of(dict(zip(self._measured, parameters.T, strict=True)))
        return np.array([self.catalogue.log_likelihood(block, seen) for seen in results])

    def read(self, block: int) -> tuple[Floats, dict[str, Any]] | None:
        if self._emulator:
            return None
        rows = slice(self.span(block).start, self.span(block).stop)
        return self._checked(rows), {name: codes[rows] for name, codes in self._codes.items()}

    def evaluate(self, block: int, source: tuple[Floats, dict[str, Any]]) -> Block:
        start = self.span(block).start
        if self._emulator:
            parameters, rows = self._emulator.draw(self.block_size, np.random.default_rng(block))
            named = dict(zip(self._measured, parameters.T.copy(), strict=True))
            return Block(start, np.zeros(len(rows)), rows, rows.min(axis=1), named)
        values, codes = source
        rows = values[:, : self.decision.width]
        if self._factor != 1 or not rows.flags.c_contiguous:
            rows = rows * self._factor
        data = self._columns(values) | {f"code of {name}": own for name, own in codes.items()}
        if self._ancestry:
            data[ANCESTOR] = self._ancestry(values, start)
        even = np.broadcast_to(0.0, len(rows))
        log_prior = log(values[:, self._index[self._weight]]) if self._weight else even
        return Block(start, log_prior, rows, rows.min(axis=1), data)

    def parameters(self, block: Block) -> Columns:
        named = {name: block.data[name] for name in self._measured}
        for name, levels in self.categories.items():
            named[name] = np.array(levels)[block.data[f"code of {name}"]]
        return named


def _indicators(name: str, levels: int, block: Block) -> Floats:
    return (np.arange(levels)[:, None] == block.data[f"code of {name}"]) * 1.0


def _rescaled(columns: Sequence[str], block: Block) -> Floats:
    chances = np.array([block.data[name] for name in columns])
    return chances / chances.sum(axis=0)


def _outcome_columns(offer: TableExperiment) -> list[str]:
    if isinstance(offer.outcomes, dict):
        return list(offer.outcomes.values())
    return offer.outcomes or []
