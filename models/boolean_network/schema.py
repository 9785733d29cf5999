"""The `[model]` table of a study on a Boolean network."""

from typing import Annotated, Any, Literal, Self, TypedDict

from pydantic import BeforeValidator, Field, WrapValidator, model_validator

from mocu.engine.posterior import Posterior
from mocu.experiments.schema import MAX_GROUPS, ExperimentKeys, Group, Size
from mocu.inputs.schema import DataFile, Names, Price, Probability, Schema, Seed, listed
from mocu.models.boolean_network.network import Network
from mocu.problem import Problem
from mocu.results import Findings, Plan
from mocu.study import DecisionModel, WithMeasuringCode

TestError = Annotated[float, Field(ge=0, le=0.5)]


class Doubt(Schema):
    """One uncertain parameter: an edge's sign, an edge's existence, or a gene's rule."""

    edge: str | None = None
    about: Literal["sign", "existence"] = "sign"
    sign: str | int | None = None
    """Of an edge that may exist although the edge table lacks it."""
    gene: str | None = None
    rules: list[str] = Field([], max_length=1000)
    prior: Probability | list[Price] | None = None
    """The chance that the sign is as written or that the edge exists; or each level's weight."""
    testable: bool = True
    test_error: TestError | None = None
    price: Price | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.edge is None) == (self.gene is None) or bool(self.rules) != bool(self.gene):
            raise ValueError("give either `edge`, or `gene` and `rules`.")
        if len(self.rules) == 1:
            raise ValueError("`rules` lists every candidate, so it needs at least two.")
        if self.sign is not None and self.about != "existence":
            raise ValueError('`sign` goes with `about = "existence"`.')
        return self


class Constraint(Schema):
    states: str
    at_most: Probability
    penalty: Annotated[float, Field(gt=0)] | None = None
    """Added to the cost under a model that breaks the cap. Without it the cap must always hold."""


class MarkerGroup(Group):
    """Some of the cells, such as a control."""

    perturb: Names = []
    """Actions on this group, beside those of the experiment."""


class Marker(ExperimentKeys):
    """Perturb the network, and measure its steady state.

    In what is measured, a gene or a condition stands for the share of cells in which it holds.
    """

    FORMS = ("marker",)
    marker: str | None = None
    """A condition. The outcome is the number of `cells` that show it."""
    cells: Size | None = None
    """How many are counted."""
    perturb: Names = []
    """Actions, such as `knockout A`, that hold during the experiment."""
    groups: list[MarkerGroup] = Field([], max_length=MAX_GROUPS)  # type: ignore[assignment]
    """The cells are divided among these."""
    repeatable: bool = True
    """Whether it may be run again, with an independent outcome."""

    @model_validator(mode="after")
    def _with_its_cells(self) -> Self:
        if (self.marker is None) != (self.cells is None):
            raise ValueError("`marker` goes with `cells`, the number that are counted.")
        return self


class NetworkDetails(TypedDict):
    """What a network adds to its result."""

    method: str
    """`exact`, or how the costs were estimated."""
    genes: int
    """In the network."""


def _edges_as_doubts(given: Any) -> Any:
    items = listed(given)
    return (
        [{"edge": x} if isinstance(x, str) else x for x in items]
        if isinstance(items, list | tuple)
        else given
    )


def _file_or_network(given: Any, as_file: Any) -> Any:
    return given if isinstance(given, Network) else as_file(given)


class BooleanNetwork(WithMeasuringCode, DecisionModel):
    kind: Literal["boolean-network"] = "boolean-network"
    network: Annotated[DataFile, WrapValidator(_file_or_network)]
    """A file or, from Python, a `Network`."""
    perturbation: Annotated[float, Field(gt=0, le=0.5)] = 0.01
    flips: Literal["instead", "after"] = "instead"
    undesirable: str | None = None
    costs: dict[str, float] = {}
    """A weight for each set of states, in place of `undesirable`."""
    constraints: list[Constraint] = []
    uncertain: Annotated[list[Doubt], BeforeValidator(_edges_as_doubts)] = Field([], max_length=500)
    test_error: TestError = 0.0
    test_price: Price = 0.0
    experiments: list[Marker] = []
    interventions: Names = ["none", "block"]
    allow: Names | None = None
    deny: Names = []
    method: Literal["auto", "exact", "simulation"] = "auto"
    samples: Annotated[int, Field(ge=2)] | None = None
    precision: Annotated[float, Field(gt=0, le=0.1)] = 0.001
    most_steps: Annotated[int, Field(ge=1024, le=2**26)] = 2**18
    seed: Seed = 0

    @model_validator(mode="after")
    def _one_cost(self) -> Self:
        if (self.undesirable is None) == (not self.costs):
            raise ValueError(
                "give either `undesirable` (a set of states) or `costs` (weighted sets)."
            )
        return self

    def build(self) -> Problem:
        from mocu.models.boolean_network.problem import NetworkProblem

        return NetworkProblem(self)

    def findings(self, posterior: Posterior, plan: Plan) -> Findings[NetworkDetails]:
        from mocu.models.boolean_network.findings import findings

        return findings(posterior)
