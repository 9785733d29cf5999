import numpy as np
import pandas as pd
import pytest

import mocu
from mocu import examples

OIL = (examples.FOLDER / "oil.csv").read_text()


def run_with(cli, text):
    study = examples.write("oil")
    study.with_suffix(".csv").write_bytes(text.encode())
    return study


@pytest.mark.parametrize(
    "text",
    [
        OIL.replace(",", "\t"),
        OIL.replace(",", ";").replace(".", ","),
        "\ufeffOil field, 2026\n\n" + OIL.upper().replace("\n", "\r\n,,,,,,\r\n"),
        OIL.replace(",", " , ").replace("-", "−"),
        "\n".join(",".join(f'"{cell}"' for cell in line.split(",")[::-1]) for line in OIL.split()),
    ],
)
def test_a_table_as_people_save_it(cli, text):
    found = cli.json("run", run_with(cli, text))
    assert (found["evpi"], found["experiments"][0]["evsi"]) == pytest.approx((35, 12.5))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-70", "", "line 2, column 'drill': expected a finite number"),
        ("50,", "NaN,", "line 3, column 'drill'"),
        ("200", '"1,20,0"', "but found '1,20,0'"),
        ("wet,0.3", "wet,-0.3", "line 3, column 'prior': a weight must be 0 or more"),
        (
            "0.3,0.6",
            "0.3,0.9",
            "line 2, column 'closed': the chances closed, open, diffuse must add up to 1",
        ),
        ("drill", "dril", "no column 'drill'. Did you mean 'dril'?"),
        ("0.4,0.1\n", "0.4,0.1\nTotal,1,999,0,0.9,1.1,1\n", "line 5: 'Total' is a summary row"),
        ("soaking,", "soaking,wet,", "line 4: 8 cells under a header of 7"),
    ],
)
def test_a_bad_cell_is_named(cli, old, new, message):
    assert message in cli.refusal("run", run_with(cli, OIL.replace(old, new)))


COSTS = np.random.default_rng(0).random((50, 3))
MOCU = COSTS.mean(axis=0).min() - COSTS.min(axis=1).mean()


def test_arrays_in_files_and_in_memory(tmp_path):
    np.save(tmp_path / "plain.npy", np.asfortranarray(COSTS))
    np.save(tmp_path / "fields.npy", np.rec.fromarrays(COSTS.T, names="a,b,c"))
    np.savez(tmp_path / "some.npz", c=COSTS, w=np.ones(50))
    for keys in (
        {"file": tmp_path / "plain.npy", "costs": [0, 1, 2]},
        {"file": tmp_path / "plain.npy", "costs": ["a", "c", "b"], "columns": ["a", "b", "c"]},
        {"file": tmp_path / "fields.npy", "costs": "*"},
        {"file": tmp_path / "some.npz", "costs": "c", "weight": "w", "operators": ["x", "y", "z"]},
        {"file": tmp_path / "some.npz", "costs": "*", "weight": "w"},
        {"file": pd.DataFrame(-COSTS, columns=list("abc")), "utilities": "*"},
        {"file": COSTS / 10, "costs": "*", "population": 10},
    ):
        assert mocu.run({"model": {"kind": "table"} | keys}).mocu == pytest.approx(MOCU)


def test_bad_arrays_are_refused(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}]))
    np.save(tmp_path / "nan.npy", np.where(COSTS[7, 1] == COSTS, np.nan, COSTS))
    np.savez(tmp_path / "ragged.npz", a=np.ones(3), b=np.ones(4))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "nan.npy").read_bytes()[:300])
    for name, message in {
        "objects.npy": "Pickled objects are never read",
        "nan.npy": r"row 7 \(from 0\), column '1'",
        "ragged.npz": "has 4 rows",
        "cut.npy": "not a whole NumPy file",
    }.items():
        with pytest.raises(mocu.InputError, match=f"{name}: .*{message}"):
            mocu.run({"model": {"kind": "table", "file": tmp_path / name, "costs": "*"}})


def test_a_spreadsheets_error_value_is_not_a_comment(tmp_path):
    (file := tmp_path / "one.csv").write_text("cost\n1\n# a remark\n#DIV/0!\n3\n")
    with pytest.raises(mocu.InputError, match=r"line 4.*#DIV/0!"):
        mocu.run({"model": {"kind": "table", "file": file, "costs": ["cost"]}})
