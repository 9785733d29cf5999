"""The study that a campaign holds: storing it, and making it again as it then was."""

import json
import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from shlex import quote
from typing import Any

from mocu.campaigns import defaults, packing, trust
from mocu.campaigns.journal import Journal, damaged
from mocu.campaigns.packing import Implied, Packed
from mocu.errors import InputError
from mocu.inputs.files import digest, scratch_folder, write_new
from mocu.inputs.text import is_campaign
from mocu.planning.design import Design
from mocu.problem import Problem
from mocu.study import Model, Study, kind_class, kind_names, parse


class UnusableStudy(InputError):
    """A campaign's history can be read, but this version refuses its study or its data."""


def packed(study: Study, worked_out: dict[str, Any]) -> Packed:
    """All that a campaign needs. Code that would not run from the stored files is refused."""
    implied = Implied(
        version=version("mocu"), defaults=defaults.defaults_of(study), worked_out=worked_out
    )
    whole = packing.pack(study, implied)
    code = study.model.functions
    if code.file:
        source = next(name for name, file in whole.files.items() if _is_same(file, code.file))
        with scratch_folder("campaign") as folder:
            deque(packing.written(packing.parts(whole), folder), maxlen=0)
            working = folder / json.loads(whole.implied)["folder"]
            working.mkdir(parents=True, exist_ok=True)
            try:
                replace(code, file=folder / source, folder=working).modules  # noqa: B018
            except InputError as error:
                raise InputError(
                    f"{_without(folder, error)}. A campaign holds only the study's files, so list "
                    "under `include` every file that the source reads."
                ) from None
    return whole


def _is_same(file: Path | bytes, other: Path) -> bool:
    return isinstance(file, Path) and os.path.normpath(file) == os.path.normpath(other)


def _without(folder: Path, error: Exception) -> str:
    """The message, with stored files called by their own names."""
    return str(error).replace(f"{folder / 'files'}{os.sep}", "")


