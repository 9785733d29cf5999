"""Signed edges, as a table or in the simple interaction format (SIF)."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from mocu.errors import InputError, located
from mocu.inputs.tables import SEPARATORS, DataTable, Row, fold, split_rows
from mocu.models.boolean_network.network import Network
from mocu.models.boolean_network.readers.names import Names

COLUMNS = (
    ("source", "from", "regulator", "tf", "source node", "source_genesymbol"),
    ("target", "to", "target node", "target gene", "target_genesymbol"),
    ("sign", "effect", "interaction", "type", "mode", "regulation", "mor", "weight"),
)
_POSITIVE = re.compile(
    r"\+|\+?1([.,]0*)?(e\+?0+)?|-+>|→|activat\w*|positive|pos|up\S*|promot\w*|induc\w*|stimulat\w*"
)
_NEGATIVE = re.compile(
    r"-|-1([.,]0*)?(e\+?0+)?|-+\||⊣|inhibit\w*|negative|neg|down\S*|repress\w*|suppress\w*"
)


def sign_of(text: str) -> int:
    """1 or −1, or 0 for what is not a sign."""
    text = fold(text).replace("−", "-").replace("–", "-")
    return bool(_POSITIVE.fullmatch(text)) - bool(_NEGATIVE.fullmatch(text))


def read_edges(path: Path, lines: Sequence[str], required: bool) -> Network | None:
    """None where the file is not an edge table, unless that is `required`."""
    words = {fold(word) for line in lines[:50] for word in re.split(r'[,;|\t"]', line)}
    if sum(not words.isdisjoint(synonyms) for synonyms in COLUMNS) < 2:
        for separator in (*SEPARATORS, " "):
            if rows := _without_header(path, list(split_rows(path, lines, separator)), required):
                return _assemble(path, ((f"{path}: line {k}", cells) for k, cells in rows))
        if not required:
            return None
    return read_table(path)


def read_table(source: object) -> Network:
    table = DataTable(source, COLUMNS)
    places = [table.index(synonyms) for synonyms in COLUMNS]
    rows = ((table.row_place(k), [row[j] for j in places]) for k, (_, row) in enumerate(table.rows))
    return _assemble(table.where, rows)


def _without_header(path: Path, rows: list[Row], is_table: bool) -> list[Row] | None:
    """Rows of three, with the sign last or in the middle."""
    if not rows or any(len(cells) != 3 for _, cells in rows):
        return None
    if sign_of(rows[0][1][1]) and not sign_of(rows[0][1][2]):
        return [(line, [source, target, sign]) for line, (source, sign, target) in rows]
    if not is_table and all(re.fullmatch(r"[\d.]+", cells[2]) for _, cells in rows):
        if any(cells[2] != "1" or re.search(r"[&|!( ]", cells[1]) for _, cells in rows):
            return None
        raise InputError(
            f"{path}: these rows could be edges or rules with probabilities. Add the header "
            "'source, target, sign' or 'targets, factors, probabilities'."
        )
    return rows if sign_of(rows[0][1][2]) else None


def read_sif(path: Path, lines: Sequence[str]) -> Network:
    rows, alone = [], []
    for number, line in enumerate(lines, 1):
        cells = [
            cell.strip() for cell in line.split("\t" if "\t" in line else None) if cell.strip()
        ]
        if len(cells) > 2 and fold(cells[0]) in COLUMNS[0] and not sign_of(cells[1]):
            continue
        if len(cells) == 2:
            raise InputError(
                f"{path}: line {number}: expected 'source sign target' but found {line!r}."
            )
        if gate := next((cell for cell in cells if re.fullmatch(r"and\d+", cell)), None):
            raise InputError(
                f"{path}: line {number}: {gate!r} is an AND gate, which signed edges cannot "
                "express. Write the model as rules."
            )
        alone += cells if len(cells) == 1 else []
        rows += [(f"{path}: line {number}", [cells[0], target, cells[1]]) for target in cells[2:]]
    return _assemble(path, rows, alone)


def _assemble(
    path: object, rows: Iterable[tuple[str, list[str]]], alone: Sequence[str] = ()
) -> Network:
    names = Names()
    edges = list[tuple[str, str, int]]()
    seen: dict[tuple[str, str], int] = {}
    for place, (source, target, text) in rows:
        with located(place):
            line = place.rpartition(": ")[2]
            edge = names.add(source, line), names.add(target, line)
            if not (sign := sign_of(text)):
                raise InputError(
                    f"{text!r} is not a sign. Use + or -, 1 or -1, -> or -|, or a word such as "
                    "'activates'."
                )
            if seen.setdefault(edge, len(edges)) != len(edges):
                raise InputError(f"the edge {source} -> {target} is given twice. Keep one.")
            edges.append((*edge, sign))
    with located(path):
        return Network.from_edges(edges, [names.add(name, "a line of its own") for name in alone])
