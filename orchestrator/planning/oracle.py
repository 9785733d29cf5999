"""What planners ask about a batch of beliefs, answered by sums over the shards.

Where the table is smaller than the sums would be, it is gathered once, and it is the beliefs
that are split among the workers.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple, Protocol

import numpy as np

from mocu.arrays import Floats, Ints, entropy_terms, ratio
from mocu.decisions import Decision
from mocu.engine import queries
from mocu.engine.posterior import ROOT, Posterior
from mocu.engine.shard import WeightedBlock
from mocu.experiments.likelihoods import Dense
from mocu.workload import Block

MAX_GATHERED_BYTES = 120 * 10**6
"""The pieces and their union exist together, and the coordinator holds at most 256 MB."""
CHUNK_BYTES = 1 << 21
KEPT_BYTES = 1 << 25
PARALLEL_SECONDS = 0.2


class Outlook(NamedTuple):
    """One step ahead of each belief."""

    mocu: Floats
    """(beliefs,)"""
    chance: Floats
    """(beliefs, results): the chance of the result, if its experiment is run."""
    left: Floats
    """(beliefs, results): MOCU after the result."""


class Foresight(Protocol):
    def outlook(self, beliefs: Ints) -> Outlook: ...


Finish = Callable[[Floats], tuple[Floats, ...]]


def _outlook(decision: Decision, first: Ints, offset: float, sums: Floats) -> Outlook:
    def mocu(sums: Floats) -> Floats:
        regret = decision.risk(sums[..., :-2], sums[..., -1]) - sums[..., -2]
        if offset:
            regret += offset * sums[..., -1]
        return ratio(np.maximum(regret, 0.0), sums[..., -1])

    totals = sums[:, : first[1]].sum(axis=1)
    return Outlook(mocu(totals), ratio(sums[..., -1], totals[:, -1:]), mocu(sums))


def _smooth_gain(decision: Decision, first: Ints, offset: float, sums: Floats) -> tuple[Floats]:
    mocu, chance, _ = _outlook(decision, first, offset, sums)
    sums = np.concatenate([sums, sums[:, : first[1]].sum(axis=1, keepdims=True)], axis=1)
    risk = decision.smooth_risk(ratio(sums[..., :-2], sums[..., -1:]), mocu[:, None])
    return (np.add.reduceat(chance * (risk[:, -1:] - risk[:, :-1]), first[:-1], axis=1),)


def _information(first: Ints, sums: Floats) -> tuple[Floats]:
    sums = ratio(sums, sums[:, : first[1]].sum(axis=1, keepdims=True))
    entropy = np.add.reduceat(entropy_terms(sums[:, : first[-1]]), first[:-1], axis=1)
    return (np.maximum(entropy - sums[:, first[-1] :], 0.0),)


def _unchanged(sums: Floats) -> tuple[Floats]:
    return (sums,)


def _means(sums: Floats) -> tuple[Floats]:
    return (ratio(sums[:, :-2], sums[:, -1:]),)


def _join(parts: list[tuple[Floats, ...]]) -> tuple[Floats, ...]:
    return parts[0] if len(parts) == 1 else tuple(map(np.concatenate, zip(*parts, strict=True)))


def _in_chunks(
    table: WeightedBlock, query: type, finish: Finish, chunk: int, beliefs: Ints
) -> tuple[Floats, ...]:
    chunks = (beliefs[start : start + chunk] for start in range(0, len(beliefs), chunk))
    return _join([finish(query(part).part(table).values) for part in chunks])


class Oracle:
    def __init__(self, posterior: Posterior, judged: bool = False) -> None:
        """A judge will ask again for the sums behind each outlook, so the last are then kept."""
        self.posterior, self._judged = posterior, judged
        self._last: tuple[Ints, Floats] | None = None
        problem = self._problem = posterior.problem
        self._first, self._decision = problem.catalogue.first_result, problem.decision
        models, results, width = problem.models, int(self._first[-1]), problem.decision.width + 2
        self.table_bytes = 8 * models * (width + (0 if problem.catalogue.factored else results))
        self._reply, self._at_root = results * width, dict[type, Floats]()
        if problem.catalogue.factored:
            per_model = 3e-9 + 3e-10 * width
        else:
            per_model = 1e-9 * (4 + min(results, width)) + results * (4e-11 * width + 2e-10)
        self.belief_seconds = models * per_model + self._reply * 3e-9 + results * 6e-8
        """The rough time for one belief's outlook. It is a formula, so that plans repeat."""
        self.spent = 0.0
        """The rough time of all that has been asked so far."""
        self.searched: dict[tuple[int, bytes], int] = {}
        """The first step of the best plan of a depth from a belief. An oracle serves one design,
        but perhaps under several policies and horizons."""

    def outlook(self, beliefs: Ints) -> Outlook:
        finish = partial(_outlook, self._decision, self._first, self.posterior.mocu_offset)
        if self._judged and 8 * len(beliefs) * self._reply <= KEPT_BYTES:
            return Outlook(*finish(self.sums(queries.Ahead, beliefs)))
        return Outlook(*self._ask(queries.Ahead, finish, beliefs))

    def smooth_gain(self, beliefs: Ints) -> Floats:
        """(beliefs, experiments): the fall in a risk smoothed on the scale of MOCU itself."""
        finish = partial(_smooth_gain, self._decision, self._first, self.posterior.mocu_offset)
        return self._ask(queries.Ahead, finish, beliefs)[0]

    def information(self, beliefs: Ints) -> Floats:
        """(beliefs, experiments): mutual information of outcome and model, in nats."""
        return self._ask(queries.Information, partial(_information, self._first), beliefs)[0]

    def means(self, beliefs: Ints) -> Floats:
        """(beliefs, width): the mean row."""
        return self._ask(queries.Totals, _means, beliefs)[0]

    def sums(self, query: type, beliefs: Ints) -> Floats:
        """What `Ahead` or `Totals` give under each belief, up to a factor."""
        if query is not queries.Ahead or not self._judged:
            return self._ask(query, _unchanged, beliefs)[0]
        if self._last is None or not np.array_equal(self._last[0], beliefs):
            self._last = beliefs, self._ask(query, _unchanged, beliefs)[0]
        return self._last[1]

    def _ask(self, query: type, finish: Finish, beliefs: Ints) -> tuple[Floats, ...]:
        if beliefs.shape[1] == 0:
            if query not in self._at_root:
                posterior = self.posterior
                sums = posterior.ahead if query is queries.Ahead else posterior.reduce(query(ROOT))
                self._at_root[query] = sums.values
            return tuple(part.repeat(len(beliefs), axis=0) for part in finish(self._at_root[query]))
        if query is queries.Totals and beliefs.shape[1] == 1 and queries.Ahead in self._at_root:
            return finish(self._at_root[queries.Ahead][0, beliefs[:, 0]])
        self.spent += len(beliefs) * self.belief_seconds
        replies = 8 * len(beliefs) * self._reply * self._problem.blocks
        gather = "table" in self.__dict__ or self.table_bytes <= max(replies, CHUNK_BYTES)
        if not gather or self.table_bytes > MAX_GATHERED_BYTES:
            chunk = max(1, 4 * CHUNK_BYTES // (8 * max(self._reply, self._problem.block_size)))
            chunks = (beliefs[start : start + chunk] for start in range(0, len(beliefs), chunk))
            return _join([finish(self.posterior.reduce(query(part)).values) for part in chunks])
        chunk = max(4, CHUNK_BYTES // (8 * max(self._reply, self._problem.models)))
        task = partial(_in_chunks, self.table, query, finish, chunk)
        backend = self.posterior.backend
        if len(beliefs) * self.belief_seconds < PARALLEL_SECONDS:
            return task(beliefs)
        shares = np.array_split(beliefs, min(len(beliefs), 2 * backend.workers))
        return _join(backend.map(task, shares, query.name))  # type: ignore[attr-defined]

    @cached_property
    def table(self) -> WeightedBlock:
        """The whole class as one block, with the posterior as its prior."""
        problem = self._problem
        parts = self.posterior.reduce(queries.Tables(not problem.catalogue.factored))
        if not problem.catalogue.factored:
            pieces = zip(*(parts.pop(start) for start in sorted(parts)), strict=True)
            log_weights, rows, best, columns = map(np.concatenate, pieces)
            likelihoods = Dense(np.ascontiguousarray(columns.T), self._first)
            return WeightedBlock(None, Block(0, log_weights, rows, best), likelihoods)
        log_weights, best = np.full(problem.models, -np.inf), np.zeros(problem.models)
        rows = np.zeros((problem.models, problem.decision.width))
        for start, part in parts.items():
            for whole, piece in zip((log_weights, rows, best), part, strict=True):
                whole[start : start + len(piece)] = piece
        block = Block(0, log_weights, rows, best)
        return WeightedBlock(None, block, problem.catalogue.likelihoods(block))
