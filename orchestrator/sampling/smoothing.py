"""Costs regressed on what the experiments measure.

Outcomes depend on a model only through those quantities, so deciding on the fitted costs loses
nothing, and all the variation that no experiment could see stops passing for information.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from mocu.arrays import Bools, Floats
from mocu.decisions import LeastCost
from mocu.engine.posterior import Posterior
from mocu.engine.shard import WeightedBlock
from mocu.experiments.experiment import Experiment
from mocu.experiments.measurements import Categorical, Measurement, UserLikelihood
from mocu.experiments.trials import Arm, Trial
from mocu.sampling.regression import Regression
from mocu.workload import Block

MAX_QUANTITIES = 50

Columns = dict[Hashable, Callable[[Block], Floats]]


def _column(key: str, block: Block) -> Floats:
    return block.data[key]


def _mean(arm: Arm, block: Block) -> Floats:
    return arm.distribution.checked(arm.models(block))


def _chance(measurement: Measurement, outcome: int, block: Block) -> Floats:
    return measurement.chances(block)[outcome]


def _measured(experiment: Experiment) -> Columns | None:
    """The quantities through which its outcome depends on the model; None if they are unknown."""
    measurement, columns = experiment.measurement, Columns()
    if isinstance(measurement, Categorical):
        others = range(1, min(len(measurement.outcomes), MAX_QUANTITIES + 2))
        return {(id(measurement.source), k): partial(_chance, measurement, k) for k in others}
    if isinstance(measurement, UserLikelihood):
        taken = sorted(set(measurement.function.takes) - {*measurement.settings, "outcome"})
        return {name: partial(_column, name) for name in taken}
    if not isinstance(measurement, Trial):
        return None
    for arm in measurement.arms:
        mean, sd = arm.distribution.mean, arm.distribution.sd
        keys = {name: (arm.columns or {}).get(name, name) for name in mean.names}
        # One formula at many settings is many quantities, but all follow from its few names.
        if len(keys) > 1 and not (experiment.offer and experiment.offer.settings):
            columns[mean.identity, *keys.values()] = partial(_mean, arm)
            keys = {}
        keys |= {name: (arm.columns or {}).get(name, name) for name in (sd.names if sd else ())}
        columns |= {key: partial(_column, key) for key in keys.values()}
    return columns


def _stacked(columns: Sequence[Callable[[Block], Floats]], held: WeightedBlock) -> Floats:
    return np.column_stack([column(held.block) for column in columns])


class Smoothing(NamedTuple):
    regression: Regression
    relevant: Bools
    """Whether the draws show each experiment to bear on the costs at all."""


def smoothing(posterior: Posterior, count: float) -> Smoothing | None:
    """`count` is the effective number of draws.

    None where it does not apply: to direct tests, whose worth lies in their interactions, or to
    too many quantities.
    """
    problem = posterior.problem
    if not isinstance(problem.decision, LeastCost) or problem.simulated:
        return None
    each, columns = [], Columns()
    for experiment in problem.catalogue.experiments:
        own = _measured(experiment)
        columns |= own or {}
        if (
            own is None
            or len(columns) > MAX_QUANTITIES
            or not columns.keys().isdisjoint(problem.categories)
        ):
            return None
        each.append(own)
    if not columns:
        return None
    regression = Regression(posterior, partial(_stacked, list(columns.values())), count)
    shown = regression.equations().relevant(regression.query.features)
    relevant = dict(zip(columns, shown, strict=True))
    return Smoothing(regression, np.array([any(map(relevant.get, own)) for own in each]))
