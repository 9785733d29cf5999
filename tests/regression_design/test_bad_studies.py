"""Studies that have no answer, and tables as people save them."""

from pathlib import Path

import pytest
from pytest import approx

from mocu import InputError
from tests.regression_design.studies import (
    QUADRATIC,
    THEOPHYLLINE,
    UNIT,
    full_quadratic,
    interval,
    solve,
)

CURVE = {"formula": None, "predictor": "compartmental", "parameters": THEOPHYLLINE}
CURVE |= {"factors": {"t": interval(0, 48)}}
SLOPE, BEND, AREA = ({"type": "c", "of": name} for name in ("x", "x^2", "auc"))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"factors": {"x": [-1, 1]}}, r"not identifiable.*tell Intercept, x\^2 apart.*singular"),
        ({"formula": "x + I(2 * x)"}, "not identifiable"),
        (CURVE | {"predictor": "a * s * exp(-e * t)"}, "not identifiable.*tell a, s apart"),
        (CURVE | {"predictor": lambda t, a, s: a * s * t}, "not identifiable.*tell a, s apart"),
        (CURVE | {"parameters": {"e": 1, "a": [1, 2], "s": 1}}, "not identifiable.*for the model"),
        ({"factors": {"x": interval(1, -1)}}, "region is empty"),
        ({"formula": "x + x*x"}, r"crossed with itself.*x\^2"),
        ({"formula": "x + x:x"}, "crossed with itself"),
        ({"formula": "exp(x) * (x + exp(x))"}, "crossed with itself"),
        ({"formula": "x - x^2"}, "takes a term out"),
        ({"formula": "-x + x^2"}, "takes a term out"),
        ({"formula": "x^2^2"}, "power of a power"),
        ({"formula": "x + 1/x"}, "does not divide"),
        ({"formula": "(x + exp(x) - 1)^2"}, "arithmetic or a crossing"),
        ({"formula": "y ~ x ~ x^2"}, "more than one ~"),
        ({"exact": "rounding"}, "`exact` needs a size"),
        ({"parameters": {"xx": [1, 2]}}, "nothing in the model uses 'xx'"),
        (CURVE | {"coefficients": ["a"]}, "columns of a `formula`"),
        ({"rivals": [{"formula": "x"}]}, "is not used"),
        ({"factors": {"x": []}}, "region is empty"),
        ({"where": "x > 2"}, "region is empty: no candidate meets 'x > 2'"),
        ({"factors": {}, "candidates": {"x": []}}, "table is empty"),
        ({"runs": 2}, "N = 2 is below the support size.*singular.*3 coefficients"),
        ({"runs": 2, "exact": "exchange"}, "N = 2 is below the support size.*singular"),
        ({"runs": 2, "exact": "rounding"}, "N = 2 is below the support size.*3 points"),
        (CURVE | {"runs": 1, "exact": "exchange", "criterion": AREA}, "support size.*singular"),
        (CURVE | {"runs": 2}, "below the support size.*singular"),
        (full_quadratic(2, points=3) | {"runs": 8}, 'support size.*9 points.*"exchange"'),
        ({"cost": 2, "budget": 5}, "budget of 5 is below the support size.*cost 6 together"),
        ({"cost": 2, "budget": 1}, "budget of 1 is below the support size"),
        (
            {"criterion": ["D", SLOPE | {"at_least": 0.9}, BEND | {"at_least": 0.9}]},
            r"constraints cannot be met.*c of x \(at least 0.9\)",
        ),
        (
            {
                "criterion": ["D", SLOPE | {"at_least": 0.9}],
                "runs": 4,
                "factors": {"x": [-1, 0, 1]},
            },
            "constraints cannot be met in whole runs with N = 4",
        ),
        ({"criterion": [SLOPE | {"at_least": 0.5}]}, "every criterion is a constraint"),
        ({"criterion": "c"}, "c needs `of`"),
        ({"criterion": {"type": "c", "of": [1, 0]}}, "a number for each of Intercept, x, x"),
        ({"criterion": {"type": "D", "of": ["x", "2 * x"]}}, "must not depend on each other"),
        ({"formula": "x + z"}, "'z' is not a factor"),
        ({"factors": {"x": UNIT, "z": UNIT}}, "'z' is not in the model"),
        ({"formula": "x + "}, "not a formula"),
        ({"formula": "x + I(open('f'))"}, "'open'.*is no factor or function"),
        ({"formula": "log(x)"}, r"log\(x\) is not finite at"),
        ({"family": "binomial"}, "needs a value or a prior for each of"),
        (CURVE | {"predictor": "emx"}, "Did you mean 'emax'"),
        (CURVE | {"parameters": {"e": 1, "a": 2}}, "'scale' is missing"),
        (CURVE | {"predictor": "s * log(t - e)"}, r"not finite at \(t = "),
        ({"prior_precision": 1}, "depends on its size"),
        ({"prior_precision": [1, 1], "runs": 5}, "a row and a column for each"),
        ({"prior_precision": [1, -1, 1], "runs": 5}, "positive semidefinite"),
        ({"budget": 10}, "needs `cost`"),
        ({"budget": 10, "cost": 1, "runs": 5}, "not both"),
        ({"budget": 10, "cost": "x"}, "must cost more than 0"),
        ({"earlier": {"x": [0], "weight": [1]}, "runs": 5}, "not a weight"),
        ({"compare": {"z": [0]}}, "compare: there is no column 'x'"),
        ({"factors": dict.fromkeys("xabcdef", UNIT | {"points": 11})}, "limit is 5,000,000"),
    ],
)
def test_the_error_names_the_cause(keys, message):
    with pytest.raises(InputError, match=message):
        solve(**QUADRATIC | keys)


