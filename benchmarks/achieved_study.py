"""What a two-step plan from a table of draws achieves on fresh truths, as a share of the best.

The utility is 0.3 + 0.5 (a + b + c) + 3e. Each figure is the mean over e, which nobody measures.
"""

from contextlib import suppress

import numpy as np

import mocu
from benchmarks.calibration.normal_utilities import READING, SEEN
from benchmarks.calibration.table import BEST_TWO, study, three_studies
from mocu.engine.posterior import prior_of
from mocu.errors import NoAdvice
from mocu.planning.adviser import Adviser
from mocu.planning.cross_validation import HeldOutFold
from mocu.planning.oracle import Oracle
from mocu.planning.walk import walk_exactly
from mocu.sampling.quadrature import SobolScores


def by_plan(rows, seed):
    """The plan's tree, summed over all its outcomes and over evenly spread truths."""
    small = mocu.load(three_studies(rows, seed, policy="dp"))
    truths = SobolScores(3, 0).take(2**13).T
    columns = dict(zip("abc", truths, strict=True))
    fresh = mocu.load(study(columns, 0.3 + 0.5 * truths.sum(axis=0), evppi=list("abc"))).problem()
    problem = small.problem()
    fresh.experiments = problem.experiments
    with prior_of(problem, actors=0) as prior, prior_of(fresh, actors=0) as world:
        policy = Adviser(prior, small.design).policy
        left = walk_exactly(policy, np.inf, HeldOutFold(policy.oracle, Oracle(world))).mocu[0, -1]
        return (world.mocu - left) / BEST_TWO


def by_campaigns(rows, seed, truths):
    """Campaigns that ask, are told and choose. The share is that of what the best choice would
    gain from the same results, which varies far less than the gain itself."""
    rng, gained, possible = np.random.default_rng([seed, 1]), 0.0, 0.0
    with mocu.Campaign.start(three_studies(rows, seed, policy="dp"), actors=0) as campaign:
        for seen in rng.normal(0, np.hypot(1, READING), (truths, 2)):
            keep = False  # where there is no advice, the choice that one started with stands
            with suppress(NoAdvice):
                while len(campaign.results) < 2 and (asked := campaign.ask()):
                    campaign.tell(asked, seen[len(campaign.results)], confirm=True)
                keep = campaign.advice().robust.operator == "keep"
            lead = 0.3 + 0.5 * SEEN**2 * seen.sum()
            gained -= lead * keep
            possible += max(0.0, -lead)
            for _ in campaign.results:
                campaign.undo()
    return gained / possible


if __name__ == "__main__":
    for rows in (1000, 10_000):
        plans = [by_plan(rows, seed) for seed in range(40)]
        campaigns = [by_campaigns(rows, seed, 20) for seed in range(20)]
        for name, shares in (("the plan's tree", plans), ("campaigns", campaigns)):
            error = np.std(shares, ddof=1) / np.sqrt(len(shares))
            print(f"{rows:,} rows, by {name}: {np.mean(shares):.1%} ± {error:.1%}", flush=True)
