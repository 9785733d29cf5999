"""The prior over whole networks: a class for each topic, less what is empty or cyclic.

Topics that can spoil each other form a group. A small group is listed, so its weights are
exact. A large one is drawn by rejection, and its dropped weight is an estimate.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from math import prod
from typing import NamedTuple

import numpy as np

from mocu.arrays import Bools, Floats, Ints, distinct_rows
from mocu.errors import InputError
from mocu.models.knowledge_network.claims import Ballot, Claim
from mocu.models.knowledge_network.constraints import shape_of
from mocu.models.knowledge_network.families import Chosen, Family
from mocu.models.knowledge_network.network import Network, linked
from mocu.models.knowledge_network.regions import region_of
from mocu.models.knowledge_network.simplices import choose
from mocu.models.knowledge_network.voting import Topic, subject

MAX_LISTED = 1 << 17
MIN_KEPT = 1e-3
"""Of a group that is drawn by rejection."""
MAX_NAMED = 200

Edge = tuple[str, str]


class Dropped(NamedTuple):
    classes: str
    reason: str
    weight: float
    """Its share of the prior. Rows of different groups overlap, as independent events do."""


class Sample(NamedTuple):
    chosen: dict[int, Ints]
    tables: dict[str, Floats]
    """For each uncertain node, (entries, models)."""


@dataclass
class Group:
    topics: list[int]
    empties: list[tuple[Family, Bools]] = field(default_factory=list)
    loops: dict[Edge, tuple[int, Bools]] = field(default_factory=dict)
    """Edges that may lie on a cycle: a topic, and which of its classes have the edge."""
    listed: Ints | None = None
    """(topics, combinations) that are kept."""

    def edges(self, chosen: Chosen) -> Bools:
        return np.array([has[chosen[topic]] for topic, has in self.loops.values()])

    def cyclic(self, chosen: Chosen, models: int) -> Bools:
        """Peel off nodes without parents until none is left, or only cycles are."""
        if not self.loops:
            return np.zeros(models, bool)
        number = {node: k for k, node in enumerate({node for edge in self.loops for node in edge})}
        edges = self.edges(chosen)
        left = np.ones((len(number), models), bool)
        while True:
            fed = np.zeros_like(left)
            for (source, target), has in zip(self.loops, edges, strict=True):
                fed[number[target]] |= has & left[number[source]]
            if (fed == left).all():
                return np.logical_or.reduce(left)
            left = fed

    def kept(self, chosen: Chosen, models: int) -> Bools:
        spoilt = self.cyclic(chosen, models)
        for family, empty in self.empties:
            spoilt |= empty[family.numbers(chosen, models)]
        return ~spoilt

    def draw(self, rng: np.random.Generator, weights: Sequence[Floats], models: int) -> Ints:
        """(topics, models)"""
        if self.listed is not None:
            return self.listed.take(choose(rng, self.chances(self.listed, weights), models), axis=1)
        found = []
        tried = 0
        count = 0
        while count < models:
            if tried > 10 * (count + 10) / MIN_KEPT:
                raise InputError("these results leave almost no network that has no cycle.")
            drawn = self.propose(rng, weights, MAX_LISTED // 8)
            found.append(drawn[:, self.kept(self.as_chosen(drawn), drawn.shape[1])])
            tried, count = tried + drawn.shape[1], count + found[-1].shape[1]
        return np.hstack(found)[:, :models]

    def propose(self, rng: np.random.Generator, weights: Sequence[Floats], models: int) -> Ints:
        return np.array([choose(rng, weights[topic], models) for topic in self.topics], np.int16)

    def chances(self, combinations: Ints, weights: Sequence[Floats]) -> Floats:
        return np.prod([weights[k][row] for k, row in self.as_chosen(combinations).items()], axis=0)

    def as_chosen(self, combinations: Ints) -> dict[int, Ints]:
        return dict(zip(self.topics, combinations, strict=True))


class Classes:
    def __init__(self, network: Network, topics: Sequence[Topic], dynamic: bool) -> None:
        self.topics = topics
        self.priors = [topic.prior for topic in topics]
        self.edges: dict[Edge, tuple[int, Bools]] = {}
        """Each edge that statements may give: its topic, and the classes that have it."""
        touching: dict[str, dict[int, Topic]] = defaultdict(dict)
        for k, topic in enumerate(topics):
            for ballot in topic.ballots:
                _require_satisfiable(ballot)
            for j, claims in enumerate(topic.classes):
                for claim in (claim for claim in claims if claim.link != "independent"):
                    touching[claim.effect][k] = topic
                    for edge in ((cause, claim.effect) for cause in claim.causes):
                        if edge not in self.edges:
                            self.edges[edge] = k, np.zeros(len(topic.classes), bool)
                        self.edges[edge][1][j] = True
        stated = {subject(p, dynamic) for t in topics for b in t.ballots for p in b.claim.parts()}
        self.families: dict[str, Family] = {}
        self.parents: dict[str, tuple[str, ...]] = {}
        """All that any class has."""
        for node in network.states:
            known = network.known.get(node)
            parents = known.parents if known else ()
            disputed = [p for p in parents if subject(Claim((p,), node), dynamic) in stated]
            if disputed or node in touching or not known:
                self.families[node] = Family(node, network, touching.get(node, {}), disputed)
                parents = tuple(self.families[node].parents)
            self.parents[node] = parents

        self.groups = self._groups([] if dynamic else self._loops())
        self.chances = list(self.priors)
        """The chance of each class of each topic, once the dropped ones are gone."""
        self.dropped: list[Dropped] = []
        self.kept = prod(map(self._weigh, self.groups))

    def draw(
        self, rng: np.random.Generator, models: int, weights: Sequence[Floats] | None = None
    ) -> Sample:
        """`weights` replace the priors of each topic's classes."""
        chosen: dict[int, Ints] = {}
        for group in self.groups:
            chosen |= group.as_chosen(group.draw(rng, weights or self.priors, models))
        return Sample(chosen, {n: f.draw(rng, chosen, models) for n, f in self.families.items()})

    def allow(self, weights: Sequence[Floats]) -> bool:
        """Whether these weights of each topic's classes leave any network."""
        listed = ((group, group.listed) for group in self.groups if group.listed is not None)
        return all(w.any() for w in weights) and all(g.chances(c, weights).any() for g, c in listed)

    def _loops(self) -> list[list[Edge]]:
        """The edges of each strongly connected part of the graph of all possible edges."""
        edges = [(parent, node) for node, parents in self.parents.items() for parent in parents]
        if not _cycle(edges):
            return []
        if cycle := _cycle(edge for edge in edges if edge not in self.edges):
            raise InputError(f"the known tables form a cycle: {cycle}. For feedback, set `steps`.")
        from scipy.sparse import coo_array, csgraph

        number = {node: k for k, node in enumerate(self.parents)}
        ends = np.array([[number[node] for node in edge] for edge in edges]).T
        graph = coo_array((np.ones(len(edges)), tuple(ends)), (len(number),) * 2)
        part = csgraph.connected_components(graph, connection="strong")[1][ends]
        loops = defaultdict(list)
        for k in np.flatnonzero(part[0] == part[1]):
            loops[part[0, k]].append(edges[k])
        return list(loops.values())

    def _groups(self, loops: list[list[Edge]]) -> list[Group]:
        risky = [(f, f.empties()) for f in self.families.values() if f.may_be_empty]
        risky = [(family, empty) for family, empty in risky if empty.any()]
        looped = [[self.edges[edge][0] for edge in loop if edge in self.edges] for loop in loops]
        ties = [*zip(range(len(self.topics))), *(family.topics for family, _ in risky), *looped]
        groups = [Group(sorted(topics)) for topics in linked(ties)]
        group_of = {topic: group for group in groups for topic in group.topics}
        for family, empty in risky:
            group_of[family.topics[0]].empties.append((family, empty))
        for loop, (topic, *_) in zip(loops, looped, strict=True):
            always = topic, np.ones(len(self.priors[topic]), bool)
            group_of[topic].loops |= {edge: self.edges.get(edge, always) for edge in loop}
        return groups

    def _weigh(self, group: Group) -> float:
        """List what the group drops, and return the weight that it keeps."""
        counts = [len(self.priors[topic]) for topic in group.topics]
        if exact := prod(counts) <= MAX_LISTED:
            numbers = np.arange(prod(counts))
            strides = np.cumprod([1, *counts[:-1]])
            every = (numbers // strides[:, None] % np.array(counts)[:, None]).astype(np.int16)
            weights = group.chances(every, self.priors)
        else:
            every = group.propose(np.random.default_rng(0), self.priors, MAX_LISTED)
            weights = np.full(MAX_LISTED, 1 / MAX_LISTED)
        chosen = group.as_chosen(every)
        kept = group.kept(chosen, len(weights))
        group.listed = every[:, kept] if exact else None
        if kept.all():
            return 1.0
        dropped = sorted(_dropped(group, chosen, weights), key=lambda row: -row.weight)
        if weights[kept].sum() <= (0 if exact else MIN_KEPT):
            ballots = [ballot for topic in group.topics for ballot in self.topics[topic].ballots]
            raise InputError(_hopeless(ballots, dropped[0], exact))
        self.dropped += dropped
        for topic, count in zip(group.topics, counts, strict=True):
            shares = np.bincount(chosen[topic], weights * kept, count)
            self.chances[topic] = shares / shares.sum()
        return float(weights[kept].sum())


def _require_satisfiable(ballot: Ballot) -> None:
    parents = dict.fromkeys(ballot.claim.causes, 2)
    if ballot.claim.ranges and region_of(shape_of([ballot.claim], parents, parents)[0]).empty:
        raise InputError(
            f"no table can satisfy the statement {ballot.cited()}: its parts contradict each "
            "other. Correct it, or give it the weight 0."
        )


def _hopeless(ballots: list[Ballot], heaviest: Dropped, exact: bool) -> str:
    cited = ", ".join(ballot.cited() for ballot in ballots[:8]) + (" …" if len(ballots) > 8 else "")
    remedy = {
        "empty": 'Widen a range, or set `classes = "statements"` to weigh them as rivals.',
        "cyclic": "For feedback, set `steps`; or add a statement that disputes one of the edges.",
    }[heaviest.reason]
    return (
        f"{'no' if exact else 'almost no'} network can satisfy {cited}. The heaviest class is "
        f"{heaviest.reason}: {heaviest.classes}. {remedy}"
    )


def _cycle(edges: Iterable[Edge]) -> str | None:
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for source, target in edges:
        sorter.add(target, source)
    try:
        sorter.prepare()
    except CycleError as error:
        nodes = error.args[1][1:]
        first = nodes.index(min(nodes))
        return " -> ".join(nodes[first:] + nodes[: first + 1])
    return None


def _dropped(group: Group, chosen: Mapping[int, Ints], weights: Floats) -> Iterator[Dropped]:
    """Each combination counts once, under the first reason that applies."""
    left = weights.copy()
    for family, empty in group.empties:
        numbers = family.numbers(chosen, len(left))
        lost = np.bincount(numbers, left, family.count) * empty
        for number in np.flatnonzero(lost).tolist():
            yield Dropped("; ".join(map(str, family.claims(number))), "empty", float(lost[number]))
        left[empty[numbers]] = 0
    if (cyclic := group.cyclic(chosen, len(left)) & (left > 0)).any():
        graphs, which = distinct_rows(group.edges(chosen).T[cyclic].view(np.int8))
        lost = np.bincount(which, left[cyclic])
        cycles = defaultdict[str, float](float)
        order = np.argsort(-lost, kind="stable")
        for k in order[:MAX_NAMED]:
            cycles[
                str(_cycle(e for e, has in zip(group.loops, graphs[k], strict=True) if has))
            ] += lost[k]
        if len(order) > MAX_NAMED:
            cycles["further networks with a cycle"] = lost[order[MAX_NAMED:]].sum()
        yield from (Dropped(cycle, "cyclic", float(weight)) for cycle, weight in cycles.items())
