"""Results checked against the models: one by one as they are told, and all together.

Both are posterior predictive checks (Gelman, Meng and Stern 1996). A result's tail is the chance
of one at least as far out on its side.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mocu.arrays import Floats, log, ratio
from mocu.engine.posterior import Engine, Posterior
from mocu.engine.shard import Query, WeightedBlock
from mocu.experiments.distributions import Binomial
from mocu.experiments.experiment import History, Observation
from mocu.experiments.measurements import Measurement, Outcome, UserDensity
from mocu.experiments.trials import Arm, Trial
from mocu.problem import Problem
from mocu.reports.document import Cell, Section, Table, Text, number
from mocu.workload import Block

NEAR = 1e-6
"""A model comes near a result if the tail × its share of the greatest weight is above this."""
NEAR_SDS = 5.0
"""A sample has gaps that its class has not, so within so many predictive sds is near too."""
BAD_FIT = 1e-3
MAX_CHECKED = 200
"""Of the different results, the latest so many are shown."""


class _Reading(NamedTuple):
    """One number of a result. Arrays have an entry for each model."""

    name: str
    value: float
    expected: Floats
    at_most: Floats
    at_least: Floats


def _of_arm(arm: Arm, value: float, size: int, block: Block) -> _Reading:
    distribution, models = arm.distribution, arm.models(block)
    mean, edges = distribution.checked(models), np.array([float(value)])
    if distribution.counts:
        top = size - 1 if isinstance(distribution, Binomial) else np.inf
        edges = np.array([edge for edge in (value - 1.0, float(value)) if 0 <= edge <= top])
    bins = distribution.chances(mean, models, size, edges)
    if not distribution.counts:
        return _Reading(arm.name, value, mean, bins[0], bins[1])
    own = int(value > 0)
    return _Reading(arm.name, value, size * mean, bins[: own + 1].sum(0), bins[own:].sum(0))


def _readings(measurement: Measurement, outcome: Outcome, block: Block) -> Iterator[_Reading]:
    if isinstance(measurement, Trial):
        assert isinstance(outcome, tuple)
        reached = zip(measurement.arms, outcome[::2], outcome[1::2], strict=True)
        yield from (_of_arm(arm, value, int(size), block) for arm, value, size in reached if size)
    elif isinstance(measurement, UserDensity):
        assert isinstance(outcome, float)
        nodes, chances = np.array(measurement.values, float), measurement.chances(block)
        # The density itself reaches beyond the grid, and between its nodes.
        own = (np.exp(measurement.log_likelihood(block, outcome)) * (nodes[1] - nodes[0])).clip(
            0, 1
        )
        below, above = (
            np.maximum(own, side @ chances) for side in (nodes <= outcome, nodes >= outcome)
        )
        yield _Reading("", outcome, nodes @ chances, below, above)


def _log_tail(measurement: Measurement, outcome: Outcome, block: Block) -> Floats:
    """Under each model, for the reading that lies farthest out."""
    if not measurement.continuous:
        chances = measurement.chances(block)
        return log(ratio(chances[outcome], chances.max(axis=0)))  # type: ignore[index]
    tails = [
        2 * np.minimum(each.at_most, each.at_least)
        for each in _readings(measurement, outcome, block)
    ]
    return log(np.min([np.ones(len(block)), *tails], axis=0))


def _measurement(problem: Problem, observation: Observation) -> Measurement:
    measurement = problem.catalogue.experiment(observation).measurement
    assert measurement
    return measurement


@dataclass(frozen=True)
class _Nearest(Query[Floats]):
    """(2, results): the greatest log weight with each result's log tail added, and without."""

    results: Sequence[Observation]
    counted: bool
    """The weights already hold the results, so each is taken out of them in turn."""
    name = "check results"

    def part(self, held: WeightedBlock) -> Floats:
        found, block = np.empty((2, len(self.results))), held.block
        for k, seen in enumerate(self.results):
            measurement, weights = _measurement(held.workload, seen), held.log_weights
            if self.counted:
                own = measurement.log_likelihood(block, seen.outcome)
                weights = weights - np.where(own > -np.inf, own, 0.0)
            found[:, k] = (
                (weights + _log_tail(measurement, seen.outcome, block)).max(),
                weights.max(),
            )
        return found

    def merge(self, left: Floats, right: Floats) -> Floats:
        return np.maximum(left, right)


