"""Steady-state means with a certificate, by GMRES on the Poisson equation.

Watch the chain only when a flip strikes. On the image of F it then moves by the stochastic
matrix M = S O F, where S = e (I − (1 − e) F)⁻¹ (see `flips` and `basins`). The steady-state
mean g of a function c of the state is the stationary mean of b = S N c under M.

For any w, the stationary mean of u = b + M w − w is g too, so min u ≤ g ≤ max u, however
slowly the chain mixes. GMRES on (I − M) w = b, modulo constants, makes u flat.
"""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.kernels.simd import LANES, aligned, gather, kernel, load, splat, step, store, total
from mocu.models.boolean_network.basins import Basins, States, set_rule, settle, trace
from mocu.models.boolean_network.flips import convolve

MAX_STEPS = 80
MIN_STEPS = 20
BASIS_BYTES = 1 << 30
MAX_RESTARTS = 200
ROUNDING = 2e-15
"""Allowance for the rounding error of u, relative to the largest entry of w."""


class Krylov(NamedTuple):
    """Work arrays. Pages that a small image never touches cost no memory."""

    field: Floats
    """A value for each state."""
    right: Floats
    solution: Floats
    basis: Floats
    triangle: Floats
    """(steps, steps + 1): the rotated Hessenberg matrix, a column in each row."""
    rotations: Floats
    """(3, steps + 1): cosines, sines and the rotated right-hand side."""


