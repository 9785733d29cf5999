import csv

import numpy as np
import pytest

from mocu.errors import InputError
from mocu.models.classifier import GaussianClassifier, TransferClassifier, classify
from tests.classifier.test_gaussian import synthetic

X, Y = synthetic(0, 14, 3)
X = X.round(3)
NAMES = [f"s-{k}" for k in range(1, 15)]
TABLE = [
    ["sample", "g1", "g2", "g3"],
    *([name, *row] for name, row in zip(NAMES, X.tolist(), strict=True)),
]
LABELS = [["sample", "label"], *([name, "ab"[y]] for name, y in zip(NAMES[:10], Y, strict=False))]
EXPECTED = GaussianClassifier().fit(X[:10], Y[:10]).predict_proba(X[10:])


def flipped(rows):
    return [list(column) for column in zip(*rows, strict=True)]


def with_column(rows, name, values):
    return [[*row, value] for row, value in zip(rows, [name, *values], strict=True)]


@pytest.fixture
def write(tmp_path):
    def write(name, rows, separator=","):
        (tmp_path / name).write_text("\n".join(separator.join(map(str, row)) for row in rows))
        return tmp_path / name

    return write


LABELLED = with_column(TABLE, "Class", [*"ab" * 5, "", "NA", "", ""])


@pytest.mark.parametrize(
    ("table", "labels"),
    [
        (TABLE, LABELS),
        (flipped(TABLE), LABELS),
        (TABLE, LABELS[:0:-1]),
        ([TABLE[0][1:], *TABLE[1:]], LABELS),
        ([NAMES, *flipped(TABLE)[1:]], [row[::-1] for row in LABELS]),
        (
            [["Expression, run 3"], [], *TABLE],
            [[n.upper().replace("-", "."), c.upper() if n == "s-9" else c] for n, c in LABELS],
        ),
        ([[row[1], row[0], *row[2:]] for row in TABLE], with_column(LABELS, "batch", range(10))),
        (LABELLED, None),
        ([row[::-1] for row in LABELLED], None),
        ([[*row[1:], row[0]] for row in flipped(TABLE)], LABELS),
        ([["", *row] for row in flipped(TABLE)], LABELS),
        ([row[1:] for row in flipped(TABLE)], LABELS),
        ([[7000 + k if k else "Entrez", *row[1:]] for k, row in enumerate(flipped(TABLE))], LABELS),
        (flipped(LABELLED), None),
    ],
)
def test_every_layout_gives_the_same_predictions(write, table, labels):
    found = classify(
        write("x.tsv", table, "\t"), labels and write("y.csv", labels), folds=0
    ).predicted
    assert (list(found.samples), list(found.classes)) == (NAMES[10:], ["a", "b"])
    assert found.probabilities == pytest.approx(EXPECTED)


@pytest.mark.parametrize("turn", [list, flipped])
def test_text_and_constant_features_are_left_out_and_named(write, turn):
    table = with_column(with_column(TABLE, "sex", "mf" * 7), "flat", [5] * 14)
    found = classify(write("x.csv", turn(table)), write("y.csv", LABELS), folds=0)
    assert found.predicted.probabilities == pytest.approx(EXPECTED)
    assert "not numeric: 'sex'" in str(found) and "constant or empty in training: 'flat'" in str(
        found
    )


def test_gene_annotations_are_not_samples(write):
    table = with_column(with_column(flipped(TABLE), "symbol", "ABC"), "Length", [900, 50, 7])
    found = classify(write("x.csv", table), write("y.csv", LABELS), folds=0)
    assert found.predicted.probabilities == pytest.approx(EXPECTED)
    assert "not samples: 'symbol', 'Length'" in str(found)


@pytest.mark.parametrize("turn", [list, flipped])
def test_a_second_table_is_matched_by_feature(write, turn):
    pool = [
        [row[0], row[3], 7 + k, row[1], row[2]] for k, row in enumerate([TABLE[0], *TABLE[11:]])
    ]
    found = classify(
        write("x.csv", TABLE[:11]), write("y.csv", LABELS), pool=write("p.csv", turn(pool))
    )
    assert found.predicted.probabilities == pytest.approx(EXPECTED)
    with pytest.raises(InputError, match=r"p\.csv: there is no (row|column) 'g2'"):
        classify(
            write("x.csv", TABLE),
            write("y.csv", LABELS),
            pool=write("p.csv", turn([row[:4] for row in pool])),
        )


