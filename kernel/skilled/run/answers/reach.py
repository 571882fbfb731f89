"""The files and folders that an agent's tool calls name, as far as their text tells."""

import glob
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from string import Template

from skilled.contract.evidence import ToolCall
from skilled.plugin.conventions import Conventions
from skilled.plugin.documents import texts_in
from skilled.plugin.engine import Engine

MAX_TEXT_CHARACTERS = 32_000
MAX_GLOB_MATCHES = 200
MAX_NESTING = 3
MAX_VALUE_CHARACTERS = 1024
_TOKEN = re.compile(r"""(?:[^\s'"\\;&|()<>`,]|(?<!['"]),|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+|[;&|()`\n]""", re.DOTALL)
_SEPARATORS = frozenset(";&|()`\n")
_ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.DOTALL)
_HOLDS_WORDS = re.compile(r"""[\s'"]""")
_QUOTED_COMMAND = re.compile(r"\$\(([^()]+)\)")
_LISTS = re.compile(r"ls|list\w*|glob|tree|stat|du|wc|file|test|\[\[?|echo|printf|cd|pushd|ln|readlink|realpath|find")
_SEARCHES = re.compile(r"rg|ag|ack|find")
_RECURSIVE = re.compile(r"-[a-zA-Z]*[rR][a-zA-Z]*|--recursive")
_INTERPRETERS = re.compile(r"(ba|z|da)?sh|python[\d.]*|node|ruby|perl")
_READS_WHAT_IT_FINDS = re.compile(r"-exec|\|\s*(xargs|while)\b|(\$\(|`)\s*find\b")
_FOLDER_ARGUMENTS = ("cwd", "workdir")


@dataclass
class PathsNamed:
    """The real paths that one call names, other than to list or to run them."""

    opened: set[str] = field(default_factory=set)
    searched: set[str] = field(default_factory=set)
    """Those that it gives to a search, which reads all that is below."""
    folders: list[str] = field(default_factory=list)
    """Where a relative path may start from, the likeliest first."""

    def locate(self, word: str) -> list[str]:
        for folder in self.folders:
            path = os.path.join(folder, word)
            if os.path.exists(path):
                return [os.path.realpath(path)]
        return []

    def expand(self, word: str) -> list[str]:
        if (found := self.locate(word)) or not glob.has_magic(word) or "/" not in word:
            return found
        # Each wildcard more multiplies the folders to list.
        if sum(map(glob.has_magic, word.split("/"))) > MAX_NESTING:
            return []
        matches = islice(glob.iglob(os.path.join(glob.escape(self.folders[0]), word)), MAX_GLOB_MATCHES)
        return [os.path.realpath(path) for path in matches]


class CallFollower:
    """Follows a conversation's calls in order, since a shell may keep its folder and its variables."""

    def __init__(self, workspace: str, home: str, conventions: Conventions = Engine.conventions) -> None:
        self._conventions = conventions
        self._workspace, self._folder, self._variables = workspace, workspace, {"HOME": home}

    def follow(self, call: ToolCall) -> PathsNamed:
        reach = PathsNamed(folders=list(dict.fromkeys([self._workspace, self._folder])))
        named = call.arguments if isinstance(call.arguments, dict) else {}
        for name in _FOLDER_ARGUMENTS:
            if isinstance(folder := named.get(name), str):
                self._enter(folder, reach)
        tool = call.name.rpartition("__")[2].lower()
        only_lists = self._conventions.is_tool(call.name, "list") or _LISTS.fullmatch(tool)
        for text in () if only_lists else texts_in(call.arguments):
            # No path holds a NUL or half a character, and the system refuses to look for one that does.
            text = text[:MAX_TEXT_CHARACTERS].encode(errors="replace").decode().replace("\0", " ")
            self._note(tool, [text], reach)
            self._script(text, reach, tool)
        return reach

    def _enter(self, folder: str, reach: PathsNamed) -> None:
        for found in reach.locate(folder):
            self._folder = found
            reach.folders = list(dict.fromkeys([found, self._workspace]))

    def _script(self, text: str, reach: PathsNamed, tool: str, depth: int = 0) -> None:
        reads_finds = bool(_READS_WHAT_IT_FINDS.search(text))
        for command in _commands(text):
            words = self._substituted(command)
            program = os.path.basename(words[0]) if words else ""
            if program in ("cd", "pushd") and words[1:]:
                self._enter(words[-1], reach)
            for word in words if depth < MAX_NESTING else ():
                for inner in _QUOTED_COMMAND.findall(word):
                    self._script(inner, reach, tool, depth + 1)
            if not words or (_LISTS.fullmatch(program) and not (program == "find" and reads_finds)):
                continue
            is_run = _INTERPRETERS.fullmatch(program) and words[1:] and not words[1].startswith("-")
            self._note(program, words[2:] if is_run else words[1:], reach)
            for word in words if depth < MAX_NESTING else ():
                if _HOLDS_WORDS.search(word) and word != text:  # Such as the script of `sh -c`.
                    self._script(word, reach, tool, depth + 1)
            if depth or len(words) == 1:
                # The argument of a call in some language, such as open('path').
                self._note(tool, [word for word in words[:1] if not os.access(word, os.X_OK)], reach)

    def _substituted(self, command: list[str]) -> list[str]:
        words = [Template(word).safe_substitute(self._variables)[:MAX_TEXT_CHARACTERS] for word in command]
        while words and ((given := _ASSIGNMENT.fullmatch(words[0])) or words[0] in ("do", "then", "else", "export")):
            self._variables |= {given[1]: given[2][:MAX_VALUE_CHARACTERS]} if given else {}
            del words[0]
        return words

    def _note(self, program: str, words: list[str], reach: PathsNamed) -> None:
        paths = {path for word in {*words} if word for path in reach.expand(word)}
        reach.opened |= paths
        if _SEARCHES.fullmatch(program):
            reach.searched |= paths
        elif program.endswith("grep") and any(map(_RECURSIVE.fullmatch, words)):
            reach.searched |= paths or {reach.folders[0]}


def _commands(text: str) -> Iterator[list[str]]:
    words: list[str] = []
    for token in (*_TOKEN.findall(text), "\n"):
        if token not in _SEPARATORS:
            words.append("".join(shlex.split(token)) if re.search(r"""['"\\]""", token) else token)
        elif words:
            yield words
            words = []
