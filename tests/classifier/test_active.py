import numpy as np
import pytest

import mocu
from mocu.engine.posterior import Engine
from mocu.experiments.experiment import Observation
from mocu.models.classifier import Classifier, label_gains
from mocu.planning.oracle import Oracle
from mocu.planning.plan import first_step
from mocu.planning.rules import Rules
from mocu.planning.selection import select

BASIC = (
    [[0.9, 0.6, 0.95], [0.8, 0.4, 0.55], [0.3, 0.6, 0.6], [0.1, 0.4, 0.99]],
    [0.4, 0.3, 0.2, 0.1],
)
STALL = [[0.7, 0.9], [0.3, 0.9]], [0.8, 0.2]


def run(chances, weights=None, design=None, **keys):
    model = Classifier(family="table", chances=chances, weights=weights, **keys)
    return mocu.run(mocu.Study(model=model, design=design or {}), actors=0)


def standard(points, levels):
    x = np.linspace(-4, 4, points)
    a, b = (
        v.reshape(-1, 1)
        for v in np.meshgrid(np.linspace(-0.1, 0.1, levels), np.linspace(-0.2, 0.2, levels))
    )
    edges = np.exp(-((x - 4) ** 2)) + np.exp(-((x + 4) ** 2))
    return 0.6 / (1 + np.exp(-x)) + 0.2 + a * np.exp(-(x**2)) + b * edges


@pytest.mark.parametrize(
    ("case", "value", "plain", "weighted", "soft"),
    [
        (
            BASIC,
            0.08,
            [0.02, 0, 0.0024],
            [0.01666636514, 0.0001367521368, 0.002093455202],
            [0.02072245365, 0.0006097267697, 0.001539639075],
        ),
        (STALL, 0.04, [0, 0], [0.001390831919, 0], [0.002553961022, 0]),
    ],
)
def test_reference_gains(case, value, plain, weighted, soft):
    for criterion, gains in {"mocu": plain, "weighted": weighted, "soft": soft}.items():
        assert label_gains(*case, criterion) == pytest.approx(gains, abs=1e-9)
        result = run(*case, criterion=criterion)
        assert result.mocu == pytest.approx(value, abs=1e-9)
        assert result.plan.first == "point 1"


def test_standard_case():
    result = run(standard(100, 100))
    assert result.robust.expected_cost == pytest.approx(0.300333480, abs=1e-9)
    assert result.mocu == pytest.approx(0.002466743, abs=1e-9)
    assert result.experiments[0].gain == pytest.approx(1.4387902e-5, abs=1e-12)
    assert result.experiments[0].name == result.plan.first == "point 50"


def plain_gains(chances, weights, criterion):
    def left(weights):
        weights = weights / weights.sum()
        mean, most = np.tensordot(weights, chances, 1), weights @ chances.max(axis=2)
        regret = most - mean.max(axis=1)
        soft = most - np.log(np.exp(10 * mean).sum(axis=1)) / 10
        return {"mocu": regret, "weighted": (1 - regret) * regret, "soft": soft}[criterion].mean()

    outcomes = chances.transpose(1, 2, 0) * weights / weights.sum()
    return [left(weights) - sum(w.sum() * left(w) for w in point if w.any()) for point in outcomes]


@pytest.mark.parametrize("criterion", ["mocu", "weighted", "soft"])
@pytest.mark.parametrize(("models", "points", "classes"), [(7, 9, 2), (7, 9, 4), (2100, 62, 2)])
def test_gains_match_enumeration(criterion, models, points, classes):
    rng = np.random.default_rng(classes)
    chances, weights = rng.dirichlet(np.ones(classes) / 2, (models, points)), rng.random(models)
    chances[:, 0], chances[:, 1] = np.eye(classes)[0], (chances[:, 1] + 2 * np.eye(classes)[1]) / 3
    assert label_gains(chances, weights, criterion) == pytest.approx(
        plain_gains(chances, weights, criterion), abs=1e-12
    )


def test_points_that_all_models_agree_on():
    result = run([[0.9, 0.2], [0.8, 0.1]])
    assert (result.mocu, result.plan.first) == (pytest.approx(0), None)
    assert result.robust.expected_cost == pytest.approx(0.15)


@pytest.mark.parametrize("criterion", ["mocu", "weighted", "soft"])
def test_labelling_does_not_stall(criterion):
    """After a few labels no single one changes a decision, yet MOCU keeps falling."""
    chances, rng, left = standard(21, 21), np.random.default_rng(0), []
    problem = Classifier(family="table", chances=chances, criterion=criterion).build()
    engine, design = Engine(problem, actors=0), mocu.Design()
    for truth in chances[rng.choice(len(chances), 3)]:
        history = ()
        for _ in range(250):
            posterior = engine.posterior(history)
            rules = Rules.of(problem, design, history, tie=posterior.tie)
            point = first_step(select(design, Oracle(posterior), rules))
            assert point >= 0
            history += (Observation(point, int(rng.random() < truth[point])),)
        left.append(posterior.mocu)
    assert np.mean(left) < 0.5 * engine.posterior().mocu


def test_a_plan_of_several_labels_and_prices():
    best = run(*STALL, {"policy": "dp", "horizon": 2})
    assert best.plan.remaining_mocu == pytest.approx(0.04 - 0.2 * (0.2 * 0.49 - 0.8 * 0.09))
    assert run(*STALL, {"price_weight": 1}, price=0.03).plan.first is None


def test_tables_of_chances(cli, tmp_path):
    (tmp_path / "s.toml").write_text(
        '[model]\nkind = "classifier"\nfamily = "table"\nchances = "c.csv"'
    )
    table = tmp_path / "c.csv"
    table.write_text("model;Weight;u;v;Notes\na;4;0,7;0,9;checked\nb;1;0,3;0,9\n")
    assert cli.json("run", "s.toml")["mocu"] == pytest.approx(0.04)
    table.write_text("u: a,u: b,u: c\n0.6,0.3,0.1\n0.1,0.1,0.8\n")
    assert cli.json("run", "s.toml")["predictions"][0]["predicted"] == "c"
    table.write_text("u,v\n0.7,0.9\n0.3,90\n")
    assert "c.csv: model 2, point 'v': chances must lie in [0, 1]" in cli.refusal("run", "s.toml")
