from itertools import combinations_with_replacement

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mocu
from mocu.engine.posterior import prior_of
from mocu.examples import FOLDER
from mocu.planning import oracle, selection, walk
from mocu.planning.oracle import Oracle
from mocu.planning.policies import Greedy
from mocu.planning.rules import Rules
from tests.engine.recursion import Case, parity
from tests.networks import cell_cycle, twin
from tests.networks.cell_cycle import close

SEEDS = st.integers(0, 10**6)


def objective(result, weight=0.0):
    return result.plan.remaining_mocu + weight * result.plan.expected_price


@given(SEEDS, st.integers(0, 3), st.sampled_from([0, 0.004]), st.sampled_from([None, 3]))
def test_dp_agrees_with_plain_recursion(seed, horizon, weight, budget):
    case = Case.random(seed, priced=True)
    result = mocu.run(case.study(policy="dp", horizon=horizon, price_weight=weight, budget=budget))
    assert result.mocu == close(case.mocu())
    assert objective(result, weight) == close(case.value(horizon, weight, budget or np.inf))


@given(SEEDS)
def test_dp_is_never_worse_and_experiments_never_hurt(seed):
    case = Case.random(seed)
    results = [
        mocu.run(case.study(policy=p, horizon=3)) for p in ("dp", "greedy", "entropy", "random")
    ]
    for result in results:
        assert 0 <= results[0].plan.remaining_mocu <= result.plan.remaining_mocu + 1e-9
        assert result.plan.remaining_mocu <= result.mocu
        for ranked in result.experiments:
            assert ranked.remaining_mocu == close(case.left_after([int(ranked.name[1:])]))
            assert 0 <= ranked.remaining_mocu <= result.mocu


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("planner", ["lattice", "search"])
def test_dp_on_a_product_class_agrees_with_plain_recursion(seed, planner, monkeypatch):
    monkeypatch.setattr("mocu.experiments.catalogue.FEW_MODELS", 0)
    monkeypatch.setattr("mocu.planning.selection.QUICK_SECONDS", float(planner == "search"))
    rng = np.random.default_rng(seed)
    edges = twin.random_edges(rng, 4)
    doubts = [{"edge": f"g{a} -> g{b}", "prior": rng.uniform(0.2, 0.8)} for a, b, _ in edges[:4:2]]
    doubts.append({"gene": "g3", "rules": ["g0", "!g1", "g1 & g2"]})
    for doubt in doubts:
        doubt |= {"test_error": rng.choice([0, 0.1]), "price": int(rng.integers(1, 3))}
    weight, budget, tolerance = [(0, None, 0), (0.001, 4, 0), (0.0005, None, 0.005)][seed % 3]
    design = {
        "policy": "dp",
        "horizon": 4,
        "price_weight": weight,
        "budget": budget,
        "tolerance": tolerance,
    }
    keys = {"uncertain": doubts, "interventions": ["none", "block"]}
    study = mocu.load(twin.study(twin.network_of(edges, 4), design=design, **keys))
    problem = study.problem()
    block = problem.evaluate(0, None)
    case = Case(
        block.rows, np.exp(block.log_prior),
        [test.chances(block) for test in problem.catalogue.measurements],
        [e.price for e in problem.experiments], [e.repeatable for e in problem.experiments],
    )  # fmt: skip
    expected = case.value(4, weight, budget or np.inf, tolerance)
    assert objective(mocu.run(study), weight) == close(expected)


def test_the_tree_adds_up_to_the_plan():
    def left(node):
        return sum(b.chance * left(b) for b in node.branches) if node.experiment else node.mocu

    plan = mocu.run(cell_cycle.STUDY).plan
    assert (plan.tree.experiment, left(plan.tree)) == (plan.first, close(plan.remaining_mocu))


def test_sums_on_shards_give_what_a_gathered_table_gives(monkeypatch):
    monkeypatch.setattr(oracle, "MAX_GATHERED_BYTES", 0)
    case = Case.random(11)
    assert objective(mocu.run(case.study(policy="dp", horizon=3))) == close(case.value(3))


@pytest.mark.parametrize(
    ("horizon", "net"), list(enumerate([30.5, 33.13, 34.856, 36.0656, 36.93298, 37.437786], 1))
)
def test_the_oil_wildcatter(horizon, net):
    study = mocu.load(FOLDER / "oil.toml", horizon=horizon)
    result = mocu.run(study)
    assert (result.evpi, result.experiments[0].remaining_mocu) == close((35, 22.5))
    assert -result.plan.expected_cost - result.plan.expected_price == pytest.approx(net, abs=1e-6)
    dear = mocu.run(study.changed({"experiments.seismic.price": 10})).plan
    assert -dear.expected_cost - dear.expected_price == close(22.5)


