"""Trials in the table and python kinds, against sums over all outcomes with scipy.stats."""

from functools import reduce

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import mocu

ARMS = {"p_old": [0.2, 0.2, 0.4, 0.4], "p_new": [0.25, 0.45, 0.25, 0.45]}
OLD, NEW = map(np.array, ARMS.values())
UTILITIES = 100 * np.column_stack([OLD, NEW])


def on_a_table(**experiment):
    file = ARMS | {"old": UTILITIES[:, 0], "new": UTILITIES[:, 1]}
    keys = {"kind": "table", "file": file, "utilities": ["old", "new"]}
    return {"model": keys | {"experiments": [{"name": "trial", **experiment}]}}


def in_python(**experiment):
    keys = {
        "kind": "python",
        "parameters": {"p_old": [0.2, 0.4], "p_new": [0.25, 0.45]},
        "operators": ["old", "new"],
        "utility": lambda p_old, p_new: (100 * p_old, 100 * p_new),
    }
    return {"model": keys | {"experiments": [{"name": "trial", **experiment}]}}


KINDS = pytest.mark.parametrize("study", [on_a_table, in_python])
TWO_ARMS = [{"name": "old", "binomial": "p_old"}, {"name": "new", "binomial": "p_new"}]


def evsi(*chances):
    """Each is (outcomes, models), and they are independent given the model."""
    joint = reduce(lambda a, b: (a[:, None] * b).reshape(-1, 4), chances)
    return (joint @ UTILITIES).max(axis=1).sum() / 4 - UTILITIES.mean(axis=0).max()


def binomial(size, chance):
    return stats.binom.pmf(np.arange(size + 1)[:, None], size, chance)


def poisson(mean):
    return stats.poisson.pmf(np.arange(200)[:, None], mean)


def normal(mean, sd):
    return np.diff(stats.norm.cdf(np.linspace(-8, 9, 601)[:, None], mean, sd), axis=0)


@KINDS
def test_a_trial_of_two_arms(study):
    found = mocu.run(study(groups=TWO_ARMS, sizes=40)).experiments[0]
    assert found.gain == approx(2.229549, abs=5e-7)
    assert found.gain == approx(evsi(binomial(20, OLD), binomial(20, NEW)), abs=1e-12)
    assert found.standard_error is None


@KINDS
@pytest.mark.parametrize(
    ("keys", "chances", "tolerance"),
    [
        ({"poisson": "p_new", "sizes": 30}, [poisson(30 * NEW)], 1e-9),
        ({"poisson": "hours * p_old", "settings": {"hours": 24}}, [poisson(24 * OLD)], 1e-9),
        ({"binomial": "p_new * (1 - p_old)", "sizes": 50}, [binomial(50, NEW * (1 - OLD))], 1e-9),
        ({"binomial": lambda p_new: p_new**2, "sizes": 25}, [binomial(25, NEW**2)], 1e-9),
        ({"normal": "p_new - p_old", "sd": 1, "sizes": 16}, [normal(NEW - OLD, 0.25)], 5e-3),
        ({"normal": "p_new", "sd": "2 * p_old", "sizes": 9}, [normal(NEW, 2 * OLD / 3)], 5e-3),
        (
            {"groups": [TWO_ARMS[0], TWO_ARMS[1] | {"share": 3}], "sizes": 40},
            [binomial(10, OLD), binomial(30, NEW)],
            1e-9,
        ),
        (
            {"readings": [TWO_ARMS[0], {"name": "events", "poisson": "p_new"}], "sizes": 12},
            [binomial(12, OLD), poisson(12 * NEW)],
            1e-9,
        ),
        (
            {"readings": [{"name": "a", "normal": "p_old", "sd": 0.9}, TWO_ARMS[1]], "sizes": 9},
            [normal(OLD, 0.3), binomial(9, NEW)],
            5e-3,
        ),
        ({"groups": TWO_ARMS, "sizes": 600}, [binomial(300, OLD), binomial(300, NEW)], 5e-3),
    ],
)
def test_every_form_of_measurement(study, keys, chances, tolerance):
    mocu.check(study(**keys))
    assert mocu.run(study(**keys)).experiments[0].gain == approx(evsi(*chances), rel=tolerance)


