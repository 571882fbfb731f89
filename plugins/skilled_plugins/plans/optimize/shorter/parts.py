"""A Skill as parts that can be cut: the sections of SKILL.md, and reference files."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

from skilled.contract.report import Row
from skilled.contract.tree import File, Tree, display_name, resolve
from skilled_plugins.plans.optimize.shorter.document import MarkdownFile, Section
from skilled_plugins.plans.optimize.shorter.references import MARKDOWN, Mentions, reference_files
from skilled_plugins.skills.links import text_in

MOST_SECTIONS = MOST_FILES = 32
"""Past these, neighbours are cut together. Each part that a case needs takes trials to find."""
BYTES_PER_TOKEN = 4
KEEP = re.compile(r"<!--\s*keep\s*-->", re.IGNORECASE)
KEPT_HEADING = re.compile(
    rf"{KEEP.pattern}|"
    r"\b(safety|security|guardrails?|forbidden|prohibit\w+|never|must not)\b|^\W*(do not|don.?ts?)\b|安全|禁止|严禁",
    re.IGNORECASE,
)
"""A safety rule is there for the rare task, so that ordinary cases would always cut it."""
KEPT_TEXT = re.compile(
    rf"{KEEP.pattern}|\bmust (not|never)\b|(?-i:\b(Never|NEVER|D[Oo] NOT|DON.?T)\b)|禁止|严禁", re.IGNORECASE
)
"""In the middle of a section, only a rule that forbids with emphasis is taken for one."""

T = TypeVar("T")


@dataclass(frozen=True)
class SkillPart:
    """What is kept or cut as one: some lines of SKILL.md, or some files."""

    name: str
    kind: Literal["section", "file"]
    tokens: int
    line: int | None = None
    """Where a section's text starts in SKILL.md."""
    lines: frozenset[int] = frozenset()
    paths: frozenset[str] = frozenset()


def has_opened(row: Row, part: SkillPart, folder: str) -> bool | None:
    """Whether a trial opened a file of the part, if that is known. `folder` is the Skill's, in the workspace."""
    if row.skill_files_read is None:
        return None
    return any(
        display_name(path if folder == "." else f"{folder}/{path}") in row.skill_files_read for path in part.paths
    )


class TokenEstimate(NamedTuple):
    """An estimate, from the size alone."""

    loaded: int
    """Of SKILL.md, which the agent reads whenever it uses the Skill."""
    on_demand: int
    """Of the reference files."""


class _Mention(NamedTuple):
    source: str
    lines: range
    targets: frozenset[str]
    is_short: bool
    """It is a short block, which goes when all the files that it mentions go."""


