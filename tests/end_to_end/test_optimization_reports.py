"""An optimization in report files, in `skilled view`, and in the commands that meet its folder."""

import pytest

from support.browser import accessibility_faults, chromium, expect, opened, widest_part
from support.optimizing import RULE, mendable, optimize, report_of
from support.project import Project
from support.viewing import viewing

MARKUP = "<img src=x> **bold** @someone"


@pytest.fixture(scope="module")
def browser():
    yield from chromium()


@pytest.fixture(scope="module")
def optimized(tmp_path_factory):
    """One run, then a search whose proposer writes markup in its edit and in its answer."""
    project = Project(tmp_path_factory.mktemp("p"))
    mendable(project, f"echo '{RULE} {MARKUP}' >>skill/SKILL.md; echo '{MARKUP}'")
    project.skilled("run")
    optimize(project)
    project.skilled("report", project.output / "optimize-1", "--format", "html", "--format", "markdown")
    return project


def test_markdown_has_the_answer_the_diff_and_the_proposers_words_as_code(optimized):
    page = (optimized.output / "optimize-1/report.md").read_text()
    assert page.startswith("### ✅ `greeter`: A better Skill was found")
    assert f"+ {RULE} {MARKUP}\n```" in page and f"`{MARKUP}`" in page
    assert "No earlier final test of these held-out cases is on record" in page


def test_the_page_is_accessible_and_keeps_the_proposers_words_as_text(optimized, browser):
    page = browser.new_page(viewport={"width": 380, "height": 800})
    page.goto((optimized.output / "optimize-1/report.html").as_uri())
    page.get_by_text("Its change").first.click()
    expect(page.locator(".verdict ins")).to_have_text(f"{RULE} {MARKUP}")
    assert page.locator("img").count() == 0 and widest_part(page) <= 380
    assert accessibility_faults(page) == []


@pytest.mark.parametrize("command", [["history"], ["clean", "--keep", "0", "--yes"]])
def test_an_optimization_is_not_taken_for_a_folder_of_runs(optimized, command):
    assert "is an optimization" in optimized.skilled(*command, optimized.output / "optimize-1").err
    assert (optimized.output / "optimize-1/iteration-1").is_dir()


def test_the_trials_of_an_optimization_are_reported_by_its_answer(optimized):
    assert optimized.skilled("report", optimized.output / "optimize-1/iteration-1").out.startswith("A better Skill")


def test_the_app_leads_from_the_history_to_the_trials_and_keeps_them_apart(optimized, browser):
    with viewing(optimized) as app:
        (page := browser.new_page()).goto(str(app.base_url))
        expect(page.locator("#runs .line")).to_have_count(1)
        assert accessibility_faults(page) == []
        page.get_by_role("link", name="optimize-1").click()
        expect(page.locator("h1")).to_contain_text("A better Skill was found")
        assert accessibility_faults(page) == []
        page.get_by_role("link", name="Open the trials").click()
        expect(page.locator("h1")).to_contain_text("These are the trials of an optimization")
        assert page.locator(".case .cell").count() == report_of(optimized)["trials"]
        expect(opened(page, "h-1 (candidate-1)")).to_contain_text("routed")
        expect(opened(page, "proposal-1 (proposer)")).to_contain_text(MARKUP)
