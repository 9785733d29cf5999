"""Nodes, their states, and the tables that are known."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple, TypeVar

import numpy as np

from mocu.arrays import Floats
from mocu.errors import InputError, suggestion
from mocu.inputs.logic import OFF, ON
from mocu.inputs.tables import fold

BINARY = "no", "yes"

T = TypeVar("T")


class FixedTable(NamedTuple):
    parents: tuple[str, ...]
    chances: Floats
    """(the node's states, *each parent's states)"""


@dataclass
class Network:
    states: dict[str, tuple[str, ...]] = field(default_factory=dict)
    known: dict[str, FixedTable] = field(default_factory=dict)
    signed: set[str] = field(default_factory=set)
    """The nodes with two states of which the second is "present"."""
    _folded: dict[str, list[str]] = field(default_factory=dict)

    def declare(self, name: str, states: tuple[str, ...]) -> None:
        self.states[name] = states
        self._folded.setdefault(fold(name), []).append(name)

    def find(self, name: str) -> str | None:
        """The node of this name, in any letter case unless that is ambiguous."""
        if (name := name.strip()) in self.states:
            return name
        alike = self._folded.get(fold(name), [])
        return alike[0] if len(alike) == 1 else None

    def node(self, name: str) -> str:
        if found := self.find(name):
            return found
        raise InputError(f"there is no node {name.strip()!r}. {suggestion(name, self.states)}")

    def add(self, name: str) -> str:
        """The node of this name; a new one is absent or present."""
        if found := self.find(name):
            return found
        if not (name := name.strip()) or any(sign in name for sign in "&|!=@,;"):
            raise InputError(f"{name!r} cannot name a node. Use text without & | ! = @ , or ;")
        self.declare(name, BINARY)
        self.signed.add(name)
        return name

    def state(self, node: str, given: object) -> int:
        states = self.states[node]
        word = fold(str(given))
        if str(given).strip() in states:
            return states.index(str(given).strip())
        if len(alike := [k for k, state in enumerate(states) if fold(state) == word]) == 1:
            return alike[0]
        if node in self.signed and (word := word.removesuffix(".0")) in OFF | ON:
            return int(word in ON)
        choices = ", ".join(map(repr, states))
        raise InputError(f"{given!r} is not a state of {node!r}. Choose from {choices}.")

    def require_signed(self, node: str) -> str:
        states = self.states[node]
        if len(states) != 2:
            raise InputError(
                f"{node!r} has {len(states)} states ({', '.join(states)}), but only a node with "
                "two can be absent or present."
            )
        if node not in self.signed:
            raise InputError(
                f"is {node!r} present when it is {states[0]!r} or {states[1]!r}? Say so in "
                f'`present`, as in present = {{ "{node}" = "{states[1]}" }}.'
            )
        return node

    def orient(self, present: Mapping[str, str]) -> None:
        """Put the present state second, where `present` or the states' names say which it is."""
        chosen = {self.node(name): state for name, state in present.items()}
        flipped = set()
        for node, states in self.states.items():
            hints = [(fold(s) in ON) - (fold(s) in OFF) for s in states]
            if len(states) == 2 and (node in chosen or sorted(hints) == [-1, 1]):
                second = self.state(node, chosen[node]) if node in chosen else hints[1] > 0
                self.signed.add(node)
                if not second:
                    self.states[node] = states[::-1]
                    flipped.add(node)
            elif node in chosen:
                self.require_signed(node)
        for node, (parents, chances) in self.known.items():
            axes = tuple(k for k, name in enumerate((node, *parents)) if name in flipped)
            self.known[node] = FixedTable(parents, np.flip(chances, axes).copy())

    def radices(self, nodes: Iterable[str]) -> tuple[int, ...]:
        return tuple(len(self.states[node]) for node in nodes)

    def know(self, node: str, parents: tuple[str, ...], chances: list[float]) -> None:
        """Set a table from the chance of being present under each state of the parents."""
        shape = self.radices(parents)
        if len(set(parents)) < len(parents):
            raise InputError("a parent is listed twice.")
        if len(chances) != prod(shape):
            raise InputError(
                f"`chances` needs one number for each of the parents' {prod(shape):,} joint "
                f"states, and has {len(chances):,}."
            )
        present = np.reshape(chances, shape)
        self.known[self.require_signed(node)] = FixedTable(
            parents, np.stack([1 - present, present])
        )


def reach(starts: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> list[T]:
    """`starts` and all that they lead to, in the order found."""
    found = list(seen := dict.fromkeys(starts))
    for item in found:
        for other in neighbours(item):
            if other not in seen:
                seen[other] = None
                found.append(other)
    return found


def linked(sets: Iterable[Iterable[T]]) -> list[list[T]]:
    """The connected parts of the graph in which the members of each set are joined."""
    joined: dict[T, list[T]] = {}
    for first, *others in filter(None, map(list, sets)):
        joined.setdefault(first, []).extend(others)
        for other in others:
            joined.setdefault(other, []).append(first)
    parts = []
    placed = set[T]()
    for item in joined:
        if item not in placed:
            parts.append(reach([item], joined.__getitem__))
            placed.update(parts[-1])
    return parts
