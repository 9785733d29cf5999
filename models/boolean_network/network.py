"""A network as it was read, and the ways in which a gene's rule can be altered."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from mocu.errors import InputError, suggestion
from mocu.inputs import logic
from mocu.inputs.logic import Atom, Proposition
from mocu.inputs.logic_parser import Parser

MAX_GENES = 2000
MAX_TABULATED = 20
"""The sign of an edge is found from a truth table, for rules with up to so many regulators."""

Mixture = tuple[tuple[float, Proposition], ...]
"""A gene's rules, each with the chance that a step uses it."""


@dataclass(frozen=True)
class Majority:
    """On where Σ sign × regulator is positive, off where negative, and unchanged on a tie."""

    gene: str
    """Whose rule it is."""
    signs: Mapping[str, int]
    """1 or −1 for each regulator."""

    @property
    def regulators(self) -> list[str]:
        """The genes that it reads."""
        return list(self.signs)

    def altered(self, reverse: Collection[str], silence: Collection[str]) -> Mixture:
        """With some edges reversed, and some silenced."""
        signs = {a: -s if a in reverse else s for a, s in self.signs.items() if a not in silence}
        # Counting a suppressor's absence as a vote turns Σ sign × regulator into a count. The
        # gene's own value is one more vote, which decides exactly the ties.
        votes = [Atom(a) if sign > 0 else logic.Not(Atom(a)) for a, sign in signs.items()]
        suppressors = sum(sign < 0 for sign in signs.values())
        return ((1.0, logic.AtLeast(suppressors + 1, (*votes, Atom(self.gene)))),)

    def sign(self, regulator: str) -> int:
        """1 or −1."""
        return self.signs[regulator]


@dataclass(frozen=True)
class Logical:
    """A rule that is written out."""

    mixture: Mixture
    """One rule or, in a probabilistic network, several with their chances."""

    @cached_property
    def regulators(self) -> list[str]:
        """The genes that it reads."""
        return list(dict.fromkeys(g for _, rule in self.mixture for g in logic.names_in(rule)))

    def altered(self, reverse: Collection[str], silence: Collection[str]) -> Mixture:
        """Silencing overrides reversal: the rule as written reads the regulator as 0."""
        reads: dict[str, Proposition] = {name: logic.Not(Atom(name)) for name in reverse}
        reads |= dict.fromkeys(silence, logic.FALSE)
        return tuple(
            (chance, logic.substitute(rule, lambda a: reads.get(a.name, a)))
            for chance, rule in self.mixture
        )

    def sign(self, regulator: str) -> int:
        """1 or −1 where the rule is monotone in the regulator, and otherwise 0."""
        others = [name for name in self.regulators if name != regulator]
        if len(others) >= MAX_TABULATED:
            return 0
        columns = dict(zip(others, logic.truth_columns(len(others)), strict=True))
        everywhere = (1 << (1 << len(others))) - 1
        raises = lowers = 0
        for _, rule in self.mixture:
            off, on = (
                logic.evaluate(rule, (columns | {regulator: value}).__getitem__, everywhere)
                for value in (0, everywhere)
            )
            raises, lowers = raises | on & ~off, lowers | off & ~on
        return bool(raises) - bool(lowers)


Rule = Majority | Logical


def always(rule: Proposition) -> Logical:
    return Logical(((1.0, rule),))


@dataclass(frozen=True)
class Network:
    """A gene without a rule has the majority rule over no regulators: it keeps its value."""

    rules: Mapping[str, Rule]
    """By gene."""
    edges: tuple[tuple[str, str], ...]
    """(source, target), in the order of the file."""

    @classmethod
    def from_edges(
        cls, edges: Iterable[tuple[str, str, int]], genes: Iterable[str] = ()
    ) -> "Network":
        """From (source, target, sign), under the majority rule."""
        signs: dict[str, dict[str, int]] = {gene: {} for gene in genes}
        pairs = []
        for source, target, sign in edges:
            signs.setdefault(source, {})
            signs.setdefault(target, {})[source] = int(sign)
            pairs.append((source, target))
        return cls({gene: Majority(gene, own) for gene, own in signs.items()}, tuple(pairs))

    @classmethod
    def from_rules(cls, rules: Mapping[str, Rule]) -> "Network":
        """A regulator without a rule becomes an input."""
        edges = tuple((source, gene) for gene, rule in rules.items() for source in rule.regulators)
        inputs = {source: Majority(source, {}) for source, _ in edges if source not in rules}
        return cls({**rules, **inputs}, edges)

    def __post_init__(self) -> None:
        if not 0 < len(self.rules) <= MAX_GENES:
            raise InputError(f"found {len(self.rules):,} genes; a network has 1 to {MAX_GENES:,}.")

    @property
    def genes(self) -> list[str]:
        """In the order of the file."""
        return list(self.rules)

    @property
    def inputs(self) -> list[str]:
        """Genes that keep their value until a flip."""
        return [
            gene
            for gene, rule in self.rules.items()
            if rule in (always(Atom(gene)), Majority(gene, {}), Majority(gene, {gene: 1}))
        ]

    def gene(self, name: str) -> str:
        """`name`, if the network has that gene."""
        if name not in self.rules:
            raise InputError(f"the network has no gene {name!r}. {suggestion(name, self.rules)}")
        return name

    def pair(self, text: str) -> tuple[str, str]:
        """The two genes of `A -> B`, whether or not that is an edge."""
        source, arrow, target = text.replace("→", "->").partition("->")
        if not arrow:
            raise InputError(f"{text!r} is not an edge. Write it as 'A -> B'.")
        return self.gene(source.strip()), self.gene(target.strip())

    def edge(self, text: str) -> tuple[str, str]:
        """The source and the target of `A -> B`."""
        source, target = self.pair(text)
        if source not in (regulators := self.rules[target].regulators):
            raise InputError(
                f"the network has no edge {source} -> {target}. "
                f"The regulators of {target} are: {', '.join(regulators) or 'none'}."
            )
        return source, target

    def proposition(self, text: str) -> Proposition:
        """A rule or a set of states, over this network's genes."""
        proposition = logic.substitute(self._parser.parse(text), logic.on_or_off)
        for name in logic.names_in(proposition):
            self.gene(name)
        return proposition

    @cached_property
    def _parser(self) -> Parser:
        return Parser(self.rules)
