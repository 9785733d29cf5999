"""Posteriors of small models with known answers, through the `python` kind."""

import numpy as np
import pytest
from scipy import special, stats

import mocu
from mocu import examples
from mocu.errors import ConvergenceError


def study(**keys):
    return {"model": {"kind": "python", "vectorized": True} | keys}


def run(**keys):
    return mocu.run(study(**keys), actors=0)


def means(result):
    return [each["mean"] for each in result.details["estimates"].values()]


def named(name, function):
    function.__name__ = name
    return function


def normal(mean, sd):
    return {"distribution": "normal", "mean": mean, "sd": sd}


def test_a_mixture_of_two_betas():
    parts = [{"distribution": "beta", "a": a, "b": 20 - a, "grid": [0, 1, 201]} for a in (6, 14)]
    parameters = {"coin": ["low", "high"], "p": {"by": "coin", "mixture": parts}}
    tosses = {"name": "tosses", "binomial": "p", "sizes": 10}
    with mocu.Campaign.start(study(parameters=parameters, experiments=[tosses]), actors=0) as coin:
        coin.tell("tosses", 7)
        posterior = coin.status().posterior
    expected = {"coin: low": 0.09269662921, "coin: high": 0.9073033708, "mean of p": 0.6752808989}
    assert posterior == pytest.approx(expected, abs=1e-9)


EFFECTS, ERRORS = np.array([[28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18.0]])
SCHOOLS = [
    7.932375018,
    6.575483347,
    11.40026087,
    7.894552284,
    6.130746857,
    7.644678624,
    5.126424112,
    6.138536243,
    10.66698333,
    8.456817828,
]
"""The posterior means of mu, tau and each school's effect (Rubin 1981)."""


def test_eight_schools_by_quadrature():
    def marginal(mu, log_tau):  # the last term makes the prior flat in tau
        spreads = np.hypot(ERRORS[:, None], np.exp(log_tau))
        return stats.norm.logpdf(EFFECTS[:, None], mu, spreads).sum(axis=0) + log_tau

    def school(k):
        return lambda mu, log_tau: (
            mu + (EFFECTS[k] - mu) / (1 + ERRORS[k] ** 2 / np.exp(2 * log_tau))
        )

    report = ["mu", lambda log_tau: np.exp(log_tau), *(named(str(k), school(k)) for k in range(8))]
    grids = {"mu": {"grid": [-900, 900, 601]}, "log_tau": {"grid": [-14, 7, 85]}}
    result = run(parameters=grids, log_likelihood=marginal, report=report)
    assert means(result) == pytest.approx(SCHOOLS, abs=1e-5)


def test_eight_schools_as_a_hierarchical_prior():
    flat = {"mu": stats.uniform(-100, 200), "tau": stats.uniform(0, 100)}
    schools = {f"school{k}": normal("mu", "tau") for k in range(8)}

    def scores(**given):
        return -0.5 * sum(((given[n] - EFFECTS[k]) / ERRORS[k]) ** 2 for k, n in enumerate(schools))

    result = run(parameters=flat | schools, log_likelihood=scores, report=[*flat, *schools])
    assert means(result) == pytest.approx(SCHOOLS, abs=0.2)


def test_one_drug_level_gives_the_map_estimate_a_dose_and_a_time():
    result = mocu.run(examples.FOLDER / "pharmacokinetics.toml", actors=0)
    clearance, volume, _ = result.details["mode"].values()
    level = 500 / volume * np.exp(-12 * clearance / volume)
    objective = ((clearance - 4) / 1.2) ** 2 + ((volume - 40) / 8) ** 2 + ((level - 2) / 0.3) ** 2
    expected = 5.53708698, 34.83372718, 2.130870025, 2.24805641
    assert (clearance, volume, level, objective) == pytest.approx(expected, abs=1e-4)

    # The same decision, summed on a grid.
    c, v = (x.ravel() for x in np.meshgrid(np.linspace(2, 9, 71), np.linspace(8, 75, 68)))
    misses = (
        ((c - 4) / 1.2) ** 2
        + ((v - 40) / 8) ** 2
        + ((500 / v * np.exp(-12 * c / v) - 2) / 0.3) ** 2
    )
    weights, doses = special.softmax(-misses / 2), np.linspace(400, 1400, 21)
    costs = np.log(doses / (4 * v * np.expm1(12 * c / v))[:, None]) ** 2
    assert float(result.robust.operator) == doses[(weights @ costs).argmin()]
    gains = {}
    for hours in (13, 14, 16, 18, 20, 22, 24):
        mean = 500 / v * (np.exp(-hours * c / v) + np.exp((12 - hours) * c / v))
        chances = special.softmax(-0.5 * ((np.arange(-2, 45, 0.1)[:, None] - mean) / 0.3) ** 2, 0)
        gains[f"level hours={hours}"] = (weights @ costs).min() - (chances * weights @ costs).min(
            1
        ).sum()
    assert result.plan.first == max(gains, key=gains.get)
    for ranked in result.experiments:
        assert ranked.gain == pytest.approx(gains[ranked.name], abs=4 * ranked.standard_error)


