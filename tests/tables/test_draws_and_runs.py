"""Priors from samplers' output, and the runs of a regression design."""

import pandas as pd
import pytest

import mocu
from mocu import InputError
from mocu.inputs.tables import DataTable


def chain(path, draws, warm_up=()):
    """As CmdStan writes it."""
    lines = ["# model = m", "lp__,mu,tau", *(f"-9,{x},{x}" for x in warm_up)]
    lines += ["# Adaptation terminated", "# Diagonal elements of inverse mass matrix:"]
    lines += ["# 2500, 2500, 2500", *(f"-3,{x},{x}" for x in draws), "# ", "#  Elapsed Time: 1 s"]
    path.write_text("\n".join(lines) + "\n")
    return path


def cost(mu, tau, operator):
    return mu + 100 * (mu - tau) ** 2 + operator


def study(mu, tau):
    """The cost is the mean of mu, as long as tau is drawn with it."""
    parameters = {"mu": {"posterior": mu}, "tau": {"posterior": tau}}

    return {"model": {"kind": "python", "parameters": parameters, "operators": [0], "cost": cost}}


def test_chains_are_joined_in_order_without_warm_up_or_comments(tmp_path):
    files = [chain(tmp_path / f"out-{k}.csv", [k, k + 0.5], [999]) for k in (1, 2, 10)]
    pattern = str(tmp_path / "out-*.csv")
    assert DataTable(pattern).numbers(["mu"])[:, 0].tolist() == [1, 1.5, 2, 2.5, 10, 10.5]
    assert DataTable(files[::-1]).place(2, "mu").endswith("out-2.csv: line 7, column 'mu'")
    assert mocu.run(study(pattern, files)).robust.expected_cost == pytest.approx(27.5 / 6)
    (joined := tmp_path / "all.csv").write_text("".join(file.read_text() for file in files))
    assert mocu.run(study(joined, joined)).robust.expected_cost == pytest.approx(27.5 / 6)


def test_chains_must_agree(tmp_path):
    first = chain(tmp_path / "a.csv", [1])
    (other := tmp_path / "b.csv").write_text("lp__,mu\n1,2\n")
    for given, message in (
        ([first, other], "b.csv: line 1: the columns must be those of .*only one has 'tau'"),
        ([first, first], "listed twice"),
        (str(tmp_path / "c*.csv"), "no file matches"),
    ):
        with pytest.raises(InputError, match=message):
            DataTable(given)


def test_draws_from_one_frame_keep_their_dependence(tmp_path):
    frame = pd.DataFrame({"mu": [1, 5.0], "tau": [1, 5.0], "weight": [3, 1]})
    assert mocu.run(study(frame, frame)).robust.expected_cost == pytest.approx(2)
    mocu.Campaign.start(study(frame, frame), tmp_path / "c.mocu", actors=0).close()
    with mocu.Campaign.open(tmp_path / "c.mocu", study(frame, frame), actors=0) as campaign:
        assert campaign.advice().robust.expected_cost == pytest.approx(2)


def design(**keys):
    return mocu.run({"model": {"kind": "regression-design", "formula": "dose"} | keys})


def test_grouped_doses_are_numbers(tmp_path):
    (path := tmp_path / "doses.csv").write_text("dose,note\n1 000,a\n2 000,b\n3 000,c\n")
    assert sorted(x["point"]["dose"] for x in design(candidates=path).design) == [1000, 3000]


def test_a_percentage_is_not_put_on_another_scale(tmp_path):
    (path := tmp_path / "runs.csv").write_text("dose\n5%\n10%\n")
    with pytest.raises(InputError, match="line 2, column 'dose': '5%' would be read as a fraction"):
        design(factors={"dose": {"low": 0, "high": 20}}, compare=path)
