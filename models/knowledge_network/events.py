"""States of nodes as users write them: "smoke & !xray & age=old", with "@3" for a time."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice, product

from mocu.errors import InputError
from mocu.inputs.logic import Atom, Not, Proposition
from mocu.inputs.logic_parser import Parser
from mocu.models.knowledge_network.network import Network
from mocu.models.knowledge_network.schema import MAX_STEPS, States

STEADY, ALWAYS = -1, -2
MAX_ALTERNATIVES = 8

Variable = tuple[str, int]
"""A node at a time, which is 0 in a static network."""
Event = Mapping[Variable, tuple[int, ...]]
"""The states that each variable may have. With none for one, the event is impossible."""
Clamps = Mapping[Variable, int]
"""The state of each clamped variable; the time may be `ALWAYS`."""
Union = list[tuple[float, Event]]
"""A chance as a weighted sum of the chances of events."""


def both(*events: Event) -> Event:
    joint: dict[Variable, tuple[int, ...]] = {}
    for event in events:
        for variable, states in event.items():
            joint[variable] = tuple(s for s in states if s in joint.get(variable, states))
    return joint


def clamped(do: Clamps, variable: Variable) -> int | None:
    return do.get(variable, do.get((variable[0], ALWAYS)))


@dataclass(frozen=True)
class Reader:
    network: Network
    now: int
    """The time of an event that names none."""

    @cached_property
    def _parser(self) -> Parser:
        return Parser(self.network.states, {s for own in self.network.states.values() for s in own})

    def variable(self, text: str, time: int | None = None) -> Variable:
        """From a name that stands alone, as a column's does."""
        if self.network.find(text) or "@" not in text:
            return self._variable(Atom(text), time)
        name, _, when = text.rpartition("@")
        return self._variable(Atom(name, time=when.strip()), time)

    def _variable(self, atom: Atom, time: int | None) -> Variable:
        node = self.network.node(atom.name)
        when = atom.time
        if when is None:
            return node, self.now if time is None else time
        if not self.now:
            raise InputError(
                f"'{node}@{when}' names a time, but the network is static. Set `steps`."
            )
        if when.casefold() != "steady" and not (when.isdecimal() and int(when) <= MAX_STEPS):
            raise InputError(f"a time is 'steady' or from 0 to {MAX_STEPS}, not {when!r}.")
        return node, int(when) if when.isdecimal() else STEADY

    def _alternatives(self, claim: Proposition, holds: bool, time: int | None) -> list[Event]:
        """The disjunctive normal form of `claim` or, unless it `holds`, of its negation."""
        if isinstance(claim, Not):
            return self._alternatives(claim.term, not holds, time)
        if isinstance(claim, Atom):
            node, time = self._variable(claim, time)
            if claim.state is None:
                self.network.require_signed(node)
            named = 1 if claim.state is None else self.network.state(node, claim.state)
            states = range(len(self.network.states[node]))
            return [{(node, time): tuple(k for k in states if (k == named) == holds)}]
        count = claim.count if holds else len(claim.terms) - claim.count + 1
        parts = filter(None, (self._alternatives(term, holds, time) for term in claim.terms))
        every = (both(*e) for some in combinations(parts, max(count, 0)) for e in product(*some))
        if len(events := list(islice(every, MAX_ALTERNATIVES + 1))) > MAX_ALTERNATIVES:
            raise InputError(
                f"an event may have {MAX_ALTERNATIVES} alternatives at most, once its brackets "
                "are multiplied out."
            )
        return events

    def _events(self, given: States, time: int | None = None) -> list[Event]:
        if isinstance(given, dict):
            variables = [self.variable(name, time) for name in given]
            pairs = zip(variables, given.values(), strict=True)
            return [both(*({v: (self.network.state(v[0], state),)} for v, state in pairs))]
        if not given.strip():
            return [{}]
        if not (events := self._alternatives(self._parser.parse(given), True, time)):
            raise InputError(f"{given!r} never holds.")
        return events

    def event(self, given: States, time: int | None = None) -> Event:
        first, *others = self._events(given, time)
        if others:
            raise InputError(f"{given!r} has alternatives, which only targets and costs may have.")
        return first

    def clamps(self, given: States) -> Clamps:
        event = self.event(given, ALWAYS)
        for (node, time), states in event.items():
            if len(states) != 1 or time == STEADY:
                raise InputError(f"{node!r} must be set to one state, always or at one step.")
        return {variable: states[0] for variable, states in event.items()}

    def union(self, given: States) -> tuple[str, Union]:
        """An event with alternatives, by inclusion and exclusion, and its name."""
        if not all(events := self._events(given)):
            raise InputError("name at least one node, on each side of any |.")
        terms = [
            (-((-1.0) ** count), both(*some))
            for count in range(1, len(events) + 1)
            for some in combinations(events, count)
        ]
        return " or ".join(map(self.text, events)), terms

    def each_state(self, text: str) -> Iterator[Event]:
        variable = self.variable(text)
        return ({variable: (k,)} for k in range(len(self.network.states[variable[0]])))

    def names_node(self, given: States) -> bool:
        """Whether it is a node's bare name, perhaps with a time."""
        if not isinstance(given, str):
            return False
        return bool(
            self.network.find(re.sub(r"@\s*\w+\s*$", "", given)) or self.network.find(given)
        )

    def text(self, event: Event) -> str:
        def literal(node: str, time: int, states: tuple[int, ...]) -> str:
            when = "" if time in (self.now, ALWAYS) else f"@{'steady' if time == STEADY else time}"
            return f"{node}{when}={'/'.join(self.network.states[node][k] for k in states)}"

        return ", ".join(literal(*variable, states) for variable, states in event.items())

    def clamps_text(self, do: Clamps) -> str:
        return Reader(self.network, ALWAYS).text({v: (state,) for v, state in do.items()})
