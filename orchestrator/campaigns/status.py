"""A campaign's status: the study's answer under its results, and how it got there."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np

from mocu.campaigns.journal import Event
from mocu.engine.posterior import Engine
from mocu.errors import MocuError
from mocu.experiments.experiment import History
from mocu.planning.design import Design
from mocu.planning.rules import Rules
from mocu.reports.answer import Json, json_object
from mocu.reports.document import Cell, Figure, Section, Table, Text, counted, number
from mocu.results import Result
from mocu.sampling.fit import fit_sections
from mocu.study import DecisionModel

MAX_TIMES = 40
MAX_SAMPLED_TIMES = 8
"""Each point in time may replenish a sampled class, which is dear."""
MAX_CURVES = 8


@dataclass(frozen=True)
class Entry:
    """A result that a campaign holds."""

    number: int
    """As `undo` takes it."""
    experiment: str
    """Its full name."""
    outcome: str
    """As it was recorded."""
    id: str | None
    """As the user gave it."""
    time: str
    """In UTC, as ISO 8601."""


@dataclass(frozen=True, kw_only=True)
class Status(Result):
    """The study's answer under a campaign's results, and how it got there."""

    history: Sequence[Entry]
    """The results, in order."""
    under_way: Sequence[str]
    """Experiments that were begun, and have no result yet."""
    ruled_out: Sequence[str]
    """Experiments that are no longer offered."""
    no_advice: str | None
    """Why there is no advice. Then the fields above are all, and reading another raises that."""
    steps_left: int | None
    """Of the horizon, after the experiments under way."""
    budget_left: float | None
    """Of the budget, after the experiments under way."""
    spent: float
    """The price of the results."""
    committed: float
    """The price of the experiments under way."""
    posterior: Mapping[str, float]
    """Named chances and means."""
    posterior_errors: Mapping[str, float]
    """Their standard errors, where the class is sampled."""
    misfit: str | None
    """A warning, if the class as a whole fits the results badly."""

    def sections(self) -> list[Section]:
        warning = [Text(self.misfit, lead=True)] if self.misfit else []
        return [*warning, *super().sections()]


class HistoryOnly(Status):
    """What the journal alone can say, where the study cannot be run or gives no advice."""

    def __init__(self, title: str, events: Sequence[Event], reason: MocuError) -> None:
        known = {"title": title, **_journal_fields(events), "no_advice": str(reason)}
        vars(self).update(known, _known=known, _events=events, _reason=reason)

    def __getattribute__(self, name: str) -> Any:
        own = super().__getattribute__("__dict__")
        if name in _FIELDS and name not in own:
            raise own["_reason"]
        return super().__getattribute__(name)

    def __repr__(self) -> str:
        return f"Status({self._known})"

    def to_dict(self) -> dict[str, Json]:
        return json_object(self._known)

    def headline(self) -> dict[str, str]:
        return {"No advice": str(self.no_advice)}

    def sections(self) -> list[Section]:
        return [
            Text(f"There is no advice: {self.no_advice}", lead=True),
            Text(f"So far: {counted(len(self.history), 'result')}."),
            _history_table(self._events),
        ]


_FIELDS = {field.name for field in fields(Status)}


def _journal_fields(events: Sequence[Event]) -> dict[str, Any]:
    results = (e for e in events if e.kind == "result")
    return {
        "history": [Entry(e.number, e.experiment, e.outcome or "", e.id, e.time) for e in results],
        "under_way": [e.experiment for e in events if e.kind == "begin"],
        "ruled_out": [e.experiment for e in events if e.kind == "rule-out"],
    }


def outcome_text(event: Event) -> str:
    return {"begin": "(under way)", "rule-out": "(ruled out)"}.get(event.kind, event.outcome or "")


def _history_table(events: Sequence[Event]) -> Table:
    rows: list[list[Cell]] = [
        [e.number, e.experiment, outcome_text(e), e.time] for e in reversed(events)
    ]
    return Table("History, latest first", ["Entry", "Experiment", "Outcome", "Recorded"], rows)


def status_of(
    engine: Engine,
    model: DecisionModel,
    design: Design,
    events: Sequence[Event],
    history: History,
    pending: History,
    advice: Callable[[], Result],
    full: bool,
) -> Status:
    problem = engine.problem
    course = _course(engine, model, history) if full and history else []
    result = advice()
    posterior = engine.posterior(history)
    described = model.summary(posterior)
    errors = {name: each.standard_error for name, each in described.items() if problem.sampled}
    columns = ["Quantity", "Chance or mean", "Standard error"][: 3 if errors else 2]
    rows: list[Sequence[Cell]] = [(name, *each)[: len(columns)] for name, each in described.items()]
    fit = fit_sections(engine, history)
    rules = Rules.of(problem, design, (*history, *pending))
    spent = sum(problem.catalogue.experiment(seen).price for seen in history)
    committed = sum(problem.catalogue.experiment(begun).price for begun in pending)
    budget = None if design.budget is None else max(0.0, design.budget - spent - committed)
    text = f"So far: {counted(len(history), 'result')}"
    text += f", for a price of {number(spent)}." if spent else "."
    if pending:
        text += f" Under way: {counted(len(pending), 'experiment')}"
        text += f", for a price of {number(committed)}." if committed else "."
    if rules.steps is not None:
        text += f" The horizon leaves {counted(rules.steps, 'experiment')}."
    if budget is not None:
        text += f" The budget has {number(budget)} left."
    sections = (
        Text(text),
        _history_table(events),
        Table("Posterior", columns, rows, shown=24),
        *(section for section in fit if not isinstance(section, Text)),
        *course,
    )
    advised: dict[str, Any] = {**vars(result), "extra": (*sections, *result.extra)}
    return Status(
        **advised,
        **_journal_fields(events),
        no_advice=None,
        steps_left=rules.steps,
        budget_left=budget,
        spent=float(spent),
        committed=float(committed),
        posterior={name: each.value for name, each in described.items()},
        posterior_errors=errors,
        misfit=" ".join(section.text for section in fit if isinstance(section, Text)) or None,
    )


def _course(engine: Engine, model: DecisionModel, history: History) -> list[Section]:
    limit = MAX_SAMPLED_TIMES if engine.problem.sampled else MAX_TIMES
    times = np.unique(np.linspace(0, len(history), limit + 1).round().astype(int)).tolist()
    mocu = []
    described = []
    for time in times:
        posterior = engine.posterior(history[:time])
        mocu.append(posterior.mocu)
        described.append({name: each.value for name, each in model.summary(posterior).items()})
    curves = {name: [each.get(name, np.nan) for each in described] for name in described[-1]}
    moved = sorted(curves, key=lambda name: -np.ptp(curves[name]) / max(1, *np.abs(curves[name])))
    shown = {name: curves[name] for name in moved[:MAX_CURVES]}
    rows = [
        [time, left, *(c[k] for c in curves.values())]
        for k, (time, left) in enumerate(zip(times, mocu, strict=True))
    ]
    figures = [Figure("MOCU over time", partial(_draw, times, {"MOCU": mocu}))]
    if shown:
        figures.append(Figure("The posterior over time", partial(_draw, times, shown)))
    return [*figures, Table("Over time", ["Results", "MOCU", *curves], rows)]


def _draw(times: list[int], curves: Mapping[str, Sequence[float]], axes: Any) -> None:
    lines = [axes.plot(times, values, marker="o", markersize=3)[0] for values in curves.values()]
    axes.legend(lines, list(curves), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.set_xlabel("results")
