"""How often a figure's 95% interval covers its truth, and how much wider it is than it need be."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np

Z = 1.96
COVERAGE = 0.9
WIDTH = 2.0


class Case(NamedTuple):
    name: str
    figures: Callable[[int], Mapping[str, tuple[float, float, float]]]
    """From a seed to each figure's estimate, standard error and truth."""
    quick: bool = False
    """A hundred seeds take a few seconds, so the tests run it."""


class Score(NamedTuple):
    figure: str
    truth: float
    bias: float
    standard_error: float
    coverage: float
    width: float
    """The stated intervals over the narrowest multiple of them that would cover 90%."""

    @property
    def holds(self):
        return self.coverage >= COVERAGE and self.width <= WIDTH


def kinds():
    modules = (path.stem for path in sorted(Path(__file__).parent.glob("*.py")))
    return [
        name
        for name in modules
        if name not in ("scoring", "normal_utilities") and not name.startswith("_")
    ]


def cases(kind):
    return import_module(f"benchmarks.calibration.{kind}").CASES


def scores(case, seeds):
    found = defaultdict(list)
    for seed in seeds:
        for figure, numbers in case.figures(seed).items():
            found[figure].append(numbers)
    return [_score(figure, *np.array(rows, float).T) for figure, rows in found.items()]


def _score(figure, estimate, error, truth):
    miss = np.abs(estimate - truth)
    miss[miss <= 1e-12 * (1 + np.abs(truth))] = 0.0
    with np.errstate(divide="ignore", invalid="ignore"):
        # A figure that is right and claims no error needs its whole interval, of width 0.
        needed = np.where((miss == 0) & (error == 0), 1.0, miss / (Z * error))
        width = 1 / np.quantile(needed, COVERAGE, method="inverted_cdf")
    bias = (estimate - truth).mean()
    return Score(figure, truth.mean(), bias, error.mean(), (needed <= 1).mean(), width)
