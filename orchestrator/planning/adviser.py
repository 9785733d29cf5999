"""Which experiment to run next, and what it and the others are worth."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from mocu.arrays import Floats, Ints, ratio
from mocu.engine.posterior import ROOT, Posterior
from mocu.experiments.experiment import Experiment, Observation
from mocu.experiments.trials import Trial
from mocu.planning.batch import Chosen, best_set, further_gains, require_size
from mocu.planning.cross_validation import QUICK_SECONDS, Achieved, CrossValidation
from mocu.planning.design import Design
from mocu.planning.oracle import Oracle, Outlook
from mocu.planning.plan import first_step, reason_to_stop, tree_of
from mocu.planning.policies import Fixed, Greedy, Policy
from mocu.planning.rules import STOP, Rules
from mocu.planning.search import search_size
from mocu.planning.selection import select
from mocu.planning.walk import WALK_SECONDS, truths_for, walk
from mocu.problem import KnownGains
from mocu.results import Batch, Plan, Ranked
from mocu.sampling.errors import bounded_gain, gain_errors, require_enough
from mocu.sampling.smoothing import denoised
from mocu.sampling.weights import standard_error

NEGLIGIBLE = 1e-4
"""As a share of the expected cost, and of the usual difference between operators."""
UNPROVEN = "on draws that did not choose it, no experiment is shown to be worth its price"


class _Corrected(Oracle):
    """MOCU after each first outcome is scaled, so that the experiments have the known `gains`."""

    def __init__(self, posterior: Posterior, rules: Rules, gains: Floats) -> None:
        super().__init__(posterior)
        self._rules, self._gains = rules, gains

    def outlook(self, beliefs: Ints) -> Outlook:
        mocu, chance, left = outlook = super().outlook(beliefs)
        if beliefs.shape[1]:
            return outlook
        owner, wanted = self._rules.owner, (mocu[:, None] - self._gains).clip(0)
        found = self._rules.by_experiment(chance * left)
        scaled = left * ratio(wanted, found)[:, owner]
        return Outlook(mocu, chance, np.where(found[:, owner] > 0, scaled, wanted[:, owner]))


class Adviser:
    """`pending` experiments are under way: their outcomes are not known, whatever they hold."""

    def __init__(
        self,
        posterior: Posterior,
        design: Design,
        ruled_out: Collection[int] = (),
        pending: Sequence[Observation] = (),
    ) -> None:
        require_enough(posterior)
        posterior = denoised(posterior)
        self.posterior, self.design, problem = posterior, design, posterior.problem
        self._under_way = tuple(each.experiment for each in pending)
        self.rules = Rules.of(
            problem, design, (*posterior.history, *pending), ruled_out, posterior.tie
        )
        self.on_offer = self.rules.allowed(ROOT)[0]
        self._by_cost = design.policy in ("greedy", "dp")
        self._validation = None
        self._shortfall = 0.0
        """By how much one step promises more than it achieves."""
        if (problem.sampled or problem.simulated) and self.on_offer.any():
            self._validation = CrossValidation(posterior, self.rules.depth + len(pending))

    def next_step(self) -> Experiment | None:
        return None if self._first == STOP or self.why_stop() else self._experiments[self._first]

    def why_stop(self) -> str | None:
        return self._objection

    @property
    def _experiments(self) -> Sequence[Experiment]:
        return self.posterior.problem.experiments

    @cached_property
    def _known(self) -> KnownGains | None:
        """The kind's own gains of every experiment, beside those under way. 0 if not on offer."""
        if self._validation is None or self.posterior.is_reweighted:
            return None
        found = self.posterior.problem.known_gains(self._under_way, np.flatnonzero(self.on_offer))
        if found is None:
            return None
        gains, errors = np.zeros((2, len(self.on_offer)))
        gains[self.on_offer], errors[self.on_offer] = found.gains, found.errors
        # None is said to gain more than MOCU, but those that might keep their order.
        places = np.argsort(np.argsort(-gains, kind="stable"))
        limits = (self.posterior.mocu - found.earlier - 2 * self.rules.tie * places).clip(0)
        excess = (gains - limits).clip(0)
        return found._replace(gains=gains - excess, errors=np.hypot(errors, excess))

    @cached_property
    def _oracle(self) -> Oracle:
        if self._known and not self._under_way:
            return _Corrected(self.posterior, self.rules, self._known.gains)
        smoothed = self._validation and self._by_cost and self._validation.oracle
        return smoothed or Oracle(self.posterior)

    def _rules_on(self, oracle: Oracle) -> Rules:
        if self._validation and self._by_cost:
            return self._validation.rules_for(oracle, self.rules)
        return self.rules

    def _set_on(self, oracle: Oracle, size: int) -> Chosen:
        entropy = self.design.policy == "entropy"
        if self._known and size == 1 and self.rules.longest and not entropy:
            net = np.where(self.on_offer, self._known.gains - self.rules.charge, 0.0)
            left = self._gains[2]
            if net.max() > self.rules.tie and left > self.rules.tolerance + self.rules.tie:
                best = _ascending(-net, self.rules.tie)[0]
                return Chosen((best,), left - self._known.gains[best], None)
        return best_set(oracle, self._rules_on(oracle), size, entropy, self._under_way)

    def _fixed(self, size: int, oracle: Oracle) -> Policy:
        """Those under way, and then the best set to add to them."""
        return Fixed(oracle, self.rules, self._under_way, self._set_on(oracle, size).members)

    def _choose_on(self, oracle: Oracle, steps: int | None = None) -> Policy:
        if self._under_way:
            return self._fixed(1, oracle)
        rules = self._rules_on(oracle)
        share = 1.0 if oracle is self._oracle else 0.25
        return select(self.design, oracle, rules.within(steps) if steps else rules, share)

    @cached_property
    def policy(self) -> Policy:
        """As chosen on all the draws."""
        return self._choose_on(self._oracle)

    @cached_property
    def _first(self) -> int:
        if isinstance(policy := self.policy, Fixed):
            return policy.added[0] if policy.added else STOP
        return first_step(policy)

    @cached_property
    def _hoped(self) -> Floats:
        """The gain of each experiment, on the draws that choose."""
        if self._known:
            return self._known.gains
        return further_gains(self._oracle, self._oracle, self.rules, self._under_way)[0]

    @cached_property
    def _objection(self) -> str | None:
        """Why not to take the policy's first step, if there is a reason."""
        if self._first == STOP:
            return self._why_none()
        if not self._by_cost:
            return None
        if self._is_negligible():
            return "what any experiment could gain is negligible against the costs"
        if self._validation and self.rules.price[self._first]:
            achieved = self._achieved
            if (
                self._hoped[self._first] <= self.rules.charge[self._first]
                and len(achieved.gain) == 2
            ):
                # It is advised only for what may follow it, so that must be counted.
                achieved = self._validated(
                    partial(self._choose_on, steps=min(3, int(self.rules.longest))), True
                )
            return self._unless_proven(achieved)
        return None

    def _why_none(self) -> str:
        reason = reason_to_stop(self.rules, self.posterior.mocu)
        relevant = self._validation.relevant if self._validation and self._by_cost else None
        unseen = relevant is not None and not (relevant & self.on_offer).any()
        if (
            unseen
            and self.rules.worth_trying(ROOT, np.array([self.posterior.mocu])).any()
            and self.rules.depth
        ):
            return "the draws show no link between the costs and what any experiment measures"
        return (
            f"{reason}, beside those under way"
            if self._under_way and reason.startswith("no ")
            else reason
        )

    def _is_negligible(self) -> bool:
        costs = np.sort(list(self.posterior.operators.values()))
        if len(costs) < 2 or not self.posterior.problem.decision.names:
            return False
        gap = float(np.median(costs[1:] - costs[0]))
        negligible = NEGLIGIBLE * (min(gap, abs(costs[0])) or gap)
        if self.policy.value is not None:
            return self._oracle.posterior.mocu - self.policy.value <= negligible
        if self._hoped[self._first] > negligible or self._under_way:
            return self._oracle.posterior.mocu <= negligible
        # Small steps may still add up, as they do after a stall.
        coarse = replace(self._rules_on(self._oracle), tie=negligible)
        return first_step(Greedy(Oracle(self._oracle.posterior), coarse)) == STOP

    def _unless_proven(self, achieved: Achieved) -> str | None:
        """Without a regression to vouch for the experiments, their gain must be significant."""
        assert self._validation
        gain = achieved.gain[-1] - achieved.gain[len(self._under_way)]
        noise = 2 * achieved.gain_error[-1] if self._validation.relevant is None else 0.0
        return None if gain > max(achieved.charge[-1], noise) else UNPROVEN

    def _validated(self, policy_on: Callable[[Oracle], Policy], dear: bool) -> Achieved:
        assert self._validation
        seed = self.design.seed
        return self._validation.achieved(
            policy_on, lambda policy: truths_for(policy, seed).count, seed, WALK_SECONDS, dear
        )

    def _is_dear(self, steps: int) -> bool:
        size = search_size(self.rules, max(1, steps + len(self._under_way)))
        return steps > 1 and size * self._oracle.belief_seconds > 10 * QUICK_SECONDS

    @cached_property
    def _achieved(self) -> Achieved:
        if self._known is None:
            return self._validated(self._choose_on, self._is_dear(self.rules.depth))
        if isinstance(policy := self.policy, Fixed):
            return self._known_set(policy.added)
        odds = policy.odds(policy.frontier(ROOT))[0]
        gain, error = odds @ self._known.gains, odds @ self._known.errors
        if self.rules.depth == 1:
            return self._as_achieved([gain], [error], odds[None])
        # The first step is a control variate. Each later one may be off by as much as it was.
        found = self._validated(self._choose_on, self._is_dear(self.rules.depth))
        steps = np.arange(len(found.gain))
        shift = gain - found.gain[:2][-1]
        return found._replace(
            gain=found.gain + shift * (steps > 0),
            gain_error=np.hypot(np.hypot(found.gain_error, error), shift * (steps - 1).clip(0)),
        )

    def _as_achieved(
        self, gains: Sequence[float], errors: Sequence[float], runs: Floats
    ) -> Achieved:
        """`runs` is (steps, experiments): how often each has been paid for by then."""
        gain, error, price, charge = (
            np.append(0.0, each)
            for each in (gains, errors, runs @ self.rules.price, runs @ self.rules.charge)
        )
        error = np.hypot(error, (gain - self.posterior.mocu).clip(0))
        return Achieved(gain, error, error, price, charge, False)

    def _known_set(self, added: Sequence[int]) -> Achieved:
        """Of those under way, and then of these beside them, taken as one step."""
        assert self._known
        gains = [self._known.earlier] * len(self._under_way)
        errors = [self._known.earlier_error] * len(self._under_way)
        runs = np.zeros((len(gains) + len(added[:1]), len(self.on_offer)))
        if added:
            found, last = self._known, added[-1]
            if len(added) > 1:
                earlier = *self._under_way, *added[:-1]
                found = self.posterior.problem.known_gains(earlier, np.array([last])) or found
                last = 0
            gains.append(found.earlier + found.gains[last])
            errors.append(np.hypot(found.earlier_error, found.errors[last]))
            runs[-1] = np.bincount(added, minlength=len(self.on_offer))
        return self._as_achieved(gains, errors, runs)

    def _achieved_by_set(self, added: Sequence[int], size: int) -> Achieved:
        """`added` is the best set of up to `size`, which is chosen anew if it must be validated."""
        if self._known:
            return self._known_set(added)
        nothing = partial(Fixed, rules=self.rules, under_way=self._under_way, added=())
        return self._validated(partial(self._fixed, size) if size else nothing, self._is_dear(size))

    @cached_property
    def _gains(self) -> tuple[Floats, Floats | None, float]:
        """What each experiment would add, its error, and MOCU after those under way."""
        if known := self._known:
            return known.gains, known.errors, max(0.0, self.posterior.mocu - known.earlier)
        own = partial(further_gains, rules=self.rules, members=self._under_way)
        if self._validation is None:
            gains, errors, fall = own(self._oracle, self._oracle)
            return gains, errors, self.posterior.mocu - fall
        shares, folds = zip(*self._validation.folds(), strict=True)
        gains, _, fall = (
            np.array(shares) @ np.array([0.0 if x is None else x for x in each])
            for each in zip(*(own(fold, fold.train) for fold in folds), strict=True)
        )
        oracle = self._validation.oracle
        hoped, of_outcomes, _ = own(oracle, oracle)
        errors = gain_errors(self.posterior, oracle.posterior)
        errors = errors if of_outcomes is None else np.hypot(errors, of_outcomes)
        left = float(np.clip(self.posterior.mocu - fall, 0, self.posterior.mocu))
        self._shortfall = float((hoped - gains)[self.on_offer].mean())
        return *bounded_gain(self.posterior, gains, hoped, errors, left), left

    def ranked(self) -> tuple[Ranked, ...]:
        """The experiments on offer, by remaining MOCU plus weighted price."""
        if not self.on_offer.any():
            return ()
        rules, (gains, errors, left) = self.rules, self._gains
        # Rounding must not pass for a gain, or for a loss.
        gains = np.where(gains < 1e-3 * rules.tie, 0.0, np.minimum(gains, left))
        entropy, offered = self.design.policy == "entropy", np.flatnonzero(self.on_offer)
        information = self._oracle.information(ROOT)[0] if entropy else None
        measurements = self.posterior.problem.catalogue.measurements
        return tuple(
            Ranked(
                name=self._experiments[k].name,
                remaining_mocu=float(left - gains[k]),
                gain=float(gains[k]),
                price=float(rules.price[k]),
                net_gain=float(gains[k] - rules.charge[k]),
                information=None if information is None else float(information[k]),
                standard_error=None if errors is None else float(errors[k]),
                lower_bound=isinstance(trial := measurements[k], Trial) and trial.coarse,
            )
            for k in offered[_ascending((rules.charge - gains)[offered], rules.tie)]
        )

    def _worth(self, achieved: Achieved) -> tuple[float, float, float]:
        """The gain, its error and the price of a policy."""
        error, of_one_step = achieved.gain_error[-1], self._gains[1]
        if self.posterior.problem.simulated and of_one_step is not None:
            error = np.hypot(error, of_one_step[self.on_offer].max())
        # Each step loses about as much to the noise of its choice as the first does.
        promised = achieved.gain[-1] + self._shortfall * (len(achieved.gain) - 1)
        gain, error = bounded_gain(
            self.posterior, achieved.gain[-1], promised, error, self.posterior.mocu
        )
        return float(gain), float(error), float(achieved.price[-1])

    def plan(self) -> Plan:
        posterior, policy, step = self.posterior, self.policy, self.next_step()
        gain, error, price = 0.0, None, 0.0
        if step is None:
            policy = Fixed(Oracle(posterior), self.rules, self._under_way, ())
        if self._validation and policy.rules.depth:
            achieved = self._achieved if step else self._achieved_by_set((), 0)
            gain, error, price = self._worth(achieved)
        elif policy.rules.depth:
            followed = walk(policy, truths_for(policy, self.design.seed))
            gain = max(0.0, posterior.mocu - float(followed.mocu[:, -1].mean()))
            error = None if followed.exact else float(standard_error(followed.mocu[:, -1]))
            price = float(followed.price[:, -1].mean())
        approximate = self.policy.approximate
        return Plan(
            policy=self.design.policy,
            method=self.policy.name if approximate else self.design.policy,
            approximate=approximate,
            steps=min(1, self.rules.depth) if self._under_way else self.rules.depth,
            first=step.full_name if step else None,
            reason=self.why_stop(),
            remaining_mocu=posterior.mocu - gain,
            expected_cost=posterior.robust.expected_cost - gain,
            expected_price=price,
            standard_error=error,
            tree=tree_of(policy, posterior.mocu)
            if self.policy.deterministic and not self._under_way
            else None,
        )

    def batch(self, size: int) -> Batch:
        """Up to `size` experiments to run at once, beside those under way."""
        require_size(size)
        chosen, mocu = self._set_on(self._oracle, size), self.posterior.mocu
        members, left, error = chosen.members, chosen.left, chosen.error
        reason = None if members else self._why_none()
        if self._validation and members:
            achieved = self._achieved_by_set(members, size)
            gain, error, _ = self._worth(achieved)
            left = mocu - gain
            if self._by_cost and self.rules.price[list(members)].any():
                reason = self._unless_proven(achieved)
        if reason and self.on_offer.any():
            members, left, error = (), self._gains[2], None
        return Batch(
            experiments=tuple(self._experiments[k].full_name for k in members),
            remaining_mocu=float(left),
            price=float(self.rules.price[list(members)].sum()),
            approximate=chosen.approximate,
            standard_error=error,
            reason=reason,
        )


def _ascending(values: Floats, tie: float) -> list[int]:
    """Sort, leaving values within `tie` of the least of their group in their own order."""
    keys, anchor = [], -np.inf
    for k in np.argsort(values).tolist():
        anchor = values[k] if values[k] > anchor + tie else anchor
        keys.append((anchor, k))
    return [k for _, k in sorted(keys)]
