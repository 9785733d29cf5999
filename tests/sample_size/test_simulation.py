"""Simulated curves against exact ones, and whether their stated errors hold."""

import cloudpickle
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import mocu
from mocu.engine.threads import ThreadBackend
from mocu.errors import ConvergenceError
from mocu.experiments.trials import apportioned
from mocu.models.sample_size.posteriors import weighed
from mocu.models.sample_size.smoothing import evenly_chosen, smoother
from mocu.models.sample_size.trials import _distinct_counts
from mocu.models.sample_size.utilities import _quantiles
from mocu.sampling.quadrature import ShiftedScores
from mocu.sampling.weights import weighted_quantiles
from tests.sample_size.studies import (
    ADOPT,
    COUNT,
    EFFECT,
    RATE,
    SIGNIFICANT,
    assert_close,
    beta,
    normal,
    run,
    study,
)

SIMULATED = {"method": "simulation", "simulations": 4000}
VAGUE = {"parameters": {"delta": normal(0, 1000)}, "design_prior": EFFECT["parameters"]}
SLAB = {"parameters": {"delta": {"mixture": [0, normal(0, 1)]}}, "hypothesis": "delta != 0"}


@pytest.mark.parametrize(
    "keys",
    [
        RATE | {"utility": "discrimination"},
        RATE | {"utility": "assurance", "level": 0.9},
        COUNT | {"utility": "quadratic", "of": "logit(theta)", "design_prior": {"theta": 0.2}},
        EFFECT | ADOPT,
        EFFECT | ADOPT | VAGUE,
        EFFECT | VAGUE | {"utility": "assurance", "hypothesis": "delta > 0"},
        EFFECT | SLAB | {"utility": "discrimination"},
        {"parameters": {"r": [1, 1.1, 1.3]}, "poisson": "r", "utility": "quadratic"},
    ],
)
def test_simulation_agrees_with_the_sums(keys):
    exact = run(keys, sizes=[5, 60, 700], method="exact")
    assert_close(run(keys, SIMULATED, sizes=[5, 60, 700]), exact.value_at, slack=2e-3)


@pytest.mark.parametrize("design_prior", [{}, EFFECT["parameters"]])
def test_an_asymmetric_loss_is_met_by_a_quantile(design_prior):
    keys = {"utility": "asymmetric", "under": 4, "over": 1, "design_prior": design_prior}
    advice = run(EFFECT, SIMULATED, keys, sizes=[10, 300])
    factor = 5 * stats.norm.pdf(stats.norm.ppf(0.8))
    assert_close(advice, lambda size: factor / np.sqrt(25 + size / 4), slack=5e-3)


ARMS = [{"name": "old", "binomial": "p"}, {"name": "new", "binomial": "q", "share": 2}]


def test_two_arms_with_flat_analysis_priors():
    def assurance(size):
        grid, old, new = (np.arange(2000) + 0.5) / 2000, size // 3, 2 * size // 3
        x, y = np.arange(old + 1)[:, None], np.arange(new + 1)[:, None]
        better = (
            stats.beta.cdf(grid, 1 + x, 1 + old - x) @ stats.beta.pdf(grid, 1 + y, 1 + new - y).T
        )
        chances = stats.betabinom.pmf(x, old, 30, 70) * stats.betabinom.pmf(y.T, new, 18, 22)
        return (chances * (better / 2000 >= 0.975)).sum()

    advice = run(
        parameters={"p": beta(1, 1), "q": beta(1, 1)},
        design_prior={"p": beta(30, 70), "q": beta(18, 22)},
        groups=ARMS,
        utility="assurance",
        hypothesis="q > p",
        sizes=[90, 600],
    )
    assert_close(advice, assurance)


def test_an_unknown_sd_gives_the_power_of_the_t_test():
    critical = stats.t.ppf(0.975, 7)
    power = stats.nct.sf(critical, 7, np.sqrt(8))
    truth = {"design_prior": {"mu": 102, "log_sd": np.log(2)}}
    flat = {"mu": normal(100, 1000), "log_sd": normal(0, 30) | {"bounds": [-8, 8]}}
    keys = {"parameters": flat, "normal": "mu", "sd": "exp(log_sd)", "utility": "assurance"}
    by_t = run(keys, truth, success=f"observed - 100 > {critical} * se", sizes=[3, 8])
    by_posterior = run(keys, truth, SIMULATED, hypothesis="mu > 100", sizes=8)
    assert abs(by_t.value_at(8) - power) < 4 * by_t.curve[-1].standard_error
    assert_close(by_posterior, lambda _: power)


