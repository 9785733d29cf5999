"""The `[model]` table of a study on the user's own functions."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from mocu.engine.posterior import Posterior
from mocu.experiments.schema import ExperimentKeys, ListedValues, Values
from mocu.inputs.priors.schema import Parameters
from mocu.inputs.schema import ParameterGroups, Seed, listed
from mocu.inputs.user_code import Function
from mocu.models.python.details import PythonDetails
from mocu.problem import Problem
from mocu.results import Findings, Plan
from mocu.study import DecisionModel, WithCode

Quantities = Annotated[list[Function], BeforeValidator(listed)]


class PythonExperiment(ExperimentKeys):
    """An experiment on a model of your own."""

    FORMS = ("likelihood", "log_density")
    likelihood: Function | None = None
    """Gives the chance of every outcome or, if it takes `outcome`, of that one."""
    outcomes: ListedValues | None = None
    """What `likelihood` gives the chances of."""
    log_density: Function | None = None
    """Of a continuous `outcome`."""
    grid: tuple[float, float, Annotated[int, Field(ge=2, le=10_000)]] | None = None
    """Low, high and the number of outcomes that plans branch on, for `log_density`."""

    @model_validator(mode="after")
    def _with_its_outcomes(self) -> Self:
        if (self.likelihood is None) != (self.outcomes is None):
            raise ValueError("`likelihood` goes with `outcomes`.")
        if (self.log_density is None) != (self.grid is None):
            raise ValueError("`log_density` goes with `grid`: [low, high, points] of the outcome.")
        if self.grid and self.grid[0] >= self.grid[1]:
            raise ValueError("`grid` is [low, high, points], with low below high.")
        return self


class PythonModel(WithCode, DecisionModel):
    """Your own functions, over a grid or a prior."""

    kind: Literal["python"] = "python"
    """Your own functions, over a grid or a prior."""
    parameters: Parameters
    """A prior for each. Lists and grids alone make a listed class; otherwise it is sampled."""
    operators: Values | None = None
    """What can be chosen: a list, or a grid."""
    cost: Function | None = None
    """Gives the cost of every operator or, if it takes `operator`, of that one."""
    utility: Function | None = None
    """In place of `cost`, where more is better."""
    estimate: Annotated[Quantities, Field(min_length=1)] | None = None
    """In place of operators: parameters, expressions or functions to report under squared error."""
    log_likelihood: Function | None = None
    """Of the data already in hand. The study starts from the posterior."""
    report: Quantities = []
    """Parameters, expressions or functions whose means, medians and intervals are wanted."""
    interval: Annotated[float, Field(gt=0, lt=1)] = 0.9
    """The chance within the reported intervals."""
    mode: bool = False
    """Also find the most probable parameters: the MAP estimate."""
    experiments: list[PythonExperiment] = []
    """What is on offer."""
    evppi: ParameterGroups = []
    """Parameters, or lists of them, whose worth if learnt exactly is wanted."""
    vectorized: bool = False
    """Functions get an array for each parameter, and are not called model by model."""
    samples: Annotated[int, Field(ge=2)] | None = None
    """How many models to draw. By default 20,000, unless the class can be listed."""
    seed: Seed = 0
    """Of the draws."""
    block_size: Annotated[int, Field(ge=1)] | None = None
    """Models in one unit of work. By default a 32nd of them or, if `vectorized`, 16 MB."""
    cache: bool = False
    """A promise that costs depend only on the study and its files, so they may be kept."""

    @model_validator(mode="after")
    def _one_decision(self) -> Self:
        given = sum(key is not None for key in (self.cost, self.utility, self.estimate))
        if given > 1 or (self.operators is None) != (self.cost is None and self.utility is None):
            raise ValueError("give `operators` with either `cost` or `utility`; or `estimate`.")
        return self

    def build(self) -> Problem:
        from mocu.models.python.problem import PythonProblem

        return PythonProblem(self)

    def findings(self, posterior: Posterior, plan: Plan) -> Findings[PythonDetails]:
        from mocu.models.python.findings import findings

        return findings(self, posterior)
