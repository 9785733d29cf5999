"""The `[model]` table of a study on a network built from statements."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from mocu.engine.posterior import Posterior
from mocu.errors import suggestion
from mocu.experiments.schema import MAX_GROUPS, ExperimentKeys, Group, Size
from mocu.inputs.schema import (
    DataFile,
    Names,
    Price,
    Probability,
    Schema,
    Seed,
    TableFile,
    TableSource,
    listed,
)
from mocu.models.knowledge_network.details import KnowledgeDetails
from mocu.models.knowledge_network.intervals import parse_interval
from mocu.problem import Problem
from mocu.results import Findings, Plan
from mocu.sampling.weights import Estimate
from mocu.study import DecisionModel, WithMeasuringCode

MAX_STEPS = 1000
BOUND = re.compile(r"p[01]*")
"""The key of a bound: `p` for every entry, or with a digit for each cause."""

_RELATIONS = {
    "raises": ("activates", "increases", "promotes", "positive", "+"),
    "lowers": ("inhibits", "suppresses", "decreases", "negative", "-"),
    "affects": (),
    "associated": ("undirected", "dependent"),
    "independent": ("no dependence",),
    "synergy": ("plain synergy",),
    "additive synergy": ("additive",),
    "superadditive": (),
    "antagonism": ("antagonistic",),
    "mixed": ("mixed synergy",),
}


def _as_text(given: Any) -> Any:
    """Intervals are kept as text, which can say "no upper end" in any file format."""
    if isinstance(given, list | tuple) and len(given) == 2:
        given = f"{given[0]} to {'inf' if given[1] is None else given[1]}"
    parse_interval(str(given), 0.1)
    return str(given)


def _keyed(key: str, table: Any) -> BeforeValidator:
    """A list in which text stands for a table with that one key."""

    def expand(given: Any) -> Any:
        if not isinstance(given := listed(given), list | tuple):
            return given
        return [{key: item} if isinstance(item, str) else item for item in given]

    return BeforeValidator(expand, json_schema_input_type=str | list[str | table])


_Written = str | float | tuple[float, float | None]
Range = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=_Written)]
States = str | dict[str, str | bool | int]
"""Text such as "smoke & !xray & age=old", or a table from nodes to states."""


class Statement(Schema):
    """What one source says about how the causes bear on the effect."""

    model_config = ConfigDict(json_schema_extra={"patternProperties": {"^p[01]*$": {}}})

    cause: Names = []
    """Nodes, listed or joined by `&`. `!A` is A's absence."""
    effect: str
    """The node that they bear on."""
    relation: str = "affects"
    """Such as `raises`, `lowers`, `synergy`, `associated` or `independent`."""
    ratio: Range | None = None
    """Of the effect's chance with all the causes to that with none, such as `2 to 4`."""
    difference: Range | None = None
    """Between those two chances."""
    bounds: dict[str, Range] = {}
    """May also be written as keys of the statement itself: `p1 = 0.1`."""
    source: str = ""
    """Who says so."""
    weight: Annotated[float, Field(ge=0, le=1e12)] = 1.0
    """Its credibility. 0 switches it off."""
    name: str | None = None
    """For the output. By default what it claims."""

    @model_validator(mode="before")
    @classmethod
    def _gather_bounds(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("bounds", {}), dict):
            return given
        bounds = {key: value for key, value in given.items() if BOUND.fullmatch(key.casefold())}
        rest = {key: value for key, value in given.items() if key not in bounds}
        return rest | {"bounds": given.get("bounds", {}) | bounds} if bounds else given

    @field_validator("relation")
    @classmethod
    def _known_relation(cls, given: str) -> str:
        word = re.sub(r"(?<=\w)[-_\s]+", " ", given.strip().casefold().replace("−", "-"))
        for relation, synonyms in _RELATIONS.items():
            if word in (relation, *synonyms):
                return relation
        raise ValueError(f"{given!r} is not a relation. {suggestion(word, _RELATIONS)}")


class KnownTable(Schema):
    """The chances of a node that is absent or present."""

    parents: Names = []
    """The nodes that it depends on."""
    chances: list[Probability]
    """That the node is present, for the parents' states counted with the last one fastest."""


def _lone_chances(given: Any) -> Any:
    return {"chances": [given]} if isinstance(given, int | float) else given


class Query(Schema):
    """A chance to be predicted."""

    target: States
    """An event, or a node whose every state is wanted."""
    given: States = ""
    """What is seen, beside the study's `evidence`."""
    do: States = ""
    """What is set."""
    name: str | None = None
    """For the output."""


class Intervention(Schema):
    """An operator."""

    do: States = ""
    """What it sets."""
    name: str | None = None
    """For the output."""
    cost: float = 0.0
    """Added under every model."""
    costs: dict[str, float] = {}
    """Weighted events that count under this operator only."""


class CohortGroup(Group):
    """Some of the cases, such as one arm of a trial."""

    given: States = ""
    """What holds of this group's cases, beside the experiment's own `given`."""
    do: States = ""
    """What is set in this group, beside the experiment's own `do`."""


