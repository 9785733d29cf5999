"""States of nodes as users write them: "smoke & !xray & age=old", with "@3" for a time."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations

from mocu.errors import InputError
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

    def variable(self, text: str, time: int | None = None) -> Variable:
        if self.network.find(text) or "@" not in text:
            return self.network.node(text), self.now if time is None else time
        name, _, when = (part.strip() for part in text.rpartition("@"))
        if not self.now:
            raise InputError(
                f"{text.strip()!r} names a time, but the network is static. Set `steps`."
            )
        if when.casefold() != "steady" and not (when.isdecimal() and int(when) <= MAX_STEPS):
            raise InputError(f"a time is 'steady' or from 0 to {MAX_STEPS}, not {when!r}.")
        return self.network.node(name), int(when) if when.isdecimal() else STEADY

    def _literal(self, text: str, time: int | None) -> Event:
        name, equals, state = (text, "", "") if self.network.find(text) else text.partition("=")
        name, negated = name.strip(), False
        if name.startswith("!") or (equals and name.endswith("!")):
            name, negated = name.removeprefix("!") if name[0] == "!" else name[:-1], True
        if timed := re.fullmatch(r"(.*)(@\s*(?:\d+|steady))\s*", state):
            state, name = timed[1], name + timed[2]
        node, time = self.variable(name, time)
        if not equals:
            self.network.require_signed(node)
        named = self.network.state(node, state.removeprefix("=")) if equals else 1
        states = range(len(self.network.states[node]))
        return {(node, time): tuple(k for k in states if (k == named) != negated)}

    def event(self, given: States, time: int | None = None) -> Event:
        if isinstance(given, dict):
            variables = [self.variable(name, time) for name in given]
            pairs = zip(variables, given.values(), strict=True)
            return both(*({v: (self.network.state(v[0], state),)} for v, state in pairs))
        if "|" in given:
            raise InputError(f"{given!r} holds a |, but only targets and costs have alternatives.")
        texts = re.split("[&,]", given) if given.strip() else []
        return both(*(self._literal(text, time) for text in texts))

    def clamps(self, given: States) -> Clamps:
        event = self.event(given, ALWAYS)
        for (node, time), states in event.items():
            if len(states) != 1 or time == STEADY:
                raise InputError(f"{node!r} must be set to one state, always or at one step.")
        return {variable: states[0] for variable, states in event.items()}

    def union(self, given: States) -> tuple[str, Union]:
        """An event with alternatives, by inclusion and exclusion, and its name."""
        events = list(map(self.event, given.split("|") if isinstance(given, str) else [given]))
        if not all(events):
            raise InputError("name at least one node, on each side of any |.")
        if len(events) > MAX_ALTERNATIVES:
            raise InputError(f"an event may have {MAX_ALTERNATIVES} alternatives at most.")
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
