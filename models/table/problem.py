"""A study on a table, in the engine's terms."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from mocu.arrays import Floats, log
from mocu.decisions import LeastCost
from mocu.errors import InputError, located, require_distinct
from mocu.experiments.distributions import Distribution
from mocu.experiments.experiment import Measurable, Offer, experiments_of, trial_of
from mocu.experiments.measurements import Categorical, Measurement
from mocu.inputs.quantities import Vocabulary
from mocu.inputs.tables import DataTable
from mocu.inputs.user_code import Columns
from mocu.models.table.schema import TableExperiment, TableModel
from mocu.problem import Problem
from mocu.workload import Block, ideal_block_size

SAMPLED_ROWS = 200
"""From this length, a table without weights is taken for a sample."""
MAX_LEVELS = 1000
SUM_TOLERANCE = 0.011
"""Chances typed as 0.33 three times pass, and are rescaled."""
PILOT = 20_000


class TableProblem(Problem):
    too_large = "Use fewer rows or operators, or a cluster (`--address`)."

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

        pilot = self._pilot() if self._measured else {}
        self.sampled = self._is_sample(pilot) if spec.sampled is None else spec.sampled
        self.experiments = experiments_of(
            listed, lambda: Block.of(pilot or {"": np.zeros(1)}), self.models, self.sampled
        )
        if self._weight:
            source.weights(self._weight)

    def _pilot(self) -> Columns:
        values = self._checked(slice(0, self.models, -(-self.models // PILOT)))
        return {name: values[:, self._index[name]] for name in self._measured}

    def _is_sample(self, pilot: Columns) -> bool:
        """Weighted rows are draws too if hardly any two agree on a parameter."""
        scattered = any(len(np.unique(column)) > len(column) / 2 for column in pilot.values())
        return self.models >= SAMPLED_ROWS and (self._weight is None or scattered)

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

    def read(self, block: int) -> tuple[Floats, dict[str, Any]]:
        rows = slice(self.span(block).start, self.span(block).stop)
        return self._checked(rows), {name: codes[rows] for name, codes in self._codes.items()}

    def evaluate(self, block: int, source: tuple[Floats, dict[str, Any]]) -> Block:
        values, codes = source
        rows = values[:, : self.decision.width]
        if self._factor != 1 or not rows.flags.c_contiguous:
            rows = rows * self._factor
        data = {name: values[:, self._index[name]].copy() for name in self._kept}
        data |= {f"code of {name}": own for name, own in codes.items()}
        even = np.broadcast_to(0.0, len(rows))
        log_prior = log(values[:, self._index[self._weight]]) if self._weight else even
        return Block(self.span(block).start, log_prior, rows, rows.min(axis=1), data)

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