@pytest.mark.parametrize(
    ("allocation", "variance"), [("fixed", 0), ("random", 60 * 2 / 9), ("dirichlet", 210)]
)
def test_how_samples_fall_into_groups(allocation, variance):
    keys = {"parameters": {"p": 0.2, "q": 0.3}, "groups": ARMS, "allocation": allocation}
    advice = run(keys, utility="(n_old - 20)^2 + 1e6 * abs(n_old + n_new - n)", sizes=[7, 60])
    assert abs(advice.value_at(60) - variance) <= 4 * advice.curve[-1].standard_error


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_utility_of_ones_own(vectorized):
    def closeness(delta, posterior_mean):
        return -((delta - posterior_mean) ** 2)

    advice = run(EFFECT, SIMULATED, utility=closeness, vectorized=vectorized, sizes=[10, 200])
    assert_close(advice, lambda size: -1 / (25 + size / 4))


def test_a_utility_may_simulate_its_own_trial():
    def all_survive(risk, n, rng):
        return (rng.random(n) > risk).all()

    advice = run(
        parameters={"risk": beta(1, 9)}, utility=all_survive, sizes=[1, 20], simulations=3000
    )
    assert_close(advice, lambda size: 9 / (9 + size))


def test_draws_of_an_earlier_posterior_serve_as_the_prior(tmp_path):
    draws = stats.beta(6, 10).ppf((np.arange(4000) + 0.5) / 4000)
    np.savetxt(file := tmp_path / "draws.csv", draws, header="theta", comments="")
    keys = {"utility": "discrimination", "sizes": [10, 100]}
    advice = run(RATE, keys, parameters={"theta": {"posterior": file}})
    assert_close(advice, run(RATE, keys).value_at)
    np.savetxt(file, draws[::200], header="theta", comments="")
    with pytest.raises(ConvergenceError, match="more draws"):
        run(RATE, keys, parameters={"theta": {"posterior": file}})


def test_the_stated_errors_of_the_value_and_the_size_hold():
    keys = {"sizes": {"high": 3000}, "target": 0.8, "method": "simulation", "simulations": 2500}
    found = [run(EFFECT, SIGNIFICANT, keys, seed=seed).least for seed in range(60)]
    truths = [
        stats.norm.sf(3.919928 / c.size**0.5, 0.3, np.hypot(0.2, 2 / c.size**0.5)) for c in found
    ]
    scores = [(c.value - t) / c.standard_error for c, t in zip(found, truths, strict=True)]
    assert 0.7 < np.sqrt(np.mean(np.square(scores))) < 1.35
    assert sum(c.size_interval[0] <= 1008 <= c.size_interval[1] for c in found) >= 52


def test_a_steep_loss_is_interpolated_well():
    advice = run(EFFECT, VAGUE, SIMULATED, utility="quadratic", sizes={"high": 10**5}, target=0.01)
    assert advice.least.size_interval[0] - 10 <= 400 <= advice.least.size_interval[1] + 10


class Travelling(ThreadBackend):
    def load(self, workload, cache, progress):
        return super().load(cloudpickle.loads(cloudpickle.dumps(workload)), cache, progress)


@pytest.mark.parametrize("method", ["exact", "simulation"])
def test_the_back_end_changes_nothing(method):
    keys = study(RATE, utility="discrimination", sizes={"high": 90}, target=0.9, method=method)
    with ThreadBackend(1) as one, Travelling(3) as three:
        assert mocu.run(keys, backend=one).to_dict() == mocu.run(keys, backend=three).to_dict()


@given(st.integers(0, 10**6), st.integers(1, 3), st.sampled_from([1, 100, 10**5]))
def test_dropping_models_changes_no_posterior(seed, groups, size):
    rng = np.random.default_rng(seed)
    means, totals = rng.normal(size=(groups, 3000)), size * rng.normal(size=(200, groups))
    statistics = np.column_stack([totals, np.full(200, size)])
    natural = np.vstack([means, -(means**2).sum(axis=0) / 2, rng.normal(0, 3, 3000)])
    found = np.zeros((200, 3000))
    for rows, kept, weights, _ in weighed(statistics, natural, 1e-6):
        found[np.ix_(rows, kept)] += weights / weights.sum(axis=1, keepdims=True)
    plain = special.softmax(statistics @ natural[:-1] + natural[-1], axis=1)
    assert np.abs(found - plain).sum(axis=1).max() < 2e-6


@pytest.mark.parametrize("size", [10, 10**4, 10**9])
@pytest.mark.parametrize("scatter", [1, 300])
def test_single_precision_holds_at_any_size(size, scatter):
    rng = np.random.default_rng(0)
    means = 5 + scatter * rng.normal(size=3000) / size**0.5
    totals = size * rng.choice(means, 200) + size**0.5 * rng.normal(size=200)
    statistics = np.column_stack([totals, np.full(200, size)])
    natural = np.vstack([means, -(means**2) / 2, rng.normal(size=3000)])
    logs = statistics @ natural[:-1] + natural[-1]
    found, evidence = np.zeros((200, 3000)), np.zeros(200)
    for rows, kept, weights, scale in weighed(statistics, natural, 1e-6, np.float32):
        assert weights.dtype == np.float32
        found[np.ix_(rows, kept)] = weights / weights.sum(axis=1, keepdims=True)
        evidence[rows] = scale + np.log(weights.sum(axis=1))
    assert np.abs(found - special.softmax(logs, axis=1)).sum(axis=1).max() < 1e-4
    assert np.abs(evidence - special.logsumexp(logs, axis=1)).max() < 1e-4


