"""Rows and columns that are not data."""

from io import StringIO

import numpy as np
import pytest

import mocu
from mocu import InputError

DATA = "state,treat,wait\nA,10,20\nB,30,10\nC,20,45\n"
NUMBERS = [[10, 20], [30, 10], [20, 45]]


@pytest.mark.parametrize(
    "text",
    [
        DATA + "Total,60,75\n",
        DATA + "Mean,20,25\nSD,10,18\n",
        DATA + "\n,60,75\n",
        DATA + ",20,25.0\n",
        DATA + "Standard deviation,10,18.03\n",
        DATA.replace("B,", "// D,1,2\n  # E,3,4\nB,"),
        DATA + "Min,10,10\nMax,30,45\n",
        DATA + "Mean cost,20,25\n2.5%,10.5,10.5\nN,3,3\n",
        DATA + "Summe,60,75\n\nSource: our own survey\n",
        DATA.replace("A,", "Total,60,75\nA,"),
        "# made by hand\n" + DATA.replace("B,", "# 7,8,9\n#another\n  # it's \"so\nB,") + "# end",
        DATA.replace("A,10,20", "A,10,20  # low, we think"),
        DATA.replace("B,", "state,treat,wait\nB,"),
        "Exported,today\n" + DATA,
        DATA.replace("\nA", "\n#1").replace("\nB", "\n#2").replace("\nC", "\n#3"),
        DATA.replace("\nB,", '\n"B\n# of two lines",'),
        "state,treat,wait,\nA,10,20,\nB,30,10,check this\nC,20,45,\n",
        "# " + DATA,
        "| state | treat | wait |\n|---|---:|---:|\n| A | 10 | 20 |\n|B|30|10|\n|C|20|45|\n",
        "state   treat  wait\nA          10    20\nB          30    10\nC          20    45\n",
        # Words for summaries may be names.
        DATA.replace("C,", "MAX,"),
        DATA.replace("C,", "SD,"),
        DATA.replace("B,", "average,"),
        DATA.replace("B,", "total,"),
        DATA.replace("C,", "\nC,"),
    ],
)
def test_only_the_data_are_read(table, text):
    read = table(text, ["treat", "wait"])
    assert read.numbers(["treat", "wait"]).tolist() == NUMBERS
    assert len(read) == len(read.text("state")) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DATA + "Total,61,99\n", "line 5: 'Total' is a summary row"),
        (DATA + "\n,1,2\n", "line 6: this row stands apart and has no name"),
        (DATA + "Subtotal,60,75\nD,1,2\n", "line 5: 'Subtotal' is a summary row"),
        (DATA + "Total A-C,60,75\nD,1,2\n", "line 5: 'Total A-C' is a summary row"),
        ("state,treat,wait\nlow,1,2\nhigh,3,6\naverage,2,4\n", "line 4: 'average'.*rename"),
        ("treat,wait\n10,20\n30,10\n\n40,30\n", "line 5: this row holds the totals"),
        (DATA.replace("B,", "#B,"), "line 3: '#B' may start a comment or a row"),
        ("treat,wait\n3,5,2\n1,5,3\n7,5,3\n", "line 2: 3 cells under a header of 2"),
    ],
)
def test_a_row_in_doubt_is_named(table, text, message):
    with pytest.raises(InputError, match=message):
        table(text, ["treat"]).numbers(["treat"])


def test_a_summary_under_a_long_table_is_noted(table):
    text = "draw,cost\n" + "".join(f"{k},{k % 2}\n" for k in range(3000))
    for last in ("Mean,0.5\n", ",1500\n"):
        read = table(text + last)
        assert read.numbers(["cost"]).shape == (3000, 1)
        assert read.notes[0].endswith("left out as a summary: line 3002.")


def test_a_wanted_row_is_no_summary(table):
    assert len(table(DATA + "total,60,75\n", hints=["total"])) == 4


def test_a_design_keeps_its_centre_point(table):
    assert len(table("a,b\n-1,-1\n1,-1\n-1,1\n1,1\n0,0\n")) == 5


