import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skilled.testing.results import AWKWARD, kinds_of_run, row
from skilled_plugins.renderers.markdown import Markdown, prose
from support.reports import Page, compared, single

PIECES = [
    *"\\`*_[]()<>&~|$#@!-+=:. \n\ta1",
    *["```", "~~~", "<img src=x>", "</details>", "<!--", "![a](b)", "&#64;me", "@org/team", "pass@a.co", "1. ", "#12"],
    *["https://a.test", "www.a.test", "GH-7", ":tada:", "$x$", "> [!NOTE]", "[^1]", "- [ ] ", "    ", "\n\n", "---"],
]
hostile = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
# What GitHub links or replaces in text, after Markdown has been parsed.
LIVE = re.compile(r"(?<!\w)@\w|\w@\w+\.\w|#\d|GH-\d|https?://|www\.|:\w+:|(^|\s)\$\S")


def pages(text):
    runs = kinds_of_run(text)
    written = [Markdown().render(runs[kind]) for kind in ("repeated", "against")]
    return [Page.from_markdown(one) for one in (*written, compared(Markdown(), runs["bare"], runs["single"]))]


@settings(max_examples=40)
@given(hostile.map(lambda text: f"{text}x{text}") | st.just(AWKWARD))
@pytest.mark.ci
def test_no_text_adds_markup_links_or_mentions(text):
    for page, plain in zip(pages(text), pages("plain"), strict=True):
        assert page.tags == plain.tags
        assert [piece for piece in page.prose if LIVE.search(piece)] == []


@settings(max_examples=400)
@given(hostile.filter(str.strip))
def test_prose_reads_as_it_was_written(text):
    page = Page.from_markdown(f"- {prose(text)}")
    assert page.tags == ["ul", "li"]
    assert page.text.split() == text.split() or "::" in text or "##[" in text
    assert not LIVE.search("".join(page.prose))


def test_the_verdict_is_first_and_the_details_are_folded():
    written = Markdown().render(single(row("fine"), row("broken", False, response="the whole answer")))
    opening, _, folded = written.partition("<details>")
    assert opening.startswith("### ❌ `greeter`: 1 of 2 cases failed.")
    assert "broken" in opening
    assert "the whole answer" in folded
    assert "fine" in folded


def test_skipped_assertions_are_labelled():
    assert "- skipped: `later plain`" in Markdown().render(kinds_of_run("plain")["single"])


@pytest.mark.parametrize(
    "text", ["x", "*" * 5000, "🙂" * 5000, "`" * 5000, "\0" * 5000], ids=lambda text: ascii(text[0])
)
def test_it_fits_a_comment_and_says_what_was_left_out(text):
    trials = [row(f"{number}{text}", False, text, warnings=[f"{number}{text}"]) for number in range(1500)]
    written = Markdown().render(single(*trials, text=text))
    assert len(written.encode()) <= 65_536
    assert "1,500 of 1,500 cases failed" in written
    assert re.search(r"…and [\d,]+ more cases\.", Page.from_markdown(written).text)
