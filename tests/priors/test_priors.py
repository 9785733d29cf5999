import cloudpickle
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError
from scipy import stats

import mocu
from mocu.inputs.priors.joint import JointPrior
from mocu.inputs.priors.schema import Parameters
from mocu.sampling.quadrature import smooth_rule


def joint(**parameters):
    return JointPrior(TypeAdapter(Parameters).validate_python(parameters))


def named(name, **arguments):
    return {"distribution": name} | arguments


STANDARD = named("normal", mean=0, sd=1)
SCORES = np.linspace(-5, 5, 41)


@pytest.mark.parametrize(
    ("prior", "twin"),
    [
        (named("Normal", Mean=1, SD=2), stats.norm(1, 2)),
        (named("lognormal", meanlog=1, sdlog=0.5), stats.lognorm(0.5, scale=np.e)),
        (named("uniform", low=2, high=5), stats.uniform(2, 3)),
        (named("gamma", shape=3, rate=2), stats.gamma(3, scale=0.5)),
        (named("beta", A=2, B=5), stats.beta(2, 5)),
        (named("t", df=4, loc=1, scale=2), stats.t(4, 1, 2)),
        (stats.gamma(3, scale=2), stats.gamma(3, scale=2)),
        (stats.truncnorm(0, np.inf), stats.halfnorm()),
        (STANDARD | {"bounds": [0, np.inf]}, stats.halfnorm()),
        (STANDARD | {"bounds": [9, 10]}, stats.truncnorm(9, 10)),
        (STANDARD | {"bounds": [-10, -9]}, stats.truncnorm(-10, -9)),
    ],
)
def test_quantiles_and_densities(prior, twin):
    prior = joint(x=prior)
    values = prior.at(SCORES[:, None])
    assert values["x"] == pytest.approx(twin.ppf(stats.norm.cdf(SCORES)), rel=1e-7, abs=1e-12)
    assert prior.log_density(values) == pytest.approx(twin.logpdf(values["x"]))


@pytest.mark.parametrize(
    ("parameters", "mean", "variance", "method"),
    [
        ({"x": 3}, 3, 0, "exact"),
        ({"x": {"values": np.array([0, 1]), "weights": [1, 3]}}, 0.75, 3 / 16, "exact"),
        ({"x": STANDARD | {"grid": [-9, 9, 61]}}, 0, 1, "exact"),
        ({"x": named("binom", n=10, p=0.3)}, 3, 2.1, "exact"),
        (
            {"x": {"mixture": [0, named("normal", mean=4, sd=2)], "weights": [3, 1]}},
            1,
            4,
            "quadrature",
        ),
        ({"x": {"mixture": [{"mixture": [STANDARD, 2], "weight": 2}, -2]}}, 0, 3, "quadrature"),
        ({"m": STANDARD, "s": [0, 2], "x": named("normal", mean="m", sd="s")}, 0, 3, "quadrature"),
        ({"m": STANDARD, "x": named("normal", mean="1 + 2 * m", sd=1)}, 1, 5, "quadrature"),
        ({"a b": [1, 3], "x": named("gamma", shape="a b", rate=1)}, 2, 3, "quadrature"),
        (dict.fromkeys("abcdefx", STANDARD), 0, 1, "quasi-Monte Carlo"),
    ],
)
def test_averages_and_draws_have_the_right_moments(parameters, mean, variance, method):
    prior = cloudpickle.loads(cloudpickle.dumps(joint(**parameters)))
    values, weights, used = smooth_rule(prior, 4096)
    moments = weights @ values["x"], weights @ (values["x"] - mean) ** 2
    assert used == method
    assert moments == pytest.approx((mean, variance), abs=5e-3 if "quasi" in method else 1e-8)
    drawn = prior.sample(20_000, np.random.default_rng(0))["x"]
    assert (drawn.mean(), drawn.var()) == pytest.approx((mean, variance), rel=0.06, abs=0.05)


