"""Data frames, dictionaries and lists of rows, as NumPy arrays that hold no Python objects."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mocu.errors import InputError, require_distinct, wrong_type

Arrays = NDArray[Any] | dict[str, NDArray[Any]]
"""One array, or named ones. A frame's index, unless it only counts the rows, comes first."""

_TABLES = "a path, an array, a data frame, a dictionary of columns or a list of rows"


def as_arrays(given: Any) -> Arrays:
    if isinstance(given, np.ndarray):
        if given.dtype.names and given.dtype.hasobject:
            return _named((name, given[name]) for name in given.dtype.names)
        return _array(given)
    if hasattr(given, "iloc"):
        return _from_pandas(given if given.ndim == 2 else given.to_frame())
    if isinstance(given, Mapping):
        return _named(given.items())
    if hasattr(given, "column_names") or hasattr(given, "columns"):  # Arrow, Polars
        names = given.column_names if hasattr(given, "column_names") else given.columns
        return _named((name, given[name]) for name in names)
    if isinstance(given, list | tuple) and given:
        if all(isinstance(row, Mapping) for row in given):
            names = dict.fromkeys(name for row in given for name in row)
            return _named((name, [row.get(name) for row in given]) for name in names)
        if all(isinstance(row, list | tuple | np.ndarray) for row in given):
            return _array(given)
    raise wrong_type("a table", _TABLES, given)


def named_arrays(arrays: Arrays) -> dict[str, NDArray[Any]]:
    """The fields of a structured array. A plain array is called ""."""
    if isinstance(arrays, dict):
        return arrays
    return {name: arrays[name] for name in arrays.dtype.names or ()} or {"": arrays}


def _from_pandas(frame: Any) -> Arrays:
    index, columns = frame.index, list(frame.items())
    if any(index.names) or not np.array_equal(index, np.arange(len(index))):
        levels = [(name or "", index.get_level_values(k)) for k, name in enumerate(index.names)]
        columns = [level for level in dict(levels).items() if level[0] not in frame] + columns
    return _named(columns)


def _named(columns: Iterable[tuple[object, Any]]) -> dict[str, NDArray[Any]]:
    named = [(str(name), column) for name, column in columns]
    require_distinct((name for name, _ in named), "columns")
    return {name: _array(column) for name, column in named}


def _array(given: Any) -> NDArray[Any]:
    """Numbers, with NaN where one is missing; or else text, which is then empty."""
    try:
        array = np.asarray(given)
    except ValueError:
        raise InputError("the rows of a table must all be as long.") from None
    if array.dtype.kind == "U" and isinstance(given, Sequence):
        array = np.array(given, object)  # NumPy would spell NaN out
    if array.dtype.kind not in "OT":
        return array
    cells = [None if _is_missing(cell) else cell for cell in array.ravel().tolist()]
    if all(cell is None or isinstance(cell, Real | Decimal) for cell in cells):
        return np.array(cells, float).reshape(array.shape)
    return np.array(list(map(_text, cells)), str).reshape(array.shape)


def _is_missing(cell: object) -> bool:
    if isinstance(cell, float):
        return cell != cell
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"
    return "" if cell is None else str(cell)
