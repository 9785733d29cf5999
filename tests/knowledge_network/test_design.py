"""Operators, experiments, campaigns and reports, against closed forms and quadrature."""

import pickle

import numpy as np
import pytest
from pytest import approx
from scipy.stats import binom

import mocu
from mocu.examples import FOLDER
from tests.knowledge_network import twin
from tests.knowledge_network.studies import ASIA, assert_near, refusal, run, say, study

RIVALS = say("a raises b", weight=2), say("a lowers b")
CHOICE = {"undesirable": "b", "interventions": ["!a", "a"]}
TRIAL = {"name": "trial", "observe": "b", "do": "a", "cases": 5}
BOTH = [{"target": "b", "do": do} for do in ("!a", "a")]


def rival_models():
    """p0, p1 and the prior of `RIVALS`, on a grid."""
    p0, p1 = map(np.ravel, twin.grid())
    weight = 1.5 + np.sign(p1 - p0) / 2
    return p0, p1, weight / weight.sum()


def test_operators_and_the_worth_of_settling():
    """The smaller of two uniform chances has the mean 1/3, and the larger 2/3."""
    result = run(*RIVALS, **CHOICE)
    assert result.operators == approx({"set a=no": 4 / 9, "set a=yes": 5 / 9}, abs=0.005)
    assert result.mocu == approx(1 / 9, abs=4 * result.mocu_error)
    remaining = {ranked.name: ranked.remaining_mocu for ranked in result.experiments}
    assert remaining == approx({"settle: a raises b": 0, "settle: a lowers b": 0}, abs=1e-12)
    (edge,) = result.details["edges"]
    assert (edge["chance"], edge["raises"], edge["lowers"]) == approx((1, 2 / 3, 1 / 3))


def test_a_plan_of_noisy_tests():
    """Three tests that err a fifth of the time. A wrong sign costs 1/3."""
    design = {"policy": "dp", "horizon": 3}
    result = run(*RIVALS, test_error=0.2, design=design, **CHOICE)
    raises, lowers = (w * binom.pmf(range(4), 3, p) for w, p in ((2 / 3, 0.8), (1 / 3, 0.2)))
    assert result.plan.remaining_mocu == approx(np.minimum(raises, lowers).sum() / 3, abs=0.001)


@pytest.mark.parametrize("cases", [1, 5])
def test_the_worth_of_a_trial(cases):
    p0, p1, prior = rival_models()
    joint = binom.pmf(np.arange(cases + 1)[:, None], cases, p1) * prior
    gain = prior @ p0 - np.minimum(joint @ p0, joint @ p1).sum()
    result = run(*RIVALS, settle=False, experiments=[TRIAL | {"cases": cases}], **CHOICE)
    (ranked,) = result.experiments
    assert ranked.gain == approx(gain, abs=4 * ranked.standard_error)


def test_without_a_cost_the_answers_are_to_be_made_precise():
    p0, p1, prior = rival_models()
    result = run(*RIVALS, queries=BOTH)
    variance = sum(prior @ p**2 - (prior @ p) ** 2 for p in (p0, p1))
    assert result.mocu == approx(variance, abs=4 * result.mocu_error)
    assert result.experiments[0].remaining_mocu == approx(2 / 18, abs=0.002)


def test_a_decision_on_one_case():
    treat, wait = {"name": "treat", "cost": 0.7}, {"name": "wait", "costs": {"lung": 1}}
    result = run(network=ASIA, evidence="xray & dysp", interventions=[treat, wait])
    assert result.operators == approx({"treat": 0.7, "wait": 0.6212527967})
    assert result.mocu == 0


def test_by_default_every_node_upstream_can_be_set():
    names = run("a raises b", "b raises c", "c raises d", undesirable="c", samples=100).operators
    assert set(names) == {"none", "set a=no", "set a=yes", "set b=no", "set b=yes"}


