"""What a network file holds, before any study is made of it."""

from dataclasses import dataclass
from functools import partial
from math import inf
from os import PathLike
from pathlib import Path

import numpy as np

from mocu.engine.connection import connect
from mocu.inputs.logic import Atom
from mocu.models.boolean_network import effort
from mocu.models.boolean_network.network import Logical, Network
from mocu.models.boolean_network.readers import read_network
from mocu.reports.answer import Answer, Json, json_object
from mocu.reports.document import Cell, Section, Table, Text, counted
from mocu.sampling.weights import standard_error
from mocu.study import parse

EXACT_SECONDS = 0.3
"""A gene's activity is simulated where its exact solve would take longer."""
_SIGNS = {1: "+", -1: "-", 0: "±"}


@dataclass(frozen=True)
class Inspection(Answer):
    """What a network file holds, and how the network behaves."""

    title: str
    network: Network
    """As it was read."""
    perturbation: float
    """At which the activities were found."""
    activity: dict[str, float]
    """The steady-state chance that each gene is on."""
    activity_errors: dict[str, float]
    """Standard errors, for the genes that were simulated."""
    attractor_count: int
    """Without perturbation."""
    attractors: list[list[tuple[str, ...]]]
    """The first few, each as its states, each as the genes that are on."""
    all_attractors: bool
    """False where only those reached from random starts are counted."""

    def _edges(self) -> list[list[Cell]]:
        return [[a, b, _SIGNS[self.network.rules[b].sign(a)]] for a, b in self.network.edges]

    def _study_seconds(self) -> list[tuple[int, float, float]]:
        genes = self.network.genes
        operators = len(self.network.edges) + 1
        exact = effort.exact_seconds(self.network, genes)
        simulated = effort.simulated_seconds(len(genes), self.perturbation)
        return [(d, 2**d * operators * exact, 2**d * operators * simulated) for d in (0, 4, 8, 12)]

    def to_dict(self) -> dict[str, Json]:
        return json_object(
            {
                "genes": self.network.genes,
                "inputs": self.network.inputs,
                "edges": [
                    dict(zip(("source", "target", "sign"), edge, strict=True))
                    for edge in self._edges()
                ],
                "attractor_count": self.attractor_count,
                "all_attractors": self.all_attractors,
                "attractors": self.attractors,
                "perturbation": self.perturbation,
                "activity": self.activity,
                "activity_errors": self.activity_errors,
                "study_core_seconds": [
                    {
                        "unknown_signs": d,
                        "exact": None if exact == inf else exact,
                        "simulated": simulated,
                    }
                    for d, exact, simulated in self._study_seconds()
                ],
            }
        )

    def sections(self) -> list[Section]:
        from mocu.models.boolean_network.findings import network_figure

        network = self.network
        inputs = ", ".join(self.network.inputs) or "none"
        size = f"{counted(len(network.genes), 'gene')} and {counted(len(network.edges), 'edge')}"
        found = counted(self.attractor_count, "attractor")
        found = (
            f"it has {found}"
            if self.all_attractors
            else f"random starts reached {found}; there may be more"
        )
        mixed = any(isinstance(r, Logical) and len(r.mixture) > 1 for r in network.rules.values())
        genes: list[list[Cell]] = [
            [
                gene,
                self.activity[gene],
                self.activity_errors.get(gene, "exact"),
                " ".join(_SIGNS[rule.sign(a)] + a for a in rule.regulators),
            ]
            for gene, rule in network.rules.items()
        ]
        cycles: list[list[Cell]] = []
        for cycle in self.attractors:
            always = [gene for gene in cycle[0] if all(gene in state for state in cycle)]
            varying = [
                g for g in network.genes if g not in always and any(g in state for state in cycle)
            ]
            cycles.append([len(cycle), " ".join(always), " ".join(varying)])
        times: list[list[Cell]] = [
            [
                d,
                "too many genes" if exact == inf else effort.duration(exact),
                effort.duration(simulated),
            ]
            for d, exact, simulated in self._study_seconds()
        ]
        return [
            Text(f"Read {size}. Inputs: {inputs}.", lead=True),
            Table(
                f"Genes, at perturbation {self.perturbation:g}",
                ["Gene", "Steady-state activity", "Standard error", "Regulators"],
                genes,
                len(genes),
            ),
            Text(
                f"Without perturbation{', and with the likeliest rules,' if mixed else ''} {found}."
            ),
            Table("Attractors", ["Length", "Always on", "Oscillating"], cycles),
            Table(
                "A study with every block, on two cores",
                ["Unknown signs", "Exact", "Simulated"],
                times,
            ),
            Text("A study is quicker where some genes cannot influence its cost."),
            *network_figure(network),
        ]


def _activity(
    network: Network, perturbation: float, flips: str, gene: str
) -> tuple[float, float | None]:
    from mocu.models.boolean_network.family import Family
    from mocu.models.boolean_network.problem import NetworkProblem

    quick = (
        effort.exact_seconds(network, Family(network, []).influencing([Atom(gene)]))
        <= EXACT_SECONDS
    )
    model = {
        "kind": "boolean-network",
        "network": network,
        "perturbation": perturbation,
        "flips": flips,
    }
    model |= {
        "undesirable": gene,
        "interventions": "none",
        "method": "exact" if quick else "simulation",
    }
    problem = parse({"model": model}, None).problem()
    assert isinstance(problem, NetworkProblem)
    value, replicates, bound = problem.means(0, np.zeros((1, 0), int))
    if replicates is None or bound is None:
        return float(value[0]), None
    return float(value[0]), float(standard_error(replicates[0]) + bound[0] / 2)


def inspect(file: object, perturbation: float = 0.01, flips: str = "instead") -> Inspection:
    """Genes, edges, inputs, attractors and steady-state activities of what `read_network` reads."""
    network = read_network(file)
    with connect(actors=0) as backend:
        found = backend.map(
            partial(_activity, network, perturbation, flips), network.genes, "activity"
        )
    from mocu.models.boolean_network.attractors import all_attractors, sampled_attractors

    listed = len(network.genes) <= effort.MAX_EXACT_GENES
    count, attractors = (all_attractors if listed else sampled_attractors)(network)
    activity = dict(zip(network.genes, found, strict=True))
    return Inspection(
        Path(file).stem if isinstance(file, str | PathLike) else "network",
        network,
        perturbation,
        {gene: value for gene, (value, _) in activity.items()},
        {gene: error for gene, (_, error) in activity.items() if error is not None},
        count,
        attractors,
        listed,
    )
