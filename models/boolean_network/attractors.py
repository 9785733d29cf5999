"""The cycles of the unperturbed network, each as a list of states: the genes that are on."""

import numpy as np

from mocu.inputs import logic
from mocu.models.boolean_network.basins import empty_basins, set_rule, trace
from mocu.models.boolean_network.network import Network
from mocu.models.boolean_network.states import StateSpace

MAX_LISTED = 100
STARTS = 1024
STEPS = 1000

Attractor = list[tuple[str, ...]]


def _rules(network: Network) -> list[logic.Proposition]:
    """Of a probabilistic gene, the likeliest rule."""
    return [
        max(rule.altered((), ()), key=lambda pair: pair[0])[1] for rule in network.rules.values()
    ]


def _named(network: Network, cycle: list[int]) -> Attractor:
    start = cycle.index(min(cycle))
    return [
        tuple(g for k, g in enumerate(network.genes) if s >> k & 1)
        for s in cycle[start:] + cycle[:start]
    ]


def all_attractors(network: Network) -> tuple[int, list[Attractor]]:
    """How many there are, and the first few."""
    space = StateSpace(network.genes)
    basins = empty_basins(space.size)
    for gene, rule in enumerate(_rules(network)):
        set_rule(basins.update, gene, np.frombuffer(space.packed(rule), "<u4"))
    nodes, cycles = trace(basins)
    found = []
    for root in np.sort(basins.state[basins.order[nodes - cycles : nodes]])[:MAX_LISTED].tolist():
        cycle = [root]
        while (after := int(basins.update[cycle[-1]])) != root:
            cycle.append(after)
        found.append(_named(network, cycle))
    return cycles, found


def sampled_attractors(network: Network) -> tuple[int, list[Attractor]]:
    """Those that random starts reach, and that repeat, within `STEPS` steps."""
    rng = np.random.default_rng(0)
    rules = _rules(network)
    everywhere = (1 << STARTS) - 1
    state = {gene: int.from_bytes(rng.bytes(STARTS // 8)) for gene in network.genes}
    path = []
    returned = 0
    for step in range(STEPS):
        values = [logic.evaluate(rule, state.__getitem__, everywhere) for rule in rules]
        state = dict(zip(network.genes, values, strict=True))
        if step >= STEPS // 2 and returned != everywhere:
            path.append(values)
            differs = 0
            for now, first in zip(values, path[0], strict=True):
                differs |= now ^ first
            returned |= everywhere ^ differs if len(path) > 1 else 0
    raw = b"".join(value.to_bytes(STARTS // 8) for values in path for value in values)
    bits = np.unpackbits(np.frombuffer(raw, np.uint8).reshape(len(path), len(rules), -1), axis=2)
    cycles = {}
    for trajectory in np.packbits(bits.transpose(2, 0, 1), axis=2, bitorder="little"):
        states = [int.from_bytes(row.tobytes(), "little") for row in trajectory]
        if states[0] in states[1:]:
            cycle = states[: states.index(states[0], 1)]
            cycles[min(cycle)] = cycle
    return len(cycles), [_named(network, cycles[key]) for key in sorted(cycles)[:MAX_LISTED]]
