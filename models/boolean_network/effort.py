"""Choosing between exact solves, simulation and sampling.

Times come from formulas, not from a clock, so a study takes the same path on every machine.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, log2

from mocu.errors import InputError
from mocu.models.boolean_network.network import Logical, Network
from mocu.models.boolean_network.schema import BooleanNetwork

MAX_EXACT_GENES = 24
MAX_BRANCHES = 2**22
"""Transitions of a probabilistic network that is solved exactly."""
LIMIT_SECONDS = 2 * 600.0
"""Ten minutes on two cores."""
SAMPLED_SECONDS = 120.0
SAMPLES = (128, 16384)
MAX_LISTED = 2**24


@dataclass(frozen=True)
class Effort:
    simulated: bool
    samples: int | None
    model_seconds: float
    reason: str | None
    """Why the answer is an estimate, where the study did not ask for one."""


def exact_seconds(network: Network, genes: Sequence[str]) -> float:
    """For one network on one core; infinite beyond the limits."""
    rules = (network.rules[gene] for gene in genes)
    mixed = sum(isinstance(rule, Logical) and len(rule.mixture) > 1 for rule in rules)
    n = len(genes)
    if n > MAX_EXACT_GENES or (mixed and (n > 16 or 2 ** (n + mixed) > MAX_BRANCHES)):
        return inf
    if mixed:
        return 3e-3 + 2e-6 * 2**n + 1e-9 * 2 ** (n + 1.5 * mixed)
    return 2e-6 + 2e-8 * 2**n * (1 + max(0, n - 16) / 4)


def simulated_seconds(
    genes: int, p: float, precision: float = 0.001, most_steps: int = 2**18
) -> float:
    steps = min(most_steps, max(1024, 40 / p * max(1, (0.001 / precision) ** 2)))
    return 2e-4 + steps * genes * 1.2e-8


def duration(seconds: float) -> str:
    """Core seconds as the time on two cores."""
    for unit, length in (("years", 3.156e7), ("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds / 2 >= 2 * length:
            return f"about {min(seconds / 2 / length, 1e9):,.0f} {unit}"
    return f"about {seconds / 2:.0f} seconds" if seconds >= 4 else "under 2 seconds"


def choose(
    spec: BooleanNetwork, network: Network, models: int, solves: Sequence[tuple[Sequence[str], int]]
) -> Effort:
    """`solves`: for each function, the genes that influence it and the networks for each model."""
    exact = sum(count * exact_seconds(network, genes) for genes, count in solves)
    simulated = sum(
        count * simulated_seconds(len(genes), spec.perturbation, spec.precision, spec.most_steps)
        for genes, count in solves
    )
    beyond = (
        f"{max(len(genes) for genes, _ in solves)} genes can influence the result, and exact "
        f"solves reach {MAX_EXACT_GENES} (fewer with probabilistic rules)"
    )
    if spec.method == "exact":
        if exact == inf:
            raise InputError(f'{beyond}. Remove `method = "exact"` to simulate.')
        return Effort(False, spec.samples, exact, None)
    size = min(spec.samples or models, 2**500)
    listable = spec.samples is not None or size <= MAX_LISTED
    if spec.method == "auto" and listable and size * exact <= LIMIT_SECONDS:
        return Effort(False, spec.samples, exact, None)
    reason = (
        beyond
        if exact == inf
        else f"the exact answer would take {duration(size * exact)} on two cores"
    )
    if not listable:
        reason = "the class is too large to list"
    simulate = spec.method == "simulation" or simulated < exact
    each = simulated if simulate else exact
    samples = spec.samples
    if samples is None and size > SAMPLES[0] and (not listable or size * each > LIMIT_SECONDS):
        samples = min(max(2 ** int(log2(SAMPLED_SECONDS / each)), SAMPLES[0]), SAMPLES[1])
    asked = simulate == (spec.method == "simulation") and samples == spec.samples
    return Effort(simulate, samples, each, None if asked else reason)
