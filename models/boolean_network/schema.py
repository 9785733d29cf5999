"""The `[model]` table of a study on a Boolean network."""

from typing import Annotated, Any, Literal, Self, TypedDict

from pydantic import BeforeValidator, Field, WrapValidator, model_validator

from mocu.engine.posterior import Posterior
from mocu.experiments.schema import MAX_GROUPS, ExperimentKeys, Group, Overdispersion, Size
from mocu.inputs.schema import Names, Price, Probability, Schema, Seed, TableSource, listed
from mocu.models.boolean_network.network import Network
from mocu.problem import Problem
from mocu.results import Findings, Plan
from mocu.study import DecisionModel, WithMeasuringCode

TestError = Annotated[float, Field(ge=0, le=0.5)]


class Doubt(Schema):
    """One uncertain parameter: an edge's sign, an edge's existence, or a gene's rule."""

    edge: str | None = None
    """Such as `A -> B`."""
    about: Literal["sign", "existence"] = "sign"
    """What is in doubt about the edge."""
    sign: str | int | None = None
    """Of an edge that may exist although the edge table lacks it."""
    gene: str | None = None
    """Whose rule is in doubt."""
    rules: list[str] = Field([], max_length=1000)
    """Every candidate for that rule."""
    prior: Probability | list[Price] | None = None
    """The chance that the sign is as written or that the edge exists; or each level's weight."""
    testable: bool = True
    """Whether a direct test is on offer."""
    test_error: TestError | None = None
    """The chance that the test errs. By default the study's."""
    price: Price | None = None
    """Of the test. By default `test_price`."""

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
    """A cap on the steady-state mass of some states."""

    states: str
    """Written as a rule."""
    at_most: Probability
    """The cap."""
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
    overdispersion: Overdispersion = 0.005
    """How much the share p of cells varies between replicates: its variance over p (1 − p).

    0.005 is a standard deviation of 3.5 percentage points about a half. 0 gives the plain binomial.
    """

    @property
    def is_binomial(self) -> bool:
        return self.marker is not None or super().is_binomial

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


_DOUBTS = BeforeValidator(_edges_as_doubts, json_schema_input_type=str | list[str | Doubt])


def _file_or_network(given: Any, as_file: Any) -> Any:
    return given if isinstance(given, Network) else as_file(given)


class BooleanNetwork(WithMeasuringCode, DecisionModel):
    """A gene network with uncertain edges or rules, and interventions on it."""

    kind: Literal["boolean-network"] = "boolean-network"
    """Chooses this kind."""
    network: Annotated[TableSource, WrapValidator(_file_or_network)]
    """A file of rules or signed edges. From Python also a `Network`, or edges in a data frame."""
    perturbation: Annotated[float, Field(gt=0, le=0.5)] = 0.01
    """The chance that a gene flips in a step."""
    flips: Literal["instead", "after"] = "instead"
    """Whether flips take the place of the step's update, or follow it."""
    undesirable: str | None = None
    """A set of states, written as a rule. Its steady-state mass is the cost."""
    costs: dict[str, float] = {}
    """A weight for each set of states, in place of `undesirable`."""
    constraints: list[Constraint] = []
    """Caps that operators must meet."""
    uncertain: Annotated[list[Doubt], _DOUBTS] = Field([], max_length=500)
    """What is in doubt. Text such as `A -> B` doubts that edge's sign."""
    test_error: TestError = 0.0
    """The chance that a direct test errs. Above 0 it can be repeated."""
    test_price: Price = 0.0
    """Of a direct test."""
    experiments: list[Marker] = []
    """Measurements of the steady state."""
    interventions: Names = ["none", "block"]
    """`none`, `block`, `knockout`, `overexpress`, `pairs`, or operators by name."""
    allow: Names | None = None
    """Only these actions, edges or genes are used. `*` is a wildcard."""
    deny: Names = []
    """These are not used."""
    method: Literal["auto", "exact", "simulation"] = "auto"
    """How steady states are found. `auto` simulates only where it must."""
    samples: Annotated[int, Field(ge=2)] | None = None
    """Models to draw, in place of listing the class."""
    precision: Annotated[float, Field(gt=0, le=0.1)] = 0.001
    """The standard error that simulations aim for, as a share of the range."""
    most_steps: Annotated[int, Field(ge=1024, le=2**26)] = 2**18
    """Of a simulated trajectory."""
    seed: Seed = 0
    """Of sampling and simulation."""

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
