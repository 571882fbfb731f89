import re
import runpy

import pytest
from markdown_it import MarkdownIt

from skilled.api import load_suite
from support.project import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
ALL_PAGES = [*PAGES, *sorted((REPOSITORY / "docs/engines").glob("*.md"))]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def fences(page, language):
    return [token.content for token in tokens(page) if token.type == "fence" and token.info == language]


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


@pytest.mark.parametrize("page", ALL_PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_options_exist(page):
    for link in links(page):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
    reference = (REPOSITORY / "docs/commands.md").read_text()
    for line in re.findall(r"\bskilled [a-z-]+ [^`|\n#]*", page.read_text()):
        assert all(option in reference for option in re.findall(r" (--[a-z-]+)", line)), line


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(links(PAGES[0]))


def test_the_example_suite_is_valid(project):
    for text in fences(REPOSITORY / "docs/suites.md", "yaml"):
        project.write(text.splitlines()[0].removeprefix("# "), text)
    assert load_suite(project.root).warnings == ()


def test_the_example_custom_engine_runs(project):
    (engine,) = fences(REPOSITORY / "docs/custom-engines.md", "yaml")
    project.write("evals/eval.yaml", "environment: {type: none}\n" + engine)
    project.write("evals/agent.py", "import sys; print(sys.argv[1], open(sys.argv[2] + '/SKILL.md').read())")
    project.case("a", "asked", expect={"must_contain": ["asked", "Say hello"]})
    project.run(expect=0)
