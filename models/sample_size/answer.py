"""The answer to a sample-size study, as data and in words."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

from mocu.reports.answer import Answer
from mocu.reports.document import Cell, Section, Table, Text, number, with_error

if TYPE_CHECKING:
    from mocu.models.sample_size.figures import Drawing

FEW_DRAWS = 100


@dataclass(frozen=True)
class Point:
    """One size at which the utility was evaluated."""

    size: int
    value: float
    standard_error: float | None
    smoothed: float | None
    price: float
    net: float
    """A utility less the weighted price, or a loss plus it."""
    experts: Mapping[str, float]


@dataclass(frozen=True)
class Choice:
    size: int
    value: float
    standard_error: float | None
    size_interval: tuple[int, int] | None
    """Where 95% of simulations with other seeds would put the size."""
    price: float
    net: float
    net_gain: float | None
    """Over collecting no data."""
    slope: float | None
    """The change in value for one more sample."""


@dataclass(frozen=True)
class SizeAdvice(Answer):
    title: str
    utility: str
    measure: str
    """What the values are."""
    lower_is_better: bool
    size: int | None
    """The best net of its price among those that reach the target, as far as these are given."""
    target: float | None
    least: Choice | None
    holds_from: int | None
    """From here on, every size that was tried reaches the target."""
    best: Choice | None
    largest: int
    without_data: float | None
    ceiling: float | None
    """The value with the parameters known."""
    curve: tuple[Point, ...]
    method: str
    simulations: int | None
    effective_draws: float | None
    """Of the prior in a posterior, at the size where they are fewest."""
    ran: str
    drawing: "Drawing" = field(repr=False)

    def value_at(self, size: int) -> float:
        """At a size on the curve."""
        return {point.size: point.value for point in self.curve}[size]

    def to_dict(self) -> dict[str, Any]:
        plain = asdict(replace(self, drawing=None))  # type: ignore[arg-type]
        del plain["drawing"]
        return plain | {"curve": list(plain["curve"])}

    def headline(self) -> dict[str, str]:
        return {"Size": "not chosen" if self.size is None else f"{self.size:,}"}

    def sections(self) -> list[Section]:
        sections: list[Section] = []
        if self.least and self.best:
            both = "it is the best, net of its price, of the sizes that reach the target"
            sections.append(Text(f"Take a sample of {self.size:,}: {both}.", lead=True))
        if self.least:
            sections.append(Text(self._least(self.least), lead=not self.best))
        if self.best:
            sections.append(Text(self._best(self.best), lead=not self.least))
        if not sections:
            last = self.curve[-1]
            text = (
                f"At a size of {last.size:,} the {self.measure} is "
                f"{with_error(last.value, last.standard_error)}. To have a size chosen, give a "
                "`target`, or `price_per_sample` with `price_weight`."
            )
            sections.append(Text(text, lead=True))
        about = "about " * bool(self.simulations)
        known = {"without data": self.without_data, "with the parameters known": self.ceiling}
        if ends := [f"{about}{number(x)} {when}" for when, x in known.items() if x is not None]:
            sections.append(Text(f"The {self.measure} is {', and '.join(ends)}."))
        return [*sections, *self.drawing.figures(self), self._table(), Text(self._method())]

    def _there(self, choice: Choice) -> str:
        text = f" There the {self.measure} is {with_error(choice.value, choice.standard_error)}"
        text += f", for a price of {number(choice.price)}." if choice.price else "."
        return text + _noise(choice)

    def _least(self, least: Choice) -> str:
        text = f"The least size that reaches the target of {self.target:g} is {least.size:,}."
        text += self._there(least)
        if self.holds_from != least.size:
            text += " Some larger sizes fall short again"
            since = self.holds_from
            text += f"; from {since:,} on, none that was tried does." if since else "."
        elif least.slope and not self.best:
            text += f" One more sample would change the value by {least.slope:.3g}."
        return text

    def _best(self, best: Choice) -> str:
        if not best.size:
            return "No size is worth its price: collect no data." + _noise(best)
        weighed = best.net != best.value
        text = f"The best size {'net of its price' if weighed else 'within the budget'} is "
        text += f"{best.size:,}.{self._there(best)}"
        if weighed:
            text += f" Net of the price it is {number(best.net)}"
            if best.net_gain is not None:
                side = "better" if best.net_gain >= 0 else "worse"
                text += f", which is {number(abs(best.net_gain))} {side} than without data"
            text += "." + " It is the largest on offer." * (best.size == self.largest)
        return text

    def _table(self) -> Table:
        shown = {*self.drawing.grid, *(each.size for each in (self.least, self.best) if each)}
        points = [point for point in self.curve if point.size in shown]
        columns = {"Size": "size", self.measure.capitalize(): "value"}
        columns |= {"Standard error": "standard_error"} if self.simulations else {}
        columns |= {"Smoothed": "smoothed"} if points[0].smoothed is not None else {}
        columns |= {"Price": "price"} if points[-1].price else {}
        columns |= {"Net": "net"} if self.drawing.net is not None else {}
        rows: list[list[Cell]] = [
            [*(getattr(point, key) for key in columns.values()), *point.experts.values()]
            for point in points
        ]
        return Table("By size", [*columns, *points[0].experts], rows, shown=30)

    def _method(self) -> str:
        if self.simulations is None:
            return f"Summed over every outcome, without simulation, {self.ran}."
        text = (
            f"Estimated from {self.simulations:,} simulated trials at each size, {self.ran}; ± is "
            "one standard error."
        )
        if (draws := self.effective_draws) is not None:
            text += f" A posterior typically rests on {draws:,.0f} or more effective draws"
            text += (
                ", which is few: the values have a bias that ± leaves out."
                if draws < FEW_DRAWS
                else "."
            )
        return text


def _noise(choice: Choice) -> str:
    low, high = choice.size_interval or (0, 0)
    return f" Simulation noise allows sizes from {low:,} to {high:,} (95%)." * (low < high)
