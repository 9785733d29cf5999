"""Array types, and the small operations on arrays that NumPy lacks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def row_keys(rows: Ints) -> NDArray[np.void]:
    """One sortable key for each row of a matrix; keys are equal exactly where rows are."""
    if rows.shape[1] == 0:
        rows = np.zeros((len(rows), 1), rows.dtype)
    rows = np.ascontiguousarray(rows)
    return rows.view(np.dtype((np.void, rows.shape[1] * rows.itemsize))).ravel()


def distinct_rows(rows: Ints) -> tuple[Ints, Ints]:
    """The distinct rows in the order of their keys, and the place of each row among them."""
    _, first, inverse = np.unique(row_keys(rows), return_index=True, return_inverse=True)
    return rows[first], inverse


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """A read-only view, as arrays from Ray are, so that one compiled kernel serves for all."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def binned(places: Ints, values: Floats, length: int = 0) -> Floats:
    """The sum of the values at each place."""
    return np.bincount(places, values, length).astype(float, copy=False)


def ratio(top: Floats, bottom: Floats) -> Floats:
    """`top / bottom`, and 0 where `bottom` is not positive."""
    out = np.zeros(np.broadcast_shapes(np.shape(top), np.shape(bottom)))
    return np.divide(top, bottom, out=out, where=bottom > 0)


def log(values: Floats) -> Floats:
    """The natural logarithm, with −inf and no warning at 0."""
    with np.errstate(divide="ignore"):
        return np.log(values)


def entropy_terms(chances: Floats) -> Floats:
    """−p ln p for each entry, in nats."""
    return -chances * np.log(np.maximum(chances, np.finfo(float).tiny))


def entropies(chances: Floats) -> Floats:
    """Of each column of (outcomes, models), a few rows at a time so as to stay in the cache."""
    total, step = np.zeros(chances.shape[1]), max(1, 2**15 // chances.shape[1])
    for start in range(0, len(chances), step):
        logs = np.maximum(rows := chances[start : start + step], np.finfo(float).tiny)
        total -= np.einsum("om,om->m", rows, np.log(logs, out=logs))
    return total


def row_products(factors: Sequence[Floats]) -> Floats:
    """The product of every choice of one row from each factor, the last varying fastest."""
    values = factors[0]
    for factor in factors[1:]:
        values = (values[:, None] * factor).reshape(-1, factor.shape[1])
    return values
