"""SKILL.md: its frontmatter, the files that it refers to, and the repository around it."""

import os
import re
import stat
from collections.abc import Hashable, Iterator, Set
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from skilled.contract.tree import File, Tree
from skilled.errors import Problem, SkilledError
from skilled.plugin import yaml_data
from skilled.plugin.conventions import installed_conventions
from skilled.plugin.documents import display_path, parse_strict, read_text, refuse
from skilled.plugin.files import MIB, StrPath
from skilled.plugin.frontmatter import FENCED, split_frontmatter
from skilled.plugin.sources import read_file

MAX_BYTES = MIB
ALIKE = 0.5
"""The `share_in_common` from which two versions are taken for one Skill that has been renamed."""
SHARED_SETTINGS = ("skilled.yaml", "skilled.yml")
_LINKED = ".SKILL.md"
LONGEST = {"name": 64, "description": 1024, "compatibility": 500}
_BRACKETED = re.compile(r"^([\w-]+):[ \t]*\[.*\].*$", re.MULTILINE)
_NOT_LOCAL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:|//|#")
_CODE_PATH = re.compile(r"((?:\./)?(?:references|scripts|assets)/[^\s#:]+)(?:[#:]\S*)?")
_PLACEHOLDER = re.compile(r"[<>{}$*?\[\]|…\0]|\.\.\.")


class SkillMd(NamedTuple):
    """The text of a Skill's SKILL.md, and where it lies."""

    path: Path
    text: str

    @classmethod
    def read(cls, folder: Path) -> "SkillMd":
        return cls(folder / "SKILL.md", read_text(folder / "SKILL.md", MAX_BYTES))

    def frontmatter(self) -> dict[str, Any]:
        if not (match := FENCED.match(self.text)):
            raise refuse(self.path, "must start with frontmatter between two '---' lines", 1)
        return parse_strict(self.path, _without_bracketed(match[1]), first_line=2)

    def references(self) -> Iterator[tuple[str, int]]:
        """Each local link target and literal path in inline code, with its line."""
        from markdown_it import MarkdownIt

        head = match[0] if (match := FENCED.match(self.text)) else ""
        for block in MarkdownIt().enable("table").parse(self.text[len(head) :]):
            line = head.count("\n") + (block.map[0] if block.map else 0) + 1
            for token in block.children or ():
                line += token.type in ("softbreak", "hardbreak")
                target = str(token.attrs.get("href") or token.attrs.get("src") or "")
                target = "" if _NOT_LOCAL.match(target) else unquote(re.split("[#?]", target)[0])
                if token.type == "code_inline" and (code := _CODE_PATH.fullmatch(token.content)):
                    target = code[1]
                if target and not _PLACEHOLDER.search(target):
                    yield target, line

    def problem(self, key: str, message: str) -> Problem:
        found = key and re.search(rf"^{key}\s*:", self.text, re.MULTILINE)
        return Problem(display_path(self.path), self.text.count("\n", 0, found.start()) + 1 if found else 1, message)


def _without_bracketed(frontmatter: str) -> str:
    """Less the lines such as `key: [a] [b]` that some agent accepts, though they are not YAML."""
    return _BRACKETED.sub(
        lambda line: "" if line[1] in installed_conventions().bracketed_keys else line[0], frontmatter
    )


def as_folder(path: Path) -> Path:
    """A path that the user gave, in which a SKILL.md stands for its folder."""
    return path.parent if path.name == "SKILL.md" else path


def skill_around(folder: Path) -> Path | None:
    """The nearest Skill at or above a folder."""
    return next((Path(above) for above in at_and_above(folder) if os.path.isfile(f"{above}/SKILL.md")), None)


def at_and_above(folder: Path) -> Iterator[str]:
    """As text, which is several times faster than `Path.parents`. A repository asks this for each of its suites."""
    yield (path := str(folder))
    while (above := os.path.dirname(path)) != path:
        yield (path := above)


def shared_settings_in(folder: StrPath) -> Path | None:
    """The file of the settings that all the suites below a folder share."""
    return next((Path(folder, name) for name in SHARED_SETTINGS if os.path.lexists(f"{folder}/{name}")), None)


def is_public_folder(folder: StrPath) -> bool:
    """Whether anyone may leave files in it, as in /tmp."""
    with suppress(OSError):
        return bool(os.stat(folder).st_mode & stat.S_ISVTX)
    return False


def is_shared_with_others(folder: StrPath) -> bool:
    """Whether it holds much that is unrelated, so that a stray file in it does not make it a repository."""
    return is_public_folder(folder) or os.fspath(folder) == os.path.expanduser("~")


def repository_top(folder: Path) -> Path | None:
    """The nearest folder at or above this one that has a `.git` or shared settings."""
    for above in at_and_above(folder):
        if os.path.lexists(f"{above}/.git"):
            return Path(above)
        if shared_settings_in(above):
            return None if is_shared_with_others(above) else Path(above)
    return None


def skill_name(folder: Path) -> str:
    """The name in the frontmatter if it can name a folder, or else the folder's own."""
    try:
        # Every run comes here, and libyaml is already loaded. Judging the frontmatter is left to `validate`.
        match = FENCED.match(SkillMd.read(folder).text)
        fields = _parse_quickly(match[1]) if match else None
    except (SkilledError, yaml_data.YamlError):
        return folder.name
    name = fields.get("name") if isinstance(fields, dict) else None
    return str(name) if isinstance(name, str) and re.fullmatch(r"\w[\w .-]{0,63}", name) else folder.name


def phrases(skill_md: bytes) -> set[Hashable]:
    """Pairs of neighbouring words, less the name and the keys of the frontmatter."""
    head, body = split_frontmatter(skill_md.decode("utf-8-sig", errors="replace"))
    head = re.sub(r"^name:.*|^[\w-]+:", "", head or "", flags=re.MULTILINE)
    return set(pairwise(re.findall(r"\w+", f"{head}\n{body}")))


def phrases_of_skill(folder: Path) -> set[Hashable]:
    """Those of a folder's SKILL.md. There are none if it is missing or too large."""
    with suppress(ValueError):
        return phrases(read_file(folder / "SKILL.md", MAX_BYTES))
    return set()


def share_in_common(one: Set[Hashable], other: Set[Hashable]) -> float:
    """From 0 to 1."""
    return 2 * len(one & other) / (len(one) + len(other) or 1)


def _parse_quickly(frontmatter: str) -> object:
    """The engines are imported only if it is not YAML as it stands."""
    try:
        return yaml_data.parse(frontmatter.encode())
    except yaml_data.YamlError:
        return yaml_data.parse(_without_bracketed(frontmatter).encode())


def as_link(files: Tree) -> Tree:
    """The same files, with SKILL.md as a link to its content."""
    return Tree({**files, _LINKED: files["SKILL.md"], "SKILL.md": File(_LINKED.encode(), "link")})