@pytest.mark.parametrize(("cases", "count"), [(5, 1), (10_000, 8000)])
def test_a_campaign_follows_bayes_rule(tmp_path, cases, count):
    keys = {"queries": BOTH, "experiments": [TRIAL | {"cases": cases}], "samples": 8000}
    p0, p1, prior = rival_models()
    weight = prior * binom.pmf(count, cases, p1)
    with mocu.Campaign.start(study(*RIVALS, **keys, **CHOICE), tmp_path / "c", actors=0) as lab:
        lab.tell("trial", count)
        found = lab.status()
        assert_near(found.details["queries"], [np.average(p, weights=weight) for p in (p0, p1)])
        share = np.average(1 + np.sign(p1 - p0), weights=weight) / 2
        assert found.details["statements"][0]["posterior"] == approx(share, abs=0.04)
        assert found.effective_models > 800  # after 10,000 cases, only if drawn again
        lab.tell("settle: a raises b", "fails")
        held = [(s["posterior"], s["standard_error"]) for s in lab.status().details["statements"]]
        assert held == [(0, 0), (1, 0)]
        with pytest.raises(mocu.InputError, match="impossible"):
            lab.tell("settle: a lowers b", "fails")


def test_a_result_revives_a_class_that_was_never_drawn(tmp_path):
    asked = study("a raises b", say("a lowers b", weight=1e-9), queries=BOTH, samples=2000)
    with mocu.Campaign.start(asked, tmp_path / "c", actors=0) as lab:
        with pytest.raises(mocu.InputError, match="no model comes near"):
            lab.tell("settle: a lowers b", "holds")
        lab.tell("settle: a lowers b", "holds", confirm=True)
        assert_near(lab.status().details["queries"], [2 / 3, 1 / 3])


def test_problems_can_travel_to_actors(tmp_path):
    (data := tmp_path / "cases.csv").write_text("a,b,count\nyes,yes,3\n,no,2")
    studies = [
        mocu.load(FOLDER / "asia_knowledge.toml"),
        mocu.load(FOLDER / "bone_metastasis.toml"),
        study(*RIVALS, "b raises a", steps="steady", samples=100),
        study(*RIVALS, data=str(data), experiments=[TRIAL], samples=100),
    ]
    for problem in (asked.problem() for asked in studies):
        rows = problem.evaluate(0, None).rows
        copied = pickle.loads(pickle.dumps(problem))  # noqa: S301
        assert np.array_equal(copied.evaluate(0, None).rows, rows)


@pytest.mark.parametrize("decision", ["", 'undesirable = "b"'])
def test_the_command_line_and_the_report(cli, tmp_path, decision):
    rows = "cause,effect,relation,source", "a,b,raises,<i>$x^$", "a,b,lowers,Bo", "b,c,lowers,Cy"
    (tmp_path / "said.csv").write_text("\n".join(rows))
    keys = 'kind = "knowledge-network"', 'statements = "said.csv"', "samples = 1000", decision
    (tmp_path / "s.toml").write_text("\n".join(["[model]", *keys]))
    assert "dp" in cli("simulate", "s.toml", "--horizon", 1, "--actors", 0).stdout
    cli("start", "s.toml", "c.mocu")
    (tmp_path / "said.csv").unlink()
    assert cli.json("next", "c.mocu", "--actors", 0)["plan"]["first"] == "settle: a raises b"
    cli("tell", "c.mocu", "settle: a raises b", "holds", "--actors", 0)
    assert cli.json("status", "c.mocu", "--actors", 0)["edges"][0]["raises"] == 1
    cli("report", "c.mocu", "-o", "c.html", "--actors", 0)
    page = (tmp_path / "c.html").read_text()
    for text in ("how each was weighed", "The network", "settle: a raises b", "&lt;i&gt;$x^$"):
        assert text in page


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"interventions": ["a"]}, "need `undesirable` or `costs`"),
        (CHOICE | {"evidence": "b"}, "Evidence must come before the intervention"),
        ({"experiments": [TRIAL, TRIAL]}, "two experiments are called 'trial'"),
        ({"experiments": [TRIAL | {"observe": ["a", "b"]}]}, "one event, which is counted"),
        ({"statements": [say("a raises b", weight=1e300)]}, "statements[1].weight"),
    ],
)
def test_bad_designs(keys, cause):
    assert cause in refusal(*RIVALS, **keys)
