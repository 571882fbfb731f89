"""Every format on a run with several arms."""

import json
import sys

import pytest
from junitparser import JUnitXml

from skilled.contract.report import Configuration, Report
from skilled.testing.results import AWKWARD
from skilled_plugins.renderers.html import Html
from skilled_plugins.renderers.json import JsonReport
from skilled_plugins.renderers.junit import JUnit
from skilled_plugins.renderers.markdown import Markdown
from skilled_plugins.renderers.skill_creator import SkillCreator
from skilled_plugins.renderers.text import TextReport
from skilled_plugins.view_model import run_view
from support.matrices import arm, matrix_of
from support.reports import Page, compared, verbose

FORMATS = [TextReport, Markdown, Html, JUnit, JsonReport, SkillCreator]


def two_models(small_with, large_without, costs=(0.01, 0.1), small="small", **options):
    fails, passes = (["F" * len(case) for case in small_with], ["P" * len(case) for case in large_without])
    return matrix_of(
        arm(small, small_with, id="small-with_skill", cost_usd=costs[0]),
        arm(small, fails, "baseline", id="small-without_skill", cost_usd=costs[0]),
        arm("large", passes, cost_usd=costs[1]),
        arm("large", large_without, "baseline", cost_usd=costs[1]),
        **options,
    )


def told(results):
    return TextReport().render(results)


@pytest.mark.parametrize("renderer", FORMATS)
def test_every_format_gives_the_answer_and_each_arms_figures(renderer):
    written = renderer().render(two_models(["PP"] * 12, ["FF"] * 12))
    assert "The cheaper agent, small with the Skill, is better than large without the Skill: 100% against 0%" in written
    assert all(f"{model} {way} the Skill" in written for model in ("small", "large") for way in ("with", "without"))
    assert renderer is JsonReport or ("$0.0100" in written and "no passes" in written)


@pytest.mark.parametrize(
    ("small_with", "large_without", "said"),
    [
        (["F"] * 12, ["P"] * 12, "is worse than large without the Skill: 0% against 100%"),
        (["FFFFF"] * 2, ["PPPPP"] * 2, "is worse than large without the Skill on these cases"),
        (["P"] * 20, ["P"] * 20, "100% against 100% here, though it could be up to 17 points behind"),
        (["P"] * 7, ["F"] * 7, "is no worse than large without the Skill on tasks like these: 100% against 0%"),
        (["P"] * 3, ["P"] * 3, "There are too few cases to say whether"),
        (["P"] * 3 + ["?"] * 9, ["P"] * 12, "Too many trials are missing to say whether"),
    ],
)
def test_the_headline_is_the_answer(small_with, large_without, said):
    assert said in run_view(two_models(small_with, large_without)).headline


def test_without_costs_neither_is_called_cheaper():
    view = run_view(two_models(["P"] * 20, ["P"] * 20, (None, None)))
    assert "cheaper" not in view.headline
    assert [finding.split(" is ")[0] for finding in view.findings[1:3]] == [
        "small with the Skill",
        "large with the Skill",
    ]
    assert [line[-2:] for line in view.arms[1:3]] == [("unknown", "unknown"), ("unknown", "no passes")]


def test_agents_that_pass_everything_are_not_ranked():
    view = run_view(matrix_of(arm("a", ["P"] * 3), arm("b", ["P"] * 3)))
    assert (view.headline.partition(",")[0], view.findings) == ("Every task passed on a and b", [])
    for other in ("F", "?"):
        assert "Every task" not in run_view(matrix_of(arm("a", ["P"] * 3), arm("b", ["P", "P", other]))).headline


def test_many_agents_with_baselines_get_a_short_answer():
    arms = [each for name in "abcd" for each in (arm(name, ["P"] * 2), arm(name, ["F"] * 2, "baseline"))]
    arms[0][0].applied_configuration = Configuration(version="7.1", model="unobserved")
    text = told(matrix_of(*arms))
    assert text.startswith("Every task passed on all 4 agents with the Skill,")
    assert (text.count("too few cases"), "in 12 such pairs" in text) == (1, True)
    assert "engine 7.1" in text and "unobserved for a" in text


def test_the_table_has_activation_and_tokens_if_any_agent_reports_them():
    used = {"usage_status": "reported", "input_tokens": 1000, "output_tokens": 20, "cache_read_tokens": 300}
    results = matrix_of(
        arm("whole", ["PP", "PF"], skill_activation="loaded", **used),
        arm("whole", ["FF", "FF"], "baseline", skill_activation="not_used", **used),
        arm("gaps", ["PP", "PP"], skill_activation="loaded", **used),
        arm("silent", ["PP", "PP"]),
    )
    row = next(row for row in results.rows if row.arm == "gaps-with_skill")
    row.usage_status, row.skill_activation = "unavailable", "not_used"
    columns = {heading: cells for heading, *cells in zip(*run_view(results).arms, strict=True)}

    assert columns["Skill loaded"] == ["100%", "", "75%", "unknown"]
    assert columns["Tokens"] == ["1,320", "1,320", "at least 990", "unknown"]
    assert not {"Skill loaded", "Tokens"} & {*run_view(two_models(["P"], ["P"])).arms[0]}


def test_a_skill_that_makes_the_cheap_agent_dear_is_pointed_out():
    results = two_models(["P"] * 8, ["P"] * 8)
    for row in results.rows:
        row.cost_usd = 0.5 if row.arm == "small-with_skill" else row.cost_usd
    assert "So the Skill uses up the saving." in told(results)


