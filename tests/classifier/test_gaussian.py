import numpy as np
import pytest
from scipy import stats

from mocu.errors import InputError
from mocu.models.classifier import BayesianRegressor, GaussianClassifier
from mocu.models.classifier.families.covariance import Covariance

PRIORS = {
    0: {"nu": 2, "mean": [0, 0], "kappa": 5, "scatter": [[2, 0.5], [0.5, 2]], "share": 0.5},
    1: {"nu": 1, "mean": [1, 1], "kappa": 4, "scatter": 1, "share": 0.5},
}
X = np.array(
    [[0.1, -0.3], [-0.8, 0.4], [0.5, 0.9], [-0.2, -1.1], [1.2, 0.7], [0.6, 1.9], [2.1, 1.4]]
)
Y = np.array([0, 0, 0, 0, 1, 1, 1])


def synthetic(seed, samples, features, classes=2, effect=1.0):
    rng = np.random.default_rng(seed)
    labels = np.arange(samples) % classes
    means = effect * rng.standard_normal((classes, features))
    return rng.standard_normal((samples, features)) + means[labels], labels


def test_robust_classifier_of_the_review():
    priors = {
        0: {"nu": 40, "mean": 0, "kappa": 40, "scatter": 37},
        1: {"nu": 4, "mean": 1, "kappa": 4, "scatter": 1},
    }
    robust = GaussianClassifier(priors=priors).fit_prior(2)
    chances = robust.predict_proba([[0, 0], [0.5, 0.5], [1, 1], [-5, -5], [3, -3]])[:, 1]
    assert chances == pytest.approx(
        [0.1763520378, 0.568281022, 0.8700111193, 0.9996325628, 0.84899039], abs=1e-9
    )
    assert robust.error_ == pytest.approx(0.200685, abs=1e-5)
    assert robust.assessment_.linear_error([1, 1], 1) == pytest.approx(0.2077495869, abs=1e-9)
    assert robust.error_of(lambda x: x.sum(axis=1) >= 1) == pytest.approx(0.2077495869, abs=1e-4)


def test_conjugate_update():
    fitted = GaussianClassifier(priors=PRIORS).fit(X, Y)
    first, second = fitted.trained_.distributions.classes
    assert (first.nu, first.kappa, second.nu, second.kappa) == (6, 9, 4, 7)
    assert [*first.mean, *second.mean] == pytest.approx([-1 / 15, -1 / 60, 1.225, 1.25])
    assert first.scatter.matrix().ravel() == pytest.approx(
        [2.913333333, 0.8133333333, 0.8133333333, 4.268333333]
    )
    assert second.scatter.matrix().ravel() == pytest.approx([2.2075, -0.205, -0.205, 1.81])
    f0, f1 = np.exp(fitted.log_density([[0.5, 0.5], [1, 0], [-1, 2]])).T
    assert f0 == pytest.approx([0.1790888646, 0.07053588099, 0.004379893813], abs=1e-8)
    assert f1 == pytest.approx([0.07818501326, 0.04193211598, 0.005241692747], abs=1e-8)
    assert fitted.assessment_.linear_error([1, 1], 1) == pytest.approx(0.1267265546, abs=1e-8)
    assert fitted.error_ == pytest.approx(0.118953, abs=2e-5)


def test_missing_values():
    fitted = GaussianClassifier(priors=PRIORS).fit(X, Y)
    densities = np.exp(fitted.log_density([[0.5, np.nan], [np.nan, np.nan]]))
    assert densities.ravel() == pytest.approx([0.3952052514, 0.3065699927, 1, 1], abs=1e-8)
    fitted.fit([*X, [1.5, np.nan], [-0.4, np.nan]], [*Y, 0, 0])
    assert np.exp(fitted.log_density([[0.5, 0.5]])[0, 0]) == pytest.approx(0.1957543615, rel=0.02)
    assert fitted.diagnostics_.r_hat < 1.05
    assert 0 < fitted.mocu_ < fitted.error_ < 0.5


def plain_densities(covariance, x, y, points, nu, kappa, scatter):
    """The textbook's formulas, with a prior mean of 0."""
    size, added, out = x.shape[1], [], []
    for rows in (x[y == k] for k in np.unique(y)):
        centre, n = rows.mean(axis=0), len(rows)
        added.append(
            (rows - centre).T @ (rows - centre) + nu * n / (nu + n) * np.outer(centre, centre)
        )
    for k, own in enumerate(added):
        n = (y == k).sum()
        mean, widen = x[y == k].sum(axis=0) / (nu + n), (nu + n + 1) / (nu + n)
        if covariance == "known":
            out.append(stats.multivariate_normal(mean, widen * scatter).logpdf(points))
            continue
        if covariance == "shared":
            dof, shape = kappa + len(x) - size + 1, scatter + sum(added)
        elif covariance == "separate":
            dof, shape = kappa + n - size + 1, scatter + own
        else:
            dof, shape = (kappa + n + size + 1) * size - 2, np.trace(scatter + own) * np.eye(size)
        out.append(stats.multivariate_t(mean, widen * shape / dof, dof).logpdf(points))
    return np.transpose(out)


