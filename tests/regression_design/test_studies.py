"""Ways to state a model and a prior, and what a study hands back."""

import csv
import math
import re
from collections import Counter
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
from pytest import approx

import mocu
from mocu.engine.shard import Shard
from mocu.models.regression_design import averages
from tests.regression_design.studies import (
    NARROW,
    QUADRATIC,
    THEOPHYLLINE,
    UNIT,
    amounts,
    assert_design,
    compartment,
    full_quadratic,
    interval,
    points,
    solve,
    uniform,
)

TIMES = {"t": interval(0, 48)}
STUDY = """
[model]
kind = "regression-design"
formula = "tool + x + x^2"
factors = { tool = ["=1+1", "<b>new</b>"], x = { low = -1, high = 1 } }
runs = 12
"""


def on_arrays(t, e, a, s):
    return s * (np.exp(-e * t) - np.exp(-a * t))


def on_numbers(t, e, a, s):
    return s * (math.exp(-e * t) - math.exp(-a * t))


@pytest.mark.parametrize("predictor", ["s * (exp(-e * t) - exp(-a * t))", on_arrays, on_numbers])
def test_a_users_curve_gives_the_built_in_design(predictor):
    answer = solve(predictor=predictor, parameters=NARROW, factors=TIMES, draws=36)
    assert_design(answer, [0.22881, 1.41688, 18.44883], 1 / 3, 1e-3)
    assert answer.value == approx(7.376037896, abs=1e-6)


def test_a_curve_and_a_quantity_from_a_file(cli):
    Path("curve.py").write_text(
        "from math import exp\n"
        "def level(t, e, a, s): return s * (exp(-e * t) - exp(-a * t))\n"
        "def area(e, a, s): return s * (1 / e - 1 / a)\n"
    )
    Path("study.toml").write_text("""
        [model]
        kind = "regression-design"
        file = "curve.py"
        predictor = "level"
        parameters = { e = 0.05884, a = 4.298, s = 21.8 }
        factors.t = { low = 0, high = 48 }
        criterion = { type = "c", of = "area" }
    """)
    assert cli.json("run", "study.toml", "--actors", 0)["value"] == approx(2193.884633, rel=1e-6)


def test_a_known_parameter_is_not_estimated():
    curve = {"predictor": "v * exp(-k * t)", "parameters": {"v": 3, "k": 0.5}, "factors": TIMES}
    assert_design(solve(**curve), [0, 2], 0.5)
    assert_design(solve(**curve, known="v"), [2], 1)


def test_noise_may_follow_the_mean():
    """With a constant coefficient of variation, exponential decay is a line on the log scale."""
    curve = {"predictor": "v * exp(-k * t)", "parameters": {"v": 3, "k": 0.1}, "factors": TIMES}
    assert_design(solve(**curve, sd="0.2 * mean"), [0, 48], 0.5)


def test_a_prior_as_precision_covariance_or_distributions():
    keys = QUADRATIC | {"runs": 5, "sd": 2, "exact": "none"}
    spreads = {"Intercept": 0.5, "x": 1.0, "x^2": 2.0}
    priors = {name: {"distribution": "normal", "mean": 0, "sd": sd} for name, sd in spreads.items()}
    value = solve(**keys, prior_precision=[4, 1, 0.25]).value
    assert solve(**keys, prior_covariance=[0.25, 1, 4]).value == approx(value)
    assert solve(**keys, parameters=priors).value == approx(value)


def test_a_matrix_for_a_is_its_weighted_quantities():
    by_matrix = solve(
        **QUADRATIC, criterion={"type": "A", "matrix": [[0, 0, 0], [0, 2, 1], [0, 1, 1]]}
    )
    by_name = solve(**QUADRATIC, criterion={"type": "A", "of": ["x", [0, 1, 1]]})
    assert by_matrix.value == approx(by_name.value)


def test_a_mixture_prior_is_the_mean_over_its_parts():
    def value_of_two_times(prior):
        keys = {"predictor": "exp(-k * t)", "factors": TIMES, "compare": {"t": [1, 4]}}
        return solve(**keys, parameters={"k": prior}).compared.value

    slow, fast = uniform(0.1, 0.3), uniform(1, 2)
    mixed = value_of_two_times({"mixture": [slow | {"weight": 3}, fast]})
    assert mixed == approx(
        0.75 * value_of_two_times(slow) + 0.25 * value_of_two_times(fast), abs=1e-4
    )


def test_a_hierarchical_prior_is_its_margin():
    def answer(**parameters):
        return solve(
            predictor="logistic", parameters=parameters | {"b": 1}, factors={"x": interval(-6, 6)}
        )

    normal = {"distribution": "normal", "mean": 0}
    nested = answer(centre=normal | {"sd": 0.6}, a=normal | {"mean": "centre", "sd": 0.8})
    assert nested.value == approx(answer(a=normal | {"sd": 1}).value, abs=1e-6)


