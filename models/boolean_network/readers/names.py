"""Atom names as a file introduces them."""

from mocu.errors import InputError
from mocu.inputs.logic_parser import is_reserved
from mocu.inputs.tables import fold


class Names:
    def __init__(self) -> None:
        self._first: dict[str, tuple[str, str]] = {}

    def add(self, name: str, place: str) -> str:
        if not name or is_reserved(name) or not name.isprintable() or "->" in name:
            raise InputError(f"{name!r} cannot be the name of a gene.")
        earlier, where = self._first.setdefault(fold(name).rstrip(".,;"), (name, place))
        if earlier != name:
            raise InputError(
                f"{name!r} differs only in letter case or punctuation from {earlier!r} ({where}). "
                "Spell them alike if they are one gene, or rename one."
            )
        return name
