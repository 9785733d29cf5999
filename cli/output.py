"""Answers in a terminal or as JSON. Users' text is never read as markup or control codes."""

import json
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from typing import Any

from mocu.reports.answer import Answer, Json, json_object
from mocu.reports.document import Branch, Cell, Section, Table, Text, Tree, number

MAX_TREE_LINES = 60


@dataclass(frozen=True)
class Confirmation(Answer):
    """The answer of a command that only reports what it did."""

    text: str
    facts: Mapping[str, object]
    title: str = ""

    def to_dict(self) -> dict[str, Json]:
        return json_object(self.facts)

    def sections(self) -> list[Section]:
        return [Text(self.text)]


def plain(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "�", text)


def print_json(data: dict[str, Any]) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))


def show(answer: Answer, as_json: bool) -> None:
    if as_json:
        print_json(answer.to_dict())
        return
    from rich.console import Console
    from rich.text import Text as RichText

    console = Console(
        markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 120
    )
    shown = [
        part
        for part in answer.sections()
        if isinstance(part, Text | Tree) or (isinstance(part, Table) and part.rows)
    ]
    for k, section in enumerate(shown):
        if k:
            console.print()
        if isinstance(section, Text):
            console.print(
                RichText(plain(section.text), "bold" if section.lead else ""),
                soft_wrap=not console.is_terminal,
            )
        elif isinstance(section, Table):
            hidden = len(section.rows) - section.shown
            rows = section.rows[: section.shown] if hidden > 1 else section.rows
            console.print(RichText(plain(section.title), "bold"), _table(section.columns, rows))
            if hidden > 1:
                console.print(f" and {hidden:,} more: see --json")
        elif isinstance(section, Tree):
            console.print(
                RichText(plain(section.title), "bold"),
                _tree(section.root, _depth_that_fits(section.root)),
            )


def _table(columns: Sequence[str], rows: Sequence[Sequence[Cell]]) -> Any:
    from rich import box
    from rich.table import Table as RichTable

    table = RichTable(box=box.SIMPLE_HEAD, show_edge=False)
    for name, cell in zip(columns, rows[0], strict=True):
        table.add_column(
            plain(name), justify="left" if isinstance(cell, str) else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*(plain(number(cell)) for cell in row))
    return table


def _depth_that_fits(root: Branch) -> int:
    level = list(root.branches)
    lines = 1
    depth = 0
    while level and (lines := lines + len(level)) <= MAX_TREE_LINES:
        level = [below for branch in level for below in branch.branches]
        depth = depth + 1
    return depth


def _tree(branch: Branch, depth: int) -> Any:
    from rich.tree import Tree as RichTree

    tree = RichTree(plain(branch.label) + (" …" if branch.branches and not depth else ""))
    tree.children = [_tree(below, depth - 1) for below in branch.branches] if depth else []
    return tree


@contextmanager
def quiet_stdout() -> Iterator[None]:
    """Send whatever users' code prints, even from C, to standard error."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
