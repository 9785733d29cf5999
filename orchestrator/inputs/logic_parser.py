"""The one grammar of propositions. It uses no recursion and no `eval`."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from difflib import get_close_matches

from mocu.errors import InputError
from mocu.inputs.logic import (
    FALSE,
    TRUE,
    AtLeast,
    Atom,
    Not,
    Proposition,
    all_of,
    any_of,
)

MAX_DEPTH = 100
"""Of the tree, in which a chain of `&` or of `|` is one level however it is bracketed."""
MAX_BRACKETS = 5000
MAX_CHARACTERS = 10**6

NAME = re.compile(r"\w(?:[\w.\-/]*\w)?\+*")
_STATE = re.compile(r"[^\s&|∧∨,()@]+")
_TIME = r"\s*@\s*(?P<{}>[-.\w]+)"
CONSTANTS = {"0": FALSE, "false": FALSE, "1": TRUE, "true": TRUE}
_DIGITS: dict[Proposition, str] = {FALSE: "0", TRUE: "1"}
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

_Term = tuple[Proposition, int]
"""A proposition and its depth."""


def _exactly(terms: tuple[Proposition, ...], count: int) -> Proposition:
    return all_of(AtLeast(count, terms), Not(AtLeast(count + 1, terms)))


_FUNCTIONS: dict[str, Callable[[tuple[Proposition, ...], int], Proposition]] = {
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
    terms: list[Proposition] = []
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

    def take(self, term: Proposition, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise InputError(f"it is nested more than {MAX_DEPTH} deep")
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
            text = last.name if isinstance(last, Atom) else _DIGITS.get(last, "")
            if not terms or not text.isdecimal() or len(text) > 9:
                raise InputError(f"{self.function} takes terms and then a whole number")
            count = int(text)
        # `sumis` reads its terms twice, so it may be nested far less often.
        extra = 15 if self.function == "sumis" else 2
        return _FUNCTIONS[self.function](terms, count), extra + max(d for _, d in self.arguments)


def _pattern(usual: re.Pattern[str], known: Collection[str]) -> str:
    odd = sorted({w for w in known if w and not usual.fullmatch(w)}, key=len, reverse=True)
    return "|".join([*(rf"(?i:{re.escape(word)})(?!\w)" for word in odd), usual.pattern])


class Parser:
    """Known `names` and `states` are read whole, even if they hold the grammar's signs or words.

    With `commas`, a comma outside a function's brackets means "and".
    """

    def __init__(
        self, names: Collection[str] = (), states: Collection[str] = (), commas: bool = True
    ) -> None:
        self._names = {name.casefold(): name for name in names}
        self._joins = "&," if commas else "&"
        state = rf"\s*(?P<relation>!\s*=|==?)\s*(?P<state>{_pattern(_STATE, states)})"
        detail = f"(?:{_TIME.format('time')})?(?:{state}(?:{_TIME.format('late')})?)?"
        name = rf"(?P<name>{_pattern(NAME, names)})(?:(?P<call>\s*\()|{detail})"
        self._token = re.compile(rf"{name}|&&|\|\||\S")

    def parse(self, text: str) -> Proposition:
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"it has more than {MAX_CHARACTERS:,} characters.")
        stack = [_Bracket()]
        wants_term = True
        at = 0
        try:
            for match in self._token.finditer(text):
                at = match.start()
                wants_term = self._read(stack, match, wants_term)
            at = len(text)
            if wants_term or len(stack) > 1:
                raise InputError(f"{'a name' if wants_term else 'a closing bracket'} is missing")
            return stack[0].close()[0]
        except InputError as error:
            near = text[max(0, at - 25) : at + 25].strip()
            close = get_close_matches(near.casefold(), [n for n in self._names if " " in n], 1)
            hint = f" Did you mean {self._names[close[0]]!r}?" if close else ""
            raise InputError(f"{error} at character {at + 1} (near {near!r}).{hint}") from None

    def _read(self, stack: list[_Bracket], match: re.Match[str], wants_term: bool) -> bool:
        """Take one token, and say whether a term must follow it."""
        name, call = match["name"], match["call"]
        if name is None:
            return self._symbol(stack, _SYMBOLS.get(match[0], match[0]), wants_term)
        word = name.casefold()
        is_name = wants_term and not call and (word in self._names or name != match[0])
        if word in _SYMBOLS and not is_name and (call or name == match[0]):
            wants_term = self._symbol(stack, _SYMBOLS[word], wants_term)
            return self._symbol(stack, "(", wants_term) if call else wants_term
        if not wants_term:
            raise InputError(f"expected & or | before {name!r}")
        if call:
            if word not in _FUNCTIONS:
                raise InputError(f"{name!r} is not one of the functions {', '.join(_FUNCTIONS)}")
            self._symbol(stack, "(", True)
            stack[-1].function = word
            return True
        if match["time"] and match["late"]:
            raise InputError(f"{name!r} has two times")
        atom = Atom(name, match["state"], match["time"] or match["late"])
        stack[-1].negate ^= "!" in (match["relation"] or "")
        stack[-1].take(atom if is_name else CONSTANTS.get(word, atom), 0)
        return False

    def _symbol(self, stack: list[_Bracket], symbol: str, wants_term: bool) -> bool:
        top = stack[-1]
        if wants_term and symbol == "!":
            top.negate = not top.negate
        elif wants_term and symbol == "(":
            if len(stack) > MAX_BRACKETS:
                raise InputError(f"more than {MAX_BRACKETS:,} brackets are open")
            stack.append(_Bracket())
        elif wants_term:
            raise InputError(f"expected a name but found {symbol!r}")
        elif symbol == "|":
            top.end_alternative()
        elif symbol == "," and top.function:
            top.end_argument()
        elif symbol == ")" and len(stack) > 1:
            stack.pop()
            stack[-1].take(*top.close())
            return False
        elif symbol not in self._joins:
            raise InputError(f"expected & or | but found {symbol!r}")
        return True
