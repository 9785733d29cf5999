"""The graph of the update F on its own image: trees that feed cycles.

Only states that F can produce need an unknown, and they are often a tenth of all states.
On them (I − (1 − e) F)⁻¹ applies exactly in one sweep, from each cycle out to its leaves.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mocu.arrays import Floats
from mocu.kernels.simd import kernel, step

States = NDArray[np.uint32]


class Basins(NamedTuple):
    """Work arrays, each with room for every state. A node is a state of the image."""

    update: States
    """F of each state."""
    node_after: States
    """The node of F of each state."""
    state: States
    """The state of each node, ascending."""
    successor: States
    """The node that follows each node."""
    order: States
    """Nodes, each before its successor, and last one root for each cycle."""
    scratch: States


def empty_basins(states: int) -> Basins:
    return Basins(*(np.zeros(states + 1, np.uint32)[:states] for _ in Basins._fields))


@kernel
def set_rule(update: States, gene: int, column: States) -> None:
    """Write one gene's next value, packed 32 states to a word, into `update`."""
    bit = np.uint32(1 << gene)
    for word in range(len(column)):
        packed, part = column[word], update[32 * word : 32 * word + 32]
        for k in range(32):
            part[k] = part[k] | bit if packed & np.uint32(1 << k) else part[k] & ~bit


@kernel
def trace(basins: Basins) -> tuple[int, int]:
    """Fill `basins` from its `update`; return the numbers of nodes and of cycles."""
    update, node_after, state, successor, order, scratch = basins
    states = len(update)
    for s in range(states):
        scratch[s] = 0
    for s in range(states):
        scratch[update[s]] = 1
    found = np.uint64(0)
    for s in range(states):
        state[found] = s
        found += scratch[s]
    nodes = int(np.int64(found))
    for node in range(nodes):
        scratch[state[node]] = node
    for s in range(states):
        node_after[s] = scratch[update[s]]

    waiting = scratch
    for node in range(nodes):
        waiting[node] = 0
    for node in range(nodes):
        successor[node] = node_after[state[node]]
        waiting[successor[node]] += 1
    placed = 0
    for node in range(nodes):
        order[placed] = node
        placed += waiting[node] == 0
    peeled = 0
    while peeled < placed:
        after = successor[order[peeled]]
        waiting[after] -= 1
        order[placed] = after
        placed += waiting[after] == 0
        peeled += 1

    cycles = 0
    for root in range(nodes):
        if waiting[root]:
            cycles += 1
            order[nodes - cycles] = root
            after = successor[root]
            while after != root:
                waiting[after] = 0
                order[placed] = after
                placed += 1
                after = successor[after]
    return nodes, cycles


@step
def settle(basins: Basins, nodes: int, cycles: int, escape: float, x: Floats, y: Floats) -> None:
    """y = e (I − (1 − e) F)⁻¹ x on the nodes: the mean of `x` where the next flip finds them."""
    state, successor, order = basins.state, basins.successor, basins.order
    stay = 1.0 - escape
    for node in range(nodes):
        y[node] = escape * x[state[node]]
    roots = order[nodes - cycles : nodes]
    for root in roots:
        power = 1.0
        weights = 1.0
        value = x[state[root]]
        after = successor[root]
        while after != root:
            power *= stay
            weights += power
            value += power * x[state[after]]
            after = successor[after]
        y[root] = value / weights
    for k in range(nodes - cycles):
        at = order[np.uint64(nodes - cycles - 1 - k)]
        y[at] += stay * y[successor[at]]
