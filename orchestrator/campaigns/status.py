"""A campaign's status: the study's answer under its results, and how it got there."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mocu.campaigns.journal import Event
from mocu.engine.posterior import Engine
from mocu.experiments.experiment import History
from mocu.planning.advice import advise
from mocu.planning.design import Design
from mocu.planning.rules import Rules
from mocu.reports.document import Cell, Figure, Section, Table, Text, counted, number
from mocu.results import Result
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
    ruled_out: Sequence[str]
    """Experiments that are no longer offered."""
    steps_left: int | None
    """Of the horizon."""
    budget_left: float | None
    """Of the budget."""
    spent: float
    """The price of the results."""
    posterior: Mapping[str, float]
    """Named chances and means."""


def status_of(
    engine: Engine,
    model: DecisionModel,
    design: Design,
    events: Sequence[Event],
    history: History,
    ruled_out: Collection[int],
    full: bool,
) -> Status:
    problem = engine.problem
    course = _course(engine, model, history) if full and history else []
    posterior = engine.posterior(history)
    result = advise(posterior, design, model.findings, ruled_out, full=full)
    described = model.summary(posterior)
    steps = Rules.of(problem, design, history).steps
    spent = sum(problem.catalogue.experiment(seen).price for seen in history)
    budget = None if design.budget is None else max(0.0, design.budget - spent)
    text = f"So far: {counted(len(history), 'result')}"
    text += f", for a price of {number(spent)}." if spent else "."
    text += "" if steps is None else f" The horizon leaves {counted(steps, 'experiment')}."
    text += "" if budget is None else f" The budget has {number(budget)} left."
    rows: list[list[Cell]] = [
        [e.number, e.experiment, e.outcome if e.kind == "result" else "(ruled out)", e.time]
        for e in reversed(events)
    ]
    sections = (
        Text(text),
        Table("History, latest first", ["Entry", "Experiment", "Outcome", "Recorded"], rows),
        Table("Posterior", ["Quantity", "Chance or mean"], list(described.items()), shown=24),
        *course,
    )
    advice: dict[str, Any] = {**vars(result), "extra": (*sections, *result.extra)}
    return Status(
        **advice,
        history=[
            Entry(e.number, e.experiment, e.outcome or "", e.id, e.time)
            for e in events
            if e.kind == "result"
        ],
        ruled_out=[e.experiment for e in events if e.kind == "rule-out"],
        steps_left=steps,
        budget_left=budget,
        spent=float(spent),
        posterior=described,
    )


def _course(engine: Engine, model: DecisionModel, history: History) -> list[Section]:
    most = MAX_SAMPLED_TIMES if engine.problem.sampled else MAX_TIMES
    times = np.unique(np.linspace(0, len(history), most + 1).round().astype(int)).tolist()
    mocu, described = [], []
    for time in times:
        posterior = engine.posterior(history[:time])
        mocu.append(posterior.mocu)
        described.append(model.summary(posterior))
    curves = {name: [each.get(name, np.nan) for each in described] for name in described[-1]}
    moved = sorted(curves, key=lambda name: -np.ptp(curves[name]) / max(1, *np.abs(curves[name])))
    shown = {name: curves[name] for name in moved[:MAX_CURVES]}
    rows = [
        [time, left, *(c[k] for c in curves.values())]
        for k, (time, left) in enumerate(zip(times, mocu, strict=True))
    ]
    figures = [Figure("MOCU over time", partial(_draw, times, {"MOCU": mocu}))]
    figures += [Figure("The posterior over time", partial(_draw, times, shown))] if shown else []
    return [*figures, Table("Over time", ["Results", "MOCU", *curves], rows)]


def _draw(times: list[int], curves: Mapping[str, Sequence[float]], axes: Any) -> None:
    lines = [axes.plot(times, values, marker="o", markersize=3)[0] for values in curves.values()]
    axes.legend(lines, list(curves), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.set_xlabel("results")
