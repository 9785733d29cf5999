"""The one parser for rules and for sets of states. It uses no recursion and no `eval`."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from mocu.errors import InputError
from mocu.models.boolean_network.logic import (
    FALSE,
    TRUE,
    AtLeast,
    Expression,
    Gene,
    Not,
    all_of,
    any_of,
)

MAX_DEPTH = 100
"""Of the tree, in which a chain of `&` or of `|` is one level however it is bracketed."""
MAX_BRACKETS = 5000
MAX_CHARACTERS = 10**6

NAME = re.compile(r"\w(?:[\w.\-/]*\w)?\+*")
CONSTANTS = {"0": FALSE, "false": FALSE, "1": TRUE, "true": TRUE}
_DIGITS: dict[Expression, str] = {FALSE: "0", TRUE: "1"}
_SYMBOLS = {
    "~": "!",
    "¬": "!",
    "not": "!",
    "&&": "&",
    "∧": "&",
    "and": "&",
    "||": "|",
    "∨": "|",
    "or": "|",
}

_Term = tuple[Expression, int]
"""An expression and its depth."""


def _exactly(terms: tuple[Expression, ...], count: int) -> Expression:
    return all_of(AtLeast(count, terms), Not(AtLeast(count + 1, terms)))


_FUNCTIONS: dict[str, Callable[[tuple[Expression, ...], int], Expression]] = {
    "all": lambda terms, _: all_of(*terms),
    "any": lambda terms, _: any_of(*terms),
    "maj": lambda terms, _: AtLeast(len(terms) // 2 + 1, terms),
    "sumgt": lambda terms, count: AtLeast(count + 1, terms),
    "sumlt": lambda terms, count: Not(AtLeast(count, terms)),
    "sumis": _exactly,
}


def is_reserved(name: str) -> bool:
    return name.casefold() in CONSTANTS or name.casefold() in _SYMBOLS


def _chain(parts: list[_Term], conjunction: bool) -> _Term:
    if len(parts) == 1:
        return parts[0]
    terms: list[Expression] = []
    depth = 0
    for term, own_depth in parts:
        if (
            isinstance(term, AtLeast)
            and term.terms
            and term.count == (len(term.terms) if conjunction else 1)
        ):
            terms += term.terms
            depth = max(depth, own_depth)
        else:
            terms.append(term)
            depth = max(depth, own_depth + 1)
    return (all_of if conjunction else any_of)(*terms), depth


@dataclass
class _Bracket:
    function: str | None = None
    arguments: list[_Term] = field(default_factory=list)
    alternatives: list[_Term] = field(default_factory=list)
    factors: list[_Term] = field(default_factory=list)
    negate: bool = False

    def take(self, term: Expression, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise InputError(f"the rule is nested more than {MAX_DEPTH} deep")
        self.factors.append((Not(term), depth + 1) if self.negate else (term, depth))
        self.negate = False

    def end_alternative(self) -> None:
        self.alternatives.append(_chain(self.factors, conjunction=True))
        self.factors = []

    def end_argument(self) -> None:
        self.end_alternative()
        self.arguments.append(_chain(self.alternatives, conjunction=False))
        self.alternatives = []

    def close(self) -> _Term:
        self.end_argument()
        if self.function is None:
            return self.arguments[0]
        terms, count = tuple(term for term, _ in self.arguments), 0
        if self.function.startswith("sum"):
            last, terms = terms[-1], terms[:-1]
            text = last.name if isinstance(last, Gene) else _DIGITS.get(last, "")
            if not terms or not text.isdecimal() or len(text) > 9:
                raise InputError(f"{self.function} takes genes and then a whole number")
            count = int(text)
        # `sumis` reads its terms twice, so it may be nested far less often.
        extra = 15 if self.function == "sumis" else 2
        return _FUNCTIONS[self.function](terms, count), extra + max(d for _, d in self.arguments)


class Parser:
    """`known` genes are read whole even where their names hold signs that rules also use."""

    def __init__(self, known: Collection[str] = ()) -> None:
        odd = sorted((name for name in known if not NAME.fullmatch(name)), key=len, reverse=True)
        names = "|".join([*(rf"{re.escape(name)}(?!\w)" for name in odd), NAME.pattern])
        self._token = re.compile(rf"(?P<name>{names})(?P<call>\s*\()?|&&|\|\||\S")

    def parse(self, text: str) -> Expression:
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"the rule has more than {MAX_CHARACTERS:,} characters.")
        stack, wants_term, at = [_Bracket()], True, 0
        try:
            for match in self._token.finditer(text):
                at, name = match.start(), match["name"]
                symbol = _SYMBOLS.get((name or match[0]).casefold(), None if name else match[0])
                if symbol is None:
                    wants_term = self._name(stack, name, bool(match["call"]), wants_term)
                    continue
                for each in symbol + "(" * bool(match["call"]):
                    wants_term = self._symbol(stack, each, wants_term)
            at = len(text)
            if wants_term or len(stack) > 1:
                raise InputError(f"{'a gene' if wants_term else 'a closing bracket'} is missing")
            return stack[0].close()[0]
        except InputError as error:
            near = text[max(0, at - 25) : at + 25].strip()
            raise InputError(f"{error} at character {at + 1} (near {near!r}).") from None

    def _name(self, stack: list[_Bracket], name: str, call: bool, wants_term: bool) -> bool:
        if not wants_term:
            raise InputError(f"expected & or | before {name!r}")
        if not call:
            stack[-1].take(CONSTANTS.get(name.casefold()) or Gene(name), 0)
            return False
        if name.casefold() not in _FUNCTIONS:
            raise InputError(f"{name!r} is not one of the functions {', '.join(_FUNCTIONS)}")
        self._symbol(stack, "(", True)
        stack[-1].function = name.casefold()
        return True

    def _symbol(self, stack: list[_Bracket], symbol: str, wants_term: bool) -> bool:
        top = stack[-1]
        if wants_term and symbol == "!":
            top.negate = not top.negate
        elif wants_term and symbol == "(":
            if len(stack) > MAX_BRACKETS:
                raise InputError(f"more than {MAX_BRACKETS:,} brackets are open")
            stack.append(_Bracket())
        elif wants_term:
            raise InputError(f"expected a gene but found {symbol!r}")
        elif symbol == "|":
            top.end_alternative()
        elif symbol == "," and top.function:
            top.end_argument()
        elif symbol == ")" and len(stack) > 1:
            stack.pop()
            stack[-1].take(*top.close())
            return False
        elif symbol != "&":
            raise InputError(f"expected & or | but found {symbol!r}")
        return True