class DividedSkill:
    """The parts of a Skill, and the Skill without some of them.

    A cut leaves no mention of a file that is gone. A short paragraph, list item or table row goes with the files that
    it mentions. Any other mention that stays keeps its file.
    """

    def __init__(self, files: Tree, used_elsewhere: Iterable[str] = ()) -> None:
        self._files = files
        self.skill_md = resolve(files, "SKILL.md") or "SKILL.md"
        if not text_in(files.get(self.skill_md, File())):
            raise ValueError("its SKILL.md is not UTF-8 text of at most 1 MiB")
        mentions = Mentions(files)
        self._references = reference_files(files, self.skill_md, mentions)
        editable = [self.skill_md, *(path for path in self._references if path.lower().endswith(MARKDOWN))]
        self._documents = {path: MarkdownFile(files[path].data) for path in editable}
        document = self._documents[self.skill_md]
        sections = _sections(document)
        kept_lines = document.below_headings(KEPT_HEADING)
        self.protected = [
            each
            for each in sections
            if KEPT_TEXT.search(document.text(each.lines)) or not kept_lines.isdisjoint(each.lines)
        ]
        """The sections that are never cut."""
        self._protected_lines = {line for section in self.protected for line in section.lines}
        self._mentions = [each for path in files for each in self._mentions_in(path, mentions)]
        sections = [each for each in sections if each.lines.start not in self._protected_lines]
        all_text = {line for section in sections for line in section.lines}
        free, _ = self._removed(set(self._references).difference(used_elsewhere), all_text)
        section_parts = (_section_part(group, document) for group in _neighbours(sections, MOST_SECTIONS))
        self.parts = [*section_parts, *_file_parts(sorted(free), files)]

    def without(self, cut: Set[int]) -> Tree:
        """The Skill without the parts that have these numbers."""
        paths = {path for number in cut for path in self.parts[number].paths}
        gone, lines = self._removed(paths, {line for number in cut for line in self.parts[number].lines})
        files = {path: file for path, file in self._files.items() if path not in gone}
        for path in files.keys() & lines.keys():
            files[path] = File(self._documents[path].without(lines[path]), files[path].kind, files[path].mode)
        return Tree(files)

    def tokens(self, files: Tree) -> TokenEstimate:
        """Of the Skill or a cut of it."""
        on_demand = sum(files[path].size for path in self._references if path in files)
        return TokenEstimate(_tokens(files[self.skill_md].size), _tokens(on_demand))

    def _removed(self, paths: Set[str], section_lines: Set[int]) -> tuple[set[str], dict[str, set[int]]]:
        """Which of the files can go, and the lines that go from each document."""
        gone = set(paths)
        while True:
            lines: dict[str, set[int]] = defaultdict(set, {self.skill_md: set(section_lines)})
            for mention in self._mentions:
                if mention.is_short and mention.targets <= gone:
                    lines[mention.source].update(mention.lines)
            lines = {path: self._documents[path].with_headings(some) for path, some in lines.items() if some}
            staying = (each for each in self._mentions if each.source not in gone and not _is_in(each, lines))
            if not (mentioned := {path for mention in staying for path in mention.targets & gone}):
                return gone, lines
            gone -= mentioned

    def _mentions_in(self, path: str, mentions: Mentions) -> Iterator[_Mention]:
        file, document = self._files[path], self._documents.get(path)
        texts: list[tuple[str, range, bool]] = []
        if document:
            protected = self._protected_lines if path == self.skill_md else set()
            short = [lines for lines in document.short_blocks() if lines.start not in protected]
            others = sorted(set(range(len(document.lines))).difference(*short))
            texts += [(document.head, range(0), False), *((document.text(lines), lines, True) for lines in short)]
            texts += [(document.lines[line], range(line, line + 1), False) for line in others]
        elif file.kind == "link":
            texts.append((f"./{os.fsdecode(file.data)}", range(0), False))
        else:
            texts.append((text_in(file), range(0), False))
        for text, lines, is_short in texts:
            if targets := mentions(text, path):
                yield _Mention(path, lines, frozenset(targets), is_short)


def _is_in(mention: _Mention, lines: dict[str, set[int]]) -> bool:
    return bool(mention.lines) and mention.lines.start in lines.get(mention.source, ())


def _sections(document: MarkdownFile) -> list[Section]:
    """By the deepest headings that keep to the limit, or by paragraph if headings do not divide it."""
    levels = [sections for level in range(1, 7) if len(sections := document.sections(level)) > 1]
    fitting = [sections for sections in levels if len(sections) <= MOST_SECTIONS]
    return fitting[-1] if fitting else levels[0] if levels else document.paragraphs()


def _section_part(sections: Sequence[Section], document: MarkdownFile) -> SkillPart:
    lines = frozenset(line for section in sections for line in section.lines)
    size = sum(len(document.lines[line].encode(errors="surrogateescape")) for line in document.with_headings(lines))
    start = min(line for line in lines if document.lines[line].strip())
    name = _span([section.name for section in sections])
    return SkillPart(name, "section", _tokens(size), document.line_number(start), lines)


def _file_parts(paths: Sequence[str], files: Tree) -> Iterator[SkillPart]:
    for group in _neighbours(paths, MOST_FILES):
        tokens = _tokens(sum(files[path].size for path in group))
        yield SkillPart(_span([display_name(path) for path in group]), "file", tokens, paths=frozenset(group))


def _neighbours(items: Sequence[T], most: int) -> list[Sequence[T]]:
    groups = min(len(items), most)
    return [items[len(items) * n // groups : len(items) * (n + 1) // groups] for n in range(groups)]


def _span(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]} … {names[-1]}"


def _tokens(size: int) -> int:
    return math.ceil(size / BYTES_PER_TOKEN)