def basis_length(states: int) -> int:
    return max((MIN_STEPS + 1) * states, min((MAX_STEPS + 1) * states, BASIS_BYTES // 8))


def empty_krylov(states: int) -> Krylov:
    return Krylov(
        aligned(states),
        aligned(states),
        aligned(states),
        aligned(basis_length(states)),
        np.zeros((MAX_STEPS, MAX_STEPS + 1)),
        np.zeros((3, MAX_STEPS + 1)),
    )


@kernel
def _advance(
    basins: Basins,
    shape: tuple[int, int],
    escape: float,
    spectrum: Floats,
    field: Floats,
    w: Floats,
    out: Floats,
) -> None:
    """out = M w."""
    for at in range(0, len(field), LANES):
        store(field, at, gather(w, basins.node_after, at))
    convolve(field, spectrum)
    settle(basins, shape[0], shape[1], escape, field, out)


@step
def _centre(v: Floats, nodes: int) -> None:
    """Subtract the mean of the first `nodes` entries, and zero the padding after them."""
    for k in range(nodes, len(v)):
        v[k] = 0.0
    sums = splat(0.0)
    for at in range(0, len(v), LANES):
        sums = sums + load(v, at)
    mean = splat(total(sums) / nodes)
    for at in range(0, len(v), LANES):
        store(v, at, load(v, at) - mean)
    for k in range(nodes, len(v)):
        v[k] = 0.0


@step
def _add_then_dot(v: Floats, factor: float, add: Floats, against: Floats) -> float:
    """v += factor × add, and return v · against, in one pass."""
    scale, even, odd = splat(factor), splat(0.0), splat(0.0)
    for at in range(0, len(v), 2 * LANES):
        store(v, at, load(v, at) + scale * load(add, at))
        store(v, at + LANES, load(v, at + LANES) + scale * load(add, at + LANES))
        even = even + load(v, at) * load(against, at)
        odd = odd + load(v, at + LANES) * load(against, at + LANES)
    return total(even + odd)


@step
def _rescale(v: Floats, factor: float) -> None:
    for at in range(0, len(v), LANES):
        store(v, at, load(v, at) * splat(factor))


@kernel
def _improve(
    basins: Basins,
    shape: tuple[int, int],
    escape: float,
    spectrum: Floats,
    work: Krylov,
    length: int,
    goal: float,
) -> None:
    """One GMRES cycle from the residual in the first basis vector, until its norm is `goal`."""
    basis, triangle = work.basis, work.triangle
    cosine, sine, right = work.rotations[0], work.rotations[1], work.rotations[2]
    first = basis[:length]
    _centre(first, shape[0])
    right[0] = norm = sqrt(_add_then_dot(first, 0.0, first, first))
    steps = 0
    limit = min(MAX_STEPS, len(basis) // length - 1)
    while steps < limit and abs(right[steps]) > goal:
        last = basis[steps * length : (steps + 1) * length]
        v = basis[(steps + 1) * length : (steps + 2) * length]
        _rescale(last, 1.0 / norm)
        _advance(basins, shape, escape, spectrum, work.field, last, v)
        _centre(v, shape[0])

        # Modified Gram–Schmidt on M; the Hessenberg matrix of M − I differs on the diagonal.
        column = triangle[steps]
        column[0] = _add_then_dot(v, 0.0, first, first)
        for k in range(steps + 1):
            this, following = k * length, (k + 1) * length
            column[k + 1] = _add_then_dot(
                v, -column[k], basis[this:following], basis[following : following + length]
            )
        norm = sqrt(column[steps + 1])
        column[steps] -= 1.0

        for k in range(steps):
            upper, lower = column[k], column[k + 1]
            column[k] = cosine[k] * upper + sine[k] * lower
            column[k + 1] = cosine[k] * lower - sine[k] * upper
        pivot = sqrt(column[steps] ** 2 + norm**2)
        if pivot == 0.0:
            break
        cosine[steps], sine[steps], column[steps] = column[steps] / pivot, norm / pivot, pivot
        right[steps + 1] = -sine[steps] * right[steps]
        right[steps] *= cosine[steps]
        steps += 1

    solution = work.solution[:length]
    for k in range(steps - 1, -1, -1):
        factor = right[k] / triangle[k, k]
        for j in range(k):
            right[j] -= factor * triangle[k, j]
        _add_then_dot(solution, -factor, basis[k * length : (k + 1) * length], solution)


@kernel
def _mean(
    basins: Basins,
    shape: tuple[int, int],
    escape: float,
    spectrum: Floats,
    work: Krylov,
    target: Floats,
    tolerance: float,
) -> tuple[float, float]:
    """The midpoint and half-width of the best bracket for the mean of one function."""
    nodes = shape[0]
    length = -(-nodes // (2 * LANES)) * 2 * LANES
    b, w, u = work.right, work.solution, work.basis
    settle(basins, nodes, shape[1], escape, target, b)
    for k in range(length):
        w[k] = u[k] = 0.0
    # A residual is rarely over three times its root mean square anywhere.
    goal = tolerance * sqrt(nodes) / 3
    middle = 0.0
    error = inf
    stalls = 0
    for _ in range(MAX_RESTARTS):
        low = inf
        high = -inf
        largest = 0.0
        checksum = 0.0
        for k in range(nodes):
            u[k] = value = (u[k] - w[k]) + b[k]
            low, high, largest = min(low, value), max(high, value), max(largest, abs(w[k]))
            checksum += value
        width = (high - low) / 2 + ROUNDING * largest + 0.0 * checksum  # NaN must not hide
        stalls = 0 if width < 0.9 * error else stalls + 1
        if width < error:
            middle = (high + low) / 2
            error = width
        if error <= tolerance or stalls == 4:
            break
        _improve(basins, shape, escape, spectrum, work, length, goal)
        _advance(basins, shape, escape, spectrum, work.field, w, u)
        goal = max(goal / 4, tolerance / 4)
    return middle, error


@kernel
def solve(
    columns: States,
    networks: Ints,
    target: Floats,
    escape: float,
    spectrum: Floats,
    tolerance: float,
    basins: Basins,
    work: Krylov,
    out: Floats,
) -> None:
    """Bracket the steady-state mean of a function c in each network.

    columns: (rules, states / 32), each rule's value in every state, packed.
    networks: (networks, genes), the rule of each gene. target: (states,), N c.
    out: (networks, 2), the mean and a bound on its error.
    """
    for k in range(len(networks)):
        for gene in range(networks.shape[1]):
            if k == 0 or networks[k, gene] != networks[k - 1, gene]:
                set_rule(basins.update, gene, columns[networks[k, gene]])
        out[k, 0], out[k, 1] = _mean(
            basins, trace(basins), escape, spectrum, work, target, tolerance
        )
