"""One criterion subject to least efficiencies in others, by the method of multipliers.

Every constrained optimum is the optimum of some weighted combination (Clyde and Chaloner's
equivalence), so the certificate is that of the combination whose weights are the multipliers.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mocu.arrays import Floats
from mocu.errors import ConvergenceError, InputError
from mocu.models.regression_design.continuous import Optimum, optimise
from mocu.models.regression_design.objective import Aim, Objective, weighed

MAX_ROUNDS = 40


def optimise_within_limits(
    objective: Objective, tolerance: float, names: Sequence[str], wanted: Floats
) -> tuple[Optimum, float]:
    """The optimum, and a bound on the score of any design that keeps the aim's limits.

    `wanted` holds the least efficiency of each named limit, for the message if none does.
    """
    given = objective.aim
    start = None
    before = np.inf
    aim = replace(given, stiffness=10.0)
    for _ in range(MAX_ROUNDS):
        # A hair inside the limits, so that rounding cannot leave the design outside them.
        margin = 0.2 * tolerance / (1 + aim.multipliers.sum())
        aim = replace(aim, floors=given.floors + margin)
        optimum = optimise(objective.aimed(aim), tolerance / 4, start)
        state = optimum.witness.state
        start = optimum.design
        pressures, slack = aim.pressures(state.scores), given.slack(optimum.scores)
        lagrangian = weighed(aim.mix, state.scores) + pressures @ given.slack(state.scores)
        bound = float(lagrangian + optimum.witness.gap)
        if slack.min() >= 0 and weighed(aim.mix, optimum.scores) >= bound - tolerance:
            return optimum, bound
        error = np.abs(pressures - aim.multipliers).max() / aim.stiffness
        slow = error > 0.1 * before
        before = error
        if slow and slack.min() < 0:
            shares = pressures / pressures.sum()
            nearest = optimise(objective.aimed(Aim.plain(shares @ aim.limits)), tolerance, start)
            if nearest.witness.bound < shares @ given.floors:
                reached = wanted * np.exp(given.slack(nearest.scores))
                raise InputError(
                    "the constraints cannot be met: no design has all of these efficiencies. A "
                    f"compromise has {shortfalls(names, reached, wanted)}. Lower an `at_least`."
                )
        stiffness = min(aim.stiffness * (10 if slow else 2), 1e7)
        aim = replace(aim, multipliers=pressures, stiffness=stiffness)
    raise ConvergenceError(
        "the constraints are at the very edge of what any design can meet. Lower an `at_least`."
    )


def shortfalls(names: Sequence[str], reached: Floats, wanted: Floats) -> str:
    parts = zip(names, reached, wanted, strict=True)
    return ", ".join(f"{has:.4g} for {name} (at least {asked:g})" for name, has, asked in parts)