class _Heaviest(Query[float]):
    """The greatest log weight."""

    name = "update"

    def part(self, held: WeightedBlock) -> float:
        return held.scale

    def merge(self, left: float, right: float) -> float:
        return max(left, right)


class _Predicted(NamedTuple):
    """One reading or named outcome of a result, averaged over the posterior."""

    name: str
    value: float | None
    mean: float
    sd: float
    at_most: float
    at_least: float


def _predicted(posterior: Posterior, seen: Observation) -> list[_Predicted]:
    measurement = _measurement(posterior.problem, seen)
    if not isinstance(measurement, Trial | UserDensity):
        return []
    means = posterior.mean(_Predictions(seen)).reshape(-1, 5).tolist()
    arms = measurement.arms if isinstance(measurement, Trial) else ()
    names = [
        arm.name for arm, size in zip(arms, np.atleast_1d(seen.outcome)[1::2], strict=False) if size
    ]
    return [
        _Predicted(name, value, value + miss, np.sqrt(max(0.0, square - miss**2)), low, high)
        for name, (value, miss, square, low, high) in zip(names or [""], means, strict=True)
    ]


@dataclass(frozen=True)
class _Predictions:
    seen: Observation

    def __call__(self, held: WeightedBlock) -> Floats:
        columns = []
        for each in _readings(
            _measurement(held.workload, self.seen), self.seen.outcome, held.block
        ):
            miss = each.expected - each.value
            columns += [np.full(len(miss), each.value), miss, miss**2, each.at_most, each.at_least]
        return np.column_stack(columns)


@dataclass(frozen=True)
class _Chances:
    seen: Observation

    def __call__(self, held: WeightedBlock) -> Floats:
        return _measurement(held.workload, self.seen).chances(held.block).T


def _first_far(
    posterior: Posterior, results: Sequence[Observation], counted: bool
) -> tuple[Observation, str] | None:
    problem = posterior.problem
    near, heaviest = posterior.reduce(_Nearest(results, counted))
    for k in np.argsort(near - heaviest).tolist():
        if near[k] - heaviest[k] > np.log(NEAR):
            break
        predicted = _predicted(posterior, results[k])
        within = (abs(each.mean - (each.value or 0)) < NEAR_SDS * each.sd for each in predicted)
        if not (problem.sampled and not problem.axes and predicted and all(within)):
            experiment, outcome = problem.catalogue.texts(results[k])
            expected = ", ".join(f"{each.name} {number(each.mean)}".strip() for each in predicted)
            left = "that the other results leave " if len(posterior.history) > counted else ""
            reason = f"no model {left}comes near {experiment!r}: {outcome}"
            return results[k], reason + (
                f"; they expect about {expected}" if expected and not counted else ""
            )
    return None


def first_surprise(
    engine: Engine, history: History, new: Sequence[Observation]
) -> tuple[Observation, str] | None:
    """The new result that lies farthest from every model, if one is out of reach, and why.

    Each is checked against the history and, if there are several, against the other new ones too.
    A result that is simply impossible is left to `Posterior.require_possible`.
    """
    distinct = list(dict.fromkeys(new))
    if engine.problem.renew_below > 1 or not distinct:  # its models never weigh a result
        return None
    problem = engine.problem
    if len(new) == 1 and not (problem.sampled or _measurement(problem, new[0]).continuous):
        # Its chance is the fall of the greatest weight, which the update finds in any case.
        before, after = (
            engine.posterior(h).reduce(_Heaviest()) for h in (history, (*history, *new))
        )
        if after - before > np.log(NEAR):
            return None
    found = _first_far(engine.posterior(history), distinct, counted=False)
    if found or len(new) == 1:
        return found
    return _first_far(engine.posterior((*history, *new)), distinct, counted=True)


