"""From an expression table and labels to predictions."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from mocu.cli import options as opt
from mocu.cli.running import answer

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

    def compute(_: object) -> Any:
        found = classifier.classify(
            data,
            labels,
            pool=pool,
            folds=folds,
            label=label,
            samples_in=samples_in,
            depth=depth,
            family=family,
            covariance=covariance,
            sampling=sampling,
            binarize=binarize or None,
            source=source,
            source_labels=source_labels,
            relatedness=relatedness,
            seed=seed,
        )
        if output:
            found.save(output)
        return found

    answer(compute, as_json)
