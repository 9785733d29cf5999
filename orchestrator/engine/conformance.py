"""`mocu.check`: whether a problem keeps the promises that the engine relies on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np

from mocu.errors import InputError, located
from mocu.problem import Problem
from mocu.reports.answer import Answer
from mocu.reports.document import Section, Table, Text
from mocu.workload import Block, can_probe


@dataclass(frozen=True)
class Conformance(Answer):
    """A problem that passed `mocu.check`."""

    title: str
    passed: list[str]
    """Each promise that held."""

    def sections(self) -> list[Section]:
        lead = Text("The problem conforms, on its first and last blocks of models.", lead=True)
        return [lead, Table("Checked", ["Promise"], [[text] for text in self.passed])]


def check_problem(problem: Problem) -> Conformance:
    passed: list[str] = []
    for number in dict.fromkeys([0, problem.blocks - 1]):
        with located(f"{problem.name}: block {number}"):
            block = problem.evaluate(number, problem.read(number))
            passed += _costs(problem, number, block)
            passed += _likelihoods(problem, block)
            passed += _alone(problem, number, block)
    return Conformance(problem.name, list(dict.fromkeys(passed)))


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise InputError(otherwise)


def _costs(problem: Problem, number: int, block: Block) -> Iterator[str]:
    span, width = problem.span(number), problem.decision.width
    found = block.start, block.rows.shape, block.best.shape, block.log_prior.shape
    wanted = span.start, (len(span), width), (len(span),), (len(span),)
    _require(
        found == wanted,
        f"start and the shapes of rows, best and log_prior are {found}, not {wanted}.",
    )
    _require(
        np.isfinite(block.rows).all() and np.isfinite(block.best).all(), "a cost is not finite."
    )
    _require((block.log_prior < np.inf).all(), "a log prior is NaN or infinite.")
    yield "Every model has a finite row, a best cost and a prior"

    slack = 1e-9 * (1 + np.abs(block.rows).max())
    excess = block.best - problem.decision.risk(block.rows, np.ones(len(block)))
    if not problem.simulated:  # the least of noisy costs is too low, so `best` is above it
        _require(
            excess.max() <= slack,
            f"{problem.culprit(span[excess.argmax() :][:1])} has a best cost above an operator's.",
        )
        yield "No operator beats a model's best cost"

    try:
        travelled = cloudpickle.loads(cloudpickle.dumps(problem))
    except Exception as error:
        raise InputError(f"the problem cannot be sent to actors: {error}.") from error
    again = travelled.evaluate(number, problem.read(number))
    _require(
        np.array_equal(again.log_prior, block.log_prior)
        and np.allclose(again.rows, block.rows, 0, slack),
        "a second evaluation gave other costs. Make randomness a parameter, or seed it.",
    )
    yield "A copy sent to an actor gives the same costs"


def _alone(problem: Problem, number: int, block: Block) -> Iterator[str]:
    if not can_probe(problem):
        return
    for k in {0, len(block) // 2, len(block) - 1}:
        model = problem.span(number)[k : k + 1]
        if not np.allclose(problem.probe(model)[0], block.rows[k], 1e-9, 0):
            raise InputError(
                f"{problem.culprit(model)} has other costs alone than among others. With "
                "`vectorized`, treat each entry of the arrays on its own."
            )
    yield "A model has the same costs alone as among others"


def _likelihoods(problem: Problem, block: Block) -> Iterator[str]:
    for experiment, measurement in zip(
        problem.experiments, problem.catalogue.measurements, strict=True
    ):
        with located(f"experiment {experiment.name!r}"):
            chances, shape = measurement.chances(block), (len(experiment.outcomes), len(block))
            _require(
                chances.shape == shape, f"likelihoods have shape {chances.shape}, not {shape}."
            )
            sums_to_one = np.allclose(chances.sum(axis=0), 1, 0, 1e-9)
            _require(
                sums_to_one and chances.min() >= 0, "chances are negative or do not add up to 1."
            )
            same = np.allclose(measurement.chances(block), chances, 0, 1e-12)
            _require(same, "a second evaluation gave other chances.")
            for outcome, name in enumerate(() if measurement.continuous else experiment.outcomes):
                told = measurement.parse(experiment.name, name)
                _require(told == outcome, f"outcome {name!r} is ambiguous.")
        yield "Each experiment's chances repeat, and add up to 1 under every model"
