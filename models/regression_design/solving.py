"""From a study to its answer: the optimum of each criterion, of their combination, and in runs."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from mocu.arrays import Floats, log
from mocu.engine.backend import Backend, Options, Shards
from mocu.engine.connection import backend_for, loaded
from mocu.errors import InputError, located
from mocu.models.regression_design.answer import (
    Certificate,
    Compared,
    CriterionValue,
    ExactDesign,
    OptimalDesign,
)
from mocu.models.regression_design.averages import Averages, scattered
from mocu.models.regression_design.constrained import optimise_within_limits, shortfalls
from mocu.models.regression_design.continuous import Optimum, optimise
from mocu.models.regression_design.exact import exact_design
from mocu.models.regression_design.objective import Aim, Objective, weighed
from mocu.models.regression_design.profiles import Profiles
from mocu.models.regression_design.runs import Given
from mocu.models.regression_design.schema import RegressionDesign
from mocu.models.regression_design.specification import (
    Specification,
    criterion_names,
    without_tails,
)
from mocu.planning.design import Design
from mocu.sampling.quadrature import smooth_rule

MEASURES = {
    "D": "log determinant of the precision",
    "A": "sum of variances",
    "c": "variance",
    "prediction": "mean variance of a prediction",
}
PRINTED_LEEWAY = 1e-3
"""A user's singular design may be given to four digits: see `exact_values`."""


def solve(
    model: RegressionDesign, title: str, design: Design, **options: Unpack[Options]
) -> OptimalDesign:
    spec = Specification(model, design)
    own = spec.read("compare", model.compare, costed=True)
    workload = Averages(title, spec.members, spec.candidates, spec.size)
    with backend_for(workload, **options) as on, loaded(workload, on, **options) as shards:
        return _Job(spec, workload, shards).answer(on, own)


