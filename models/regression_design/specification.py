"""A study, read and checked: the region, the models with their priors, and the size."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from mocu.arrays import Floats
from mocu.errors import InputError, located, suggestion
from mocu.inputs.priors.joint import JointPrior, Values
from mocu.inputs.quantities import Quantity
from mocu.models.regression_design.information import triangle, weighted_rows
from mocu.models.regression_design.region import Region, region_of_factors, region_of_rows
from mocu.models.regression_design.response import MATRIX, SCALE, Inputs, Response
from mocu.models.regression_design.runs import Given, Source, read_candidates, read_runs
from mocu.models.regression_design.schema import Criterion, Regression, RegressionDesign, Rival
from mocu.models.regression_design.targets import Target, root_of, square, target_of
from mocu.planning.design import Design
from mocu.sampling.quadrature import SAMPLED, Nodes, smooth_rule

if TYPE_CHECKING:
    from mocu.models.regression_design.formulas import ModelMatrix

NEGLIGIBLE = 1e-15
"""Quadrature reaches far into the tails, where a model may be undefined. Lighter nodes go."""
NO_DRAWS = Nodes({}, np.ones(1), "exact")


@dataclass(frozen=True)
class Member:
    """One of the rival models, or the only one."""

    name: str | None
    weight: float
    response: Response
    nodes: Nodes
    targets: tuple[Target, ...]
    precision: Floats
    """Rows A with A'A = R, the prior precision."""
    earlier: tuple[Inputs, Floats] | None
    """Runs already made, and their counts."""
    averaging: str
    """The method of the nodes, or of those from which the precision was taken."""

    def beside(self, draws: Values) -> Floats:
        """The factor of the information that the new runs add to."""
        rows = [self.precision[None]]
        if self.earlier:
            inputs, counts = self.earlier
            rows.append(weighted_rows(self.response.information(draws, inputs), counts))
        return triangle(*rows)


