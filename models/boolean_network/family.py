"""The uncertainty class of a network: its axes, and each gene's rule in each model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from mocu.arrays import Floats, Ints, distinct_rows
from mocu.errors import InputError, located
from mocu.experiments.measurements import Axis
from mocu.inputs import logic
from mocu.models.boolean_network.interventions import FIXING, Operator
from mocu.models.boolean_network.network import Majority, Mixture, Network, Rule, always
from mocu.models.boolean_network.readers.edges import sign_of
from mocu.models.boolean_network.schema import Doubt

_SIGNS = {
    1: ("activating", "suppressing"),
    -1: ("suppressing", "activating"),
    0: ("as written", "reversed"),
}


@dataclass(frozen=True, eq=False)
class Parameter:
    """An axis. For an edge, level 0 is as written and level 1 is reversed or absent."""

    axis: Axis
    prior: Floats
    gene: str
    about: str
    source: str | None = None
    rules: tuple[Rule, ...] = ()


def _prior(doubt: Doubt, levels: int) -> Floats:
    given = [doubt.prior, 1 - doubt.prior] if isinstance(doubt.prior, float) else doubt.prior
    weights = np.ones(levels) if given is None else np.array(given)
    if len(weights) != levels or not weights.any():
        raise InputError(f"`prior` needs {levels} weights, not all zero.")
    return weights / weights.sum()


def _with_candidates(network: Network, doubts: Sequence[Doubt]) -> Network:
    """Add the edges that may exist although the edge table lacks them."""
    rules = dict(network.rules)
    edges = network.edges
    for k, doubt in enumerate(doubts, 1):
        if doubt.sign is None or doubt.edge is None:
            continue
        with located(f"uncertain[{k}]"):
            source, target = network.pair(doubt.edge)
            rule = rules[target]
            sign = sign_of(str(doubt.sign))
            if not isinstance(rule, Majority) or not sign or source in rule.signs:
                raise InputError(
                    "`sign` is + or -, and adds an edge that an edge table lacks. For a gene with "
                    "a logical rule, list its candidate `rules`."
                )
            rules[target], edges = (
                Majority(target, {**rule.signs, source: sign}),
                (*edges, (source, target)),
            )
    return Network(rules, edges)


class Family:
    def __init__(self, network: Network, doubts: Sequence[Doubt]) -> None:
        self._written = _with_candidates(network, doubts)
        candidates = {}
        for k, doubt in enumerate(doubts, 1):
            if doubt.gene is not None:
                with located(f"uncertain[{k}]"):
                    candidates[network.gene(doubt.gene)] = [
                        network.proposition(rule) for rule in doubt.rules
                    ]
        either = {
            gene: always(logic.AtLeast(1, tuple(rules))) for gene, rules in candidates.items()
        }
        edges = [edge for edge in self._written.edges if edge[1] not in either]
        edges += [(source, gene) for gene, rule in either.items() for source in rule.regulators]
        self.network = Network({**self._written.rules, **either}, tuple(edges))
        """With every edge that some model has."""
        self.parameters: list[Parameter] = []
        for k, doubt in enumerate(doubts, 1):
            with located(f"uncertain[{k}]"):
                self.parameters.append(parameter := self._parameter(doubt))
                if any(p.axis.name == parameter.axis.name for p in self.parameters[:-1]):
                    raise InputError(f"{parameter.axis.name!r} is given twice. Keep one.")
        self._variants: dict[tuple[str, tuple[int, ...], Operator], Mixture] = {}

    def _parameter(self, doubt: Doubt) -> Parameter:
        if doubt.edge is None:
            assert doubt.gene
            rules = tuple(always(self.network.proposition(rule)) for rule in doubt.rules)
            axis = Axis(f"rule of {doubt.gene}", tuple(f"rule {k + 1}" for k in range(len(rules))))
            return Parameter(axis, _prior(doubt, len(rules)), doubt.gene, "rule", rules=rules)
        source, target = self.network.edge(doubt.edge)
        axis = Axis(f"{source} -> {target} exists", ("present", "absent"))
        if doubt.about == "sign":
            axis = Axis(f"{source} -> {target}", _SIGNS[self.network.rules[target].sign(source)])
        return Parameter(axis, _prior(doubt, 2), target, doubt.about, source)

    def influencing(self, propositions: Iterable[logic.Proposition]) -> list[str]:
        """The genes from which some model has a path to the propositions; at least one."""
        found = {name for proposition in propositions for name in logic.names_in(proposition)}
        waiting = list(found)
        while waiting:
            fresh = set(self.network.rules[waiting.pop()].regulators) - found
            found |= fresh
            waiting += fresh
        if not found:
            return self.influencing([logic.Atom(self.network.genes[0])])
        return [gene for gene in self.network.genes if gene in found]

    def networks(
        self, genes: Sequence[str], levels: Ints, operators: Sequence[Operator]
    ) -> tuple[list[Mixture], Ints]:
        """The rules in use, and (models × operators, genes) numbers of rules.

        levels: (models, axes).
        """
        rules: list[Mixture] = []
        networks = np.empty((len(levels), len(operators), len(genes)), np.int32)
        touching: dict[str, set[int]] = {}
        for k, operator in enumerate(operators):
            for action in operator:
                touching.setdefault(action.gene, set()).add(k)
        for g, gene in enumerate(genes):
            axes = [k for k, parameter in enumerate(self.parameters) if parameter.gene == gene]
            settings, setting_of = (
                distinct_rows(levels[:, axes]) if axes else (levels[:1, :0], np.zeros(1, int))
            )
            edits: dict[Operator, int] = {(): 0}
            edit_of = np.zeros(len(operators), int)
            for k in sorted(touching.get(gene, ())):
                own = tuple(action for action in operators[k] if action.gene == gene)
                edit_of[k] = edits.setdefault(own, len(edits))
            networks[:, :, g] = len(rules) + setting_of[:, None] * len(edits) + edit_of
            rules += [
                self._variant(gene, tuple(row), edit) for row in settings.tolist() for edit in edits
            ]
        return rules, networks.reshape(-1, len(genes))

    def _variant(self, gene: str, setting: tuple[int, ...], edit: Operator) -> Mixture:
        if (known := self._variants.get((gene, setting, edit))) is not None:
            return known
        rule = self._written.rules[gene]
        reverse = set[str]()
        silence = {action.source for action in edit if action.source}
        own = (parameter for parameter in self.parameters if parameter.gene == gene)
        for parameter, level in zip(own, setting, strict=True):
            if parameter.source is None:
                rule = parameter.rules[level]
            elif level:
                (reverse if parameter.about == "sign" else silence).add(parameter.source)
        if edit and edit[0].verb in FIXING:
            rule = always(logic.TRUE if FIXING[edit[0].verb] else logic.FALSE)
        return self._variants.setdefault((gene, setting, edit), rule.altered(reverse, silence))
