"""A formula's terms, without those readings of formulaic's that would lose one in silence.

In a formula, `^` and `*` cross terms, and a term crossed with itself is that term. So `x^2` and
`x*x` would both be `x`.
"""

from itertools import pairwise
from typing import Any

from formulaic.parser import DefaultFormulaParser
from formulaic.parser.algos.tokenize import tokenize
from formulaic.parser.types import ASTNode

from mocu.errors import InputError

_CROSSINGS = ("*", ":", "/", "in")


def checked_terms(text: str) -> str:
    """The right-hand side, with each power as a term of its own."""
    if text.count("~") > 1:
        raise InputError(f"{text!r} has more than one ~.")
    source = text.rpartition("~")[2]
    words = [word for token in tokenize(source) for word in _words(token, source)]
    spelled = " ".join(_with_powers(_nested(words)))
    _require_nothing_lost(DefaultFormulaParser().get_ast(spelled))
    return spelled


def _words(token: Any, source: str) -> list[str]:
    text: str = token.token.replace("^", "**")
    match token.kind.value:
        case "name" if not token.token.isidentifier():
            return [f"`{token.token}`"]
        case "python":
            return [text if source[token.source_start] != "{" else f"{{{text}}}"]
        case "operator" if text.startswith("**"):
            return ["**", *text[2:]]
        case "operator" if text == "in":
            return ["%in%"]
    return [text]


def _nested(words: list[str]) -> list[Any]:
    """With a list for what is in each pair of brackets."""
    groups: list[list[Any]] = [[]]
    for word in words:
        if word in ("(", "["):
            groups.append([])
        elif word in (")", "]"):
            if len(groups) == 1:
                raise SyntaxError("a bracket is closed that was not opened.")
            groups[-2].append(groups.pop())
        else:
            groups[-1].append(word)
    if len(groups) > 1:
        raise SyntaxError("a bracket is not closed.")
    return groups[0]


def _flat(item: Any) -> list[str]:
    return [item] if isinstance(item, str) else ["(", *(w for x in item for w in _flat(x)), ")"]


def _arithmetic(items: list[Any]) -> str:
    """As Python."""
    return " ".join(f"({word[1:-1]})" if word[0] == "{" else word for word in _flat(items)[1:-1])


def _is_number(word: Any) -> bool:
    return isinstance(word, str) and word[0] in "0123456789."


def _with_powers(items: list[Any]) -> list[str]:
    words: list[str] = []
    while items:
        base, items = items[0], items[1:]
        end = 2 + (items[1:2] in (["-"], ["+"]))
        if items[:1] == ["**"] == items[end : end + 1]:
            raise SyntaxError("put brackets round a power of a power.")
        if items[:1] == ["**"] and not _crosses(base):
            words.append(f"I({_arithmetic([base, *items[:end]])})")
            items = items[end:]
        else:
            words += [base] if isinstance(base, str) else ["(", *_with_powers(base), ")"]
    return words


def _crosses(base: Any) -> bool:
    """Whether a power of it means interactions, as that of a sum of several factors does."""
    words = _flat(base)
    factors = {word for word in words if word[0] in "`{_" or word[0].isalpha()}
    if len(factors) < 2 or "+" not in words:
        return False
    numbers = (b for a, b in pairwise(words) if _is_number(b) and a != "**")
    if "-" in words or any(numbers):
        text = _arithmetic([base])
        raise InputError(
            f"a power of {text} may be arithmetic or a crossing. For the first, write "
            f"I({text}^2); for the second, keep only factors and + in the brackets."
        )
    return True


def _require_nothing_lost(tree: Any) -> None:
    pending = [tree]
    while pending:
        node = pending.pop()
        if not isinstance(node, ASTNode):
            continue
        pending += node.args
        sign = node.operator.symbol
        if sign not in (*_CROSSINGS, "-"):
            continue
        sides: list[Any] = [side.to_terms() for side in node.args]
        if sign == "-":
            kept = set(sides[0]) if len(sides) == 2 else set()
            for term in (term for term in sides[-1] if term not in kept and str(term) != "1"):
                raise InputError(
                    f"- takes a term out, and {term} is not among those before it. Its "
                    "coefficient may be negative anyway, so write +; or for a difference, I(a - b)."
                )
            continue
        left, right = ({f.expr for term in side for f in term.factors} for side in sides)
        for twice in sorted(left & right):
            raise InputError(
                f"{twice} is crossed with itself, which in a formula adds no term. For its square, "
                f"write {twice}^2 as a term of its own."
            )
        if "1" in left | right and sign == "/":
            raise InputError("/ nests factors, and does not divide. Write a ratio as I(1 / x).")
