"""The answer to a regression design, as data and in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import floor
from os import PathLike
from typing import Any, NotRequired, TypedDict

from mocu.arrays import Ints
from mocu.errors import InputError, as_path
from mocu.reports.answer import NOT_JSON, Answer, Json, to_json
from mocu.reports.document import Cell, Figure, Section, Table, Text, counted, number
from mocu.reports.export import write_csv

Settings = dict[str, float | str]
"""A level for each factor."""


class WeightedPoint(TypedDict):
    """A `point`, its `weight` as a share of the runs and, under costs, its `budget_share`."""

    point: Settings
    weight: float
    budget_share: NotRequired[float]


class RepeatedPoint(TypedDict):
    """A `point`, and the number of `runs` to make there."""

    point: Settings
    runs: int


@dataclass(frozen=True)
class Certificate:
    """The equivalence theorem (Kiefer and Wolfowitz 1960): at the optimum, the greatest
    sensitivity equals the mean."""

    efficiency: float
    """A lower bound, against the best of all designs for the models that were averaged."""
    efficiency_on_fresh_draws: float | None
    """Where those were sampled: the same bound on other draws, which stand for the prior."""
    gap: float
    """No design has a value that is better by more than this."""
    max_sensitivity: float
    """Over the region."""
    mean_sensitivity: float
    """Over the design."""
    over: str
    """`candidates`, which were all tried; or `intervals`, searched from a grid."""


@dataclass(frozen=True)
class CriterionValue:
    """How a design does by one criterion."""

    criterion: str
    """Its name."""
    model: str | None
    """The rival; None for the only model, or for the mean over all."""
    value: float | None
    """None where the design is singular for it, and for a mean over rival models."""
    value_error: float | None
    """From averaging over the prior; None where that is exact."""
    efficiency: float
    """Against the best design for this criterion alone."""
    efficiency_error: float | None
    """From averaging over the prior; None where that is exact."""
    at_least: float | None
    """The efficiency that the study demands."""


@dataclass(frozen=True)
class ExactDesign:
    """A design in whole runs."""

    runs: int
    """In all."""
    design: tuple[RepeatedPoint, ...]
    """Where to make them."""
    value: float
    """As for the continuous design."""
    value_error: float | None
    """From averaging over the prior; None where that is exact."""
    total_value: float
    """Of the information in all runs."""
    total_value_error: float | None
    """From averaging over the prior; None where that is exact."""
    efficiency: float
    """Against the continuous optimum, which no exact design can beat."""
    efficiency_error: float | None
    """From averaging over the prior; None where that is exact."""
    cost: float | None
    """Of all runs."""
    method: str
    """How it was found."""
    criteria: tuple[CriterionValue, ...]
    """By each criterion and rival."""
    seed: int
    """Of the search and the order."""
    order: Ints = field(repr=False, metadata=NOT_JSON)
    """The place in `design` of each run, in random order."""


@dataclass(frozen=True)
class Compared:
    """The user's own design, scaled to the study's size."""

    runs: int | None
    """Its own; None where it has weights."""
    value: float | None
    """As for the continuous design; None where it is singular."""
    value_error: float | None
    """From averaging over the prior; None where that is exact."""
    total_value: float | None
    """Of the information in its own runs."""
    total_value_error: float | None
    """From averaging over the prior; None where that is exact."""
    efficiency: float
    """Against the continuous optimum."""
    efficiency_error: float | None
    """From averaging over the prior; None where that is exact."""
    inside_region: bool
    """Whether all its points are allowed."""
    criteria: tuple[CriterionValue, ...]
    """By each criterion and rival."""


@dataclass(frozen=True)
class OptimalDesign(Answer):
    """The answer to a regression design."""

    title: str
    criterion: str
    """What was optimised."""
    measure: str
    """What `value` is."""
    value: float
    """Of the continuous design. Under a sampled prior, all values come from fresh draws."""
    value_error: float | None
    """From averaging over the prior; None where that is exact."""
    design: tuple[WeightedPoint, ...]
    """The continuous optimum."""
    certificate: Certificate
    """How close to the best it is proved to be."""
    criteria: tuple[CriterionValue, ...]
    """By each criterion and rival."""
    exact: ExactDesign | None
    """Where the study has a size."""
    compared: Compared | None
    """Where the study has `compare`."""
    coefficients: Mapping[str, Sequence[str]]
    """Those that each model estimates."""
    candidates: int
    """Points of the region, or of the grid from which intervals are searched."""
    draws: int
    """Models of the prior on which the design was optimised."""
    averaging: str
    """`exact`, `quadrature` or `quasi-Monte Carlo`."""
    ran: str
    """In this process, or on which actors."""
    _figures: tuple[Figure, ...] = field(repr=False, compare=False, metadata=NOT_JSON)

    @property
    def run_sheet(self) -> list[Settings]:
        """The setting of each run, in the random order in which to make them."""
        exact = self.exact
        return [dict(exact.design[k]["point"]) for k in exact.order] if exact else []

    def save_run_sheet(self, path: str | PathLike[str]) -> None:
        """Write `run_sheet` as a CSV file."""
        if self.exact is None:
            raise InputError("a run sheet needs an exact design: give `runs`, or a `budget`.")
        sheet = self._sheet()
        write_csv(as_path("the run sheet's name", path), sheet.columns, sheet.rows)

    def to_dict(self) -> dict[str, Json]:
        return super().to_dict() | {"run_sheet": to_json(self.run_sheet)}

    def sections(self) -> list[Section]:
        sections: list[Section] = [Text(self._opening(), lead=True), *self._estimated()]
        if exact := self.exact:
            cost = "" if exact.cost is None else f", at a cost of {number(exact.cost)}"
            text = (
                f"Make {counted(exact.runs, 'run')} at {counted(len(exact.design), 'point')}"
                f"{cost}. This exact design, by {exact.method}, has an efficiency of "
                f"{_percent(exact)} against the continuous one."
            )
            sections += [Text(text, lead=True), _table("Exact design", exact.design)]
        if self.compared:
            sections.append(Text(self._comparison(self.compared), lead=True))
        sections += [_table("Continuous design", self.design), Text(self._proof())]
        if len(self.criteria) > 1:
            sections.append(self._efficiencies())
        sections += self._figures
        if self.exact:
            sections.append(self._sheet())
        averaged = f"Averaged over {self.draws:,} models of the prior ({self.averaging}), "
        lone = self.draws == len(self.coefficients)
        return [*sections, Text(f"{'Computed ' if lone else averaged}{self.ran}.")]

    def headline(self) -> dict[str, str]:
        design = self.exact.design if self.exact else self.design
        count = len(design[0]["point"])
        parts = (
            f"{number(row[count])} at ({', '.join(map(number, row[:count]))})"
            for row in _table("", design).rows
        )
        return {"Design": "; ".join(parts)}

    def _opening(self) -> str:
        error = f" ± {e:.1g}" if (e := self.value_error or 0) > 1e-8 * abs(self.value) else ""
        limits = [f"{s.at_least:g} for {s.criterion}" for s in self.criteria if s.at_least]
        subject = f", with an efficiency of at least {' and '.join(limits)}," if limits else ""
        return (
            f"The optimal continuous design for the criterion {self.criterion}{subject} has "
            f"{counted(len(self.design), 'point')}. Its {self.measure} is {self.value:.7g}{error}."
        )

    def _estimated(self) -> list[Text]:
        rivals = len(self.coefficients) > 1
        return [
            Text(
                f"{f'The model {model!r}' if rivals else 'The model'} has "
                f"{counted(len(names), 'coefficient')}: {', '.join(names)}."
            )
            for model, names in self.coefficients.items()
        ]

    def _proof(self) -> str:
        proof = self.certificate
        fresh = ""
        if (bound := proof.efficiency_on_fresh_draws) is not None:
            fresh = (
                f" on the draws that were optimised, and {floor(bound * 1e5) / 1e5:g} on fresh ones"
            )
        where = f"the {counted(self.candidates, 'candidate')}"
        return (
            f"Certificate: the greatest sensitivity over "
            f"{'the region' if proof.over == 'intervals' else where} is "
            f"{proof.max_sensitivity:.8g}, against a mean of {proof.mean_sensitivity:.8g}, so the "
            f"efficiency is at least {floor(proof.efficiency * 1e9) / 1e9:.9g}{fresh}."
        )

    def _comparison(self, own: Compared) -> str:
        if not own.efficiency:
            return "Your design is singular for this criterion: its efficiency is 0."
        outside = "" if own.inside_region else " Some of its points lie outside the region."
        return f"Your design has an efficiency of {_percent(own)}.{outside}"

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


def _percent(design: ExactDesign | Compared) -> str:
    error = 100 * (design.efficiency_error or 0)
    return f"{100 * design.efficiency:.4g}%" + (f" ± {error:.1g}" if error >= 0.005 else "")


def _table(title: str, design: Sequence[Mapping[str, Any]]) -> Table:
    point, *amounts = design[0]
    columns = [*design[0][point], *(key.replace("_", " ").capitalize() for key in amounts)]
    rows = [[*row[point].values(), *(row[key] for key in amounts)] for row in design]
    return Table(title, columns, rows, shown=30)
