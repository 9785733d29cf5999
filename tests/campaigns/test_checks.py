"""Results are checked against the models."""

from pathlib import Path

import pytest

import mocu

STUDY = """[model]
kind = "python"
parameters.p = [0.4, 0.45, 0.5]
experiments = [{ name = "count", binomial = "p", sizes = 500, repeatable = true }]
"""


@pytest.fixture
def started(cli):
    Path("study.toml").write_text(STUDY)
    cli("start", "study.toml", "c.mocu")


def test_a_slip_is_held_back_until_confirmed(cli, started):
    for count in (231, 205):
        cli("tell", "c.mocu", "count", count)
    for count in (24, 480):
        assert "--confirm" in cli.refusal("tell", "c.mocu", "count", count)
    status = cli.json("status", "c.mocu")
    assert (len(status["history"]), status["misfit"]) == (2, None)
    assert "Predicted against observed" in cli("status", "c.mocu").stdout

    cli("tell", "c.mocu", "count", 24, "--confirm")
    assert "fits the results badly" in cli("status", "c.mocu").stdout.splitlines()[0]
    cli("start", "study.toml", "new.mocu", "--from", "c.mocu")
    status = cli.json("status", "new.mocu")
    assert len(status["history"]) == 3
    assert "badly" in status["misfit"]


def test_an_import_names_the_row_that_is_held_back(cli, started):
    Path("r.csv").write_text("experiment,outcome\ncount,231\ncount,24\ncount,205")
    assert "r.csv: line 3: no model" in cli.refusal("import", "c.mocu", "r.csv")
    assert cli.json("status", "c.mocu")["history"] == []
    assert cli.json("import", "c.mocu", "r.csv", "--confirm") == {"recorded": 3}


def test_a_loop_stops_at_a_surprise_unless_told_not_to(started):
    with mocu.Campaign.open("c.mocu") as campaign:
        with pytest.raises(mocu.InputError, match="confirm=True"):
            campaign.run(lambda _: 24, most=1)
        assert len(campaign.run(lambda _: 24, most=1, confirm=True).history) == 1
