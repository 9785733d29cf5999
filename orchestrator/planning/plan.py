"""A policy written out: its first step or its reason to stop, and its tree."""

import numpy as np

from mocu.arrays import Ints
from mocu.engine.posterior import ROOT
from mocu.planning.policies import Policy
from mocu.planning.rules import STOP, Rules, extend
from mocu.reports.plan_tree import Node

MAX_NODES = 1100
"""The tree is cut at the depth that would pass this size; the plan's figures are not."""
MAX_FIRST_OUTCOMES = 2**14
"""But the outcomes of the first experiment are always there."""


def first_step(policy: Policy) -> int:
    return int(policy.choose(policy.frontier(ROOT))[0]) if policy.rules.depth else STOP


def reason_to_stop(rules: Rules, mocu: float) -> str:
    offered = rules.allowed(ROOT)[0]
    if mocu <= rules.tolerance + rules.tie:
        if rules.tolerance:
            return f"MOCU is within the tolerance of {rules.tolerance:g}"
        return "MOCU is zero: one operator is best under every model that is still possible"
    if rules.steps == 0:
        return "the horizon has been reached"
    if not rules.open.any():
        return "no experiment is left to run"
    if not offered.any():
        return "the budget is spent: no experiment is affordable"
    if rules.charge[offered].any():
        return "no experiment is worth its price"
    within = "" if rules.steps is None else " within the horizon"
    return f"no experiment can change the decision{within}"


def tree_of(policy: Policy, mocu: float) -> Node:
    """`mocu` is that at the root. The policy itself may see only the part that it can lower."""
    seen = policy.oracle.posterior.mocu
    return _subtrees(policy, ROOT, [(None, 1.0, mocu)], MAX_NODES, mocu - seen)[0]


def _subtrees(
    policy: Policy,
    beliefs: Ints,
    arrivals: list[tuple[str | None, float, float]],
    room: int,
    unseen: float,
) -> list[Node]:
    """One node for each belief, given the outcome that led there, its chance and its MOCU."""
    rules, posterior = policy.rules, policy.oracle.posterior
    experiments = posterior.problem.experiments
    choice = np.full(len(beliefs), STOP)
    branches: list[list[Node]] = [[] for _ in beliefs]
    if beliefs.shape[1] < rules.depth:
        frontier = policy.frontier(beliefs)
        choice, (_, chance, left) = policy.choose(frontier), frontier.outlook
        parent, result = np.nonzero((choice[:, None] == rules.owner) & (chance > 0))
        if (
            0 < len(parent) <= (room if beliefs.shape[1] else MAX_FIRST_OUTCOMES)
            and beliefs.shape[1] < 50
        ):
            outcomes = [
                experiments[e].outcomes[r - rules.first[e]]
                for e, r in zip(choice[parent], result, strict=True)
            ]
            ahead = zip(
                outcomes,
                chance[parent, result].tolist(),
                (left[parent, result] + unseen).tolist(),
                strict=True,
            )
            children = _subtrees(
                policy, extend(beliefs[parent], result), list(ahead), room - len(parent), unseen
            )
            for k, child in zip(parent, children, strict=True):
                branches[k].append(child)
    means = policy.oracle.means(beliefs) if beliefs.shape[1] else posterior.means[None]
    return [
        Node(
            *arrival,
            operator=posterior.problem.decision.robust(row, rules.tie).operator,
            experiment=None if chosen == STOP else experiments[chosen].name,
            branches=tuple(below),
        )
        for arrival, row, chosen, below in zip(arrivals, means, choice, branches, strict=True)
    ]
