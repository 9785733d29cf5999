"""What a knowledge network adds to its result."""

from typing import TypedDict


class QueryAnswer(TypedDict):
    """The posterior of one query. Its figures are None if the results rule its evidence out."""

    name: str
    mean: float | None
    low: float | None
    high: float | None
    """With `low`, the credible interval."""
    sd: float | None
    standard_error: float | None
    effective_models: float | None


class Belief(TypedDict):
    """How likely a class or a statement is."""

    name: str
    prior: float
    chance: float
    """Once unsatisfiable classes are dropped."""
    posterior: float
    standard_error: float


class StatementBelief(Belief):
    """With what it claims, and who says so."""

    claim: str
    source: str
    weight: float


class Vote(TypedDict):
    """One side of a vote that was not unanimous."""

    subject: str
    feature: str
    side: str
    weight: float
    share: float
    sources: list[str]


class TopicBelief(TypedDict):
    """A set of statements that vote together."""

    name: str
    votes: list[Vote]
    classes: list[Belief]


class EdgeBelief(TypedDict):
    """The posterior chance that an edge exists and, if statements speak of it, of each sign."""

    cause: str
    effect: str
    stated: bool
    chance: float
    raises: float | None
    lowers: float | None


class DroppedClasses(TypedDict):
    """Classes that no table satisfies, and their share of the prior."""

    classes: str
    reason: str
    weight: float


class KnowledgeDetails(TypedDict):
    """The answers, and how conflicts were weighed."""

    queries: list[QueryAnswer]
    average: str
    credibility: float
    topics: list[TopicBelief]
    statements: list[StatementBelief]
    edges: list[EdgeBelief]
    dropped: list[DroppedClasses]
    dropped_weight: float
    dropped_error: float | None
    unsatisfiable: list[str]
    """Statements that hold in no class."""
    replaced_tables: list[str]
    """Nodes whose known table statements replace."""
    cases: float
    """How many the data held."""
