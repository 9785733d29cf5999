"""The posterior of an earlier study, as weighted draws."""

from collections.abc import Callable
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mocu.arrays import Floats
from mocu.errors import InputError, suggestion
from mocu.inputs.schema import TableSource
from mocu.inputs.tables import DataTable, fold
from mocu.inputs.text import is_campaign

MAX_DRAWS = 100_000
WEIGHT = ("weight", "weights")


class Draws(NamedTuple):
    weights: Floats
    column: Callable[[str], Any]


def earlier_draws(source: TableSource, first: str) -> Draws:
    """From a table with a row for each draw (and perhaps a `weight`), or from a campaign.

    The name of the `first` parameter that is wanted shows where a table's header is.
    """
    if isinstance(source, Path) and source.suffix.lower() == ".toml":
        raise InputError(
            f"{source} is a study. Make a campaign of it with `mocu start`, tell it any results, "
            "and name that."
        )
    if isinstance(source, Path) and is_campaign(source):
        return _from_campaign(source)
    return _from_table(DataTable(source, [first]), first)


def _from_campaign(path: Path) -> Draws:
    # A campaign holds a study, whose priors lead back here, so its reader is looked up by name.
    values, weights = entry_points(group="mocu.readers")["campaign"].load()(path, MAX_DRAWS)

    def column(name: str) -> Any:
        if name not in values:
            raise InputError(f"{path} has no parameter {name!r}. {suggestion(name, values)}")
        return values[name]

    return Draws(weights, column)


def _from_table(table: DataTable, first: str) -> Draws:
    @cache
    def column(name: str) -> Floats:
        if fold(name) in WEIGHT:
            raise InputError(
                f"{table.where}: a column called {name!r} holds the weights of the draws. Rename "
                "it, and give its new name as `parameter`."
            )
        return table.numbers([name])[:, 0]

    weights = table.weights(WEIGHT) if table.has(WEIGHT) else np.ones(len(column(first)))
    return Draws(weights, column)
