"""Studies that several tests share."""

import mocu


def normal(mean, sd):
    return {"distribution": "normal", "mean": mean, "sd": sd}


def beta(a, b):
    return {"distribution": "beta", "a": a, "b": b}


COUNT = {"parameters": {"theta": beta(6, 10)}, "binomial": "theta"}
RATE = COUNT | {"hypothesis": "theta < 0.5"}
EFFECT = {"parameters": {"delta": normal(0.3, 0.2)}, "normal": "delta", "sd": 2}
SIGNIFICANT = {"utility": "assurance", "success": "observed > 1.959964 * se"}
ADOPT = {"utility": "decision", "operators": {"adopt": "1e5 * delta", "keep": 0}}


def study(*parts, design=None, **keys):
    model = {"kind": "sample-size"}
    for part in (*parts, keys):
        model |= part
    return {"model": model, "design": design or {}}


def run(*parts, **keys):
    return mocu.run(study(*parts, **keys), actors=0)


def assert_close(advice, expected, slack=0.0):
    """Each simulated value is within four of its standard errors of `expected(size)`."""
    assert advice.method == "simulation"
    for point in (point for point in advice.curve if point.size):
        truth = expected(point.size)
        assert abs(point.value - truth) <= 4 * point.standard_error + slack * abs(truth), point
