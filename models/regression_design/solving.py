"""From a study to its answer: the optimum of each criterion, of their combination, and in runs."""

from functools import partial
from typing import Any, Unpack

import numpy as np

from mocu.arrays import Floats, log
from mocu.engine.backend import Options, Shards
from mocu.engine.connection import backend_for, loaded
from mocu.errors import InputError, located
from mocu.models.regression_design.answer import (
    Certificate,
    Compared,
    CriterionValue,
    ExactDesign,
    OptimalDesign,
)
from mocu.models.regression_design.averages import Averages
from mocu.models.regression_design.constrained import optimise_within_limits, shortfalls
from mocu.models.regression_design.continuous import Optimum, optimise
from mocu.models.regression_design.exact import exact_design
from mocu.models.regression_design.moments import require_finite_logarithms, require_finite_variance
from mocu.models.regression_design.objective import Aim, Objective, weighed
from mocu.models.regression_design.profiles import Profiles
from mocu.models.regression_design.runs import Given
from mocu.models.regression_design.schema import RegressionDesign
from mocu.models.regression_design.scoring import Scorer, scorer
from mocu.models.regression_design.specification import (
    Specification,
    criterion_names,
)
from mocu.planning.design import Design

MEASURES = {
    "D": "log determinant of the precision",
    "A": "sum of variances",
    "c": "variance",
    "prediction": "mean variance of a prediction",
}


def solve(
    model: RegressionDesign, title: str, design: Design, **options: Unpack[Options]
) -> OptimalDesign:
    spec = Specification(model, design)
    own = spec.read("compare", model.compare, costed=True)
    require_finite_logarithms(spec)
    workload = Averages(title, spec.members, spec.candidates, spec.size)
    with backend_for(workload, **options) as on, loaded(workload, on, **options) as shards:
        search = _Search(spec, workload, shards)
        with scorer(search.everything, search.optimum.witness, search.mix, on) as scoring:
            return _Rating(search, scoring).answer(own, on.place)


class _Search:
    """The continuous optimum, and those of each criterion and each rival alone."""

    def __init__(self, spec: Specification, workload: Averages, shards: Shards) -> None:
        self.spec = spec
        criteria = spec.model.criterion
        self.names = criterion_names(criteria)
        tolerance = -np.log(spec.model.efficiency)
        self.targets = [target for member in spec.members for target in member.targets]
        weights = [member.weight for member in spec.members]
        self.rows = np.kron(weights, np.eye(len(criteria))).astype(float)
        """(criteria, terms): a criterion's score is the mean over the rival models."""
        shares = np.array([criterion.share for criterion in criteria])
        self.shares = shares / shares.sum()
        self.mix = shares / shares.sum() @ self.rows
        self.single = int(self.mix.argmax()) if np.count_nonzero(self.mix) == 1 else None
        """The one term that is optimised, if there is only one."""
        self.objective = Objective(spec, workload, shards, Aim.plain(self.mix))

        def alone(mix: Floats) -> Optimum:
            return optimise(self.objective.aimed(Aim.plain(mix)), tolerance)

        self.each = []
        for c, row in enumerate(self.rows):
            self.each.append(alone(row))
            require_finite_variance(spec, c, self.names[c], self.each[c].witness.design)
        self.each_term = self.each
        if len(spec.members) > 1:
            self.each_term = [alone(unit) for unit in np.eye(len(self.targets))]
        limited = [c for c, criterion in enumerate(criteria) if criterion.at_least]
        self.wanted: Floats = np.array([criteria[c].at_least for c in limited], float)
        self.limited = [self.names[c] for c in limited]
        if limited:
            best = [weighed(self.rows[c], self.each[c].scores) for c in limited]
            floors = np.array(best) + log(self.wanted)
            aim = Aim(self.mix, self.rows[limited], floors, np.zeros(len(limited)))
            self.objective = self.objective.aimed(aim)
            self.optimum, self.bound = optimise_within_limits(
                self.objective, tolerance, self.limited, self.wanted
            )
        else:
            self.optimum = self.each[0] if len(criteria) == 1 else alone(self.mix)
            self.bound = self.optimum.witness.bound
        self.everything = self.objective.aimed(Aim.plain(np.ones(len(self.targets))))
        self.scores = self.optimum.scores
        if not self.objective.aim.terms.all():
            self.scores = self.everything.scores(*self.optimum.design)


