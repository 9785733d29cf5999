"""The prior of all parameters, as a function of independent standard normal *scores*.

Sampling, quadrature and Metropolis moves all work on the scores, so mixtures, hierarchies and
earlier posteriors need no density.
"""

from collections.abc import Callable, Collection, Mapping
from copy import copy
from math import isqrt, prod
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri

from mocu.arrays import Floats, Ints
from mocu.errors import InputError, located, suggestion
from mocu.inputs.expressions import Expression
from mocu.inputs.priors.distributions import at_scores, few_atoms, frozen, log_density
from mocu.inputs.priors.earlier import Draws, earlier_draws
from mocu.inputs.priors.schema import Prior

FOLDS = 8
"""Into which a table of draws is cut, to show its own sampling error."""

Values = dict[str, Any]
"""An array for each parameter, with an entry for each model."""


class Coordinate(NamedTuple):
    """What one score decides: a continuous value, or a choice among atoms with `weights`."""

    weights: Floats | None = None
    uniform: bool = False


class _Point(NamedTuple):
    """Scores (models, dimension), with the atom of each finite coordinate."""

    scores: Floats
    atoms: dict[int, Ints]


_Transform = Callable[[_Point, Values], Any]


def _subset(point: _Point, values: Values, rows: Any) -> tuple[_Point, Values]:
    atoms = {k: chosen[rows] for k, chosen in point.atoms.items()}
    return _Point(point.scores[rows], atoms), {key: x[rows] for key, x in values.items()}


