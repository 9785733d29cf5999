"""Arithmetic on named values, as studies write it. It is interpreted, and never run as Python."""

import ast
import re
from collections.abc import Callable, Collection, Mapping
from functools import partial, reduce
from importlib import import_module
from itertools import pairwise
from typing import Any

import numpy as np

from mocu.errors import InputError, suggestion

MAX_CHARACTERS = 10_000
MAX_DEPTH = 200
ROUNDING = 1e-12
"""Numbers that are this close, relatively, are equal: 0.1 + 0.2 <= 0.3 holds."""

Slopes = dict[str, Any]
"""Derivatives by name. Those that are zero everywhere are left out."""
_Rule = tuple[Callable[..., Any], ...]
"""A function, then its derivative in each argument, given the arguments and the value."""


def _special(name: str, *arguments: Any) -> Any:
    """Loading `scipy.special` takes longer than many studies do, so it waits until it is used."""
    return getattr(import_module("scipy.special"), name)(*arguments)


expit, logit, ndtr, xlogy = (partial(_special, f) for f in ("expit", "logit", "ndtr", "xlogy"))


def _equal(a: Any, b: Any) -> Any:
    if any(np.asarray(side).dtype.kind == "U" for side in (a, b)):
        return np.equal(a, b)
    return (a == b) | (np.abs(a - b) <= ROUNDING * np.minimum(np.abs(a), np.abs(b)))


def _logical(function: Callable[..., Any]) -> _Rule:
    return (lambda *sides: function(*sides) * 1.0,)


_FUNCTIONS: dict[str, _Rule] = {
    "exp": (np.exp, lambda a, y: y),
    "log": (np.log, lambda a, y: 1 / a),
    "log2": (np.log2, lambda a, y: 1 / (a * np.log(2))),
    "log10": (np.log10, lambda a, y: 1 / (a * np.log(10))),
    "log1p": (np.log1p, lambda a, y: 1 / (1 + a)),
    "sqrt": (np.sqrt, lambda a, y: 0.5 / y),
    "sin": (np.sin, lambda a, y: np.cos(a)),
    "cos": (np.cos, lambda a, y: -np.sin(a)),
    "tan": (np.tan, lambda a, y: 1 + y * y),
    "tanh": (np.tanh, lambda a, y: 1 - y * y),
    "abs": (np.abs, lambda a, y: np.sign(a)),
    "expit": (expit, lambda a, y: y * expit(-a)),
    "logit": (logit, lambda a, y: 1 / (a * (1 - a))),
    "Phi": (ndtr, lambda a, y: np.exp(-a * a / 2) / np.sqrt(2 * np.pi)),
    "min": (np.minimum, lambda a, b, y: a <= b, lambda a, b, y: a > b),
    "max": (np.maximum, lambda a, b, y: a >= b, lambda a, b, y: a < b),
    "where": (np.where, lambda *_: 0.0, lambda c, *_: c != 0, lambda c, *_: c == 0),
}
_OPERATORS: dict[type, _Rule] = {
    ast.Add: (np.add, lambda *_: 1.0, lambda *_: 1.0),
    ast.Sub: (np.subtract, lambda *_: 1.0, lambda *_: -1.0),
    ast.Mult: (np.multiply, lambda a, b, y: b, lambda a, b, y: a),
    ast.Div: (np.divide, lambda a, b, y: 1 / b, lambda a, b, y: -y / b),
    ast.Pow: (np.power, lambda a, b, y: b * a ** (b - 1), lambda a, b, y: xlogy(y, a)),
    ast.USub: (np.negative, lambda *_: -1.0),
    ast.UAdd: (np.positive, lambda *_: 1.0),
    ast.Not: _logical(np.logical_not),
    ast.And: _logical(lambda *sides: reduce(np.logical_and, sides)),
    ast.Or: _logical(lambda *sides: reduce(np.logical_or, sides)),
}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: _equal,
    ast.NotEq: lambda a, b: ~_equal(a, b),
    ast.LtE: lambda a, b: (a < b) | _equal(a, b),
    ast.GtE: lambda a, b: (a > b) | _equal(a, b),
    ast.Lt: lambda a, b: (a < b) & ~_equal(a, b),
    ast.Gt: lambda a, b: (a > b) & ~_equal(a, b),
}
_SPELLINGS = {"^": "**", "−": "-", "≤": "<=", "≥": ">=", "\n": " "}
_SPELLINGS |= dict.fromkeys(("&", "&&"), " and ") | dict.fromkeys(("|", "||"), " or ")
_SPECIAL = re.compile(r"""'[^']*'|"[^"]*"|`[^`]+`|\blambda\b|&&?|\|\|?|[\^−≤≥\n]""")


