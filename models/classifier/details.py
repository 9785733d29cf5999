"""What a classifier adds to its result."""

from typing import TypedDict


class ClassSize(TypedDict):
    """A class's training samples, and its posterior share of the population."""

    samples: int
    share: float


class ChainDiagnostics(TypedDict):
    """The worst over all quantities that MCMC monitored."""

    r_hat: float
    effective_draws: float
    sweeps: int


class ErrorEstimate(TypedDict):
    """The expected error on new samples. Under the default prior held-out samples inform it."""

    estimate: float
    standard_error: float
    """Of its numerical integration."""
    rms: float
    """How far the true error typically lies from it."""


class Prediction(TypedDict):
    """One sample's class, and the chance of each."""

    sample: str
    predicted: str
    probabilities: dict[str, float]


class ClassifierDetails(TypedDict, total=False):
    """How the classifier was trained, how good it is, and what it predicts."""

    classes: dict[str, ClassSize]
    features: int
    """How many are used."""
    diagnostics: ChainDiagnostics | None
    notes: list[str]
    error: ErrorEstimate
    slack: dict[str, dict[str, float]]
    """For each class, by how much its prior misses each pathway statement."""
    predictions: list[Prediction]
