"""What a statement, or a class of models, says about one effect and some of its causes."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from mocu.models.knowledge_network.intervals import Interval, interval_text

Link = Literal["directed", "associated", "independent"]
MONOTONE, ANTAGONISM = "synergy", "antagonism"


@dataclass(frozen=True)
class Claim:
    causes: tuple[str, ...]
    """Sorted. With none, the claim only bounds the effect's table."""
    effect: str
    link: Link = "directed"
    kind: str = ""
    """Empty where the claim is silent. One cause with a sign is `MONOTONE`."""
    signs: tuple[int, ...] = ()
    """With a kind: 1 for each cause that raises the effect, and −1 for each that lowers it."""
    ranges: tuple[tuple[str, Interval], ...] = ()
    """Sorted by feature: "difference", "p" and the causes' states, and "ratio"."""

    def parts(self) -> list["Claim"]:
        """What it says about each edge on its own."""
        if len(self.causes) < 2:
            return [self]
        kind = MONOTONE if self.kind else ""
        return [
            Claim((cause,), self.effect, self.link, kind, self.signs[k : k + 1])
            for k, cause in enumerate(self.causes)
        ]

    def reversed(self) -> "Claim":
        return replace(self, causes=(self.effect,), effect=self.causes[0])

    def implies(self, other: "Claim") -> bool:
        """For two claims about the same nodes."""
        if other.link != "directed":
            return (self.link == "independent") == (other.link == "independent")
        kinds = (self.kind, MONOTONE) if self.kind != ANTAGONISM else (self.kind,)
        mine = dict(self.ranges)
        return (
            (self.link, self.causes, self.effect) == (other.link, other.causes, other.effect)
            and (not other.kind or (other.kind in kinds and self.signs == other.signs))
            and all(
                key in mine and low <= mine[key][0] and mine[key][1] <= high
                for key, (low, high) in other.ranges
            )
        )

    def clashes(self, other: "Claim") -> bool:
        """Whether one has two causes act together where the other has them interfere."""
        kinds = {self.kind, other.kind} - {""}
        return len(kinds) == 2 and ANTAGONISM in kinds and len({*self.causes} & {*other.causes}) > 1

    def relation(self) -> str:
        causes = listing(self.causes)
        effect = self.effect
        if not self.causes:
            return effect
        if self.link == "independent":
            return f"{effect} is independent of {causes}"
        if self.link == "associated":
            return f"{listing(sorted([causes, effect]))} are associated"
        verb = "affect" if not self.kind else "raise" if 1 in self.signs else "lower"
        if len(self.causes) == 1:
            return f"{causes} {verb}s {effect}"
        if self.kind and self.signs != (1,) * len(self.signs):
            pairs = zip(self.causes, self.signs, strict=True)
            causes = listing([f"!{name}" if sign < 0 else name for name, sign in pairs])
            verb = "raise"
        return f"{causes} {verb} {effect}" + (f" in {self.kind}" if self.kind else "")

    def __str__(self) -> str:
        ranges = (f"{key} {interval_text(ends)}" for key, ends in reversed(self.ranges))
        return ", ".join([self.relation(), *ranges])


class Ballot(NamedTuple):
    """A statement, ready to vote."""

    claim: Claim
    weight: float
    name: str = ""
    source: str = ""
    place: str = ""

    def cited(self) -> str:
        return f"“{self.name}” ({', '.join(filter(None, [self.source, self.place]))})"


def listing(names: "list[str] | tuple[str, ...]") -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
