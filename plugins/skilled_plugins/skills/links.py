"""The paths to which the text of a file refers."""

import posixpath
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple
from urllib.parse import unquote

from skilled.contract.tree import File
from skilled.plugin.files import MIB
from skilled_plugins.skills import joined_paths

MAX_TEXT_BYTES = MIB
MAX_PATH_CHARACTERS = 250
_REST = r"[\w.@+/-]*"
_MARKDOWN = re.compile(r"(?:\]\(|^ {0,3}\[[^]\n]{1,200}\]:)[ \t]*(?:<([^>\n]{1,250})>|([^\s)]{1,250}))", re.MULTILINE)
_RELATIVE = re.compile(rf"(?<![\w.])(?<!\./)\.\.?/{_REST}")
_FROM_ROOT = re.compile(rf"""\$\{{?\w{{0,30}}PLUGIN_ROOT(?::-[^}}\n]{{0,100}})?\}}?["']?/({_REST})""")
_WORD = re.compile(rf"(?<![\w.@+/-])(?:\$\w+/|/)?(\w[\w.@+-]*/{_REST})|`([\w.-]+\.md)`")
_IMPORT = re.compile(r"^[ \t]*(?:from|import)[ \t]+\.?(\w+)", re.MULTILINE)
_MODULES = (".js", ".mjs", ".cjs", ".ts")


class Link(NamedTuple):
    """A path in a text."""

    path: str
    kind: Literal["markdown", "relative", "from the plugin", "word"]
    """A `word` only looks like a path, so it counts only if it names a file."""


def text_in(file: File) -> str:
    """Empty for what is large or binary."""
    is_text = file.regular and file.size <= MAX_TEXT_BYTES and b"\0" not in file.data
    return file.data.decode(errors="replace") if is_text else ""


def links_in(name: str, file: File) -> list[Link]:
    found = (Link(posixpath.normpath(path), kind) for path, kind in _links(name, text_in(file)) if path)
    return [link for link in dict.fromkeys(found) if len(link.path) <= MAX_PATH_CHARACTERS and link.path[0] != "/"]


def _links(name: str, text: str) -> Iterator[Link]:
    ending = posixpath.splitext(name)[1]
    for bracketed, plain in _MARKDOWN.findall(text):
        if not {":", "\0"} & set(target := unquote(re.split("[#?]", bracketed or plain)[0])):
            yield Link(target, "markdown")
    for path in map(_without_full_stop, _RELATIVE.findall(text)):
        yield Link(path, "relative")
        yield from [Link(path + ending, "word")] if ending in _MODULES else ()
    yield from (Link(_without_full_stop(path), "from the plugin") for path in _FROM_ROOT.findall(text))
    yield from (Link(_without_full_stop(path or bare), "word") for path, bare in _WORD.findall(text))
    joined = list(joined_paths.in_javascript(text)) if ending in _MODULES else []
    joined += joined_paths.in_python(text) if ending == ".py" and "__file__" in text else []
    yield from (Link(path, "relative") for path in joined)
    yield from (Link(path + ending, "word") for path in joined if ending in _MODULES)
    # A folder above the script is not taken whole, so only the modules that it imports from there are.
    above = {path for path in joined if set(path.split("/")) == {".."} and "sys.path" in text}
    for module in _IMPORT.findall(text) if ending == ".py" else ():
        for folder in (".", *sorted(above)):
            yield from (Link(f"{folder}/{module}.py", "word"), Link(f"{folder}/{module}", "relative"))


def _without_full_stop(path: str) -> str:
    return path if path.endswith("/..") else path.rstrip(".")
