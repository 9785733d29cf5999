"""From a design to a policy: exact dynamic programming where it fits, an approximation beyond."""

from contextlib import suppress

import numpy as np

from mocu.engine.posterior import ROOT
from mocu.memory import require_memory, usable_memory
from mocu.planning import policies
from mocu.planning.design import Design
from mocu.planning.oracle import Oracle
from mocu.planning.rules import Rules
from mocu.planning.search import ENTRY_BYTES, TooLarge, max_beliefs, search, search_size
from mocu.planning.walk import PATHS, TRUTHS_SECONDS, truths_for, walk
from mocu.problem import Problem
from mocu.sampling.weights import standard_error

EXACT_SECONDS = 60.0
LOOK_AHEAD_SECONDS = 10.0
HOPEFUL_SECONDS = 3.0
"""For a search whose upper bound is too large, but which pruning may rescue."""
QUICK_SECONDS = 0.02
"""A shorter search ends long before the lattice's kernels would have loaded."""


def _on_lattice(problem: Problem, rules: Rules, exact: bool) -> bool:
    if not problem.catalogue.factored or rules.depth < 2:
        return False
    from mocu.planning import lattice  # numba loads only for studies that need it

    limit = min(usable_memory() / lattice.BELIEF_BYTES, np.inf if exact else lattice.MAX_BELIEFS)
    return rules.belief_counts(rules.depth).sum() <= limit and lattice.applies(problem, rules)


def require_plannable(problem: Problem, design: Design, rules: Rules) -> None:
    """Refuse, before any cost is evaluated, an exact plan that cannot fit the memory."""
    if design.policy == "dp" and design.exact and rules.depth > 1:
        if _on_lattice(problem, rules, exact=True):
            return
        require_memory(
            search_size(rules, rules.depth) * int(rules.first[-1]) * ENTRY_BYTES,
            f"an exact plan of {rules.depth} steps",
            "Lower the horizon, or remove `exact = true` to get an approximate plan.",
        )


def select(design: Design, oracle: Oracle, rules: Rules, share: float = 1.0) -> policies.Policy:
    """`share` scales the time for an approximate plan, where many will be made and followed."""
    if design.policy == "entropy":
        return policies.Entropy(oracle, rules)
    if design.policy == "random":
        return policies.Random(oracle, rules, design.seed)
    if design.policy == "greedy" or rules.depth < 2:
        return policies.Greedy(oracle, rules)
    size = search_size(rules, rules.depth)
    if size > max_beliefs(oracle, rules, QUICK_SECONDS):
        if _on_lattice(oracle.posterior.problem, rules, design.exact):
            from mocu.planning.lattice import Lattice

            return policies.OnLattice(oracle, rules, Lattice(oracle, rules))
        require_plannable(oracle.posterior.problem, design, rules)
    limit = max_beliefs(oracle, rules, np.inf if design.exact else EXACT_SECONDS)
    if size > limit:
        limit = max_beliefs(oracle, rules, share * HOPEFUL_SECONDS)
    with suppress(TooLarge):
        return policies.Searched(oracle, rules, search(oracle, rules, ROOT, rules.depth, limit))
    return _approximate(oracle, rules, design.seed, share)


def _approximate(oracle: Oracle, rules: Rules, seed: int, share: float) -> policies.Policy:
    """Greedy, unless bounded look-ahead or most information is found to do better.

    Each is followed to the horizon. Where that is by simulation, a rival must win by two
    standard errors on the same truths.
    """
    best: policies.Policy = policies.Greedy(oracle, rules)
    rivals: list[policies.Policy] = [policies.Entropy(oracle, rules)]
    branching = float(np.diff(rules.first)[rules.open].max())
    nodes = sum(min(PATHS[0], branching ** min(step, 16)) for step in range(rules.depth))
    limit = max_beliefs(oracle, rules, share * LOOK_AHEAD_SECONDS) / nodes
    depth = 1
    while depth + 1 < rules.depth and search_size(rules, depth + 1) <= limit:
        depth += 1
    if depth > 1:
        rivals.append(policies.LookAhead(oracle, rules, depth))
    # Not the truths that will report the winner's worth.
    truths = truths_for(rivals[-1] if depth > 1 else best, seed + 1, share)
    to_beat = walk(best, truths, share * TRUTHS_SECONDS).objective
    for rival in rivals:
        objective = walk(rival, truths, share * TRUTHS_SECONDS).objective
        lead = to_beat - objective
        if lead.mean() > 2 * standard_error(lead) + rules.tie:
            best, to_beat = rival, objective
    best.approximate = True
    return best
