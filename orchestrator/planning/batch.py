"""Experiments to run at once: the set with the least expected MOCU afterwards, plus prices.

Sets grow one experiment at a time, from those that are under way. One outlook over a set's joint
outcomes values all of its extensions. All sets are kept while that is quick, and otherwise only
the most promising.
"""

from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np

from mocu.arrays import Floats, Ints, binned, distinct_rows
from mocu.engine.posterior import ROOT
from mocu.errors import InputError
from mocu.planning.design import MAX_STEPS
from mocu.planning.oracle import Foresight, Oracle
from mocu.planning.policies import MIN_INFORMATION
from mocu.planning.rules import Rules, extend
from mocu.planning.search import max_beliefs

SECONDS = 4.0
MIN_BELIEFS = 200
MAX_SETS = 2000


class Chosen(NamedTuple):
    members: tuple[int, ...]
    left: float
    """The expected MOCU after them, and after those under way."""
    error: float | None
    """Its standard error, where joint outcomes were sampled."""
    approximate: bool = False
    """Not every set was tried."""


class _Joint(NamedTuple):
    """The joint outcomes of some experiments."""

    beliefs: Ints
    chances: Floats
    thinned: bool

    def then(self, first: int, outcome_chances: Floats, limit: int) -> "_Joint":
        """With one more experiment, whose results start at `first`. At most `limit` are kept."""
        flow = (self.chances[:, None] * outcome_chances).ravel()
        if thinned := bool(np.count_nonzero(flow) > limit):
            rng = np.random.default_rng(self.beliefs.shape[1] + 1)
            flow = rng.multinomial(limit, flow / flow.sum()) / limit
        parent, outcome = np.divmod(np.flatnonzero(flow), outcome_chances.shape[1])
        beliefs, place = distinct_rows(extend(self.beliefs[parent], first + outcome))
        return _Joint(beliefs, binned(place, flow[flow > 0]), self.thinned or thinned)


class _Falls(NamedTuple):
    """By how much each further experiment would lower MOCU, after the joint outcomes."""

    mocu: Floats
    """(beliefs,)"""
    chance: Floats
    """(beliefs, results)"""
    fall: Floats
    error: Floats | None

    @classmethod
    def of(cls, foresight: Foresight, rules: Rules, joint: _Joint, limit: int) -> "_Falls":
        mocu, chance, left = foresight.outlook(joint.beliefs)
        # Sampled outcomes estimate only the further fall, which varies less than MOCU does.
        falls = mocu[:, None] - rules.by_experiment(chance * left)
        fall = joint.chances @ falls
        error = np.sqrt(joint.chances @ (falls - fall) ** 2 / limit) if joint.thinned else None
        return cls(mocu, chance, fall, error)


def _limit(oracle: Oracle, rules: Rules, size: int) -> int:
    return max(MIN_BELIEFS, int(max_beliefs(oracle, rules, SECONDS / 2) / max(size, 1)))


def _after(
    foresight: Foresight, rules: Rules, members: Sequence[int], limit: int
) -> tuple[_Joint, float]:
    """The members' joint outcomes, and the fall in MOCU that they bring."""
    joint, fall = _Joint(ROOT, np.ones(1), False), 0.0
    for member in members:
        falls, (first, last) = _Falls.of(foresight, rules, joint, limit), rules.first[member:][:2]
        joint, fall = (
            joint.then(first, falls.chance[:, first:last], limit),
            fall + falls.fall[member],
        )
    return joint, fall


def further_gains(
    foresight: Foresight, oracle: Oracle, rules: Rules, members: Sequence[int]
) -> tuple[Floats, Floats | None, float]:
    """What each experiment adds to the members, any error of that, and the members' own gain.

    The oracle only says how many joint outcomes there is time for.
    """
    limit = _limit(oracle, rules, len(members) + 1)
    joint, fall = _after(foresight, rules, members, limit)
    falls = _Falls.of(foresight, rules, joint, limit)
    return falls.fall, falls.error, fall


class _Set(NamedTuple):
    members: tuple[int, ...]
    left: float
    progress: float
    """Information or smoothed gain, which tells apart sets that leave the same MOCU."""
    joint: _Joint
    """Of the set without its last addition, whose outcomes have `last` as their chances."""
    last: tuple[int, Floats] | None = None
    error: float | None = None


def _extensions(
    chosen: _Set, oracle: Oracle, rules: Rules, limit: int, entropy: bool
) -> list[_Set]:
    joint = chosen.joint.then(*chosen.last, limit) if chosen.last else chosen.joint
    mocu, chance, fall, errors = _Falls.of(oracle, rules, joint, limit)
    if not (live := mocu > rules.tolerance + rules.tie).any():
        return []
    measure = oracle.information if entropy else oracle.smooth_gain
    progress = joint.chances[live] @ measure(joint.beliefs[live])
    allowed = rules.allowed(rules.first[None, list(chosen.members)])[0]
    return [
        _Set(
            members=tuple(sorted((*chosen.members, k))),
            left=max(0.0, chosen.left - fall[k]),
            progress=chosen.progress + progress[k],
            joint=joint,
            last=(rules.first[k], chance[:, rules.first[k] : rules.first[k + 1]]),
            error=None if errors is None else float(errors[k]) + (chosen.error or 0.0),
        )
        for k in np.flatnonzero(allowed).tolist()
    ]


def require_size(size: int) -> None:
    if not isinstance(size, Integral) or not 1 <= size <= MAX_STEPS:
        raise InputError(f"a batch has 1 to {MAX_STEPS:,} experiments, not {size!r}.")


def best_set(
    oracle: Oracle, rules: Rules, size: int, entropy: bool, under_way: Sequence[int] = ()
) -> Chosen:
    """Of up to `size` experiments. The rules have counted those under way already."""
    size = int(min(size, rules.longest))
    limit = _limit(oracle, rules, size + len(under_way))

    def rank(chosen: _Set) -> tuple[float, ...]:
        charge = rules.charge[list(chosen.members)].sum()
        value = 0.0 if entropy else round((chosen.left + charge) / (rules.tie or 1e-300))
        progress = round(chosen.progress / (MIN_INFORMATION if entropy else rules.tie or 1e-300))
        return value, -progress, len(chosen.members), *chosen.members

    joint, fall = _after(oracle, rules, under_way, limit)
    best = _Set((), max(0.0, oracle.posterior.mocu - fall), 0.0, joint)
    level, approximate = [best], False
    for _ in range(size):
        grown, room = dict[tuple[int, ...], _Set](), limit
        for tried, chosen in enumerate(level):
            if room <= 0 or tried * size >= MAX_SETS:
                approximate = True
                break
            longer = _extensions(chosen, oracle, rules, limit, entropy)
            room -= len(longer[0].joint.beliefs) if longer else 1
            grown = {each.members: each for each in longer} | grown
        level = sorted(grown.values(), key=rank)
        best = min([best, *level[:1]], key=rank)
    return Chosen(best.members, float(best.left), best.error, approximate)
