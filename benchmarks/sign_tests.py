"""A product class with random costs, so that planners are timed without a solver."""

import numpy as np

from mocu.decisions import LeastCost
from mocu.experiments.experiment import Experiment
from mocu.experiments.measurements import Axis, Direct
from mocu.problem import Problem
from mocu.study import DecisionModel
from mocu.workload import Block, ideal_block_size, product_block_size


class SignTests(Problem):
    def __init__(self, tests, operators=36, error=0.0, dense=False):
        self.axes = tuple(Axis(f"sign {k}", ("+", "-")) for k in range(tests))
        radices = (2,) * tests
        self.channel = np.array([[1 - error, error], [error, 1 - error]])
        self.experiments = tuple(
            Experiment.of(axis.name, Direct(axis.levels, self.channel, k, radices), 0.0, error > 0)
            for k, axis in enumerate(self.axes)
        )
        self.decision = LeastCost([f"operator {k}" for k in range(operators)])
        self.models, self.model_bytes = 2**tests, 8 * (operators + 4)
        ideal = ideal_block_size(self.models, self.model_bytes, 0.0)
        self.block_size = product_block_size(radices, ideal)
        if dense:
            self.catalogue.factored = False

    def evaluate(self, block, source):
        costs = np.random.default_rng(block).random((self.block_size, self.decision.width))
        return Block(block * self.block_size, np.zeros(len(costs)), costs, costs.min(axis=1))

    def table(self):
        return np.vstack([self.evaluate(block, None).rows for block in range(self.blocks)])

    def chances(self):
        """(results, models)"""
        whole = Block.of({"model": np.arange(self.models)})
        return np.vstack([test.chances(whole) for test in self.catalogue.measurements])


class Signs(DecisionModel):
    kind: str = "signs"
    tests: int
    error: float = 0.0
    dense: bool = False

    def build(self):
        return SignTests(self.tests, error=self.error, dense=self.dense)