class JointPrior:
    def __init__(self, parameters: Mapping[str, Prior]) -> None:
        self.names = tuple(parameters)
        self.coordinates: list[Coordinate] = []
        self._files: dict[Path, tuple[int, Draws]] = {}
        self._sorted: set[int] = set()
        """The coordinates of tables whose rows are in the order of a parameter."""
        self._priors = dict(parameters)
        self._transforms: dict[str, _Transform] = {}
        self.parents: set[str] = set()
        """Parameters on which the priors of others depend."""
        self._choices: dict[str, int] = {}
        """The coordinate of each parameter that takes one of a few values."""
        for name, prior in parameters.items():
            with located(f"parameter {name!r}"):
                if "weight" in prior.model_fields_set:
                    raise InputError("`weight` belongs to a component of a mixture.")
                self._transforms[name] = self._compile(name, prior)
                if len(prior.values or ()) > 1:
                    self._choices[name] = self.dimension - 1
        self.drawn = bool(self._files)
        """Some atoms are draws that stand for a continuous posterior."""
        cut = {
            k: _folds(self.coordinates[k].weights, k in self._sorted)
            for k, _ in self._files.values()
        }
        self.tables = {k: folds for k, folds in cut.items() if folds is not None}
        """For the coordinate of each table of draws, the fold of each row."""
        self._files = {}  # whole tables would otherwise travel to the actors
        self.at(np.zeros((1, self.dimension)))

    @property
    def dimension(self) -> int:
        return len(self.coordinates)

    @property
    def finite(self) -> bool:
        return all(coordinate.weights is not None for coordinate in self.coordinates)

    @property
    def radices(self) -> tuple[int, ...]:
        """The number of atoms of each finite coordinate."""
        return tuple(len(c.weights) for c in self.coordinates if c.weights is not None)

    def _add(self, weights: Any = None, uniform: bool = False) -> int:
        chances = None if weights is None else np.asarray(weights, float) / np.sum(weights)
        self.coordinates.append(Coordinate(chances, uniform))
        return self.dimension - 1

    def _compile(self, name: str, prior: Prior, shared: int | None = None) -> _Transform:
        """The components of a mixture use one `shared` continuous score."""
        if prior.mixture:
            choice = self._choice(prior.mixture, prior)
            if shared is None and any(map(_continuous, prior.mixture)):
                shared = self._add()
            parts = [self._compile(name, part, shared) for part in prior.mixture]
            return lambda point, known: _mixed(parts, point.atoms[choice], point, known)
        if prior.posterior:
            if prior.posterior not in self._files:
                draws = earlier_draws(prior.posterior, prior.parameter or name)
                self._files[prior.posterior] = self._add(draws.weights), draws
            k, draws = self._files[prior.posterior]
            drawn = draws.column(prior.parameter or name)
            if drawn[0] != drawn[-1] and any((x[1:] >= x[:-1]).all() for x in (drawn, drawn[::-1])):
                self._sorted.add(k)
            return lambda point, _: drawn[point.atoms[k]]
        if found := _atoms(prior):
            atoms, weights = found
            if len(atoms) == 1:
                return lambda point, _: np.repeat(atoms, len(point.scores))
            k = self._add(weights)
            return lambda point, _: atoms[point.atoms[k]]
        linked = _linked(prior, self._transforms)
        self.parents.update(name for each in linked.values() for name in each.names)
        flat = str(prior.distribution).casefold().endswith("uniform")
        k = self._add(uniform=flat) if shared is None else shared
        return lambda point, known: at_scores(
            prior.distribution, _arguments(prior, linked, known), point.scores[:, k], prior.bounds
        )

    def _choice(self, parts: list[Prior], prior: Prior) -> int:
        """The coordinate that picks a mixture's component."""
        if prior.by is None:
            return self._add(prior.weights or [part.weight for part in parts])
        if prior.by not in self._choices:
            raise InputError(
                f"`by` needs an earlier parameter with a list of values, not {prior.by!r}. "
                f"{suggestion(prior.by, self._choices)}"
            )
        if (count := len(self._priors[prior.by].values or ())) != len(parts):
            raise InputError(
                f"{prior.by!r} has {count} values, but the mixture has {len(parts)} components."
            )
        self.parents.add(prior.by)
        return self._choices[prior.by]

    def _values(self, point: _Point) -> Values:
        values: Values = {}
        for name, transform in self._transforms.items():
            with located(f"parameter {name!r}"):
                values[name] = transform(point, values)
        return values

    def _atoms_at(self, scores: Floats) -> dict[int, Ints]:
        return {
            k: weights.cumsum()
            .searchsorted(ndtr(scores[:, k]), "right")
            .clip(max=np.flatnonzero(weights)[-1])
            for k, (weights, _) in enumerate(self.coordinates)
            if weights is not None
        }

    def at(self, scores: Floats) -> Values:
        """The parameters at (models, dimension) scores."""
        return self._values(_Point(scores, self._atoms_at(scores)))

    def folds(self, scores: Floats | None) -> Ints:
        """(tables, models), for the models at `scores`, or for all those of a finite prior."""
        count = prod(self.radices) if scores is None else len(scores)
        if not self.tables:
            return np.zeros((0, count), int)
        atoms = (
            np.unravel_index(range(count), self.radices)
            if scores is None
            else self._atoms_at(scores)
        )
        return np.array([folds[atoms[k]] for k, folds in self.tables.items()])

    def within(self, fold: int) -> Self:
        """With only this fold of each table."""
        prior = copy(self)
        prior.coordinates = list(self.coordinates)
        for k, folds in self.tables.items():
            weights = np.where(folds == fold, np.asarray(self.coordinates[k].weights), 0)
            prior.coordinates[k] = Coordinate(weights / weights.sum())
        return prior

    def sample(self, count: int, rng: np.random.Generator) -> Values:
        return self.at(rng.standard_normal((count, self.dimension)))

    def log_density(self, values: Values) -> Floats:
        """Of the parameters that are not known. Each must have a continuous `distribution`."""
        total = np.zeros(len(values[self.names[0]]))
        for name, prior in self._priors.items():
            with located(f"parameter {name!r}"):
                if prior.distribution is not None and not prior.grid:
                    given = _arguments(prior, _linked(prior, self.names), values)
                    total += log_density(prior.distribution, given, prior.bounds, values[name])
                elif len(prior.values or ()) != 1:
                    raise InputError("only a named `distribution` has a density.")
        return total

    def along(self, line: int, scores: Floats) -> tuple[Values, float]:
        """For a prior with one continuous coordinate: the models at its `scores` under the
        numbered combination of atoms, and the chance of that combination."""
        point = _Point(np.repeat(scores[:, None], self.dimension, axis=1), {})
        chance = 1.0
        for k, (chances, _) in enumerate(self.coordinates):
            if chances is not None:
                line, level = divmod(line, len(chances))
                point.atoms[k] = np.full(len(scores), level)
                chance = chance * chances[level]
        return self._values(point), chance

    def listed(self, models: range, points: int = 1) -> tuple[Values, Floats]:
        """Numbered models of the product of all coordinates, and their weights.

        A continuous coordinate counts as a Gauss rule of so many `points`.
        """
        rest = np.arange(models.start, models.stop)
        point = _Point(np.zeros((len(rest), self.dimension)), {})
        weights = np.ones(len(rest))
        for k, (chances, uniform) in reversed(list(enumerate(self.coordinates))):
            if chances is None:
                scores, chances = _gauss_rule(points, uniform)
                rest, level = np.divmod(rest, points)
                point.scores[:, k] = scores[level]
            else:
                rest, level = np.divmod(rest, len(chances))
                point.atoms[k] = level
            weights *= chances[level]
        return self._values(point), weights


