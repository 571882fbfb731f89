"""Results from the short notation of rows.py, and readers for what renderers write."""

from html.parser import HTMLParser
from unittest import mock

from markdown_it import MarkdownIt

from skilled.contract.compare import compare_runs
from skilled.plugin import Renderer, Results
from skilled.testing.results import report
from support.rows import rows

WORD_JOINER = "\u2060"


def run_of(ours, theirs=(), **fields):
    """The nth letter of each case is its trial in the nth iteration. `fields` go to the rows with the Skill."""
    iterations, seen = {}, {}
    for row in [*rows(ours, **fields), *rows(theirs, "without_skill")]:
        number = seen[row.case_id, row.configuration] = seen.get((row.case_id, row.configuration), -1) + 1
        iterations.setdefault(number, []).append(row)
    return Results([report(each) for each in iterations.values()])


def single(*trials, **fields):
    return Results([report(trials, **fields)])


def compared(renderer, before, after):
    return renderer.render_comparison(compare_runs(before.reports, after.reports), before, after)


def verbose():
    """A context in which the text format is as under `-v`."""
    return mock.patch.object(Renderer, "verbose", True)


class Page(HTMLParser):
    """The tags of some HTML, and its text inside and outside code."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.prose, self._open = [], "", [], []
        self.feed(html)
        assert not set(self._open) & {"details", "code", "script"}

    @classmethod
    def from_markdown(cls, markdown):
        return cls(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self._open.append(tag)

    def handle_endtag(self, tag):
        assert tag in self._open
        while self._open.pop() != tag:
            pass

    def handle_data(self, data):
        if not {"script", "style"} & set(self._open):
            self.text += data.replace(WORD_JOINER, "")
            self.prose += [] if "code" in self._open else [data]
