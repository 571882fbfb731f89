"""The fenced blocks of the manual."""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

from support.project import REPOSITORY

PAGES = {
    str(path.relative_to(REPOSITORY)).removeprefix("docs/"): path
    for path in (REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/**/*.md")))
}
# A search orders its trials by the run's random id, so its counts vary. Line numbers and percentages are still held.
SHOWS_A_SEARCH = {"README.md", "getting-started.md", "verdicts.md", "bisect.md", "optimize.md", "shorter.md"}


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


def _comparable(text, page):
    """Without what differs from run to run: dates, times, short hashes, a search's counts, and padding."""
    text = re.sub(r"\b(?=[a-f]*\d)[0-9a-f]{7}\b", "HASH", text)
    text = re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d|[+-]?\d+(?:[.,]\d+)* m?s\b", "TIME", text)
    if page in SHOWS_A_SEARCH:
        text = re.sub(r"(?<!line )\b\d+\b(?!%)", "N", text)
    return " ".join(text.split())


def assert_printed(example, printed, filled_in=str):
    """Each paragraph of the example is in the real output, with the same numbers."""
    real = _comparable(printed, example.page)
    for paragraph in filled_in(example.text).split("\n\n"):
        shown = re.escape(_comparable(paragraph, example.page))
        assert re.search(rf"(?<!\d){shown}(?!\d)", real), f"{example} shows\n{paragraph}\nbut got\n{printed}"


def assert_page_shows(page, printed):
    """All the output on a page is in the real output."""
    assert examples(page, "text")
    for example in examples(page, "text"):
        assert_printed(example, printed)
