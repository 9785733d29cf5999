"""A directed graph, drawn in inches so that arrows can steer round the nodes' boxes."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mocu.reports.colours import PLAIN
from mocu.reports.document import Figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ROW_HEIGHT = 0.95
BENDS = np.array([0, *(side * k / 5 for k in range(1, 9) for side in (1, -1))])
_HEADS = {1: "-|>", -1: "-[,widthB=0.4,lengthB=0", 0: "->"}

Places = dict[str, complex]


class Stroke(NamedTuple):
    """The line of an arrow or a box. The legend explains each `meaning`."""

    meaning: str = ""
    colour: str = PLAIN
    width: float = 0.8
    style: str = "-"


class Arrow(NamedTuple):
    source: str
    target: str
    sign: int
    """1 ends in a filled head, −1 in a bar and 0 in an open head."""
    stroke: Stroke
    label: str = ""


def graph(title: str, nodes: Mapping[str, Stroke], arrows: Sequence[Arrow], rows: bool) -> Figure:
    """With `rows`, sources stand above their targets. That suits graphs with few cycles."""
    side = float(np.clip(1.6 * np.sqrt(len(nodes)) + 1.5, 5, 16))
    if not rows:
        return Figure(title, partial(_draw, nodes, arrows, side), (side * 1.15, side))
    places, size = _in_rows(list(nodes), arrows)
    return Figure(title, partial(_draw, nodes, arrows, places), size)


def _in_rows(nodes: list[str], arrows: Sequence[Arrow]) -> tuple[Places, tuple[float, float]]:
    """And a size. Of a cycle, an arrow back to an earlier node points up."""
    above: dict[str, list[str]] = {node: [] for node in nodes}
    ancestors = {node: {node} for node in nodes}
    for source, target, *_ in sorted(arrows, key=lambda a: (-nodes.index(a[1]), -a.stroke.width)):
        if target not in ancestors[source]:
            above[target].append(source)
            for own in ancestors.values():
                own |= ancestors[source] if target in own else set()
    depth: dict[str, int] = {}
    for node in sorted(nodes, key=lambda node: len(ancestors[node])):
        depth[node] = max((depth[up] + 1 for up in above[node]), default=0)
    for root in (node for node in nodes if not above[node]):
        depth[root] = min((depth[node] - 1 for node in nodes if root in above[node]), default=0)
    rows = [[node for node in nodes if depth[node] == k] for k in sorted(set(depth.values()))]
    width = max(7.0, 1.3 * max(map(len, rows)))
    places: Places = {}
    for level, row in enumerate(rows):
        row.sort(key=lambda node: np.mean([places[up].real for up in above[node]] or [width]))
        for k, node in enumerate(row):
            places[node] = complex((k + 0.5) / len(row) * width, -level * ROW_HEIGHT)
    return places, (width, 1 + ROW_HEIGHT * len(rows))


def _by_stress(nodes: list[str], arrows: Sequence[Arrow], side: float) -> Places:
    """Distances on the page follow those in the graph (Gansner, Koren and North 2004)."""
    from scipy.sparse.csgraph import shortest_path

    n = len(nodes)
    places = np.exp(2j * np.pi * np.arange(n) / n)
    if n > 12:
        linked = np.zeros((n, n))
        for source, target, *_ in arrows:
            linked[nodes.index(source), nodes.index(target)] = 1
        distance = shortest_path(linked, directed=False)
        distance = np.minimum(distance, distance[np.isfinite(distance)].max() + 1) ** 0.7
        weight = (1 - np.eye(n)) / (distance + np.eye(n)) ** 2
        for _ in range(300):
            apart = places[:, None] - places
            places = np.average(places + apart * distance / (abs(apart) + 1e-9), 1, weight)
        places -= places.mean()
        places = places.real / abs(places.real).max() + 1j * places.imag / abs(places.imag).max()
    return dict(zip(nodes, places * (side / 2 - 0.7), strict=True))


def _arc(arrow: Arrow, places: Places, two_way: bool) -> tuple[float, complex]:
    """The gentlest bend that clears other nodes and stays in view, and its label's place."""
    start, end = places[arrow.source], places[arrow.target]
    others = np.array([place for node, place in places.items() if node not in arrow[:2]])
    along = np.linspace(0, 1, 26)
    bends = BENDS[1::2] if two_way else BENDS
    curves = start + (end - start) * (along - 2j * bends[:, None] * along * (1 - along))
    gaps = curves[:, :, None] - others
    clear = np.maximum(abs(gaps.real) / 0.45, abs(gaps.imag) / 0.2).min(axis=(1, 2), initial=1)
    every = np.array(list(places.values()))
    for part in (np.real, np.imag):
        beyond = abs(part(curves) - part(curves).clip(part(every).min(), part(every).max()))
        clear[beyond.max(axis=1) > 0.8] = -1
    best = (clear - 0.3 * abs(bends)).argmax()
    return float(bends[best]), curves[best, 19 if end.imag > start.imag else 10]


def _line(stroke: Stroke) -> dict[str, object]:
    return {"edgecolor": stroke.colour, "linewidth": stroke.width, "linestyle": stroke.style}


def _draw(
    nodes: Mapping[str, Stroke], arrows: Sequence[Arrow], layout: Places | float, axes: "Axes"
) -> None:
    """`layout` is each node's place, or the side of a square to spread them over."""
    places = layout if isinstance(layout, dict) else _by_stress(list(nodes), arrows, layout)
    write = partial(axes.text, ha="center", va="center")
    boxes = {}
    for node, at in places.items():
        box = _line(nodes[node]) | {"boxstyle": "round,pad=0.35", "facecolor": "white"}
        boxes[node] = write(at.real, at.imag, node, fontsize=9, bbox=box, zorder=5)
        axes.update_datalim([(at.real + pad, at.imag + pad) for pad in (-0.45, 0.45)])
    pairs = {arrow[:2] for arrow in arrows}
    for arrow in arrows:
        source, target, sign, stroke, label = arrow
        line = _line(stroke) | {"arrowstyle": _HEADS[sign], "facecolor": stroke.colour}
        start, end = places[source], places[target]
        if source == target:
            bend, at = 2.2, start + 0.4 + 0.3j
            start, end = start + 0.1 + 0.12j, end - 0.1 + 0.12j
        else:
            bend, at = _arc(arrow, places, two_way=(target, source) in pairs)
            line |= {"patchA": boxes[source], "patchB": boxes[target], "shrinkA": 5, "shrinkB": 5}
            axes.update_datalim([(at.real, at.imag)])
        line["connectionstyle"] = f"arc3,rad={bend}"
        axes.annotate("", (end.real, end.imag), (start.real, start.imag), arrowprops=line)
        if label:
            box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
            write(at.real, at.imag, label, color=stroke.colour, fontsize=8, bbox=box, zorder=4)
    strokes = {s.meaning: s for s in [*(a.stroke for a in arrows), *nodes.values()] if s.meaning}
    for meaning, colour, width, style in strokes.values():
        axes.plot([], [], style, color=colour, linewidth=width, label=meaning)
    if strokes:
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False)
    axes.autoscale_view()
    axes.set_aspect("equal")
    axes.set_axis_off()
