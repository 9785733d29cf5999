"""Values under sampled priors come from fresh draws, and an infinite mean is called so."""

import numpy as np
import pytest

from mocu import InputError
from tests.regression_design.studies import NARROW, amounts, interval, points, solve, uniform


def normal(mean, sd, **keys):
    return {"distribution": "normal", "mean": mean, "sd": sd, **keys}


IDLE = {f"idle{k}": uniform(0, 1) for k in range(5)}
EMAX = {"predictor": "emax", "factors": {"x": interval(0, 100, points=21)}, "draws": 256}
EMAX |= {"criterion": {"type": "c", "of": "ed50"}}
LINE = {"formula": "x", "factors": {"x": [-1, 0, 1]}}
LOGISTIC = LINE | {"family": "binomial", "draws": 16}


def emax(prior, **keys):
    return EMAX | {"parameters": {"e0": 0, "emax": prior, "ed50": uniform(10, 30)}} | keys


@pytest.mark.parametrize(
    "keys",
    [
        emax(normal(1, 0.3)),
        emax(normal(1, 0.2), criterion="A"),
        emax(uniform(0, 2)),
        emax({"distribution": "gamma", "shape": 2, "rate": 1}),
        emax({"mixture": [1, normal(1, 0.5)], "weights": [9, 1]}),
        LINE
        | {"criterion": {"type": "c", "of": "Intercept / x"}}
        | {"parameters": {"Intercept": 1, "x": normal(1, 0.3)}, "runs": 4},
        LOGISTIC
        | {"coefficients": ["a", "b"]}
        | {
            "parameters": {
                "a": 0,
                "b": {"mixture": [1, {"distribution": "cauchy"}], "weights": [99, 1]},
            }
        },
    ],
)
def test_an_infinite_mean_is_refused(keys):
    with pytest.raises(InputError, match=r"infinite mean.*without bound, as near.*`bounds`"):
        solve(**keys)


@pytest.mark.parametrize(
    "keys",
    [
        emax(normal(1, 0.3, bounds=[0.2, 9])),
        emax({"distribution": "lognormal", "meanlog": 0, "sdlog": 1}),
        emax({"distribution": "gamma", "shape": 4, "rate": 1}),
        emax(normal(1, 0.3), criterion="D"),
        emax(normal(1, 0.3), prior_precision=0.01, runs=30),
    ],
)
def test_a_finite_mean_is_not(keys):
    answer = solve(**keys)
    assert answer.value_error < 0.01 * abs(answer.value)


def test_a_design_is_not_flattered_by_its_own_draws():
    """On those draws it would beat even the design that is truly best."""
    keys = {"predictor": "exp(-k * t)", "factors": {"t": interval(0.1, 10, points=40)}}
    rate = {"k": {"distribution": "lognormal", "meanlog": 0, "sdlog": 0.8}}
    best = solve(**keys, parameters=rate)
    true_best = {"t": points(best.design), "weight": amounts(best.design)}
    found = [
        solve(**keys, parameters=IDLE | rate, draws=16, seed=seed, compare=true_best)
        for seed in range(8)
    ]
    assert np.mean([each.compared.efficiency for each in found]) > 1


def test_the_certificate_on_fresh_draws_holds_for_the_prior():
    keys = {"predictor": "compartmental", "factors": {"t": interval(0, 48)}}
    answer = solve(**keys, parameters=NARROW | IDLE, draws=16)
    design = {"t": points(answer.design), "weight": amounts(answer.design)}
    truth = solve(**keys, parameters=NARROW, compare=design).compared.efficiency
    assert 0.99 < answer.certificate.efficiency_on_fresh_draws <= truth < 1
    assert "on fresh ones" in str(answer)


def test_a_precision_from_sampled_parameters_has_an_error():
    names = ["Intercept", "x", "x^2", "x^3", "x^4"]
    keys = {
        "formula": " + ".join(names[1:]),
        "factors": {"x": interval(-1, 1, points=9)},
        "runs": 9,
    }
    exact = solve(**keys, prior_precision=4)
    answer = solve(**keys, parameters=dict.fromkeys(names, normal(0, 0.5)))
    assert 0 < abs(answer.value - exact.value) < 3 * answer.value_error < 0.05
