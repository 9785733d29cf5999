import numpy as np
import pytest
from scipy import stats

from mocu.arrays import frozen
from mocu.errors import ConvergenceError, InputError
from mocu.models.classifier import CountClassifier
from mocu.models.classifier.families import chains
from mocu.models.classifier.families.count_kernels import log_masses, run_chain

PRIOR = {"mean": 0, "mean_sd": 2, "kappa": 6, "scatter": 4, "share": 0.5}


def test_poisson_lognormal_case():
    counts = np.array([3, 8, 5, 12, 6, 20, 35, 14, 41, 27])[:, None]
    fitted = CountClassifier(priors={0: PRIOR, 1: PRIOR}).fit(
        counts, [0] * 5 + [1] * 5, depths=[10] * 10
    )
    test, depths = np.array([0, 5, 15, 25, 60])[:, None], [10] * 5
    expected = [0.05021031635, 0.1657979214, 0.5867052913, 0.8033851806, 0.9316226027]
    assert fitted.predict_proba(test, depths)[:, 1] == pytest.approx(expected, abs=0.01)
    f0, f1 = np.exp(fitted.log_density(test, depths)).T
    assert f0 == pytest.approx(
        [0.04216060538, 0.07956003839, 0.01798026117, 0.004826604139, 0.0003177131898], rel=0.05
    )
    assert f1 == pytest.approx(
        [0.002228806409, 0.01581258227, 0.02552443606, 0.01972192254, 0.004328751904], rel=0.05
    )
    assert fitted.diagnostics_.r_hat < 1.01 and fitted.diagnostics_.effective_draws > 1000
    every = np.arange(3000)[:, None]
    exact = np.exp(fitted.log_density(every, np.full(3000, 10))).min(axis=1).sum() / 2
    assert fitted.error_ == pytest.approx(exact, abs=0.003)
    assert 0 < fitted.mocu_ < fitted.error_
    with pytest.raises(InputError, match="give depths"):
        fitted.predict(test)


@pytest.mark.parametrize("count", [(0, 0), (1, 40), (7, 3), (900, 2)])
def test_masses_match_quadrature(count):
    mean, sigma, depth = (
        np.array([0.5, 1.0]),
        np.array([[0.8, 0.4], [0.4, 0.5]]),
        np.array([2.0, 3.0]),
    )
    ticks = np.linspace(-7, 8, 901)
    grid = np.stack(np.meshgrid(ticks, ticks), axis=-1)
    logs = grid @ count - np.exp(grid) @ depth + stats.multivariate_normal(mean, sigma).logpdf(grid)
    expected = logs.max() + np.log(np.exp(logs - logs.max()).sum() * (ticks[1] - ticks[0]) ** 2)
    out = np.empty((1, 1, 1))
    arrays = (
        np.array([[[count]]], float),
        depth[None, None, None],
        mean[None, None],
        np.linalg.inv(sigma)[None, None],
    )
    log_masses(*map(frozen, arrays), out)
    assert out.item() == pytest.approx(expected, abs=0.003)


def test_chain_matches_importance_sampling():
    counts, depths = np.array([[0.0, 2], [5, 6], [1, 0]]), np.array([[1.0, 1], [2, 2], [1, 0]])
    scatter, rng, draws = np.array([[4.0, 2], [2, 3]]), np.random.default_rng(0), 200_000
    means, precisions = np.empty((40_000, 2)), np.empty((40_000, 2, 2))
    run_chain(
        counts,
        depths,
        frozen(np.zeros(2)),
        frozen(np.ones(2)),
        8.0,
        frozen(scatter),
        1,
        rng,
        means,
        precisions,
    )
    roots = rng.standard_normal((draws, 8, 2)) @ np.linalg.cholesky(np.linalg.inv(scatter)).T
    mu, precision = rng.standard_normal((draws, 2)), roots.mT @ roots
    levels = (
        mu[:, None]
        + rng.standard_normal((draws, 3, 2)) @ np.linalg.cholesky(np.linalg.inv(precision)).mT
    )
    weights = np.exp((counts * levels - depths * np.exp(levels)).sum(axis=(1, 2)))
    assert means.mean(axis=0) == pytest.approx(np.average(mu, axis=0, weights=weights), abs=0.025)
    assert precisions.mean(axis=0) == pytest.approx(
        np.average(precision, axis=0, weights=weights), rel=0.04
    )


@pytest.mark.parametrize(("covariance", "genes"), [("diagonal", 40), ("separate", 4)])
def test_defaults_cope_with_depths_gaps_and_three_classes(covariance, genes):
    rng, y = np.random.default_rng(0), np.arange(150) % 3
    levels = rng.normal(2, 1.5, genes) + rng.normal(0, 2 / genes**0.5, (3, genes))[y]
    depths = 10 ** rng.uniform(-0.5, 1, 150)
    x = rng.poisson(depths[:, None] * np.exp(levels + rng.normal(0, 0.4, levels.shape))).astype(
        float
    )
    x[rng.random(x.shape) < 0.03] = np.nan
    train, test = (depths[:30], depths[30:]) if genes < 20 else (None, None)
    fitted = CountClassifier(covariance).fit(x[:30], y[:30], train)
    error = (fitted.predict(x[30:], test) != y[30:]).mean()
    assert error < 0.15
    assert fitted.error_ == pytest.approx(error, abs=0.08)


def test_diagnostics_of_an_autoregression():
    rng, trace = np.random.default_rng(0), np.zeros((4, 4000, 1))
    for k in range(1, 4000):
        trace[:, k] = 0.8 * trace[:, k - 1] + rng.standard_normal((4, 1))
    r_hat, effective = chains.diagnose(trace)
    assert r_hat < 1.01
    assert effective == pytest.approx(16_000 / 9, rel=0.2)


def test_chains_that_disagree_raise():
    apart = np.random.default_rng(0).standard_normal((4, 100, 1)) + np.arange(4)[:, None, None]
    with pytest.raises(ConvergenceError, match=r"R-hat is 1\.5"):
        chains.until_mixed(lambda _: (apart, None), "this", "")
