"""The page in a real Chromium."""

import shutil
from dataclasses import replace
from urllib.parse import quote

import pytest

from skilled.contract.evidence import Evidence, Message
from skilled.errors import SkilledError, printable
from skilled.testing.results import AWKWARD, kinds_of_run, row
from skilled_plugins.renderers.html import Html, trials
from support.matrices import arm, matrix_of
from support.project import rules, says
from support.reports import compared, run_of, single
from support.rows import graded

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")

RUNS = kinds_of_run("plain")
OPEN_EVERYTHING = """() => {
    document.querySelectorAll('.case > summary').forEach((summary) => summary.click());
    document.querySelectorAll('details').forEach((details) => { details.open = true });
}"""
TAGS = "() => [...document.querySelectorAll('*')].map((element) => element.tagName)"
LOWEST_CONTRAST = """() => {
    const canvas = document.createElement('canvas').getContext('2d', {willReadFrequently: true});
    const light = (...layers) => {
        layers.forEach((colour) => { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1) });
        const pixel = [...canvas.getImageData(0, 0, 1, 1).data];
        const [r, g, b] = pixel.map((part) => ((part / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = (one) => one ? [...behind(one.parentElement), getComputedStyle(one).backgroundColor] : [];
    const written = [...document.querySelectorAll('main *')].filter((element) => !element.children.length);
    return Math.min(...written.map((element) => {
        const ratio = light(getComputedStyle(element).color) / light(...behind(element));
        return Math.max(ratio, 1 / ratio);
    }));
}"""


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page, which must then load nothing, raise nothing and log nothing."""
    incidents, pages = [], []

    def show(source, fragment="", **options):
        file = tmp_path / f"{len(pages)}.html"
        file.write_text(source if isinstance(source, str) else Html().render(source), "utf-8")
        pages.append(page := browser.new_page(**options))
        page.on("request", lambda request: request.url.startswith(file.as_uri()) or incidents.append(request.url))
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda incident: incidents.append(incident))
        page.goto(file.as_uri() + fragment)
        return page

    yield show
    for page in pages:
        page.close()
    assert incidents == []


def listed(page):
    return page.locator(".case:visible .about b").all_text_contents()


def opened(page, case_id):
    case = page.locator(".case").filter(has=page.locator(f".about b:text-is('{case_id}')"))
    case.locator(".label").click()
    return case


@pytest.mark.parametrize("kind", ["repeated", "against", "bare", "empty", "comparison"])
def test_awkward_text_in_every_field_stays_text(show, kind):
    awkward, plain = (
        show(compared(Html(), runs["bare"], runs["single"]) if kind == "comparison" else runs[kind])
        for runs in (kinds_of_run(AWKWARD), kinds_of_run("Awkward"))
    )
    for page in (awkward, plain):
        page.evaluate(OPEN_EVERYTHING)
    assert awkward.evaluate(TAGS) == plain.evaluate(TAGS)
    if kind not in ("bare", "empty"):
        assert printable(AWKWARD.replace("\r\n", "\n")) in awkward.locator(".entry.assistant pre").all_text_contents()


def test_a_real_run_shows_its_checks_conversation_files_and_usage(show, project):
    agent = """
        Path("notes.txt").write_text("written by the agent")
        call = {"role": "tool_call", "tool_call": {"name": "Bash", "arguments": {"command": "ls -la"}}}
        answer("goodbye", transcript=[call], input_tokens=1200, cost_usd=0.25, skills_used=["greeter"])
    """
    project.suite(project.python_agent(agent), report={"formats": ["html"]})
    project.case("greets", "say hi", expect={"must_contain": ["good"]}, judge=rules(says("hello")))
    project.run(expect=1)
    page = show((project.iteration() / "report.html").read_text("utf-8"))
    expect(page.locator("h1")).to_have_text("1 of 1 case failed.")
    case = opened(page, "greets")
    assert case.locator(".state").all_text_contents() == ["passed", "failed"]
    for text in (
        "say hi",
        "command: ls -la",
        "goodbye",
        "written by the agent",
        "1,200 in",
        "$0.25",
        "Skill activated",
    ):
        expect(case.locator(".trial")).to_contain_text(text)


def test_skipped_assertions_and_unknown_usage_are_labelled(show):
    case = opened(show(RUNS["single"]), "halts")
    expect(case.locator(".entry.skipped").first).to_have_text("skippedlater plain")
    expect(case.locator(".facts")).to_contain_text("Tokens unknown")


def test_the_failed_filter_finds_every_failure_and_a_row_counts_the_reasons_that_it_leaves_out(show):
    page = show(run_of({"fails": "FF", "crashes": "TT", "flaky": "PF", "fine": "PP"}))
    page.get_by_role("button", name="failed 3").click()
    expect(page.locator(".case:visible")).to_have_count(3)
    expect(show(single(graded("a", "FFFFFF"))).locator(".about")).to_contain_text("and 4 more")


def test_search_and_filters(show):
    page = show(
        single(row("fine", response="a needle"), row("bad", False), row("worse", False, response="Needle 中文"))
    )
    assert listed(page) == ["bad", "worse", "fine"]
    page.keyboard.press("/")
    page.keyboard.type("NEEDLE")
    assert listed(page) == ["worse", "fine"]
    page.get_by_role("button", name="failed 2").click()
    assert listed(page) == ["worse"]
    page.get_by_role("searchbox").fill("中文 absent")
    expect(page.get_by_role("status")).to_have_text("No case matches.")


def test_the_grid_shows_flakiness_and_opens_trials_side_by_side(show):
    page = show(run_of({"shaky": "PF?"}, {"shaky": "FT"}))
    titles = [cell.get_attribute("title") for cell in page.locator("summary .cell").all()]
    assert titles == ["1: passed", "2: failed", "3: missing", "1: failed", "2: error", "3: not-run"]
    page.locator("summary .cell").nth(4).click()
    chosen = page.locator(".tabs [aria-pressed=true]")
    assert [tab.get_attribute("aria-label") for tab in chosen.all()] == ["Trial 2: failed", "Trial 2: error"]
    ours, theirs = (panel.bounding_box() for panel in page.locator(".panel").all())
    assert ours["y"] == theirs["y"]
    assert ours["x"] + ours["width"] <= theirs["x"]


def test_a_regression_opens_on_a_pass_beside_a_failure(show):
    case = opened(show(compared(Html(), run_of(["FPPPPPPP"]), run_of(["PFFFFFFF"]))), "c0")
    chosen = case.locator("[aria-pressed=true]").all()
    assert [tab.get_attribute("aria-label") for tab in chosen] == ["Trial 2: passed", "Trial 2: failed"]


def test_outcomes_differ_by_more_than_colour(show):
    cells = show(RUNS["single"]).locator(".legend .cell")
    assert len(set(cells.evaluate_all("all => all.map((one) => getComputedStyle(one, '::before').content)"))) == 5


def test_the_chart_places_the_lift_and_its_interval(show):
    lift = show(run_of(["PPP"] * 8, ["FFP"] * 8)).locator(".track.signed")
    assert lift.get_attribute("aria-label").startswith("+67 points, 95% interval")
    dot = float(lift.evaluate("track => parseFloat(getComputedStyle(track, '::after').left) / track.clientWidth"))
    assert dot == pytest.approx(0.5 + 1 / 3, abs=0.01)


def test_the_keyboard_is_enough(show):
    page = show(run_of({"first": "FF", "second": "PF"}))
    for key in ("j", "j", "Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".case[open] .about b")).to_have_text("second")
    expect(page.locator(".tabs [aria-pressed=true]")).to_have_attribute("aria-label", "Trial 1: passed")


def test_a_link_opens_its_case_even_far_down_a_large_page(show):
    name = "last 100% #退款"
    page = show(single(*(row(f"case-{number}", False) for number in range(4999)), row(name)), f"#case={quote(name)}")
    expect(page.locator(".case[open] .about b")).to_be_in_viewport()
    assert page.locator(".case[open] .link").get_attribute("href") == f"#case={quote(name)}"
    assert page.locator(".case:not([hidden])").count() == 101
    page.locator("#more").click()
    expect(page.locator("#shown")).to_have_text("Showing 300 of 5000.")
    page.locator("#search").fill("case-4321")
    assert listed(page) == ["case-4321"]


def test_a_phone_never_scrolls_sideways(show):
    page = show(kinds_of_run("wide" * 60)["repeated"], viewport={"width": 360, "height": 700})
    page.evaluate(OPEN_EVERYTHING)
    boxes = "main > *, h1, .chart, .figure, .measures div, .about, .cell, .entry"
    assert (
        page.locator(boxes).evaluate_all("all => Math.max(...all.map((one) => one.getBoundingClientRect().right))")
        <= 360
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_light_and_dark_follow_the_system_or_the_button_and_both_are_legible(show):
    page = show(RUNS["repeated"], color_scheme="dark")
    page.evaluate(OPEN_EVERYTHING)
    for background in ("rgb(14, 17, 22)", "rgb(245, 246, 248)"):
        expect(page.locator("body")).to_have_css("background-color", background)
        assert page.evaluate(LOWEST_CONTRAST) >= 4.5
        page.get_by_role("button", name="Light / dark").click()


def test_without_scripts_the_verdict_and_every_case_remain(show):
    page = show(run_of("F" * 150), java_script_enabled=False)
    expect(page.locator("h1")).to_have_text("150 of 150 cases failed.")
    expect(page.locator(".case").last).to_be_visible()


def test_damaged_evidence_costs_only_the_conversation(show):
    def damaged(_):
        raise SkilledError("the transcript is damaged")

    case = opened(show(replace(single(row("one", False, "is polite")), evidence=damaged)), "one")
    expect(case).to_contain_text("the transcript is damaged")
    expect(case.locator(".entry.failed")).to_contain_text("is polite")


def test_huge_transcripts_are_cut_to_fit_and_say_so(monkeypatch):
    monkeypatch.setattr(trials, "PAGE_CHARACTERS", 200_000)
    evidence = Evidence(transcript=[Message(role="assistant", content="word " * 4000)] * 500)
    written = Html().render(replace(single(*(row(f"case-{n}") for n in range(20))), evidence=lambda _: evidence))
    assert len(written) < 300_000
    assert "characters left out" in written
    assert "more are in the trial's folder" in written


@pytest.mark.parametrize(("agents", "width"), [(2, 1280), (9, 1280), (3, 375)])
def test_a_matrix_has_its_table_and_a_panel_for_each_arm(show, agents, width):
    names = [f"provider/model-{number}" for number in range(agents)]
    results = matrix_of(*(arm(name, ["PF", "PP"], response=f"I am {name}") for name in names))
    page = show(results, viewport={"width": width, "height": 800})
    expect(page.locator(".arms tbody th")).to_have_text(names)
    page.locator(".case .cells").nth(agents - 1).locator(".cell").first.click()
    expect(page.locator(".case[open] .panel h3")).to_have_text(names)
    expect(page.locator(".case[open] .panel").last).to_contain_text(f"I am {names[-1]}")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
