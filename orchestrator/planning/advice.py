"""The main job: from a posterior to the robust operator, the ranked experiments and the plan."""

from collections.abc import Callable, Collection, Sequence

from mocu.arrays import Floats
from mocu.engine.posterior import Posterior
from mocu.experiments.experiment import Observation
from mocu.planning.adviser import Adviser
from mocu.planning.design import Design
from mocu.results import Details, Findings, Plan, Result
from mocu.sampling.cost_quantiles import cost_quantiles
from mocu.sampling.errors import errors_of


def advise(
    posterior: Posterior,
    design: Design,
    findings: Callable[[Posterior, Plan], Findings[Details]],
    ruled_out: Collection[int] = (),
    *,
    pending: Sequence[Observation] = (),
    batch: int | None = None,
    full: bool = False,
) -> Result[Details]:
    problem, adviser = posterior.problem, Adviser(posterior, design, ruled_out, pending)
    posterior = adviser.posterior
    experiments, plan, errors = adviser.ranked(), adviser.plan(), errors_of(posterior)
    found, operators = findings(posterior, plan), posterior.operators
    evppi = dict(sorted(found.evppi.items(), key=lambda item: -item[1].value))

    def by_operator(values: Floats | None) -> dict[str, float] | None:
        pairs = zip(problem.decision.names, () if values is None else values.tolist(), strict=False)
        return {name: value for name, value in pairs if name in operators} or None

    if posterior.backend.watched:
        posterior.backend.record("MOCU", posterior.mocu)
        posterior.backend.record("effective sample size", posterior.effective_models)
    return Result(
        title=problem.name,
        mocu=posterior.mocu,
        robust=posterior.robust,
        operators={**operators, **found.rivals},
        experiments=experiments,
        plan=plan,
        models=problem.models,
        ran=posterior.backend.place,
        mocu_error=errors.mocu,
        effective_models=errors.effective_models,
        operator_errors=by_operator(errors.costs),
        gap_errors=by_operator(errors.gaps),
        evppi={name: each.value for name, each in evppi.items()},
        evppi_errors={name: each.standard_error for name, each in evppi.items() if problem.sampled},
        batch=None if batch is None else adviser.batch(batch),
        utilities=problem.utilities,
        cost_name=problem.cost_name,
        details=found.details,
        cost_quantiles=cost_quantiles(posterior) if full else (),
        extra=(*errors.notes, *found.sections),
        extra_leads=found.lead,
    )
