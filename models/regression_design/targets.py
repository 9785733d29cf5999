"""What a criterion asks of one model: the matrix K whose columns are gradients of quantities."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mocu.arrays import Floats
from mocu.errors import InputError
from mocu.inputs.priors.joint import Values
from mocu.inputs.user_code import Code, model_text
from mocu.models.regression_design.curves import Curve
from mocu.models.regression_design.information import Functional, triangle, weighted_rows
from mocu.models.regression_design.response import Inputs, Response, part_of, plain_name
from mocu.models.regression_design.schema import Criterion


@dataclass(frozen=True)
class Target:
    measure: Functional
    rank: int
    """The number of columns of K."""
    quantities: tuple[Floats | Curve, ...] = ()
    scales: Floats | None = None
    predicted: tuple[Inputs, Floats] | None = None
    """Points and their weights."""

    @property
    def fixed(self) -> bool:
        """Whether the quantities are linear in the coefficients."""
        return all(isinstance(quantity, np.ndarray) for quantity in self.quantities)

    def columns(self, response: Response, draws: Values) -> Floats | None:
        """K (draws or 1, coefficients, rank); None for the determinant of all coefficients."""
        if self.predicted:
            inputs, weights = self.predicted
            factor = np.zeros((1, 0, len(response.names)))
            for start in range(0, len(weights), step := 16384 if response.linear else 256):
                chunk = slice(start, start + step)
                slopes = response.information(draws, part_of(inputs, chunk), of_mean=True)
                factor = triangle(factor, weighted_rows(slopes, weights[chunk]))
            return factor.mT[..., : self.rank]
        if not self.quantities:
            return None
        gradients = [_gradient(quantity, response, draws) for quantity in self.quantities]
        columns = np.stack(np.broadcast_arrays(*gradients), axis=2)
        if self.measure == "determinant":
            unit = columns / np.linalg.norm(columns, axis=1, keepdims=True).clip(1e-300)
            if np.linalg.matrix_rank(unit, 1e-9).min() < self.rank:
                raise InputError("the quantities of a D criterion must not depend on each other.")
        return columns if self.scales is None else columns * self.scales


def _gradient(quantity: Floats | Curve, response: Response, draws: Values) -> Floats:
    if isinstance(quantity, np.ndarray):
        return quantity[None]
    value, slopes = quantity.with_slopes(draws, response.names)
    gradient = np.column_stack([slopes.get(n, 0.0) + np.zeros_like(value) for n in response.names])
    if not (finite := np.isfinite(gradient).all(axis=1)).all():
        model = model_text(draws, int(finite.argmin()))
        raise InputError(f"{quantity.text!r} has no finite slope for the model {model}.")
    return gradient


def square(given: Any, names: list[str]) -> Floats:
    """A symmetric matrix with a row for each coefficient."""
    size = len(names)
    if not isinstance(given, list):
        return given * np.eye(size)
    if len(given) != size or any(isinstance(row, list) and len(row) != size for row in given):
        raise InputError(f"needs a row and a column for each of {', '.join(names)}.")
    matrix = np.array(given) if isinstance(given[0], list) else np.diag(given)
    if not np.allclose(matrix, matrix.T, rtol=1e-6, atol=0):
        raise InputError("the matrix must be symmetric.")
    return matrix


def root_of(matrix: Floats) -> Floats:
    """Independent rows A with A'A = `matrix`."""
    scale = np.sqrt(np.abs(matrix.diagonal()))
    scale[scale == 0] = 1
    sizes, axes = np.linalg.eigh(matrix / scale / scale[:, None])
    if sizes[0] < -1e-8:
        raise InputError("the matrix must be positive semidefinite.")
    kept = sizes > 1e-14 * len(sizes)
    return (axes[:, kept] * np.sqrt(sizes[kept])).T * scale


def target_of(
    criterion: Criterion,
    response: Response,
    draws: Values,
    code: Code,
    predicted: Callable[[], tuple[Inputs, Floats]],
) -> Target:
    size = len(response.names)
    if criterion.type == "prediction":
        inputs, weights = predicted()
        return Target("trace", min(size, len(weights)), predicted=(inputs, weights))
    quantities = tuple(_quantity(given, response, draws, code) for given in criterion.of)
    if criterion.type == "D":
        return Target("determinant", len(quantities) or size, quantities)
    if criterion.matrix is not None:
        quantities = tuple(root_of(square(criterion.matrix, response.names)))
    elif not quantities:
        quantities = tuple(np.eye(size))
    weights = np.ones(len(quantities)) if criterion.weights is None else np.array(criterion.weights)
    if len(weights) != len(quantities):
        raise InputError(f"`weights` needs {len(quantities)} numbers, one for each quantity.")
    if not weights.any():
        raise InputError("every weight is zero, so any design is as good as another.")
    return Target("trace", int(np.count_nonzero(weights)), quantities, np.sqrt(weights))


def _quantity(given: Any, response: Response, draws: Values, code: Code) -> Floats | Curve:
    names = response.names
    if isinstance(given, list):
        if len(given) != len(names) or not any(given):
            raise InputError(f"`of` needs a number for each of {', '.join(names)}, not all zero.")
        return np.array(given, float)
    if isinstance(given, str):
        for alike in (
            [n == given for n in names],
            [plain_name(n) == plain_name(given) for n in names],
        ):
            if sum(alike) == 1:
                return np.array(alike, float)
        built_in = {k: f"({text})" for k, text in response.quantities.items() if k not in draws}
        given = re.sub(r"`[^`]*`|\w+", lambda word: built_in.get(word[0].lower(), word[0]), given)
    quantity = Curve(given, code, draws, {}, [*names, *response.quantities])
    if not set(quantity.names) & set(names):
        raise InputError(f"{quantity.text!r} depends on none of {', '.join(names)}.")
    if not quantity.is_function and set(quantity.names) <= set(names):
        # A slope that is a single number, although the values are arrays, is constant.
        slopes = quantity.with_slopes(dict.fromkeys(names, np.ones(2)), names)[1]
        if all(np.ndim(slope) == 0 for slope in slopes.values()) and any(slopes.values()):
            return np.array([slopes.get(name, 0.0) for name in names], float)
    response.require_values(draws)
    return quantity
