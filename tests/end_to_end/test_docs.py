import re
import runpy

import click
import pytest
from markdown_it import MarkdownIt

from skilled.cli import cli
from support.examples import PAGES
from support.project import REPOSITORY


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def anchors(page):
    parsed = tokens(page)
    headings = (parsed[index + 1].content for index, token in enumerate(parsed) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    found = (
        child.attrs.get("href") or child.attrs.get("src") for token in tokens(page) for child in token.children or ()
    )
    return [link for link in found if link and "://" not in link]


def test_the_command_reference_is_current():
    generator = runpy.run_path(str(REPOSITORY / "contrib/command_reference.py"))
    assert generator["PAGE"].read_text() == generator["page"](), "run contrib/command_reference.py"


@pytest.mark.parametrize("page", PAGES.values(), ids=list(PAGES))
def test_links_lead_somewhere_and_options_exist(page):
    for link in links(page):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
    for name, rest in re.findall(r"`skilled\s([a-z][a-z-]+)([^`]*)`", page.read_text()):
        command = cli.get_command(None, name)
        assert command, name
        if isinstance(command, click.Group) and rest:
            command = command.commands[rest.split()[0]]
        known = {"--help", *(word for each in command.params for word in (*each.opts, *each.secondary_opts))}
        assert set(re.findall(r"\s(--[a-z-]+)", rest)) <= known, (name, rest)


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in REPOSITORY.glob("docs/*.md")} <= set(links(PAGES["README.md"]))
