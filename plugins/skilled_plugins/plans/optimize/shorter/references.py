"""A Skill's reference files, and where its text mentions files."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import unquote

from skilled.contract.tree import Tree, parents
from skilled_plugins.skills.links import text_in

MARKDOWN = (".md", ".markdown", ".mdx")
_PROSE = (*MARKDOWN, ".txt", ".rst", ".adoc")
_REFERENCE_FOLDERS = ("references", "reference")
_OTHER_FOLDERS = frozenset({"scripts", "assets", "bin", "agents", "node_modules"})
_NOT_FOR_READING = re.compile(
    r"((third.party.)?(licen[cs]es?|notices?)|copying|copyright|requirements|constraints)([._-].*)?", re.IGNORECASE
)
_FOR_PEOPLE = ("README", "CHANGELOG", "CONTRIBUTING")
_PATH = re.compile(r"[\w./@+%-]+", re.ASCII)  # Chinese text puts no space around a file's name.


class Mentions:
    """Finds the files of a Skill that a text mentions, by path, by name, or by their folder.

    It errs towards finding one, since a file that is mentioned is kept.
    """

    def __init__(self, files: Tree) -> None:
        self._by_ending: dict[str, set[str]] = defaultdict(set)
        self._below: dict[str, set[str]] = defaultdict(set)
        for path in files:
            for ending in _endings(path):
                self._by_ending[ending].add(path)
            for folder in parents(path):
                self._below[folder].add(path)
        # Such as those with a space, which no pattern can tell from the words around them.
        self._unusual = [path for path in (*files, *self._below) if not _PATH.fullmatch(path)]

    def __call__(self, text: str, source: str) -> set[str]:
        """`source` is the file that holds the text."""
        text, found = text.replace("\\_", "_").replace("\\", "/"), set()
        for word in {word.rstrip(".") for word in _PATH.findall(text)}:
            if "." in word or "/" in word or f"]({word})" in text:
                found |= self._named(unquote(word), posixpath.dirname(source))
        for path in self._unusual:
            if path in self._below:
                found |= self._below[path] if re.search(rf"{re.escape(path)}(?!/\w)", text) else set()
            elif posixpath.basename(path) in unquote(text):
                found.add(path)
        return found - {source}

    def _named(self, word: str, start: str) -> set[str]:
        """A path may start at its own file, at the Skill's folder, or with anything that stands for that folder."""
        beside = posixpath.normpath(posixpath.join(start, word))
        for path in (beside, *_endings(word.strip("/"))):
            if found := self._by_ending.get(path) or self._below.get(path):
                return found
        return set()


def reference_files(files: Tree, skill_md: str, mentions: Mentions) -> list[str]:
    """The text that an agent may read on demand: what is in references/, and the prose to which SKILL.md leads."""
    other_skills = {posixpath.dirname(path) for path in files if path.endswith("/SKILL.md")}
    readable = {path for path in files if _is_readable(path, files) and other_skills.isdisjoint(parents(path))}
    found = [skill_md, *sorted(path for path in readable - {skill_md} if _in_references(path))]
    unreached = readable.difference(found)
    for path in found:
        reached = mentions(text_in(files[path]), path) & unreached
        unreached -= reached
        found += sorted(reached)
    return sorted(found[1:])


def _is_readable(path: str, files: Tree) -> bool:
    *folders, name = names = path.split("/")
    if any(each.startswith(".") for each in names) or _NOT_FOR_READING.fullmatch(name):
        return False
    if not folders and name.upper().startswith(_FOR_PEOPLE):
        return False
    is_text = _in_references(path) or (name.lower().endswith(_PROSE) and _OTHER_FOLDERS.isdisjoint(folders))
    text = text_in(files[path]) if is_text and files[path].kind == "file" else ""
    return bool(text.strip()) and not text.startswith(("#!", "%PDF"))


def _in_references(path: str) -> bool:
    return posixpath.dirname(path).partition("/")[0] in _REFERENCE_FOLDERS


def _endings(path: str) -> Iterator[str]:
    """The path, and what is left of it without each of its folders."""
    names = path.split("/")[-20:]
    return ("/".join(names[skipped:]) for skipped in range(len(names)))
