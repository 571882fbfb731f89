"""The fenced blocks of the manual."""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

from support.project import REPOSITORY

PAGES = {
    str(path.relative_to(REPOSITORY)).removeprefix("docs/"): path
    for path in (REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/**/*.md")))
}


@dataclass(frozen=True)
class Example:
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


def examples(page, *languages):
    """Those in these languages, or all. A `console` block is a command and then its output."""
    found = []
    for token in MarkdownIt().enable("table").parse(PAGES[page].read_text("utf-8")):
        if token.type == "fence" and token.content.startswith("$ "):
            command, _, output = token.content.removeprefix("$ ").partition("\n")
            found += [Example(page, token.map[0] + 1, *each) for each in (("sh", command), ("text", output))]
        elif token.type == "fence":
            found.append(Example(page, token.map[0] + 1, token.info, token.content))
    return [each for each in found if not languages or each.language in languages]


def _wording(text):
    """Without what differs from run to run: numbers, units of time, short hashes, and the padding of columns."""
    text = re.sub(r"\b(?=[a-f]*\d)[0-9a-f]{7}\b", "0", text)
    text = re.sub(r"[+-]?\d+(?:[.,]\d+)* m?s\b|\d+(?:[.,]\d+)*", "N", text)
    return re.sub(r"\bN(?: N\b)+", "N", " ".join(text.split()))


def assert_printed(example, printed, filled_in=str):
    """Each paragraph of the example is in the real output."""
    for paragraph in filled_in(example.text).split("\n\n"):
        assert _wording(paragraph) in _wording(printed), f"{example} shows\n{paragraph}\nbut got\n{printed}"


def assert_page_shows(page, printed):
    """All the output on a page is in the real output."""
    assert examples(page, "text")
    for example in examples(page, "text"):
        assert_printed(example, printed)