def test_bounds_on_a_discrete_distribution_are_inside():
    drawn = joint(x=named("poisson", mu=2, bounds=[1, 2])).sample(4000, np.random.default_rng(0))[
        "x"
    ]
    assert set(drawn) == {1, 2}
    assert drawn.mean() == pytest.approx(1.5, abs=0.03)


def test_mixtures_by_one_parameter_switch_together():
    prior = joint(
        type={"values": ["slow", "fast"], "weights": [1, 4]},
        x={"by": "type", "mixture": [named("uniform", low=0, high=1), 5]},
        y={"by": "type", "mixture": [-1, [1, 2]]},
    )
    drawn = prior.sample(5000, np.random.default_rng(0))
    slow = drawn["type"] == "slow"
    assert slow.mean() == pytest.approx(0.2, abs=0.02)
    assert ((drawn["x"] < 1) == slow).all()
    assert ((drawn["y"] < 0) == slow).all()


@given(st.lists(st.integers(0, 3), min_size=2, max_size=6).filter(any), st.floats(-40, 40))
def test_a_value_without_weight_is_never_drawn(weights, score):
    prior = joint(x={"values": list(range(len(weights))), "weights": weights})
    assert weights[int(prior.at(np.array([[score]]))["x"][0])] > 0


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ("normal(0, 1)", "is not a prior"),
        ({}, "give one of"),
        ([], "give one of"),
        (named("nromal"), "Did you mean 'normal'"),
        (named("normal", loc=0, scale=1), "takes `mean` and `sd`"),
        (named("beta", alpha=1, beta=2), "takes a, b"),
        (named("normal", mean=0, sd=0), "not defined for mean = 0, sd = 0"),
        (named("binom", n=3, p=2), "not defined"),
        (named("normal", mean="later", sd=1), "not an earlier parameter"),
        (named("normal", mean="kind", sd=1), "text as a number"),
        (named("uniform", low=0, high=1, bounds=[2, 3]), "no mass"),
        (STANDARD | {"bounds": [1, 0]}, "low below high"),
        (STANDARD | {"weight": 2}, "component of a mixture"),
        (STANDARD | {"weights": [1]}, "`weights` goes with"),
        (STANDARD | {"parameter": "y"}, "goes with `posterior`"),
        (stats.beta, "its arguments"),
        ({"values": [1, 2], "weights": [1]}, "needs 2 numbers"),
        (named("beta", a=0.5, b=0.5, grid=[0, 1, 5]), "finite on the grid"),
        ({"mixture": [1, ["a"]]}, "text with numbers"),
        ({"mixture": [1, STANDARD | {"weight": 2}], "weights": [1, 1]}, "in one way"),
        ({"mixture": [1, 2, 3], "by": "kind"}, "2 values, but the mixture has 3"),
        ({"mixture": [1, 2], "by": "knid"}, "Did you mean 'kind'"),
    ],
)
def test_a_bad_prior_is_named(prior, message):
    with pytest.raises((mocu.InputError, ValidationError), match=message):
        joint(kind=["a", "b"], x=prior, later=1)


@pytest.mark.parametrize(
    "text",
    ["a,b,weight\n1,10,1\n2.5,25,3\n", "My draws\n\nA;B;Weights\n1;10;1\n\n2,5;25;3\n"],
)
def test_columns_of_one_table_keep_their_dependence(tmp_path, text):
    (file := tmp_path / "draws.dat").write_text(text)
    values, weights, _ = smooth_rule(
        joint(a={"posterior": file}, c={"posterior": file, "parameter": "b"}), 9
    )
    assert (values["a"].tolist(), values["c"].tolist()) == ([1, 2.5], [10, 25])
    assert weights.tolist() == [0.25, 0.75]


@pytest.mark.parametrize(
    ("file", "name", "message"),
    [("d.csv", "weight", "Rename"), ("d.csv", "b", "no column 'b'"), ("s.toml", "a", "mocu start")],
)
def test_an_unusable_earlier_posterior(tmp_path, file, name, message):
    (tmp_path / file).write_text("a,weight\n1,70\n2,80\n")
    with pytest.raises(mocu.InputError, match=message):
        joint(**{name: {"posterior": tmp_path / file}})