def two_compartments(eta1, eta2, hours):
    """100 mg infused over five hours, seen after its end."""
    clearance, volume = 0.9 * np.exp(eta1) * (90 / 70) ** 1.2, 10 * np.exp(eta2)
    total, product = (clearance + 1) / volume + 0.1, 0.1 * clearance / volume
    fast, slow = (total + np.array([[1], [-1]]) * np.sqrt(total**2 - 4 * product)) / 2
    return sum(
        20 / volume * (a - 0.1) / (a - b) / a * -np.expm1(-5 * a) * np.exp(a * (5 - hours))
        for a, b in ((fast, slow), (slow, fast))
    )


def test_two_levels_under_two_compartments():
    """The example in the README of the R package mapbayr."""

    def deviance(eta1, eta2, log_term=1):
        pairs = ((two_compartments(eta1, eta2, t), y) for t, y in ((6, 3.9), (15, 1.1)))
        return sum((y - f) ** 2 / (v := 0.05 * f**2 + 0.1) + log_term * np.log(v) for f, y in pairs)

    def objective(eta1, eta2):
        return deviance(eta1, eta2) + (eta1**2 + eta2**2) / 0.3

    levels = [
        named(str(t), lambda eta1, eta2, t=t: two_compartments(eta1, eta2, t)) for t in (6, 15, 24)
    ]
    keys = {"parameters": dict.fromkeys(("eta1", "eta2"), normal(0, 0.3**0.5)), "samples": 2000}
    keys |= {"mode": True, "report": [objective, *levels]}
    fitted = run(log_likelihood=lambda eta1, eta2: -deviance(eta1, eta2) / 2, **keys)
    expected = [0.3872106, 0.1569607, -1.218797986, 4.162169195, 1.086740461, 0.5559691038]
    assert list(fitted.details["mode"].values()) == pytest.approx(expected, abs=1e-5)
    population = list(run(**keys).details["mode"].values())[3:]
    assert population == pytest.approx([5.173918568, 1.646855619, 0.9594397799], abs=1e-5)
    wrong = run(log_likelihood=lambda eta1, eta2: -deviance(eta1, eta2, 0) / 2, **keys)
    assert list(wrong.details["mode"].values())[:2] == pytest.approx([0.336163, 0.118163], abs=1e-5)


def test_the_cadmium_example():
    result = mocu.run(examples.FOLDER / "cadmium_hc5.toml", actors=0)
    hc5, affected = (
        [each[key] for key in ("lower", "median", "upper", "mean")]
        for each in result.details["estimates"].values()
    )
    assert hc5[:3] == pytest.approx([0.03821442346, 0.5678142774, 2.110763873], rel=0.01)
    assert affected[:3] == pytest.approx([0.007751448582, 0.07421307729, 0.2943841222], rel=0.01)
    assert affected[3] == pytest.approx(0.1024638559, rel=1e-4)

    # After one more species, the share affected on average is a Student t.
    logs, limits = (
        np.log10([0.97, 3.33, 3.63, 13.5, 13.8, 18.7, 154]),
        [*map(float, result.operators)],
    )

    def predictive(data):
        return stats.t(len(data) - 1, data.mean(), data.std(ddof=1) * np.sqrt(1 + 1 / len(data)))

    def least_cost(data):
        return min(5000 * predictive(data).cdf(np.log10(limits)) + 600 * (1 - np.log10(limits)))

    further = np.arange(-8, 10, 0.1)
    after = 0.1 * predictive(logs).pdf(further) @ [least_cost(np.append(logs, x)) for x in further]
    assert result.experiments[0].gain == pytest.approx(least_cost(logs) - after, rel=0.01)
    assert result.plan.first == "one more species"


def given_sigma(n, quantities):
    """Posterior means under the prior 1 / sigma, for n values with mean 0 and sd 1.

    The mean is integrated out, so that each quantity is smooth in what is left.
    """
    return means(
        run(
            parameters={"log_sigma": {"grid": [-3, 22, 2501]}},
            log_likelihood=lambda log_sigma: (1 - n) * (log_sigma + np.exp(-2 * log_sigma) / 2),
            report=[named(str(k), each) for k, each in enumerate(quantities)],
        )
    )


