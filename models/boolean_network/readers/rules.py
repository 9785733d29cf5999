"""Rule files: BoolNet and `.bnet`, with or without probabilities, and BooleanNet."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mocu.errors import InputError, located
from mocu.inputs.logic import Proposition, names_in, on_or_off, substitute
from mocu.inputs.logic_parser import Parser
from mocu.models.boolean_network.network import Logical, Majority, Network, Rule
from mocu.models.boolean_network.readers.names import Names

HEADER = re.compile(
    r'"?targets?["\s,;]+(factors?|functions?)(["\s,;]+probabilit\w+)?["\s,;]*', re.IGNORECASE
)
BOOLEANNET = re.compile(r"(?:\d+\s*:\s*)?(?P<target>[^\s*,]+)\s*\*\s*=(?P<rule>.*)")
_INITIAL = re.compile(r"((?:[^\s=]+\s*=\s*)+)(?:true|false|random|0|1)", re.IGNORECASE)
_PROBABILITY = re.compile(r'[,;\t][ "]*((?:\d+\.?\d*|\.\d+)(?:[eE]-?\d+)?)"?$')


class _Line(NamedTuple):
    line: int
    target: str
    rule: str
    chance: float | None = None


def read_boolnet(path: Path, lines: Sequence[str]) -> Network:
    header = next((k for k, line in enumerate(lines, 1) if HEADER.fullmatch(line)), 0)
    found = []
    for number, line in enumerate(lines, 1):
        parts = re.split(r"\s*[,;\t]\s*", line.rstrip(",; \t"), maxsplit=1)
        # Above the header stands a title at most: a rule there must not be lost.
        if number == header or parts == [""] or (number < header and not re.search(r"[&|!]", line)):
            continue
        if len(parts) == 1:
            raise InputError(
                f"{path}: line {number}: expected 'target, rule' but found {line[:60]!r}."
            )
        chance = _PROBABILITY.search(parts[1])
        rule = parts[1][: chance.start()] if chance else parts[1]
        found.append(
            _Line(
                number, parts[0].strip('"'), rule.strip('" '), float(chance[1]) if chance else None
            )
        )
    return _assemble(path, found)


def read_booleannet(path: Path, lines: Sequence[str]) -> Network:
    """Ranks and initial values are dropped: updates are synchronous, and the start is forgotten."""
    found = []
    declared = dict[str, int]()
    for number, line in enumerate(lines, 1):
        if match := BOOLEANNET.match(line):
            found.append(_Line(number, match["target"], match["rule"]))
        elif match := _INITIAL.fullmatch(line):
            declared |= dict.fromkeys(match[1].replace("=", " ").split(), number)
        elif line:
            raise InputError(
                f"{path}: line {number}: expected 'target *= rule' but found {line[:60]!r}."
            )
    return _assemble(path, found, declared)


def _assemble(path: Path, found: list[_Line], declared: dict[str, int] | None = None) -> Network:
    names = Names()
    # A comma in a rule is a stray column.
    parser = Parser({line.target for line in found}, commas=False)
    by_target: dict[str, list[tuple[_Line, Proposition]]] = {}
    for line in found:
        with located(f"{path}: line {line.line}"):
            if re.search(r"[&|!]", line.target):
                raise InputError(f"{line.target!r} is not one gene. Write 'target, rule'.")
            rule = substitute(parser.parse(line.rule), on_or_off)
            for name in (line.target, *names_in(rule)):
                names.add(name, f"line {line.line}")
            earlier = by_target.setdefault(line.target, [])
            if earlier and None in (line.chance, earlier[0][0].chance):
                raise InputError(
                    f"{line.target} already has a rule, on line {earlier[0][0].line}. Join them "
                    "with |, or give each a probability in a third column."
                )
            earlier.append((line, rule))
    rules: dict[str, Rule] = {}
    for target, own in by_target.items():
        chances = [1.0 if line.chance is None else line.chance for line, _ in own]
        if abs(sum(chances) - 1) > 0.011:  # three rules of 0.33 pass
            raise InputError(
                f"{path}: line {own[0][0].line}: the probabilities of {target}'s rules add up to "
                f"{sum(chances):g}, not 1."
            )
        pairs = zip(chances, own, strict=True)
        rules[target] = Logical(tuple((c / sum(chances), rule) for c, (_, rule) in pairs if c))
    for name, number in (declared or {}).items():
        with located(f"{path}: line {number}"):
            rules.setdefault(names.add(name, f"line {number}"), Majority(name, {}))
    with located(path):
        return Network.from_rules(rules)