def test_with_every_label_known_predictions_are_held_out(write):
    found = classify(write("x.csv", TABLE[:11]), write("y.csv", [*LABELS, ["elsewhere", "a"]]))
    alone = GaussianClassifier().fit(X[1:10], Y[1:10]).predict_proba(X[:1])[0]
    assert found.held_out and found.predicted.probabilities[0] == pytest.approx(alone, abs=0.01)
    # Only the tempering differs, as its folds saw the sample's values. Its label plays no part.
    wrong = classify(X[:10], [1, *Y[1:10]]).predicted.probabilities[0]
    assert wrong.argmax() == alone.argmax() == 0
    assert found.cross_validated.value == np.mean(
        found.predicted.probabilities.argmax(axis=1) != Y[:10]
    )
    assert "unused: 'elsewhere'" in str(found)


def test_data_frames_are_matched_by_name():
    import pandas as pd

    frame = pd.DataFrame(X, NAMES, TABLE[0][1:])
    labels = pd.Series([*Y[:10], None], NAMES[:11], "Int64")[::-1]
    found = classify(frame[:12], labels, pool=frame[12:][["g3", "g1", "g2"]], folds=0).predicted
    assert (list(found.samples), list(found.classes)) == (NAMES[10:], ["0", "1"])
    assert found.probabilities == pytest.approx(EXPECTED)
    with pytest.raises(InputError, match="pool: the table: there is no column 'g2'"):
        classify(frame, labels, pool=frame[["g1", "g3"]])
    with pytest.raises(InputError, match="has no sample 's-1'"):
        classify(frame[1:], labels)


def test_a_likely_misspelt_class_is_named():
    found = classify(X, [*["normal", "tumour"] * 5, "tumor", None, None, None], folds=0)
    assert "Class 'tumor' has one sample. If it is 'tumour'" in str(found)


def test_cross_validation_exposes_a_model_that_does_not_fit():
    x, y = synthetic(0, 200, 2, effect=3.0)
    assert not classify(x, y).at_odds
    # One far outlier in ten swells the variance, and the model then expects classes to overlap.
    x = np.random.default_rng(0).normal(y, 0.1)[:, None]
    x[:20, 0] += 8 * (2 * y[:20] - 1)
    found = classify(x, y)
    assert found.to_dict()["cross_validated"]["contradicts_model"] and "fits poorly" in str(found)


def test_arrays_and_transfer():
    source = synthetic(0, 60, 3)
    found = classify(X, [*Y[:10], *[None] * 4], source=source[0], source_labels=source[1])
    expected = TransferClassifier().fit(X[:10], Y[:10], source).predict_proba(X[10:])
    assert found.predicted.probabilities == pytest.approx(expected)
    assert found.to_dict()["error"] is None and found.cross_validated


@pytest.mark.parametrize(
    ("table", "labels", "words"),
    [
        (
            TABLE,
            [*LABELS, ["s-111", "a"]],
            r"line 12: x\.csv has no sample 's-111'\. Did you mean 's-11'",
        ),
        (TABLE, [["id", "label"], ["p", "a"], ["q", "b"]], "no labelled sample, such as 'p'"),
        (TABLE[:11], [*LABELS, ["s-99", "c"]], "class 'c' has no samples"),
        (TABLE, [*LABELS, ["s-1", "b"]], "'s-1' is both 'a' and 'b'"),
        (TABLE, LABELS[::2], "the labels have 1 class"),
        ([*TABLE, TABLE[1]], LABELS, "2 samples are called 's-1'"),
        ([*TABLE, ["s-15", 1, "low", 2]], LABELS, "line 16, column 'g2': .* found 'low'"),
        (TABLE, None, "Name it with `label`"),
        (TABLE, [row[:1] for row in LABELS], "labels need two columns"),
        (
            [[row[0], "g" if row is TABLE[0] else 1] for row in TABLE],
            LABELS,
            "every feature is constant",
        ),
    ],
)
def test_mistakes_are_named(write, table, labels, words):
    with pytest.raises(InputError, match=words):
        classify(write("x.csv", table), labels and write("y.csv", labels))


