"""Random studies, against the definitions, enumeration and Elfving's linear programme."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import minimize

from mocu.errors import ConvergenceError
from mocu.models.regression_design import continuous
from mocu.models.regression_design.rounding import efficient_rounding
from tests.regression_design import twin
from tests.regression_design.studies import (
    QUADRATIC,
    amounts,
    compartment,
    full_quadratic,
    points,
    solve,
)


class Case:
    """A normal or Poisson regression on random candidates, under a random criterion."""

    def __init__(self, seed, candidates):
        rng = np.random.default_rng(seed)
        self.rows = rows = rng.normal(size=(candidates, 3))
        root, self.trace = rng.normal(size=(rng.integers(1, 4), 3)), bool(seed % 2)
        self.precision = root.T @ root * (seed // 2 % 2)
        self.columns = rng.normal(size=(3, 2)) if self.precision.any() and seed % 3 else None
        criterion = {"type": "A" if self.trace else "D"}
        self.keys = {
            "formula": "0 + a + b + c",
            "candidates": dict(zip("abc", rows.T, strict=True)) | {"row": range(candidates)},
            "criterion": criterion | ({} if self.columns is None else {"of": self.columns.T}),
        }
        if self.precision.any():
            self.keys["prior_precision"] = self.precision
        self.vectors = rows[None]
        if seed // 4 % 2:
            slopes = rng.normal(size=4)
            self.keys |= {"family": "poisson", "parameters": {"a": slopes, "b": 0.5, "c": -0.2}}
            self.vectors = np.array(
                [rows * np.exp(rows @ [a, 0.5, -0.2] / 2)[:, None] for a in slopes]
            )

    def spread(self, design):
        return np.bincount(points(design)[:, 3].astype(int), amounts(design), len(self.rows))

    def judge(self, counts, earlier=0):
        keys = self.precision, self.columns, self.trace
        return twin.value_and_sensitivity(self.vectors, counts + earlier, *keys)


@pytest.mark.parametrize("seed", range(24))
def test_the_certificate_holds_by_definition(seed):
    case, earlier = Case(seed, 40), np.zeros(40)
    if seed % 5 == 0:
        earlier[:2] = 3, 1
        case.keys["earlier"] = dict(zip("abc", case.rows[[0, 0, 0, 1]].T, strict=True))
    answer = solve(**case.keys, runs=7, exact="none")
    weights = case.spread(answer.design)
    size = 7 if case.precision.any() or earlier.any() else 1
    value, heights = case.judge(size * weights, earlier)
    assert weights.sum() == approx(1)
    assert answer.value == approx(value)
    assert heights.max() == approx(weights @ heights, rel=2e-6)
    assert answer.certificate.max_sensitivity == approx(heights.max(), rel=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_a_rough_certificate_is_still_a_bound(seed):
    keys = Case(seed, 400).keys | {"runs": 7, "exact": "none"}
    rough = solve(**keys, efficiency=0.6)
    columns = dict(zip("abc", points(rough.design).T, strict=False))
    best = solve(**keys, compare=columns | {"weight": amounts(rough.design)})
    assert 0.6 <= rough.certificate.efficiency <= best.compared.efficiency + 1e-9


@pytest.mark.parametrize("seed", range(12))
def test_exchange_finds_what_enumeration_finds(seed):
    case = Case(seed, 7)
    exact = solve(**case.keys, runs=4, exact="exchange").exact
    designs = [n for n in twin.exact_designs(7, 4) if case.precision.any() or (n > 0).sum() >= 3]
    regular = (n for n in designs if (n > 0).sum() + np.linalg.matrix_rank(case.precision) >= 3)
    values = [case.judge(counts)[0] for counts in regular]
    assert exact.total_value == approx(case.judge(case.spread(exact.design))[0])
    assert exact.total_value == approx(min(values) if case.trace else max(values))


def test_a_budget_buys_what_enumeration_finds():
    levels = np.linspace(-1, 1, 5)
    keys = QUADRATIC | {"factors": {"x": levels}, "cost": "2 + x", "budget": 13}
    exact, vectors = solve(**keys).exact, np.vander(levels, 3)[None]
    values = [
        twin.value_and_sensitivity(vectors, counts)[0]
        for runs in range(3, 12)
        for counts in twin.exact_designs(5, runs)
        if counts @ (2 + levels) <= 13 and (counts > 0).sum() >= 3
    ]
    assert exact.cost <= 13
    assert exact.total_value == approx(max(values))


@pytest.mark.parametrize("seed", range(20))
def test_rounding_maximises_the_least_ratio(seed):
    rng = np.random.default_rng(seed)
    weights, runs = rng.dirichlet(np.ones(4)), int(rng.integers(4, 12))
    counts = efficient_rounding(weights, runs)
    assert counts.sum() == runs
    assert (counts / weights).min() == max((n / weights).min() for n in twin.exact_designs(4, runs))


@pytest.mark.parametrize("seed", range(10))
def test_singular_optima_agree_with_elfving(seed):
    e, a, s = np.random.default_rng(seed).uniform([0.03, 0.6, 1], [0.3, 8, 30])
    quantity, c = "auc", [-s / e**2, s / a**2, 1 / e - 1 / a]
    if seed % 2:
        peak = np.log(a / e) / (a - e)
        quantity, c = "tmax", [(peak - 1 / e) / (a - e), (1 / a - peak) / (a - e), 0]
    answer = compartment({"e": e, "a": a, "s": s}, criterion={"type": "c", "of": quantity})
    t = np.geomspace(0.01, 48, 3000)
    slopes = [-s * t * np.exp(-e * t), s * t * np.exp(-a * t), np.exp(-e * t) - np.exp(-a * t)]
    assert answer.value == approx(twin.elfving(np.transpose(slopes), c), rel=2e-5)
    assert len(answer.design) == 2


@pytest.mark.parametrize("least", [None, 0.995])
def test_combinations_agree_with_a_general_optimiser(least):
    case = Case(0, 8)

    def efficiencies(weights):
        d, a = (twin.value_and_sensitivity(case.vectors, weights, trace=t)[0] for t in (0, 1))
        return np.array([np.exp((d - best["D"]) / 3), best["A"] / a])

    best = {name: solve(**case.keys | {"criterion": name}).value for name in "DA"}
    second = {"type": "A", "at_least": least} if least else {"type": "A", "weight": 3}
    answer, shares = solve(**case.keys | {"criterion": ["D", second]}), [1, 0 if least else 3]
    constraints = [
        {"type": "eq", "fun": lambda w: w.sum() - 1},
        {"type": "ineq", "fun": lambda w: efficiencies(w)[1] - (least or 0)},
    ]
    found = minimize(
        lambda w: -np.log(efficiencies(w)) @ shares,
        np.full(8, 1 / 8),
        bounds=[(1e-9, 1)] * 8,
        constraints=constraints,
        tol=1e-12,
    )
    reached = [standing.efficiency for standing in answer.criteria]
    assert reached == approx(efficiencies(case.spread(answer.design)))
    assert reached == approx(efficiencies(found.x), abs=1e-4)
    assert reached[0] < 0.9999


def test_a_solver_that_runs_out_of_rounds_raises(monkeypatch):
    monkeypatch.setattr(continuous, "MAX_ROUNDS", 1)
    with pytest.raises(ConvergenceError, match="certified efficiency is 0"):
        solve(**full_quadratic(3, points=11))
