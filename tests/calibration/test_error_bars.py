"""The quick part of the calibration study."""

import pytest
from scipy import stats

from benchmarks.calibration.scoring import COVERAGE, WIDTH, cases, kinds, scores

SEEDS = 100
QUICK = [case for kind in kinds() for case in cases(kind) if case.quick]


@pytest.mark.parametrize("case", QUICK, ids=lambda case: case.name)
def test_intervals_cover_the_truth_and_are_not_too_wide(case):
    # What 90% coverage still gives on so few seeds, all but one time in a hundred.
    least = stats.binom.ppf(0.01, SEEDS, COVERAGE) / SEEDS
    for each in scores(case, range(SEEDS)):
        assert each.coverage >= least, each
        assert each.width <= 1.25 * WIDTH, each
