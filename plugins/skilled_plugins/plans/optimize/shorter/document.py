"""A Markdown file as lines that can be removed: its sections, and its short blocks."""

import re
from collections.abc import Iterator, Sequence, Set
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from skilled.plugin.frontmatter import FENCED
from skilled_plugins.wording import one_line

SHORT_BLOCK_CHARACTERS = 200
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")  # As Markdown counts lines, which `splitlines` does not.
_BOM = "\ufeff"


class Heading(NamedTuple):
    """A heading that is not inside a list or a quotation."""

    level: int
    title: str
    lines: range


class Section(NamedTuple):
    """The text below a heading, without the heading itself."""

    name: str
    lines: range


class MarkdownFile:
    """A Markdown file. Lines are counted from the end of the frontmatter, which is never removed."""

    def __init__(self, data: bytes) -> None:
        text = data.decode(errors="surrogateescape")
        start = len(_BOM) * text.startswith(_BOM)
        end = match.end() if (match := FENCED.match(text, start)) else start
        self.head = text[:end]
        self.lines: list[str] = _LINE.findall(text, end)
        self._environment: dict[str, dict[str, dict[str, list[int]]]] = {}
        self._tokens = MarkdownIt().enable("table").disable("inline").parse(text[end:], self._environment)
        self.headings = [
            Heading(int(token.tag[1]), _label(title.content), _lines(token))
            for token, title in pairwise(self._tokens)
            if token.type == "heading_open" and token.level == 0
        ]

    def text(self, lines: range) -> str:
        return "".join(self.lines[lines.start : lines.stop])

    def line_number(self, line: int) -> int:
        """As an editor shows it."""
        return self.head.count("\n") + line + 1

    def sections(self, deepest: int) -> list[Section]:
        """Headings below the level `deepest` count as text. A heading without text of its own has no section."""
        headings = [Heading(0, "The opening text", range(0)), *(h for h in self.headings if h.level <= deepest)]
        ends = [*(heading.lines.start for heading in headings[1:]), len(self.lines)]
        found = (Section(h.title, range(h.lines.stop, end)) for h, end in zip(headings, ends, strict=True))
        return [section for section in found if self.text(section.lines).strip()]

    def paragraphs(self) -> list[Section]:
        """Each paragraph, list, table or piece of code, with the line that introduces it."""
        found: list[Section] = []
        introduced = None
        for token in self._tokens:
            if token.level or not token.map or token.type == "heading_open":
                continue
            lines = self._with_blanks(_lines(token))
            if lines.start == introduced:
                found[-1] = Section(found[-1].name, range(found[-1].lines.start, lines.stop))
            else:
                found.append(Section(_label(self.lines[lines.start]), lines))
            introduced = lines.stop if self.text(lines).rstrip().endswith((":", "\uff1a", "-->")) else None
        return found

    def below_headings(self, title: re.Pattern[str]) -> set[int]:
        """The lines below the headings that match. The title of the whole file does not count."""
        outline = self._outline
        if outline and (outline[0][0].level, outline[0][1].stop) == (1, len(self.lines)):
            outline = outline[1:]
        return {line for heading, below in outline if title.search(self.text(heading.lines)) for line in below}

    def short_blocks(self) -> Iterator[range]:
        """The short paragraphs, list items and table rows whose removal leaves what is around them whole."""
        in_table_head = False
        for index, token in enumerate(self._tokens):
            in_table_head = token.type == "thead_open" or (in_table_head and token.type != "thead_close")
            if token.type == "paragraph_open" and token.level == 0:
                lines = self._with_blanks(_lines(token))
            elif (token.type == "tr_open" and not in_table_head) or _is_plain_item(self._tokens, index):
                lines = _lines(token)
            else:
                continue
            if len(self.text(lines).strip()) <= SHORT_BLOCK_CHARACTERS:
                yield lines

    def with_headings(self, removed: Set[int]) -> set[int]:
        """These lines and the headings that they leave empty, less the link definitions that are still used."""
        gone = set(removed)
        for heading, below in reversed(self._outline):
            filled = [line for line in below if self.lines[line].strip()]
            if filled and gone.issuperset(filled):
                gone.update(heading.lines, below)
        definitions = self._environment.get("references", {})
        kept = "".join(line for number, line in enumerate(self.lines) if number not in gone) if definitions else ""
        used = {" ".join(label.split()).upper() for label in re.findall(r"\[([^][]+)\]", kept)}
        return gone.difference(*(range(*definitions[label]["map"]) for label in used & definitions.keys()))

    def without(self, removed: Set[int]) -> bytes:
        """The file without some lines. A blank line stays where the text on both sides would otherwise run together."""
        kept: list[str] = []
        for number, line in enumerate(self.lines):
            if number in removed:
                continue
            if number - 1 in removed and kept and kept[-1].strip() and not self.lines[number - 1].strip():
                kept.append(self.lines[number - 1])
            kept.append(line)
        while len(self.lines) - 1 in removed and kept and not kept[-1].strip():
            kept.pop()
        return "".join([self.head, *kept]).encode(errors="surrogateescape")

    @cached_property
    def _outline(self) -> list[tuple[Heading, range]]:
        """Each heading, with the lines of its text and its subsections."""
        outline, ends = [], dict.fromkeys(range(1, 7), len(self.lines))
        for heading in reversed(self.headings):
            outline.append((heading, range(heading.lines.stop, ends[heading.level])))
            ends.update(dict.fromkeys(range(heading.level, 7), heading.lines.start))
        return outline[::-1]

    def _with_blanks(self, lines: range) -> range:
        stop = lines.stop
        while stop < len(self.lines) and not self.lines[stop].strip():
            stop += 1
        return range(lines.start, stop)


def _lines(token: Token) -> range:
    assert token.map
    return range(*token.map)


def _is_plain_item(tokens: Sequence[Token], index: int) -> bool:
    kinds = [token.type for token in tokens[index : index + 5]]
    return kinds == ["list_item_open", "paragraph_open", "inline", "paragraph_close", "list_item_close"]


def _label(text: str) -> str:
    return one_line(text.encode(errors="surrogateescape").decode(errors="replace"), 60) or "(no title)"
