import math
import shutil

import numpy as np
import pytest

import mocu
from mocu import examples
from tests.networks import cell_cycle

OIL = examples.FOLDER / "oil.toml"
ENDLESS = {"horizon": None, "policy": "greedy", "price_weight": 0}


def test_a_lab_asks_tells_and_changes_its_mind(cli, tmp_path):
    cli("start", examples.write("cell_cycle", "lab"), "first.mocu")
    shutil.rmtree("lab")
    shutil.move("first.mocu", "c.mocu")
    before = cli.json("next", "c.mocu")
    assert before["plan"]["remaining_mocu"] == cell_cycle.close(0.00255701394)
    cli("tell", "c.mocu", first := before["plan"]["first"], "Activating")
    assert "--again" in cli.refusal("tell", "c.mocu", first, "activating")
    after = cli.json("status", "c.mocu")
    assert (after["steps_left"], after["posterior"][f"{first}: activating"]) == (2, 1)
    assert first not in [each["name"] for each in after["experiments"]]

    said = cli.refusal("tell", "c.mocu", first, "suppressing", "--again")
    assert "impossible under every model" in said
    assert "--from" in said
    (revised := examples.write("cell_cycle")).write_text(
        revised.read_text().replace("[design]", "test_error = 0.1\n[design]")
    )
    cli("start", revised, "new.mocu", "--from", "c.mocu")
    cli("tell", "new.mocu", first, "suppressing")
    assert cli.json("next", "new.mocu")["mocu"] == pytest.approx(before["mocu"])

    assert "never overwritten" in cli.refusal("start", revised, "c.mocu")
    cli("undo", "c.mocu")
    assert cli.json("next", "c.mocu") == before
    assert "nothing to undo" in cli.refusal("undo", "c.mocu")
    assert sorted(path.name for path in tmp_path.glob("*mocu*")) == ["c.mocu", "new.mocu"]


def test_replicates_budgets_and_rule_outs(cli):
    examples.write("harvest").write_text(examples.write("harvest").read_text() + "budget = 85\n")
    cli("start", "harvest.toml", "c.mocu")
    cli("tell", "c.mocu", "tagging", "-0.01")
    assert "--again" in cli.refusal("tell", "c.mocu", "tagging", "-0.010")
    cli("tell", "c.mocu", "tagging", "-0.01", "--again")
    cli("rule-out", "c.mocu", "survey after closure years=2")
    status = cli.json("status", "c.mocu")
    assert (status["budget_left"], len(status["history"])) == (25, 2)
    assert sorted(e["name"][-1] for e in status["experiments"]) == ["1", "4"]
    for outcome in ("nan", "inf", "much", ""):
        assert "finite number" in cli.refusal("tell", "c.mocu", "tagging", outcome)
    cli("undo", "c.mocu", "--entry", 1)
    assert cli.json("status", "c.mocu")["budget_left"] == 55
    assert len(cli.json("next", "c.mocu", "--batch", 2)["batch"]["experiments"]) <= 2


@pytest.mark.parametrize("name", ["cell_cycle", "harvest"])
def test_resuming_equals_never_having_stopped(name, tmp_path):
    study = mocu.load(examples.FOLDER / f"{name}.toml", horizon=3, policy="greedy", price_weight=0)
    study = study.changed({"samples": 1000, "evppi": []}) if name == "harvest" else study

    def measure(experiment):
        return "activating" if name == "cell_cycle" else 0.9 if experiment == "tagging" else 900

    with mocu.Campaign.start(study) as unbroken:
        expected = unbroken.run(measure)
    mocu.Campaign.start(study, tmp_path / "c").close()
    for _ in range(4):
        with mocu.Campaign.open(tmp_path / "c") as campaign:
            status = campaign.run(measure, most=1)
    assert status.operators == pytest.approx(expected.operators, rel=1e-12)
    assert len(status.history) == len(expected.history) > 0
    assert status.plan.reason == expected.plan.reason


