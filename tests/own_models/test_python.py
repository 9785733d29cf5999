import math

import numba
import numpy as np
import pytest
from scipy import stats

import mocu
from mocu.decisions import LeastCost
from mocu.study import DecisionModel
from mocu.workload import Block


def study(**keys):
    return {"model": {"kind": "python", "parameters": {"x": [1.0, 2.0, 3.0]}} | keys}


def loss(x, operator):
    return (x - operator) ** 2


@pytest.mark.parametrize(
    "keys",
    [
        {"cost": loss},
        {"cost": loss, "vectorized": True},
        {"cost": numba.njit(loss)},
        {"cost": lambda *, operator, x, power=2: (x - operator) ** power},
        {"cost": lambda **given: (given["x"] - given["operator"]) ** 2},
        {"cost": lambda x: [(x - k) ** 2 for k in (1, 2, 3)]},
        {"utility": lambda x: -((x - np.array([[1], [2], [3]])) ** 2), "vectorized": True},
    ],
)
def test_ways_to_write_a_cost(keys):
    result = mocu.run(study(operators=[1, 2, 3], **keys))
    assert (result.robust.operator, result.mocu) == ("2", pytest.approx(2 / 3))


COIN = {"name": "coin", "outcomes": ["a", "b"]}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"cost": lambda x, operator: 1 / (x - operator)},
            r"ZeroDivisionError.*\(x = 2.0\) and operator 2",
        ),
        (
            {"cost": lambda x, operator: math.nan if x == 3 else 0},
            r"nan for the model \(x = 3.0\) and operator 2",
        ),
        (
            {"cost": lambda x, operator: np.log(operator - x), "vectorized": True},
            r"-inf for the model \(x = 2.0\)",
        ),
        ({"cost": lambda x, operator: None}, "returned nan"),
        ({"cost": lambda y, operator: 0}, "takes 'y', which the study does not supply"),
        ({"cost": lambda x: [1, 2, 3]}, "must take `operator`, or return 2 numbers"),
        ({"cost": lambda x, operator: 1 if x > 1 else 0, "vectorized": True}, "it gets arrays"),
        ({"cost": "loss"}, "needs `file`"),
        (
            {"experiments": [COIN | {"likelihood": lambda x: (0.5, x / 2)}]},
            r"add up to 1 for the model \(x = 2.0\)",
        ),
        ({"experiments": [{"name": "n", "binomial": "x"}]}, "not a chance from 0 to 1"),
        ({"experiments": [{"name": "n", "normal": "x"}]}, "goes with `sd`"),
        ({"evppi": ["z"]}, "no parameter 'z'"),
    ],
)
def test_a_fault_names_the_model_and_the_operator(keys, message):
    with pytest.raises(mocu.InputError, match=message):
        mocu.run(study(**{"operators": [2, 5], "cost": loss} | keys))


def test_a_grid_that_misses_the_outcomes_is_refused():
    reading = {
        "name": "r",
        "log_density": lambda x, outcome: stats.norm.logpdf(outcome, x),
        "grid": [-1, 1, 20],
    }
    with pytest.raises(mocu.InputError, match="widen it"):
        mocu.run(study(parameters={"x": stats.norm()}, experiments=[reading], vectorized=True))


def test_the_sample_is_replenished_far_from_the_prior():
    readings = [{"name": n, "normal": n, "sd": 0.01, "repeatable": True} for n in "ab"]
    prior = {"a": stats.norm(), "b": stats.norm(0, 2)}
    with mocu.Campaign.start(
        study(parameters=prior, experiments=readings, samples=4000, vectorized=True)
    ) as campaign:
        campaign.tell("a", 5.0)
        campaign.tell("a", 5.02)
        status, (draws, weights) = campaign.status(), campaign.draws()
    variance = 1 / (1 + 2e4)
    assert status.effective_models == pytest.approx(4000)
    assert weights @ draws["a"] == pytest.approx(10.02e4 * variance, abs=0.1 * variance**0.5)
    assert (draws["a"].var(), draws["b"].var()) == pytest.approx((variance, 4), rel=0.12)
    assert abs(status.mocu - 4 - variance) < 4 * status.mocu_error


