"""Policies: for each belief of a batch, which experiment to run, or to stop."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from mocu.arrays import Bools, Floats, Ints, ratio, row_keys
from mocu.decisions import Guided
from mocu.planning.oracle import Foresight, Oracle, Outlook
from mocu.planning.rules import STOP, Rules
from mocu.planning.search import Level, max_beliefs, search, search_size

if TYPE_CHECKING:
    from mocu.planning.lattice import Lattice

STALL_SECONDS = 0.03
"""What a stalled greedy step may spend on a search of any depth."""
PAIR_SECONDS = (0.1, 2.0)
"""And on one of two steps: more where there are prices, since the alternative is then to stop."""
MIN_SHARE = 0.05
MIN_INFORMATION = 1e-9


class Frontier:
    """Beliefs of one depth. Their outlook is computed once, if anyone asks."""

    def __init__(self, foresight: Foresight, beliefs: Ints) -> None:
        self._foresight, self.beliefs = foresight, beliefs

    @cached_property
    def outlook(self) -> Outlook:
        return self._foresight.outlook(self.beliefs)


class Policy(ABC):
    """A choice depends on its own belief alone, never on the rest of the batch."""

    name: str
    approximate = False
    deterministic = True
    value: float | None = None
    """The remaining MOCU plus charges at the horizon, where that is known without a walk."""

    def __init__(self, oracle: Oracle, rules: Rules) -> None:
        self.oracle, self.rules = oracle, rules
        self.foresight: Foresight = oracle
        self.belief_seconds = oracle.belief_seconds

    def frontier(self, beliefs: Ints) -> Frontier:
        return Frontier(self.foresight, beliefs)

    @abstractmethod
    def choose(self, frontier: Frontier) -> Ints:
        """An experiment or STOP for each belief."""

    def odds(self, frontier: Frontier) -> Floats:
        """(beliefs, experiments): the chance of running each; all zero where the policy stops."""
        return (self.choose(frontier)[:, None] == np.arange(len(self.rules.price))).astype(float)

    def pays(self, step: int) -> bool:
        """Whether the experiment of this step, counted from 1, has yet to be paid for."""
        return True

    def _worth_trying(self, frontier: Frontier) -> Bools:
        # At the root the posterior knows MOCU, which spares the dearer look ahead.
        at_root = frontier.beliefs.shape[1] == 0
        mocu = np.array([self.oracle.posterior.mocu]) if at_root else frontier.outlook.mocu
        return self.rules.worth_trying(frontier.beliefs, mocu)


def _largest(gains: Floats, allowed: Bools, tie: float) -> Ints:
    gains = np.where(allowed, gains, 0.0)
    largest = gains.max(axis=1, keepdims=True)
    return np.where(
        largest[:, 0] > tie, np.argmax(allowed & (gains >= largest - tie), axis=1), STOP
    )


class Fixed(Policy):
    """Runs the experiments that are under way and then those that are added, whatever they give."""

    name = "fixed"

    def __init__(
        self, oracle: Oracle, rules: Rules, under_way: Sequence[int], added: Sequence[int]
    ) -> None:
        self.added, self._members = added, (*under_way, *added)
        self._paid = len(under_way)
        every = np.ones(len(rules.price), bool)
        free = replace(rules, open=every, repeatable=every, budget=np.inf)
        super().__init__(oracle, free.within(len(self._members)))

    def choose(self, frontier: Frontier) -> Ints:
        return np.full(len(frontier.beliefs), self._members[frontier.beliefs.shape[1]])

    def pays(self, step: int) -> bool:
        return step > self._paid


class Entropy(Policy):
    """The experiment that says most about the model, whatever that means for the decision."""

    name = "entropy"

    def choose(self, frontier: Frontier) -> Ints:
        information = self.oracle.information(frontier.beliefs)
        return _largest(information, self._worth_trying(frontier), MIN_INFORMATION)


class Random(Policy):
    name = "random"
    deterministic = False

    def __init__(self, oracle: Oracle, rules: Rules, seed: int) -> None:
        super().__init__(oracle, rules)
        self._seed = seed, len(oracle.posterior.history)

    def odds(self, frontier: Frontier) -> Floats:
        allowed = self._worth_trying(frontier).astype(float)
        return ratio(allowed, allowed.sum(axis=1, keepdims=True))

    def choose(self, frontier: Frontier) -> Ints:
        draws = np.random.default_rng(self._seed).random(len(self.rules.price)) + 1
        return _largest(draws, self._worth_trying(frontier), 0.0)


class Greedy(Policy):
    """The least remaining MOCU plus price.

    Where no single experiment gains, it starts the shortest plan that does. Where that search
    grows too large, it takes the free experiment with the best smoothed gain or, failing that,
    the most information. A `Guided` decision's smoothed gain comes first.
    """

    name = "greedy"

    def choose(self, frontier: Frontier) -> Ints:
        rules, (mocu, chance, left) = self.rules, frontier.outlook
        allowed = rules.worth_trying(frontier.beliefs, mocu)
        values = rules.by_experiment(chance * left) + rules.charge
        choice = rules.pick(values, values, mocu, allowed)
        if isinstance(decision := self.oracle.posterior.problem.decision, Guided):
            led = np.flatnonzero(((choice == STOP) | decision.always) & allowed.any(axis=1))
            if len(led):
                gains = self.oracle.smooth_gain(frontier.beliefs[led]) - rules.charge
                guided = _largest(gains, allowed[led], rules.tie)
                choice[led] = np.where(guided == STOP, choice[led], guided)
        stalled = np.flatnonzero((choice == STOP) & allowed.any(axis=1))
        if len(stalled):
            choice[stalled] = self._unstall(frontier.beliefs[stalled], allowed[stalled])
        return choice

    def _first_steps(self, beliefs: Ints, depth: int) -> Ints:
        """Of the best plan of `depth` steps from each belief."""
        oracle, rules = self.oracle, self.rules
        keys = [(depth, belief.tobytes()) for belief in beliefs]
        new = [k for k, key in enumerate(keys) if key not in oracle.searched]
        batch = max(1, int(max_beliefs(oracle, rules, 10.0) / search_size(rules, depth)))
        for some in (new[start : start + batch] for start in range(0, len(new), batch)):
            choice = search(oracle, rules, beliefs[some], depth, np.inf)[0].choice
            oracle.searched.update(zip((keys[k] for k in some), choice.tolist(), strict=True))
        return np.array([oracle.searched[key] for key in keys])

    def _unstall(self, beliefs: Ints, allowed: Bools) -> Ints:
        oracle, rules = self.oracle, self.rules
        choice, stalled = np.full(len(beliefs), STOP), np.arange(len(beliefs))
        # Without prices a plan goes on after a stall, so a long one shares its time among many.
        priced, left = bool(rules.charge[rules.open].any()), rules.depth - beliefs.shape[1]
        share = 1.0 if priced or left <= 3 else max(MIN_SHARE, (3 / left) ** 2)
        for depth in count(2):
            if not len(stalled) or depth > rules.longest - beliefs.shape[1]:
                return choice
            size = search_size(rules, depth)
            seconds = PAIR_SECONDS[priced] if depth == 2 else STALL_SECONDS * (1 - depth**2 / 300)
            if size > max_beliefs(oracle, rules, share * seconds):
                break
            choice[stalled] = self._first_steps(beliefs[stalled], depth)
            stalled = stalled[choice[stalled] == STOP]
        free = allowed & (rules.charge == 0)
        for gain, tie in ((oracle.smooth_gain, rules.tie), (oracle.information, MIN_INFORMATION)):
            stalled = np.flatnonzero((choice == STOP) & free.any(axis=1))
            if len(stalled):
                choice[stalled] = _largest(gain(beliefs[stalled]), free[stalled], tie)
        return choice


class LookAhead(Greedy):
    """At each step, the start of the best short plan; greedy where that plan is to stop."""

    def __init__(self, oracle: Oracle, rules: Rules, depth: int) -> None:
        super().__init__(oracle, rules)
        self._depth, self.name = depth, f"look-ahead of {depth}"
        self.belief_seconds *= search_size(rules, depth)

    def choose(self, frontier: Frontier) -> Ints:
        beliefs = frontier.beliefs
        depth = min(self._depth, self.rules.depth - beliefs.shape[1])
        choice = self._first_steps(beliefs, depth)
        if (stopped := choice == STOP).any():
            choice[stopped] = super().choose(self.frontier(beliefs[stopped]))
        return choice


class Searched(Policy):
    """The optimal policy, as `search` found it."""

    name = "dp"

    def __init__(self, oracle: Oracle, rules: Rules, levels: list[Level]) -> None:
        super().__init__(oracle, rules)
        self._levels, self.value = levels, float(levels[0].value[0])

    def choose(self, frontier: Frontier) -> Ints:
        beliefs = frontier.beliefs
        if beliefs.shape[1] >= len(self._levels):
            return np.full(len(beliefs), STOP)
        level = self._levels[beliefs.shape[1]]
        known, asked = row_keys(level.beliefs), row_keys(beliefs)
        places = known.searchsorted(asked).clip(max=len(known) - 1)
        return np.where(known[places] == asked, level.choice[places], STOP)


class OnLattice(Policy):
    """The optimal policy of a product class."""

    name = "dp"

    def __init__(self, oracle: Oracle, rules: Rules, lattice: "Lattice") -> None:
        super().__init__(oracle, rules)
        self.foresight = self._lattice = lattice
        self.value = lattice.value
        self.belief_seconds = 1e-7 * float(rules.first[-1])

    def choose(self, frontier: Frontier) -> Ints:
        return self._lattice.choose(frontier.beliefs)
