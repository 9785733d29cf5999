"""The `[model]` table of a study on a table of costs."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from mocu.engine.posterior import Posterior
from mocu.experiments.schema import FAMILIES, ExperimentKeys
from mocu.inputs.schema import ParameterGroups, TableFile, TableSource, listed
from mocu.problem import Problem
from mocu.reports.document import Text
from mocu.results import Findings, Plan
from mocu.sampling.evppi import evppi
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


class TableModel(WithMeasuringCode, DecisionModel):
    """A table with a row for each model, or for each draw."""

    kind: Literal["table"] = "table"
    """A table with a row for each model, or for each draw."""
    file: TableSource
    """Text, a workbook, Parquet, `.npy` or `.npz`; or a list or pattern of such files. From Python
    also an array, a data frame, a dictionary of columns or a list of rows."""
    sheet: str | int | None = None
    """A workbook's sheet: its name, or its number from 1."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where no number shows whether `12.500` has one."""
    header: bool | None = None
    """Whether the first row names the columns, where it could also be data."""
    columns: list[str] | None = None
    """Names for the columns of a plain array, or of a file without a header."""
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
    """Whether rows are random draws. They are, unless they show a design or have a `label`."""
    independent: bool = False
    """A promise that draws are independent, though they seem to repeat or to form a chain."""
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
        if self._file_keys and not isinstance(self.file, Path | TableFile):
            raise ValueError(f"`{next(iter(self._file_keys))}` goes with a file, not with arrays.")
        return self

    @property
    def _file_keys(self) -> dict[str, object]:
        keys = {"sheet": self.sheet, "decimal": self.decimal, "header": self.header}
        return {key: value for key, value in keys.items() if value is not None}

    @property
    def source(self) -> TableSource:
        """`file`, with the keys beside it that say how to read it."""
        file = TableFile(file=self.file) if isinstance(self.file, Path) else self.file
        return file.model_copy(update=self._file_keys) if isinstance(file, TableFile) else file

    def build(self) -> Problem:
        from mocu.models.table.problem import TableProblem

        return TableProblem(self)

    def findings(self, posterior: Posterior, plan: Plan) -> Findings:
        from mocu.models.table.problem import TableProblem

        problem = posterior.problem
        assert isinstance(problem, TableProblem)
        return Findings({}, list(map(Text, problem.notes)), evppi(posterior, problem.evppi))
