"""What a network adds to a result: how it was computed, and the graph."""

from collections.abc import Collection

from mocu.engine.posterior import Posterior
from mocu.models.boolean_network.interventions import Operator, name_of
from mocu.models.boolean_network.network import Network
from mocu.models.boolean_network.problem import NetworkProblem
from mocu.models.boolean_network.schema import NetworkDetails
from mocu.reports.colours import CHOSEN, UNCERTAIN
from mocu.reports.document import Section, Text, counted
from mocu.reports.graph import Arrow, Stroke, graph
from mocu.results import Findings

MAX_DRAWN = 150


def findings(posterior: Posterior) -> Findings[NetworkDetails]:
    problem = posterior.problem
    assert isinstance(problem, NetworkProblem)
    network, parameters = problem.family.network, problem.family.parameters
    sections: list[Section] = [Text(problem.notice)] if problem.notice else []
    if barred := len(problem.operators) - len(posterior.operators):
        barred_text = counted(barred, "operator")
        sections.append(Text(f"Left out for breaking a constraint in some model: {barred_text}."))
    chosen = problem.operators[problem.decision.names.index(posterior.robust.operator)]
    sections += network_figure(network, {(p.source, p.gene) for p in parameters}, chosen)
    return Findings({"method": problem.method or "exact", "genes": len(network.genes)}, sections)


def network_figure(
    network: Network, uncertain: Collection[tuple[str | None, str]] = (), chosen: Operator = ()
) -> list[Section]:
    """`uncertain` holds edges, and (None, gene) for a gene whose rule is in doubt."""
    if len(network.genes) > MAX_DRAWN:
        return []
    acted = {(action.source, action.gene) for action in chosen}

    def stroke(key: tuple[str | None, str]) -> Stroke:
        style = "--" if key in uncertain else "-"
        if key in acted:
            return Stroke(name_of(chosen), CHOSEN, 2.6, style)
        if key in uncertain:
            return Stroke("uncertain", UNCERTAIN, 1.6, style)
        return Stroke("arrow: activates; bar: suppresses")

    genes = {gene: stroke((None, gene)) for gene in network.genes}
    arrows = [Arrow(a, b, network.rules[b].sign(a), stroke((a, b))) for a, b in network.edges]
    return [graph("The network", genes, arrows, rows=False)]
