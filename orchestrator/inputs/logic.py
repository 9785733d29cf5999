"""Propositions: networks' rules, sets of states, events and pathway statements."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from mocu.errors import InputError

OFF = {"no", "false", "0", "absent", "off", "low", "negative", "n", "f", "inactive"}
ON = {"yes", "true", "1", "present", "on", "high", "positive", "y", "t", "active"}

Bits = TypeVar("Bits", bound=Any)


@dataclass(frozen=True)
class Atom:
    """`name` or `name=state`, perhaps at a `@time`. The kind says what these mean."""

    name: str
    """Of a gene, node or feature."""
    state: str | None = None
    """None where the name stands alone."""
    time: str | None = None
    """As it was written."""


@dataclass(frozen=True)
class Not:
    """A negation."""

    term: "Proposition"
    """What is negated."""


@dataclass(frozen=True)
class AtLeast:
    """Covers and, or, thresholds and constants."""

    count: int
    """So many of the terms must hold."""
    terms: tuple["Proposition", ...]
    """Each counts once."""


Proposition = Atom | Not | AtLeast
TRUE = AtLeast(0, ())
FALSE = AtLeast(1, ())


def all_of(*terms: Proposition) -> Proposition:
    return terms[0] if len(terms) == 1 else AtLeast(len(terms), terms)


def any_of(*terms: Proposition) -> Proposition:
    return terms[0] if len(terms) == 1 else AtLeast(1, terms)


def on_or_off(atom: Atom) -> Proposition:
    """Its meaning where everything is two-valued and timeless: a bare name, or its negation."""
    state = (atom.state or "on").casefold()
    if atom.time is not None or state not in ON | OFF:
        found = f"={atom.state}" if atom.time is None else f"@{atom.time}"
        raise InputError(f"{atom.name!r} is on (1) or off (0), so {found!r} does not apply to it.")
    return Atom(atom.name) if state in ON else Not(Atom(atom.name))


def names_in(proposition: Proposition) -> list[str]:
    """The names that a proposition reads, in order of first appearance."""
    if isinstance(proposition, Atom):
        return [proposition.name]
    terms = (proposition.term,) if isinstance(proposition, Not) else proposition.terms
    return list(dict.fromkeys(name for term in terms for name in names_in(term)))


def substitute(proposition: Proposition, replace: Callable[[Atom], Proposition]) -> Proposition:
    if isinstance(proposition, Atom):
        return replace(proposition)
    if isinstance(proposition, Not):
        return Not(substitute(proposition.term, replace))
    return AtLeast(proposition.count, tuple(substitute(t, replace) for t in proposition.terms))


def evaluate(proposition: Proposition, column: Callable[[str], Bits], everywhere: Bits) -> Bits:
    """The proposition's value in each state, one bit a state; `everywhere` has all bits set.

    Bits are anything with `&`, `|` and `^`: Python's integers, or the wires of a circuit.
    """
    if isinstance(proposition, Atom):
        return column(proposition.name)
    if isinstance(proposition, Not):
        return everywhere ^ evaluate(proposition.term, column, everywhere)
    count, terms = proposition.count, proposition.terms
    if not 0 < count <= len(terms):
        return everywhere if count <= 0 else everywhere ^ everywhere
    reached = [everywhere] + [everywhere ^ everywhere] * count
    for seen, term in enumerate(terms, 1):
        value = evaluate(term, column, everywhere)
        # Counts that the remaining terms cannot lift to `count` no longer matter.
        for k in range(min(seen, count), max(count - (len(terms) - seen), 1) - 1, -1):
            reached[k] = reached[k] | reached[k - 1] & value
    return reached[count]


def truth_columns(names: int) -> list[int]:
    """Each name's value in all 2^names states, as bits: name k is bit k of the state's number."""
    columns: list[int] = []
    for k in range(names):
        half = 1 << k
        columns = [column | column << half for column in columns] + [((1 << half) - 1) << half]
    return columns
