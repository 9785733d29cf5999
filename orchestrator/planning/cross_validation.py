"""What advice will achieve, where the class is sampled or its costs are simulated.

Choosing and scoring on the same draws inflates every gain, the more so with more branches. So the
whole choice, of experiments and of the operator after them, is made again without each fold, and
is scored on that fold's own costs (Stone 1974).
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from mocu.arrays import Bools, Floats, Ints, ratio
from mocu.engine import queries
from mocu.engine.posterior import ROOT, ImpossibleHistory, Posterior
from mocu.errors import NoAdvice
from mocu.experiments.likelihoods import product
from mocu.planning.oracle import KEPT_BYTES, Oracle, Outlook
from mocu.planning.policies import Policy
from mocu.planning.rules import Rules
from mocu.planning.walk import Ends, Truths, Walk, walk
from mocu.sampling.errors import effective_draws, gain_errors
from mocu.sampling.held_out import Part, PosteriorView
from mocu.sampling.smoothing import Smoothing, smoothing
from mocu.sampling.weights import from_logs, resample, standard_error

FOLDS = (5, 2)
"""Where planning is quick, and where it is not."""
QUICK_SECONDS = 0.02
MANY_DRAWS = 100_000
"""So many need no smoothing for a single step. Of twice as many, a tenth choose well enough, and
all the others are one fold."""
ERROR_MODELS = 1000
ERROR_ENDS = 200


class HeldOutFold:
    """Decides as `train` would, and sees the chances and the costs of `test`."""

    def __init__(self, train: Oracle, test: Oracle) -> None:
        self.train, self.test, self.posterior = train, test, test.posterior
        self._problem = test.posterior.problem

    def _regret(self, train: Floats, test: Floats, otherwise: Floats) -> Floats:
        """Where the training draws rule a belief out, they decide as `otherwise`."""
        train = np.where(train[..., -1:] > 0, train, otherwise)
        chosen, scored = (ratio(sums[..., :-1], sums[..., -1:]) for sums in (train, test))
        costs = self._problem.decision.score(chosen[..., :-1], scored[..., :-1])
        return np.where(test[..., -1] > 0, costs - scored[..., -1], 0.0)

    @cached_property
    def _now(self) -> Floats:
        return np.append(self.train.posterior.means, [0.0, 1.0])

    def _outlook(self, beliefs: Ints) -> Outlook:
        train, test = (each.sums(queries.Ahead, beliefs) for each in (self.train, self.test))
        outcomes = self._problem.catalogue.first_result[1]
        before, seen = train[:, :outcomes].sum(axis=1), test[:, :outcomes].sum(axis=1)
        before = np.where(before[:, -1:] > 0, before, self._now)
        left = self._regret(train, test, before[:, None])
        return Outlook(self._regret(before, seen, before), ratio(test[..., -1], seen[:, -1:]), left)

    def outlook(self, beliefs: Ints) -> Outlook:
        reply = (
            8 * int(self._problem.catalogue.first_result[-1]) * (self._problem.decision.width + 2)
        )
        parts = np.split(beliefs, range(step := max(1, KEPT_BYTES // reply), len(beliefs), step))
        return Outlook(*map(np.concatenate, zip(*map(self._outlook, parts), strict=True)))

    def regret(self, beliefs: Ints) -> Floats:
        train, test = (each.sums(queries.Totals, beliefs) for each in (self.train, self.test))
        return self._regret(train, test, self._now)

    def forms(self, beliefs: Ints) -> Floats:
        """(beliefs, width + 1): the cost of the operator that is chosen, as a form on (row, 1)."""
        sums = self.train.sums(queries.Totals, beliefs)
        sums = np.where(sums[:, -1:] > 0, sums, self._now)
        return self._problem.decision.forms(sums[:, :-2] / sums[:, -1:])


class Achieved(NamedTuple):
    """After 0, 1, … experiments."""

    gain: Floats
    gain_error: Floats
    cost_error: Floats
    price: Floats
    charge: Floats
    approximate: bool


class CrossValidation:
    """`depth` is how many steps the advice looks ahead."""

    def __init__(self, posterior: Posterior, depth: int) -> None:
        self.posterior, self._depth, self._raw = posterior, depth, Oracle(posterior)
        self._folds: dict[int, list[tuple[float, HeldOutFold]]] = {}
        self._held_out: dict[int, dict[Part, Oracle]] = {}

    @cached_property
    def _count(self) -> float:
        return effective_draws(self.posterior)

    @cached_property
    def _few(self) -> int:
        """The number of folds, unless planning is dear."""
        if self.posterior.problem.sampled and self._count > 2 * MANY_DRAWS:
            return 1
        return FOLDS[
            self._raw.belief_seconds > QUICK_SECONDS
            or self.posterior.problem.models > MANY_DRAWS / 3
        ]

    @cached_property
    def _smoothing(self) -> Smoothing | None:
        """None also where the raw costs decide clearly better, so that the fit must be wrong."""
        whole = self.posterior
        if not whole.problem.sampled or (self._depth < 2 and self._count > MANY_DRAWS):
            return None
        if (found := smoothing(whole)) is None:
            return None
        raw, smooth = self._split(self._few, None), self._split(self._few, found)
        lead = _mean(raw, self._root_gains) - _mean(smooth, self._root_gains) - whole.tie
        misfit = lead.max() > 0 and (lead > gain_errors(whole, whole)).any()
        self._folds[self._few] = raw if misfit else smooth
        return None if misfit else found

    def _root_gains(self, fold: HeldOutFold) -> Floats:
        mocu, chance, left = fold.outlook(ROOT)
        first = self.posterior.problem.catalogue.first_result
        return mocu[0] - np.add.reduceat((chance * left)[0], first[:-1])

    @cached_property
    def oracle(self) -> Oracle:
        """What the advice itself is chosen on: all the draws, smoothed where that helps."""
        if self._smoothing is None:
            return self._raw
        return Oracle(PosteriorView(self.posterior, None, self._smoothing.regression.fitted()))

    @property
    def relevant(self) -> Bools | None:
        """Where costs are smoothed: whether the draws link each experiment to them."""
        return None if self._smoothing is None else self._smoothing.relevant

    def rules_for(self, oracle: Oracle, rules: Rules) -> Rules:
        """The tolerance applies to all of MOCU, of which a smoothed view sees only a part."""
        if self._smoothing is None:
            return rules
        unseen = self.posterior.mocu - oracle.posterior.mocu
        return replace(
            rules.only(self._smoothing.relevant), tolerance=max(0.0, rules.tolerance - unseen)
        )

    def _tests(self, count: int) -> dict[Part, Oracle]:
        """The folds that still hold a possible model."""
        if count not in self._held_out:
            self._held_out[count] = {}
            parts = [Part(number, count, rest=False) for number in range(count)]
            for part in parts if count > 1 else [Part(0, 10, rest=True)]:
                with suppress(ImpossibleHistory):
                    (test := Oracle(PosteriorView(self.posterior, part))).sums(queries.Ahead, ROOT)
                    self._held_out[count][part] = test
        return self._held_out[count]

    def _split(self, count: int, smoothed: Smoothing | None) -> list[tuple[float, HeldOutFold]]:
        whole, tests, folds = self.posterior, self._tests(count), []
        for part, test in tests.items():
            rest = replace(part, rest=not part.rest)
            train = PosteriorView(
                whole, rest, smoothed.regression.fitted(rest) if smoothed else None
            )
            if len(tests) == 1 < count:
                raise NoAdvice(
                    "all the weight lies on one sampled model and its copies, so no choice can be "
                    f"tested on others. {whole.problem.when_depleted}"
                )
            if whole.problem.sampled and count > 1 and not smoothed:
                # Its sums are those of the other folds.
                others = (other.posterior.ahead for other in tests.values() if other is not test)
                train.ahead = reduce(queries.Ahead(ROOT).merge, others)
            folds.append(HeldOutFold(Oracle(train, judged=True), test))
        masses = from_logs(np.array([test.posterior.log_mass for test in tests.values()]))
        return list(zip((masses / masses.sum()).tolist(), folds, strict=True))

    def folds(self, dear: bool = False) -> list[tuple[float, HeldOutFold]]:
        """Each with its share of the weight. There are fewer where each is `dear` to plan on."""
        count, smoothed = min(FOLDS[1], self._few) if dear else self._few, self._smoothing
        if count not in self._folds:
            self._folds[count] = self._split(count, smoothed)
        return self._folds[count]

    def achieved(
        self,
        policy_on: Callable[[Oracle], Policy],
        truths: Callable[[Policy], int],
        seed: int,
        seconds: float,
        dear: bool,
    ) -> Achieved:
        """Follow the policy that each fold's training draws give, on so many truths in all."""
        folds, walks, approximate = self.folds(dear), [], False
        for number, (_, fold) in enumerate(folds):
            policy = policy_on(fold.train)
            drawn = Truths(fold.posterior, max(2, truths(policy) // len(folds)), seed * 10 + number)
            walks.append(walk(policy, drawn, seconds / len(folds), fold))
            approximate |= policy.approximate
        steps = max(each.mocu.shape[1] for each in walks)
        walks = [each.extended(steps) for each in walks]
        shares = np.array([share for share, _ in folds])
        falls = [each.mocu[:, :1] - each.mocu for each in walks]
        of_paths = np.sqrt(shares**2 @ np.array([standard_error(fall) ** 2 for fall in falls]))
        of_gains, of_costs = np.array(list(self._errors(folds, walks, steps))).T
        return Achieved(
            gain=shares @ [fall.mean(axis=0) for fall in falls],
            gain_error=np.hypot(of_paths, of_gains),
            cost_error=np.hypot(of_paths, of_costs),
            price=shares @ [each.price.mean(axis=0) for each in walks],
            charge=shares @ [each.charge.mean(axis=0) for each in walks],
            approximate=approximate,
        )

    @cached_property
    def _models(self) -> tuple[Floats, Floats]:
        """The likelihoods (results, models) and the rows (models, width + 1) of some draws."""
        results = int(self.posterior.problem.catalogue.first_result[-1])
        count = int(np.clip(KEPT_BYTES / 8 / results, 200, ERROR_MODELS))
        likelihoods, rows = self.posterior.draw(count, np.random.default_rng(0))
        return np.ascontiguousarray(likelihoods.T), np.column_stack([rows, np.ones(count)])

    def _errors(
        self, folds: Sequence[tuple[float, HeldOutFold]], walks: Sequence[Walk], steps: int
    ) -> Iterator[tuple[float, float]]:
        """Of the gain and of the cost at each step, from the variance of each model's own mean."""
        if not self.posterior.problem.sampled:
            yield from [(0.0, 0.0)] * steps
            return
        rows, rng = self._models[1], np.random.default_rng(1)
        starts = [rows @ fold.forms(ROOT)[0] for _, fold in folds]
        for step in range(steps):
            costs = [
                self._expected_costs(fold, each.ends[step], rng)
                for (_, fold), each in zip(folds, walks, strict=True)
            ]
            gains = np.subtract(starts, costs)
            yield tuple(np.sqrt(np.var(x, axis=1).mean() / self._count) for x in (gains, costs))

    def _expected_costs(self, fold: HeldOutFold, ends: Ends, rng: np.random.Generator) -> Floats:
        """Under each model: the mean over the plan's ends, as likely as that model makes them."""
        likelihoods, rows = self._models
        total, weight = np.zeros((2, len(rows)))
        for beliefs, flow in (end for end in ends if end[1].any()):
            if len(beliefs) > (limit := max(1, int(ERROR_ENDS * flow.sum()))):
                kept, times = np.unique(resample(flow, limit, rng), return_counts=True)
                beliefs, flow = beliefs[kept], times * flow.sum() / limit
            odds = product(likelihoods, beliefs, np.ones(len(rows)))[0] + 1e-300
            odds *= (flow / odds.sum(axis=1))[:, None]
            total += (odds * (fold.forms(beliefs) @ rows.T)).sum(axis=0)
            weight += odds.sum(axis=0)
        return ratio(total, weight)


def _mean(
    folds: Sequence[tuple[float, HeldOutFold]], value: Callable[[HeldOutFold], Floats]
) -> Floats:
    return np.sum([share * value(fold) for share, fold in folds], axis=0)
