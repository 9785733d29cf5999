"""Campaigns keep their advice when defaults change.

The dumps in format_1/ are of files that version 0.1.0 wrote, each from the study beside it: a told
result, an undone one, an import and a rule-out. The JSON is the advice that it then gave.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import mocu
from mocu.campaigns import defaults
from mocu.campaigns.first_defaults import first_defaults
from mocu.models.boolean_network import BooleanNetwork, effort
from mocu.models.table import TableModel
from mocu.planning.design import Design

FOLDER = Path(__file__).with_name("format_1")
NAMES = sorted(path.stem for path in FOLDER.glob("*.json"))


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MOCU_STATE_DIR", str(tmp_path / "state"))


def old(name):
    with closing(sqlite3.connect(path := Path(f"{name}.mocu"))) as db:
        db.executescript((FOLDER / f"{name}.sql").read_text())
    return path


def study_of(name):
    """The user's own study and files, from which the old campaign was started."""
    study = mocu.Campaign.unpack(f"{name}.mocu", name)
    study.write_text((FOLDER / f"{name}.toml").read_text())
    return study


def stored(path, query):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(query).fetchone()[0]


def status(path):
    with mocu.Campaign.open(path, trust=True, actors=0) as campaign:
        return campaign.status()


@pytest.fixture
def change_default(monkeypatch):
    changed = []

    def change(table, key, value):
        monkeypatch.setattr(table.model_fields[key], "default", value)
        changed.append(table)
        for each in (table, mocu.Study):
            each.model_rebuild(force=True)

    yield change
    monkeypatch.undo()
    for table in (*changed, mocu.Study):
        table.model_rebuild(force=True)


@pytest.mark.parametrize("name", NAMES)
def test_format_1_gives_the_advice_that_it_gave_and_is_not_written_to(name):
    (path := old(name)).chmod(0o444)
    before, then = path.read_bytes(), json.loads((FOLDER / f"{name}.json").read_text())
    now = status(path)
    assert [[entry.experiment, entry.outcome] for entry in now.history] == then["results"]
    assert [entry.number for entry in now.history] == [1, 4, 5]
    for key in ("ruled_out", "steps_left", "spent", "models"):
        assert getattr(now, key) == then[key]
    assert now.robust.operator == then["operator"]
    assert {each.name for each in now.experiments} == then["gains"].keys()
    if then["mocu_error"] is None:
        assert (now.mocu, now.plan.first) == (pytest.approx(then["mocu"]), then["first"])
        assert now.operators == pytest.approx(then["operators"])
        assert {each.name: each.gain for each in now.experiments} == pytest.approx(then["gains"])
    else:
        assert now.mocu == pytest.approx(then["mocu"], abs=4 * then["mocu_error"])
    assert "corrected" not in str(now)
    assert path.read_bytes() == before


def test_a_classifier_of_format_1_says_that_its_default_prior_was_corrected():
    now = status(path := old("classifier-default-prior"))
    assert len(now.history) == 3
    assert "now uses the corrected one" in str(now)
    mocu.Campaign.start(study_of("classifier-default-prior"), "new.mocu", replay=path).close()
    assert "corrected" not in str(status("new.mocu"))


@pytest.mark.parametrize("name", NAMES)
def test_format_1_accepts_its_own_study_and_no_other(name, monkeypatch):
    path, study = old(name).absolute(), study_of(name).absolute()
    monkeypatch.chdir(study.parent)
    with mocu.Campaign.open(path, study) as campaign:
        assert campaign.study.title == "study"  # even with code: the user has the same files
    with pytest.raises(mocu.InputError, match="another study"):
        mocu.Campaign.open(path, mocu.load(study, seed=1))


def test_the_first_writing_converts_format_1_under_another_reader():
    path = old("table")
    with mocu.Campaign.open(path) as reader, mocu.Campaign.open(path) as writer:
        before = reader.status().mocu
        assert not writer.tell("seismic", "open", id="first")
        assert stored(path, "PRAGMA user_version") == 1
        writer.tell("seismic", "closed")
        assert stored(path, "PRAGMA user_version") == 2
        assert reader.undo().outcome == "closed"
        with pytest.raises(mocu.InputError, match="earlier import"):
            Path("again.csv").write_text("experiment,outcome\nseismic,open\nseismic,open")
            reader.import_results("again.csv")
    assert status(path).mocu == before


def test_a_converted_campaign_stays_trusted():
    with mocu.Campaign.open(path := old("python"), trust=True) as campaign:
        campaign.undo()
    with mocu.Campaign.open(path) as campaign:
        assert campaign.study.model.cost == "loss"


def test_changed_defaults_do_not_reach_old_campaigns(change_default):
    paths = [old("boolean-network"), Path("new.mocu")]
    study = study_of("boolean-network")
    mocu.Campaign.start(study, paths[1], replay=paths[0]).close()
    earlier, unstored = list(map(status, paths)), mocu.run(study).mocu
    marker = type(mocu.load(study).model.experiments[0])
    change_default(marker, "repeatable", False)
    change_default(BooleanNetwork, "perturbation", 0.2)
    change_default(Design, "tolerance", 1.0)
    assert mocu.run(study).mocu != pytest.approx(unstored)
    assert not mocu.load(study).model.experiments[0].repeatable
    for before, after in zip(earlier, map(status, paths), strict=True):
        assert (after.mocu, after.plan.first) == (before.mocu, before.plan.first)
        assert after.experiments == before.experiments
    assert mocu.run(mocu.Campaign.unpack(paths[1], "again")).mocu == unstored


def test_a_campaign_stores_the_defaults_of_its_own_day(change_default, monkeypatch):
    old("table")
    study = study_of("table")
    usual = mocu.run(study).mocu
    change_default(TableModel, "population", 10.0)
    mocu.Campaign.start(study, "new.mocu").close()
    change_default(TableModel, "population", 1.0)
    assert status("new.mocu").mocu == pytest.approx(10 * usual)
    assert (
        json.loads(stored("new.mocu", "SELECT implied FROM study"))["version"] == mocu.__version__
    )


def test_what_code_works_out_is_kept_too(monkeypatch):
    for name in ("python", "boolean-network"):
        old(name)
        monkeypatch.chdir(study_of(name).parent)
        mocu.Campaign.start("study.toml", f"../new {name}.mocu").close()
        monkeypatch.chdir("..")
    monkeypatch.setattr("mocu.sampling.problem.SAMPLES", 3000)
    monkeypatch.setattr(effort, "LIMIT_SECONDS", 0.0)
    monkeypatch.setattr(effort, "simulated_seconds", lambda *_: 1e-12)
    assert mocu.load("boolean-network/study.toml").problem().simulated
    assert status("python.mocu").models == status("new python.mocu").models == 20_000
    assert status("new boolean-network.mocu").details["method"] == "exact"


@pytest.mark.parametrize(("name", "sampled"), [("table", False), ("draws", True)])
def test_format_1_judges_rows_as_it_did(name, sampled):
    old(name)
    study = mocu.load(study_of(name))
    judged_otherwise = study.changed({"sampled": not sampled}).problem()
    assert defaults.worked_out_at_first(study.model, judged_otherwise) == {"sampled": sampled}


@pytest.mark.parametrize("name", NAMES)
def test_every_key_has_a_meaning_in_campaigns_from_before_it(name):
    """If this fails, add the new key to `LATER_KEYS` in campaigns/first_defaults.py."""
    old(name)
    for place, keys in defaults.defaults_of(mocu.load(study_of(name))).items():
        assert keys.keys() - first_defaults(place).keys() - {"kind"} == set(), place
