"""The page in a real Chromium."""

from dataclasses import replace
from urllib.parse import quote

import pytest

from skilled.contract.evidence import Evidence, Message, ToolResult
from skilled.errors import SkilledError, printable
from skilled.testing.results import AWKWARD, kinds_of_run, row
from skilled_plugins.renderers.html import Html, one_file
from support.browser import accessibility_faults, expect, listed, opened, widest_part
from support.matrices import arm, matrix_of
from support.reports import compared, run_of, single
from support.rows import graded

RUNS = kinds_of_run("plain")
EACH_CASE = """async () => {
    const [seen, tags] = [[], ':not(.prose :is(p, br, code, u))'];
    for (const summary of [document.body, ...document.querySelectorAll('.case > summary')]) {
        summary.click();
        await new Promise((done) => setTimeout(done));
        seen.push([[...document.querySelectorAll(tags)].map((element) => element.tagName), document.body.innerText]);
    }
    return seen;
}"""


def chosen_trials(page):
    return [tab.get_attribute("aria-label") for tab in page.locator(".tabs [aria-pressed=true]").all()]


def address(page):
    return page.url.partition("#")[2]


@pytest.mark.parametrize("kind", ["repeated", "against", "bare", "empty", "comparison"])
def test_awkward_text_in_every_field_stays_text(show, kind):
    awkward, plain = (
        show(compared(Html(), runs["bare"], runs["single"]) if kind == "comparison" else runs[kind]).evaluate(EACH_CASE)
        # Like the awkward text, the plain one is Markdown as an answer, and not text as a file.
        for runs in (kinds_of_run(AWKWARD), kinds_of_run("Awkward ** \0"))
    )
    assert sorted(tags for tags, _ in awkward) == sorted(tags for tags, _ in plain)
    if kind not in ("bare", "empty"):
        assert any(printable(AWKWARD.replace("\r\n", "\n")) in text for _, text in awkward)


def test_skipped_assertions_and_unknown_usage_are_labelled(show):
    case = opened(show(RUNS["single"]), "halts")
    expect(case.locator(".check.skipped")).to_have_text("skippedlater plain")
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
    assert chosen_trials(page) == ["Trial 1: passed", "Trial 2: error"]
    ours, theirs = (panel.bounding_box() for panel in page.locator(".panel").all())
    assert ours["y"] == theirs["y"]
    assert ours["x"] + ours["width"] <= theirs["x"]


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        ("FPPP", "PFFF", ["2: passed", "2: failed"]),
        ("FP", "FP", ["2: passed", "1: failed"]),
        ("FF", "FP", ["1: failed", "2: passed"]),
    ],
)
def test_a_case_opens_on_a_pass_beside_a_failure(show, before, after, shown):
    case = opened(show(compared(Html(), run_of([before]), run_of([after]))), "c0")
    assert chosen_trials(case) == [f"Trial {each}" for each in shown]


def test_among_the_failed_a_flaky_case_opens_on_its_failure(show):
    page = show(run_of(["PF"], ["FF"]), "#filter=failed")
    assert chosen_trials(opened(page, "c0")) == ["Trial 2: failed", "Trial 1: failed"]


def test_outcomes_differ_by_more_than_colour(show):
    cells = show(RUNS["single"]).locator(".legend .cell")
    assert len(set(cells.evaluate_all("all => all.map((one) => getComputedStyle(one, '::before').content)"))) == 5


def test_the_methods_are_folded_away_with_a_chart_that_fits_a_phone(show):
    page = show(run_of(["PPP"] * 8, ["FFP"] * 8), viewport={"width": 320, "height": 700})
    expect(lift := page.locator(".track.signed")).to_be_hidden()
    page.get_by_text("Methods", exact=True).click()
    assert lift.get_attribute("aria-label").startswith("+67 points, 95% interval")
    dot = float(lift.evaluate("track => parseFloat(getComputedStyle(track, '::after').left) / track.clientWidth"))
    assert dot == pytest.approx(0.5 + 1 / 3, abs=0.01)
    assert lift.bounding_box()["width"] > 200


def test_the_keyboard_is_enough(show):
    page = show(run_of({"first": "FF", "second": "PF", "third": "PP"}))

    def after(*keys):
        for key in keys:
            page.keyboard.press(key)
        return address(page)

    assert after("j", "j", "Enter") == "case=second"
    assert after("Tab", "Enter") == "case=second&trial=1"
    assert after("]") == "case=second&trial=2"
    assert after("Escape", "f") == "filter=failed"
    assert after("F", "/", "i", "r", "Escape", "j", "j", "Enter") == "q=ir&case=third"
    assert after("/", "s", "e", "c", "Enter") == "q=sec&case=second"
    assert after("/", "Backspace", "ArrowDown", "ArrowDown", "ArrowUp", "Enter") == "case=first"
    after("?")
    expect(page.get_by_role("dialog")).to_be_visible()
    opened(page, "second").locator(".facts").click()
    assert after("j", "Enter") == "case=third"