@pytest.mark.parametrize(
    "text",
    [
        "X,keep,adopt\n1,0,-3\n2,0,2\n3,0,-1\n4,0,4\n",
        "Unnamed: 0,keep,adopt\n7,0,-3\n2,0,2\n5,0,-1\n0,0,4\n",
        '"","X","keep","adopt"\n"1",1,0,-3\n"2",2,0,2\n"3",3,0,-1\n"4",4,0,4\n',
        "keep,adopt,sim\n0,-3,1\n0,2,2\n0,-1,3\n0,4,4\n",
        "keep,adopt,.chain,.draw\n0,-3,1,1\n0,2,1,2\n0,-1,2,3\n0,4,2,4\n",
        "state,keep,adopt,remark\na,0,-3,\nb,0,2,checked\nc,0,-1,\nd,0,4,\n",
        '"keep"\t"adopt"\n"1"\t0\t-3\n"2"\t0\t2\n"3"\t0\t-1\n"4"\t0\t4\n',
        '"keep" "adopt"\n"1" 0 -3\n"2" 0 2\n"3" 0 -1\n"4" 0 4\n',
        '"keep" "adopt"\n"1" 0,0 -3,0\n"2" 0,0 2,0\n"3" 0,0 -1,0\n"4" 0,0 4,0\n',
        "keep,adopt\na,0,-3\nb,0,2\nc,0,-1\nd,0,4\n",
        "# keep adopt\n0.0e+00 -3.0e+00\n0.0e+00 2.0e+00\n0.0e+00 -1.0e+00\n0.0e+00 4.0e+00\n",
    ],
)
def test_row_numbers_and_names_are_no_operators(tmp_path, text):
    (file := tmp_path / "t.txt").write_text(text)
    found = mocu.run({"model": {"kind": "table", "file": file, "utilities": "*"}})
    assert (found.robust.operator, found.mocu) == ("adopt", pytest.approx(1))


def test_columns_that_only_look_like_row_numbers(table):
    assert table("X,Y\n1,5\n2,3\n").matching(["*"]) == ["X", "Y"]
    assert table("X,wait\n10,5\n30,3\n").matching(["*"]) == ["X", "wait"]
    assert table("X,b\n1,5\n2,3\n").numbers(["X"]).tolist() == [[1], [2]]
    with pytest.raises(InputError, match="'day' counts the rows"):
        table("day,b\n" + "".join(f"{k},5\n" for k in range(10))).matching(["*"])


def test_a_pattern_takes_a_column_that_is_measured():
    yields = {"yield_a": [1, 2, 1, 3], "yield_b": [9, 7, 8, 0], "yield_c": [2, 1, 3, 1]}
    trial = {"name": "trial", "normal": "yield_b", "sd": 1, "sizes": 1}
    model = {"kind": "table", "file": yields, "utilities": "yield_*", "experiments": [trial]}
    assert mocu.run({"model": model, "design": {"horizon": 1}}).robust.operator == "yield_b"


@pytest.mark.parametrize("delimiter", [" ", ",", "\t", ";"])
@pytest.mark.parametrize("header", ["", "a,b", "made today, by me\na b"])
def test_what_numpy_saves(table, delimiter, header):
    values, saved = np.random.default_rng(0).random((4, 2)), StringIO()
    names = header.replace("a,b", f"a{delimiter}b").replace("a b", f"a{delimiter}b")
    np.savetxt(saved, values, delimiter=delimiter, header=names)
    read = table(saved.getvalue())
    assert read.columns == (["a", "b"] if header else ["0", "1"])
    assert np.array_equal(read.numbers(read.columns), values)


@pytest.mark.parametrize(
    ("text", "keys", "columns", "rows"),
    [
        ("30,10,20\n1,2,3\n", {}, ["0", "1", "2"], 2),
        ("0,5;0,3\n1,5;2,5\n", {}, ["0", "1"], 2),
        ("-1\n2\n3\n", {}, ["0"], 3),
        ("10,20\n30,10\n", {"header": False}, ["0", "1"], 2),
        ("10,20\n30,10\n", {"header": True}, ["10", "20"], 1),
        ("10,20\n30,10\n", {"wanted": ["10", "20"]}, ["10", "20"], 1),
        ("0,1\n0.5,0.1\n0.2,0.3\n0.4,0.6\n", {}, ["0", "1"], 3),
        ("7157,672,1956\n0.5,0.1,2.5\n0.2,0.3,1.5\n0.4,0.6,3.5\n", {}, ["7157", "672", "1956"], 3),
        ("A,10,20\nB,30,10\n", {"header": False}, ["0", "1", "2"], 2),
    ],
)
def test_a_first_row_of_numbers(table, text, keys, columns, rows):
    read = table(text, **keys)
    assert (read.columns, len(read.numbers(columns[-1:]))) == (columns, rows)


def test_a_first_row_in_doubt(tmp_path):
    (file := tmp_path / "t.csv").write_text("10,20\n30,10\n")
    model = {"kind": "table", "file": file, "costs": "*"}
    with pytest.raises(InputError, match=r"line 1: the first row holds only numbers.*`header"):
        mocu.run({"model": model})
    for keys in ({"header": False}, {"columns": ["a", "b"]}, {"columns": ["a", "b"], "costs": "b"}):
        assert mocu.run({"model": model | keys}).robust.expected_cost == 15
