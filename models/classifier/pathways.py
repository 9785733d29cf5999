"""Dirichlet priors from pathway statements such as `EGF & !PTEN -> AKT`, over on/off genes.

With Σα fixed, minimise (1 − β) g(α) + β Σ ε, where ε = 1 − E[p(target | regulators)] is a
statement's slack and g measures how much the prior presumes. The problem is not convex, so the
search has several starts.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma, gammaln, polygamma, softmax

from mocu.arrays import Bools, Floats
from mocu.errors import ConvergenceError, InputError, located, suggestion

MAX_GENES = 14
STARTS = 8
OBJECTIVES = ("entropy", "information", "likelihood")

Literals = list[tuple[int, bool]]
"""Genes by number, and whether each is on."""


@dataclass(frozen=True)
class PathwayPrior:
    alpha: Floats
    """One weight for each state of the genes, the last gene varying fastest."""
    slack: dict[str, float]
    """For each statement, the prior chance that it fails where its regulators apply."""
    objective: float


def parse(statement: str, genes: Sequence[str]) -> tuple[Literals, Literals]:
    """The regulators and the targets. `A -| B` is `A -> !B`; without an arrow, it always holds."""
    numbers = {gene.casefold(): k for k, gene in enumerate(genes)}

    def literals(text: str) -> Literals:
        found = []
        for term in map(str.strip, text.split("&")):
            name = term.lstrip("!~").strip()
            if name.casefold() not in numbers:
                raise InputError(f"{name!r} is not a feature. {suggestion(name, genes)}")
            number = genes.index(name) if name in genes else numbers[name.casefold()]
            found.append((number, term[0] not in "!~"))
        if any((gene, not on) in found for gene, on in found):
            raise InputError("a gene cannot be both on and off.")
        return found

    with located(f"pathway {statement!r}"):
        match re.split(r"(->|-\|)", statement):
            case [targets]:
                return [], literals(targets)
            case [regulators, arrow, targets]:
                wanted = [(gene, on == (arrow == "->")) for gene, on in literals(targets)]
                return literals(regulators), wanted
        raise InputError("write one arrow in each statement, such as `A & !B -> C`.")


def pathway_prior(
    statements: Sequence[str],
    genes: Sequence[str],
    strength: float | None = None,
    slack: float = 0.5,
    objective: str = "entropy",
    counts: ArrayLike | None = None,
) -> PathwayPrior:
    """`strength` is Σα, by default the number of states, and `slack` is β.

    g is minus the prior's `entropy`; minus its `information` (that entropy less the mean entropy
    of a sample); or minus the expected log-`likelihood` of `counts` that were set aside for it.
    """
    if len(genes) > MAX_GENES:
        raise InputError(f"pathways may name {MAX_GENES} genes at most, not {len(genes)}.")
    if objective not in OBJECTIVES:
        raise InputError(f"unknown objective {objective!r}. {suggestion(objective, OBJECTIVES)}")
    states = np.indices((2,) * len(genes)).reshape(len(genes), -1).astype(bool)
    bins = states.shape[1]
    total, seen = bins if strength is None else strength, np.asarray(counts, float)
    if total <= 0 or not 0 <= slack < 1:
        raise InputError("`strength` must be positive, and `slack` at least 0 and below 1.")
    if objective == "likelihood" and (seen.shape != (bins,) or seen.min() < 0 or not seen.any()):
        raise InputError(f"the likelihood objective needs `counts` of the {bins} states.")

    def where(literals: Literals) -> Bools:
        return np.all([np.ones(bins, bool), *(states[gene] == on for gene, on in literals)], axis=0)

    parsed = [parse(statement, list(genes)) for statement in statements]
    applies = np.array([where(given) for given, _ in parsed], float).reshape(-1, bins)
    holds = applies * np.array([where(wanted) for _, wanted in parsed]).reshape(-1, bins)

    def cost(logits: Floats) -> tuple[float, Floats]:
        alpha = total * softmax(logits)
        presumed, slope = _presumption(alpha, objective, seen)
        mass = applies @ alpha
        chances = holds @ alpha / mass
        slope = (1 - slack) * slope - slack * ((1 / mass) @ holds - (chances / mass) @ applies)
        value = (1 - slack) * presumed + slack * (1 - chances).sum()
        return value, alpha * (slope - slope @ alpha / total)

    from scipy.optimize import minimize

    starts = (
        np.random.default_rng(0).standard_normal((STARTS, bins))
        * np.linspace(0, 1, STARTS)[:, None]
    )
    options = {"ftol": 1e-15, "gtol": 1e-9, "maxiter": 2000}
    found = [
        minimize(
            cost, start, jac=True, method="L-BFGS-B", bounds=[(-30, 30)] * bins, options=options
        )
        for start in starts
    ]
    best = min(found, key=lambda result: result.fun)
    if not np.abs(best.jac).max() < 1e-4 * max(1, abs(best.fun)):
        raise ConvergenceError("the pathway prior did not converge. Try a lower `slack`.")
    alpha = total * softmax(best.x)
    slacks = 1 - holds @ alpha / (applies @ alpha)
    return PathwayPrior(alpha, dict(zip(statements, slacks.tolist(), strict=True)), float(best.fun))


def _presumption(alpha: Floats, objective: str, counts: Floats) -> tuple[float, Floats]:
    """g, and its gradient up to a constant."""
    total = alpha.sum()
    logs, curvature = digamma(alpha) - digamma(total), polygamma(1, alpha)
    if objective == "likelihood":
        return -counts @ logs / counts.sum(), -counts * curvature / counts.sum()
    value = gammaln(total) - gammaln(alpha).sum() + (alpha - 1) @ logs
    slope = (alpha - 1) * curvature
    if objective == "information":
        value += digamma(total + 1) - alpha @ digamma(alpha + 1) / total
        slope -= (digamma(alpha + 1) + alpha * polygamma(1, alpha + 1)) / total
    return value, slope
