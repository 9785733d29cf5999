"""How a study writes the prior of one parameter."""

from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, GetJsonSchemaHandler, model_validator
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from mocu.inputs.files import digest
from mocu.inputs.frames import named_arrays
from mocu.inputs.priors.from_scipy import is_from_scipy, table_of
from mocu.inputs.schema import AS_TABLE, Price, Schema, TableSource

MAX_POINTS = 10**7

Bound = Annotated[float, Field(allow_inf_nan=True)]


class _DrawsInMemory(dict[str, NDArray[Any]]):
    """Equal where their content is, as two mentions of one file are."""

    @cached_property
    def _digest(self) -> str:
        return digest(list(self), *(column.tobytes() for column in self.values()))

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self._digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _DrawsInMemory) and self._digest == other._digest


def _by_content(source: TableSource) -> TableSource:
    if isinstance(source, np.ndarray | dict):
        return _DrawsInMemory(named_arrays(source))
    return source


class Prior(Schema):
    """A number is a known value, and a list holds equally likely ones. From Python, a distribution
    of `scipy.stats` will do. Otherwise it is a table with these keys."""

    distribution: Any = None
    """A name. The table's other keys are its arguments."""
    arguments: dict[str, float | str] = {}
    """Text is an expression in earlier parameters, which makes the prior hierarchical."""
    bounds: tuple[Bound, Bound] | None = None
    """The distribution is cut off outside them."""
    values: list[float] | list[str] | None = None
    """Those that it may take."""
    grid: tuple[float, float, Annotated[int, Field(ge=2, le=MAX_POINTS)]] | None = None
    """Low, high and the number of points; weighted by `distribution`, if there is one."""
    weights: list[Price] | None = None
    """Of the values, the points of the grid or the components. By default equal."""
    mixture: list["Prior"] | None = Field(None, min_length=1, max_length=1000)
    """Priors, of which one holds."""
    by: str | None = None
    """An earlier parameter, whose first value picks the mixture's first component, and so on."""
    weight: Price = 1.0
    """Of a mixture's component."""
    posterior: Annotated[Any, AS_TABLE, AfterValidator(_by_content)] | None = None
    """An earlier campaign, or a table of draws, such as a sampler's chain files or a data frame.
    Parameters from one table keep their dependence."""
    parameter: str | None = None
    """Its name there, if that differs."""

    @classmethod
    def __get_pydantic_json_schema__(
        cls, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        """A number or a list will do too, and a distribution's arguments are keys of the table."""
        table = handler.resolve_ref_schema(described := handler(schema))
        table["type"] = ["object", "number", "array"]
        table["additionalProperties"] = {"type": ["number", "string"]}
        return described

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, given: Any) -> Any:
        if isinstance(given, int | float | list | tuple | range | np.ndarray | np.number):
            return {"values": np.atleast_1d(given).tolist()}
        if is_from_scipy(given):
            return table_of(given)
        if isinstance(given, str):
            raise ValueError(
                f"{given!r:.60} is not a prior. Give a number, a list, or a table such as "
                '{ distribution = "normal", mean = 0, sd = 1 }.'
            )
        if not isinstance(given, dict):
            return given
        given = {str(k): x.tolist() if isinstance(x, np.ndarray) else x for k, x in given.items()}
        if "distribution" not in map(str.casefold, given):
            return given
        own = {key: value for key, value in given.items() if key.casefold() in cls.model_fields}
        rest = {key: value for key, value in given.items() if key not in own}
        return own | {"arguments": own.get("arguments", {}) | rest}

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        forms = self.values, self.grid or self.distribution, self.mixture, self.posterior
        if sum(form is not None for form in forms) != 1 or self.values == []:
            raise ValueError(
                "give one of `distribution`, `values`, `grid`, `mixture`, `posterior`."
            )
        if self.by is not None and not self.mixture:
            raise ValueError("`by` goes with `mixture`.")
        if self.parameter is not None and not self.posterior:
            raise ValueError("`parameter` goes with `posterior`.")
        if self.bounds and (self.distribution is None or self.grid):
            raise ValueError("`bounds` goes with a `distribution` that has no `grid`.")
        if self.bounds and not self.bounds[0] < self.bounds[1]:
            raise ValueError("`bounds` is [low, high], with low below high.")
        points = self.grid[2] if self.grid else len(self.values or self.mixture or ())
        if self.weights is not None and not points:
            raise ValueError("`weights` goes with `values`, `grid` or `mixture`.")
        if self.weights is not None and (len(self.weights) != points or not any(self.weights)):
            raise ValueError(f"`weights` needs {points} numbers, one for each value, not all zero.")
        weighted = any("weight" in part.model_fields_set for part in self.mixture or ())
        if weighted + (self.weights is not None) + (self.by is not None) > 1:
            raise ValueError("weigh a mixture in one way: by `weight`, by `weights`, or with `by`.")
        if self.mixture and not any(component.weight for component in self.mixture):
            raise ValueError("the weights of a mixture cannot all be zero.")
        if self.grid and self.grid[0] >= self.grid[1]:
            raise ValueError("`grid` is [low, high, points], with low below high.")
        return self


Parameters = Annotated[dict[str, Prior], Field(min_length=1, max_length=1000)]
