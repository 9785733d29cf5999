"""Draws from the posterior given data, by sequential Monte Carlo.

Reweighing prior draws would leave a handful that count. So the likelihood is raised from the power
0 to 1 in stages; at each, models are resampled and then moved within their classes. Parts of the
network that neither the data nor the prior tie together are tempered apart. The classes' priors
start flattened and are tempered too, so that data can revive a class of little weight.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mocu.arrays import Floats, Ints, binned, log
from mocu.errors import ConvergenceError
from mocu.models.knowledge_network.cases import Cases, Term
from mocu.models.knowledge_network.circuit import Circuit
from mocu.models.knowledge_network.classes import Classes, Sample
from mocu.models.knowledge_network.network import linked
from mocu.sampling.smc import Increments, temper

KEPT_SHARE = 0.7
"""Of the effective sample size, at each stage."""
FLATTENING = 0.25
USUAL_STAGES = 12
SWEEPS = 2
PROPOSALS = 4
"""For a table in a sum over unseen nodes, at each stage."""
LAST_ROUNDS = 3


@dataclass(frozen=True)
class _Part:
    nodes: list[str]
    topics: list[int]
    terms: list[tuple[Term, list[str]]]
    """Each with the tables that it depends on."""


class Tempering:
    def __init__(
        self, classes: Classes, circuit: Circuit, cases: Cases, weights: Sequence[Floats]
    ) -> None:
        """`weights` stand for the priors of each topic's classes."""
        self._classes, self._circuit, self._counts = classes, circuit, cases.counts
        self.terms = cases.terms
        terms = [(term, nodes) for term in cases.terms if (nodes := circuit.uses(term.steps))]
        informed = {*cases.counts, *(node for _, nodes in terms for node in nodes)}
        ties: list[Sequence[str | int]] = [nodes for _, nodes in terms]
        ties += [group.topics for group in classes.groups]
        ties += [[node, *family.topics] for node, family in classes.families.items()]
        self.parts = [
            _Part(
                [member for member in part if isinstance(member, str)],
                [member for member in part if isinstance(member, int)],
                [(term, nodes) for term, nodes in terms if nodes[0] in part],
            )
            for part in linked(ties)
            if informed.intersection(part)
        ]
        tempered = {topic for part in self.parts for topic in part.topics}
        self._start = [w**FLATTENING if k in tempered else w for k, w in enumerate(weights)]
        self._rest = [(1 - FLATTENING) * log(w) for w in weights]

    @property
    def seconds(self) -> float:
        """Rough time for one model."""
        families = self._classes.families
        seconds = 0.0
        for part in self.parts:
            seconds += sum(2e-7 * SWEEPS * families[node].size for node in part.nodes)
            for term, nodes in part.terms:
                each = self._circuit.seconds(term.steps) + 5e-9 * len(term.steps)
                seconds += each * PROPOSALS * len(nodes)
        return USUAL_STAGES * seconds

    def draw(self, rng: np.random.Generator, models: int) -> Sample:
        sample = self._classes.draw(rng, models, self._start)
        for part in self.parts:
            if not temper(_Path(self, part, sample, models, rng), rng, KEPT_SHARE):
                raise ConvergenceError(
                    "no sampled model gives the data any chance. Raise `samples`."
                )
        return sample

    def score(self, part: _Part, sample: Sample, sums: Floats) -> Floats:
        """The logarithm of all that is raised to the power."""
        chosen, tables = sample
        score = sums.sum(axis=0) + sum(self._rest[k][chosen[k]] for k in part.topics)
        for node in filter(self._counts.__contains__, part.nodes):
            counts = self._counts[node].ravel()
            chances = [tables[node], 1 - tables[node]]
            score += counts[counts > 0] @ log(np.vstack(chances)[counts > 0])
        return score

    def sums(self, terms: list[Term], tables: dict[str, Floats], models: int) -> Floats:
        """(terms, models) of log likelihoods."""
        steps = tuple(step for term in terms for step in term.steps)
        results = self._circuit.run(steps, tables, models)
        return np.array([term.log_likelihood(results) for term in terms]).reshape(-1, models)

    def move(
        self,
        rng: np.random.Generator,
        node: str,
        part: _Part,
        sample: Sample,
        sums: Floats,
        power: float,
    ) -> None:
        """Moves that suit the counts are proposed, and the sums then accept or refuse them."""
        family = self._classes.families[node]
        tables = sample.tables
        models = sums.shape[1]
        counts = power * self._counts.get(node, np.zeros((2, family.size)))
        classes = list(family.by_class(sample.chosen, models))
        touched = [k for k, (_, nodes) in enumerate(part.terms) if node in nodes]
        for _ in range(PROPOSALS if touched else 1):
            moved = tables[node].copy()
            for region, entries, members in classes:
                if region is None:
                    continue
                points = np.empty((region.size, len(members)))
                points[entries] = moved[:, members]
                own = np.concatenate([binned(entries, row, region.size) for row in counts])
                widths = np.full(len(members), 4.0)
                if touched:
                    sd = points.std(axis=1).mean() if len(members) > 8 else 0.1
                    widths = (sd + 1e-9) * np.exp(rng.uniform(-1.5, 3.0, len(members)))
                sweeps = 1 if touched else SWEEPS
                moved[:, members] = region.climber.move(rng, points, own, sweeps, widths)[entries]
            if touched:
                new = self.sums([part.terms[k][0] for k in touched], tables | {node: moved}, models)
                gain = power * (new.sum(axis=0) - sums[touched].sum(axis=0))
                accepted = gain > -rng.standard_exponential(models)
                sums[touched] = np.where(accepted, new, sums[touched])
                moved = np.where(accepted, moved, tables[node])
            tables[node] = moved


class _Path:
    """One part's models as particles. Time is the power of the likelihood."""

    end = 1.0

    def __init__(
        self,
        tempering: Tempering,
        part: _Part,
        sample: Sample,
        count: int,
        rng: np.random.Generator,
    ) -> None:
        self._tempering, self._part, self._sample, self._rng = tempering, part, sample, rng
        self._sums = tempering.sums([term for term, _ in part.terms], sample.tables, count)
        self.count = count

    def increments(self, time: float) -> Increments:
        score = self._tempering.score(self._part, self._sample, self._sums)
        return lambda later: (later - time) * score

    def move(self, kept: Ints, time: float) -> None:
        part, (chosen, tables) = self._part, self._sample
        self._sums = self._sums[:, kept]
        chosen.update({topic: chosen[topic][kept] for topic in part.topics})
        tables.update({node: tables[node][:, kept] for node in part.nodes})
        for node in part.nodes * (LAST_ROUNDS if time == self.end else 1):
            self._tempering.move(self._rng, node, part, self._sample, self._sums, time)
