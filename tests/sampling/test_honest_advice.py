"""Sampled classes: what is claimed is what is achieved."""

from itertools import product

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import mocu
from benchmarks.achieved_study import by_campaigns, by_plan
from benchmarks.calibration.normal_utilities import SEEN, loss, readings
from benchmarks.calibration.python import STANDARD
from benchmarks.calibration.table import chain, plain, repeated, rounded, study, weighted
from mocu.errors import NoAdvice


def test_research_that_is_worth_nothing_is_not_bought():
    bought = 0
    for seed in range(20):
        z, x, e = np.random.default_rng(seed).standard_normal((3, 2000))
        offers = readings("z", price=1e-4)
        whole = study({"z": z}, 0.1 + x + 3 * e, {"price_weight": 1}, experiments=offers)
        bought += mocu.run(whole).plan.first is not None
    assert bought <= 1


def test_nor_is_research_on_what_matters_but_cannot_change_the_decision():
    x, y, e = np.random.default_rng(0).standard_normal((3, 5000))
    offers = readings("xy", price=1e-4)
    design = {"price_weight": 1, "policy": "dp", "horizon": 2}
    utility = 2 + 0.2 * (x + y) + 5 * e
    with mocu.Campaign.start(study({"x": x, "y": y}, utility, design, experiments=offers)) as lab:
        assert lab.ask() is None and not lab.ask_batch(2).experiments
        assert lab.advice().plan.reason == lab.why_stop() is not None


def test_a_two_step_plan_achieves_most_of_the_best_gain():
    assert np.mean([by_plan(1000, seed) for seed in range(8)]) > 0.85
    assert np.mean([by_campaigns(10_000, seed, truths=30) for seed in range(4)]) > 0.9


def test_a_rare_event_that_a_smooth_fit_would_blur():
    x = np.random.default_rng(1).standard_normal(60_000)
    offers = [{"name": "x", "normal": "x", "sd": 0.01}]
    found = mocu.run(study({"x": x}, 30 * (x > 2.5) - 1, experiments=offers)).experiments[0]
    assert found.gain == approx(29 * stats.norm.sf(2.5), abs=2.5 * found.standard_error)
    assert found.standard_error < 0.012


def test_parameters_that_matter_only_together_are_both_measured():
    x, y, e = np.random.default_rng(2).standard_normal((3, 4000))
    design = {"policy": "dp", "horizon": 2}
    result = mocu.run(study({"x": x, "y": y}, x * y + e, design, experiments=readings("xy")))
    gain = result.mocu - result.plan.remaining_mocu
    assert gain == approx(SEEN**2 / np.pi, abs=2.5 * result.plan.standard_error)


@pytest.mark.parametrize(
    ("draw", "rows", "independent"),
    [
        (plain, 30, 30),
        (plain, 150, 150),
        (weighted, 150, 115),
        (rounded, 150, 150),
        (repeated, 1200, 110),
        (chain, 4000, 210),
    ],
)
def test_the_evppi_of_noise_is_nil_in_any_draws(draw, rows, independent):
    (x, z, _), weights = draw(np.random.default_rng(rows), rows)
    keys = {"evppi": ["x", "z"], "weight": next(iter(weights), None)}
    result = mocu.run(study({"x": x, "z": z, **weights}, 0.1 + x, **keys))
    assert result.evppi["z"] <= min(2 * result.evppi_errors["z"], 0.2 * result.mocu)
    assert result.evppi["x"] > 0.9 * result.mocu
    assert result.effective_models == approx(independent, rel=0.45)
    assert "taken as random draws" in str(result)


GRID = np.array(list(product(np.linspace(-1, 1, 25), np.geomspace(1, 9, 12)))).T
LEVELS = np.array(list(product([0.1, 0.2, 0.7], [1, 5, 6, 20], range(3)))).T


