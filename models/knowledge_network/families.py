"""The table of a node that statements bear on, or that nothing is known about."""

from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise
from math import prod

import numpy as np

from mocu.arrays import Bools, Floats, Ints
from mocu.errors import InputError
from mocu.models.knowledge_network.constraints import Shape, shape_of
from mocu.models.knowledge_network.network import Network
from mocu.models.knowledge_network.regions import Region, region_of
from mocu.models.knowledge_network.voting import MAX_CLASSES, Class, Topic

MAX_TABLE = 4096

Chosen = Mapping[int, Ints]
"""For each topic's number, the class of each model."""


class Family:
    """A table holds p(present) for each joint state of all the parents that any class has.

    Its own classes are numbered through the product of what each topic can claim about it.
    A known table stands in the class that claims nothing, unless a statement disputes one of
    its parents. Parents that no statement mentions stay, without constraints.
    """

    def __init__(
        self, node: str, network: Network, topics: Mapping[int, Topic], disputed: Collection[str]
    ) -> None:
        self.node = node
        self.topics = list(topics)
        known = network.known.get(node)
        self._kept = [p for p in (known.parents if known else ()) if p not in disputed]
        self._parts: list[list[Class]] = []
        self._part_of: list[Ints] = []
        for topic in topics.values():
            own = [
                tuple(c for c in claims if c.effect == node and c.link != "independent")
                for claims in topic.classes
            ]
            number = {part: k for k, part in enumerate(dict.fromkeys(own))}
            self._parts.append(list(number))
            self._part_of.append(np.array([number[part] for part in own]))
        claims = [claim for parts in self._parts for part in parts for claim in part]
        names = dict.fromkeys([*self._kept, *(cause for c in claims for cause in c.causes)])
        self.parents = dict(zip(names, network.radices(names), strict=True))
        self.size, self.count = prod(self.parents.values()), prod(map(len, self._parts))
        self.may_be_empty = any(claim.ranges or len(claim.causes) > 1 for claim in claims)
        if self.size > MAX_TABLE:
            raise InputError(
                f"{node!r} has {len(names)} possible parents, with {self.size:,} joint states. The "
                f"limit for an uncertain table is {MAX_TABLE:,}. Put a node between them."
            )
        if self.may_be_empty and self.count > MAX_CLASSES:
            raise InputError(
                f"the statements about {node!r} make {self.count:,} classes; the limit is "
                f"{MAX_CLASSES:,}. Round their ranges, so that they share ends."
            )
        self._known = None
        if known and not disputed:
            self._known = np.repeat(known.chances[1].ravel(), self.size // known.chances[1].size)
        self._layouts: dict[int, tuple[Region | None, Ints]] = {}

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_layouts": {}}

    def numbers(self, chosen: Chosen, models: int) -> Ints:
        """Each model's class of this table."""
        numbers = np.zeros(models, np.min_scalar_type(self.count))
        for topic, parts, part_of in zip(self.topics, self._parts, self._part_of, strict=True):
            numbers = numbers * len(parts) + part_of.astype(numbers.dtype).take(chosen[topic])
        return numbers

    def claims(self, number: int) -> Class:
        claims: Class = ()
        for parts in reversed(self._parts):
            number, own = divmod(number, len(parts))
            claims = parts[own] + claims
        return claims

    def layout(self, number: int) -> tuple[Region | None, Ints]:
        """A class's region, or None for the known table, and its entry for each of ours."""
        if number not in self._layouts:
            claims = self.claims(number)
            names = [*self._kept, *(cause for claim in claims for cause in claim.causes)]
            shape, entries = shape_of(claims, {p: self.parents[p] for p in names}, self.parents)
            drawn = bool(claims) or self._known is None
            self._layouts[number] = region_of(shape) if drawn else None, entries
        return self._layouts[number]

    def empties(self) -> Bools:
        regions = (self.layout(number)[0] for number in range(self.count))
        return np.array([region is not None and region.empty for region in regions])

    def by_class(self, chosen: Chosen, models: int) -> Iterator[tuple[Region | None, Ints, Ints]]:
        """The layout of each class that was chosen, and its models."""
        numbers = self.numbers(chosen, models)
        order = numbers.argsort(kind="stable")
        numbers = numbers[order]
        starts = np.flatnonzero(numbers[1:] != numbers[:-1]) + 1
        for first, last in pairwise([0, *starts.tolist(), models]):
            yield *self.layout(int(numbers[first])), order[first:last]

    def draw(self, rng: np.random.Generator, chosen: Chosen, models: int) -> Floats:
        """(size, models), uniformly within each model's class."""
        if self.count == 1 and (only := self.layout(0))[0]:
            return only[0].draw(rng, models)[only[1]]
        alike: dict[Shape | None, list[tuple[Ints, Ints]]] = {}
        regions = {}
        for region, entries, members in self.by_class(chosen, models):
            regions[shape := region.shape if region else None] = region
            alike.setdefault(shape, []).append((entries, members))
        tables = np.empty((self.size, models))
        for shape, classes in alike.items():
            counts = np.cumsum([0, *(len(members) for _, members in classes)])
            region = regions[shape]
            drawn = region.draw(rng, int(counts[-1])) if region else None
            for (entries, members), (first, last) in zip(classes, pairwise(counts), strict=True):
                values = self._known if drawn is None else drawn[entries, first:last]
                tables.T[members] = values.T  # type: ignore[union-attr]
        return tables

    @property
    def seconds(self) -> float:
        """Rough time to draw one table."""
        walked = self.size > 8 and len(self._kept) < len(self.parents)
        return 1e-8 * self.size * (len(self.parents) ** 2 if walked else 2)
