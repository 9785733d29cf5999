"""A study on the user's own functions, in the engine's terms."""

import time
from functools import cached_property

import numpy as np

from mocu.arrays import Floats
from mocu.campaigns.packing import study_digest
from mocu.decisions import LeastCost, SquaredError
from mocu.errors import InputError, located, require_distinct, suggestion
from mocu.experiments.matching import value_text
from mocu.experiments.measurements import Measurement, UserDensity, UserLikelihood, require_free
from mocu.experiments.schema import ExperimentKeys, values_of
from mocu.inputs.quantities import Quantity
from mocu.inputs.user_code import Columns, Function
from mocu.models.python.schema import PythonExperiment, PythonModel
from mocu.sampling.problem import ParametricProblem

RESERVED = ("operator", "outcome")


class PythonProblem(ParametricProblem):
    def __init__(self, spec: PythonModel) -> None:
        names = list(spec.parameters)
        for name in (name for group in spec.evppi for name in group if name not in names):
            raise InputError(f"evppi: there is no parameter {name!r}. {suggestion(name, names)}")
        if clash := set(names) & set(RESERVED):
            raise InputError(f"a parameter cannot be called {min(clash)!r}.")
        super().__init__(
            spec.parameters,
            spec.experiments,
            samples=spec.samples,
            seed=spec.seed,
            log_likelihood=spec.log_likelihood,
            code=spec.functions,
        )
        self.reported = self._quantities("report", spec.report)
        if spec.mode and not self.listed:
            with located("mode"):
                self.prior.log_density(dict(self.pilot))
        self._decide(spec)
        if spec.block_size:
            self.block_size = spec.block_size
        self._content = study_digest(spec) if spec.cache else None
        if spec.cache and not self._content:
            raise InputError("`cache` needs functions that are named in `file`.")

    def _quantities(self, key: str, given: list[Function]) -> dict[str, Quantity]:
        quantities = [Quantity(key, each, self.prior.names, self.code) for each in given]
        with located(key):
            require_distinct([quantity.text for quantity in quantities], "quantities")
            for text in (q.text for q in quantities if q.text in self.categories):
                raise InputError(f"parameter {text!r} is text, where a number is needed.")
        return {quantity.text: quantity for quantity in quantities}

    def _decide(self, spec: PythonModel) -> None:
        if given := spec.cost or spec.utility:
            assert spec.operators is not None
            self._cost = self.code.function(given, [*self.prior.names, "operator"])
            self._operators = values_of(spec.operators)
            require_distinct(names := list(map(value_text, self._operators)), "operators")
            self.decision, self.utilities = LeastCost(names), spec.cost is None
            return
        varying: list[Function] = [
            name for name, x in self.pilot.items() if name not in self.categories and np.ptp(x)
        ]
        if not (wanted := spec.estimate or varying):
            raise InputError("no number is uncertain: give `operators` and `cost`.")
        self._estimated = self._quantities("estimate", wanted)
        some = {name: values[:50] for name, values in self.pilot.items()}
        centre = np.array([np.median(each.finite(some)) for each in self._estimated.values()])
        self.decision = SquaredError(list(self._estimated), centre)
        self.cost_name = "squared error"

    def _measurement(self, keys: ExperimentKeys) -> Measurement:
        require_free(keys.settings, {*self.prior.names, *RESERVED}.__contains__)
        assert isinstance(keys, PythonExperiment)
        offered = [*self.prior.names, *keys.settings, "outcome"]
        if keys.likelihood and keys.outcomes:
            return UserLikelihood.of(self.code.function(keys.likelihood, offered), keys.outcomes)
        if keys.log_density and keys.grid:
            nodes = np.linspace(*keys.grid).tolist()
            return UserDensity.of(self.code.function(keys.log_density, offered), nodes)
        return super()._measurement(keys)

    def costs(self, models: Columns) -> Floats:
        if isinstance(self.decision, SquaredError):
            return self.decision.rows(
                np.array([x.finite(models) for x in self._estimated.values()])
            )
        costs = self._cost.for_each(models, "operator", self._operators, {}).T
        return -costs if self.utilities else costs

    @cached_property
    def model_seconds(self) -> float:  # type: ignore[override]
        """Measured, and used only to choose the back end."""
        models, count, seconds = self._drawn(0)[0], 1, 0.0
        self.costs({name: values[:1] for name, values in models.items()})  # compiles, if jitted
        while seconds < 0.01 and count < min(256, self.block_size):
            count, start = min(count * 4, self.block_size), time.perf_counter()
            self.costs({name: values[:count] for name, values in models.items()})
            seconds = time.perf_counter() - start
        return seconds / count

    def fingerprint(self) -> str | None:
        return self._content and f"{self._content} {self.drawn_for}"