class _Rating:
    """The answer. Its `scores` are a scorer's, with rows that show their errors."""

    def __init__(self, search: _Search, scoring: Scorer) -> None:
        self._search = search
        self._spec = search.spec
        self._scorer = scoring
        self._scores = scoring.of_chosen(search.optimum.design, search.scores)

        def scored(optimum: Optimum) -> Floats:
            if optimum is search.optimum:
                return self._scores
            return scoring.of_chosen(optimum.design, optimum.scores)

        each = [scored(optimum) for optimum in search.each]
        self._best = [weighed(row, x.T) for row, x in zip(search.rows, each, strict=True)]
        terms = each if search.each_term is search.each else map(scored, search.each_term)
        self._best_terms = np.column_stack([x[:, term] for term, x in enumerate(terms)])

    def answer(self, own: Given | None, ran: str) -> OptimalDesign:
        spec, search = self._spec, self._search
        points, weights = search.optimum.design
        shown = weights / spec.shares(points)
        columns = {"weight": shown / shown.sum()}
        if spec.priced:
            columns["budget_share"] = weights
        certificate, unit = self._certificate()
        value, error = self._value(self._scores)
        sized = spec.budget or spec.model.runs
        return OptimalDesign(
            title=search.objective.workload.name,
            criterion=" and ".join(
                n for n, s in zip(search.names, search.shares, strict=True) if s
            ),
            measure=self._measure(),
            value=value,
            value_error=error,
            design=self._rows(points, **columns),
            certificate=certificate,
            criteria=self._by_criterion(self._scores),
            exact=self._exact() if sized and spec.model.exact != "none" else None,
            compared=self._compared(own) if own else None,
            coefficients={
                n: m.response.names for n, m in zip(spec.names, spec.members, strict=True)
            },
            candidates=len(spec.region.points),
            draws=search.objective.workload.models,
            averaging=max(member.averaging for member in spec.members),
            ran=ran,
            _figures=Profiles(spec.region, search.optimum, unit).figures(),
        )

    def _rows(self, points: Floats, **columns: Any) -> tuple[Any, ...]:
        settings = self._spec.region.settings(points)
        return tuple(
            {"point": settings[k]} | {key: column[k].item() for key, column in columns.items()}
            for k in np.lexsort(points.T[::-1].round(9))
        )

    def _natural(self, term: int, scores: Floats, total: bool = False) -> float:
        """A term's log determinant or trace: for one run, unless `total` or informed."""
        target = self._search.targets[term]
        score = scores[term] + (np.log(self._spec.size) if total or self._spec.informed else 0)
        return float(np.exp(-score) if target.measure == "trace" else target.rank * score)

    def _value(self, scores: Floats, total: bool = False) -> tuple[float, float | None]:
        if (term := self._search.single) is not None:
            return self._scorer.estimate(partial(self._natural, term, total=total), scores)
        return self._efficiency(self._search.mix, scores, self._best_terms @ self._search.mix)

    def _efficiency(self, mix: Floats, scores: Floats, best: Floats) -> tuple[float, float | None]:
        return self._scorer.estimate(lambda x, top: np.exp(weighed(mix, x) - top), scores, best)

    def _relative(self, scores: Floats) -> tuple[float, float | None]:
        mix = self._search.mix
        return self._efficiency(mix, scores, weighed(mix, self._scores.T))

    def _measure(self) -> str:
        spec, term = self._spec, self._search.single
        if term is None:
            return "geometric mean of the efficiencies"
        mean = "expected " if len(spec.members[0].nodes.weights) > 1 else ""
        unit = "unit of cost" if spec.priced else "run"
        scope = "after all runs" if spec.informed else f"for one {unit}"
        return f"{mean}{MEASURES[spec.model.criterion[term].type]} {scope}"

    def _certificate(self) -> tuple[Certificate, float]:
        """And the factor from the gradient of the score to the customary sensitivity d(x)."""
        search = self._search
        witness = search.optimum.witness
        unit = size = 1.0
        if (term := search.single) is not None:
            size = self._spec.size if self._spec.informed else 1.0
            target = search.targets[term]
            unit = self._natural(term, search.scores) if target.measure == "trace" else target.rank
        gap = max(search.bound - float(weighed(search.mix, search.scores)), 0.0)
        fresh = None
        if self._scorer.fresh:
            fresh = float(np.exp(-gap - self._scorer.gap(search.objective.aim.terms * 1.0)))
        certificate = Certificate(
            efficiency=float(np.exp(-gap)),
            efficiency_on_fresh_draws=fresh,
            gap=gap * unit,
            max_sensitivity=witness.top * unit / size,
            mean_sensitivity=witness.state.level * unit / size,
            over="intervals" if len(self._spec.region.intervals) else "candidates",
        )
        return certificate, unit / size

    def _by_criterion(self, scores: Floats) -> tuple[CriterionValue, ...]:
        members, criteria = self._spec.members, self._spec.model.criterion
        units = np.eye(scores.shape[1])
        found = []
        for c, (name, criterion) in enumerate(zip(self._search.names, criteria, strict=True)):
            if len(members) > 1:
                rated = _capped(*self._efficiency(self._search.rows[c], scores, self._best[c]))
                found.append(CriterionValue(name, None, None, None, *rated, criterion.at_least))
            for k, member in enumerate(members):
                term = k * len(criteria) + c
                value, error = self._scorer.estimate(partial(self._natural, term), scores)
                rated = _capped(*self._efficiency(units[term], scores, self._best_terms[:, term]))
                floor = None if member.name else criterion.at_least
                found.append(
                    CriterionValue(name, member.name, _finite(value), error, *rated, floor)
                )
        return tuple(found)

    def _exact(self) -> ExactDesign:
        spec, search = self._spec, self._search
        exact = exact_design(search.objective, search.optimum)
        design = exact.measure(search.objective)
        own = search.everything.scores(*design)
        if not np.isfinite(own[search.objective.aim.terms]).all():
            raise InputError(
                f"with {spec.size_text}, the design that was found is singular. Allow more runs."
            )
        if ((slack := search.objective.aim.slack(own)) < -1e-9).any():
            reached = shortfalls(search.limited, search.wanted * np.exp(slack), search.wanted)
            raise InputError(
                f"the constraints cannot be met in whole runs with {spec.size_text}: the best "
                f"design found has {reached}. Allow more, lower an `at_least`, or set "
                '`exact = "none"`.'
            )
        scores = self._scorer.of_chosen(design, own)
        value, value_error = self._value(scores)
        total, total_error = self._value(scores, total=True)
        efficiency, efficiency_error = self._relative(scores)
        costs = spec.costs(exact.points)
        rows = self._rows(exact.points, runs=exact.counts)
        order = np.repeat(np.arange(len(rows)), [row["runs"] for row in rows])
        return ExactDesign(
            runs=len(order),
            design=rows,
            value=value,
            value_error=value_error,
            total_value=total,
            total_value_error=total_error,
            efficiency=efficiency if self._scorer.estimates else min(efficiency, 1.0),
            efficiency_error=efficiency_error,
            cost=None if costs is None else float(costs @ exact.counts),
            method=exact.method,
            criteria=self._by_criterion(scores),
            order=np.random.default_rng(spec.seed).permutation(order),
            seed=spec.seed,
        )

    def _compared(self, own: Given) -> Compared:
        total, total_error = np.inf, None
        with located("compare"):
            spent = own.amounts * self._spec.shares(own.points)
            scores = self._scorer.of_given(own.points, spent / spent.sum())
            if own.counted and self._search.single is not None:
                as_made = self._scorer.of_given(own.points, spent)
                total, total_error = self._value(as_made, total=True)
        inside = bool(self._spec.region.contains(own.points).all())
        capped = inside and not self._search.limited and not self._scorer.estimates
        value, value_error = self._value(scores)
        efficiency, efficiency_error = self._relative(scores)
        return Compared(
            runs=int(own.amounts.sum()) if own.counted else None,
            value=_finite(value),
            value_error=value_error,
            total_value=_finite(total),
            total_value_error=total_error,
            efficiency=min(efficiency, 1.0) if capped else efficiency,
            efficiency_error=efficiency_error,
            inside_region=inside,
            criteria=self._by_criterion(scores),
        )


def _capped(efficiency: float, error: float | None) -> tuple[float, float | None]:
    """Within the solver's tolerance of the best design, another may come out a hair above it."""
    return 1.0 if 1 < efficiency < 1.001 else efficiency, error


def _finite(value: float) -> float | None:
    return value if np.isfinite(value) else None
