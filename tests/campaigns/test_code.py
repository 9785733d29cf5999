"""Campaigns that hold code: they carry all that it needs, and run it only if trusted."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import ModuleType

import pytest

import mocu
from tests.conftest import MOCU

STUDY = """[model]
kind = "python"
file = "model.py"
parameters.a = [1, 2, 3]
operators = [2, 4, 6]
cost = "loss"
experiments = [{ name = "look", normal = "a", sd = 1, repeatable = true }]
"""
LOSS = "def loss(a, operator): return (a * factor() - operator) ** 2\n"
TELLTALE = "import os; os.environ['CODE_RAN'] = 'yes'\nfactor = lambda: 2\n"
MOCU_AT_2 = 8 / 3
"""The variance of 2a, which the operators can match exactly."""


def write(folder, source, more="", **files):
    Path(folder).mkdir(exist_ok=True)
    for name, text in {"model.py": source + LOSS, "study.toml": STUDY + more, **files}.items():
        Path(folder, name).write_text(text)
    return Path(folder, "study.toml")


@pytest.fixture
def mail(monkeypatch, tmp_path):
    """From here on, the user is another."""

    def send():
        monkeypatch.setenv("MOCU_STATE_DIR", str(tmp_path / "recipient"))
        monkeypatch.setattr("mocu.campaigns.trust._for_now", set())
        monkeypatch.setenv("CODE_RAN", "no")

    monkeypatch.setenv("CODE_RAN", "no")
    monkeypatch.setenv("MOCU_STATE_DIR", str(tmp_path / "sender"))
    return send


def test_a_mailed_campaign_shows_its_history_and_runs_nothing_until_trusted(cli, mail):
    cli("start", write("lab", TELLTALE), "c.mocu")
    for outcome in (2.5, 1):
        cli("tell", "c.mocu", "look", outcome)
    mail()
    status = cli.json("status", "c.mocu")
    assert [entry["outcome"] for entry in status["history"]] == ["2.5", "1.0"]
    assert "--trust" in status["no_advice"]
    assert "2.5" in cli("status", "c.mocu").stdout
    for command in (["next"], ["tell", "look", 1], ["begin", "look"], ["rule-out", "look"]):
        assert "Python code (model.py)" in cli.refusal(command[0], "c.mocu", *command[1:])
    cli("undo", "c.mocu")
    cli("unpack", "c.mocu", "read")
    assert Path("read/model.py").read_text() == TELLTALE + LOSS
    with mocu.Campaign.open("c.mocu") as campaign:
        assert campaign.results == [("look", "2.5")]
        with pytest.raises(mocu.InputError, match="trust=True"):
            campaign.status().mocu  # noqa: B018
    assert os.environ["CODE_RAN"] == "no"

    cli("next", "c.mocu", "--trust")
    shutil.move("c.mocu", "moved.mocu")
    cli("tell", "moved.mocu", "look", 3)
    assert cli.json("status", "moved.mocu")["no_advice"] is None


def test_trust_does_not_pass_to_other_code(cli, mail):
    cli("start", write("lab", TELLTALE), "first.mocu")
    cli("start", write("other", TELLTALE + "# changed\n"), "second.mocu")
    mail()
    cli("next", "first.mocu", "--trust")
    assert "--trust" in cli.refusal("next", "second.mocu")
    with mocu.Campaign.open("second.mocu", "lab/study.toml") as campaign:
        assert "--trust" in campaign.status().no_advice


def test_code_that_only_measures_needs_trust_too(cli, mail):
    Path("t.csv").write_text("x,yes,no\n0,0,1\n1,1,0\n")
    Path("m.py").write_text(TELLTALE + "def signal(x): return x\n")
    experiments = [{"name": "look", "normal": "signal", "sd": 1}]
    model = {"kind": "table", "file": "t.csv", "costs": ["yes", "no"], "code": "m.py"}
    mocu.Campaign.start({"model": model | {"experiments": experiments}}, "c.mocu").close()
    mail()
    assert "m.py" in cli.refusal("next", "c.mocu")
    assert os.environ["CODE_RAN"] == "no"


def test_a_prior_runs_only_a_trusted_campaign(cli, mail):
    cli("start", write("lab", TELLTALE), "first.mocu")
    Path("later.toml").write_text(
        '[model]\nkind = "python"\nparameters.a = { posterior = "first.mocu" }\n'
    )
    cli("start", "later.toml", "later.mocu")
    mail()
    assert "first.mocu --trust" in cli.refusal("run", "later.toml")
    assert "first.mocu --trust" in cli.refusal("start", "later.toml", "new.mocu")
    assert "later.mocu --trust" in cli.refusal("next", "later.mocu")
    assert os.environ["CODE_RAN"] == "no"
    assert cli.json("next", "later.mocu", "--trust")["mocu"] == pytest.approx(2 / 3, rel=0.05)


def test_without_a_writable_home_trust_lasts_for_one_command(cli, mail, monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("MOCU_STATE_DIR", "file/state")
    assert "MOCU_STATE_DIR" in cli("start", write("lab", TELLTALE), "c.mocu").stderr
    monkeypatch.setattr("mocu.campaigns.trust._for_now", set())
    cli.refusal("next", "c.mocu")
    assert cli.json("next", "c.mocu", "--trust")["mocu"] == pytest.approx(MOCU_AT_2)


@pytest.mark.parametrize(
    ("source", "started_in"),
    [
        ("K = float(open('k.txt').read())\nfactor = lambda: K\n", "lab"),
        ("factor = lambda: float(open('k.txt').read())\n", "lab"),
        ("factor = lambda: float(open('lab/k.txt').read())\n", "."),
        ("factor = lambda: float(open(__file__.replace('model.py', 'k.txt')).read())\n", "."),
    ],
)
def test_included_files_are_read_from_the_campaign(cli, source, started_in, tmp_path, monkeypatch):
    study = write("lab", source, 'include = ["k.txt"]', **{"k.txt": "2"}).absolute()
    monkeypatch.chdir(started_in)
    cli("start", study, tmp_path / "c.mocu")
    monkeypatch.chdir(tmp_path)
    for other in ("k.txt", "lab/k.txt"):
        Path(other).write_text("5")
    assert cli.json("status", "c.mocu")["mocu"] == pytest.approx(MOCU_AT_2)
    assert Path.cwd() == tmp_path


def test_a_file_that_was_not_included_is_missed_at_the_start(cli):
    write(".", "K = float(open('k.txt').read())\nfactor = lambda: K\n", **{"k.txt": "2"})
    said = cli.refusal("start", "study.toml", "c.mocu")
    assert "k.txt" in said
    assert "`include`" in said
    assert not Path("c.mocu").exists()


def test_modules_beside_the_source_are_carried_and_used_whatever_was_imported(cli, monkeypatch):
    study = write("lab", "from settings import factor\n", **{"settings.py": "factor = lambda: 2"})
    monkeypatch.setitem(sys.modules, "settings", other := ModuleType("settings"))
    other.factor = lambda: 5
    cli("start", study, "c.mocu")
    shutil.rmtree("lab")
    assert cli.json("status", "c.mocu")["mocu"] == pytest.approx(MOCU_AT_2)
    assert sys.modules["settings"] is other


def test_functions_that_numba_caches_run_twice_and_see_changed_data(cli):
    source = (
        "from numba import njit\nK = float(open('k.txt').read())\n"
        "@njit(cache=True)\ndef factor(): return K\n"
    )
    write(".", source, **{"k.txt": "0"})
    subprocess.run([MOCU, "run", "study.toml", "--actors", "0"], check=True, capture_output=True)
    Path("k.txt").write_text("2")
    assert cli.json("run", "study.toml", "--actors", 0)["mocu"] == pytest.approx(MOCU_AT_2)


def test_data_that_is_now_refused_leaves_the_history_and_a_way_on(cli):
    with closing(sqlite3.connect("old.mocu")) as db, db:
        db.executescript((Path(__file__).parent / "format_1" / "table.sql").read_text())
        db.execute("UPDATE files SET bytes = CAST(replace(bytes, '-70', '-7O') AS BLOB)")
    status = cli.json("status", "old.mocu")
    assert len(status["history"]) == 3
    assert "cannot be used: wells.csv: line 2" in status["no_advice"]
    assert "mocu unpack old.mocu" in cli.refusal("next", "old.mocu")
    cli("unpack", "old.mocu", "lab")
    Path("lab/wells.csv").write_text(Path("lab/wells.csv").read_text().replace("7O", "70"))
    cli("start", "lab/study.toml", "new.mocu", "--from", "old.mocu")
    after = cli.json("status", "new.mocu")
    assert (after["history"], after["mocu"]) == (status["history"], pytest.approx(7.438156557))