def test_command(cli, write, tmp_path):
    write("x.csv", flipped([*TABLE[:-1], ["=1+1", *TABLE[-1][1:]]])), write("y.csv", LABELS)
    printed = cli.json("classify", "x.csv", "y.csv", "-o", "out.csv")
    assert [row["probabilities"]["b"] for row in printed["predictions"]] == pytest.approx(
        EXPECTED[:, 1]
    )
    assert 0 < printed["mocu"] < printed["error"]["estimate"] < 0.5
    header, *rows = csv.reader((tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines())
    assert header == ["Sample", "Predicted", "P(a)", "P(b)"]
    assert np.array(rows)[:, 2:].astype(float) == pytest.approx(EXPECTED)
    assert not rows[-1][0].startswith("=")
    assert "one of the inputs" in cli.refusal("classify", "x.csv", "y.csv", "-o", "y.csv")
    assert "Counts must be raw" in cli.refusal("classify", "x.csv", "y.csv", "--family", "counts")


@pytest.mark.parametrize("title", ["X", "", "Unnamed: 0", "id", "No."])
@pytest.mark.parametrize("turn", [list, flipped])
def test_row_numbers_are_not_measurements(write, title, turn):
    table = [[k or title, *row] for k, row in enumerate(turn(LABELLED))]
    found = classify(write("x.csv", table), folds=0).predicted
    assert list(found.samples) == NAMES[10:]
    assert found.probabilities == pytest.approx(EXPECTED)


def test_a_feature_with_grouped_thousands_is_kept(write):
    written = [f"{5000 + 1000 * x:_.2f}".replace("_", " ").replace(".", ",") for x in X[:, 0]]
    table = with_column([[row[0], *row[2:]] for row in LABELLED], "g1", written)
    table = [[str(cell).replace(".", ",") for cell in row] for row in table]
    found = classify(write("x.csv", table, ";"), folds=0).predicted
    assert found.probabilities == pytest.approx(EXPECTED)


@pytest.mark.parametrize("mark", ["?", "-", "Unknown", "unlabeled", "."])
def test_a_placeholder_is_no_label(write, mark):
    marked = [*"ab" * 5, *[mark] * 4]
    inside = write("x.csv", with_column(TABLE, "label", marked))
    beside = write("y.csv", zip(NAMES, marked, strict=True))
    for found in (classify(inside), classify(write("z.csv", TABLE), beside), classify(X, marked)):
        assert found.predicted.probabilities == pytest.approx(EXPECTED)
    assert classify(X, marked, classes=[mark]).held_out


def test_any_mark_can_be_named():
    labels = [*Y[:10], *[-1] * 4]
    assert "If it stands for no label" in str(classify(X, labels))
    assert classify(X, labels, unlabelled=-1).predicted.probabilities == pytest.approx(EXPECTED)


def test_a_frame_is_read_like_a_file():
    import pandas as pd

    whole = pd.DataFrame(LABELLED[1:], columns=LABELLED[0])
    numbers = pd.DataFrame(X, pd.Index(range(700, 714), name="tube"))
    series = pd.Series([*Y[:10], *[None] * 4])
    for found in (
        classify(whole),
        classify(numbers, series),
        classify(pd.DataFrame(X), series[::-1]),
        classify(numbers.T, series, samples_in="columns"),
        classify(pd.DataFrame(X).iloc[[*range(9, -1, -1), 10, 11, 12, 13]], series),
    ):
        assert found.predicted.probabilities == pytest.approx(EXPECTED)


def test_sheets_of_a_workbook(cli, tmp_path):
    from openpyxl import Workbook

    book = Workbook()
    for name, rows in {
        "train": flipped(TABLE[:11]),
        "who": LABELS,
        "new": TABLE[:1] + TABLE[11:],
    }.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "x.xlsx")
    sheets = ["x.xlsx", "--sheet", "train", "--labels-sheet", "who", "--predict-sheet", "4"]
    printed = cli.json("classify", *sheets)["predictions"]
    assert [row["probabilities"]["b"] for row in printed] == pytest.approx(EXPECTED[:, 1])
    assert "one of the inputs" in cli.refusal("classify", *sheets, "-o", "x.xlsx")
    assert "'train'" in cli.refusal("classify", "x.xlsx")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"relatedness": 0.9}, "`relatedness` goes with `source`"),
        ({"family": "discrete", "slack": 0.2}, "`slack` goes with `pathways`"),
        ({"family": "discrete", "binarize": True, "levels": [1, 2]}, "Leave out `levels`"),
        ({"family": "table"}, "no samples to classify"),
        ({"price": 2}, "`price` is about experiments"),
        ({"folds": "ten"}, "folds must be a whole number"),
        ({"classes": 1.5j}, "classes: must be a valid list"),
        ({"pool": 3}, "pool: "),
    ],
)
def test_what_would_be_ignored_is_refused(keys, words):
    with pytest.raises(InputError, match=words):
        classify(X, Y, **keys)