def test_back_reload_and_links_keep_all_that_was_chosen(show):
    page = show(run_of({"first": "FF", "second": "PF", "third": "PP"}))
    page.get_by_role("button", name="failed 2").click()
    page.get_by_role("searchbox").press_sequentially("seco")
    opened(page, "second").get_by_role("button", name="Trial 1").click()
    page.get_by_role("button", name="Light / dark").click()
    page.reload()
    assert address(page) == "filter=failed&q=seco&case=second&trial=1"
    expect(page.locator(".tabs [aria-pressed=true]")).to_have_attribute("aria-label", "Trial 1: passed")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    for query, cases in (("seco", ["second"]), ("", ["first", "second"]), ("", ["first", "second", "third"])):
        page.go_back()
        expect(page.get_by_role("searchbox")).to_have_value(query)
        expect(page.locator(".case:visible .about b")).to_have_text(cases)
        expect(page.locator(".case[open]")).to_have_count(0)
    for link, message in (("case=gone", "no case “gone”"), ("case=first&trial=9", "no trial 9"), ("filter=x", "“x”")):
        page.evaluate("link => { location.hash = link }", link)
        expect(page.get_by_role("alert")).to_contain_text(message)


def test_a_search_chooses_the_trial_with_its_words_and_unfolds_and_marks_them(show):
    results = run_of({"one": "FPP", "other": "FFF"})
    result = Message(role="tool_result", tool_result=ToolResult(content="filler\n" * 300 + "the <Needle> & more"))
    wanted = results.reports[2].case_results[0]
    page = show(replace(results, evidence=lambda row: Evidence(transcript=[result] * (row is wanted))))
    page.get_by_role("searchbox").fill("conversation")  # One of the page's own words.
    assert listed(page) == []
    page.get_by_role("searchbox").fill("<needle> &")
    expect(page.locator(".around")).to_contain_text("the <Needle> & more")
    page.keyboard.press("Enter")
    assert chosen_trials(page) == ["Trial 3: passed"]
    on_screen = """() => [...CSS.highlights.get('current')].map((range) => {
        const {x, y} = range.getBoundingClientRect();
        return [`${range}`, document.elementFromPoint(x + 2, y + 2).tagName];
    })"""
    assert page.evaluate(on_screen) == [["<Needle>", "PRE"]]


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
    page = show(kinds_of_run("wide" * 60)["repeated"], viewport={"width": 320, "height": 700})
    opened(page, "wide" * 60)
    assert widest_part(page) <= 320


def test_light_and_dark_follow_the_system_or_the_button_and_both_are_accessible(show):
    page = show(RUNS["repeated"], color_scheme="dark")
    opened(page, "plain")
    page.get_by_text("Methods", exact=True).click()
    for background in ("rgb(14, 17, 22)", "rgb(245, 246, 248)"):
        expect(page.locator("body")).to_have_css("background-color", background)
        assert accessibility_faults(page) == []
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
    expect(case.locator(".check.failed")).to_contain_text("is polite")


def test_huge_transcripts_are_cut_to_fit_and_say_so(monkeypatch):
    monkeypatch.setattr(one_file, "PAGE_CHARACTERS", 200_000)
    evidence = Evidence(transcript=[Message(role="assistant", content="word " * 4000)] * 500)
    written = Html().render(replace(single(*(row(f"case-{n}") for n in range(20))), evidence=lambda _: evidence))
    assert len(written) < 300_000
    assert "characters left out" in written
    assert "more are in the trial&#39;s folder" in written


@pytest.mark.parametrize(("agents", "width"), [(2, 1280), (9, 1280), (3, 375)])
def test_a_matrix_has_its_table_and_a_panel_for_each_arm(show, agents, width):
    names = [f"provider/model-{number}" for number in range(agents)]
    results = matrix_of(*(arm(name, ["PF", "PP"], response=f"I am {name}") for name in names))
    page = show(results, viewport={"width": width, "height": 800})
    expect(page.locator(".verdict > .arms tbody th")).to_have_text(names)
    page.locator(".case .cells").nth(agents - 1).locator(".cell").first.click()
    expect(page.locator(".case[open] .panel h3")).to_have_text(names)
    expect(page.locator(".case[open] .panel").last).to_contain_text(f"I am {names[-1]}")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
