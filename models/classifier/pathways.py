"""Dirichlet priors from pathway statements such as `EGF & !PTEN -> AKT`, over on/off genes.

With Σα fixed, minimise (1 − β) g(α) + β Σ ε, where ε = 1 − E[p(target | regulators)] is a
statement's slack and g measures how much the prior presumes. The problem is not convex, so the
search has several starts.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma, gammaln, polygamma, softmax

from mocu.arrays import Floats
from mocu.errors import ConvergenceError, InputError, located, suggestion
from mocu.inputs import logic
from mocu.inputs.logic import Atom, Not, Proposition
from mocu.inputs.logic_parser import Parser

MAX_GENES = 14
STARTS = 8
OBJECTIVES = ("entropy", "information", "likelihood")


@dataclass(frozen=True)
class PathwayPrior:
    alpha: Floats
    """One weight for each state of the genes, the last gene varying fastest."""
    slack: dict[str, float]
    """For each statement, the prior chance that it fails where its regulators apply."""
    objective: float


def _sides(statement: str, genes: Sequence[str]) -> tuple[Proposition, Proposition]:
    """Where it applies, and what it says there. `-|` negates each target."""
    named = {gene.casefold(): gene for gene in genes if gene.casefold() in statement.casefold()}

    def gene(atom: Atom) -> Proposition:
        name = atom.name if atom.name in genes else named.get(atom.name.casefold())
        if name is None:
            raise InputError(f"{atom.name!r} is not a feature. {suggestion(atom.name, genes)}")
        return logic.on_or_off(replace(atom, name=name))

    def side(text: str) -> Proposition:
        written = Parser(named.values()).parse(text) if text.strip() else Atom("")
        return logic.substitute(written, gene)

    with located(f"pathway {statement!r}"):
        match re.split(r"(->|-\|)", statement):
            case [targets]:
                return logic.TRUE, side(targets)
            case [regulators, "->", targets]:
                return side(regulators), side(targets)
            case [regulators, _, targets]:
                return side(regulators), logic.substitute(side(targets), Not)
        raise InputError("write one arrow in each statement, such as `A & !B -> C`.")


def parse(statement: str, genes: Sequence[str]) -> list[list[tuple[int, str]]]:
    """The regulators and the targets, each by number and name."""
    sides = map(logic.names_in, _sides(statement, genes))
    return [[(genes.index(name), name) for name in names] for names in sides]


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
    total = bins if strength is None else strength
    seen = np.asarray(counts, float)
    if total <= 0 or not 0 <= slack < 1:
        raise InputError("`strength` must be positive, and `slack` at least 0 and below 1.")
    if objective == "likelihood" and (seen.shape != (bins,) or seen.min() < 0 or not seen.any()):
        raise InputError(f"the likelihood objective needs `counts` of the {bins} states.")

    columns = dict(zip(genes, states, strict=True))
    sides = np.empty((2, len(statements), bins))
    for k, statement in enumerate(statements):
        for own, side in zip(sides, _sides(statement, list(genes)), strict=True):
            own[k] = logic.evaluate(side, columns.__getitem__, np.ones(bins, bool))
        if not sides[:, k].any(axis=1).all():
            raise InputError(f"pathway {statement!r}: a gene cannot be both on and off.")
    applies, holds = sides[0], sides.prod(axis=0)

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