class Expression:
    """Such as `top * expit(b * (x - a))`. A condition is 1 where it holds, and 0 elsewhere.

    `offered` holds the names that it may use; backticks go round an unusual one.
    """

    def __init__(self, text: str, offered: Collection[str]) -> None:
        self.text = text
        self._quoted = dict[str, str]()
        self.names: list[str] = []
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"an expression may have {MAX_CHARACTERS:,} characters.")
        try:
            self._tree = ast.parse(_SPECIAL.sub(self._respell, text).strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise InputError(
                f"{text!r:.200} is not an expression such as 'a * exp(-b * x)' or 'x + y <= 1'."
            ) from None
        self._check(self._tree, offered, 0)

    def _respell(self, match: re.Match[str]) -> str:
        if match[0][0] == "`" or match[0] == "lambda":
            self._quoted[stand_in := f"_quoted{len(self._quoted)}"] = match[0].strip("`")
            return stand_in
        return _SPELLINGS.get(match[0], match[0])

    def _check(self, node: ast.expr, offered: Collection[str], depth: int) -> None:
        if depth > MAX_DEPTH:
            raise InputError(f"{self.text!r:.60}… is nested more than {MAX_DEPTH} deep.")
        if isinstance(node, ast.Name):
            node.id = self._quoted.get(node.id, node.id)
            if node.id in offered:
                if node.id not in self.names:
                    self.names.append(node.id)
            elif node.id != "pi":
                advice = suggestion(node.id, offered)
                subject = (
                    f"{node.id!r}"
                    if node is self._tree
                    else f"{self.text!r} uses {node.id!r}, which"
                )
                raise InputError(f"{subject} is unknown. {advice}")
        elif not (isinstance(node, ast.Constant) and isinstance(node.value, int | float | str)):
            for argument in self._step(node)[1]:
                self._check(argument, offered, depth + 1)

    def _step(self, node: ast.expr) -> tuple[_Rule, list[ast.expr]]:
        match node:
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)], [left, right]
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)], [operand]
            case ast.BoolOp(op, values):
                return _OPERATORS[type(op)], values
            case ast.IfExp(test, body, otherwise):
                return _FUNCTIONS["where"], [test, body, otherwise]
            case ast.Compare(left, ops, rest) if all(type(op) in _COMPARISONS for op in ops):

                def chain(*sides: Any) -> Any:
                    links = zip(ops, pairwise(sides), strict=True)
                    return reduce(np.logical_and, (_COMPARISONS[type(o)](*s) for o, s in links))

                return _logical(chain), [left, *rest]
            case ast.Call(ast.Name(name), arguments, []):
                if name not in _FUNCTIONS:
                    advice = suggestion(name, _FUNCTIONS)
                    raise InputError(f"{self.text!r}: there is no function {name!r}. {advice}")
                if len(arguments) != (wanted := len(_FUNCTIONS[name]) - 1):
                    raise InputError(
                        f"{self.text!r}: {name}() takes {wanted}, not {len(arguments)}."
                    )
                return _FUNCTIONS[name], arguments
        raise InputError(
            f"{self.text!r}: {ast.unparse(node)!r} is not allowed. Use names, numbers, + - * / ^, "
            "comparisons, and, or, not, and functions such as exp(x)."
        )

    def __call__(self, values: Mapping[str, Any]) -> Any:
        """Arrays broadcast. The value is NaN where it is undefined."""
        return self.with_slopes(values, ())[0]

    def with_slopes(self, values: Mapping[str, Any], by: Collection[str]) -> tuple[Any, Slopes]:
        """The value, and its exact derivatives in the names `by`."""
        try:
            with np.errstate(all="ignore"):
                value, slopes = self._walk(self._tree, values, by)
                return np.asarray(value, float), slopes
        except (TypeError, ValueError):
            raise InputError(
                f"{self.text!r} uses text as a number. Compare it, as in group == 'treated'."
            ) from None
        except OverflowError:
            raise InputError(f"{self.text!r:.200} holds a number that is too large.") from None

    def conditions(self, values: Mapping[str, Any]) -> list[Any]:
        """The value of each comparison inside: the expression can jump only where one changes."""
        found = (node for node in ast.walk(self._tree) if isinstance(node, ast.Compare))
        with np.errstate(all="ignore"):
            return [self._walk(node, values, ())[0] for node in found]

    def _walk(
        self, node: ast.expr, values: Mapping[str, Any], by: Collection[str]
    ) -> tuple[Any, Slopes]:
        if isinstance(node, ast.Constant):
            constant: Any = node.value
            return constant if isinstance(constant, str) else np.float64(constant), {}
        if isinstance(node, ast.Name):
            value = values[node.id] if node.id in self.names else np.float64(np.pi)
            return value, {node.id: 1.0} if node.id in by else {}
        (function, *derivatives), nodes = self._step(node)
        arguments, inner = zip(*(self._walk(part, values, by) for part in nodes), strict=True)
        value = function(*arguments)
        slopes = Slopes()
        for derivative, below in zip(derivatives, inner, strict=False):
            outer = derivative(*arguments, value) if below else 0.0
            for name, slope in below.items():
                term = _times(outer, slope)
                slopes[name] = slopes[name] + term if name in slopes else term
        return value, slopes


def _times(a: Any, b: Any) -> Any:
    """A product in which an exact zero wins, as in the slope of (x / k)^0.5 at x = 0."""
    for one, other in ((a, b), (b, a)):
        if isinstance(one, float) and one == 1:
            return other
    product = a * b
    return np.where((a == 0) | (b == 0), 0.0, product) if np.isnan(np.sum(product)) else product
