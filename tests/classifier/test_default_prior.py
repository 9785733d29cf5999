"""The default prior on data that do not follow the model, and before every class has a sample."""

import numpy as np
import pytest
from scipy import stats

import mocu
from benchmarks.classifier_honesty import figures, split
from mocu.models.classifier import Classifier, CountClassifier, GaussianClassifier, classify
from mocu.models.classifier.families.skew import Skew
from mocu.models.classifier.validation import Tempering
from tests.classifier.test_gaussian import synthetic


@pytest.mark.parametrize(
    ("name", "size", "splits"), [("wine", 10, 30), ("breast cancer", 40, 20), ("digits", 40, 8)]
)
def test_figures_hold_on_real_data(name, size, splits):
    found = figures(name, size, splits)
    assert found.within >= 0.85 and found.sure_but_wrong <= 0.02
    assert found.log_loss <= 1.1 * found.logistic_log_loss
    assert found.estimate == pytest.approx(found.error, abs=2 * found.rms / splits**0.5)


def test_the_command_estimators_and_studies_agree():
    seen, labels, rest, _ = split("wine", 20, 0)
    fitted = GaussianClassifier().fit(seen, labels)
    printed = classify(seen, labels, pool=rest[:30]).to_dict()
    model = Classifier(data=seen, labels=labels, pool=rest[:30], models=256)
    for details in (printed, mocu.run(model, actors=0).details):
        chances = [list(row["probabilities"].values()) for row in details["predictions"]]
        assert chances == pytest.approx(fitted.predict_proba(rest[:30]))
        assert details["error"]["estimate"] == pytest.approx(fitted.error_, abs=0.003)
        assert details["error"]["rms"] == pytest.approx(fitted.error_rms_, abs=0.003)


def test_tempering_is_a_mean_over_gamma_powers():
    gaps = np.array([0.0, 0.5, 8.0])
    powers = stats.gamma(1 / 0.2, scale=0.6 * 0.2)
    expected = [powers.expect(lambda power, gap=gap: np.exp(-power * gap)) for gap in gaps]
    assert np.exp(Tempering(0.6, 0.2).apply(3 - gaps)) == pytest.approx(expected)


def test_a_model_that_holds_is_believed():
    fitted = GaussianClassifier().fit(*synthetic(0, 500, 3))
    assert fitted.trained_.skew is None and fitted.trained_.validation.tempering.power > 0.85


def test_copies_of_a_gene_do_not_add_certainty():
    rng, y = np.random.default_rng(0), np.arange(230) % 2
    counts = rng.poisson(np.exp(4 + 0.5 * rng.normal(1.5 * y)[:, None] + np.zeros(15)))
    fitted = CountClassifier().fit(counts[:30], y[:30])
    raw = fitted.trained_.untempered.chances(fitted.trained_.points(counts[30:])).T
    losses = [
        -np.log(p[range(200), y[30:]]).mean() for p in (fitted.predict_proba(counts[30:]), raw)
    ]
    assert losses[0] < 0.6 < 1 < losses[1]


def test_skew_is_found_and_densities_still_integrate_to_one():
    x, y = synthetic(0, 200, 1)
    x = np.exp(0.7 * x)
    skew = Skew.of(x, y)
    assert skew.restored(skew.removed(x)) == pytest.approx(x)
    assert abs(stats.skew(skew.removed(x)[y == 0, 0])) < stats.skew(x[y == 0, 0]) / 2
    grid = np.linspace(-20, 200, 40_001)
    densities = np.exp(GaussianClassifier().fit(x, y).log_density(grid[:, None]))
    assert np.trapezoid(densities, grid, axis=0) == pytest.approx(1, abs=1e-3)


def clusters(family):
    rng, far = np.random.default_rng(0), np.arange(24) >= 12
    values = rng.standard_normal((24, 2)) + 5 * far[:, None]
    if family == "counts":
        return rng.poisson(np.exp(2 + values / 3)), far
    return (np.repeat(far[:, None], 2, axis=1) * 1 if family == "discrete" else values), far


@pytest.mark.parametrize("family", ["gaussian", "discrete", "counts"])
def test_a_missing_class_is_sought_away_from_the_other(family):
    values, far = clusters(family)
    labels = ["cat"] * 3 + [None] * 21
    model = Classifier(
        family=family, data=values, labels=labels, classes=["cat", "dog"], models=1024
    )
    result = mocu.run(model, actors=0)
    assert far[int(result.plan.first.split()[1]) - 1]


@pytest.mark.parametrize("key", ["data", "pool"])
def test_a_campaign_starts_with_no_labels(key):
    values, far = clusters("gaussian")
    model = Classifier(**{key: values}, classes=["cat", "dog"], models=512)
    with mocu.Campaign.start(model, actors=0) as campaign:
        for _ in range(3):
            name = campaign.ask()
            campaign.tell(name, "dog" if far[int(name.split()[1]) - 1] else "cat")
        said = [row["predicted"] for row in campaign.advice().details["predictions"]]
    assert said == np.where(far, "dog", "cat").tolist()


def test_labels_that_were_not_named_are_not_overlooked():
    values, far = clusters("gaussian")
    table = {"u": values[:, 0], "y": far * 1}
    with pytest.raises(mocu.InputError, match="Name it with `label`"):
        Classifier(data=table, classes=[0, 1]).build()