class Cohort(ExperimentKeys):
    """Observe new cases. In what is measured, an event stands for its chance."""

    FORMS = ("observe",)
    observe: Annotated[Names, Field(min_length=1)] | None = None
    """Nodes whose states one case shows or, with several `cases`, an event that is counted."""
    cases: Size = 1
    """How many are observed."""
    given: States = ""
    """What holds of the cases."""
    do: States = ""
    """What is set in them."""
    groups: list[CohortGroup] = Field([], max_length=MAX_GROUPS)  # type: ignore[assignment]
    """The cases are divided among these."""
    repeatable: bool = True
    """Whether it may be run again, on new cases."""

    @property
    def is_binomial(self) -> bool:
        return self.cases > 1 or super().is_binomial

    @model_validator(mode="after")
    def _cases_of_what_is_observed(self) -> Self:
        if self.observe is None and self.cases > 1:
            raise ValueError("`cases` goes with `observe`. Give `sizes` instead.")
        if self.observe is not None and self.settings:
            raise ValueError("`settings` do not apply to `observe`.")
        return self


class KnowledgeNetwork(WithMeasuringCode, DecisionModel):
    """Bayesian networks that statements constrain, and that may conflict."""

    kind: Literal["knowledge-network"] = "knowledge-network"
    """Chooses this kind."""
    network: DataFile | None = None
    """A BIF file with the known tables."""
    tables: dict[
        str,
        Annotated[
            KnownTable,
            BeforeValidator(_lone_chances, json_schema_input_type=Probability | KnownTable),
        ],
    ] = {}
    """Known tables by node. A number is the chance of a node without parents."""
    nodes: Names = []
    """New nodes, beside those of `network`."""
    present: dict[str, str] = {}
    """Which of a node's two states is present, where their names do not tell."""

    statements: Annotated[
        list[Statement],
        BeforeValidator(listed, json_schema_input_type=str | TableFile | list[Statement]),
    ] = []
    """A list of statements, or a table with their keys as columns."""
    statements_file: TableSource | None = None
    """A table of statements, beside those that `statements` lists."""
    about: Annotated[float, Field(gt=0, lt=1)] = 0.1
    """A lone number x in a statement stands for x ± `about` × x."""
    classes: Literal["features", "statements"] = "features"
    """Statements vote on each feature, or each is one class."""
    data: TableSource | None = None
    """A table of cases, with a column for each node that was recorded."""

    steps: Annotated[int, Field(ge=1, le=MAX_STEPS)] | Literal["steady"] | None = None
    """Makes the network dynamic. Events are read at this time unless they name another."""
    initial: dict[str, bool | Probability | str] = {}
    """States or chances at step 0, which are otherwise even."""
    clamp: States = ""
    """Nodes that are held in a state, unless a `do` sets them."""

    evidence: States = ""
    """What is seen of the case at hand. It applies to every query and operator."""
    queries: Annotated[list[Query], _keyed("target", Query)] = []
    """The chances to be predicted. Without a cost, by default every node's."""
    average: Literal["bayes", "unweighted"] = "bayes"
    """`bayes` weighs each model by the chance that it gives the evidence."""
    credibility: Annotated[float, Field(gt=0, lt=1)] = 0.95
    """Of each answer's equal-tailed interval over the models."""

    undesirable: States | None = None
    """An event whose chance is the cost."""
    costs: dict[str, float] = {}
    """A weight for each event, in place of `undesirable`."""
    interventions: Annotated[list[Intervention], _keyed("do", Intervention)] = []
    """By default none, and each state of each node upstream of the cost."""
    settle: bool = True
    """Whether each disputed statement gives an experiment that settles it."""
    test_error: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    """The chance that settling errs. Above 0 it can be repeated."""
    test_price: Price = 0.0
    """Of settling a statement."""
    experiments: list[Cohort] = []
    """Observations of new cases."""

    samples: Annotated[int, Field(ge=100)] | None = None
    """Models to draw. By default 2,000 to 50,000, by how slow they are."""
    seed: Seed = 0
    """Of those draws."""

    @model_validator(mode="before")
    @classmethod
    def _file_of_statements(cls, given: Any) -> Any:
        if isinstance(given, dict) and not isinstance(given.get("statements", []), list | tuple):
            return given | {"statements": [], "statements_file": given["statements"]}
        return given

    @property
    def decides(self) -> bool:
        """Whether there is a cost. Without one the study only asks queries."""
        own = any(intervention.costs for intervention in self.interventions)
        return self.undesirable is not None or bool(self.costs) or own

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.statements or self.network or self.tables) and self.statements_file is None:
            raise ValueError("give `statements`, or known tables in `network` or `tables`.")
        if self.undesirable is not None and self.costs:
            raise ValueError("give either `undesirable` (an event) or `costs` (weighted events).")
        if self.interventions and not self.decides:
            raise ValueError("interventions need `undesirable` or `costs` to be judged by.")
        if self.initial and self.steps is None:
            raise ValueError("`initial` is for dynamic networks. Set `steps` too.")
        return self

    def build(self) -> Problem:
        from mocu.models.knowledge_network.problem import KnowledgeProblem

        return KnowledgeProblem(self)

    def findings(self, posterior: Posterior, plan: Plan) -> Findings[KnowledgeDetails]:
        from mocu.models.knowledge_network.findings import findings

        return findings(posterior)

    def summary(self, posterior: Posterior) -> dict[str, Estimate]:
        from mocu.models.knowledge_network.findings import summary

        return summary(posterior)
