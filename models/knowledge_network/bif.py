"""The Bayesian Interchange Format, as bnlearn, pgmpy, pyAgrum and JavaBayes write it."""

import re
from collections.abc import Iterator
from math import prod
from pathlib import Path

import numpy as np

from mocu.arrays import Floats
from mocu.errors import InputError, located
from mocu.inputs.text import read_text
from mocu.models.knowledge_network.elimination import MAX_ENTRIES
from mocu.models.knowledge_network.network import FixedTable, Network

MAX_BYTES = 10**8
ROUNDING = 0.011
"""How far from 1 a row may sum: files hold as few as two decimals."""

_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_PROPERTY = re.compile(r'(?<=[{;])(\s*)property\b(?:"[^"]*"|[^;"])*;', re.IGNORECASE)
_BLOCK = re.compile(
    r"\s*(network|variable|probability)\b([^{}]*)\{((?:[^{}]++|\{[^{}]*+\})*+)\}[\s;]*",
    re.IGNORECASE,
)
_TYPE = re.compile(r"\s*type\s+discrete\s*\[\s*(\d+)\s*\]\s*\{([^}]*)\}[\s;]*", re.IGNORECASE)
_ENTRY = re.compile(r"(?:(table|default)\b|\((.*)\))(.*)", re.IGNORECASE | re.DOTALL)
_INTERVAL = r"[(\[\]][^\s\",()\[\]]+\s*,\s*[^\s\",()\[\]]+[)\[\]]"
"""A state that discretising gives, such as (18, 50] or [0.5,Inf). Its comma separates nothing."""
_WORD = re.compile(rf'"([^"]*)"|((?:{_INTERVAL}|[^\s",|])+)')
_ITEM = re.compile(rf"(?:^|,)((?:{_INTERVAL}|[^,])*)")


def read_bif(path: Path) -> Network:
    text = _COMMENT.sub(lambda m: m[1] or " " + "\n" * m[0].count("\n"), read_text(path, MAX_BYTES))
    text = _PROPERTY.sub(lambda m: "\n" * m[0].count("\n"), text)
    network = Network()
    with located(path):
        blocks = list(_blocks(text))
        for kind, head, body, line, _ in blocks:
            if kind == "variable":
                with located(f"line {line}"):
                    _declare(network, head.strip().strip('"'), body)
        if not network.states:
            raise InputError("there are no variables. Is this a BIF file?")
        for kind, head, body, line, body_line in blocks:
            if kind == "probability":
                with located(f"line {line}"):
                    node, *parents = _family(network, head)
                chances = _table(network, node, parents, body, body_line)
                network.known[node] = FixedTable(tuple(parents), chances)
        if bare := [node for node in network.states if node not in network.known]:
            raise InputError(f"{bare[0]!r} has no `probability` block. Is the file cut short?")
    return network


def _blocks(text: str) -> Iterator[tuple[str, str, str, int, int]]:
    """Each block's keyword, head and body, and the lines on which it and its body start."""
    at = len(text) - len(text.lstrip())
    line = 1 + text.count("\n", 0, at)
    while at < len(text):
        if not (block := _BLOCK.match(text, at)):
            found = text[at : at + 40].partition("\n")[0]
            raise InputError(
                f"line {line}: expected a complete `network`, `variable` or `probability` block "
                f"of a BIF file, but found {found!r}."
            )
        yield block[1].lower(), block[2], block[3], line, line + block[2].count("\n")
        at, line = block.end(), line + block[0].count("\n")


def _names(text: str, count: int | None = None) -> list[str]:
    """Commas separate names, or else spaces do."""
    words = [quoted or bare for quoted, bare in _WORD.findall(text)]
    items = [item.strip() for item in _ITEM.findall(text)]
    if '"' in text or len(words) == count or (len(items) == 1 and count != 1):
        return words
    return items


def _declare(network: Network, name: str, body: str) -> None:
    if not (found := _TYPE.fullmatch(body)):
        raise InputError(f"{name!r} needs a type such as `type discrete [ 2 ] {{ yes, no }};`.")
    count = int(found[1])
    states = _names(found[2], count)
    if name in network.states:
        raise InputError(f"{name!r} is declared twice.")
    if not count or len(set(states)) != count or len(states) != count:
        raise InputError(f"{name!r} should have {count} different states, but lists {states}.")
    network.declare(name, tuple(states))


def _family(network: Network, head: str) -> list[str]:
    sides = head.strip().removeprefix("(").removesuffix(")").split("|")
    names = (name for side in sides for name in _names(side, 1 if network.find(side) else None))
    family = [network.node(name) for name in names]
    if not family or len(set(family[1:])) < len(family) - 1:
        raise InputError("expected `probability ( node | parent, … )`, with each parent once.")
    if family[0] in network.known:
        raise InputError(f"{family[0]!r} has two tables.")
    if prod(network.radices(family)) > MAX_ENTRIES:
        raise InputError(f"the table of {family[0]!r} has over {MAX_ENTRIES:,} entries.")
    return family


def _table(network: Network, node: str, parents: list[str], body: str, line: int) -> Floats:
    shape = network.radices([node, *parents])
    first = line
    chances, default = np.full(shape, np.nan), np.full(shape[0], np.nan)
    for entry in body.split(";"):
        start = line + entry[: len(entry) - len(entry.lstrip())].count("\n")
        line += entry.count("\n")
        if not entry.strip():
            continue
        with located(f"line {start}"):
            if not (found := _ENTRY.fullmatch(entry.strip())):
                raise InputError("expected `table`, `default` or the parents' states in brackets.")
            keyword = (found[1] or "").lower()
            if keyword == "table":
                # The node's own state varies slowest, and the last parent's fastest.
                chances = _numbers(found[3], shape)
            elif keyword == "default":
                default = _numbers(found[3], shape[:1])
            else:
                states = _names(found[2], len(parents))
                if len(states) != len(parents):
                    raise InputError(f"expected a state for each of {', '.join(parents)}.")
                row = np.moveaxis(chances, 0, -1)[tuple(map(network.state, parents, states))]
                if not np.isnan(row[0]):
                    raise InputError(f"the row ({found[2]}) of {node!r} is given twice.")
                row[:] = _numbers(found[3], shape[:1])
    chances = np.where(np.isnan(chances), default.reshape(-1, *[1] * len(parents)), chances)
    if len(gaps := np.argwhere(np.isnan(chances))):
        row_text = ", ".join(
            network.states[p][k] for p, k in zip(parents, gaps[0, 1:], strict=True)
        )
        raise InputError(f"line {first}: the table of {node!r} lacks the row ({row_text}).")
    return chances


def _numbers(text: str, shape: tuple[int, ...]) -> Floats:
    """Chances that sum to 1 along the first axis."""
    try:
        values = np.array(text.replace(",", " ").split(), float)
    except ValueError:
        raise InputError(
            f"expected numbers and then `;`, but found {text.strip()!r:.60}."
        ) from None
    if len(values) != prod(shape):
        raise InputError(f"expected {prod(shape)} chances, but found {len(values)}.")
    values = values.reshape(shape)
    sums = values.sum(axis=0)
    if not (values.min() >= 0 and np.abs(sums - 1).max() <= ROUNDING):
        raise InputError(f"chances must be 0 or more and sum to 1, unlike {text.strip()!r:.60}.")
    return values / sums