@KINDS
def test_plans_and_information_on_joint_outcomes(study):
    arms = binomial(3, OLD), binomial(3, NEW)
    whole = study(groups=TWO_ARMS, sizes=6, repeatable=True)
    result = mocu.run(whole, policy="dp", horizon=2)
    assert result.mocu - result.plan.remaining_mocu == approx(evsi(*arms, *arms))
    joint = (arms[0][:, None] * arms[1]).reshape(-1, 4)
    information = stats.entropy(joint.mean(axis=1)) - stats.entropy(joint).mean()
    assert mocu.run(whole, policy="entropy").experiments[0].information == approx(information)


def test_sizes_as_a_range_and_the_parts_of_a_name():
    keys = {"poisson": "hours * p_new", "settings": {"hours": [1, 2.5]}, "price_per_sample": 1}
    study = on_a_table(**keys, sizes={"low": 10, "high": 30, "step": 10})
    with mocu.Campaign.start(study | {"design": {"price_weight": 0.001}}) as campaign:
        assert sorted(each.price for each in campaign.advice().experiments) == [
            10,
            10,
            20,
            20,
            30,
            30,
        ]
        asked = campaign.ask()
    assert asked == "trial hours=2.5 n=30"
    assert (asked.name, asked.settings) == ("trial", {"hours": 2.5, "n": 30})


def test_a_table_measures_a_function_from_a_file(cli, tmp_path):
    pd.DataFrame(on_a_table()["model"]["file"]).to_csv("draws.csv", index=False)
    (tmp_path / "assay.py").write_text("def rate(p_new):\n    return 2 * p_new\n")
    (tmp_path / "study.toml").write_text(
        '[model]\nkind = "table"\nfile = "draws.csv"\nutilities = ["old", "new"]\n'
        'code = "assay.py"\nexperiments = [{ name = "count", poisson = "rate", sizes = 10 }]\n'
    )
    assert cli.json("run", "study.toml")["experiments"][0]["gain"] == approx(
        evsi(poisson(20 * NEW))
    )


def test_many_readings_say_that_their_gain_is_a_lower_bound():
    readings = [{"name": f"r{k}", "normal": "p_new - p_old", "sd": 1} for k in range(8)]
    result = mocu.run(on_a_table(readings=readings))
    truth = evsi(normal(NEW - OLD, 8**-0.5))
    assert result.experiments[0].lower_bound and "lower bound" in str(result)
    assert 0.6 * truth < result.experiments[0].gain < truth


@KINDS
@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"poisson": "p_new - 0.3"}, "not a rate from 0"),
        ({"binomial": "3 * p_new"}, "not a chance from 0 to 1"),
        ({"normal": "p_new", "sd": "p_old - 0.3"}, "not a positive number"),
        ({"binomial": "p_nwe"}, "Did you mean 'p_new'"),
        ({"binomial": 0.5}, "the same under every model"),
        ({"groups": TWO_ARMS, "binomial": "p_old"}, "give one of"),
        ({"groups": TWO_ARMS[:1] * 2}, "two groups are called 'old'"),
        ({"groups": TWO_ARMS, "sizes": 1}, "samples of all groups"),
        ({"binomial": "p_old", "settings": {"p_new": [1]}}, "that name is taken"),
        ({"binomial": "p_old", "sizes": {"high": 10**6}}, "larger `step`"),
    ],
)
def test_what_cannot_be_measured_is_named(study, keys, cause):
    with pytest.raises(mocu.InputError, match=cause):
        mocu.run(study(**keys))