@pytest.mark.parametrize("high", [3, 10**12])
def test_each_set_of_counts_is_weighed_once(high):
    rng = np.random.default_rng(0)
    counts = rng.integers(high, size=(40, 3))[rng.integers(40, size=200)] + 5.0
    distinct, back = _distinct_counts(counts)
    assert len(distinct) == len(np.unique(counts, axis=0))
    assert (distinct[back] == counts).all()


def test_shifted_scores_are_even_and_err_independently():
    rng = np.random.default_rng(0)
    sources = [ShiftedScores(3, 0, rng) for _ in range(400)]
    points = special.ndtr([np.vstack([each.take(n) for n in (16, 16, 96)]) for each in sources])
    assert (np.sort(points * 128, axis=1).astype(int) == np.arange(128)[:, None]).all()
    errors = (points.sum(axis=2) < 1).mean(axis=1) - 1 / 6
    assert abs(errors.mean()) < 3 * errors.std() / 20
    assert abs(np.corrcoef(errors[:-1], errors[1:])[0, 1]) < 0.15


@given(
    st.lists(st.integers(1, 9), min_size=1, max_size=6), st.sets(st.integers(0, 10**6), min_size=1)
)
def test_fixed_shares_add_up_and_never_fall(parts, sizes):
    shares, sizes = np.array(parts) / sum(parts), np.array(sorted(sizes))
    counts = np.array(list(apportioned(shares, sizes)))
    assert (counts.sum(axis=1) == sizes).all()
    assert (np.diff(counts, axis=0) >= 0).all()
    assert (counts >= sizes[:, None] * shares - 1).all()


@given(st.sets(st.integers(1, 10**9), min_size=1), st.integers(8, 30))
def test_points_are_distinct_candidates_with_both_ends(sizes, points):
    chosen = evenly_chosen(np.array(sorted(sizes)), points).tolist()
    assert chosen == sorted(set(chosen) & sizes)
    assert (len(chosen), chosen[0], chosen[-1]) == (min(points, len(sizes)), min(sizes), max(sizes))


def test_smoothing_takes_out_noise():
    places, rng = np.linspace(0, 1, 40), np.random.default_rng(0)
    truth, errors = np.sin(3 * places), []
    for noisy in truth + 0.05 * rng.standard_normal((30, 40)):
        errors.append(smoother(places, noisy, 0.05**2 * np.eye(40)) @ noisy - truth)
    assert np.sqrt(np.mean(np.square(errors))) < 0.025


@pytest.mark.parametrize("method", ["exact", "simulation"])
def test_a_tie_without_data_goes_to_the_first_operator(method):
    for operators, value in (
        ({"keep": 0, "adopt": "delta"}, 0),
        ({"adopt": "delta", "keep": 0}, 0.3),
    ):
        keys = {"utility": "decision", "operators": operators, "sizes": 9, "method": method}
        assert run(EFFECT, VAGUE, keys).without_data == pytest.approx(value)


def test_the_stated_error_covers_that_of_few_draws():
    keys = EFFECT | {"utility": "assurance", "hypothesis": "delta > 0", "sizes": 100}
    keys |= {"parameters": dict.fromkeys(["delta", *"abc"], normal(0, 1)), "draws": 256}
    keys |= {"design_prior": {"delta": 0.4}, "simulations": 6400}
    found = [run(keys, seed=seed).curve[-1] for seed in range(30)]
    values, errors = np.array([(point.value, point.standard_error) for point in found]).T
    assert errors.mean() > 1.2 * np.sqrt(0.25 / 6400)
    assert 0.7 < values.std(ddof=1) / errors.mean() < 1.35


@given(st.integers(1, 100), st.floats(0.001, 0.999))
def test_quantiles_by_stretches_are_the_plain_ones(count, level):
    rng = np.random.default_rng(count)
    weights, values = rng.random((5, count)) ** 8, np.sort(rng.normal(size=count))
    found, lower, total = _quantiles(weights, values, level * weights.sum(axis=1, keepdims=True))
    assert found.tolist() == [weighted_quantiles(values, row, np.array(level)) for row in weights]
    below = weights * (values < found[:, None])
    assert (lower, total) == (pytest.approx(below.sum(axis=1)), pytest.approx(below @ values))
