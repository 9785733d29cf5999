"""Experiments to run at once: the set with the least expected MOCU afterwards, plus prices.

Sets grow one experiment at a time. One outlook over a set's joint outcomes values all of its
extensions. All sets are kept while that is quick, and otherwise only the most promising.
"""

from numbers import Integral
from typing import NamedTuple

import numpy as np

from mocu.arrays import Floats, Ints, binned, distinct_rows
from mocu.engine.posterior import ROOT
from mocu.errors import InputError
from mocu.planning.design import MAX_STEPS
from mocu.planning.oracle import Oracle
from mocu.planning.plan import reason_to_stop
from mocu.planning.policies import MIN_INFORMATION, Greedy
from mocu.planning.rules import Rules, extend
from mocu.planning.search import max_beliefs
from mocu.results import Batch

SECONDS = 4.0
MIN_BELIEFS = 200
MAX_SETS = 2000


class _Set(NamedTuple):
    members: tuple[int, ...]
    left: float
    progress: float
    """Information or smoothed gain, which tells apart sets that leave the same MOCU."""
    beliefs: Ints
    """The joint outcomes of the set without `added`, and with `chances` their odds."""
    chances: Floats
    added: int = -1
    outcome_chances: Floats | None = None
    error: float | None = None


def _joint_outcomes(chosen: _Set, rules: Rules, most: int) -> tuple[Ints, Floats, bool]:
    """The set's beliefs with their chances, and whether they were thinned to `most`."""
    if chosen.outcome_chances is None:
        return ROOT, np.ones(1), False
    flow = (chosen.chances[:, None] * chosen.outcome_chances).ravel()
    if thinned := np.count_nonzero(flow) > most:
        flow = (
            np.random.default_rng(len(chosen.members)).multinomial(most, flow / flow.sum()) / most
        )
    parent, outcome = np.divmod(np.flatnonzero(flow), chosen.outcome_chances.shape[1])
    beliefs, place = distinct_rows(
        extend(chosen.beliefs[parent], rules.first[chosen.added] + outcome)
    )
    return beliefs, binned(place, flow[flow > 0]), bool(thinned)


def _extensions(chosen: _Set, oracle: Oracle, rules: Rules, most: int, entropy: bool) -> list[_Set]:
    beliefs, chances, thinned = _joint_outcomes(chosen, rules, most)
    mocu, chance, left = oracle.outlook(beliefs)
    after, live = rules.by_experiment(chance * left), mocu > rules.tolerance + rules.tie
    if not live.any():
        return []
    progress = chances[live] @ (oracle.information if entropy else oracle.smooth_gain)(
        beliefs[live]
    )
    # Sampled outcomes estimate only the further fall, which varies less than MOCU does.
    falls, sampled = mocu[:, None] - after, thinned or chosen.error is not None
    fall = chances @ falls
    errors = np.sqrt(chances @ (falls - fall) ** 2 / most) + (chosen.error or 0.0)
    return [
        _Set(
            tuple(sorted((*chosen.members, k))), max(0.0, chosen.left - fall[k]),
            chosen.progress + progress[k], beliefs, chances, k,
            chance[:, rules.first[k] : rules.first[k + 1]], float(errors[k]) if sampled else None,
        )
        for k in np.flatnonzero(rules.allowed(beliefs[:1])[0]).tolist()
    ]  # fmt: skip


def best_batch(oracle: Oracle, rules: Rules, size: int, entropy: bool = False) -> Batch:
    if not isinstance(size, Integral) or not 1 <= size <= MAX_STEPS:
        raise InputError(f"a batch has 1 to {MAX_STEPS:,} experiments, not {size!r}.")
    posterior, size = oracle.posterior, int(min(size, rules.longest))
    most = max(MIN_BELIEFS, int(max_beliefs(oracle, rules, SECONDS / 2) / max(size, 1)))

    def rank(chosen: _Set) -> tuple[float, ...]:
        charge = rules.charge[list(chosen.members)].sum()
        value = 0.0 if entropy else round((chosen.left + charge) / (rules.tie or 1e-300))
        progress = round(chosen.progress / (MIN_INFORMATION if entropy else rules.tie or 1e-300))
        return value, -progress, len(chosen.members), *chosen.members

    best = _Set((), posterior.mocu, 0.0, ROOT, np.ones(1))
    level, approximate = [best], False
    for _ in range(size):
        grown, room = dict[tuple[int, ...], _Set](), most
        for tried, chosen in enumerate(level):
            if room <= 0 or tried * size >= MAX_SETS:
                approximate = True
                break
            longer = _extensions(chosen, oracle, rules, most, entropy)
            room -= len(longer[0].beliefs) if longer else 1
            grown = {each.members: each for each in longer} | grown
        level = sorted(grown.values(), key=rank)
        best = min([best, *level[:1]], key=rank)
    return Batch(
        tuple(posterior.problem.experiments[k].full_name for k in best.members),
        float(best.left),
        float(rules.price[list(best.members)].sum()),
        approximate,
        best.error,
        None if best.members else reason_to_stop(Greedy(oracle, rules)),
    )
