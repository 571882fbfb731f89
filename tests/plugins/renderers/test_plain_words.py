"""What a reader with no statistics is told: the answer first, each failure once, and the methods on request."""

import json
import re
import subprocess
import sys

import pytest
from junitparser import JUnitXml

from skilled.contract.compare import compare_runs
from skilled.contract.fingerprints import differences
from skilled.contract.report import ArmRecord, Fingerprints, JudgeResult
from skilled.contract.scoring import score, score_panel
from skilled.plugin import Check, Findings, Results
from skilled.testing.results import report, row
from skilled_plugins.renderers.html import Html
from skilled_plugins.renderers.junit import JUnit
from skilled_plugins.renderers.markdown import Markdown
from skilled_plugins.renderers.text import TextReport
from skilled_plugins.view_model import comparison_view, run_view
from skilled_plugins.view_model.checks import check_groups
from skilled_plugins.wording import reasons
from support.matrices import arm, matrix_of
from support.project import rules, says
from support.reports import Page, run_of, single, verbose
from support.rows import graded, rows

HELPS = "The Skill helps: 88% of the tasks passed with it and 0% without."


def with_triggers(results, **cases):
    for number, each in enumerate(results.reports):
        each.case_results += rows({case: trials[number] for case, trials in cases.items()}, should_trigger=True)
    return results


def helpful():
    """Eight tasks and two trigger tests, twice over, with a baseline."""
    return with_triggers(run_of(["PP"] * 7 + ["FF"], ["FF"] * 8), t0="PP", t1="PP")


def view_of(before, after):
    return comparison_view(compare_runs(before.reports, after.reports), before, after)


def test_a_baseline_says_first_that_the_skill_helps_and_counts_trigger_tests_apart():
    view = run_view(helpful())
    assert (view.headline, view.tone) == (HELPS, "warn")
    assert view.summary == "With the Skill, 1 of 8 tasks failed every time in 2 tries, and both trigger tests passed."
    assert view.measures[1] == ("Pass rate", "88%", "0%", "+88 points")
    assert view.caption == "The figures are of the 8 tasks that both sides measured. Trigger tests are left out."
    assert view.facts["Trials"] == "36 in 2 iterations (20 with the Skill, 16 without)"
    assert [case.note for case in view.cases if case.is_trigger_test] == ["trigger test, passed 2 of 2"] * 2
    assert "Passed (trigger tests): t0, t1" in TextReport().render(helpful())


@pytest.mark.parametrize("renderer", [TextReport, Markdown, Html])
def test_the_methods_come_on_request(renderer):
    written = renderer().render(helpful())
    unfolded = re.sub(r"(?s)<(details|script|style)\b.*?</\1>", "", written)
    assert HELPS in unfolded and "Trigger tests are left out." in unfolded
    assert not re.search(r"p (=|\\?<|&lt;)|pass[@^]|interval", unfolded)
    with verbose():
        assert all(said in renderer().render(helpful()) for said in ("0.001", "pass^2", "+14 to +100"))


def test_junit_has_the_answer_and_keeps_trigger_tests_apart_under_their_old_names():
    written = JUnit().render(helpful())
    suites = list(JUnitXml.fromstring(written.encode()))
    assert next((each.name, each.value) for each in suites[0].properties()) == ("Answer", HELPS)
    assert [(suite.name, suite.tests) for suite in suites[:2]] == [
        ("greeter (iteration 1)", 8),
        ("greeter (iteration 1): trigger tests", 2),
    ]
    assert {test.classname for suite in suites[:2] for test in suite} == {"greeter (iteration 1)"}
    assert not re.search("p =|p &lt;|interval", written)


