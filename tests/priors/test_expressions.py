import numpy as np
import pytest

import mocu
from mocu.inputs.expressions import Expression

VALUES = {
    "x": np.array([0.2, 0.7]),
    "y": np.array([1.5, 0.4]),
    "a b": 2.0,
    "g": np.array(["u", "v"]),
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2 + `a b`", [1.96, 1.51]),
        ("0.1 + 0.2 <= 0.3", 1),
        ("0 < x < 0.5 & y > 1", [1, 0]),
        ("where(g == 'v', x, y)", [1.5, 0.7]),
        ("not x > 0.5 or y > 9", [1, 0]),
        ("cos(pi)", -1),
    ],
)
def test_values(text, expected):
    assert Expression(text, VALUES)(VALUES) == pytest.approx(expected)


ONE = "exp log log2 log10 log1p sqrt sin cos tan tanh abs expit logit Phi"


@pytest.mark.parametrize(
    "text",
    [*(f"{name}(x * y)" for name in ONE.split()), "x^y / (x - y)", "min(x, y) * max(x, y^2)"],
)
def test_slopes_match_differences(text):
    expression = Expression(text, VALUES)
    for name, slope in expression.with_slopes(VALUES, "xy")[1].items():
        up, down = (expression(VALUES | {name: VALUES[name] + step}) for step in (1e-6, -1e-6))
        assert slope == pytest.approx((up - down) / 2e-6, rel=1e-6, abs=1e-9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x.real", "not allowed"),
        ("print(x)", "no function 'print'"),
        ("x +", "not an expression"),
        ("exp(x, y)", "takes 1"),
        ("-" * 300 + "x", "nested"),
        ("g + 1", "text as a number"),
    ],
)
def test_anything_else_is_refused(text, message):
    with pytest.raises(mocu.InputError, match=message):
        Expression(text, VALUES)(VALUES)
