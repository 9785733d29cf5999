"""The `[model]` table of a study on a table of costs."""

from collections.abc import Mapping
from os import PathLike
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, WrapValidator, model_validator

from mocu.engine.posterior import Posterior
from mocu.experiments.schema import FAMILIES, ExperimentKeys
from mocu.inputs.schema import DataFile, ParameterGroups, listed
from mocu.problem import Problem
from mocu.results import Findings, Plan
from mocu.study import DecisionModel, WithMeasuringCode


def _text(given: Any) -> Any:
    return str(given) if type(given) is int else given


Column = Annotated[str, BeforeValidator(_text)]
"""A name or, in an array without names, a number from 0."""
Columns = Annotated[list[Column], BeforeValidator(listed), Field(min_length=1)]


class TableExperiment(ExperimentKeys):
    """An experiment on a table. What it measures may be a column, or an expression in columns."""

    FORMS = ("outcomes", "observes")
    outcomes: Columns | dict[str, Column] | None = None
    """Columns that hold p(outcome | model); or each outcome's name with its column."""
    observes: Column | None = None
    """A column whose value the experiment reveals."""

    @property
    def measured_texts(self) -> list[str]:
        """What its measurements are written as. Any of these may be a column."""
        parts = self, *self.groups, *self.readings
        written = (getattr(part, key) for part in parts for key in FAMILIES)
        return [text for text in written if isinstance(text, str)]

    @model_validator(mode="after")
    def _no_idle_settings(self) -> Self:
        if self.settings and not self.is_trial:
            raise ValueError("`settings` do not apply to `outcomes` or `observes`.")
        return self


def _file_or_arrays(given: Any, as_file: Any) -> Any:
    if isinstance(given, np.ndarray):
        return given
    if isinstance(given, str | PathLike) or not hasattr(given, "keys"):
        return as_file(given)
    arrays: Mapping[str, Any] = {str(key): np.asarray(given[key]) for key in given}
    return {key: x.astype(str) if x.dtype == object else x for key, x in arrays.items()}


class TableModel(WithMeasuringCode, DecisionModel):
    """A table with a row for each model, or for each draw."""

    kind: Literal["table"] = "table"
    """A table with a row for each model, or for each draw."""
    file: Annotated[DataFile, WrapValidator(_file_or_arrays)]
    """Delimited text, `.npy` or `.npz`. From Python also an array, a dictionary or a data frame."""
    columns: list[str] | None = None
    """Names for the columns of a plain array."""
    costs: Columns | None = None
    """A column for each operator. `cost_*` is a pattern, and `*` every column that is left."""
    utilities: Columns | None = None
    """In place of `costs`, where more is better."""
    operators: list[str] | None = None
    """Names in place of those of the columns."""
    weight: Column | None = None
    """A column of prior weights."""
    label: Column | None = None
    """A column that names the models, so that a campaign can give their chances."""
    population: Annotated[float, Field(gt=0)] = 1.0
    """Multiplies every cost."""
    sampled: bool | None = None
    """Whether rows are random draws. By default, a long table without weights is."""
    experiments: list[TableExperiment] = []
    """What is on offer."""
    evppi: ParameterGroups = []
    """Columns, or lists of them, whose worth if learnt exactly is wanted."""

    @model_validator(mode="after")
    def _one_measure(self) -> Self:
        if (self.costs is None) == (self.utilities is None):
            raise ValueError(
                "give either `costs` or `utilities`: a column for each operator, or a pattern "
                'such as "cost_*".'
            )
        return self

    def build(self) -> Problem:
        from mocu.models.table.problem import TableProblem

        return TableProblem(self)

    def findings(self, posterior: Posterior, plan: Plan) -> Findings:
        from mocu.models.table.problem import TableProblem

        problem = posterior.problem
        assert isinstance(problem, TableProblem)
        if not problem.evppi:
            return Findings({})
        from mocu.sampling.evppi import evppi  # it loads scipy

        return Findings({}, evppi=evppi(posterior, problem.evppi))
