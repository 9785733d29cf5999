"""A number for each model, however a study writes it: a number, an expression or a function."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from mocu.arrays import Bools, Floats
from mocu.errors import InputError, located
from mocu.inputs.expressions import Expression
from mocu.inputs.user_code import Code, Columns, Formula, UserFunction, count_of, model_text


@dataclass(frozen=True)
class Vocabulary(Collection[str]):
    """The `listed` names, and any other text that `accepts` takes for a name."""

    listed: Sequence[str]
    accepts: Callable[[str], bool]

    def __contains__(self, name: object) -> bool:
        return name in self.listed or self.accepts(str(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self.listed)

    def __len__(self) -> int:
        return len(self.listed)


class Quantity:
    """A function of the `offered` names. `key` is its place in the study, for messages.

    Text is one of those names, or else a function in `code`, or else an expression.
    """

    def __init__(self, key: str, given: Formula, offered: Collection[str], code: Code) -> None:
        self.key = key
        self._fixed: Columns = {}
        self._source: Expression | UserFunction | str
        self._written: Hashable = given if isinstance(given, str | int | float) else id(given)
        with located(key or None):
            if isinstance(given, int | float):
                self._source = Expression(repr(given), ())
                self.names, self.text = list[str](), repr(given)
            elif isinstance(given, str) and given in offered:
                self._source = given
                self.names, self.text = [given], given
            elif isinstance(given, str) and not (code.file and given.isidentifier()):
                self._source = Expression(given, offered)
                self.names, self.text = self._source.names, given
            else:
                self._source = code.function(given, offered)
                self.names, self.text = self._source.takes, self._source.name

    @property
    def is_function(self) -> bool:
        return isinstance(self._source, UserFunction)

    @property
    def identity(self) -> Hashable:
        """Equal for quantities that are written alike and have the same settings."""
        return self._written, tuple(self._fixed.items())

    def at(self, settings: Mapping[str, object]) -> Self:
        """With some of its names fixed, so that `names` are those that vary between models."""
        bound = copy(self)
        bound._fixed = {**self._fixed, **{k: x for k, x in settings.items() if k in self.names}}
        bound.names = [name for name in self.names if name not in settings]
        return bound

    def __call__(self, models: Columns, **fixed: object) -> Floats:
        """(models,). An expression is NaN where it is undefined."""
        used = {**self._fixed, **{name: x for name, x in fixed.items() if name in self.names}}
        with located(self.key or None):
            if isinstance(self._source, UserFunction):
                return self._source.single(models, used)
            if isinstance(self._source, Expression):
                values = self._source({**models, **used})
            else:
                values = np.asarray({**models, **used}[self._source])
                if values.dtype.kind == "U":
                    raise InputError(f"{self.text!r} is text, where a number is needed.")
        return np.broadcast_to(values.astype(float, copy=False), count_of(models))

    def finite(self, models: Columns, **fixed: object) -> Floats:
        values = self(models, **fixed)
        self.require(np.isfinite(values), values, models, "a finite number")
        return values

    def holds(self, models: Columns, **fixed: object) -> Floats:
        """As a condition: 1 or 0."""
        values = self(models, **fixed)
        self.require((values == 0) | (values == 1), values, models, "a condition, such as 'x > 0'")
        return values

    def require(self, good: Bools, values: Floats, models: Columns, wanted: str) -> None:
        """Raise an input error that names the first model whose value is not `good`."""
        if good.all():
            return
        first = int(good.argmin())
        used = {name: models[name] for name in self.names if name in models}
        where = f" for {model_text(used, first)}" if used else ""
        where += "".join(f" at {name} = {value!r}" for name, value in self._fixed.items())
        with located(self.key or None):
            raise InputError(f"{self.text} is {values[first]:g}{where}, not {wanted}.")