def chance_of_more_affected(n, place, share):
    """That more than `share` of species lie below `place`."""
    return lambda log_sigma: special.ndtr(
        n**0.5 * (place / np.exp(log_sigma) - special.ndtri(share))
    )


FACTORS = {
    2: [26.25967398, 2.338726746, 0.4747909904],
    3: [7.655900133, 1.938416273, 0.6391447454],
    5: [4.202680741, 1.779282716, 0.8177786352],
    7: [3.39946898, 1.731791772, 0.9203735184],
    10: [2.910963413, 1.701631763, 1.017298838],
    20: [2.396001684, 1.671164802, 1.174582459],
    50: [2.064993418, 1.654932144, 1.329387624],
    100: [1.926538851, 1.649822465, 1.414331926],
}


@pytest.mark.parametrize("n", FACTORS)
def test_tolerance_factors_are_posterior_quantiles(n):
    below = given_sigma(n, [chance_of_more_affected(n, -k, 0.05) for k in FACTORS[n]])
    assert below == pytest.approx([0.05, 0.5, 0.95], abs=1e-8)


def test_the_cadmium_quantiles_to_many_digits():
    def place(concentration):
        return (np.log10(concentration) - 0.9712425393) / 0.7027612964

    def affected(concentration):
        return lambda log_sigma: special.ndtr(
            place(concentration) / np.exp(log_sigma) * (7 / 8) ** 0.5
        )

    hc5 = [
        chance_of_more_affected(7, place(x), 0.05)
        for x in (0.03821442346, 0.5678142774, 2.110763873)
    ]
    shares = [
        chance_of_more_affected(7, place(0.8), x)
        for x in (0.007751448582, 0.07421307729, 0.2943841222)
    ]
    found = given_sigma(7, [*hc5, *shares, affected(0.8), affected(0.3246111238)])
    assert found == pytest.approx([0.05, 0.5, 0.95, 0.95, 0.5, 0.05, 0.1024638559, 0.05], abs=1e-8)


@pytest.mark.parametrize("noise", [2.0, 0.01])
@pytest.mark.parametrize("grid", [{}, {"grid": [-6, 6, 12001]}])
def test_data_in_hand_and_later_results_add_up(noise, grid):
    keys = {
        "parameters": {"x": normal(0, 1) | grid},
        "log_likelihood": lambda x: -0.5 * ((x - 2) / 0.5) ** 2,
        "experiments": [{"name": "reading", "normal": "x", "sd": noise}],
    }
    with mocu.Campaign.start(study(report="x", mode=True, **keys), actors=0) as campaign:
        campaign.tell("reading", 1)
        details = campaign.status().details
    precision = 5 + noise**-2
    exact = stats.norm((8 + noise**-2) / precision, precision**-0.5)
    assert details["mode"]["x"] == pytest.approx(exact.mean(), abs=5e-4 if grid else 1e-6)
    found = details["estimates"]["x"]
    for key, level in (("lower", 0.05), ("median", 0.5), ("upper", 0.95)):
        error = 1e-3 if grid else 4 * found["standard_errors"][key]
        assert found[key] == pytest.approx(exact.ppf(level), abs=error)


def test_the_mode_is_of_the_parameters_as_they_are_written():
    result = run(parameters={"x": stats.lognorm(0.5), "y": stats.expon(), "z": 3}, mode=True)
    assert result.details["mode"] == pytest.approx({"x": np.exp(-0.25), "y": 0, "z": 3}, abs=1e-5)
    with pytest.raises(ConvergenceError, match="did not settle"):
        run(parameters={"x": stats.gamma(0.5)}, mode=True)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"log_likelihood": lambda x: np.log(0 * x)}, "impossible under every model"),
        ({"log_likelihood": lambda x: np.log(0 * x), "parameters": {"x": [1, 2]}}, "impossible"),
        ({"log_likelihood": lambda x: np.sqrt(x)}, "log_likelihood: .* returned nan"),
        ({"mode": True, "parameters": {"x": {"mixture": [0, normal(0, 1)]}}}, "has a density"),
        ({"report": "y"}, "report: 'y' is unknown"),
    ],
)
def test_what_cannot_be_estimated_is_refused(keys, message):
    with pytest.raises(mocu.InputError, match=message):
        run(**{"parameters": {"x": normal(0, 1)}} | keys)
