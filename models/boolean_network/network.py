"""A network as it was read, and the ways in which a gene's rule can be altered."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from mocu.errors import InputError, suggestion
from mocu.models.boolean_network import logic
from mocu.models.boolean_network.logic import Expression, Gene
from mocu.models.boolean_network.parser import Parser

MAX_GENES = 2000
MAX_TABULATED = 20
"""The sign of an edge is found from a truth table, for rules with up to so many regulators."""

Mixture = tuple[tuple[float, Expression], ...]
"""A gene's rules, each with the chance that a step uses it."""


@dataclass(frozen=True)
class Majority:
    """The majority rule over signed regulators."""

    gene: str
    signs: Mapping[str, int]

    @property
    def regulators(self) -> list[str]:
        return list(self.signs)

    def altered(self, reverse: Collection[str], silence: Collection[str]) -> Mixture:
        signs = {a: -s if a in reverse else s for a, s in self.signs.items() if a not in silence}
        return ((1.0, logic.majority(self.gene, signs)),)

    def sign(self, regulator: str) -> int:
        return self.signs[regulator]


@dataclass(frozen=True)
class Logical:
    mixture: Mixture

    @cached_property
    def regulators(self) -> list[str]:
        return list(dict.fromkeys(g for _, rule in self.mixture for g in logic.genes_in(rule)))

    def altered(self, reverse: Collection[str], silence: Collection[str]) -> Mixture:
        """Silencing overrides reversal: the rule as written reads the regulator as 0."""
        reads: dict[str, Expression] = {name: logic.Not(Gene(name)) for name in reverse}
        reads |= dict.fromkeys(silence, logic.FALSE)
        return tuple((chance, logic.substitute(rule, reads)) for chance, rule in self.mixture)

    def sign(self, regulator: str) -> int:
        """1 or −1 where the rule is monotone in the regulator, and otherwise 0."""
        others = [name for name in self.regulators if name != regulator]
        if len(others) >= MAX_TABULATED:
            return 0
        columns = dict(zip(others, logic.gene_columns(len(others)), strict=True))
        everywhere, raises, lowers = (1 << (1 << len(others))) - 1, 0, 0
        for _, rule in self.mixture:
            off, on = (
                logic.evaluate(rule, (columns | {regulator: value}).__getitem__, everywhere)
                for value in (0, everywhere)
            )
            raises, lowers = raises | on & ~off, lowers | off & ~on
        return bool(raises) - bool(lowers)


Rule = Majority | Logical


def always(rule: Expression) -> Logical:
    return Logical(((1.0, rule),))


@dataclass(frozen=True)
class Network:
    """A gene without a rule has the majority rule over no regulators: it keeps its value."""

    rules: Mapping[str, Rule]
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
        edges = tuple((source, gene) for gene, rule in rules.items() for source in rule.regulators)
        inputs = {source: Majority(source, {}) for source, _ in edges if source not in rules}
        return cls({**rules, **inputs}, edges)

    def __post_init__(self) -> None:
        if not 0 < len(self.rules) <= MAX_GENES:
            raise InputError(f"found {len(self.rules):,} genes; a network has 1 to {MAX_GENES:,}.")

    @property
    def genes(self) -> list[str]:
        return list(self.rules)

    @property
    def inputs(self) -> list[str]:
        """Genes that keep their value until a flip."""
        return [
            gene
            for gene, rule in self.rules.items()
            if rule in (always(Gene(gene)), Majority(gene, {}), Majority(gene, {gene: 1}))
        ]

    def gene(self, name: str) -> str:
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
        source, target = self.pair(text)
        if source not in (regulators := self.rules[target].regulators):
            raise InputError(
                f"the network has no edge {source} -> {target}. "
                f"The regulators of {target} are: {', '.join(regulators) or 'none'}."
            )
        return source, target

    def expression(self, text: str) -> Expression:
        """A rule or a set of states, over this network's genes."""
        expression = self._parser.parse(text)
        for name in logic.genes_in(expression):
            self.gene(name)
        return expression

    @cached_property
    def _parser(self) -> Parser:
        return Parser(self.rules)
