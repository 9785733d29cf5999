"""The answer to a sample-size study, as data and in words."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mocu.reports.answer import NOT_JSON, Answer
from mocu.reports.document import Cell, Figure, Section, Table, Text, number, with_error


@dataclass(frozen=True)
class Point:
    """One size at which the utility was evaluated."""

    size: int
    """The total over the groups."""
    value: float
    """The expected utility or loss."""
    standard_error: float | None
    """Of the value; None where it is exact."""
    smoothed: float | None
    """The value on the spline through all points, where there is one."""
    price: float
    """Of this size."""
    net: float
    """A utility less the weighted price, or a loss plus it."""
    experts: Mapping[str, float]
    """The value for each, where there are several."""
    expert_errors: Mapping[str, float]
    """Their standard errors, where they are simulated."""


@dataclass(frozen=True)
class Choice:
    """A chosen size, and what it gives. A simulated one is valued on fresh trials."""

    size: int
    """The total over the groups."""
    value: float
    """The expected utility or loss."""
    standard_error: float | None
    """Of `value` and `net`; None where they are exact."""
    size_interval: tuple[int, int] | None
    """A 95% interval for the size that would be chosen without simulation noise."""
    price: float
    """Of this size."""
    net: float
    """A utility less the weighted price, or a loss plus it."""
    net_gain: float | None
    """Over collecting no data."""
    net_gain_error: float | None
    """Its standard error; None where it is exact."""
    slope: float | None
    """The change in value for one more sample."""
    slope_error: float | None
    """Its standard error; None where it is exact."""


@dataclass(frozen=True)
class SizeAdvice(Answer):
    """The answer to a sample-size study."""

    title: str
    utility: str
    """As the study names it."""
    measure: str
    """What the values are."""
    lower_is_better: bool
    """The values are losses."""
    size: int | None
    """The best net of its price among those that reach the target, as far as these are given."""
    target: float | None
    """As the study gives it."""
    least: Choice | None
    """The least size that reaches the target."""
    confirmed: bool
    """The curve is simulated and may be jagged, so `least` and `size` had to clear the target by
    two standard errors in trials of their own."""
    holds_from: int | None
    """From here on, every size that was tried reaches the target."""
    best: Choice | None
    """The best size net of its price, or within the budget."""
    largest: int
    """Of the sizes on offer."""
    without_data: float | None
    """The value at a size of 0."""
    without_data_error: float | None
    """Its standard error; None where it is exact."""
    infinite_without_data: bool
    """The loss has no finite mean at a size of 0, which is therefore left out."""
    ceiling: float | None
    """The value with the parameters known."""
    ceiling_error: float | None
    """Its standard error; None where it is exact."""
    curve: tuple[Point, ...]
    """By ascending size."""
    method: str
    """`exact` or `simulation`."""
    simulations: int | None
    """Trials at each size."""
    effective_draws: float | None
    """Of the prior in a posterior, at the size where they are fewest."""
    ran: str
    """In this process, or on which actors."""
    _grid: tuple[int, ...] = field(repr=False, metadata=NOT_JSON)
    _figures: tuple[Figure, ...] = field(default=(), repr=False, compare=False, metadata=NOT_JSON)

    def value_at(self, size: int) -> float:
        """At a size on the curve."""
        return {point.size: point.value for point in self.curve}[size]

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
        ends = ["infinite without data"] if self.infinite_without_data else []
        if self.without_data is not None:
            ends.append(f"{_figure(self.without_data, self.without_data_error)} without data")
        if self.ceiling is not None:
            ends.append(f"{_figure(self.ceiling, self.ceiling_error)} with the parameters known")
        if ends:
            sections.append(Text(f"The {self.measure} is {', and '.join(ends)}."))
        return [*sections, *self._figures, self._table(), Text(self._method())]

    def _there(self, choice: Choice) -> str:
        where = "There, in fresh trials," if self.simulations else "There"
        text = f" {where} the {self.measure} is {with_error(choice.value, choice.standard_error)}"
        text += f", for a price of {number(choice.price)}." if choice.price else "."
        return text + _noise(choice)

    def _least(self, least: Choice) -> str:
        reaches = "was confirmed to reach" if self.confirmed else "reaches"
        text = f"The least size that {reaches} the target of {self.target:g} is {least.size:,}."
        text += self._there(least)
        if self.holds_from != least.size:
            text += " Some larger sizes fall short again"
            since = self.holds_from
            text += f"; from {since:,} on, none that was tried does." if since else "."
        elif least.slope and not self.best:
            slope = _figure(float(f"{least.slope:.3g}"), least.slope_error)
            text += f" One more sample would change the value by {slope}."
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
                gain = _figure(abs(best.net_gain), best.net_gain_error)
                text += f", which is {gain} {side} than without data"
            text += ". It is the largest on offer." if best.size == self.largest else "."
        return text

    def _table(self) -> Table:
        shown = {*self._grid, *(each.size for each in (self.least, self.best) if each)}
        points = [point for point in self.curve if point.size in shown]
        columns = {"Size": "size", self.measure.capitalize(): "value"}
        columns |= {"Standard error": "standard_error"} if self.simulations else {}
        columns |= {"Smoothed": "smoothed"} if points[0].smoothed is not None else {}
        columns |= {"Price": "price"} if points[-1].price else {}
        columns |= {"Net": "net"} if points[-1].price and len(self._figures) > 1 else {}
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
            text += f" A posterior typically rests on {draws:,.0f} or more effective draws."
        return text


def _figure(value: float, error: float | None) -> str:
    return with_error(value, error or None)


def _noise(choice: Choice) -> str:
    low, high = choice.size_interval or (0, 0)
    return f" Simulation noise allows sizes from {low:,} to {high:,} (95%)." if low < high else ""
