"""From an expression table and labels to predictions."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from mocu.cli import options as opt
from mocu.cli.running import answer
from mocu.errors import InputError

app = typer.Typer()

_FILES, _MODEL = "Reading the tables", "The model"


def _file(text: str) -> Any:
    return Option(help=text, rich_help_panel=_FILES)


def _model(text: str) -> Any:
    return Option(help=text, rich_help_panel=_MODEL)


@app.command()
def classify(
    data: Annotated[Path, Argument(help="An expression table, or a classifier study with priors.")],
    labels: Annotated[
        Path | None, Argument(help="Sample names and classes, unless the table holds them.")
    ] = None,
    pool: Annotated[
        Path | None,
        Option(
            "--predict",
            "--pool",
            help="A table of more samples. Unlabelled ones are predicted too.",
        ),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write the predictions as CSV.")
    ] = None,
    folds: Annotated[int | None, Option(help="Of cross-validation; 0 for none.")] = None,
    as_json: opt.Json = False,
    sheet: Annotated[str | None, _file("The sheet of a workbook: its name or number.")] = None,
    labels_sheet: Annotated[str | None, _file("That of the labels, here or in LABELS.")] = None,
    pool_sheet: Annotated[
        str | None,
        Option("--predict-sheet", help="That of more samples to predict.", rich_help_panel=_FILES),
    ] = None,
    source_sheet: Annotated[str | None, _file("That of the source to transfer from.")] = None,
    decimal: Annotated[str | None, _file("The decimal mark, where no number shows it.")] = None,
    unlabelled: Annotated[list[str] | None, _file("A label that stands for none.")] = None,
    label: Annotated[str | None, _file("The column that holds the classes.")] = None,
    samples_in: Annotated[str | None, _file("rows or columns, where names do not show it.")] = None,
    depth: Annotated[str | None, _file("The column or row of sequencing depths.")] = None,
    family: Annotated[str | None, _model("gaussian (the default), counts or discrete.")] = None,
    covariance: Annotated[
        str | None, _model("shared, separate, scaled-identity or diagonal.")
    ] = None,
    sampling: Annotated[
        str | None, _model("random, or separate if the classes' sizes were chosen.")
    ] = None,
    binarize: Annotated[
        bool,
        Option(
            "--binarize", help="Cut discrete features at their medians.", rich_help_panel=_MODEL
        ),
    ] = False,
    source: Annotated[Path | None, _model("A related expression table to transfer from.")] = None,
    source_labels: Annotated[Path | None, _model("Its labels.")] = None,
    relatedness: Annotated[float | None, _model("Of the source, from 0 to below 1.")] = None,
    seed: Annotated[int | None, _model("Of sampling and of the folds.")] = None,
) -> None:
    """Predict samples' classes, with probabilities and an error estimate."""
    from mocu.models import classifier

    def table(file: Path | None, sheet: str | None) -> object:
        """A sheet without a file of its own is in the workbook of the data."""
        if sheet is None and (file is None or decimal is None):
            return file
        if (file or data).suffix.casefold() == ".toml":
            raise InputError(f"{data}: give a study's `sheet` and `decimal` in the study itself.")
        chosen = int(sheet) if sheet and sheet.isdecimal() else sheet
        return {"file": file or data, "sheet": chosen, "decimal": decimal}

    def compute(_: object) -> Any:
        found = classifier.classify(
            table(data, sheet),
            table(labels, labels_sheet),
            pool=table(pool, pool_sheet),
            unlabelled=unlabelled or None,
            folds=folds,
            label=label,
            samples_in=samples_in,
            depth=depth,
            family=family,
            covariance=covariance,
            sampling=sampling,
            binarize=binarize or None,
            source=table(source, source_sheet),
            source_labels=source_labels,
            relatedness=relatedness,
            seed=seed,
        )
        if output:
            found.save(output)
        return found

    answer(compute, as_json)
