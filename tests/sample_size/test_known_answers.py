"""Closed forms and exact sums, computed apart from the package."""

import numpy as np
import pytest
from scipy import integrate, stats

import mocu
from mocu import examples
from tests.sample_size.studies import ADOPT, EFFECT, RATE, SIGNIFICANT, beta, normal, run

DISCRIMINATION = {
    0: 0.8491210938,
    10: 0.8803754781,
    50: 0.9248687213,
    100: 0.9433750065,
    200: 0.9585309648,
    500: 0.9731832359,
}


def test_discrimination_for_a_rate():
    advice = run(RATE, utility="discrimination", sizes=list(DISCRIMINATION))
    assert advice.method == "exact"
    assert {p.size: p.value for p in advice.curve} == pytest.approx(DISCRIMINATION, abs=1e-9)


def test_the_least_and_the_best_size_for_discrimination():
    advice = mocu.run(examples.FOLDER / "discrimination_size.toml", actors=0)
    assert (advice.least.size, advice.best.size, advice.size) == (133, 118, 133)
    assert advice.best.net == pytest.approx(0.9241849353, abs=1e-9)


def test_over_the_whole_predictive_the_mean_chance_is_the_prior_one():
    advice = run(RATE, utility="discrimination", given="theta >= 0", sizes=200)
    assert advice.value_at(200) == pytest.approx(0.8491210937, abs=1e-9)


def test_the_slope_at_the_target_is_the_price_that_makes_it_best():
    keys = {"utility": "discrimination", "sizes": {"high": 500}, "price_per_sample": 2000}
    least = run(RATE, keys, target=0.95).least
    assert run(RATE, keys, design={"price_weight": least.slope / 2000}).size == least.size


def test_a_budget_buys_whole_subjects():
    """421,327 is the price of 210.66 subjects."""
    keys = {"utility": "discrimination", "sizes": {"high": 500}, "price_per_sample": 2000}
    assert run(RATE, keys, design={"budget": 421_327}).best.price == 420_000
    assert run(RATE, keys, design={"budget": 422_000}).size == 211


def test_assurance_of_a_normal_trial():
    listed = run(EFFECT, SIGNIFICANT, sizes=[100, 350, 1000])
    values = [listed.value_at(size) for size in (100, 350, 1000)]
    assert values == pytest.approx([0.3724983365, 0.6550312088, 0.7993333809], abs=1e-8)
    advice = run(EFFECT, SIGNIFICANT, sizes={"high": 100_000}, target=0.8)
    assert (advice.size, advice.ceiling) == (1008, pytest.approx(0.9331927987, abs=1e-9))


def test_the_size_with_the_best_net_gain_of_sampling():
    keys = {"sizes": {"high": 2000}, "price_per_sample": 1, "design": {"price_weight": 1}}
    best = run(EFFECT, ADOPT, **keys).best
    assert (best.size, best.net_gain) == (201, pytest.approx(12.21155828, abs=1e-6))


def test_no_data_are_best_when_they_cost_too_much():
    keys = {"price": 13, "price_per_sample": 1, "design": {"price_weight": 1}}
    advice = run(EFFECT, ADOPT, sizes={"high": 2000}, **keys)
    assert advice.size == 0
    assert "collect no data" in str(advice)


@pytest.mark.parametrize(("effect", "size"), [(0.5, 126), (0.1, 3140)])
def test_a_point_design_prior_gives_the_textbook_size(effect, size):
    keys = {"design_prior": {"delta": effect}, "sizes": {"high": 5000}, "target": 0.8}
    assert run(EFFECT, SIGNIFICANT, keys).size == size


def test_under_no_effect_assurance_is_the_type_one_error():
    advice = run(EFFECT, SIGNIFICANT, design_prior={"delta": 0}, sizes=100)
    assert (advice.value_at(100), advice.ceiling) == (pytest.approx(0.025, abs=1e-8), None)


def shrunk_error(size, analysis, design, sd=2):
    share = analysis[1] ** 2 / (analysis[1] ** 2 + sd**2 / size)
    bias = (analysis[0] - design[0]) ** 2 + design[1] ** 2
    return (1 - share) ** 2 * bias + share**2 * sd**2 / size


