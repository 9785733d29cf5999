"""Rules compiled to AND gates, and the kernel that steps 2,048 trajectories at once.

A register holds one bit of every trajectory. A *literal* is twice a register's number, plus 1
for its complement. Register 0 is all zeros; then come the genes, the coins that pick among a
gene's rules, the genes' next values, and temporaries.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.inputs.logic import evaluate, names_in
from mocu.kernels.simd import LANES, SimdVector, kernel, load, step, store
from mocu.models.boolean_network.network import Mixture

WORDS = 32
TRAJECTORIES = 64 * WORDS
THINNING = 4
"""States are counted at every so many steps; neighbouring steps say nearly the same."""
PLANES = 24
"""Bits in each trajectory's counter."""


@dataclass(frozen=True)
class _Wire:
    literal: int
    gates: list[tuple[int, int, int]]
    spare: int
    """The register of this rule's first gate."""

    def _like(self, literal: int) -> "_Wire":
        return _Wire(literal, self.gates, self.spare)

    def __and__(self, other: "_Wire") -> "_Wire":
        low, high = sorted((self.literal, other.literal))
        if low <= 1:
            return self._like(high * low)
        register = self.spare + len(self.gates)
        self.gates.append((register, low, high))
        return self._like(2 * register)

    def __invert__(self) -> "_Wire":
        return self._like(self.literal ^ 1)

    def __or__(self, other: "_Wire") -> "_Wire":
        return ~(~self & ~other)

    def __xor__(self, other: "_Wire") -> "_Wire":
        return (self & ~other) | (~self & other)


class Circuit(NamedTuple):
    gates: Ints
    """(gates, 3): the register written, and the two literals read."""
    rules: Ints
    """(rules, 3): the range of each one's gates, and the literal of its value."""


def coin_chances(rule: Mixture) -> list[float]:
    """The chance of each rule but the last, given that no earlier one was drawn."""
    return [rule[k][0] / sum(chance for chance, _ in rule[k:]) for k in range(len(rule) - 1)]


def compile_rules(
    rules: Sequence[tuple[Mixture, int]], genes: Mapping[str, int], spare: int
) -> tuple[Circuit, int]:
    """The circuit and its registers, for rules each given with the register of its first coin."""
    all_gates: list[tuple[int, int, int]] = []
    spans = []
    registers = spare
    for rule, coin in rules:
        gates: list[tuple[int, int, int]] = []
        true = _Wire(1, gates, spare)
        wires = {
            name: _Wire(2 * genes[name], gates, spare) for _, e in rule for name in names_in(e)
        }
        values = [evaluate(expression, wires.__getitem__, true) for _, expression in rule]
        value = values[-1]
        for k in reversed(range(len(values) - 1)):
            heads = _Wire(2 * (coin + k), gates, spare)
            value = (heads & values[k]) | (~heads & value)
        spans.append((len(all_gates), len(all_gates) + len(gates), value.literal))
        all_gates += gates
        registers = max(registers, spare + len(gates))
    return Circuit(np.array(all_gates, np.int64).reshape(-1, 3), np.array(spans)), registers


@step
def _read(registers: Floats, signs: Floats, literal: int, word: int) -> SimdVector:
    return load(registers, (literal >> 1) * WORDS + word) ^ load(signs, (literal & 1) * LANES)


@step
def _run(circuit: Circuit, rule: int, registers: Floats, signs: Floats) -> int:
    span = circuit.rules[np.uint64(rule)]
    for k in range(np.uint64(span[0]), np.uint64(span[1])):
        out, left, right = circuit.gates[k, 0], circuit.gates[k, 1], circuit.gates[k, 2]
        for word in range(0, WORDS, LANES):
            value = _read(registers, signs, left, word) & _read(registers, signs, right, word)
            store(registers, out * WORDS + word, value)
    return span[2]


@step
def _copy(source: Floats, start: int, target: Floats, to: int, registers: int) -> None:
    for word in range(0, registers * WORDS, LANES):
        store(target, to * WORDS + word, load(source, start * WORDS + word))


@kernel
def advance(
    circuit: Circuit,
    networks: Ints,
    active: Ints,
    noise: Floats,
    signs: Floats,
    registers: Floats,
    states: Floats,
    counts: Floats,
    planes: int,
) -> None:
    """Step each active network through all of `noise`. Arrays of doubles here hold only bits.

    networks: (networks, genes + sets), the rule of each gene and then each set that is counted.
    noise: (steps, genes + 1 + coins, WORDS): flips, where the update is skipped, and coins.
    signs: a vector of zeros and a vector of ones. states: (networks, genes, WORDS).
    counts: (networks, sets, PLANES, WORDS), a binary counter for each trajectory.
    """
    genes, sets = states.shape[1], counts.shape[1]
    coins = noise.shape[1] - genes - 1
    ahead = 1 + genes + coins
    for network in active:
        rules = networks[network]
        _copy(states[network], 0, registers, 1, genes)
        for t in range(len(noise)):
            drawn = noise[t]
            _copy(drawn, genes + 1, registers, 1 + genes, coins)
            for gene in range(genes):
                literal = _run(circuit, rules[gene], registers, signs)
                for word in range(0, WORDS, LANES):
                    new = _read(registers, signs, literal, word)
                    old = load(registers, (1 + gene) * WORDS + word)
                    kept = new ^ ((new ^ old) & load(drawn, genes * WORDS + word))
                    store(
                        registers,
                        (ahead + gene) * WORDS + word,
                        kept ^ load(drawn, gene * WORDS + word),
                    )
            _copy(registers, ahead, registers, 1, genes)
            for counted in range(sets if t % THINNING == THINNING - 1 else 0):
                literal = _run(circuit, rules[genes + counted], registers, signs)
                counter = counts[network, counted]
                for word in range(0, WORDS, LANES):
                    carry = _read(registers, signs, literal, word)
                    for at in range(word, planes * WORDS, WORDS):
                        digit = load(counter, at)
                        store(counter, at, digit ^ carry)
                        carry = digit & carry
        _copy(registers, 1, states[network], 0, genes)


@kernel
def scatter(words: Ints, bits: Ints) -> None:
    """Set the numbered bits."""
    for bit in bits:
        words[np.uint64(bit >> 6)] |= np.uint64(1) << np.uint64(bit & 63)
