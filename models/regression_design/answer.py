"""The answer to a regression design, as data and in words."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from math import floor
from os import PathLike
from pathlib import Path
from typing import Any

from mocu.arrays import Ints
from mocu.errors import InputError
from mocu.models.regression_design.profiles import Profiles
from mocu.reports.answer import Answer
from mocu.reports.document import Cell, Section, Table, Text, counted, number

Rows = tuple[dict[str, Any], ...]
"""Each has a `point`, with a setting for each factor, and its `weight` or its `runs`."""


@dataclass(frozen=True)
class Certificate:
    """The equivalence theorem: at the optimum, the greatest sensitivity equals the mean."""

    efficiency: float
    """A lower bound, against the best of all designs."""
    gap: float
    max_sensitivity: float
    mean_sensitivity: float
    over: str
    """`candidates`, which were all tried; or `intervals`, searched from a grid."""


@dataclass(frozen=True)
class Standing:
    """How a design does by one criterion, against the best design for that criterion alone."""

    criterion: str
    model: str | None
    value: float | None
    """None where the design is singular for it, and for a mean over rival models."""
    efficiency: float
    at_least: float | None


@dataclass(frozen=True)
class ExactDesign:
    runs: int
    design: Rows
    value: float
    total_value: float
    """Of the information in all runs."""
    efficiency: float
    """Against the continuous optimum, which no exact design can beat."""
    cost: float | None
    method: str
    criteria: tuple[Standing, ...]
    seed: int
    order: Ints = field(repr=False)


@dataclass(frozen=True)
class Compared:
    """The user's own design, scaled to the study's size."""

    runs: int | None
    value: float | None
    total_value: float | None
    """Of the information in its own runs."""
    efficiency: float
    inside_region: bool
    criteria: tuple[Standing, ...]


@dataclass(frozen=True)
class OptimalDesign(Answer):
    title: str
    criterion: str
    measure: str
    """What `value` is."""
    value: float
    value_error: float | None
    """From averaging over the prior; None where that is exact."""
    design: Rows
    certificate: Certificate
    criteria: tuple[Standing, ...]
    exact: ExactDesign | None
    compared: Compared | None
    coefficients: Mapping[str, Sequence[str]]
    candidates: int
    draws: int
    averaging: str
    ran: str
    profiles: Profiles = field(repr=False)

    @property
    def run_sheet(self) -> list[dict[str, Any]]:
        """The setting of each run, in the random order in which to make them."""
        exact = self.exact
        return [dict(exact.design[k]["point"]) for k in exact.order] if exact else []

    def save_run_sheet(self, path: str | PathLike[str]) -> None:
        from mocu.reports.export import write_csv

        if self.exact is None:
            raise InputError("a run sheet needs an exact design: give `runs`, or a `budget`.")
        sheet = self._sheet()
        write_csv(Path(path), sheet.columns, sheet.rows)

    def to_dict(self) -> dict[str, Any]:
        plain = {f.name: _plain(getattr(self, f.name)) for f in fields(self) if f.repr}
        if self.exact:
            del plain["exact"]["order"]
        return plain | {"run_sheet": self.run_sheet}

    def sections(self) -> list[Section]:
        sections: list[Section] = [Text(self._opening(), lead=True)]
        if exact := self.exact:
            cost = "" if exact.cost is None else f", at a cost of {number(exact.cost)}"
            text = (
                f"Make {counted(exact.runs, 'run')} at {counted(len(exact.design), 'point')}"
                f"{cost}. This exact design, by {exact.method}, has an efficiency of "
                f"{_percent(exact.efficiency)} against the continuous one."
            )
            sections += [Text(text, lead=True), _table("Exact design", exact.design)]
        if self.compared:
            sections.append(Text(self._comparison(self.compared), lead=True))
        sections += [_table("Continuous design", self.design), Text(self._proof())]
        if len(self.criteria) > 1:
            sections.append(self._efficiencies())
        sections += self.profiles.figures()
        if self.exact:
            sections.append(self._sheet())
        averaged = f"Averaged over {self.draws:,} models of the prior ({self.averaging}), "
        lone = self.draws == len(self.coefficients)
        return [*sections, Text(f"{'Computed ' if lone else averaged}{self.ran}.")]

    def headline(self) -> dict[str, str]:
        rows = self.exact.design if self.exact else self.design
        parts = (
            f"{number(row.get('runs', row.get('weight')))} at "
            f"({', '.join(map(number, row['point'].values()))})"
            for row in rows
        )
        return {"Design": "; ".join(parts)}

    def _opening(self) -> str:
        error = f" ± {e:.1g}" if (e := self.value_error or 0) > 1e-8 * abs(self.value) else ""
        limits = [f"{s.at_least:g} for {s.criterion}" for s in self.criteria if s.at_least]
        subject = f", with an efficiency of at least {' and '.join(limits)}," * bool(limits)
        return (
            f"The optimal continuous design for the criterion {self.criterion}{subject} has "
            f"{counted(len(self.design), 'point')}. Its {self.measure} is {self.value:.7g}{error}."
        )

    def _proof(self) -> str:
        proof = self.certificate
        where = f"the {counted(self.candidates, 'candidate')}"
        return (
            f"Certificate: the greatest sensitivity over "
            f"{'the region' if proof.over == 'intervals' else where} is "
            f"{proof.max_sensitivity:.8g}, against a mean of {proof.mean_sensitivity:.8g}, so the "
            f"efficiency is at least {floor(proof.efficiency * 1e9) / 1e9:.9g}."
        )

    def _comparison(self, own: Compared) -> str:
        if not own.efficiency:
            return "Your design is singular for this criterion: its efficiency is 0."
        outside = " Some of its points lie outside the region." * (not own.inside_region)
        return f"Your design has an efficiency of {_percent(own.efficiency)}.{outside}"

    def _efficiencies(self) -> Table:
        designs = {"Continuous design": self, "Exact design": self.exact, "Yours": self.compared}
        columns: dict[str, list[Cell]] = {"Criterion": [s.criterion for s in self.criteria]}
        if len(self.coefficients) > 1:
            columns["Model"] = [s.model or "all" for s in self.criteria]
        for name, design in designs.items():
            if design:
                columns[name] = [s.efficiency for s in design.criteria]
        rows = list(zip(*columns.values(), strict=True))
        return Table("Efficiencies", list(columns), rows, shown=30)

    def _sheet(self) -> Table:
        rows = [[k, *run.values()] for k, run in enumerate(self.run_sheet, 1)]
        return Table("Run sheet", ["Run", *self.design[0]["point"]], rows, shown=6)


def _plain(value: Any) -> Any:
    if hasattr(value, "__dataclass_fields__"):
        return {key: _plain(item) for key, item in asdict(value).items()}
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


def _percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def _table(title: str, design: Rows) -> Table:
    point, *amounts = design[0]
    columns = [*design[0][point], *(key.replace("_", " ").capitalize() for key in amounts)]
    rows = [[*row[point].values(), *(row[key] for key in amounts)] for row in design]
    return Table(title, columns, rows, shown=30)
