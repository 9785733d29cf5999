"""Every kind of source gives the same table, in a study and in a campaign."""

import gzip

import numpy as np
import pandas as pd
import pyarrow
import pytest

import mocu
from mocu.inputs.tables import DataTable

FRAME = pd.DataFrame({"state": ["a", "b", "c"], "treat": [1.234, 30, 5.5], "wait": [20, 10, 875]})
NUMBERS = FRAME[["treat", "wait"]].to_numpy()
MOCU = NUMBERS.mean(axis=0).min() - NUMBERS.min(axis=1).mean()


def workbook(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Costs in euros"]}).to_excel(book, sheet_name="Notes")
        FRAME.to_excel(book, sheet_name="PSA", index=False, startrow=2, startcol=1)
    return path


def gzipped(folder):
    (path := folder / "t.csv.gz").write_bytes(gzip.compress(FRAME.to_csv().encode()))
    return path


def parquet(folder):
    FRAME.set_axis([7, 3, 4]).to_parquet(path := folder / "t.parquet")
    return path


def chains(folder):
    for row, number in enumerate((1, 2, 10)):
        FRAME[row : row + 1].to_csv(folder / f"chain-{number}.csv", index=False)
    return [folder / f"chain-{number}.csv" for number in (1, 2, 10)]


SOURCES = {
    "frame": lambda _: FRAME,
    "indexed frame": lambda _: FRAME.set_index("state"),
    "nullable frame": lambda _: FRAME.convert_dtypes(),
    "arrow": lambda _: pyarrow.Table.from_pandas(FRAME),
    "columns": lambda _: FRAME.to_dict("list"),
    "rows": lambda _: FRAME.to_dict("records"),
    "records": lambda _: FRAME.to_records(index=False),
    "xlsx": lambda folder: workbook(folder / "t.xlsx"),
    "ods": lambda folder: str(workbook(folder / "t.ods")),
    "sheet": lambda folder: {"file": workbook(folder / "t.xlsx"), "sheet": "psa"},
    "sheet number": lambda folder: {"file": workbook(folder / "t.xlsx"), "sheet": 2},
    "gzip": gzipped,
    "parquet": parquet,
    "chains": chains,
    "pattern": lambda folder: str(chains(folder)[0].with_name("chain-*.csv")),
}


@pytest.mark.parametrize("source", SOURCES)
def test_each_source_gives_the_same_table(source, tmp_path):
    given = SOURCES[source](tmp_path)
    table = DataTable(given, ["treat"])
    assert table.data_columns == ["state", "treat", "wait"]
    assert (len(table), table.text("State")) == (3, ["a", "b", "c"])
    assert np.array_equal(table.numbers(["treat", "wait"]), NUMBERS)
    assert table.numbers(["wait"], rows=[2, 0]).tolist() == [[875], [20]]
    assert list(map(float, table.plain_text("treat"))) == [1.234, 30, 5.5]

    study = {"model": {"kind": "table", "file": given, "costs": ["treat", "wait"]}}
    study["model"]["experiments"] = [{"name": "look", "observes": "state"}]
    mocu.Campaign.start(study, tmp_path / "c.mocu", actors=0).close()
    for file in tmp_path.iterdir():
        if file.suffix != ".mocu":
            file.unlink()
    with mocu.Campaign.open(tmp_path / "c.mocu", actors=0) as campaign:
        assert campaign.advice().mocu == pytest.approx(MOCU)


@pytest.mark.parametrize("given", [3, None, {1, 2}, [1, 2], [], print, b"a,b"])
def test_another_type_is_refused(given):
    with pytest.raises(mocu.InputError, match="a table must be a path, an array, a data frame"):
        DataTable(given)
    with pytest.raises(mocu.InputError, match="file: a table must be"):
        mocu.run({"model": {"kind": "table", "file": given, "costs": "*"}})


def test_what_python_leaves_missing_is_empty():
    table = DataTable([{"a": 1, "b": "x"}, {"a": None, "b": np.nan}, {"a": 2.5, "b": pd.NA}, {}])
    assert (table.text("a"), table.text("b")) == (["1", "", "2.5", ""], ["x", "", "", ""])
    assert np.isnan(table.numbers(["a"], missing=True)[:, 0]).tolist() == [0, 1, 0, 1]
    with pytest.raises(mocu.InputError, match=r"row 1 \(from 0\), column 'a': expected a finite"):
        table.numbers(["a"])