def test_a_campaign_is_the_prior_of_a_later_one_and_travels_with_it(tmp_path):
    def coin(prior):
        tosses = {"name": "tosses", "binomial": "p", "sizes": 10}
        return {"model": {"kind": "python", "parameters": {"p": prior}, "experiments": [tosses]}}

    first, second = tmp_path / "first.mocu", tmp_path / "second.mocu"
    with mocu.Campaign.start(coin(named("beta", a=4, b=4, grid=[0, 1, 401])), first, actors=0) as c:
        c.tell("tosses", 7)
    with mocu.Campaign.start(coin({"posterior": first}), second, actors=0) as c:
        c.tell("tosses", 9)
    first.unlink()
    with mocu.Campaign.open(second, actors=0) as c:
        assert c.status().posterior["mean of p"] == pytest.approx(20 / 28, abs=1e-9)


def mean_and_variance(prior):
    values, weights, _ = smooth_rule(joint(x=prior), 4096)
    mean = weights @ values["x"]
    return mean, weights @ (values["x"] - mean) ** 2


HALVES = stats.rv_discrete(values=([0.5, 1.5, 2000.25], [0.2, 0.3, 0.5]))


@pytest.mark.parametrize(
    ("prior", "mean"),
    [
        (HALVES, 1000.675),
        (HALVES(loc=0.1), 1000.775),
        ({"distribution": HALVES}, 1000.675),
        ({"distribution": HALVES, "bounds": [0.5, 1.5]}, 1.1),
        (stats.binom(9, 0.3, loc=0.1), 2.8),
        (stats.hypergeom(20, 7, 12), 4.2),
        (named("hypergeom", M=20, n=7, N=12), 4.2),
    ],
)
def test_discrete_distributions_keep_their_values(prior, mean):
    assert joint(x=prior).finite
    assert mean_and_variance(prior)[0] == pytest.approx(mean, rel=1e-12)


def test_bounds_on_a_shifted_count_hold_their_ends():
    prior = joint(x=named("poisson", mu=2, loc=0.5, bounds=[1.5, 2.5]))
    assert prior.at(np.array([[-5], [-0.01], [0.01], [5]]))["x"].tolist() == [1.5, 1.5, 2.5, 2.5]


VARIABLES = {
    "standard": lambda: stats.Normal(),
    "normal": lambda: stats.Normal(mu=1, sigma=2),
    "uniform": lambda: stats.Uniform(a=2, b=5),
    "moved": lambda: 3 * stats.Normal() + 1,
    "truncated": lambda: stats.truncate(stats.Normal(mu=1, sigma=2), 0, np.inf),
    "made": lambda: 2 * stats.make_distribution(stats.gamma)(a=3),
    "binomial": lambda: stats.Binomial(n=9, p=0.3),
    "mixture": lambda: stats.Mixture([stats.Normal(), stats.Uniform(a=2, b=5)], weights=[0.3, 0.7]),
}
has_variables = pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="an older SciPy")


@has_variables
@pytest.mark.parametrize("name", VARIABLES)
def test_random_variables_are_stored_by_name(name, tmp_path):
    variable = VARIABLES[name]()
    expected = variable.mean(), variable.variance()
    assert mean_and_variance(variable) == pytest.approx(expected, rel=1e-6, abs=1e-9)
    experiment = {"name": "look", "normal": "x", "sd": 1}
    study = {
        "model": {"kind": "python", "parameters": {"x": variable}, "experiments": [experiment]}
    }
    mocu.Campaign.start(study, tmp_path / "c.mocu", actors=0).close()
    with mocu.Campaign.open(tmp_path / "c.mocu", actors=0) as campaign:
        assert campaign.study.model.parameters == mocu.load(study).model.parameters


@has_variables
def test_a_transformed_variable_has_its_own_quantiles():
    values = joint(x=stats.exp(stats.Normal())).at(SCORES[:, None])
    assert values["x"] == pytest.approx(np.exp(SCORES))
