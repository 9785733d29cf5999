"""What a simulated size claims is what it achieves, and an infinite mean is called so."""

import json

import numpy as np
import pytest

import mocu
from benchmarks.calibration import sample_size as known
from tests.sample_size.studies import EFFECT, beta, normal, run

CAUCHY = {"distribution": "cauchy", "loc": 0, "scale": 0.5}
HALF_CAUCHY = {"distribution": "halfcauchy", "scale": 1}
MEAN = {"normal": "x", "sd": 1}


def test_a_size_on_a_jagged_curve_reaches_its_target():
    """The teeth are 0.04 high, and a spline through them crosses the target in a trough."""
    for seed, target in enumerate(np.linspace(0.7, 0.92, 12)):
        advice = known.run(seed, known.TWO_RATES, target=target)
        first = next(size for size in range(4, 120) if known.power(size) >= target)
        assert advice.confirmed
        assert known.power(advice.size) >= target
        assert advice.least.size_interval[0] <= first <= advice.size <= first + 4


def test_the_best_size_on_target_is_confirmed_too():
    keys = {"price_per_sample": 1, "design": {"price_weight": 0.002}}
    advice = known.run(0, known.TWO_RATES, **keys)
    assert advice.size > advice.least.size
    assert known.power(advice.size) >= 0.8


def test_a_size_that_cannot_be_confirmed_is_not_advised():
    with pytest.raises(mocu.InputError, match=r"sure to reach.*raise `simulations`"):
        known.run(1, known.TWO_RATES, sizes=40, target=known.power(40) - 0.03, simulations=200)


def test_the_best_of_equal_sizes_is_not_flattered():
    keys = {"parameters": {"x": 0}, "utility": lambda n, rng: rng.normal(size=len(n)) * (-1.0) ** n}
    keys |= {"sizes": [1, 2], "vectorized": True, "simulations": 100, "price_per_sample": 0}
    found = [run(keys, seed=seed, design={"price_weight": 1}) for seed in range(30)]
    assert np.mean([max(point.value for point in each.curve) for each in found]) > 0.05
    assert abs(np.mean([each.best.value for each in found])) < 0.04


def test_few_draws_do_not_bias_assurance():
    """Uncorrected, these verdicts fail too seldom, by over three errors of this mean."""
    keys = EFFECT | {"utility": "assurance", "hypothesis": "delta > 0", "sizes": 100}
    keys |= {"design_prior": {"delta": 0.3}, "parameters": {"delta": normal(0, 1)}}
    truth = run(keys).value_at(100)
    keys["parameters"] = dict.fromkeys(["delta", *"abc"], normal(0, 1))
    found = [run(keys, draws=256, simulations=25_000, seed=s).curve[-1] for s in range(4)]
    error = np.mean([point.standard_error for point in found]) / 2
    assert abs(np.mean([point.value for point in found]) - truth) < 2.5 * error


def test_a_sorted_table_is_not_taken_for_a_slow_chain():
    draws = np.random.default_rng(0).normal(0.3, 0.2, 2000)
    keys = {"utility": "quadratic", "sizes": 10, "simulations": 200}
    advice = run(EFFECT, keys, parameters={"delta": {"posterior": {"delta": np.sort(draws)}}})
    assert 0.5 < advice.without_data_error / (0.04 * np.sqrt(2 / 2000)) < 2


@pytest.mark.parametrize(
    "keys",
    [
        MEAN | {"parameters": {"x": normal(1, 0.3)}, "of": "1 / x"},
        MEAN | {"parameters": {"x": normal(1, 0.3)}, "of": "1 / x", "utility": "asymmetric"},
        MEAN | {"parameters": {"x": normal(0, 1)}, "design_prior": {"x": CAUCHY}},
        {"parameters": {"x": beta(1, 1)}, "binomial": "x", "of": "x / (1 - x)"},
        {"parameters": {"x": HALF_CAUCHY}, "poisson": "x"},
        MEAN
        | {"parameters": {"x": CAUCHY}, "utility": "decision", "operators": {"a": "x", "b": 0}},
        MEAN | {"parameters": {"x": normal(1, 0.3)}, "utility": "n / x^2"},
        MEAN
        | {"parameters": {"x": {"mixture": [1, normal(1, 0.4)], "weights": [9, 1]}}, "of": "1 / x"},
    ],
)
def test_an_infinite_mean_is_refused(keys):
    with pytest.raises(mocu.InputError, match=r"grow without bound, as near x = .*`bounds`"):
        run({"utility": "quadratic", "sizes": 50} | keys)


@pytest.mark.parametrize(
    "keys",
    [
        MEAN | {"parameters": {"x": normal(1, 0.3) | {"bounds": [0.2, 9]}}, "of": "1 / x"},
        MEAN | {"parameters": {"x": normal(1, 0.3)}, "of": "log(abs(x))"},
        MEAN | {"parameters": {"x": normal(1, 0.3)}, "of": "x > 1.2"},
        MEAN | {"parameters": {"x": {"distribution": "t", "df": 3}}},
        {"parameters": {"x": beta(2, 4)}, "binomial": "x", "of": "x / (1 - x)"},
    ],
)
def test_a_finite_mean_is_not(keys):
    advice = run(keys, utility="quadratic", sizes=50, simulations=100, method="simulation")
    assert advice.without_data > advice.value_at(50) > 0


def test_data_tame_the_tail_of_a_mean():
    priors = {"parameters": {"x": CAUCHY}, "design_prior": {"x": normal(0, 1)}}
    advice = run(MEAN, priors, utility="quadratic", sizes={"high": 400}, target=0.01)
    assert advice.size == pytest.approx(100, abs=3)
    assert (advice.infinite_without_data, advice.without_data) == (True, None)
    assert "infinite without data" in str(advice)
    json.dumps(advice.to_dict(), allow_nan=False)


def test_an_analyst_may_choose_under_a_heavy_tail():
    priors = {"parameters": {"x": CAUCHY}, "design_prior": {"x": normal(0, 1)}}
    advice = run(MEAN, priors, utility="decision", operators={"a": "x", "b": 0}, sizes=50)
    assert advice.value_at(50) == pytest.approx(np.sqrt(50 / 51 / (2 * np.pi)), rel=1e-6)
