"""Every format says who did the work, who marked it, and what the trials cannot show."""

import json

import pytest
from junitparser import JUnitXml

from skilled.contract.report import Configuration, Fingerprints, JudgeResult
from skilled.contract.scoring import score, score_panel
from skilled.contract.totals import with_rows
from skilled.plugin import Check, Findings, Results
from skilled.testing.results import report, row
from skilled_plugins.renderers.html import Html
from skilled_plugins.renderers.json import JsonReport
from skilled_plugins.renderers.junit import JUnit
from skilled_plugins.renderers.markdown import Markdown
from skilled_plugins.renderers.skill_creator import benchmark_json
from skilled_plugins.renderers.text import TextReport
from support.reports import Page, compared, run_of, single
from support.rows import rows

PAGES = {TextReport: str, Markdown: lambda text: Page.from_markdown(text).text, Html: lambda text: Page(text).text}
JUDGED = {
    "judge_configurations": [Configuration(role="judge", engine="codex", model="the-judge")],
    "applied_configuration": Configuration(effort="xhigh"),
}


def baseline(ours, theirs):
    trials = [*rows("P" * 8, **ours), *rows("F" * 8, "without_skill", **theirs)]
    return Results([with_rows(report([]), trials, len(trials), None)])


@pytest.mark.parametrize("renderer", [*PAGES, JsonReport, JUnit])
def test_the_judge_and_the_effort_are_named(renderer):
    results = single(row("a"), **JUDGED)
    written = [renderer().render(results), *([compared(renderer(), results, results)] if renderer != JUnit else [])]
    assert all("the-judge" in text and "xhigh" in text for text in written)


def test_junit_keeps_them_as_properties_of_the_suite():
    [suite] = JUnitXml.fromstring(JUnit().render(single(row("a"), **JUDGED)).encode())
    assert {"Judge": "the-judge (codex)", "Effort": "xhigh"}.items() <= {(p.name, p.value) for p in suite.properties()}


@pytest.mark.parametrize("renderer", PAGES)
def test_different_models_are_said_before_the_lift(renderer):
    results = baseline({"models_used": ["haiku", "opus"]}, {"models_used": ["haiku"]})
    text = PAGES[renderer](renderer().render(results))
    assert text.index("different models") < text.index("helps")
    assert "different models: haiku, opus with the Skill; haiku without" in text
    assert "The Skill helps" not in text


@pytest.mark.parametrize(
    ("ours", "warning"),
    [({"models_used": ["opus"]}, "different models"), ({"skill_activation": "failed"}, "never loaded")],
)
def test_formats_for_programs_carry_the_doubts_about_a_lift(ours, warning):
    results = baseline(ours, {"models_used": ["haiku"]})
    assert warning in json.loads(JsonReport().render(results))["benchmark"]["run_summary"]["warnings"][0]
    assert warning in json.loads("".join(benchmark_json(results.report)))["notes"][0]
    assert warning in JUnit().render(results)


@pytest.mark.parametrize(("trials", "answer"), [("P", "Possible regression"), ("PPPPPP", "Regressed")])
def test_different_models_are_said_before_a_change(trials, answer):
    before, after = run_of([trials], models_used=["opus"]), run_of(["F" * len(trials)], models_used=["haiku"])
    assert compared(TextReport(), before, after).startswith(f"The two sides ran on different models. {answer}")
    assert json.loads(compared(JsonReport(), before, after))["modelsDiffer"]


def test_a_model_that_one_side_seldom_used_is_a_difference_too():
    before = single(*rows("PPP", models_used=["haiku"]), *rows({"x": "P"}, models_used=["haiku", "opus"]))
    after = single(*rows("PPP", models_used=["haiku", "opus"]), *rows({"x": "P"}, models_used=["haiku", "opus"]))
    assert "haiku, opus (in 1 of 4 trials) before; haiku, opus now" in compared(TextReport(), before, after)


def test_a_side_that_does_not_record_every_model_is_not_called_different():
    before = run_of("P", observed_model="opus")
    assert "different models" not in compared(
        TextReport(), before, run_of("P", observed_model="opus", models_used=["a"])
    )


def test_judges_differ_only_if_both_gave_a_verdict():
    def judged(model, called=True):
        judge, trial = Configuration(engine="codex", model=model), row("a", called)
        trial.grading.judged_by = judge if called else None
        return single(trial, judge_configurations=[judge])

    assert "different checks" in compared(TextReport(), judged("one"), judged("other"))
    text = compared(TextReport(), judged("one"), judged(None, called=False))
    assert text.startswith("Possible regression") and "judge differs" not in text


def test_different_checks_are_said_before_a_change():
    before, after = (single(row("a", n == 1), fingerprints=Fingerprints(checks={"a": str(n)})) for n in (1, 2))
    assert compared(TextReport(), before, after).startswith("The two sides were marked by different checks. Possible")


@pytest.mark.parametrize("activation", ["failed", "not_used"])
@pytest.mark.parametrize("without", ["P", "F"])
def test_no_conclusion_is_drawn_about_a_skill_that_never_loaded(activation, without):
    text = TextReport().render(run_of("P" * 8, without * 8, skill_activation=activation))
    assert "Incomplete: nothing can be said of the Skill's effect, since it never loaded" in text
    assert not [claim for claim in ("helps", "Expect", "No effect", "new tasks") if claim in text]


def test_trials_without_the_offer_support_no_conclusion():
    hidden = {"error_cause": "not_offered", "error": "its paths match no file", "skill_activation": "not_used"}
    trials = [*rows("??", **hidden), *rows("??", "without_skill", **hidden)]
    text = TextReport().render(single(*trials, *rows({"probe": "?"}, should_trigger=True, **hidden)))
    for said in (
        "5 trials went unmeasured, because its paths match no file.",
        "The trigger tests that call for the Skill were not measured",
        "Nothing was measured",
    ):
        assert said in text
    assert not [advice for advice in ("description", "--resume", "infrastructure") if advice in text]


def test_a_shorter_skill_shows_its_saving_in_cached_tokens():
    before, after = (single(row("a", input_tokens=10, cache_read_tokens=size)) for size in (9000, 4000))
    text = " ".join(compared(TextReport(), before, after).split())
    assert "Tokens per trial 9,010 4,010 -5,000" in text and "Tokens include cached ones." in text


def test_a_judge_among_several_says_what_was_expected_and_what_was_found():
    result = score("rubric", Findings([Check(1, "it says FIXED", False, "it says BROKEN"), Check(2, "fine", True)]))
    [member] = score_panel("panel", [JudgeResult(id="a", status="FAIL", result=result)]).assertion_results
    assert member.evidence == "1 of 2 passed; not met: it says FIXED (found: it says BROKEN)"