def stated(covariance, size, classes, nu=1.5):
    scatter = np.linspace(1, 3, size)
    second = (
        {"covariance": scatter}
        if covariance == "known"
        else {"kappa": size + 3, "scatter": scatter}
    )
    return GaussianClassifier(
        covariance, priors=dict.fromkeys(range(classes), {"mean": 0, "nu": nu} | second)
    )


COVARIANCES = ["shared", "separate", "scaled-identity", "known"]


@pytest.mark.parametrize("covariance", COVARIANCES)
@pytest.mark.parametrize(("samples", "size"), [(9, 1), (200, 4), (12, 90)])
def test_densities_match_the_formulas(covariance, samples, size):
    x, y = synthetic(size, samples, size, classes=3)
    points = synthetic(1, 5, size)[0]
    expected = plain_densities(
        covariance, x, y, points, 1.5, size + 3, np.diag(np.linspace(1, 3, size))
    )
    assert stated(covariance, size, 3).fit(x, y).log_density(points) == pytest.approx(
        expected, rel=1e-9
    )


@pytest.mark.parametrize("covariance", COVARIANCES)
def test_drawn_models_average_to_the_effective_density(covariance):
    x, y = synthetic(0, 16, 3)
    distributions, rng = (
        stated(covariance, 3, 2).fit(x, y).trained_.distributions,
        np.random.default_rng(0),
    )
    drawn = distributions.draw(20_000, rng)
    assert np.exp(drawn.log_density(x[:3])[0, :, ::2]).mean(axis=0) == pytest.approx(
        np.exp(distributions.log_density(x[:3])[0, ::2]), rel=0.03
    )
    one, other = drawn.sample(1, 1, rng)[:, 0], distributions.sample(1, 20_000, rng)
    assert np.cov(one.T) == pytest.approx(np.cov(other.T), abs=0.12)


@pytest.mark.parametrize("size", [3, pytest.param(70, marks=pytest.mark.slow)])
def test_mocu_and_rms_match_a_plain_simulation(size):
    x, y = synthetic(3, 14, size, effect=1 / np.sqrt(size))
    prior = {"mean": 0, "nu": 3 * size, "kappa": size + 30, "scatter": 30, "share": 0.5}
    fitted = GaussianClassifier(priors={0: prior, 1: prior}).fit(x, y)
    classes, rng, least, errors = (
        fitted.trained_.distributions.classes,
        np.random.default_rng(0),
        [],
        [],
    )
    slope = np.linalg.solve(classes[0].scatter.matrix(), classes[1].mean - classes[0].mean)
    level = slope @ (classes[0].mean + classes[1].mean) / 2
    for sigma in stats.invwishart(classes[0].kappa, classes[0].scatter.matrix()).rvs(500, rng):
        root = np.linalg.cholesky(sigma)
        a, b = (c.mean + root @ rng.standard_normal(size) / np.sqrt(c.nu) for c in classes)
        least.append(stats.norm.cdf(-np.sqrt((a - b) @ np.linalg.solve(sigma, a - b)) / 2))
        margins = np.array([slope @ a - level, level - slope @ b]) / np.sqrt(slope @ sigma @ slope)
        errors.append(stats.norm.cdf(margins).mean())
    assert fitted.error_ == pytest.approx(np.mean(errors), abs=0.007)
    assert fitted.mocu_ == pytest.approx(np.mean(errors) - np.mean(least), abs=0.008)
    assert fitted.error_rms_ == pytest.approx(np.std(errors), rel=0.25)


@pytest.mark.parametrize("covariance", COVARIANCES)
@pytest.mark.parametrize("size", [3, 70])
def test_one_missing_value_is_imputed_from_its_exact_conditional(covariance, size):
    x, y = synthetic(5, 8, size)
    x[:, 1] = x[:, 0] + 0.3 * x[:, 1]
    grid = np.linspace(-15, 15, 601)
    points = np.column_stack([grid, np.tile(x[0, 1:], (len(grid), 1))])
    weights = np.exp(
        (logs := stated(covariance, size, 2).fit(x[1:], y[1:]).log_density(points)[:, 0])
        - logs.max()
    )
    mean = np.average(grid, weights=weights)
    sd = np.sqrt(np.average((grid - mean) ** 2, weights=weights))
    x[0, 0] = np.nan
    parts = stated(covariance, size, 2).fit(x, y).trained_.distributions.parts
    imputed = np.array([part.classes[0].mean[0] * 5.5 for part in parts]) - np.nansum(x[y == 0, 0])
    assert imputed.mean() == pytest.approx(mean, abs=0.3 * sd)
    assert imputed.std() == pytest.approx(sd, rel=0.25)