def _of_numbers(
    posterior: Posterior, times: Counter[Observation]
) -> tuple[list[list[Cell]], list[float]]:
    """Rows for the table, and the p-values of the scatter and of each experiment's bias."""
    from scipy.special import chdtrc, ndtr, ndtri

    rows: list[list[Cell]] = []
    scores: dict[str, list[float]] = {}
    for seen, count in times.items():
        experiment = posterior.problem.catalogue.experiment(seen).name
        for each in _predicted(posterior, seen):
            name, tail = f"{experiment} {each.name}".strip(), min(each.at_most, each.at_least, 0.5)
            rows.append([name, each.value, each.mean, 2 * tail])
            # Half of a count's own chance lies on each side of it.
            middle = np.clip((each.at_most + 1 - each.at_least) / 2, 1e-16, 1 - 1e-16)
            scores.setdefault(name, []).extend([float(ndtri(middle))] * count)
    every = np.concatenate([[], *scores.values()])
    biases = [2 * ndtr(-abs(sum(own)) / np.sqrt(len(own))) for own in scores.values()]
    return rows, [chdtrc(len(every), every @ every), *biases] if rows else []


def _of_outcomes(
    posterior: Posterior, times: Counter[Observation]
) -> tuple[list[list[Cell]], list[float]]:
    """Rows for the table, and for each outcome the binomial tail of how often it was seen."""
    rows: list[list[Cell]] = []
    tails, catalogue = [], posterior.problem.catalogue
    runs = Counter[Observation]()
    for seen, count in times.items():
        runs[seen._replace(outcome=0)] += count
    chances = {run: posterior.mean(_Chances(run)) for run in runs}
    for seen, count in times.items():
        assert isinstance(seen.outcome, int)
        run = seen._replace(outcome=0)
        chance = float(chances[run][seen.outcome])
        tails.append(_binomial_tail(count, runs[run], chance))
        rows.append([": ".join(catalogue.texts(seen)), count, runs[run] * chance, tails[-1]])
    return rows, tails


def _binomial_tail(count: int, runs: int, chance: float) -> float:
    """Two-sided. It is summed here, as loading SciPy would double the time of a status."""
    hits, chance = np.arange(runs + 1), float(np.clip(chance, 1e-300, 1 - 1e-16))
    ways = np.append(0.0, np.log((runs - hits[:-1]) / hits[1:]).cumsum())
    chances = np.exp(ways + hits * np.log(chance) + (runs - hits) * np.log1p(-chance))
    return float(min(1.0, 2 * chances[: count + 1].sum(), 2 * chances[count:].sum()))


def fit_sections(engine: Engine, history: History) -> list[Section]:
    """Predicted against observed, and a warning if the class as a whole fits badly."""
    if not history or engine.problem.renew_below > 1:
        return []
    posterior, times = engine.posterior(history), Counter(reversed(history))
    measurements = posterior.problem.catalogue.measurements
    latest = [seen for seen in times if measurements[seen.experiment].continuous][:MAX_CHECKED]
    named = Counter(
        {seen: n for seen, n in times.items() if not measurements[seen.experiment].continuous}
    )
    rows, tails = _of_outcomes(posterior, named)
    if latest:
        more = _of_numbers(posterior, Counter({seen: times[seen] for seen in latest}))
        rows, tails = more[0] + rows, more[1] + tails
    columns = ["Result", "Observed", "Predicted", "Chance of such a difference"]
    sections: list[Section] = [Table("Predicted against observed", columns, rows)]
    if tails and (chance := min(tails) * len(tails)) < BAD_FIT:
        text = (
            f"The class as a whole fits the results badly (p = {chance:.1g}), so its advice may be "
            "wrong. Look for a slip among them, or revise the study and replay: `mocu start "
            "NEW_STUDY NEW --from OLD`."
        )
        sections.insert(0, Text(text, lead=True))
    return sections
