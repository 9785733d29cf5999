"""What an answer says, apart from how it is shown: in a terminal, a page or a spreadsheet."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Cell = str | int | float | None


@dataclass(frozen=True)
class Text:
    """A paragraph of plain text. The `lead` ones say what to do."""

    text: str
    lead: bool = False


@dataclass(frozen=True)
class Table:
    """Rows of cells under named columns."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    shown: int = 12
    """Rows that a terminal shows; reports and exports have them all."""


@dataclass(frozen=True)
class Branch:
    """A line of a tree, and those below it."""

    label: str
    branches: Sequence["Branch"] = ()


@dataclass(frozen=True)
class Tree:
    """Nested lines, such as a plan."""

    title: str
    root: Branch


@dataclass(frozen=True)
class Figure:
    """A picture, which is drawn only when it is shown."""

    title: str
    draw: Callable[["Axes"], object]
    size: tuple[float, float] = (7.0, 3.6)


Section = Text | Table | Tree | Figure


def number(value: Cell) -> str:
    """Four significant digits, without an exponent for ordinary sizes."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, int) or 1000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:.4g}"


def with_error(value: float, error: float | None) -> str:
    return number(value) + ("" if error is None else f" ± {number(float(f'{error:.2g}'))}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
