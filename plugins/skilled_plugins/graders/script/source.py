"""A grading script and the helpers in its folder, read once with the suite."""

import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationInfo

from skilled.contract.folders import LABELS, STORE
from skilled.contract.identity import digest
from skilled.contract.tree import File, Tree
from skilled.plugin.files import MAX_TREE_BYTES
from skilled.plugin.sources import Sources, naming_path, read_file, read_tree, sources
from skilled_plugins.graders.ownership import is_skill_folder, skill_names
from skilled_plugins.graders.script.helpers import code_reached, helpers_used
from skilled_plugins.graders.script.interpreter import BY_EXTENSION, command_lines, is_code
from skilled_plugins.settings.variant import require_blind

if TYPE_CHECKING:
    from skilled_plugins.graders.script.needs.need import Need


@dataclass(frozen=True)
class ScriptSource:
    """The content of a grading script and of its helpers."""

    name: str
    data: bytes = field(repr=False)
    helpers: Tree = field(repr=False)
    in_the_skill: bool = False
    """Whether the files beside it are the Skill's."""
    title: str = ""
    """For code that the suite does not keep in a file: what messages call it."""

    @property
    def label(self) -> str:
        return self.title or self.name

    @cached_property
    def sha256(self) -> str:
        return File(self.data).sha256

    @cached_property
    def code(self) -> dict[str, str]:
        return code_reached(self.name, self.data, self.helpers)

    @cached_property
    def helpers_id(self) -> str | None:
        others = Tree({path: file for path, file in self.helpers.items() if path != self.name})
        used = helpers_used(others, self.code, self.in_the_skill)
        return digest(used.hashes) if used else None

    @cached_property
    def needs(self) -> "list[Need]":
        from skilled_plugins.graders.script.needs.reading import needs_of

        return needs_of(self.name, self.code)

    def reads(self, variable: str) -> bool:
        """Whether the script names an EVAL_ variable, or a helper that it leads to does."""
        return variable in self._variables

    @cached_property
    def _variables(self) -> frozenset[str]:
        return frozenset(re.findall(r"\bEVAL_\w+", "\n".join(self.code.values())))


def read_script(name: object, info: ValidationInfo) -> ScriptSource:
    """The validator of `script_path`."""
    if isinstance(name, ScriptSource):
        return name
    if not isinstance(name, str):
        raise ValueError("should be the path of a file")
    suite = sources(info)
    path = suite.locate(name)
    with naming_path(name):
        if suite.once(("named by the Skill", path), lambda: skill_names(path, suite)):
            raise ValueError(
                "is part of the Skill, since SKILL.md names it, and a grading script is never installed. "
                "Grade with a copy of it under evals/"
            )
        suite.owned.add(path)
        in_the_skill = suite.once(("the Skill's folder", path.parent), lambda: is_skill_folder(path.parent, suite))
        if not in_the_skill:
            suite.owned.add(path.parent)
        if suite.skim:
            return ScriptSource(path.name, b"", Tree())
        return suite.once(("script", path), lambda: _read(path, suite, in_the_skill))


def _read(path: Path, suite: Sources, in_the_skill: bool) -> ScriptSource:
    data = read_file(path, MAX_TREE_BYTES)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError("is UTF-16; save it as UTF-8")
    if not command_lines(path.name, data := _runnable(data)):
        raise ValueError(f"needs a #! line, or one of these extensions: {', '.join(BY_EXTENSION)}")
    try:
        helpers = suite.once(("script helpers", path.parent), lambda: Tree(_helpers(path.parent, suite)))
    except ValueError as error:
        raise ValueError(f"travels with its folder, which {error}") from None
    source = ScriptSource(path.name, data, helpers, in_the_skill)
    require_blind("\n".join(source.code.values()))
    return source


def _helpers(folder: Path, suite: Sources) -> Iterator[tuple[str, File]]:
    shared: list[str] = []

    def skip(path: str) -> bool:
        place = folder / path
        if suite.is_run_file(place):
            return True
        if place.is_symlink() and not Path(os.path.realpath(place)).is_relative_to(folder):
            shared.extend([path] if os.path.isfile(place) else [])
            return True
        made_by_tools = any(os.path.exists(place / sign) for sign in ("pyvenv.cfg", STORE))
        return made_by_tools or place.name in (".git", "__pycache__", LABELS)

    files = dict(read_tree(folder, skip))
    for path in shared:  # A link to a helper that several suites share.
        files[path] = File(read_file(suite.locate(str(folder / path)), MAX_TREE_BYTES))
    for path, file in files.items():
        yield path, File(_runnable(file.data), "executable") if is_code(path, file) else file


def _runnable(data: bytes) -> bytes:
    """Shells choke on the byte order mark and line ends that Windows editors save."""
    return data if b"\0" in data else data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
