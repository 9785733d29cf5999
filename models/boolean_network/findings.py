"""What a network adds to a result: how it was computed, and the graph."""

from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np

from mocu.arrays import Floats
from mocu.engine.posterior import Posterior
from mocu.models.boolean_network.interventions import Operator, name_of
from mocu.models.boolean_network.network import Network
from mocu.models.boolean_network.problem import NetworkProblem
from mocu.models.boolean_network.schema import NetworkDetails
from mocu.reports.colours import CHOSEN, PLAIN, UNCERTAIN
from mocu.reports.document import Figure, Section, Text, counted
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
    side = float(np.clip(1.6 * np.sqrt(len(network.genes)) + 1.5, 5, 16))
    return [Figure("The network", partial(_draw, network, uncertain, chosen), (side * 1.15, side))]


def _layout(network: Network) -> Floats:
    """Stress majorisation: distances on the page follow distances in the graph."""
    from scipy.sparse.csgraph import shortest_path

    number = {gene: k for k, gene in enumerate(network.genes)}
    n, angles = len(number), np.linspace(0, 2 * np.pi, len(number), endpoint=False)
    places = np.column_stack([np.cos(angles), np.sin(angles)])
    if n <= 12:
        return places
    linked = np.zeros((n, n))
    for source, target in network.edges:
        linked[number[source], number[target]] = 1
    distance = shortest_path(linked, directed=False)
    distance = np.minimum(distance, distance[np.isfinite(distance)].max() + 1) ** 0.7
    weight = (1 - np.eye(n)) / (distance + np.eye(n)) ** 2
    for _ in range(300):
        apart = places[:, None] - places
        aim = places + apart * (distance / (np.linalg.norm(apart, axis=2) + 1e-9))[..., None]
        places = (weight[..., None] * aim).sum(axis=1) / weight.sum(axis=1)[:, None]
    return (places - places.mean(axis=0)) / np.abs(places - places.mean(axis=0)).max(axis=0)


def _draw(
    network: Network, uncertain: Collection[tuple[str | None, str]], chosen: Operator, axes: Any
) -> None:
    place = dict(zip(network.genes, _layout(network), strict=True))
    acted = {(action.source, action.gene) for action in chosen}

    def style(key: tuple[str | None, str]) -> dict[str, Any]:
        colour = CHOSEN if key in acted else UNCERTAIN if key in uncertain else PLAIN
        width = 2.6 if key in acted else 1.6 if key in uncertain else 0.8
        return {
            "edgecolor": colour,
            "linewidth": width,
            "linestyle": "--" if key in uncertain else "-",
        }

    boxes = {
        gene: axes.text(
            *xy, gene, ha="center", va="center", fontsize=9, zorder=3,
            bbox={"boxstyle": "round,pad=0.35", "facecolor": "white", **style((None, gene))},
        ).get_bbox_patch()
        for gene, xy in place.items()
    }  # fmt: skip
    for source, target in network.edges:
        head = {1: "-|>", -1: "-[,widthB=0.4,lengthB=0", 0: "->"}[
            network.rules[target].sign(source)
        ]
        arrow = style((source, target)) | {"arrowstyle": head, "connectionstyle": "arc3,rad=0.12"}
        arrow |= {"facecolor": arrow["edgecolor"], "patchA": boxes[source], "patchB": boxes[target]}
        start, end = place[source], place[target]
        if source == target:
            up = 1 if start[1] >= 0 else -1
            start, end = (start + np.array([x, 0.05 * up]) for x in (-0.04, 0.04))
            arrow |= {"connectionstyle": f"arc3,rad={-1.8 * up}", "patchA": None, "patchB": None}
        axes.annotate("", end, start, arrowprops=arrow, zorder=4)
    if uncertain:
        axes.plot([], [], color=UNCERTAIN, linestyle="--", label="uncertain")
    if chosen:
        axes.plot([], [], color=CHOSEN, linewidth=2.6, label=name_of(chosen))
    axes.plot([], [], color=PLAIN, label="arrow: activates; bar: suppresses")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False)
    axes.set(xlim=(-1.15, 1.15), ylim=(-1.2, 1.2))
    axes.set_axis_off()