@pytest.mark.parametrize(
    ("columns", "keys"),
    [
        ({"x": GRID[0], "y": GRID[1]}, {}),
        ({"x": stats.norm.ppf(np.linspace(0.001, 0.999, 500))}, {}),
        ({"x": GRID[0], "w": np.exp(-GRID[1])}, {"weight": "w"}),
        ({"x": LEVELS[0] - 0.3, "y": LEVELS[1]}, {}),
        ({"x": np.sin(np.arange(40)), "name": np.arange(40)}, {"label": "name"}),
        ({"x": np.sin(np.arange(400))}, {"sampled": False}),
    ],
)
def test_a_class_that_is_listed_stays_exact(columns, keys):
    result = mocu.run(study(columns, columns["x"] + 0.05, evppi=["x"], **keys))
    assert result.mocu_error is None and result.evppi["x"] == approx(result.mocu)
    assert "taken as a full list" in str(result)


def test_a_sorted_sample_is_not_taken_for_a_chain():
    x = np.sort(np.random.default_rng(0).standard_normal(1000))
    assert mocu.run(study({"x": x}, x, evppi=["x"])).effective_models == approx(1000)


def test_a_parameter_from_a_samplers_file_does_not_get_the_whole_evpi(tmp_path):
    draws = chain(np.random.default_rng(0), 3000)[0].T
    np.savetxt(file := tmp_path / "draws.csv", draws, "%.5f", ",", header="x,z,e", comments="")
    parameters = {name: {"posterior": file} for name in "xz"} | {"k": [1, 2]}
    keys = {"parameters": parameters, "operators": [0, 1], "evppi": ["z"]}
    result = mocu.run({"model": {"kind": "python", "utility": lambda x, k: (0, k * x), **keys}})
    assert result.evppi["z"] <= 2 * result.evppi_errors["z"] < result.mocu
    assert result.effective_models < 500


def collapsed(columns, utility):
    campaign = mocu.Campaign.start(study(columns, utility, experiments=readings(columns)))
    seen = [0.6, -1.3, 1.1, 0.2, 0.9, 0.4]
    campaign.import_results({"experiment": list("abcdef"), "outcome": seen})
    return campaign, sum(seen) * SEEN**2


def test_a_collapsed_table_goes_on_through_an_emulator():
    columns = dict(
        zip("abcdefgh", np.random.default_rng(0).standard_normal((8, 1000)), strict=True)
    )
    campaign, lead = collapsed(columns, sum(columns.values()))
    result = campaign.advice()
    assert result.robust.operator == "switch" and "emulator" in str(result)
    assert -result.operators["switch"] == approx(lead, abs=2 * result.operator_errors["switch"])
    assert result.mocu == approx(loss(lead, np.sqrt(2 + 0.24 / 1.04)), abs=2 * result.mocu_error)


def test_or_gives_no_advice_and_says_why():
    columns = dict(
        zip("abcdefgh", np.random.default_rng(0).standard_normal((8, 1000)), strict=True)
    )
    columns["h"] = columns["a"] ** 2 + 0.1 * columns["h"]
    campaign = collapsed(columns, sum(columns.values()))[0]
    for call in (campaign.ask, campaign.advice):
        with pytest.raises(NoAdvice, match=r"only .* of the 1,000.*curved.*mocu draws"):
            call()
    assert len(campaign.status().history) == 6


def test_a_renewed_sample_counts_its_ancestors():
    """The best of 30 equal candidates, after three have done badly."""
    keys = {"parameters": {f"z{k}": STANDARD for k in range(30)}, "operators": list(range(30))}
    keys |= {"experiments": readings(["z0", "z1", "z2"]), "vectorized": True, "samples": 6000}
    model = {"kind": "python", "utility": lambda operator, **z: z[f"z{operator}"], **keys}
    with mocu.Campaign.start({"model": model}) as campaign:
        campaign.import_results({"experiment": ["z0", "z1", "z2"], "outcome": [-0.5] * 3})
        result = campaign.advice()
    best_of_27 = 1.99827
    assert result.mocu == approx(best_of_27, abs=2 * result.mocu_error)
    assert result.mocu_error < 0.04


def test_a_negligible_gain_is_not_chased():
    def advice(chance):
        file = {"state": [0, 1], "w": [1 - chance, chance], "a": [1, 2], "b": [2, 1]}
        keys = {"file": file, "weight": "w", "costs": ["a", "b"]}
        offers = [{"name": "look", "observes": "state"}]
        return mocu.run({"model": {"kind": "table", **keys, "experiments": offers}}).plan

    assert advice(1e-3).first == "look"
    assert "negligible" in advice(1e-6).reason
