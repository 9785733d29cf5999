"""Encodings, archives, workbooks and what is not a table at all."""

import gzip
import pickle
import zipfile

import openpyxl
import pandas as pd
import pytest

import mocu
from mocu import InputError
from mocu.inputs.tables import DataTable
from mocu.inputs.text import read_text


@pytest.mark.parametrize(
    ("word", "encoding"),
    [(word, "cp1252") for word in ("é", "Größe", "€5", "µg – “x”")]
    + [(word, e) for word in ("NF-κB", "≥", "温度") for e in ("utf-8", "utf-8-sig", "utf-16")],
)
def test_encodings(tmp_path, word, encoding):
    for text in (f"{word},{word}\n1,2\n", "a,b\n" + "1.5,2\n" * 2000 + f"{word},2\n"):
        (path := tmp_path / "t.csv").write_bytes(text.replace("\n", "\r\n").encode(encoding))
        assert read_text(path, 10**6) == text


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"%PDF-1.7\n", "this is a PDF document, not text"),
        (b"\x89HDF\r\n\x1a\n", "an HDF5 file"),
        (gzip.compress(b"X\n\0\0\0\3"), "an R data file"),
        (pickle.dumps([1]), "a Python pickle"),
        (bytes(range(128)), "a binary file"),
        (gzip.compress(b"a,b\n1,2\n")[:-6], "damaged or cut short"),
        (b"PAR1\x15 and no more", "not a whole Parquet file"),
        (b"PK\x03\x04 and no more", "not a workbook that can be read"),
        (b"\xd0\xcf\x11\xe0 and no more", "not a workbook that can be read"),
        (b"", "the file is empty"),
    ],
)
def test_another_file_is_named_for_what_it_is(table, data, message):
    with pytest.raises(InputError, match=f"t.csv: .*{message}"):
        table(data)


def test_an_archive_is_not_a_workbook(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", "a,b\n1,2\n")
    with pytest.raises(InputError, match="If it is an archive, unpack it"):
        DataTable(path)


def test_the_limit_holds_for_what_is_unpacked(tmp_path):
    (path := tmp_path / "t.gz").write_bytes(gzip.compress(b"1" * 2001))
    assert len(read_text(path, 2001)) == 2001
    with pytest.raises(InputError, match="unpacked, the file is over the limit of 2 kB"):
        read_text(path, 2000)


def test_text_that_is_called_a_workbook(tmp_path):
    (path := tmp_path / "t.xls").write_text("a\tb\n1\t2\n")
    assert DataTable(path).numbers(["b"]).tolist() == [[2]]


def test_the_choice_of_sheet(tmp_path):
    book = openpyxl.Workbook()
    for name, last in (("Base", 10), ("PSA", "oops")):
        sheet = book.create_sheet(name)
        for row in ([name], [], ["treat", "wait"], [1.234, 800], [30, last]):
            sheet.append(row)
    book.save(file := tmp_path / "t.xlsx")
    model = {"kind": "table", "file": file, "costs": ["treat", "wait"]}
    assert mocu.run({"model": model | {"sheet": "base"}}).robust.expected_cost == pytest.approx(
        15.617
    )
    for keys, message in (
        ({}, "any of the sheets 'Base', 'PSA'. Name one"),
        ({"sheet": "PSB"}, "no sheet 'PSB'. Did you mean 'PSA'"),
        ({"sheet": "PSA"}, "t.xlsx, sheet 'PSA': row 5, column 'wait'.*'oops'"),
        ({"file": {"file": file, "shet": "PSA"}}, "shet: unknown key. Did you mean 'sheet'"),
        ({"file": pd.DataFrame({"a": [1]}), "sheet": 1}, "`sheet` goes with a file"),
    ):
        with pytest.raises(InputError, match=message):
            mocu.run({"model": model | keys})
