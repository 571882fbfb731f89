"""A grading script and the helpers in its folder, read once with the suite."""

import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

from pydantic import ValidationInfo

from skilled.contract.tree import File, Tree
from skilled.plugin.files import MAX_TREE_BYTES
from skilled.plugin.sources import Sources, about, read_file, read_tree, sources
from skilled.suite.never import STORE
from skilled_plugins.graders.ownership import is_skill_folder, skill_names
from skilled_plugins.graders.script.interpreter import BY_EXTENSION, command_lines

_COMMENT_LINE = re.compile(r"^[ \t]*(?:#|//).*", re.MULTILINE)
_WORDS = (re.compile(r"\w+"), re.compile(r"[\w-]+"), re.compile(r"[\w.-]+"))


@dataclass(frozen=True)
class ScriptSource:
    name: str
    data: bytes = field(repr=False)
    helpers: Tree = field(repr=False)

    @cached_property
    def sha256(self) -> str:
        return File(self.data).sha256

    def reads(self, variable: str) -> bool:
        """Whether the script names an EVAL_ variable, or a helper that it leads to does."""
        return variable in self._variables

    @cached_property
    def _variables(self) -> frozenset[str]:
        # Other graders often lie in the same folder, so a helper counts only once something names it.
        unread: dict[str, list[bytes]] = {}
        for path, file in self.helpers.items():
            if _is_code(path, file) and "node_modules/" not in path:
                unread.setdefault(_known_as(path), []).append(file.data)
        pending, words = [self.data], set[str]()
        while pending:
            code = _COMMENT_LINE.sub("", pending.pop().decode(errors="replace"))
            found = {word for pattern in _WORDS for word in pattern.findall(code)}
            pending += [data for name in found for data in unread.pop(name, ())]
            words |= found
        return frozenset(word for word in words if word.startswith("EVAL_"))


def _known_as(path: str) -> str:
    """What other code calls a file: a shell by its whole name, an import by less."""
    file = PurePosixPath(path)
    if file.suffix.endswith("sh"):
        return file.name
    return (file.stem in ("__init__", "index") and file.parent.name) or file.stem


def read_script(name: object, info: ValidationInfo) -> ScriptSource:
    """The validator of `script_path`."""
    if isinstance(name, ScriptSource):
        return name
    if not isinstance(name, str):
        raise ValueError("should be the path of a file")
    suite = sources(info)
    path = suite.locate(name)
    with about(name):
        if suite.once(("named by the Skill", path), lambda: skill_names(path, suite)):
            raise ValueError(
                "is part of the Skill, since SKILL.md names it, and a grading script is never installed. "
                "Grade with a copy of it under evals/"
            )
        suite.owned.add(path)
        if not suite.once(("the Skill's folder", path.parent), lambda: is_skill_folder(path.parent, suite)):
            suite.owned.add(path.parent)
        if suite.skim:
            return ScriptSource(path.name, b"", Tree())
        return suite.once(("script", path), lambda: _read(path, suite))


def _read(path: Path, suite: Sources) -> ScriptSource:
    data = read_file(path, MAX_TREE_BYTES)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError("is UTF-16; save it as UTF-8")
    if not command_lines(path.name, data := _runnable(data)):
        raise ValueError(f"needs a #! line, or one of these extensions: {', '.join(BY_EXTENSION)}")
    try:
        helpers = suite.once(("script helpers", path.parent), lambda: Tree(_helpers(path.parent, suite)))
    except ValueError as error:
        raise ValueError(f"travels with its folder, which {error}") from None
    return ScriptSource(path.name, data, helpers)


def _helpers(folder: Path, suite: Sources) -> Iterator[tuple[str, File]]:
    shared: list[str] = []

    def skip(path: str) -> bool:
        place = folder / path
        if place.is_symlink() and not Path(os.path.realpath(place)).is_relative_to(folder):
            shared.extend([path] if os.path.isfile(place) else [])
            return True
        made_by_tools = any(os.path.exists(place / sign) for sign in ("pyvenv.cfg", STORE))
        return made_by_tools or place.name in (".git", "__pycache__")

    files = dict(read_tree(folder, skip))
    for path in shared:  # A link to a helper that several suites share.
        files[path] = File(read_file(suite.locate(str(folder / path)), MAX_TREE_BYTES))
    for path, file in files.items():
        yield path, File(_runnable(file.data), "executable") if _is_code(path, file) else file


def _is_code(path: str, file: File) -> bool:
    has_shebang = file.data.startswith((b"#!", codecs.BOM_UTF8 + b"#!"))
    return file.regular and (has_shebang or PurePosixPath(path).suffix.lower() in BY_EXTENSION)


def _runnable(data: bytes) -> bytes:
    """Shells choke on the byte order mark and line ends that Windows editors save."""
    return data if b"\0" in data else data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