class StoredStudy:
    """An open campaign file, with its study's files unpacked. No code runs until `problem`.

    `given` is the user's own copy of the study, which is needed where that holds Python objects.
    """

    def __init__(self, path: Path, given: Study | None = None) -> None:
        self.path, self._given = path, given
        with ExitStack() as stack:
            self.folder = stack.enter_context(scratch_folder("campaign"))
            self.journal = stack.enter_context(closing(Journal.open(path, self.folder)))
            try:
                self._typed = packing.unpack(self.journal.contents, self.folder)
                self._implied: Implied = json.loads(self.journal.implied)
                self._kind = self._typed["model"]["kind"]
            except (ValueError, LookupError, TypeError, OSError):
                raise damaged(path, "its study cannot be read") from None
            self.title = str(self._typed.get("title", "study"))
            self._is_users_own = given is not None and self._compare(given)
            self._resources = stack.pop_all()

    def close(self) -> None:
        self._resources.close()

    def require_objects(self) -> None:
        if self._given is None and packing.holds_objects(self.journal.contents):
            name = re.findall(r'{"\$python": "(.*?)"}', self.journal.contents)[0]
            raise InputError(
                f"{self.path}: its study uses the Python object {name!r}, which a file cannot "
                "hold. Open it with `mocu.Campaign.open(path, study)`."
            )

    def _compare(self, given: Study) -> bool:
        """Refuse a study with other keys, and say whether its files are the same too."""

        def nameless(table: dict[str, Any]) -> Any:
            return "a file" if table.keys() in ({"$file"}, {"$array"}) else table

        def described(contents: str) -> dict[str, Any]:
            typed = json.loads(contents, object_hook=nameless)
            return self._completed(typed, type(given.model), given.model.kind)

        own = packing.pack(given)
        if described(own.contents) != described(self.journal.contents):
            raise InputError(
                f"{self.path} was started with another study. To revise it, start a new campaign "
                "that replays this one."
            )
        if not given.model.functions.file:
            return False
        return sorted(map(digest, own.files.values())) == sorted(map(digest, self._files()))

    def _files(self) -> list[Path]:
        return [path for path in self.folder.rglob("*") if path.is_file()]

    def _completed(self, typed: dict[str, Any], model: type[Model], kind: str) -> dict[str, Any]:
        stored = self._implied.get("defaults", {})
        return typed | {
            "model": defaults.with_defaults(typed["model"], model, kind, stored)
            | self._implied.get("worked_out", {}),
            "design": defaults.with_defaults(typed.get("design", {}), Design, "design", stored),
        }

    @cached_property
    def _parsed(self) -> Study:
        if self._given and packing.holds_objects(self.journal.contents):
            model = type(self._given.model)
            contents = self._completed(self._given.contents(), model, self._given.model.kind)
            if not isinstance(self._kind, str):  # a kind of the user's own, which has no name
                contents["model"] = model.model_validate(contents["model"])
            return parse(contents, None)
        contents = self._typed
        if self._kind in kind_names():
            contents = self._completed(contents, kind_class(self._kind), self._kind)
        # Format 1 does not say where its code ran: most likely where the included files lie.
        working = self._implied.get("folder", "files" if contents["model"].get("include") else "")
        folder = packing.place(self.folder, working) if working else None
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        with self.explained():
            return parse(contents, None, working=folder)

    def _inner(self) -> Iterator["StoredStudy"]:
        """The campaigns that its priors name."""
        for path in filter(is_campaign, self._files()):
            with self.explained(), closing(StoredStudy(path)) as inner:
                yield inner

    def _untrusted_code(self) -> str | None:
        """The name of a file with code that the user has not agreed to run."""
        if self._given and packing.holds_objects(self.journal.contents):
            return None  # the user's own study runs, and not the stored one
        if self._is_users_own or trust.is_trusted(self.journal.checksum):
            for inner in self._inner():
                trust.trust_for_now(inner.journal.checksum)
            return None
        if file := self._parsed.model.functions.file:
            return file.name
        inside = [(inner._untrusted_code(), inner.path.name) for inner in self._inner()]
        return next((f"{name} in {campaign}" for name, campaign in inside if name), None)

    @cached_property
    def study(self) -> Study:
        if name := self._untrusted_code():
            path = quote(str(self.path))
            raise trust.NotTrusted(
                f"{self.path} holds Python code ({name}), which would run with your rights. To "
                f"read it first: `mocu unpack {path} FOLDER`. To agree, once: `mocu status {path} "
                "--trust`, or `trust=True` from Python."
            )
        return self._parsed

    @property
    def correction(self) -> str | None:
        """How its advice differs from that of the version that started it, if a default does."""
        is_format_1 = "defaults" not in self._implied
        return defaults.corrected_since_first(self.study.model) if is_format_1 else None

    def problem(self) -> Problem:
        study = self.study
        with self.explained():
            problem = study.problem()
            if "worked_out" not in self._implied and (
                first := defaults.worked_out_at_first(study.model, problem)
            ):
                self.study = study.changed({f"model.{key}": x for key, x in first.items()})
                return self.study.problem()
        return problem

    @contextmanager
    def explained(self, only_of_files: bool = False) -> Iterator[None]:
        """An input error in the block is the stored study's, and so the user needs a new one."""
        try:
            yield
        except (trust.NotTrusted, UnusableStudy):
            raise
        except InputError as error:
            if only_of_files and str(self.folder) not in str(error):
                raise
            path = quote(str(self.path))
            raise UnusableStudy(
                f"{self.path}: its study cannot be used: {_without(self.folder, error).rstrip('.')}"
                f". No result is lost. To revise it, run `mocu unpack {path} FOLDER`, correct the "
                f"files there, and run `mocu start FOLDER/study.toml NEW --from {path}`."
            ) from error

    def write_into(self, folder: Path) -> Path:
        """The files, and `study.toml` with the keys that make the same study today."""
        import tomli_w

        def plain(table: dict[str, Any]) -> Any:
            match list(table.items()):
                case [("$file" | "$array" | "$python", name)]:
                    return name.removeprefix("files/")
            return {key: value for key, value in table.items() if value is not None}

        contents = json.loads(self.journal.contents)
        if self._kind in kind_names():
            contents = self._completed(contents, kind_class(self._kind), self._kind)
        # What was worked out suits the old study, and may not suit its revision.
        for key in self._implied.get("worked_out", {}):
            del contents["model"][key]
        text = tomli_w.dumps(json.loads(json.dumps(contents), object_hook=plain))
        copies: dict[Path, Path | bytes] = {}
        for path in self._files():
            name = path.relative_to(self.folder).as_posix().removeprefix("files/")
            copies[folder / name] = path
        study = folder / "study.toml"
        while study in copies:
            study = study.with_name(f"_{study.name}")
        write_new(copies | {study: text.encode()})
        return study
