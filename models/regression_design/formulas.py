"""Model matrices, by formulaic. It runs terms as Python, so each is checked first."""

import ast
import re
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula
from formulaic.errors import FormulaicError

from mocu.arrays import Floats
from mocu.errors import InputError, suggestion
from mocu.memory import require_memory
from mocu.models.regression_design.region import Region
from mocu.models.regression_design.terms import checked_terms

MAX_COEFFICIENTS = 500
_CONTEXT = {name: getattr(np, name) for name in ("sqrt", "sin", "cos", "tan", "abs", "log1p", "pi")}
_CONTEXT |= {"min": np.minimum, "max": np.maximum}
_WORDS = {*_CONTEXT, "I", "C", "log", "log2", "log10", "exp", "poly", "bs", "cr", "cc", "center"}
_WORDS |= {"scale", "contr.sum", "contr.treatment", "contr.helmert", "contr.poly", "contr.diff"}
_WORDS |= {f"np.{f.__name__}" for f in _CONTEXT.values() if callable(f)}
_WORDS |= {"np.log", "np.exp", "np.pi", "np.abs"}
_SYNTAX = ast.BinOp | ast.UnaryOp | ast.Compare | ast.Call | ast.keyword | ast.Constant
_SYNTAX |= ast.List | ast.Tuple | ast.USub | ast.UAdd | ast.cmpop
_SYNTAX |= ast.Add | ast.Sub | ast.Mult | ast.Div | ast.Pow


class ModelMatrix:
    """The columns of a formula. Knots, centres and codings are fixed by the region."""

    def __init__(self, text: str, region: Region) -> None:
        self._region = region
        self.factors: list[str] = []
        try:
            formula: Any = Formula(checked_terms(text))
            for factor in {factor: None for term in formula for factor in term.factors}:
                if factor.eval_method.value == "lookup":
                    self._use(factor.expr)
                elif factor.eval_method.value == "python":
                    self._check_python(factor.expr)
        except (FormulaicError, SyntaxError, RecursionError, AttributeError) as error:
            raise InputError(f"{text!r} is not a formula: {_first_line(error)}") from None
        if not self.factors:
            raise InputError(f"{text!r} uses no factor. Choose from {', '.join(region.names)}.")
        self._require_room(formula)
        matrix = self._evaluate(formula, even := region.evenly_spaced())
        self._spec = matrix.model_spec
        self.names = [_short(name) for name in self._spec.column_names]
        if len(self.names) > MAX_COEFFICIENTS:
            raise _too_many(len(self.names))
        self.on_candidates = (
            self._finite(matrix, even) if even is region.points else self(region.points)
        )

    def __call__(self, points: Floats) -> Floats:
        """(coefficients, points)"""
        return self._finite(self._evaluate(self._spec, points), points)

    def _use(self, name: str) -> None:
        if name not in self._region.names:
            raise InputError(f"{name!r} is not a factor. {suggestion(name, self._region.names)}")
        if name not in self.factors:
            self.factors.append(name)

    def _check_python(self, term: str) -> None:
        for name in re.findall("`([^`]*)`", term):
            self._use(name)
        pending: list[ast.AST] = [ast.parse(re.sub("`[^`]*`", "pi", term), mode="eval").body]
        while pending:
            node = pending.pop()
            if isinstance(node, ast.Name | ast.Attribute):
                if (word := ast.unparse(node)) in self._region.names and word.isidentifier():
                    self._use(word)
                elif word not in _WORDS:
                    advice = suggestion(word, [*self._region.names, *sorted(_WORDS)])
                    raise InputError(f"{word!r} in {term!r} is no factor or function. {advice}")
            elif isinstance(node, _SYNTAX) and not _unbounded(node):
                pending += ast.iter_child_nodes(node)
            else:
                raise InputError(f"the term {term!r} may hold only factors, numbers and functions.")

    def _require_room(self, formula: Any) -> None:
        levels = {axis.name: len(axis.labels) - 1 for axis in self._region.axes if axis.labels}
        columns = sum(
            int(np.prod([levels.get(f.expr, 1) for f in term.factors])) for term in formula
        )
        if columns > MAX_COEFFICIENTS:
            raise _too_many(columns)
        size = 24 * columns * len(self._region.points)
        require_memory(size, "the model matrix of the candidates", "Use fewer levels.")

    def _evaluate(self, formula: Any, points: Floats) -> Any:
        frame = {
            axis.name: pd.Categorical.from_codes(column.astype(int), axis.labels)
            if axis.labels
            else column
            for axis, column in zip(self._region.axes, points.T, strict=True)
            if axis.name in self.factors
        }
        try:
            with np.errstate(all="ignore"):
                return formula.get_model_matrix(
                    pd.DataFrame(frame), context=_CONTEXT, output="numpy", na_action="ignore"
                )
        except (FormulaicError, ValueError, TypeError) as error:
            raise InputError(f"the formula cannot be evaluated: {_first_line(error)}") from None

    def _finite(self, matrix: Any, points: Floats) -> Floats:
        columns = np.ascontiguousarray(np.asarray(matrix, float).T)
        if not np.isfinite(columns).all():
            column, point = np.argwhere(~np.isfinite(columns))[0]
            where = self._region.settings(points[[point]])[0]
            raise InputError(f"the term {self.names[column]} is not finite at {where}.")
        return columns


def _unbounded(node: ast.AST) -> bool:
    """Whether it could take any time or memory, as 9**9**9 does."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow):
        return any(isinstance(part, ast.Pow) for part in ast.walk(node.right))
    return False


def _too_many(count: int) -> InputError:
    return InputError(f"there are {count:,} coefficients or more; the limit is {MAX_COEFFICIENTS}.")


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def _short(name: str) -> str:
    return re.sub(r"\bI\((\w+|\w*\([^()]*\)) \*\* ([\d.]+)\)", r"\1^\2", name)