@pytest.mark.parametrize("analysis", [(0.3, 0.2), (0, 1000), (0, 0.05), (1e6, 1e7)])
def test_squared_error_where_the_priors_differ(analysis):
    priors = {"parameters": {"delta": normal(*analysis)}, "design_prior": EFFECT["parameters"]}
    advice = run(EFFECT, priors, utility="quadratic", sizes=[1, 30, 5000])
    for size in (1, 30, 5000):
        expected = shrunk_error(size, analysis, (0.3, 0.2))
        assert advice.value_at(size) == pytest.approx(expected, rel=1e-7)


def test_a_loss_must_fall_to_its_target():
    advice = run(EFFECT, utility="quadratic", sizes={"high": 1000}, target=0.0099)
    assert advice.size == np.ceil(4 * (1 / 0.0099 - 25))


def test_a_poisson_rate_under_a_gamma_prior():
    prior = {"rate": {"distribution": "gamma", "shape": 3, "rate": 2}}
    advice = run(parameters=prior, poisson="rate", utility="quadratic", sizes=[1, 40])
    assert advice.method == "exact"
    assert [p.value for p in advice.curve] == pytest.approx([1.5 / (2 + n) for n in (0, 1, 40)])


def test_a_point_null_against_a_slab():
    def expected(size):
        null, slab = (stats.norm(0, np.sqrt(spread + 4 / size)).pdf for spread in (0, 1))
        return integrate.quad(lambda y: slab(y) ** 2 / (null(y) + slab(y)), -12, 12, points=[0])[0]

    prior = {"parameters": {"delta": {"mixture": [0, normal(0, 1)]}}, "hypothesis": "delta != 0"}
    advice = run(EFFECT, prior, utility="discrimination", sizes=[20, 400], method="exact")
    assert [p.value for p in advice.curve] == pytest.approx([0.5, expected(20), expected(400)])


def chance_below_half(a, b, size):
    counts = np.arange(size + 1)
    return stats.beta.cdf(0.5, a + counts, b + size - counts)


def test_a_jagged_curve_is_searched_size_by_size():
    def assurance(size):
        chances = stats.betabinom.pmf(np.arange(size + 1), size, 6, 10)
        return chances @ (chance_below_half(1, 1, size) >= 0.9)

    priors = {"parameters": {"theta": beta(1, 1)}, "design_prior": RATE["parameters"]}
    advice = run(RATE, priors, utility="assurance", level=0.9, sizes={"high": 150}, target=0.6)
    values = np.array([assurance(size) for size in range(151)])
    assert [point.value for point in advice.curve] == pytest.approx(values, abs=1e-9)
    assert advice.size == np.argmax(values >= 0.6)
    assert advice.holds_from == np.flatnonzero(values < 0.6)[-1] + 1 > advice.size


EXPERTS = [
    {"name": "low", "parameters": {"theta": beta(2, 8)}},
    {"name": "high", "parameters": {"theta": beta(9, 3)}},
]


@pytest.mark.parametrize("utility", ["assurance", "agreement", "discrimination"])
def test_several_experts(utility):
    low, high = chance_below_half(2, 8, 60), chance_below_half(9, 3, 60)
    chances = stats.betabinom.pmf(np.arange(61), 60, 6, 10)
    under = chances * chance_below_half(6, 10, 60)
    expected = {
        "assurance": chances @ ((low >= 0.975) & (high >= 0.975)),
        "agreement": chances @ ((high >= 0.975) | (low <= 0.025)),
        "discrimination": min(under @ low, under @ high) / under.sum(),
    }
    advice = run(RATE, utility=utility, experts=EXPERTS, sizes=60)
    assert advice.value_at(60) == pytest.approx(expected[utility], abs=1e-9)
    assert list(advice.curve[-1].experts) == ["low", "high"] * (utility != "agreement")


def test_experts_who_must_choose_the_same_operator():
    experts = [
        {"name": name, "parameters": {"delta": normal(mean, 0.25)}}
        for name, mean in (("against", -0.2), ("for", 0.4))
    ]
    advice = run(EFFECT, ADOPT, utility="agreement", experts=experts, sizes=100)
    cuts = stats.norm(0.3, np.sqrt(0.08)).cdf(-np.array([-0.2, 0.4]) * 0.04 / 0.25**2)
    assert advice.value_at(100) == pytest.approx(1 - cuts[0] + cuts[1], abs=1e-8)
