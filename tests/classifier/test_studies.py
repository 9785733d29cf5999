import numpy as np
import pytest
from matplotlib.figure import Figure as Canvas

import mocu
from mocu.engine.posterior import Engine
from mocu.examples import FOLDER
from mocu.experiments.experiment import Observation
from mocu.models.classifier import Classifier, GaussianClassifier
from mocu.reports.document import Figure
from tests.classifier.test_gaussian import synthetic


def run(**keys):
    return mocu.run(mocu.Study(model=Classifier(**{"models": 1024} | keys)), actors=0)


def drawn(result):
    (figure,) = (s for s in result.sections() if isinstance(s, Figure) and "boundary" in s.title)
    figure.draw(axes := Canvas().subplots())
    return axes


def test_published_example():
    result = mocu.run(FOLDER / "classifier_gaussian.toml", actors=0)
    assert result.robust.expected_cost == pytest.approx(0.200685, abs=1e-5)
    assert result.operators == pytest.approx(
        {"robust classifier": 0.2007, "plug-in classifier": 0.2078}, abs=1e-4
    )
    assert result.plan.first == "draw 1"
    curved, straight = (
        c.get_paths()[0].vertices.sum(axis=1) for c in drawn(result).collections[:2]
    )
    assert straight == pytest.approx(1, abs=1e-6)
    assert np.ptp(curved) > 1


@pytest.mark.parametrize("size", [2, 13])
def test_gain_of_a_draw_matches_retraining(size):
    rng, y = np.random.default_rng(0), (np.arange(24) < 6) * 1
    x = rng.standard_normal((24, size)) + y[:, None] * 2.5 / size**0.45
    result = run(data=x, labels=y, sampling="separate", models=4096)
    fitted = GaussianClassifier(sampling="separate").fit(x, y)
    trained, gains = fitted.trained_.untempered, []
    for sample in trained.values(trained.distributions.sample(1, 256, rng)):
        refitted = GaussianClassifier(sampling="separate").fit(np.vstack([x, sample]), [*y, 1])
        after = refitted.trained_.untempered
        points = np.vstack([after.distributions.sample(k, 1024, rng) for k in (0, 1)])
        chances = after.chances(points)
        said = trained.labels(trained.points(after.values(points)))
        gains.append((chances.max(axis=0) - chances[said, range(2048)]).mean())
    assert result.experiments[0].name == "draw 1"
    expected = np.mean(gains) * fitted.assessment_.inflation
    assert result.experiments[0].gain == pytest.approx(expected, rel=0.25)


def test_discrete_study_is_the_closed_form():
    alpha = np.array([[5, 3, 1, 1.5], [0.5, 2, 3, 3]])
    classes = [{"name": k, "alpha": weights} for k, weights in enumerate(alpha)]
    result = run(family="discrete", classes=classes, models=20_000, sampling="separate")

    def error(alpha):
        return (alpha / alpha.sum(axis=1, keepdims=True)).min(axis=0).sum() / 2

    assert result.robust.expected_cost == pytest.approx(error(alpha), abs=1e-12)
    for ranked in result.experiments:
        y = int(ranked.name[-1])
        after = [error(alpha + np.outer(np.eye(2)[y], one)) for one in np.eye(4)]
        assert ranked.gain == pytest.approx(
            error(alpha) - np.average(after, weights=alpha[y]), abs=4e-4
        )


@pytest.mark.parametrize(("size", "classes"), [(1, 2), (3, 3), (400, 2)])
def test_pool_agrees_with_the_estimator_and_results_retrain(size, classes):
    x, y = synthetic(1, 40, size, classes, effect=1 / size**0.3)
    x[15, 0] = np.nan
    keys = {"data": x[:12], "labels": y[:12], "pool": x[12:], "experiments": "both"}
    result, fitted = run(**keys), GaussianClassifier().fit(x[:12], y[:12])
    chances = [list(row["probabilities"].values()) for row in result.details["predictions"]]
    assert chances == pytest.approx(fitted.predict_proba(x[12:]))
    assert result.robust.expected_cost == pytest.approx(1 - np.max(chances, axis=1).mean())
    assert 0 < result.experiments[0].gain < result.mocu < result.robust.expected_cost
    assert drawn(result).get_legend()

    problem = Classifier(**keys, models=256).build()
    assert mocu.check(problem).passed
    drawn_sample = problem.catalogue.observation("draw 1", ",".join(map(str, x[13])))
    history = Observation(0, int(y[12])), drawn_sample
    posterior = (engine := Engine(problem, actors=0)).posterior(history)
    priors = {k: {"share": share} for k, share in enumerate(fitted.shares_)}
    expected = GaussianClassifier(priors=priors).fit(x[:14], [*y[:13], 1]).predict_proba(x[12:])
    assert posterior.robust.expected_cost == pytest.approx(1 - expected.max(axis=1).mean())
    engine.close()


def test_a_large_pool_is_thinned_to_the_same_answer():
    x, y = synthetic(0, 1512, 2)
    small, large = (run(data=x[:12], labels=y[:12], pool=x[12:end]) for end in (512, 1512))
    assert len(large.experiments) == 1500
    assert large.experiments[0].gain == pytest.approx(small.experiments[0].gain, rel=0.3)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("", "give `data` and its labels"),
        ('classes = ["a", "b"]', "class 'a' has no samples"),
        (
            'classes = [{name = "a", nu = 1}, {name = "b", nu = 1}]',
            "class 'a' needs `mean`, `kappa`",
        ),
        ('classes = ["a", "A"]', "two classes have the same name"),
        ('classes = ["a", "b"]\nbinarize = true', 'goes with family "discrete"'),
    ],
)
def test_bad_studies_are_named(cli, tmp_path, body, words):
    (tmp_path / "s.toml").write_text(f'[model]\nkind = "classifier"\n{body}')
    assert words in cli.refusal("run", "s.toml")