def test_a_comparison_says_what_was_seen_in_figures_that_add_up():
    view = view_of(helpful(), with_triggers(run_of("PPFFFFFF"), t0="P", t1="P"))
    assert view.headline == "Regressed: at least one case got worse, though the trials do not prove which."
    assert view.summary == "Tasks: 5 suspect, 1 still failing, 2 still passing. Trigger tests: 2 still passing."
    assert view.measures[1:] == [
        ("Pass rate", "88%", "25%", "-63 points"),
        ("Trigger tests passed", "100%", "100%", "none seen"),
    ]
    assert [(name, value) for name, value in view.facts.items() if "Trials" in name] == [
        ("Trials compared", "20 before, 10 now")
    ]
    assert view.bars == [], "an interval that reaches zero would seem to contradict the verdict"
    assert view.legend == {"suspect": "looks clearly worse, but its own trials do not prove it"}


def test_each_case_of_a_comparison_is_labelled_by_what_was_seen():
    before = {"broke": "P" * 8, "slid": "PPPPPPPP", "rose": "PPPPPPFF", "lost": "?" * 8, "bad": "F" * 8, "fell": "PP"}
    after = {"broke": "F" * 8, "slid": "PPPPPPPF", "rose": "P" * 8, "lost": "?" * 8, "bad": "F" * 8, "fell": "F"}
    view = view_of(run_of(before), run_of(after))
    assert view.headline == "Regressed: broke passed 8 of 8 before and 0 of 8 now."
    assert {case.id: case.label for case in view.cases} == {
        "broke": "regressed",
        "fell": "suspect",
        "slid": "did worse",
        "lost": "missing",
        "bad": "still failing",
        "rose": "did better",
    }
    assert view.filters["failed"] == 4


def test_a_trigger_test_that_regressed_is_called_one():
    before, after = (with_triggers(run_of(["P" * 8]), t=each * 8) for each in "PF")
    assert view_of(before, after).headline == "Regressed: the trigger test t passed 8 of 8 before and 0 of 8 now."
    assert view_of(before, before).headline == "No change found in 1 task and 1 trigger test."


@pytest.mark.parametrize("renderer", [TextReport, Markdown, JUnit])
def test_reasons_that_are_left_out_are_counted(renderer):
    more = {TextReport: "and 2 more", Markdown: "and 4 more reasons", JUnit: "(and 5 more)"}[renderer]
    assert more in renderer().render(single(graded("a", "FFFFFF")))


def panel(configuration="with_skill"):
    checks = [Check(1, "is polite", False, "it swears"), Check(2, "is short", True), Check(3, "is right", True)]
    members = [
        JudgeResult(id=name, type="t", status=result.status, result=result)
        for name, threshold in (("strict", 1), ("lenient", 0.5))
        for result in [score(name, Findings(checks), threshold)]
    ]
    return row("a", False, grading=score_panel("panel", members), judge_results=members, configuration=configuration)


def test_a_trial_with_several_judges_has_each_check_once_and_only_the_failing_judge_gives_reasons():
    assert reasons(panel()) == [("expected: is polite (judge strict)", "found: it swears")]
    groups = check_groups(panel())
    assert [group.title for group in groups] == [
        "Judge strict (t): 2 of 3 passed",
        "Judge lenient (t): 2 of 3 passed, which is enough",
    ]
    assert groups[0].checks[0][:4] == ("failed", "is polite", "it swears", "strict")
    sections = run_view(single(panel(), panel("without_skill"))).sections
    assert sections["Checks that fail with the Skill and without"] == ["is polite (in a)"]


def test_a_reason_that_agents_share_is_given_once():
    results = matrix_of(*(arm(name, ["F"], grading=panel().grading) for name in ("a", "b")))
    assert [reason.what for reason in run_view(results).cases[0].why] == ["a, b: expected: judge strict (t)"]


def test_a_run_that_was_cut_short_is_not_told_that_it_is_too_small():
    planned = {"planned_trials": 16, "fingerprints": Fingerprints(cases={f"c{n}": {} for n in range(8)})}
    whole = [*rows("P" * 8), *rows("F" + "P" * 7, "without_skill")]
    for ran in range(2, 16):
        trials = sorted(whole, key=lambda trial: trial.case_id)[:ran]
        text = TextReport().render(single(*trials, complete=False, **planned))
        assert text.startswith("Incomplete: ") and not re.search("(?i)too (small|few)|add cases|more cases", text)
    arms = (
        arm(name, ["P"] * size, role, cost_usd=cost)
        for name, cost, size in (("a", 1, 4), ("b", 2, 1))
        for role in ("candidate", "baseline")
    )
    assert "Too many trials are missing" in run_view(matrix_of(*arms, stopped=True)).headline


