"""Figures of answers, class weights and the graph. Each draws on matplotlib axes."""

from collections import defaultdict
from collections.abc import Sequence
from textwrap import fill
from typing import Any

import numpy as np

from mocu.models.knowledge_network.network import reach
from mocu.reports.bars import MAX_BARS

MAX_NODES = 60
ROW_HEIGHT = 0.95
BENDS = np.array([0, *(side * k / 5 for k in range(1, 9) for side in (1, -1))])
KNOWN, AGREED, DISPUTED = "#7a8591", "#1f6fb2", "#d98200"

Record = dict[str, Any]
Places = dict[str, tuple[float, float]]


def size_for(records: Sequence[Record]) -> tuple[float, float]:
    return 8.0, 1.2 + 0.36 * min(len(records), MAX_BARS)


def _rows(records: Sequence[Record], label: str, axes: Any) -> Any:
    axes.set_yticks(range(len(records)), [fill(r["name"], 55) for r in records], fontsize=8)
    axes.set(ylim=(len(records) - 0.5, -0.5), xlabel=label)
    return np.arange(len(records))


def intervals(queries: Sequence[Record], level: str, axes: Any) -> None:
    queries = queries[:MAX_BARS]
    rows = _rows(queries, f"chance: mean and {level} credible interval", axes)
    axes.hlines(rows, [q["low"] for q in queries], [q["high"] for q in queries], AGREED)
    axes.plot([q["mean"] for q in queries], rows, "o", color=AGREED)
    axes.set_xlim(-0.01, 1.01)


def weights(classes: Sequence[Record], updated: bool, axes: Any) -> None:
    least = sorted(max(one["prior"], one["posterior"]) for one in classes)[-MAX_BARS:][0]
    classes = [one for one in classes if max(one["prior"], one["posterior"]) >= least][:MAX_BARS]
    rows = _rows(classes, "chance, among the classes of its topic", axes)
    bars = {"prior": "chance"} | ({"posterior": "posterior"} if updated else {})
    for k, ((label, key), colour) in enumerate(zip(bars.items(), (KNOWN, AGREED), strict=False)):
        height = 0.8 / len(bars)
        values = [one[key] for one in classes]
        axes.barh(rows - 0.4 + (k + 0.5) * height, values, height, color=colour, label=label)
    if updated:
        axes.legend(frameon=False)


def layers(nodes: Sequence[str], edges: Sequence[Record]) -> tuple[Places, tuple[float, float]]:
    """Causes above effects, and a size. Of a cycle, an edge back to an earlier node points up."""
    above: dict[str, list[str]] = {node: [] for node in nodes}
    for edge in sorted(edges, key=lambda edge: (-nodes.index(edge["effect"]), -edge["chance"])):
        if edge["effect"] not in reach([edge["cause"]], above.__getitem__):
            above[edge["effect"]].append(edge["cause"])
    depth = dict.fromkeys(nodes, 0)
    for _ in nodes:
        depth = {node: max((depth[up] + 1 for up in above[node]), default=0) for node in nodes}
    for root in (node for node in nodes if not above[node]):
        depth[root] = min((depth[node] - 1 for node in nodes if root in above[node]), default=0)
    rows = defaultdict(list)
    for node in nodes:
        rows[depth[node]].append(node)
    places: Places = {}
    for level, row in sorted(rows.items()):
        row.sort(key=lambda node: np.mean([places[up][0] for up in above[node]] or [1]))
        places |= {node: ((k + 0.5) / len(row), -level) for k, node in enumerate(row)}
    width = max(7.0, 1.3 * max(map(len, rows.values())))
    inches = {node: (x * width, y * ROW_HEIGHT) for node, (x, y) in places.items()}
    return inches, (width, 1 + ROW_HEIGHT * len(rows))


def _arc(edge: Record, places: Places, two_way: bool) -> tuple[float, complex]:
    """The gentlest bend that clears other nodes and stays in view, and its label's place."""
    ends = edge["cause"], edge["effect"]
    start, end = (complex(*places[node]) for node in ends)
    others = np.array([complex(*xy) for node, xy in places.items() if node not in ends])
    along, bends = np.linspace(0, 1, 26), BENDS[1::2] if two_way else BENDS
    curves = start + (end - start) * (along - 2j * bends[:, None] * along * (1 - along))
    gaps = curves[:, :, None] - others
    clear = np.maximum(abs(gaps.real) / 0.45, abs(gaps.imag) / 0.2).min(axis=(1, 2), initial=1)
    across = [x for x, _ in places.values()]
    clear[(curves.real.min(1) < min(across) - 0.8) | (curves.real.max(1) > max(across) + 0.8)] = -1
    best = clear.argmax()
    return float(bends[best]), curves[best, 19 if end.imag > start.imag else 10]


def _doubt(edge: Record) -> str:
    """Empty where the edge and its sign are sure."""
    if edge["raises"] and edge["lowers"]:
        return f"raises {edge['raises']:.0%}\nlowers {edge['lowers']:.0%}"
    return f"{edge['chance']:.0%}" if edge["chance"] < 1 - 1e-9 else ""


def network(places: Places, edges: Sequence[Record], axes: Any) -> None:
    box = {"boxstyle": "round,pad=0.35", "facecolor": "white", "edgecolor": KNOWN}
    boxes = {
        node: axes.text(*xy, node, ha="center", va="center", fontsize=9, bbox=box, zorder=5)
        for node, xy in places.items()
    }
    present = {(edge["cause"], edge["effect"]): edge for edge in edges if edge["chance"] > 0}
    used = set()
    for (cause, effect), edge in present.items():
        used.add(colour := DISPUTED if _doubt(edge) else AGREED if edge["stated"] else KNOWN)
        head = "-[,widthB=0.4,lengthB=0" if edge["lowers"] and not edge["raises"] else "-|>"
        arrow = {"arrowstyle": head, "color": colour, "linewidth": 0.5 + 1.3 * edge["chance"]}
        (x, y), end = places[cause], places[effect]
        if cause == effect:
            bend, label = 2.2, complex(x + 0.4, y + 0.3)
            (x, y), end = (x + 0.1, y + 0.12), (x - 0.1, y + 0.12)
        else:
            bend, label = _arc(edge, places, two_way=(effect, cause) in present)
            arrow |= {"patchA": boxes[cause], "patchB": boxes[effect], "shrinkA": 5, "shrinkB": 5}
            axes.update_datalim([(label.real, label.imag)])
        axes.annotate("", end, (x, y), arrowprops=arrow | {"connectionstyle": f"arc3,rad={bend}"})
        axes.text(
            label.real, label.imag, _doubt(edge), color=colour, fontsize=8, ha="center",
            va="center", bbox={"facecolor": "white", "edgecolor": "none", "pad": 1}, zorder=4,
        )  # fmt: skip
    meanings = {KNOWN: "known", AGREED: "stated", DISPUTED: "disputed, with its chance"}
    for colour in filter(used.__contains__, meanings):
        axes.plot([], [], color=colour, label=meanings[colour])
    if used:
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False)
    axes.update_datalim([(x + d, y + d) for x, y in places.values() for d in (-0.45, 0.45)])
    axes.autoscale_view()
    axes.set_aspect("equal")
    axes.set_axis_off()