def study(key):
    region = "" if key == "candidates" else 'factors = { tool = ["old", "new"], x = [0, 0.5, 1.5] }'
    Path("study.toml").write_text(f"""
        [model]
        kind = "regression-design"
        formula = "tool + x"
        runs = 8
        {key} = "runs.csv"
        {region}
    """)
    return "run", "study.toml", "--actors", 0


CLEAN = "tool,x,runs\nold,0,2\nold,1.5,1\nnew,0.5,3\nnew,1.5,1\n"


@pytest.mark.parametrize("key", ["candidates", "earlier", "compare"])
@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace("\n", "\r\n\r\n"),
        "\ufeff" + CLEAN.replace("tool,x", "Tool, X"),
        "Pilot of March\n\n" + CLEAN,
    ],
)
def test_tables_as_people_save_them(cli, key, saved):
    Path("runs.csv").write_text(CLEAN)
    clean = cli.json(*study(key))
    Path("runs.csv").write_text(saved, encoding="utf-8", newline="")
    assert cli.json(*study(key)) == clean


def test_grouped_digits_do_not_become_categories(tmp_path):
    (path := tmp_path / "doses.csv").write_text("dose,note\n1 000,a\n2 000,b\n3 000,c\n")
    design = solve(formula="dose", candidates=path).design
    assert [row["point"]["dose"] for row in design] == [1000, 3000]


def test_a_row_for_each_run_or_for_each_point(cli):
    Path("runs.csv").write_text(CLEAN)
    counted = cli.json(*study("earlier"))["value"]
    rows = ["old,0"] * 2 + ["old,1.5", "NEW,1.5"] + ["new,0.5"] * 3
    Path("runs.csv").write_text("tool,x,yield\n" + "".join(f"{row},7\n" for row in rows))
    assert cli.json(*study("earlier"))["value"] == approx(counted)


@pytest.mark.parametrize(
    ("key", "old", "new", "cause"),
    [
        ("earlier", "new,0.5", "nwe,0.5", "Did you mean 'new'"),
        ("earlier", "0.5,3", "0.5,2.5", "whole number"),
        ("compare", "0.5", "half", "half"),
        ("candidates", "0.5", "half", "half"),
        ("candidates", "0.5", "", "empty"),
        ("candidates", "new,0.5", "OLD,0.5", "looks like the level 'old'"),
    ],
)
def test_a_bad_cell_is_located(cli, key, old, new, cause):
    Path("runs.csv").write_text(CLEAN.replace(old, new))
    message = " ".join(cli.refusal(*study(key)).split())
    assert all(part in message for part in ("runs.csv", "line 4", cause))