def test_the_first_round_of_a_run_against_an_earlier_skill_does_not_pass_for_its_verdict():
    arms = [ArmRecord(id=name, role=role, engine="e") for name, role in (("new", "candidate"), ("old", "reference"))]
    view = run_view(Results([report([row("a", arm="new")], arms=arms)]))
    assert view.tone == "warn" and view.headline.startswith("This is only the first round")


def test_a_changed_agent_is_named_in_plain_words():
    claude = {"name": "1", "model": "1", "applied model": "1", "version found": "1", "kwargs": "1"}
    codex = {"name": "2", "applied model": "2", "version found": "2"}

    def said(after):
        return differences(Fingerprints(engine=claude), Fingerprints(engine=after))

    assert said(codex) == ["The agent has a different engine, model and engine version"]
    assert said(claude | {"model": "2", "applied model": "2"}) == ["The agent has a different model"]


def test_failures_and_filters_through_the_command(project):
    project.suite()
    notes = rules(says("FIXED:"), {"output_contains": {"not": "sorry"}}, says("crash"))
    project.case("notes", "sorry, no crash", judges=[{"id": "style", **notes}, {"id": "fine", **rules(says("no"))}])
    project.case("forbidden", "oops", judge=rules(failure=[says("oops")]))
    project.case("gated", "hello", expect={"must_not_contain": ["hello", "bye"]})
    project.case("other", judge=rules(says("hello")))
    project.run("--output-dir=whole", expect=1)
    out = project.run("--exclude-case-name=other", "--format=markdown", "--format=junit", "--format=html", expect=1).out

    written = {name: (project.iteration() / f"report.{name}").read_text() for name in ("md", "xml", "html")}
    xml = JUnitXml.fromstring(written["xml"].encode())
    bodies = "\n".join(result.text for suite in xml for test in suite for result in test.result)
    for text in (out, Page.from_markdown(written["md"]).text, bodies):
        assert re.findall(r"expected: (.*?)\s+(?:— )?found: (.*)", text) == [
            ('the response does not contain "oops"', 'the response contains "oops"'),
            ('the response contains none of "hello", "bye"', 'the response contains "hello"'),
            ('the response contains "FIXED:" (judge style)', 'the response does not contain "FIXED:"'),
            ('the response does not contain "sorry" (judge style)', 'the response contains "sorry"'),
        ]

    headline = "3 of 3 cases failed. This run was filtered to 3 of the suite's 4 cases."
    copy = project.write("copy.json", json.dumps(project.report()))
    assert out.startswith(headline) and project.skilled("report", copy, expect=0).out.startswith(headline)
    assert all(headline in Page(text).text or headline in text for text in written.values())
    compare = project.skilled("compare", "whole", copy, expect=0).out
    assert compare.splitlines()[0].endswith(" The later run was filtered to 3 of the suite's 4 cases.")
    assert "Not run: other" in compare and "removed" not in compare.lower() and "Methods:" not in compare
    assert "Methods:" in project.skilled("-v", "compare", "whole", copy, expect=0).out


def test_a_plain_run_is_shown_without_the_other_kinds_of_view():
    code = """if True:
        import sys
        from skilled.testing.results import kinds_of_run
        from skilled_plugins.renderers.text import TextReport
        TextReport().render(kinds_of_run("plain")["single"])
        print(*(name for name in sys.modules if name.startswith("skilled_plugins")))
    """
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "skilled_plugins.view_model.run" in loaded
    assert [name for name in loaded if re.search("matrix|compar|contrast|against|verdict|lift|repository", name)] == []