def test_refusals_and_repeated_ids_change_nothing():
    with mocu.Campaign.start(OIL) as campaign:
        assert campaign.tell("seismic", "open", id="a")
        assert not campaign.tell("Seismic", "OPEN", id="a")
        for wrong in (
            ("seismic", "opened"),
            ("seismic", math.nan),
            ("sonar", "open"),
            ("seismic", None),
        ):
            with pytest.raises(mocu.InputError):
                campaign.tell(*wrong)
        with pytest.raises(mocu.InputError, match="id 'a' is already"):
            campaign.tell("seismic", "closed", id="a")
        assert campaign.results == [("seismic", "open")]
        campaign.undo()
        assert campaign.tell("seismic", "open", id="a")
        assert campaign.results == [("seismic", "open")]
        campaign.undo()
        assert campaign.tell("seismic", "closed", id="a")


def test_an_import_is_whole_or_nothing_and_never_underflows(cli, tmp_path):
    mocu.Campaign.start(mocu.load(OIL).changed(ENDLESS), "c.mocu").close()
    rows = ["seismic;closed"] * 1200 + ["seismic;open"] * 1600 + ["seismic;diffuse"] * 1200
    (table := tmp_path / "earlier.csv").write_text(
        "\n".join(["Experiment;Outcome", *rows, "seismic;x"])
    )
    assert "earlier.csv: line 4002" in cli.refusal("import", "c.mocu", table)
    table.write_text("\n".join(["Experiment;Outcome", *rows]))
    assert cli.json("import", "c.mocu", table) == {"recorded": 4000}
    assert "earlier import" in cli.refusal("import", "c.mocu", table)
    assert cli.json("status", "c.mocu")["posterior"]["state: wet"] == pytest.approx(1)


def test_a_model_that_all_but_vanished_can_come_back():
    with mocu.Campaign.start(mocu.load(OIL).changed(ENDLESS)) as campaign:
        for outcome in ["closed"] * 600 + ["diffuse"] * 539:
            campaign.tell("seismic", outcome)
        chances = campaign.status().posterior
    odds = np.log(0.5 / 0.2) + 600 * np.log(0.1 / 0.5) + 539 * np.log(6)
    assert np.log(chances["state: dry"] / chances["state: soaking"]) == pytest.approx(odds)


def test_an_impossible_row_of_an_import_is_named(cli, tmp_path):
    cli("start", cell_cycle.STUDY, "c.mocu")
    rows = "Rb -> CycA,activating\nRb -> CycA,suppressing\nE2F -> CycE,activating"
    (tmp_path / "r.csv").write_text(f"experiment,outcome\n{rows}")
    assert "r.csv: line 3: 'Rb -> CycA': suppressing is impossible" in cli.refusal(
        "import", "c.mocu", "r.csv", "--again"
    )
    assert cli.json("status", "c.mocu")["history"] == []


def test_arrays_are_stored_and_functions_are_asked_for_again(tmp_path):
    arrays = {"model": {"kind": "table", "file": {"c": np.eye(2)}, "costs": "c"}}
    functions = {"model": {"kind": "python", "parameters": {"x": [0, 1]}, "estimate": lambda x: x}}
    for name, study in (("a", arrays), ("f", functions)):
        mocu.Campaign.start(study, tmp_path / name).close()
    with (
        mocu.Campaign.open(tmp_path / "a") as a,
        mocu.Campaign.open(tmp_path / "f", functions) as f,
    ):
        assert (a.status().mocu, f.status().mocu) == (0.5, 0.25)
    with pytest.raises(mocu.InputError, match="Python object '<lambda>'"):
        mocu.Campaign.open(tmp_path / "f")
    with pytest.raises(mocu.InputError, match="another study"):
        mocu.Campaign.open(tmp_path / "f", arrays)


def test_imports_are_remembered_through_replays_and_undos(cli, tmp_path):
    study = mocu.load(OIL).changed(ENDLESS)
    tables = {"one.csv": ["open", "closed", "open"], "two.csv": ["diffuse", "closed"]}
    with mocu.Campaign.start(study, "old.mocu") as campaign:
        campaign.tell("seismic", "diffuse")
        for name, outcomes in tables.items():
            rows = [f"seismic,{outcome}" for outcome in outcomes]
            (tmp_path / name).write_text("\n".join(["experiment,outcome", *rows]))
            campaign.import_results(name)
        campaign.undo(3)
    with mocu.Campaign.start(study, replay="old.mocu") as campaign:
        for name in tables:
            with pytest.raises(mocu.InputError, match="earlier import"):
                campaign.import_results(name)
        campaign.undo()
        campaign.undo()
        assert campaign.import_results("two.csv") == 2
        assert len(campaign.results) == 5
