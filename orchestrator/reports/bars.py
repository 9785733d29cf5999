"""A bar chart of named values."""

from collections.abc import Mapping
from functools import partial
from textwrap import fill, wrap
from typing import Any

from mocu.reports.document import Figure

MAX_BARS = 20


def bars(title: str, values: Mapping[str, float], label: str) -> Figure:
    shown = list(values.items())[:MAX_BARS]
    lines = len(shown) * max((len(wrap(name, 56)) for name, _ in shown), default=1)
    return Figure(title, partial(_draw, shown, label), (7.0, 1 + 0.25 * lines))


def _draw(shown: list[tuple[str, float]], label: str, axes: Any) -> None:
    axes.barh(range(len(shown)), [value for _, value in shown])
    axes.set_yticks(range(len(shown)), [fill(name, 56) for name, _ in shown])
    axes.invert_yaxis()
    axes.set_xlabel(fill(label, 50))