class Specification:
    """A design's weights are shares of `size`: of the runs, or of the budget."""

    def __init__(self, model: RegressionDesign, design: Design) -> None:
        self.model = model
        self.seed = design.seed if model.seed is None else model.seed
        self.region = _region(model)
        if model.budget and design.budget not in (None, model.budget):
            raise InputError("give `budget` in [model] or in [design], not in both.")
        self.budget = model.budget or design.budget
        if model.exact in ("rounding", "exchange") and not (self.budget or model.runs):
            raise InputError("`exact` needs a size: give `runs`, or `cost` and `budget`.")
        if self.budget and model.cost is None:
            raise InputError("a `budget` needs `cost`, the cost of one run.")
        if self.budget and model.runs:
            raise InputError("give the size as `runs` or as a `budget`, not both.")
        self._cost = None
        if model.cost is not None:
            self._cost = Quantity("cost", model.cost, self.region.names, model.functions)
        self.priced = self._cost is not None and (bool(self.budget) or not model.runs)
        sliding = {self.region.names[k] for k in self.region.intervals}
        self.cost_slides = self.priced and bool(self._cost and sliding & set(self._cost.names))
        self.size = float(self.budget or model.runs or 1)
        self.size_text = f"a budget of {self.size:g}" if self.budget else f"N = {self.size:.0f}"
        rivals = model.rivals or [Rival()]
        self._given = [_inherited(rival, model) for rival in rivals]
        self.names = _numbered(
            [
                r.name or g.formula or _called(g.predictor)
                for r, g in zip(rivals, self._given, strict=True)
            ]
        )
        self._places = [f"rival {name!r}" if model.rivals else None for name in self.names]
        self._matrices: list[ModelMatrix | None] = []
        self.priors: list[JointPrior] = []
        self._nodes: list[Nodes] = []
        self._responses: list[Response] = []
        for given, place in zip(self._given, self._places, strict=True):
            with located(place):
                self._add(given)
        sources: list[Any] = [*self._matrices, *self._responses]
        used = {name for source in sources if source for name in source.factors}
        self._modelled = [name for name in self.region.names if name in used]
        if not used:
            raise InputError(f"the model uses none of the factors {', '.join(self.region.names)}.")
        ruled = {*self.region.conditioned, *(self._cost.names if self._cost else ())}
        if idle := [name for name in model.factors if name not in used | ruled]:
            raise InputError(
                f"the factor {idle[0]!r} is not in the model, so any setting of it would do. Add "
                "it to the model, or take it out of `factors`."
            )
        self._earlier = self.read("earlier", model.earlier)
        if self._earlier and not self._earlier.counted:
            raise InputError("earlier: give the `runs` made at each point, and not a weight.")
        self.candidates = self.inputs(self.region.points)
        total = sum(rival.weight for rival in rivals)
        self.members = [self._member(k, rival.weight / total) for k, rival in enumerate(rivals)]
        if any(self._matrices):
            self._require_parameters_used()
        self.informed = any(len(m.precision) or m.earlier for m in self.members)
        """Whether there is information beside the new runs, so that the optimum depends on N."""
        if self.informed and not (self.budget or model.runs):
            raise InputError(
                "with a prior precision or earlier runs, the best design depends on its size. "
                "Give `runs`, or `cost` and `budget`."
            )

    def _require_parameters_used(self) -> None:
        """A misspelt coefficient would otherwise lose its prior without a word."""
        used = {name for prior in self.priors for name in prior.parents}
        for member in self.members:
            curves = (q for t in member.targets for q in t.quantities if isinstance(q, Quantity))
            used |= member.response.uses.union(*(curve.names for curve in curves))
        for name in (name for given in self._given for name in given.parameters):
            if name not in used:
                advice = suggestion(name, self.members[0].response.names)
                raise InputError(f"parameters: nothing in the model uses {name!r}. {advice}")

    def _add(self, given: Regression) -> None:
        matrix = None
        if given.formula is not None:
            from mocu.models.regression_design.formulas import ModelMatrix

            with located("formula"):
                matrix = ModelMatrix(given.formula, self.region)
        prior = JointPrior(given.parameters)
        nodes = without_tails(smooth_rule(prior, self.model.draws, self.seed))
        columns = matrix.names if matrix else None
        self._responses.append(
            Response(given, self.region, nodes.values, columns, self.model.functions)
        )
        self._matrices.append(matrix)
        self.priors.append(prior)
        self._nodes.append(nodes)

    def _member(self, k: int, weight: float) -> Member:
        response, nodes = self._responses[k], self._nodes[k]
        targets = []
        with located(self._places[k]):
            for criterion in self.model.criterion:
                with located(f"criterion {criterion.name or criterion.type}"):
                    predicted = partial(self._predicted, criterion, k)
                    targets.append(
                        target_of(
                            criterion, response, nodes.values, self.model.functions, predicted
                        )
                    )
            precision = _precision(self._given[k], response, nodes)
        sampled_precision = nodes.method == SAMPLED and _from_parameters(self._given[k], response)
        if response.linear and all(target.fixed for target in targets):
            nodes = NO_DRAWS
        made = self._earlier
        earlier = (self.inputs(made.points, False)[k], made.amounts) if made else None
        name = self.names[k] if self.model.rivals else None
        averaging = SAMPLED if sampled_precision else nodes.method
        return Member(name, weight, response, nodes, tuple(targets), precision, earlier, averaging)

    def redrawn(self, k: int, nodes: Nodes) -> Member:
        """A member under other nodes of its prior."""
        member = self.members[k]
        nodes = without_tails(nodes)
        if nodes.method == SAMPLED:
            member = replace(member, precision=_precision(self._given[k], member.response, nodes))
        return replace(member, nodes=nodes) if member.nodes.values else member

    def _predicted(self, criterion: Criterion, k: int) -> tuple[Inputs, Floats]:
        given = self.read("at", criterion.at)
        points, weights = given[:2] if given else self.region.uniform()
        return self.inputs(points, False)[k], weights / weights.sum()

    def read(self, key: str, source: Source | None, costed: bool = False) -> Given | None:
        """A table of runs. It must have the factors of the cost only if it is to be `costed`."""
        priced = self._cost.names if costed and self._cost else []
        needed = [name for name in self.region.names if name in self._modelled + priced]
        with located(key):
            return None if source is None else read_runs(source, self.region, needed)

    def costs(self, points: Floats) -> Floats | None:
        if self._cost is None:
            return None
        costs = self._cost(self.region.columns(points))
        if not (good := np.isfinite(costs) & (costs > 0)).all():
            at = int(good.argmin())
            where = self.region.settings(points[[at]])[0]
            raise InputError(
                f"cost: a run must cost more than 0, but costs {costs[at]:g} at {where}."
            )
        return costs

    def shares(self, points: Floats) -> Floats:
        """The weight of one run at each point."""
        costs = self.costs(points) if self.priced else None
        return (np.ones(len(points)) if costs is None else costs) / self.size

    def inputs(self, points: Floats, per_cost: bool = True) -> list[Inputs]:
        """For each model. Under costs, f is scaled to what one unit of cost buys."""
        columns = self.region.columns(points)
        found = []
        listed = self.region.find(points) if any(self._matrices) else None
        for matrix, response in zip(self._matrices, self._responses, strict=True):
            shown = response.factors if response.linear else self._modelled
            inputs = {name: columns[name] for name in shown}
            if matrix:
                inputs[MATRIX] = (
                    matrix(points) if listed is None else matrix.on_candidates[:, listed]
                )
            if per_cost and self.priced:
                inputs[SCALE] = (self.shares(points) * self.size) ** -0.5
            found.append(inputs)
        return found


