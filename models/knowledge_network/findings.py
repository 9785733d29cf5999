"""What a knowledge network adds to a result: its answers, and how conflicts were weighed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mocu.arrays import Bools, Floats
from mocu.engine.posterior import Posterior
from mocu.engine.shard import WeightedBlock
from mocu.models.knowledge_network.classes import MAX_LISTED, Edge
from mocu.models.knowledge_network.details import KnowledgeDetails
from mocu.models.knowledge_network.problem import KnowledgeProblem
from mocu.models.knowledge_network.sections import sections
from mocu.models.knowledge_network.voting import Class
from mocu.results import Findings
from mocu.sampling.estimates import level_shares, moments, quantiles
from mocu.sampling.weights import Estimate

Record = Any
"""One of the typed dictionaries of `details`, while it is being filled."""

_KNOWN_EDGE: Record = {"chance": 1.0, "raises": None, "lowers": None}


def _answers(held: WeightedBlock) -> tuple[Floats, Floats]:
    return held.block.data["answers"], held.block.data["weights"] * held.weights


def findings(posterior: Posterior) -> Findings[KnowledgeDetails]:
    problem = posterior.problem
    assert isinstance(problem, KnowledgeProblem)
    spec, classes = problem.spec, problem.classes
    topics, statements, edges = _beliefs(problem, posterior)
    lost = 1 - classes.kept
    estimated = any(group.listed is None for group in classes.groups)
    dropped: list[Record] = [row._asdict() for row in classes.dropped]
    details: KnowledgeDetails = {
        "queries": _queries(problem, posterior),
        "average": spec.average,
        "credibility": spec.credibility,
        "topics": topics,
        "statements": statements,
        "edges": edges,
        "dropped": dropped,
        "dropped_weight": lost,
        "dropped_error": float(np.sqrt(lost * (1 - lost) / MAX_LISTED)) if estimated else None,
        "unsatisfiable": [record["name"] for record in statements if not record["chance"]],
        "replaced_tables": [node for node in classes.families if node in problem.network.known],
        "cases": problem.cases.number,
    }
    shown = sections(dict(details), list(classes.parents), lead=not spec.decides)
    return Findings(details, shown, lead=not spec.decides)


def summary(posterior: Posterior) -> dict[str, Estimate]:
    """Each query's mean, and the chance that each disputed statement holds."""
    problem = posterior.problem
    assert isinstance(problem, KnowledgeProblem)
    found = moments(posterior, _answers)
    means = map(Estimate, found.mean.tolist(), found.standard_error.tolist())
    disputed = (s for s in _beliefs(problem, posterior)[1] if 0 < s["chance"] < 1)
    return dict(zip(problem.questions.queries, means, strict=True)) | {
        record["name"]: Estimate(record["posterior"], record["standard_error"])
        for record in disputed
    }


def _queries(problem: KnowledgeProblem, posterior: Posterior) -> list[Record]:
    if not problem.questions.queries:
        return []
    found = moments(posterior, _answers)
    tail = (1 - problem.spec.credibility) / 2
    ends = quantiles(posterior, _answers, np.tile([tail, 1 - tail], (len(found.mean), 1)))
    columns = found.mean, *ends.T, found.sd, found.standard_error, found.effective
    keys = "mean", "low", "high", "sd", "standard_error", "effective_models"
    return [
        {"name": name}
        | {key: value if row[-1] else None for key, value in zip(keys, row, strict=True)}
        for name, row in zip(problem.questions.queries, np.transpose(columns).tolist(), strict=True)
    ]


def _beliefs(
    problem: KnowledgeProblem, posterior: Posterior
) -> tuple[list[Record], list[Record], list[Record]]:
    """Each topic with its classes, each statement, and each edge."""
    classes, spec = problem.classes, problem.spec
    sets: list[Bools] = []
    labels = [list(dict.fromkeys(topic.labels)) for topic in classes.topics]
    edges: list[dict[Edge, Bools]] = [{} for _ in classes.topics]
    for edge, (k, has) in classes.edges.items():
        signed = ([_has_sign(c, edge, sign) for c in classes.topics[k].classes] for sign in (1, -1))
        edges[k][edge] = np.array([has, *signed])
    for topic, names, own in zip(classes.topics, labels, edges, strict=True):
        number = {name: k for k, name in enumerate(names)}
        named = np.arange(len(names))[:, None] == [number[label] for label in topic.labels]
        sets.append(np.vstack([named, topic.holds, *own.values()]))

    def through(chances: list[Floats]) -> Floats:
        return np.concatenate([[], *(s @ c for s, c in zip(sets, chances, strict=True))]).round(15)

    prior, chance = through(classes.priors), through(classes.chances)
    now = chance
    error = np.zeros(len(chance))
    weighed = problem.questions.evidence is not None and spec.average == "bayes"
    if sets and (problem.cases.number or posterior.history or weighed):
        found = level_shares(posterior, sets)
        sure = found.mean > 1 - 1e-13  # but for rounding
        now = np.where(sure, 1.0, found.mean.clip(0))
        error = np.where(sure, 0.0, found.standard_error)
    keys = "prior", "chance", "posterior", "standard_error"
    rows = (
        dict(zip(keys, row, strict=True))
        for row in np.transpose([prior, chance, now, error]).tolist()
    )
    topics, statements = [], []
    stated: dict[Edge, Record] = {}
    for topic, names, own in zip(classes.topics, labels, edges, strict=True):
        listed = [{"name": name} | next(rows) for name in names]
        votes = [tally.copy() for tally in topic.tallies]
        topics.append({"name": topic.name, "votes": votes, "classes": listed})
        statements += [
            {"name": b.name, "claim": str(b.claim), "source": b.source, "weight": b.weight}
            | next(rows)
            for b in topic.ballots
        ]
        stated |= {edge: {key: next(rows)["posterior"] for key in _KNOWN_EDGE} for edge in own}
    every: Iterator[Record] = (
        {"cause": cause, "effect": node, "stated": (cause, node) in stated}
        | (stated.get((cause, node)) or _KNOWN_EDGE)
        for node, parents in classes.parents.items()
        for cause in parents
    )
    return topics, statements, list(every)


def _has_sign(claims: Class, edge: Edge, sign: int) -> bool:
    return any((*claim.causes, claim.effect) == edge and claim.signs == (sign,) for claim in claims)