@pytest.mark.parametrize("bits", [2, 3])
def test_greedy_design_does_not_stall_on_parity(bits):
    with mocu.Campaign.start(parity(bits).study()) as campaign:
        assert all(ranked.gain == 0 for ranked in campaign.status().experiments)
        assert campaign.run(lambda name: f"y{name[1]}[0]").mocu == 0
        assert sorted(name for name, _ in campaign.results) == [f"e{k + 1}" for k in range(bits)]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"tolerance": 40}, "within the tolerance"),
        ({"budget": 1}, "budget is spent"),
        ({"price_weight": 100}, "worth its price"),
        ({"horizon": 0}, "horizon"),
        ({"experiments": []}, "no experiment is left"),
    ],
)
def test_a_stop_gives_its_reason(changes, reason):
    plan = mocu.run(mocu.load(FOLDER / "oil.toml").changed(changes)).plan
    assert plan.first is None
    assert reason in plan.reason


@pytest.mark.parametrize("seed", range(8))
def test_an_approximate_plan_says_so_and_is_no_worse_than_greedy(seed, monkeypatch):
    monkeypatch.setattr(selection, "EXACT_SECONDS", 0)
    monkeypatch.setattr(selection, "HOPEFUL_SECONDS", 0)
    case = Case.random(seed)
    approximate, greedy = (mocu.run(case.study(policy=p, horizon=4)) for p in ("dp", "greedy"))
    assert approximate.plan.approximate or approximate.plan.steps < 2
    assert case.value(4) - 1e-9 <= objective(approximate) <= objective(greedy) + 1e-9


@given(SEEDS, st.integers(1, 3))
def test_a_batch_is_the_best_set(seed, size):
    case = Case.random(seed)
    sets = combinations_with_replacement([-1, *range(len(case.prices))], size)
    sets = [[k for k in tests if k >= 0] for tests in sets]
    sets = [s for s in sets if all(case.repeatable[k] or s.count(k) == 1 for k in s)]
    with mocu.Campaign.start(case.study()) as campaign:
        batch = campaign.ask_batch(size)
    assert batch.remaining_mocu == close(min(map(case.left_after, sets)))
    assert batch.remaining_mocu == close(case.left_after([int(n[1:]) for n in batch.experiments]))


def test_a_batch_finds_tests_that_help_only_together():
    with mocu.Campaign.start(parity(2, decoys=2).study()) as campaign:
        assert campaign.ask_batch(2).experiments == ("e2", "e3")


def test_a_simulation_gives_dp_its_own_horizon_at_each_point():
    found = mocu.simulate(cell_cycle.STUDY, horizon=4).policies
    assert found["dp"].remaining_mocu[1:] == close(cell_cycle.BY_HORIZON[0.0][:4])
    for curve in found.values():
        assert curve.exact
        assert curve.cost[0] == close(0.24443408665)
        assert (np.array(found["dp"].cost) <= np.array(curve.cost) + 1e-12).all()


def test_simulated_truths_agree_with_exact_expectations(monkeypatch):
    study = mocu.load(cell_cycle.STUDY).changed({"test_error": 0.1})
    unwalked = mocu.simulate(study, policies=["dp"]).policies["dp"]
    study = study.changed({"test_price": 1, "budget": 100})  # so that DP is followed too
    exact = mocu.simulate(study).policies
    assert unwalked.cost == close(exact["dp"].cost)
    monkeypatch.setattr(walk, "walk_exactly", lambda *_: None)
    simulation = mocu.simulate(study, truths=2000)
    assert "2,000 simulated truths" in str(simulation)
    for name, curve in simulation.policies.items():
        assert 0 < abs(curve.cost[-1] - exact[name].cost[-1]) < 4 * curve.standard_error[-1]


def test_varying_a_key_shows_where_the_advice_changes(cli):
    found = cli.json("run", FOLDER / "oil.toml", "--vary", "experiments.seismic.price=2,10,20")
    assert [run["plan"]["first"] for run in found["runs"]] == ["seismic", "seismic", None]
    assert [list(step.values()) for step in found["changes"][0]["between"]] == [[10], [20]]
    assert "becomes" in cli("run", FOLDER / "oil.toml", "--vary", "budget=1,5").stdout
    assert "Did you mean" in cli.refusal("run", FOLDER / "oil.toml", "--vary", "wieght=a,b")


def test_a_walk_counts_the_searches_of_stalled_beliefs(monkeypatch):
    def counted(oracle, beliefs):
        asked.append(len(beliefs) * oracle.belief_seconds)
        return outlook(oracle, beliefs)

    asked, outlook = [], Oracle.outlook
    monkeypatch.setattr(Oracle, "outlook", counted)
    monkeypatch.setattr("mocu.planning.walk.PATHS", (20, 10_000))
    monkeypatch.setattr("mocu.planning.walk.TRUTHS_SECONDS", 0.3)
    with prior_of(mocu.load(cell_cycle.STUDY).changed({"test_error": 0.1}).problem()) as prior:
        policy = Greedy(
            Oracle(prior), Rules.of(prior.problem, mocu.Design(horizon=12), tie=prior.tie)
        )
        assert not walk.walk(policy, walk.truths_for(policy, 0), 0.3).exact
    assert sum(asked) < 2
