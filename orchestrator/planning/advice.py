"""The main job: from a posterior to the robust operator, the ranked experiments and the plan."""

from collections.abc import Callable, Collection

import numpy as np

from mocu.arrays import Floats
from mocu.engine.posterior import ROOT, Posterior
from mocu.experiments.trials import Trial
from mocu.planning.batch import best_batch
from mocu.planning.design import Design
from mocu.planning.oracle import Oracle
from mocu.planning.plan import write_plan
from mocu.planning.rules import Rules
from mocu.planning.selection import select
from mocu.results import Details, Findings, Plan, Ranked, Result
from mocu.sampling.cost_quantiles import cost_quantiles
from mocu.sampling.errors import errors_of


def advise(
    posterior: Posterior,
    design: Design,
    findings: Callable[[Posterior, Plan], Findings[Details]],
    ruled_out: Collection[int] = (),
    *,
    batch: int | None = None,
    full: bool = False,
) -> Result[Details]:
    problem, oracle = posterior.problem, Oracle(posterior)
    rules = Rules.of(problem, design, posterior.history, ruled_out, posterior.tie)
    on_offer, entropy = bool(rules.allowed(ROOT).any()), design.policy == "entropy"
    if on_offer:
        oracle.outlook(ROOT)  # its sums also give the posterior's totals, which saves a pass
    errors = errors_of(posterior, with_gains=on_offer)
    experiments = rank(oracle, rules, errors.gains, entropy) if on_offer else ()
    plan = write_plan(select(design, oracle, rules), design.policy, design.seed)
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
        batch=None if batch is None else best_batch(oracle, rules, batch, entropy),
        utilities=problem.utilities,
        cost_name=problem.cost_name,
        details=found.details,
        cost_quantiles=cost_quantiles(posterior) if full else (),
        extra=(*errors.notes, *found.sections),
        extra_leads=found.lead,
    )


def rank(
    oracle: Oracle, rules: Rules, errors: Floats | None = None, with_information: bool = False
) -> tuple[Ranked, ...]:
    """The experiments on offer, by remaining MOCU plus weighted price."""
    offered, catalogue = np.flatnonzero(rules.allowed(ROOT)[0]), oracle.posterior.problem.catalogue
    outlook, mocu = oracle.outlook(ROOT), oracle.posterior.mocu
    remaining = rules.by_experiment(outlook.chance * outlook.left)[0]
    # Rounding must not pass for a gain, or for a loss.
    remaining[remaining > mocu - 1e-3 * rules.tie] = mocu
    information = oracle.information(ROOT)[0] if with_information else None
    return tuple(
        Ranked(
            name=catalogue.experiments[k].name,
            remaining_mocu=float(remaining[k]),
            gain=float(mocu - remaining[k]),
            price=float(rules.price[k]),
            net_gain=float(mocu - remaining[k] - rules.charge[k]),
            information=None if information is None else float(information[k]),
            standard_error=None if errors is None else float(errors[k]),
            lower_bound=isinstance(trial := catalogue.measurements[k], Trial) and trial.coarse,
        )
        for k in offered[_ascending((remaining + rules.charge)[offered], rules.tie)]
    )


def _ascending(values: Floats, tie: float) -> list[int]:
    """Sort, leaving values within `tie` of the least of their group in their own order."""
    keys, anchor = [], -np.inf
    for k in np.argsort(values).tolist():
        anchor = values[k] if values[k] > anchor + tie else anchor
        keys.append((anchor, k))
    return [k for _, k in sorted(keys)]