@pytest.mark.parametrize("covariance", COVARIANCES[:3])
@pytest.mark.parametrize("size", [6, 300])
def test_default_prior_ignores_units_and_constant_features(covariance, size):
    x, y = synthetic(0, 60, size, classes=3, effect=2 / size**0.35)
    rng = np.random.default_rng(1)
    other = np.column_stack(
        [(x + 1000 * rng.random(size)) * 10 ** rng.uniform(-6, 6, size), np.ones(60)]
    )
    first, second = (
        GaussianClassifier(covariance).fit(v[:21], y[:21]).predict_proba(v[21:]) for v in (x, other)
    )
    assert first == pytest.approx(second, abs=1e-7)
    assert (first.argmax(axis=1) == y[21:]).mean() > 0.8


def test_noise_gets_an_honest_error():
    errors = [
        GaussianClassifier().fit(*synthetic(seed, 30, 500, effect=0)).error_ for seed in range(3)
    ]
    assert np.mean(errors) > 0.4


def test_shares_follow_the_counts_only_under_random_sampling():
    assert GaussianClassifier().fit(X, Y).shares_ == pytest.approx([5 / 9, 4 / 9])
    assert GaussianClassifier(sampling="separate").fit(X, Y).shares_ == pytest.approx([0.5, 0.5])
    assert GaussianClassifier(priors={1: {"share": 0.1}}).fit(X, Y).shares_ == pytest.approx(
        [0.9, 0.1]
    )


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"priors": {0: {"mean": [1, 2, 3]}}}, "class '0': `mean` has 3 numbers"),
        ({"priors": {0: {"kappa": 0.5}}}, "`kappa` must be above 1"),
        ({"priors": {0: {"kappa": 5, "scatter": [[1, 2], [2, 1]]}}}, "positive definite"),
        ({"priors": {0: {"scater": 1}}}, "Did you mean 'scatter'"),
        ({"priors": {0: {"alpha": 1}}}, 'goes with family "discrete"'),
        ({"priors": {2: {"nu": 1}}}, "class '2' has no samples"),
        ({"priors": PRIORS, "covariance": "shared"}, "the classes differ"),
        ({"covariance": "known"}, "needs `covariance`"),
        ({"covariance": "full"}, "covariance: must be"),
    ],
)
def test_bad_priors_are_named(keys, words):
    with pytest.raises(InputError, match=words):
        GaussianClassifier(**keys).fit(X, Y)


@pytest.mark.parametrize(("size", "rank"), [(5, 0), (5, 200), (100, 0), (100, 7)])
def test_spread_is_the_matrix_that_it_stands_for(size, rank):
    rng = np.random.default_rng(size + rank)
    diagonal, rows = rng.uniform(0.5, 2, size), rng.standard_normal((rank, size))
    scatter, matrix = Covariance(diagonal, rows), np.diag(diagonal) + rows.T @ rows
    white = scatter.whiten(np.eye(size))
    assert white.T @ matrix @ white == pytest.approx(np.eye(size), abs=1e-10)
    assert scatter.colour(white) == pytest.approx(np.eye(size), abs=1e-10)
    assert scatter.log_determinant == pytest.approx(np.linalg.slogdet(matrix)[1])
    slopes, left = scatter.regress(np.arange(2, size), np.arange(2))
    assert slopes == pytest.approx(np.linalg.solve(matrix[2:, 2:], matrix[2:, :2]), abs=1e-10)
    assert left == pytest.approx(np.diag(matrix[:2, :2] - matrix[:2, 2:] @ slopes))


def test_regression():
    prior = {key: value for key, value in PRIORS[0].items() if key != "share"}
    fitted = BayesianRegressor(prior).fit(X[:4, :1], X[:4, 1])
    assert fitted.coef_ == pytest.approx([0.2791762014], abs=1e-9)
    assert fitted.predict([[1.0]]) == pytest.approx([0.2811212815], abs=1e-9)
    grid = np.linspace(-60, 60, 12_001)
    joint = np.exp(
        GaussianClassifier(priors=PRIORS)
        .fit(X, Y)
        .log_density(np.column_stack([grid**0, grid]))[:, 0]
    )
    means, sds = fitted.predict([[1.0], [np.nan]], return_std=True)
    assert means == pytest.approx([0.2811212815, -1 / 60])
    assert sds[0] ** 2 == pytest.approx(np.average((grid - means[0]) ** 2, weights=joint), rel=1e-6)


def test_regression_with_gaps_and_more_features_than_samples():
    rng = np.random.default_rng(0)
    hidden = rng.standard_normal((130, 1))
    x = (hidden + rng.standard_normal((130, 100))) * 10 ** rng.uniform(-3, 3, 100)
    x[rng.random(x.shape) < 0.01] = np.nan
    fitted = BayesianRegressor().fit(x[:30], 5 * hidden[:30, 0] + 100)
    assert fitted.score(x[30:40], 5 * hidden[30:40, 0] + 100) > 0.8
