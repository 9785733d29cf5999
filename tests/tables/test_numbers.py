"""Thousands separators, decimal marks, percent and currency signs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mocu
from mocu import InputError
from mocu.inputs.tables import is_number, no_label_marks, parse_number


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("0,5", 0.5), (",5", 0.5), ("−1,5e3", -1500), ("12.500", 12.5), ("0,125", 0.125)],
        *[("1,234.5", 1234.5), ("1.234,5", 1234.5), ("1.234.567", 1234567), ("1,23,456", 123456)],
        *[("1 200,5", 1200.5), ("1\u202f200", 1200), ("1'200.5", 1200.5), ("１２．５", 12.5)],
        *[("30%", 0.3), ("0,7 %", 0.007), ("$5", 5), ("-$5", -5), ("$-5", -5), ("5,5 €", 5.5)],
        *[("(1,200.5)", -1200.5), ("$(70)", -70), ("(£70)", -70), ("CHF 12", 12)],
    ],
)
def test_one_number(text, value):
    assert is_number(text) and parse_number(text) == value


@pytest.mark.parametrize(
    "text", ["", "1_1", "1,2,3", "12 34", "1.2.2024", "2024-01", "10²", "<5", "$5%", "5 mg", "--5"]
)
def test_what_is_no_number(text):
    assert not is_number(text)
    with pytest.raises(InputError, match="expected a finite number"):
        parse_number(text)


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", " .", "'."]))
def test_any_amount_in_any_convention(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert parse_number(text) == cents / 100


@pytest.mark.parametrize(
    ("text", "keys", "values"),
    [
        ("p;cost\n0,5;12.500\n0,5;800\n", {}, [12500, 800]),
        ("p;cost\n0.5;12.500\n0.5;800\n", {}, [12.5, 800]),
        ("p\tcost\n0,5\t12.500\n0,5\t9.000\n", {}, [12500, 9000]),
        ('p,cost\n"0,5",12.500\n"0,5",9.000\n', {}, [12500, 9000]),
        ('p,cost\n0.5,"12,500"\n0.5,800\n', {}, [12500, 800]),
        ("p;cost\n0,5;12,500\n0,5;800\n", {}, [12.5, 800]),
        ("p;cost\n1;12.500\n2;1.200.000\n", {}, [12500, 1200000]),
        ("p,cost\n1,12.500\n2,800\n", {}, [12.5, 800]),
        ("p\tcost\n1\t5.125\n2\t7.250\n", {}, [5.125, 7.25]),
        ('p,cost\n1,"$12,500"\n2,$800\n', {}, [12500, 800]),
        ("p;cost\n1;12.500\n2;800\n", {"decimal": ","}, [12500, 800]),
        ("p;cost\n1;12.500\n2;800\n", {"decimal": "."}, [12.5, 800]),
        ("cost\n1,5\n2,25\n3,5\n", {}, [1.5, 2.25, 3.5]),
        ("p,cost\n1,30%\n2,0.5\n", {}, [0.3, 0.5]),
    ],
)
def test_the_whole_file_decides(table, text, keys, values):
    assert table(text, **keys).numbers(["cost"])[:, 0].tolist() == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p;cost\n1;12.500\n2;9.000\n", "line 2, column 'cost': '12.500' is ambiguous.*`decimal"),
        ("p\tcost\n1\t800\n2\t9.000\n", "line 3.*may be 9 or 9000"),
        ('p,cost\n1,"1,200"\n2,3\n', "'1,200' is ambiguous"),
        ("p,cost\n1,12.500 €\n2,3 €\n", "is ambiguous"),
        ("p;q;cost\n0,5;0.5;1.200\n", "is ambiguous"),
        ("p,cost\n1,$5\n2,€5\n", "line 3.*Use one currency"),
        ("p,cost\n1,30%\n2,20\n", "line 3.*'20' stands among percentages"),
        ("p,cost\n1,1e999\n", "expected a finite number"),
    ],
)
def test_what_is_in_doubt_is_refused(table, text, message):
    with pytest.raises(InputError, match=message):
        table(text).numbers(["cost"])


def test_a_late_cell_of_a_long_file_decides(table):
    text = "p\tcost\n" + "1\t12.500\n" * 3000
    assert table(text).numbers(["cost"]).max() == 12.5
    assert table(text + "0,5\t1.000\n").numbers(["cost"]).max() == 12500


def test_a_study_states_the_decimal_mark(tmp_path):
    (file := tmp_path / "t.csv").write_text("state;treat;wait\nA;12.500;800\nB;9.000;950\n")
    model = {"kind": "table", "file": file, "costs": ["treat", "wait"]}
    with pytest.raises(InputError, match=r"'12.500' is ambiguous"):
        mocu.run({"model": model})
    found = mocu.run({"model": model | {"decimal": ","}})
    assert (found.robust.operator, found.robust.expected_cost) == ("wait", 875)


def test_outcomes_mix_words_and_numbers(table):
    read = table("experiment;outcome\na;yes\nb;0,5\nc;1.200\nd;3/20\ne;7\n")
    assert read.plain_text("outcome") == ["yes", "0.5", "1200", "3/20", "7"]
    assert read.plain_text("outcome", [2, 0]) == ["1200", "yes"]


def test_missing_numbers(table):
    values = table("a,b\n1,NA\n2,?\n3,\n4,.\n5,6\n").numbers(["b"], missing=True)
    assert np.isnan(values[:4]).all() and values[4] == 6


def test_marks_for_no_label():
    assert {"?", "-", "unknown", "na", ""} <= no_label_marks(["benign", "?", "-"])
    assert "-" not in no_label_marks(["+", "-", "?"])
    assert "unknown" not in no_label_marks(["a", "Unknown"], classes=["a", "Unknown"])
