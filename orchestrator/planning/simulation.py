"""Policies compared on the same simulated truths, or exactly where that is cheaper."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple, Unpack

import numpy as np

from mocu.arrays import Floats
from mocu.engine.backend import Options, Progress
from mocu.engine.posterior import Posterior, prior_of
from mocu.errors import InputError
from mocu.memory import require_memory
from mocu.planning.cross_validation import CrossValidation
from mocu.planning.design import Design
from mocu.planning.oracle import Oracle
from mocu.planning.policies import Policy
from mocu.planning.rules import Rules
from mocu.planning.selection import select
from mocu.planning.walk import PATHS, Truths, walk
from mocu.problem import Problem
from mocu.reports.answer import Answer
from mocu.reports.document import Cell, Figure, Section, Table, Text, counted, number, with_error
from mocu.sampling.weights import standard_error

STEPS = 5
"""Compared where the study has no horizon."""
TRUTHS = 1000
EXACT_SECONDS = 1.0
POLICY_SECONDS = 5.0


@dataclass(frozen=True)
class PolicyCurve:
    """One policy after 0, 1, … experiments."""

    cost: list[float]
    """The mean cost of the operator that would be chosen then, without prices."""
    standard_error: list[float]
    """Of the cost."""
    remaining_mocu: list[float]
    """The mean MOCU."""
    price: list[float]
    """The mean that has been spent."""
    exact: bool
    """An expectation over all outcomes, and not a mean over truths."""
    approximate: bool
    """Exact dynamic programming was too large at some horizon."""


@dataclass(frozen=True)
class Simulation(Answer):
    """Policies compared."""

    title: str
    policies: Mapping[str, PolicyCurve]
    """How each fares."""
    truths: int
    """How many models were drawn to play the truth."""
    best_cost: float
    """The mean cost if the true model were known."""
    utilities: bool
    """Whether text shows costs negated."""
    sampled: bool
    """Whether the class is a sample, or its costs are simulated."""
    ran: str
    """Where it was computed."""
    price_weight: float
    """Cost units for one unit of price."""

    def sections(self) -> list[Section]:
        sign, measure = (-1, "utility") if self.utilities else (1, "cost")
        curves = self.policies
        net = {name: c.cost[-1] + self.price_weight * c.price[-1] for name, c in curves.items()}
        leader = min(net, key=lambda name: round(net[name], 12))
        first, steps = curves[leader], len(curves[leader].cost) - 1
        reached = with_error(
            sign * first.cost[-1], None if first.exact else first.standard_error[-1]
        )
        lead = (
            f"After up to {counted(steps, 'experiment')}, {leader} does best"
            f"{', prices included' if self.price_weight else ''}. Its mean {measure} is {reached}: "
            f"from {number(sign * first.cost[0])} now, toward "
            f"{number(sign * self.best_cost)} if the true model were known."
        )
        columns: dict[str, list[float]] = {}
        for name, curve in curves.items():
            heading = f"{name} (approximate)" if curve.approximate else name
            columns[heading] = [sign * cost for cost in curve.cost]
            if not curve.exact:
                columns[f"± {name}"] = curve.standard_error
        rows: list[list[Cell]] = [
            [k, *row] for k, row in enumerate(zip(*columns.values(), strict=True))
        ]
        notes = "Every figure is an exact expectation over all outcomes."
        if estimated := [name for name, curve in curves.items() if not curve.exact]:
            notes = (
                f"Figures for {', '.join(estimated)} are means over the same {self.truths:,} "
                "simulated truths; ± is one standard error."
            )
        if self.sampled:
            notes = (
                "Each policy chooses on some of the draws and is scored on the others. ± is one "
                "standard error."
            )
        prices: list[list[Cell]] = [[name, curve.price[-1]] for name, curve in curves.items()]
        return [
            Text(lead, lead=True),
            Table(f"Mean {measure} after each experiment", ["Experiments", *columns], rows, 50),
            Figure("Policies compared", self._draw),
            Table("Prices", ["Policy", "Mean price"], prices if any(p for _, p in prices) else []),
            Text(f"{notes} Computed {self.ran}."),
        ]

    def _draw(self, axes: Any) -> None:
        sign = -1 if self.utilities else 1
        for (name, curve), marker in zip(self.policies.items(), "os^v", strict=False):
            costs = sign * np.array(curve.cost)
            axes.errorbar(range(len(costs)), costs, curve.standard_error, marker=marker, label=name)
        axes.axhline(sign * self.best_cost, color="grey", linestyle=":", label="true model known")
        axes.set(xlabel="experiments", ylabel=f"mean {'utility' if self.utilities else 'cost'}")
        axes.xaxis.get_major_locator().set_params(integer=True)
        axes.legend(frameon=False)


def compare(
    problem: Problem, designs: Sequence[Design], truths: int | None, **options: Unpack[Options]
) -> Simulation:
    """The designs differ only in their policies."""
    if not designs or not (truths is None or (isinstance(truths, Integral) and truths >= 2)):
        raise InputError("a simulation needs at least one policy and two truths.")
    steps, progress = designs[0].horizon or STEPS, options.get("progress")
    size = 8 * (truths or TRUTHS) * (int(problem.catalogue.first_result[-1]) + 8 * steps)
    require_memory(size, f"following {truths or TRUTHS:,} truths", "Ask for fewer.")
    with prior_of(problem, **options) as prior:
        oracle = Oracle(prior)
        affordable = POLICY_SECONDS / (oracle.belief_seconds * steps)
        truths = truths or int(np.clip(affordable // 100 * 100, PATHS[0], TRUTHS))
        estimated = (problem.sampled or problem.simulated) and bool(problem.experiments)
        if estimated:
            follow = partial(_held_out, CrossValidation(prior, steps), truths)
        else:
            follow = partial(_followed, oracle, Truths(prior, truths, designs[0].seed))
        return Simulation(
            title=problem.name,
            policies={
                each.policy: _curve(prior, each, follow, truths, progress) for each in designs
            },
            truths=truths,
            best_cost=prior.best,
            utilities=problem.utilities,
            sampled=estimated,
            ran=prior.backend.place,
            price_weight=designs[0].price_weight or 0.0,
        )


class _Steps(NamedTuple):
    """After 0, 1, … experiments."""

    mocu: Floats
    error: Floats
    price: Floats
    exact: bool
    approximate: bool


_Follow = Callable[[Design, Rules, float], _Steps]
"""The last argument is the share of the usual time for planning."""


def _followed(oracle: Oracle, truths: Truths, design: Design, rules: Rules, share: float) -> _Steps:
    policy = select(design, oracle, rules, share)
    if policy.value is not None and not rules.price.any():
        free = np.zeros(rules.depth + 1)
        return _Steps(free + policy.value, free, free, True, policy.approximate)
    followed = walk(policy, truths, EXACT_SECONDS)
    mocu, price = followed.mocu.mean(axis=0), followed.price.mean(axis=0)
    return _Steps(mocu, standard_error(followed.mocu), price, followed.exact, policy.approximate)


def _held_out(
    validation: CrossValidation, truths: int, design: Design, rules: Rules, share: float
) -> _Steps:
    def policy_on(oracle: Oracle) -> Policy:
        by_cost = design.policy in ("greedy", "dp")
        return select(
            design, oracle, validation.rules_for(oracle, rules) if by_cost else rules, share / 2
        )

    achieved = validation.achieved(policy_on, lambda _: truths, design.seed, EXACT_SECONDS, True)
    last = np.arange(rules.depth + 1).clip(max=len(achieved.gain) - 1)
    mocu = (validation.posterior.mocu - achieved.gain[last]).clip(0)
    return _Steps(
        mocu, achieved.cost_error[last], achieved.price[last], False, achieved.approximate
    )


def _curve(
    prior: Posterior, design: Design, follow: _Follow, truths: int, progress: Progress | None
) -> PolicyCurve:
    rules = Rules.of(prior.problem, design, tie=prior.tie)
    steps = int(min(rules.longest, STEPS if design.horizon is None else design.horizon))
    points, exact, approximate = np.zeros((3, steps + 1)), True, False
    horizons = range(1, steps + 1) if design.policy == "dp" and steps else [steps]
    for done, horizon in enumerate(horizons):
        if progress:
            progress(f"Following {design.policy}", done, len(horizons))
        found = follow(design, rules.within(horizon), PATHS[0] / (PATHS[0] + steps * truths))
        own = slice(horizon if done else 0, horizon + 1)
        points[:, own] = np.array(found[:3])[:, own]
        exact, approximate = exact and found.exact, approximate or found.approximate
        if found.exact and found.mocu[-1] <= 1e-3 * rules.tie and not rules.price.any():
            points[:, horizon:] = points[:, horizon, None]  # no longer plan can do better
            break
    points[0, 0] = prior.mocu
    left, error, price = points.tolist()
    return PolicyCurve((points[0] + prior.best).tolist(), error, left, price, exact, approximate)
