"""Bad input, the command line and the report."""

import pytest

import mocu
from mocu import examples
from mocu.errors import ConvergenceError
from tests.sample_size.studies import EFFECT, SIGNIFICANT, normal, run

PLAIN = EFFECT | {"utility": "quadratic", "sizes": {"high": 100}}
ARMS = {
    "normal": None,
    "sd": None,
    "groups": [{"name": n, "normal": "delta", "sd": 1} for n in "ab"],
}
RATE = {"normal": None, "sd": None, "binomial": "delta"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"utility": "asurance"}, "Did you mean 'assurance'"),
        ({"utility": "Discrimination"}, "needs `hypothesis`"),
        ({"utility": "discrimination", "hypothesis": "delta"}, "not a condition"),
        ({"utility": "discrimination", "hypothesis": "delta == 0"}, "chance below 0.0001"),
        ({"utility": "discrimination", "hypothesis": "delat > 0"}, "Did you mean 'delta'"),
        ({"utility": "agreement", "hypothesis": "delta > 0"}, "two `experts`"),
        ({"utility": "decision", "operators": {"a": "log(delta)", "b": 0}}, "operator 'a'.*nan"),
        ({"utility": "assurance", "success": "chance > 0.9"}, "'chance', which is unknown"),
        ({"utility": lambda n: 1 / (n - 1)}, r"ZeroDivisionError.*n = 1\)"),
        ({"utility": lambda n: [n, n]}, "one number"),
        ({"utility": "n", "parameters": {"delta": 1, "n": 2}}, "that name is taken"),
        ({"success": "observed > 0"}, "goes with the utility 'assurance'"),
        ({"under": 3}, "goes with the utility 'asymmetric'"),
        ({"hypothesis": "delta > 0"}, "`hypothesis` goes with the utility 'discrimination' or"),
        ({"operators": {"a": 0, "b": "delta"}}, "`operators` goes with"),
        ({"utility": "discrimination", "hypothesis": "delta > 0", "of": "delta"}, "`of` goes"),
        (SIGNIFICANT | {"level": 0.9}, "`level` has no effect"),
        (SIGNIFICANT | {"experts": [{"name": "a"}]}, "`experts` have no effect"),
        ({"allocation": "random"}, "goes with `groups`"),
        ({"method": "exact", "simulations": 500}, "no effect on exact sums"),
        ({"design": {"tolerance": 1}}, "`tolerance` does not apply"),
        ({"sd": None}, "goes with `sd`"),
        ({"sd": -1}, "sd"),
        ({"sd": "delta"}, "not a positive number"),
        ({"binomial": "delta"}, "give one of"),
        ({"normal": None, "sd": None}, "say what a sample gives"),
        (RATE, "not a chance from 0 to 1"),
        (RATE | {"parameters": {"delta": normal(0.4, 0.1)}}, "not a chance from 0 to 1"),
        (ARMS, "`of` must name"),
        (ARMS | {"of": "delta", "method": "exact"}, "no exact sum here, because the data"),
        ({"design_prior": {"detla": 1}}, "design_prior: 'detla' is not in"),
        ({"experts": [{"name": "a", "parameters": {"delta": normal(0, -1)}}]}, "expert 'a'.*sd"),
        ({"experts": [{"name": "a"}, {"name": "a"}]}, "two experts"),
        ({"sizes": {"low": 9, "high": 3}}, "no size to choose"),
        ({"sizes": [0]}, "no size to choose"),
        ({"sizes": {"high": 10**9}}, "larger `step`"),
        ({"price_per_sample": 1}, "price_weight"),
        ({"design": {"price_weight": 1}}, "need `price_per_sample`"),
        ({"price_per_sample": 9, "design": {"budget": 5}}, "buys none of the sizes"),
        (SIGNIFICANT | {"target": 80}, "between 0 and 1"),
        (SIGNIFICANT | {"target": 0.8}, "cannot be met.*0.3725, at 100. Allow larger"),
        (SIGNIFICANT | {"target": 0.95}, "Even with the parameters known it is 0.9332"),
        ({"method": "simulation", "simulations": 10**8, "points": 100}, "of memory"),
    ],
)
def test_bad_input_is_named(keys, message):
    keys = PLAIN | keys
    with pytest.raises(mocu.InputError, match=message):
        run(design=keys.pop("design", None), **keys)


def test_too_few_draws_are_refused():
    with pytest.raises(ConvergenceError, match="Raise `draws`"):
        run(PLAIN, method="simulation", draws=256, sizes=10**6)


def test_a_corner_in_a_quantity_falls_back_to_simulation():
    assert run(PLAIN, of="abs(delta - 0.271)", sizes=50).method == "simulation"


def test_the_example_its_report_and_a_sweep(cli, tmp_path):
    cli("example", "discrimination_size")
    here = "discrimination_size.toml", "--actors", 0
    assert cli.json("run", *here)["least"]["size"] == 133
    changes = cli.json("run", *here, "--vary", "target=0.9,0.95")["changes"]
    assert [(change["from"], change["to"]) for change in changes] == [("118", "133")]
    cli("report", *here, "-o", "page.html", "--csv", "tables")
    assert (tmp_path / "page.html").read_text().count("data:image/svg") == 2
    assert "133," in (tmp_path / "tables" / "by_size.csv").read_text()
    assert "Use `mocu run`" in cli.refusal("start", here[0], "campaign.mocu")


def test_the_sceptic_sets_the_size_of_the_two_arm_example():
    advice = mocu.run(examples.FOLDER / "trial_size.toml", actors=0)
    assert 500 < advice.size < 600
    last = advice.curve[-1]
    assert last.value <= last.experts["sceptic"] < last.experts["enthusiast"]
    assert list(advice.figures()) == ["Assurance by size"]


def test_functions_are_found_in_the_file(cli, tmp_path):
    (tmp_path / "own.py").write_text(
        "def rate(x):\n return x / 2\ndef hits(n, observed):\n return n * observed"
    )
    (tmp_path / "s.toml").write_text(
        '[model]\nkind="sample-size"\nfile="own.py"\nparameters.x=2\nbinomial="rate"\n'
        'utility="hits"\nsizes={high=50}\ntarget=30\nsimulations=100'
    )
    assert cli.json("run", "s.toml", "--actors", 0)["size"] in (30, 31)


@pytest.mark.parametrize("example", ["discrimination_size", "compartment_design"])
@pytest.mark.parametrize("option", [("--policy", "dp"), ("--policy", "greedy"), ("--horizon", 2)])
def test_options_of_sequential_studies_are_refused(cli, example, option):
    refusal = cli.refusal("run", examples.FOLDER / f"{example}.toml", *option)
    assert f"`{option[0][2:]}` does not apply" in " ".join(refusal.split())