def test_both_modes_of_a_posterior_are_kept():
    square = {"name": "square", "normal": lambda x: x * x, "sd": 0.01}
    keys = {"parameters": {"x": stats.norm(0.5, 1)}, "experiments": [square], "vectorized": True}
    with mocu.Campaign.start(study(**keys)) as campaign:
        campaign.tell("square", 1)
        draws, weights = campaign.draws()
    assert weights @ (draws["x"] > 0) == pytest.approx(1 / (1 + np.exp(-1)), abs=0.03)


def test_exact_tests_can_narrow_a_sample_past_its_spacing():
    cuts = [0.3 + sign * 10.0**-k for k in range(1, 7) for sign in (-1, 1)]
    test = {"name": "above", "binomial": lambda x, cut: 1.0 * (x > cut), "settings": {"cut": cuts}}
    keys = {"parameters": {"x": stats.uniform()}, "experiments": [test], "samples": 1000}
    with mocu.Campaign.start(study(vectorized=True, **keys)) as campaign:
        for cut in cuts:
            campaign.tell(f"above cut={cut:.12g}", cut < 0.3)
        assert campaign.status().mocu == pytest.approx(4e-12 / 12, rel=0.2)


def test_source_and_its_neighbours_travel_with_a_campaign(cli, tmp_path):
    (folder := tmp_path / "lab").mkdir()
    (folder / "scale.txt").write_text("3")
    (folder / "helpers.py").write_text(
        "from pathlib import Path\nSCALE = float(Path(__file__).with_name('scale.txt').read_text())"
    )
    (folder / "models.py").write_text(
        "import helpers\nprint('noise')\ndef f(x):\n return x * helpers.SCALE"
    )
    (folder / "s.toml").write_text(
        '[model]\nkind="python"\nfile="models.py"\ninclude=["scale.txt"]\nparameters.x=[0,2]\nestimate="f"\ncache=true'
    )
    cli("start", folder / "s.toml", "c.mocu")
    assert cli.json("run", folder / "s.toml")["mocu"] == 9
    (folder / "scale.txt").write_text("5")
    assert cli.json("run", folder / "s.toml")["mocu"] == 25
    (folder / "models.py").write_text("def f(x:")
    assert cli.json("next", "c.mocu")["mocu"] == 9
    assert "models.py: cannot be run: SyntaxError" in cli.refusal("run", folder / "s.toml")


class Coins(mocu.Problem):
    models, block_size, model_bytes = 4, 2, 32
    decision = LeastCost(["low", "high"])
    experiments = (mocu.Experiment("toss", ("heads", "tails"), repeatable=True),)

    def evaluate(self, block, source):
        bias = np.array(self.span(block)) / 3
        rows = np.column_stack([bias, 1 - bias])
        return Block(2 * block, np.zeros(2), rows, rows.min(axis=1))

    def likelihood(self, block, experiment):
        return block.rows.T


def test_a_problem_of_ones_own_conforms_and_runs():
    class Model(DecisionModel):
        kind: str = "coins"

        def build(self):
            return Coins()

    assert len(mocu.check(Coins()).passed) == 4
    assert mocu.run(Model(), policy="dp", horizon=2).mocu == pytest.approx(1 / 3)


class Unnormalised(Coins):
    def likelihood(self, block, experiment):
        return 2 * block.rows.T


@pytest.mark.parametrize(
    ("subject", "message"),
    [
        (Unnormalised(), "do not add up to 1"),
        (
            study(operators=[1], cost=lambda x, operator: np.random.default_rng().random()),
            "other costs",
        ),
        (
            study(operators=[1], cost=lambda x, operator: x - x.mean(), vectorized=True),
            "other costs alone",
        ),
    ],
)
def test_the_check_finds_broken_promises(subject, message):
    with pytest.raises(mocu.InputError, match=message):
        mocu.check(subject)