def without_tails(nodes: Nodes) -> Nodes:
    kept = nodes.weights > NEGLIGIBLE * nodes.weights.max()
    values = {name: x[kept] for name, x in nodes.values.items()}
    return Nodes(values, nodes.weights[kept] / nodes.weights[kept].sum(), nodes.method)


def _called(given: Any) -> str:
    return given if isinstance(given, str) else getattr(given, "__name__", "")


def _numbered(names: list[str]) -> list[str]:
    return [f"{name} ({k + 1})" if names.count(name) > 1 else name for k, name in enumerate(names)]


def criterion_names(criteria: list[Criterion]) -> list[str]:
    def usual(criterion: Criterion) -> str:
        words = [_called(of) for of in criterion.of]
        return f"{criterion.type} of {', '.join(words)}" if words and all(words) else criterion.type

    return _numbered([criterion.name or usual(criterion) for criterion in criteria])


def _region(model: RegressionDesign) -> Region:
    if model.candidates is None:
        return region_of_factors(model.factors, model.where)
    texts: list[Any] = [model.cost, *model.where]
    texts += [text for m in (model, *model.rivals) for text in (m.formula, m.predictor, m.sd)]
    mentioned = " ".join(text for text in texts if isinstance(text, str))
    with located("candidates"):
        columns = read_candidates(model.candidates, mentioned)
    return region_of_rows(columns, model.where)


def _inherited(rival: Rival, model: RegressionDesign) -> Regression:
    own = set(rival.model_fields_set)
    for group in ({"formula", "predictor"}, {"prior_precision", "prior_covariance"}):
        own |= group if own & group else set()
    keys = {key: getattr(rival if key in own else model, key) for key in Regression.model_fields}
    keys["parameters"] = model.parameters | rival.parameters
    return Regression.model_construct(**keys)


def _from_parameters(given: Regression, response: Response) -> bool:
    """Whether the prior precision is that of `parameters`."""
    stated = given.prior_precision
    by_default = stated is None and given.prior_covariance is None and response.linear
    return by_default or stated == "parameters"


def _precision(given: Regression, response: Response, nodes: Nodes) -> Floats:
    names, stated = response.names, given.prior_precision
    if given.prior_covariance is not None:
        with located("prior_covariance"):
            if stated is not None:
                raise InputError("give this or `prior_precision`, not both.")
            return _inverse_root(square(given.prior_covariance, names))
    with located("prior_precision"):
        if stated is not None and stated != "parameters":
            return root_of(square(stated, names))
        uncertain = [name in nodes.values and np.ptp(nodes.values[name]) > 0 for name in names]
        rows = np.zeros((sum(uncertain) if _from_parameters(given, response) else 0, len(names)))
        if len(rows):
            draws = np.array([nodes.values[name] for name in np.array(names)[uncertain]])
            covariance = np.atleast_2d(np.cov(draws, aweights=nodes.weights, bias=True))
            rows[:, uncertain] = _inverse_root(covariance)
        elif stated:
            raise InputError("no coefficient has a prior with any spread in `parameters`.")
        return rows


def _inverse_root(covariance: Floats) -> Floats:
    root = root_of(covariance)
    if len(root) < len(covariance):
        raise InputError("the prior covariance is singular, so it has no precision.")
    return np.asarray(np.linalg.inv(root).T, float)
