"""Experiments that have begun, and campaigns that can give no advice."""

from pathlib import Path

import numpy as np
import pytest

import mocu
from mocu.errors import NoAdvice

# Two switches, of which a wrong guess of the first costs 4 and of the second 2.
STATES = [(0, 0), (0, 1), (1, 0), (1, 1)]
TABLE = {"first": [0, 0, 1, 1], "second": [0, 1, 0, 1]} | {
    f"guess {a}{b}": [4 * (a != x) + 2 * (b != y) for x, y in STATES] for a, b in STATES
}
TESTS = {"see first": "first", "see first again": "first", "see second": "second"}
SWITCHES = {
    "model": {
        "kind": "table",
        "file": TABLE,
        "costs": "guess*",
        "experiments": [{"name": k, "observes": x, "price": 1} for k, x in TESTS.items()],
    },
    "design": {"budget": 2, "horizon": 3},
}
TRIAL = {"name": "trial", "binomial": "p", "sizes": [10, 40], "price_per_sample": 1}
PROBE = {"name": "probe", "normal": "p * t", "sd": 1, "settings": {"t": [1, 2]}, "repeatable": True}
RATE = {
    "model": {
        "kind": "python",
        "parameters": {"p": [0.2, 0.5, 0.8]},
        "experiments": [TRIAL, PROBE],
    },
    "design": {"budget": 100},
}


def test_advice_is_for_what_adds_most_to_what_is_under_way(cli):
    mocu.Campaign.start(SWITCHES, "c.mocu").close()
    before = cli.json("next", "c.mocu")
    cli("begin", "c.mocu", before["plan"]["first"])
    status = cli.json("status", "c.mocu")
    assert status["plan"]["first"] == cli.json("next", "c.mocu")["plan"]["first"] == "see second"
    gains = {each["name"]: each["gain"] for each in status["experiments"]}
    assert gains == pytest.approx({"see second": 1, "see first again": 0})
    assert (status["under_way"], status["history"]) == (["see first"], [])
    assert [status[key] for key in ("committed", "budget_left", "steps_left")] == [1, 1, 2]
    assert "already under way" in cli.refusal("begin", "c.mocu", "see first")
    cli("undo", "c.mocu")
    assert cli.json("next", "c.mocu") == before


def test_what_is_under_way_uses_up_the_budget():
    with mocu.Campaign.start(SWITCHES) as campaign:
        campaign.begin("see first")
        assert campaign.ask_batch(2).experiments == ("see second",)
        campaign.begin(campaign.ask())
        assert campaign.ask() is None
        assert "budget" in campaign.why_stop()
        campaign.tell("see first", 1)
        with pytest.raises(mocu.InputError, match="already has a result"):
            campaign.begin("see first")
        status = campaign.status()
    assert (status.under_way, status.spent, status.committed) == (["see second"], 1, 1)


def test_a_result_ends_its_experiment_at_any_size_and_an_undo_brings_that_back(tmp_path):
    with mocu.Campaign.start(RATE, tmp_path / "c") as campaign:
        for name in ("trial n=10", "trial n=40", "probe t=1", "probe t=1"):
            campaign.begin(name)
        campaign.tell("trial n=33", 20)
        campaign.tell("probe t=2", 0.5)
        campaign.tell("probe t=1.0", 0.5)
        status = campaign.status()
        assert (status.under_way, status.budget_left) == (["trial n=10", "probe t=1"], 57)
        campaign.tell("trial n=3", 1)
    with mocu.Campaign.start(RATE, replay=tmp_path / "c") as campaign:
        assert campaign.status().under_way == ["probe t=1"]
        campaign.undo(5)
        assert campaign.status().under_way == ["trial n=40", "probe t=1"]
    with pytest.raises(mocu.InputError, match="entry 4"):
        mocu.Campaign.start(
            mocu.load(RATE).changed({"experiments": [TRIAL]}), replay=tmp_path / "c"
        )


def test_draws_are_a_prior_for_the_next_study(cli):
    with mocu.Campaign.start(RATE, "c.mocu") as campaign:
        campaign.tell("trial n=10", 7)
        expected = campaign.status().mocu
    assert cli.json("draws", "c.mocu", "-o", "p.csv")["draws"] == 3
    p, weight = np.loadtxt("p.csv", delimiter=",", skiprows=1).T
    likelihood = p**7 * (1 - p) ** 3
    assert weight == pytest.approx(likelihood / likelihood.sum())
    later = mocu.run({"model": {"kind": "python", "parameters": {"p": {"posterior": "p.csv"}}}})
    assert later.mocu == pytest.approx(expected, rel=0.05)
    assert ".csv" in cli.refusal("draws", "c.mocu", "-o", "c.mocu")


def test_a_collapsed_table_still_shows_its_history_and_gives_its_draws(cli):
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    assay = {"name": "assay", "normal": "x", "sd": 0.002, "repeatable": True}
    table = {"x": x, "old": 0 * x, "new": np.sin(200 * x) + noise}
    model = {"kind": "table", "file": table, "costs": ["old", "new"], "experiments": [assay]}
    with mocu.Campaign.start({"model": model}, "c.mocu") as campaign:
        campaign.tell("assay", x.max() + 0.01, confirm=True)
        for call in (campaign.ask, campaign.advice, lambda: campaign.status().mocu):
            with pytest.raises(NoAdvice):
                call()
    status = cli.json("status", "c.mocu")
    assert len(status["history"]) == 1
    assert status["no_advice"] in cli("next", "c.mocu", status=1).stderr
    assert "no advice" in cli("report", "c.mocu").stdout
    assert "assay" in Path("c.html").read_text()
    cli("draws", "c.mocu", "-o", "x.csv")