class _Job:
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

        each = [alone(row) for row in self.rows]
        self.best = np.array([weighed(r, o.scores) for r, o in zip(self.rows, each, strict=True)])
        self.best_terms = self.best
        if len(spec.members) > 1:
            units = np.eye(len(self.targets))
            self.best_terms = np.array([alone(unit).scores @ unit for unit in units])
        limited = [c for c, criterion in enumerate(criteria) if criterion.at_least]
        self.wanted: Floats = np.array([criteria[c].at_least for c in limited], float)
        self.limited = [self.names[c] for c in limited]
        if limited:
            floors = self.best[limited] + log(self.wanted)
            aim = Aim(self.mix, self.rows[limited], floors, np.zeros(len(limited)))
            self.objective = self.objective.aimed(aim)
            self.optimum, self.bound = optimise_within_limits(
                self.objective, tolerance, self.limited, self.wanted
            )
        else:
            self.optimum = each[0] if len(criteria) == 1 else alone(self.mix)
            self.bound = self.optimum.witness.bound
        self.everything = self.objective.aimed(Aim.plain(np.ones(len(self.targets))))
        self.scores = self.optimum.scores
        if not self.objective.aim.terms.all():
            self.scores = self.everything.scores(*self.optimum.design)

    def answer(self, backend: Backend, own: Given | None) -> OptimalDesign:
        spec = self.spec
        design = self.optimum.design
        shown = design.weights / spec.shares(design.points)
        rows = self._rows(design.points, weight=shown / shown.sum())
        if spec.priced:
            rows = self._rows(
                design.points, weight=shown / shown.sum(), budget_share=design.weights
            )
        certificate, unit = self._certificate()
        methods = {member.nodes.method for member in spec.members}
        sized = spec.budget or spec.model.runs
        return OptimalDesign(
            title=self.objective.workload.name,
            criterion=" and ".join(n for n, s in zip(self.names, self.shares, strict=True) if s),
            measure=self._measure(),
            value=self._value(self.scores),
            value_error=None if methods == {"exact"} else self._error(backend),
            design=rows,
            certificate=certificate,
            criteria=self._by_criterion(self.scores),
            exact=self._exact() if sized and spec.model.exact != "none" else None,
            compared=self._compared(own) if own else None,
            coefficients={
                n: m.response.names for n, m in zip(spec.names, spec.members, strict=True)
            },
            candidates=len(spec.region.points),
            draws=self.objective.workload.models,
            averaging=max(methods),
            ran=backend.place,
            _figures=Profiles(spec.region, self.optimum, unit).figures(),
        )

    def _rows(self, points: Floats, **columns: Any) -> tuple[Any, ...]:
        settings = self.spec.region.settings(points)
        return tuple(
            {"point": settings[k]} | {key: column[k].item() for key, column in columns.items()}
            for k in np.lexsort(points.T[::-1].round(9))
        )

    def _natural(self, term: int, score: float, total: bool = False) -> float:
        """A term's log determinant or trace: for one run, unless `total` or informed."""
        target = self.targets[term]
        size = self.spec.size
        score += np.log(size) * (total or self.spec.informed)
        return float(np.exp(-score) if target.measure == "trace" else target.rank * score)

    def _value(self, scores: Floats, total: bool = False) -> float:
        if self.single is not None:
            return self._natural(self.single, scores[self.single], total)
        return float(np.exp(weighed(self.mix, scores) - self.mix @ self.best_terms))

    def _measure(self) -> str:
        if self.single is None:
            return "geometric mean of the efficiencies"
        member = self.spec.members[0]
        mean = "expected " if len(member.nodes.weights) > 1 else ""
        unit = "unit of cost" if self.spec.priced else "run"
        scope = "after all runs" if self.spec.informed else f"for one {unit}"
        return f"{mean}{MEASURES[self.spec.model.criterion[self.single].type]} {scope}"

    def _certificate(self) -> tuple[Certificate, float]:
        """And the factor from the gradient of the score to the customary sensitivity d(x)."""
        witness = self.optimum.witness
        unit = 1.0
        size = 1.0
        if (term := self.single) is not None:
            size = self.spec.size if self.spec.informed else 1.0
            trace = self.targets[term].measure == "trace"
            unit = self._value(self.scores) if trace else self.targets[term].rank
        gap = max(self.bound - float(weighed(self.mix, self.scores)), 0.0)
        region = self.spec.region
        certificate = Certificate(
            efficiency=float(np.exp(-gap)),
            gap=gap * unit,
            max_sensitivity=witness.top * unit / size,
            mean_sensitivity=witness.state.level * unit / size,
            over="intervals" if len(region.intervals) else "candidates",
        )
        return certificate, unit / size

    def _by_criterion(self, scores: Floats) -> tuple[CriterionValue, ...]:
        members = self.spec.members
        criteria = self.spec.model.criterion
        found = []
        for c, (name, criterion) in enumerate(zip(self.names, criteria, strict=True)):
            if len(members) > 1:
                efficiency = _efficiency(weighed(self.rows[c], scores) - self.best[c])
                found.append(CriterionValue(name, None, None, efficiency, criterion.at_least))
            for k, member in enumerate(members):
                term = k * len(criteria) + c
                value = _finite(self._natural(term, scores[term]))
                efficiency = _efficiency(scores[term] - self.best_terms[term])
                least = None if member.name else criterion.at_least
                found.append(CriterionValue(name, member.name, value, efficiency, least))
        return tuple(found)

    def _relative(self, scores: Floats) -> float:
        return float(np.exp(weighed(self.mix, scores) - weighed(self.mix, self.scores)))

    def _exact(self) -> ExactDesign:
        spec = self.spec
        exact = exact_design(self.objective, self.optimum)
        scores = self.everything.scores(*exact.measure(self.objective))
        if not np.isfinite(scores[self.objective.aim.terms]).all():
            raise InputError(
                f"with {spec.size_text}, the design that was found is singular. Allow more runs."
            )
        if ((slack := self.objective.aim.slack(scores)) < -1e-9).any():
            reached = shortfalls(self.limited, self.wanted * np.exp(slack), self.wanted)
            raise InputError(
                f"the constraints cannot be met in whole runs with {spec.size_text}: the best "
                f"design found has {reached}. Allow more, lower an `at_least`, or set "
                '`exact = "none"`.'
            )
        costs = spec.costs(exact.points)
        rows = self._rows(exact.points, runs=exact.counts)
        order = np.repeat(np.arange(len(rows)), [row["runs"] for row in rows])
        return ExactDesign(
            runs=len(order),
            design=rows,
            value=self._value(scores),
            total_value=self._value(scores, total=True),
            efficiency=min(self._relative(scores), 1.0),
            cost=None if costs is None else float(costs @ exact.counts),
            method=exact.method,
            criteria=self._by_criterion(scores),
            order=np.random.default_rng(spec.seed).permutation(order),
            seed=spec.seed,
        )

    def _compared(self, own: Given) -> Compared:
        with located("compare"):
            spent = own.amounts * self.spec.shares(own.points)
            scores = self.everything.scores(own.points, spent / spent.sum(), PRINTED_LEEWAY)
            total = None
            if own.counted and self.single is not None:
                as_made = self.everything.scores(own.points, spent, PRINTED_LEEWAY)
                total = _finite(self._value(as_made, total=True))
        inside = bool(self.spec.region.contains(own.points).all())
        capped = inside and not self.limited
        return Compared(
            runs=int(own.amounts.sum()) if own.counted else None,
            value=_finite(self._value(scores)),
            total_value=total,
            efficiency=min(self._relative(scores), 1.0 if capped else np.inf),
            inside_region=inside,
            criteria=self._by_criterion(scores),
        )

    def _error(self, backend: Backend) -> float:
        """How far the value moves under other rules for averaging over the prior."""
        spec = self.spec
        design = self.optimum.design
        some = spec.region.points[scattered(len(spec.region.points), 8 * self.objective.width)]
        nearby = spec.inputs(np.vstack([some, self.optimum.witness.design.points]))
        sampled = any(member.nodes.method.endswith("Carlo") for member in spec.members)
        changes = []
        for trial in range(1, 5 if sampled else 2):
            members = [
                member
                if member.nodes.method == "exact"
                else replace(
                    member,
                    nodes=without_tails(smooth_rule(prior, spec.model.draws, spec.seed, trial)),
                )
                for member, prior in zip(spec.members, spec.priors, strict=True)
            ]
            workload = Averages(self.objective.workload.name, members, nearby, spec.size)
            with loaded(workload, backend) as shards:
                scores = Objective(spec, workload, shards, Aim.plain(self.mix)).scores(*design)
            changes.append(self._value(scores) - self._value(self.scores))
        return float(np.sqrt(np.mean(np.square(changes))))


def _efficiency(shortfall: float) -> float:
    """Within the solver's tolerance of the best design, another may come out a hair above it."""
    efficiency = float(np.exp(shortfall))
    return 1.0 if 1 < efficiency < 1.001 else efficiency


def _finite(value: float) -> float | None:
    return value if np.isfinite(value) else None
