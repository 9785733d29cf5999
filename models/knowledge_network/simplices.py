"""Exact uniform draws from a small polytope, however narrow, by cutting it into simplices.

Vertices are found in whole numbers by the double description method, so no tolerance decides
whether a class is empty. Each face is then cut into cones from its first vertex.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from math import factorial, gcd, lcm
from operator import mul

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.models.knowledge_network.constraints import Row

MAX_ENTRIES = 8
MAX_VERTICES = 120
MAX_SIMPLICES = 4000

Vertices = list[tuple[tuple[int, ...], int]]
"""Homogeneous coordinates, and a bit for each inequality that is tight there."""


class TooIntricate(Exception):
    """The polytope is better sampled by a walk."""


def choose(rng: np.random.Generator, weights: Floats, count: int) -> Ints:
    """Independent draws of an index. Among a few, comparing with each is faster than a search."""
    edges = weights.cumsum()
    edges = edges[:-1] / edges[-1]
    if len(edges) > 32:
        return edges.searchsorted(rng.random(count), "right")
    chosen = np.zeros(count, np.uint8)
    uniform = rng.random(count if len(edges) else 0)
    for edge in edges:
        chosen += (uniform >= edge).view(np.uint8)
    return chosen


class Simplices:
    def __init__(self, size: int, rows: Sequence[Row]) -> None:
        if size > MAX_ENTRIES:
            raise TooIntricate
        vertices = _vertices(size, rows)
        self.empty = not vertices
        if vertices:
            points = np.array([[x / point[-1] for x in point[:-1]] for point, _ in vertices])
            self.corners = points[np.array(_triangulate(vertices))]
            """(simplices, size + 1, size)"""
            sides = self.corners[:, 1:] - self.corners[:, :1]
            self.volumes = np.abs(np.linalg.det(sides)) / factorial(size)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """(size, count)"""
        shares = rng.standard_exponential((self.corners.shape[1], count))
        shares *= 1 / shares.sum(axis=0)
        if len(self.corners) == 1:
            return self.corners[0].T @ shares
        chosen = choose(rng, self.volumes, count)
        return np.einsum("nkd,kn->dn", self.corners.take(chosen, axis=0), shares)


def _whole(size: int, row: Row) -> list[int]:
    """The slack of an inequality, as whole factors of homogeneous coordinates."""
    factors = dict(row[0])
    slack = [*(-factors.get(k, 0.0) for k in range(size)), row[1]]
    exact = [Fraction(f"{value:.12g}") for value in slack]
    scale = lcm(*(value.denominator for value in exact))
    return [int(value * scale) for value in exact]


def _vertices(size: int, rows: Sequence[Row]) -> Vertices:
    """Cut down the simplex x ≥ 0, Σ x ≤ size. There are none where no volume is left."""
    every = (1 << size + 1) - 1
    vertices = [
        ((*(size * (j == k) for j in range(size)), 1), every ^ 1 << k) for k in range(size + 1)
    ]
    for number, row in enumerate(
        [*rows, *((((k, 1.0),), 1.0) for k in reversed(range(size)))], size + 1
    ):
        factors = _whole(size, row)
        bit = 1 << number
        rated = [(point, tight, sum(map(mul, factors, point))) for point, tight in vertices]
        inside, outside = [v for v in rated if v[2] > 0], [v for v in rated if v[2] < 0]
        if not inside:
            return []
        if not outside:
            continue
        vertices = [
            (point, tight | bit * (slack == 0)) for point, tight, slack in rated if slack >= 0
        ]
        for near, near_tight, near_slack in inside:
            for far, far_tight, far_slack in outside:
                shared = near_tight & far_tight
                if (
                    shared.bit_count() >= size - 1
                    and sum(v[1] & shared == shared for v in rated) == 2
                ):
                    point = [near_slack * b - far_slack * a for a, b in zip(near, far, strict=True)]
                    divisor = gcd(*point)
                    vertices.append((tuple(x // divisor for x in point), shared | bit))
        if len(vertices) > MAX_VERTICES:
            raise TooIntricate
    return vertices


def _triangulate(vertices: Vertices) -> list[tuple[int, ...]]:
    """A face is a number with a bit for each of its vertices."""
    walls = {
        sum(1 << k for k, (_, tight) in enumerate(vertices) if tight >> row & 1)
        for row in range(max(tight for _, tight in vertices).bit_length())
    }

    @cache
    def cones(face: int) -> list[tuple[int, ...]]:
        apex = (face & -face).bit_length() - 1
        if face == 1 << apex:
            return [(apex,)]
        sides = {face & wall for wall in walls} - {face}
        facets = (s for s in sorted(sides) if not any(s & t == s != t for t in sides))
        found = [(apex, *base) for side in facets if not side >> apex & 1 for base in cones(side)]
        if len(found) > MAX_SIMPLICES:
            raise TooIntricate
        return found

    return cones((1 << len(vertices)) - 1)
