"""The hierarchical prior over the classes of each topic.

    p(dependence) p(direction | dependence) p(kind | direction) Π p(ratio, difference, bound | kind)

Each factor is a weighted count among the statements that agree so far and are not silent.
A *topic* is a pair of nodes, or all the pairs that statements with several causes tie together.
Those statements first vote among themselves. The winner then takes their whole weight into the
vote on each of its edges, and holds if it wins them all.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, pairwise, product
from math import prod
from typing import TypeVar

import numpy as np

from mocu.arrays import Bools, Floats
from mocu.errors import InputError
from mocu.models.knowledge_network.claims import MONOTONE, Ballot, Claim, listing
from mocu.models.knowledge_network.details import Vote
from mocu.models.knowledge_network.intervals import Interval, interval_text
from mocu.models.knowledge_network.network import linked

MAX_CLASSES = 5000

Class = tuple[Claim, ...]
T = TypeVar("T", bound=Hashable)


@dataclass(frozen=True)
class Topic:
    name: str
    ballots: list[Ballot]
    classes: list[Class]
    """An association is listed twice, once with each direction."""
    prior: Floats
    tallies: list[Vote]

    @cached_property
    def labels(self) -> list[str]:
        def label(claims: Class) -> str:
            told = [part for claim in claims if len(claim.causes) > 1 for part in claim.parts()]
            return "; ".join(str(claim) for claim in claims if claim not in told)

        return list(map(label, self.classes))

    @cached_property
    def holds(self) -> Bools:
        """(statements, classes)"""
        rows = {
            c: [_holds(c, claims) for claims in self.classes]
            for c in {b.claim for b in self.ballots}
        }
        return np.array([rows[ballot.claim] for ballot in self.ballots])


def _nodes(claim: Claim) -> tuple[str, ...]:
    return *claim.causes, claim.effect


def _holds(said: Claim, claims: Class) -> bool:
    def implied(part: Claim) -> bool:
        return any({*_nodes(c)} == {*_nodes(part)} and c.implies(part) for c in claims)

    if said.ranges or said.kind not in ("", MONOTONE):
        return implied(said)
    return all(map(implied, said.parts())) and not any(map(said.clashes, claims))


def subject(claim: Claim, dynamic: bool) -> tuple[str, ...]:
    """In a static network A → B and B → A are rivals. Over time they are feedback."""
    return _nodes(claim) if dynamic or len(claim.causes) != 1 else tuple(sorted(_nodes(claim)))


def list_topics(ballots: Sequence[Ballot], dynamic: bool, whole: bool) -> list[Topic]:
    """With `whole`, each statement is a class, and there is no vote on features."""
    edges = [[subject(part, dynamic) for part in ballot.claim.parts()] for ballot in ballots]
    parts = linked(edges)
    number = {edge: k for k, part in enumerate(parts) for edge in part}
    members: list[list[Ballot]] = [[] for _ in parts]
    for ballot, (edge, *_) in zip(ballots, edges, strict=True):
        members[number[edge]].append(ballot)
    return [_topic(some, dynamic, _Vote(whole)) for some in members]


def _topic(ballots: list[Ballot], dynamic: bool, vote: "_Vote") -> Topic:
    def by_subject(some: list[Ballot]) -> list[list[Ballot]]:
        keys = [subject(ballot.claim, dynamic) for ballot in some]
        return [
            [b for b, k in zip(some, keys, strict=True) if k == key] for key in dict.fromkeys(keys)
        ]

    def by_edge(some: list[Ballot]) -> list[list[Ballot]]:
        return by_subject([b._replace(claim=part) for b in some for part in b.claim.parts()])

    singles = [ballot for ballot in ballots if len(ballot.claim.causes) < 2]
    joints = by_subject([ballot for ballot in ballots if len(ballot.claim.causes) > 1])
    weights = [sum(ballot.weight for ballot in joint) for joint in joints]
    prior: dict[Class, float] = defaultdict(float)
    for winners, chance in _combined([vote.classes(joint) for joint in joints], ballots):
        delegates = list(map(Ballot, winners, weights))
        votes = [_Vote(vote.whole).classes(edge) for edge in by_edge(singles + delegates)]
        for edges, share in _combined(votes, ballots):
            standing = [
                b
                for b in delegates
                if b.claim.link == "directed" and all(_holds(p, edges) for p in b.claim.parts())
            ]
            for kept, part in _without_clashes(standing):
                prior[(*kept, *edges)] += chance * share * part
        _require_few(len(prior), ballots)
    for edge in by_edge(ballots):
        if not any(len(edge) == len(j) and edge[0].place == j[0].place for j in joints):
            vote.classes(edge)
    effects = dict.fromkeys(ballot.claim.effect for ballot in ballots)
    causes = dict.fromkeys(c for ballot in ballots for c in ballot.claim.causes)
    name = listing([*(cause for cause in causes if cause not in effects), *effects])
    return Topic(name, ballots, list(prior), np.array(list(prior.values())), vote.tallies)


def _require_few(count: int, ballots: Sequence[Ballot]) -> None:
    if count > MAX_CLASSES:
        raise InputError(
            f"the statements around {ballots[0].cited()} make over {MAX_CLASSES:,} classes. "
            "Round their ranges, so that they share ends."
        )


def _combined(
    votes: Sequence[dict[T, float]], ballots: Sequence[Ballot]
) -> Iterator[tuple[tuple[T, ...], float]]:
    _require_few(prod(map(len, votes)), ballots)
    for sides in product(*votes):
        yield sides, prod(vote[side] for vote, side in zip(votes, sides, strict=True))


def _without_clashes(ballots: list[Ballot]) -> Iterator[tuple[Class, float]]:
    """Of a synergy and an antagonism between the same causes, one prevails, by weight."""
    for pair in combinations(ballots, 2):
        if pair[0].claim.clashes(pair[1].claim):
            for winner, loser in (pair, pair[::-1]):
                for kept, share in _without_clashes([b for b in ballots if b is not loser]):
                    yield kept, share * winner.weight / (winner.weight + loser.weight)
            return
    yield tuple(ballot.claim for ballot in ballots), 1.0


class _Vote:
    """Votes on one subject at a time, and keeps the tallies."""

    def __init__(self, whole: bool) -> None:
        self.whole = whole
        self.tallies = list[Vote]()

    def classes(self, ballots: list[Ballot]) -> dict[Claim, float]:
        about = listing(_nodes(ballots[0].claim))
        if self.whole:
            sides = self._count(about, "statement", ballots, lambda claim: [claim], str)
            found = {claim: share for claim, (share, _) in sides.items()}
        else:
            found = dict(self._by_features(about, ballots))
        classes: dict[Claim, float] = defaultdict(float)
        for claim, share in found.items():
            ways = [claim, claim.reversed()] if claim.link == "associated" else [claim]
            for way in ways:
                classes[way] += share / len(ways)
        return classes

    def _by_features(self, about: str, ballots: list[Ballot]) -> Iterator[tuple[Claim, float]]:
        def dependence(claim: Claim) -> list[str]:
            return ["independent" if claim.link == "independent" else "dependent"]

        def direction(claim: Claim) -> list[Claim]:
            bare = Claim(claim.causes, claim.effect, claim.link)
            return [min(bare, bare.reversed(), key=_nodes) if bare.link == "associated" else bare]

        def kind(claim: Claim) -> list[Claim]:
            return [replace(claim, ranges=())] if claim.kind else []

        sides = self._count(about, "dependence", ballots, dependence, str)
        if "independent" in sides:
            yield sides["independent"][1][0].claim, sides["independent"][0]
        dependent, voters = sides.get("dependent", (0.0, []))
        for way, (directed, some) in self._count(
            about, "direction", voters, direction, str
        ).items():
            silent = [ballot for ballot in some if not ballot.claim.kind]
            kinds = self._count(str(way), "kind", some, kind, str) or {way: (1.0, [])}
            for claim, (share, agreed) in kinds.items():
                for ranges, part in self._by_ranges(str(claim), agreed + silent):
                    yield replace(claim, ranges=ranges), dependent * directed * share * part

    def _by_ranges(
        self, about: str, ballots: list[Ballot]
    ) -> Iterator[tuple[tuple[tuple[str, Interval], ...], float]]:
        """Cut each feature at all ends. A statement gives its whole weight to each of its cells."""

        def vote(feature: str) -> dict[tuple[str, Interval], float]:
            def stated(claim: Claim) -> list[Interval]:
                return [ends for key, ends in claim.ranges if key == feature]

            def covered(claim: Claim) -> list[Interval]:
                return [c for low, high in stated(claim) for c in cells if low <= c[0] < high]

            cuts = {end for ballot in ballots for ends in stated(ballot.claim) for end in ends}
            cells = list(pairwise(sorted(cuts)))
            sides = self._count(about, feature, ballots, covered, interval_text, cells)
            return {(feature, cell): share for cell, (share, _) in sides.items()}

        features = sorted({key for ballot in ballots for key, _ in ballot.claim.ranges})
        return _combined(list(map(vote, features)), ballots)

    def _count(
        self,
        about: str,
        feature: str,
        ballots: list[Ballot],
        sides_of: Callable[[Claim], list[T]],
        text: Callable[[T], str],
        order: Sequence[T] = (),
    ) -> dict[T, tuple[float, list[Ballot]]]:
        """Each side's share of the weight, and its voters."""
        voters: dict[T, list[Ballot]] = {side: [] for side in order}
        for ballot in ballots:
            for side in sides_of(ballot.claim):
                voters.setdefault(side, []).append(ballot)
        weights = {side: sum(b.weight for b in some) for side, some in voters.items() if some}
        total = sum(weights.values())
        for side, weight in weights.items() if len(weights) > 1 else ():
            sources = [ballot.source or ballot.place for ballot in voters[side]]
            self.tallies.append(
                Vote(
                    subject=about,
                    feature=feature,
                    side=text(side),
                    weight=weight,
                    share=weight / total,
                    sources=sources,
                )
            )
        return {side: (weight / total, voters[side]) for side, weight in weights.items()}
