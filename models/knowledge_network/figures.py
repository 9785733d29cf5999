"""Figures of answers, class weights and the graph."""

from collections.abc import Sequence
from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np

from mocu.arrays import Ints
from mocu.models.knowledge_network.details import Belief, EdgeBelief, QueryAnswer
from mocu.reports.bars import MAX_BARS
from mocu.reports.colours import PLAIN, UNCERTAIN
from mocu.reports.document import Figure
from mocu.reports.graph import Arrow, Stroke, graph

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_NODES = 60
AGREED = "#1f6fb2"


def size_for(rows: int) -> tuple[float, float]:
    return 8.0, 1.2 + 0.36 * min(rows, MAX_BARS)


def _rows(records: Sequence[QueryAnswer | Belief], label: str, axes: "Axes") -> Ints:
    axes.set_yticks(range(len(records)), [fill(r["name"], 55) for r in records], fontsize=8)
    axes.set(ylim=(len(records) - 0.5, -0.5), xlabel=label)
    return np.arange(len(records))


def intervals(queries: Sequence[QueryAnswer], level: str, axes: "Axes") -> None:
    queries = queries[:MAX_BARS]
    rows = _rows(queries, f"chance: mean and {level} credible interval", axes)
    low, mean, high = np.array([[q["low"], q["mean"], q["high"]] for q in queries], float).T
    axes.hlines(rows, low, high, AGREED)
    axes.plot(mean, rows, "o", color=AGREED)
    axes.set_xlim(-0.01, 1.01)


def weights(classes: Sequence[Belief], updated: bool, axes: "Axes") -> None:
    floor = sorted(max(one["prior"], one["posterior"]) for one in classes)[-MAX_BARS:][0]
    classes = [one for one in classes if max(one["prior"], one["posterior"]) >= floor][:MAX_BARS]
    rows = _rows(classes, "chance, among the classes of its topic", axes)
    height = 0.4 if updated else 0.8
    before, after = np.array([[one["chance"], one["posterior"]] for one in classes]).T
    axes.barh(rows - 0.4 + height / 2, before, height, color=PLAIN, label="prior")
    if updated:
        axes.barh(rows + 0.2, after, height, color=AGREED, label="posterior")
        axes.legend(frameon=False)


def _doubt(edge: EdgeBelief) -> str:
    """Empty where the edge and its sign are sure."""
    if edge["raises"] and edge["lowers"]:
        return f"raises {edge['raises']:.0%}\nlowers {edge['lowers']:.0%}"
    return f"{edge['chance']:.0%}" if edge["chance"] < 1 - 1e-9 else ""


def _arrow(edge: EdgeBelief) -> Arrow:
    stroke = Stroke("stated", AGREED) if edge["stated"] else Stroke("known")
    if doubt := _doubt(edge):
        stroke = Stroke("disputed, with its chance", UNCERTAIN)
    sign = -1 if edge["lowers"] and not edge["raises"] else 1
    stroke = stroke._replace(width=0.5 + 1.3 * edge["chance"])
    return Arrow(edge["cause"], edge["effect"], sign, stroke, doubt)


def network(nodes: Sequence[str], edges: Sequence[EdgeBelief]) -> Figure:
    arrows = [_arrow(edge) for edge in edges if edge["chance"] > 0]
    return graph("The network", dict.fromkeys(nodes, Stroke()), arrows, rows=True)