def _folds(chances: Any, in_order: bool) -> Ints | None:
    """Folds of equal weight; None where the rows are too few to be anything but a list.

    A chain's neighbours are alike, so rows go in batches, which are dealt back and forth. Rows
    that were sorted are no chain, and are shuffled first.
    """
    if len(chances) < 2 * FOLDS:
        return None
    batches = 2 * FOLDS * int(np.clip(isqrt(len(chances)) // (2 * FOLDS), 1, 4))
    order = np.random.default_rng(0).permutation(len(chances)) if in_order else slice(None)
    middles = np.empty(len(chances))
    middles[order] = chances[order].cumsum() - chances[order] / 2
    turns = (middles * batches).astype(int) % (2 * FOLDS)
    folds: Ints = np.minimum(turns, 2 * FOLDS - 1 - turns)
    return folds if np.bincount(folds, chances, FOLDS).all() else None


def _linked(prior: Prior, earlier: Collection[str]) -> dict[str, Expression]:
    """Those arguments of a distribution that are written in terms of earlier parameters."""
    linked = {}
    for key, text in prior.arguments.items():
        if isinstance(text, str):
            if text not in earlier and text.isidentifier() and text != "pi":
                advice = suggestion(text, earlier)
                raise InputError(f"{text!r} is not an earlier parameter. {advice}")
            linked[key] = Expression(f"`{text}`" if text in earlier else text, earlier)
    return linked


def _arguments(prior: Prior, linked: Mapping[str, Expression], known: Values) -> Values:
    return prior.arguments | {key: each(known) for key, each in linked.items()}


def _continuous(prior: Prior) -> bool:
    if prior.mixture:
        return any(map(_continuous, prior.mixture))
    return prior.distribution is not None and not _atoms(prior)


def _gauss_rule(points: int, uniform: bool) -> tuple[Floats, Floats]:
    if uniform:
        places, weights = np.polynomial.legendre.leggauss(points)
        return ndtri((places + 1) / 2), weights / 2
    scores, weights = np.polynomial.hermite_e.hermegauss(points)
    return scores, weights / weights.sum()


def _atoms(prior: Prior) -> tuple[Any, Floats] | None:
    """The values and weights of a prior that has few enough to list."""
    linked = any(isinstance(argument, str) for argument in prior.arguments.values())
    if not (prior.values or prior.grid):
        return None if linked else few_atoms(prior.distribution, prior.arguments, prior.bounds)
    atoms = np.linspace(*prior.grid) if prior.grid else np.array(prior.values)
    weights = np.array(prior.weights) if prior.weights else np.ones(len(atoms))
    if prior.distribution is not None:
        if linked:
            raise InputError("the weights of a `grid` cannot depend on another parameter.")
        distribution = frozen(prior.distribution, prior.arguments)
        with np.errstate(all="ignore"):
            weights *= (
                distribution.pdf(atoms) if hasattr(distribution, "pdf") else distribution.pmf(atoms)
            )
        if not np.isfinite(weights).all() or not weights.any():
            raise InputError("the density must be finite on the grid, and not zero everywhere.")
    return atoms, weights


def _mixed(parts: list[_Transform], choice: Ints, point: _Point, known: Values) -> Any:
    order = np.argsort(choice, kind="stable")
    groups = np.split(order, choice[order].searchsorted(np.arange(1, len(parts))))
    pieces = [part(*_subset(point, known, rows)) for part, rows in zip(parts, groups, strict=True)]
    if len({piece.dtype.kind == "U" for piece in pieces}) > 1:
        raise InputError("a mixture cannot mix text with numbers.")
    return np.concatenate(pieces)[np.argsort(order)]