def test_a_prior_from_an_earlier_studys_draws(tmp_path):
    (path := tmp_path / "draws.csv").write_text("k,weight\n0.2,1\n3,2\n")
    keys = {"predictor": "exp(-k * t)", "factors": TIMES}
    listed = solve(**keys, parameters={"k": [0.2, 3, 3]})
    assert solve(**keys, parameters={"k": {"posterior": path}}).value == approx(listed.value)


def test_a_sampled_average_states_its_error():
    idle = {f"idle{k}": uniform(0, 1) for k in range(4)}
    answer = compartment(NARROW | idle, draws=64)
    assert answer.averaging == "quasi-Monte Carlo"
    assert 0 < abs(answer.value - 7.376037896) < 4 * answer.value_error < 0.02
    assert "±" in str(answer)


def test_knots_are_evenly_placed_on_an_interval():
    places = points(solve(formula="bs(x, df=6)", factors={"x": UNIT}).design)
    assert places == approx(-places[::-1], abs=1e-4)


def test_categorical_and_numeric_factors_cross():
    answer = solve(formula="g * x", factors={"g": ["b", "a", "c"], "x": interval(0, 5)})
    assert [tuple(row["point"].values()) for row in answer.design] == [
        (g, x) for g in "bac" for x in (0, 5)
    ]
    assert amounts(answer.design) == approx(1 / 6)


def test_new_runs_fill_the_gaps_that_earlier_ones_left():
    answer = solve(**QUADRATIC, earlier={"x": [-1, 1], "runs": [5, 3]}, runs=7)
    assert_design(answer, [0, 1], [5 / 7, 2 / 7])
    assert amounts(answer.exact.design).tolist() == [5, 2]
    assert answer.exact.value == approx(np.log(4 * 5**3))


def test_the_efficiency_of_a_users_design():
    def compared(*levels):
        return solve(**QUADRATIC, compare={"x": list(levels)}).compared

    assert compared(-1, 0, 0, 1).efficiency == approx((27 / 32) ** (1 / 3))
    assert (compared(-1, 1, 1).efficiency, compared(-1, 1, 1).value) == (0, None)
    wide = compared(-2, 0, 2)
    assert (wide.efficiency, wide.inside_region) == (approx(4), False)


def test_whole_runs_keep_the_constraints():
    limits = [{"type": "c", "of": name, "at_least": 0.4} for name in ("auc", "tmax", "cmax")]
    answer = compartment(criterion=["D", *limits], runs=18)
    for design in (answer, answer.exact):
        assert min(standing.efficiency for standing in design.criteria[1:]) >= 0.4
    assert answer.criteria[3].efficiency == approx(0.4, abs=1e-5)


def test_rival_curves_and_their_weights():
    emax = {"predictor": "emax", "parameters": {"e0": 0, "emax": 1, "ed50": 25}}

    def for_emax(weight):
        rivals = [{"formula": "dose"}, emax | {"weight": weight}]
        return solve(rivals=rivals, factors={"dose": interval(0, 150)}).criteria[-1].efficiency

    assert for_emax(0.2) < for_emax(1) < for_emax(1e5) == approx(1, abs=1e-6)


def test_blocks_do_not_change_the_answer(monkeypatch):
    whole = compartment(NARROW, runs=6, draws=100)
    monkeypatch.setattr(averages, "TILE", 1024)
    split = compartment(NARROW, runs=6, draws=100)
    assert (split.value, split.exact.value) == approx((whole.value, whole.exact.value), abs=1e-9)


def test_workloads_queries_and_replies_can_travel(monkeypatch):
    reduce, sent = Shard.reduce, set()

    def copied(value):
        return cloudpickle.loads(cloudpickle.dumps(value))

    def by_wire(shard, query, *rest):
        sent.add(type(query).__name__)
        return copied(reduce(shard, copied(query), *rest))

    def evaluate(workload, *rest, own=averages.Averages.evaluate):
        return own(copied(workload), *rest)

    rivals = [{"formula": "t"}, {"predictor": on_arrays}, {"predictor": "compartmental"}]
    keys = {"rivals": rivals, "parameters": THEOPHYLLINE, "factors": {"t": [0.2, 1, 3, 18, 48]}}
    here = solve(**keys, runs=9)
    monkeypatch.setattr(Shard, "reduce", by_wire)
    monkeypatch.setattr(averages.Averages, "evaluate", evaluate)
    assert solve(**keys, runs=9).to_dict() == here.to_dict()
    assert sent >= {"CriterionMeans", "Derivatives", "Sensitivity", "Exchanges"}


def test_the_run_sheet_is_the_exact_design_in_seeded_order():
    first, again, other = (solve(**QUADRATIC, runs=30, seed=seed) for seed in (1, 1, 2))
    levels = [run["x"] for run in first.run_sheet]
    assert Counter(levels) == {-1: 10, 0: 10, 1: 10}
    assert levels != sorted(levels)
    assert first.run_sheet == again.run_sheet != other.run_sheet


