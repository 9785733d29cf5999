from pathlib import Path

import pandas as pd
import pytest

import mocu

ARMS = [{"name": name, "normal": "level", "sd": 1000} for name in ("old", "new")]
EXPERIMENTS = [
    {"name": "probe", "normal": "level", "sd": 1000, "settings": {"hours": [0.5, 2]}},
    {"name": "trial", "groups": ARMS},
    {"name": "grade", "likelihood": lambda level: (0.5, 0.5), "outcomes": ["1,2", "10%"]},
]
STUDY = {
    "kind": "python",
    "parameters": {"level": [0, 1, 1000]},
    "experiments": [experiment | {"repeatable": True} for experiment in EXPERIMENTS],
}
COLUMNS = {"experiment": ["probe hours=0.5", "grade"], "outcome": [1.25, "10%"], "id": [7, None]}


@pytest.fixture
def campaign():
    with mocu.Campaign.start({"model": STUDY}, actors=0) as campaign:
        yield campaign


@pytest.mark.parametrize(
    "table",
    [
        COLUMNS,
        pd.DataFrame(COLUMNS),
        [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)],
    ],
)
def test_tables_from_python(campaign, table):
    assert campaign.import_results(table) == 2
    assert campaign.results == [("probe hours=0.5", "1.25"), ("grade", "10%")]
    assert not campaign.tell("probe hours=0.5", 1.25, id=7)
    with pytest.raises(mocu.InputError, match="earlier import"):
        campaign.import_results(table)


@pytest.mark.parametrize("table", [3, None, {"experiment": ["grade"]}, object()])
def test_other_things_are_refused(campaign, table):
    with pytest.raises(mocu.InputError):
        campaign.import_results(table)


def test_decimal_commas(campaign, tmp_path):
    rows = "probe hours=0,5;1,25", "probe hours=2;1.200", "grade;1,2", "trial;old=0,5 new=-1,75"
    (path := tmp_path / "lab.csv").write_text("\n".join(["Experiment;Outcome", *rows]))
    campaign.import_results(path)
    assert campaign.results == [
        ("probe hours=0.5", "1.25"),
        ("probe hours=2", "1200.0"),
        ("grade", "1,2"),
        ("trial", "old=0.5, new=-1.75"),
    ]


def test_an_open_decimal_mark_is_asked_for(cli):
    study = STUDY | {"experiments": EXPERIMENTS[:1]}
    mocu.Campaign.start({"model": study}, "c.mocu").close()
    Path("lab.csv").write_text("experiment;outcome\nprobe hours=2;1,200\n")
    assert "decimal" in cli.refusal("import", "c.mocu", "lab.csv")
    cli("import", "c.mocu", "lab.csv", "--decimal", ",")
    assert cli.json("status", "c.mocu")["history"][0]["outcome"] == "1.2"