def test_models_are_not_taken_for_repeats():
    results = matrix_of(
        arm("good", ["P"] * 8, observed_model="good", skill_activation="loaded"),
        arm("idle", ["F"] * 8, observed_model="idle", skill_activation="not_used"),
    )
    view, text = run_view(results), told(results)
    assert view.headline.startswith("good (100%) clearly did better than idle (0%)")
    assert view.summary == "Cases that failed: 0 of 8 on good; 8 of 8 on idle."
    assert {(case.label, case.note) for case in view.cases} == {("failed", "good: passed; idle: failed")}
    assert "idle: The Skill was installed but never activated in 8 trials" in text
    assert not any(word in text for word in ("FLAKY", "pass@", "50%", "different models"))


def test_repeats_and_trigger_tests_are_told_arm_by_arm():
    (record, tasks), (_, fires) = (
        arm("a", ["PF"]),
        arm("a", {"t": "PP"}, should_trigger=True, skill_activation="loaded"),
    )
    view = run_view(matrix_of((record, tasks + fires), arm("b", ["PP"])))
    ours, theirs = (line for line in view.methods if "pass@2" in line)
    assert ours.startswith("a: ") and " 0% pass every time" in ours and theirs.startswith("b: ")
    assert view.sections["Trigger tests"] == ["a: In trigger tests that call for the Skill, it fired in 2 of 2 trials."]
    assert view.summary.endswith("Trigger tests that failed at least once: 0 of 1 on a; none graded on b.")
    assert [line[1] for line in view.arms[1:]] == ["50%", "100%"]


def test_only_an_agent_whose_own_sides_differ_gets_a_warning_about_models():
    view = run_view(
        matrix_of(
            arm("a", ["P"], observed_model="a"),
            arm("a", ["F"], "baseline", observed_model="a"),
            arm("b", ["P"], observed_model="a fork's"),
            arm("b", ["F"], "baseline", observed_model="b"),
        )
    )
    assert [alert.partition(": The two sides ran on different models")[0] for alert in view.alerts] == [
        "b with the Skill"
    ]


def test_an_interrupted_matrix_says_so_and_compares_the_cases_that_all_reached():
    results = matrix_of(arm("a", ["P", "F", "F"]), arm("b", ["P"]), arm("c", []), stopped=True)
    view = run_view(results)
    assert view.headline.startswith("Incomplete: ")
    assert [line[1] for line in view.arms[1:]] == ["100%", "100%", "not measured"]
    assert view.headline.endswith(" Not measured: c.")
    assert "leaves out 2 tasks" in view.alerts[1]
    assert "leaves out 2 tasks" in JUnit().render(results)
    assert JUnitXml.fromstring(JUnit().render(results).encode()).errors == 1


def test_junit_names_each_test_once_and_fails_only_for_arms_under_test():
    results = matrix_of(
        arm("", ["PF"], id="short"), arm("", ["PP"], id="long"), arm("", ["FF"], "reference", id="released")
    )
    suites = JUnitXml.fromstring(JUnit().render(results).encode())
    tests = {(test.classname, test.name): test.is_passed for suite in suites for test in suite}
    assert (len(tests), suites.tests, suites.failures) == (5, 5, 1)
    assert not tests["greeter (short, iteration 2)", "c0 (short)"]
    assert run_view(results).summary == "Cases that failed at least once: 1 of 1 on short; 0 of 1 on long."


def test_json_is_still_a_report_and_its_matrix_covers_every_iteration():
    results = two_models(["FP"], ["PP"])
    written = JsonReport().render(results)
    assert Report.model_validate_json(written).model_dump() == results.report.model_dump()
    matrix = json.loads(written)["matrix"]
    assert (matrix["iterations"], matrix["lines"][0]["pass_rate"]["value"]) == (2, 0.5)


def test_skill_creators_viewer_gets_a_configuration_for_each_arm():
    benchmark = json.loads(SkillCreator().render(two_models(["P"], ["F"])))
    rates = {name: side["case_pass_rate"]["mean"] for name, side in benchmark["run_summary"].items()}
    assert rates == {"small-with_skill": 1, "small-without_skill": 0, "large-with_skill": 1, "large-without_skill": 0}
    assert [run["configuration"] for run in benchmark["runs"]] == list(rates)


def test_a_models_name_stays_text():
    results, plain = (two_models(["FP"] * 8, ["PP"] * 8, small=name) for name in (AWKWARD, "small"))
    for renderer, read in ((Markdown(), Page.from_markdown), (Html(), Page)):
        for write in (renderer.render, lambda each, renderer=renderer: compared(renderer, each, each)):
            assert read(write(results)).tags == read(write(plain)).tags
    assert len(told(results).splitlines()) == len(told(plain).splitlines())
    assert "\x1b" not in told(results)
    assert JUnitXml.fromstring(JUnit().render(results).encode()).failures == 8


def test_the_table_fits_a_narrow_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "70")
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    text = TextReport(colour=True).render(two_models(["P"] * 8, ["P"] * 8))
    assert max(map(len, text.splitlines())) <= 70
    assert "\nsmall without the Skill\n" in text


@pytest.mark.parametrize("renderer", [TextReport, Markdown, Html])
@pytest.mark.parametrize("repeats", [1, 8])
def test_a_comparison_is_told_agent_by_agent(renderer, repeats):
    before = matrix_of(*(arm(name, ["P" * repeats] * 2) for name in ("a", "b", "gone")))
    after = matrix_of(arm("a", ["P" * repeats] * 2), arm("b", ["P" * repeats, "F" * repeats]))
    with verbose():
        written = compared(renderer(), before, after)
    answer = "Regressed on 1 of 2 agents: b;" if repeats > 1 else "Possible regression on 1 of 2 agents: b,"
    for said in (answer, "c1 (b)", "100% → 50%", "Only the before run has gone"):
        assert said in written
    assert ("p = 0.025 or less" in written) == (repeats > 1)