def test_a_saved_run_sheet_reads_back_as_a_design(tmp_path):
    keys = full_quadratic(2) | {"runs": 11}
    answer = solve(**keys)
    answer.save_run_sheet(path := tmp_path / "sheet.csv")
    assert solve(**keys, compare=path).compared.efficiency == approx(answer.exact.efficiency)
    with pytest.raises(mocu.InputError, match="needs an exact design"):
        solve(**QUADRATIC).save_run_sheet(path)


def test_the_command_line_exports_the_run_sheet(cli):
    Path("study.toml").write_text(STUDY)
    sheet = cli.json("run", "study.toml", "--actors", 0, "--csv", "out")["run_sheet"]
    header, *rows = csv.reader(Path("out/run_sheet.csv").read_text().splitlines())
    assert header == ["Run", "tool", "x"]
    assert [(int(k), tool, float(x)) for k, tool, x in rows] == [
        (k, run["tool"].replace("=", "'="), run["x"]) for k, run in enumerate(sheet, 1)
    ]
    assert len(rows) == 12


def test_the_report_has_the_certificate_and_the_plots(cli):
    Path("study.toml").write_text(STUDY)
    cli("report", "study.toml", "-o", "page.html", "--actors", 0)
    page = Path("page.html").read_text()
    assert re.findall("Sensitivity along (\\w+)", page)[-1] == "x"
    assert all(words in page for words in ("Certificate", "Run sheet", "Sensitivity along tool"))
    assert "<b>new" not in page


def test_a_sweep_tells_designs_apart(cli):
    Path("study.toml").write_text(STUDY)
    printed = cli("run", "study.toml", "--actors", 0, "--vary", "runs=6,12").stdout
    assert "stays the same" not in printed
    assert solve(**QUADRATIC, runs=6).headline() == {"Design": "2 at (-1); 2 at (0); 2 at (1)"}


def test_the_plot_is_the_sensitivity():
    curve = solve(**QUADRATIC).figures()["Sensitivity along x"].axes[0].lines[0]
    x, heights = curve.get_data()
    assert heights == approx(3 - 4.5 * x**2 + 4.5 * x**4)


@pytest.mark.parametrize("quantity", ["auc", "tmax", "cmax"])
def test_the_plot_of_a_singular_design_stays_under_its_line(quantity):
    answer = compartment(criterion={"type": "c", "of": quantity})
    heights = next(iter(answer.figures().values())).axes[0].lines[0].get_ydata()
    assert heights.max() == approx(answer.value, rel=1e-5)


def test_cost_and_sd_may_be_functions():
    keys = {"formula": "x", "factors": {"x": interval(0, 1, points=11)}, "budget": 100}
    written = solve(**keys, cost="1 + 3 * x", sd="1 + 4 * x")
    coded = solve(**keys, cost=lambda x: 1 + 3 * x, sd=lambda x: 1 + 4 * x)
    assert (coded.value, coded.exact.design) == (approx(written.value), written.exact.design)


@pytest.mark.parametrize(
    ("formula", "coefficients"),
    [
        ("log(x) + log(x)^2", ["log(x)", "log(x)^2"]),
        ("x + (x-2)^2", ["x", "(x - 2)^2"]),
        ("x + (x - 1)**3 + (x)^2", ["x", "(x - 1)^3", "x^2"]),
        ("x^-1 + x^(1/2)", ["I(x ** (-1))", "I(x ** (1 / 2))"]),
        ("y ~ {x + 1}^2", ["(x + 1)^2"]),
        ("(x + z)^2", ["x", "z", "x:z"]),
        ("(x - z)^2 + z", ["(x - z)^2", "z"]),
        ("(x + x^2):z", ["x:z", "x^2:z"]),
        ("x * z - x:z", ["x", "z"]),
    ],
)
def test_no_term_of_a_formula_is_lost(formula, coefficients):
    factors = {name: interval(1, 9, points=9) for name in "xz" if name in formula}
    answer = solve(formula=formula, factors=factors)
    assert answer.coefficients == {formula: ["Intercept", *coefficients]}
    assert f"coefficients: Intercept, {', '.join(coefficients)}." in str(answer)


def test_a_quadratic_in_the_logarithm():
    answer = solve(formula="log(x) + log(x)^2", factors={"x": interval(1, 100)}, runs=12)
    assert answer.value == approx(np.log(4 / 27) + 6 * np.log(np.log(10)))
    assert points(answer.exact.design) == approx([1, 10, 100], rel=1e-5)
    assert amounts(answer.exact.design).tolist() == [4, 4, 4]


def test_runs_may_be_rows_or_a_file_with_its_marks(tmp_path):
    (path := tmp_path / "own.csv").write_text("x;runs\n-1;2\n0,500;1\n1;2\n")
    rows = [{"x": -1, "runs": 2}, {"x": 0.5, "runs": 1}, {"x": 1, "runs": 2}]
    from_file = solve(**QUADRATIC, compare={"file": path, "decimal": ","}).compared
    assert from_file == solve(**QUADRATIC, compare=rows).compared
