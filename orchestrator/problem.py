"""The problem protocol: all that a kind tells the engine."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

from mocu.arrays import Floats, Ints
from mocu.decisions import Decision
from mocu.experiments.catalogue import Catalogue
from mocu.experiments.experiment import Experiment, History
from mocu.experiments.measurements import Axis, Categorical
from mocu.inputs.user_code import Columns
from mocu.workload import Block, Workload

RENEW_BELOW = 0.25


class Known(NamedTuple):
    """Figures that a kind can find more precisely than its sample of models would give them.

    They serve as control variates: the sample then gives only the changes that outcomes bring.
    """

    expected_cost: float
    mocu: float | None = None
    mocu_error: float | None = None


class KnownGains(NamedTuple):
    """Expected falls in cost that a kind finds without its sample of models."""

    gains: Floats
    """What each experiment adds to the earlier ones."""
    errors: Floats
    """Their standard errors."""
    earlier: float
    """What the earlier ones gain together."""
    earlier_error: float
    """Its standard error."""


class Problem(Workload):
    """An uncertainty class, a decision and the experiments on offer.

    A subclass sets `models`, `block_size`, `model_bytes` and `decision`, and defines `evaluate`.
    The engine calls its hooks in this order, and all but `evaluate` may be left out:

    1. `fingerprint`, once, to find cached blocks.
    2. `read` on the coordinator and then `evaluate` on a worker, for each block that is missing.
    3. `probe` and `culprit`, only if a block kills its actor, and in `mocu.check`.
    4. `likelihood` on a worker, for each block and each experiment that has no measurement.
    5. `renew`, when results leave too few sampled models effective. Its answer starts at 1.
    6. `known_gains` on the coordinator, whenever a sampled class is asked for advice.
    7. `parameters` on a worker, for EVPPI and for a campaign's posterior.
    """

    decision: Decision
    """Turns a weighted sum of rows into a choice."""
    experiments: tuple[Experiment, ...] = ()
    """All that are on offer."""
    axes: tuple[Axis, ...] = ()
    """Unless the class is sampled it is the product of its axes, the last varying fastest,
    and `block_size` is a product of trailing axes (see `product_block_size`)."""
    categories: Mapping[str, Sequence[str]] = {}
    """The values of each of the `parameters` that is text."""
    utilities: bool = False
    """The user thinks in utilities: text shows costs negated."""
    cost_name: str = "cost"
    """What text calls the cost."""
    sampled: bool = False
    """The models are random draws, so results are estimates with Monte Carlo error."""
    correlated: bool = False
    """Draws are not independent. Those that are related share a number in `data[ANCESTOR]` or,
    without that, a block."""
    bootstrapped: bool = False
    """Each block comes from another bootstrap fit, so that their differences are the error."""
    simulated: bool = False
    """Costs are noisy, and blocks hold the arrays of `mocu.sampling.noise.debiased_best`."""
    drawn_for: History = ()
    """The results that the models already reflect. The engine weighs them only by the others."""
    renew_below: float = RENEW_BELOW
    """`renew` is called when results leave less than this share of the effective models."""
    when_depleted: str = "Draw more models (`samples`)."
    """What to do if results leave too few of them, and `renew` cannot help."""
    known: Known | None = None
    """Figures under `drawn_for` that replace the sample's own."""

    def likelihood(self, block: Block, experiment: int) -> Floats:
        """p(outcome | model) as (outcomes, models), for the experiment with this number."""
        raise NotImplementedError(f"{type(self).__name__} must define `likelihood`")

    def renew(self, history: History) -> "Problem | None":
        """A replacement that is `drawn_for` some or all of the history, or None to keep this one.

        It must depend on the history alone, so that a resumed campaign finds the same one.
        """
        return None

    def known_gains(self, after: Sequence[int], experiments: Ints) -> KnownGains | None:
        """Of running each of the `experiments` beside those in `after`, under `drawn_for`.

        They replace the sample's own in rankings, next steps and batches. None leaves those be.
        """
        return None

    def parameters(self, block: Block) -> Columns:
        """An array of each named parameter, with an entry for each model of the block."""
        return {}

    @cached_property
    def catalogue(self) -> Catalogue:
        """The experiments, as the engine uses them."""

        def measured(number: int, experiment: Experiment) -> Experiment:
            chances = partial(_likelihood, self, number)
            return replace(experiment, measurement=Categorical(experiment.outcomes, chances))

        experiments = [
            e if e.measurement else measured(k, e) for k, e in enumerate(self.experiments)
        ]
        radices = () if self.sampled else [len(axis.levels) for axis in self.axes]
        return Catalogue(experiments, radices)


def _likelihood(problem: Problem, experiment: int, block: Block) -> Floats:
    return problem.likelihood(block, experiment)
