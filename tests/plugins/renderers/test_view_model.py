"""What every format says about a run, read through the text renderer."""

import pytest

from skilled.contract.evidence import Attempt
from skilled.contract.report import Fingerprints, Report, Row
from skilled.contract.usage import Usage
from skilled.contract.verdict import CaseVerdict, Verdict
from skilled.plugin import Results
from skilled.testing.results import kinds_of_run, report, row
from skilled_plugins.renderers.html import Html
from skilled_plugins.renderers.markdown import Markdown
from skilled_plugins.renderers.text import TextReport
from support.reports import Page, run_of, single, verbose
from support.rows import graded, rows

READERS = {TextReport: str, Markdown: lambda text: Page.from_markdown(text).text, Html: lambda text: Page(text).text}


def told(results):
    return TextReport().render(results)


def line(text, start):
    return next(" ".join(each.split()) for each in text.splitlines() if each.startswith(start))


@pytest.fixture(params=READERS)
def in_any_format(request):
    return lambda results: READERS[request.param](request.param().render(results))


@pytest.mark.parametrize(
    ("outcomes", "headline"),
    [
        ("P", "The case passed."),
        ("PPP", "All 3 cases passed."),
        ("PFF", "2 of 3 cases failed."),
        ("PPFFFF??", "4 of 6 graded cases failed."),
        ("PP?", "Incomplete: both graded cases passed, but not everything was measured."),
        ("??", "Nothing was measured: 2 trials missing, none graded."),
    ],
)
def test_the_verdict_comes_first(outcomes, headline):
    assert told(run_of(outcomes)).splitlines()[0] == headline


def test_missing_trials_widen_the_rate_to_a_range(in_any_format):
    assert "33%: 2 of 6 graded, 2 missing, between 25% and 50%" in in_any_format(run_of("PPFFFF??"))


def test_an_agent_that_loops_has_failed(in_any_format):
    assert "Pass rate 25%: 1 of 4." in in_any_format(run_of("PTTT"))


@pytest.mark.parametrize("results", [run_of("??"), single(), run_of("", "P")])
def test_a_run_that_measured_nothing_has_no_rate(in_any_format, results):
    text = in_any_format(results)
    assert "Nothing was measured" in text
    assert "Pass rate" not in text


@pytest.mark.parametrize("without", ["F", "P", "?", "T"])
def test_the_baseline_never_touches_the_count_of_failures(without):
    assert told(run_of("P", without)).splitlines()[1] == "With the Skill, the case passed."


def test_a_lost_baseline_trial_is_not_dropped_silently():
    lost = row("a", configuration="without_skill", status="ERROR", error="overloaded", error_kind="infrastructure")
    assert "The baseline lacks 1 trial: infrastructure error — overloaded" in told(single(row("a"), lost))


def test_one_failure_in_many_is_not_rounded_away():
    assert "Pass rate 99%: 999 of 1,000." in told(run_of("P" * 999 + "F"))


def test_an_incomplete_run_says_why_and_by_how_much(in_any_format):
    text = in_any_format(single(row("one"), complete=False, stop_reason="--max-trials 1 was reached", planned_trials=8))
    assert "Incomplete: the graded case passed" in text
    assert "This run is incomplete: --max-trials 1 was reached. Only 1 of 8 trials ran." in text


def test_failures_come_first_and_say_why(in_any_format):
    text = in_any_format(single(row("a-fine-one"), row("the-broken-one", False, "thanks the customer")))
    assert text.index("the-broken-one") < text.index("not met: thanks the customer") < text.index("a-fine-one")


def test_what_may_have_caused_a_failure_is_shown():
    text = told(single(row("one", False, denied_tools=["Bash"], skill_activation="not_used")))
    assert "tool calls were denied" in text
    assert "the Skill did not activate" in text


def test_the_lift_in_each_measure():
    ours = graded("a", "PP", duration_ms=3000, input_tokens=900, cost_usd=0.5, skill_activation="loaded")
    theirs = graded("a", "PF", "without_skill", duration_ms=4500, input_tokens=600, cost_usd=0.25)
    text = told(single(ours, theirs))
    assert [line(text, start) for start in ("Pass", "Average", "Time", "Tokens", "Cost")] == [
        "Pass rate 100% 0% +100 points",
        "Average score 100% 50% +50 points",
        "Time per trial 3.0 s 4.5 s -1.5 s",
        "Tokens per trial 900 600 +300",
        "Cost per trial $0.50 $0.25 +$0.25",
    ]
    assert text.lower().count("activat") == 1
    assert "p = 1.00" not in text


@pytest.mark.parametrize(
    ("ours", "theirs", "sentences"),
    [
        (
            ["PPP"] * 8,
            ["FFF"] * 8,
            ["The Skill helps: 100% of the tasks passed with it and 0% without.", "Expect it to help"],
        ),
        (
            ["FFF"] * 8,
            ["PPP"] * 8,
            ["The Skill hurts: 0% of the tasks passed with it and 100% without.", "Expect it to hurt"],
        ),
        (["PPPPP"] * 2, ["FFFFF"] * 2, ["The Skill helps on these tasks: ", "This run is too small"]),
        (
            "PPF",
            "PFF",
            ["It is not clear whether the Skill helps: 67% of the tasks passed with it and 33% without, which"],
        ),
        ("PF", "PF", ["No effect of the Skill was seen", "does not prove that it has no effect"]),
        ("P" * 9, "PPPPPPPFF", ["It is not clear", "Too few results changed", "2 of 9 did"]),
        (["PPP???"], ["FFFFFF"], ["Incomplete: whether the Skill helps depends on trials that are missing"]),
        ("P?", "?F", ["Whether the Skill helps was not measured"]),
    ],
)
def test_the_lift_in_plain_words(ours, theirs, sentences):
    text = told(run_of(ours, theirs))
    assert text.startswith(sentences[0])
    assert [sentence for sentence in sentences if sentence not in text] == []


def test_a_skill_that_never_activated_is_said_before_the_lift(in_any_format):
    text = in_any_format(run_of("PP", "FF", skill_activation="not_used"))
    assert (
        text.index("never loaded") < text.index("installed but never activated in 2 trials") < text.index("+100 points")
    )


@pytest.mark.parametrize(
    "results",
    [
        run_of("PP", skill_activation="unknown"),
        run_of("PP", skill_activation="not_used", should_trigger=False),
        single(row("one", skill_activation="not_used"), fingerprints=Fingerprints(skill={})),
    ],
    ids=["unreported", "not meant to fire", "no Skill installed"],
)
def test_no_false_alarm_about_activation(results):
    assert "never activated" not in told(results)


def test_repeats_give_intervals_tries_and_flaky_cases():
    with verbose():
        text = told(run_of({"steady": "PPP", "shaky": "PFP"}))
    assert text.startswith("1 of 2 cases failed at least once in 3 tries.\nPass rate 83%: 5 of 6 trials.")
    assert "100% of the tasks pass at least once (pass@3) and 50% pass every time (pass^3)" in text
    assert line(text, "FLAKY") == "FLAKY shaky passed 2 of 3"
    assert "(95% interval)" in text


def test_a_pass_on_a_retry_is_marked():
    text = told(single(row("one", attempts=[Attempt(error_kind="agent", error="timed out")])))
    assert "1 trial passed only on a retry" in text


def test_checks_that_tell_nothing_are_named(in_any_format):
    text = in_any_format(single(graded("a", "PPF"), graded("a", "PFF", "without_skill")))
    parts = ["fail with the Skill and without", "check 2 (in a)", "pass even without the Skill", "check 0 (in a)"]
    assert sorted(parts, key=text.index) == parts
    assert "check 1 (in a)" not in text


def test_lines_wrap_on_a_terminal_and_nowhere_else(monkeypatch):
    results = run_of("PPF", "PFF")
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("NO_COLOR", "1")
    piped = TextReport(colour=True).render(results)
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    wrapped = TextReport(colour=True).render(results)
    assert max(map(len, wrapped.splitlines())) <= 80 < max(map(len, piped.splitlines()))
    assert " ".join(piped.split()) in " ".join(wrapped.split())
    assert told(results) == piped


def test_recall_and_false_fires_are_apart_and_a_crashed_probe_is_unmeasured():
    probes = [
        *rows({"a": "P", "b": "P", "c": "P"}, should_trigger=True, skill_activation="loaded"),
        *rows({"d": "F", "e": "?"}, should_trigger=True, skill_activation="not_used"),
        *rows({"f": "P", "g": "P"}, should_trigger=False, skill_activation="not_used"),
    ]
    text = told(single(*probes))
    assert "In trigger tests that call for the Skill, it fired in 3 of 4 trials. Unmeasured: 1 more." in text
    assert "In trigger tests that do not call for the Skill, it fired in 0 of 2 trials." in text
    with verbose():
        assert " 75% " in line(told(single(*probes)), "Fired where it should (recall)")


def test_spending_leaves_out_what_is_unknown_or_reused():
    paid = row(
        "paid", input_tokens=100, cost_usd=1.0, judge_usage=Usage(status="reported", input_tokens=5, cost_usd=0.5)
    )
    reused = row("reused", input_tokens=7000, cost_usd=70.0, reused_from="iteration-3")
    assert "Tokens: unknown | Cost: unknown" in told(single(row("silent")))
    assert "Tokens: at least 105 | Cost: at least $1.50" in told(single(paid, row("silent")))
    assert "Tokens: 105 | Cost: $1.50" in (text := told(single(paid, reused)))
    assert "Reused: 1 from iteration-3" in text


def test_an_against_run_opens_with_its_verdict_and_counts_every_trial():
    case = CaseVerdict(
        case_id="a", old_passes=2, old_trials=2, new_passes=1, new_trials=2, suspect=True, confirmed=False
    )
    verdict = Verdict(verdict="no_change_found", alpha=0.05, trials=4, summary="No change found.", cases=[case])
    old, new = [row("a", cost_usd=1.0)] * 2, [row("a", cost_usd=1.0), row("a", False, "is polite", cost_usd=1.0)]
    text = told(Results([report(new[:1])], verdict=verdict, old_rows=old, new_rows=new))
    assert text.startswith("No change found.\n")
    assert line(text, "SUSPECT") == "SUSPECT a passed 2 of 2 before and 1 of 2 now, which could be luck"
    assert "not met: is polite (1 of 2 trials)" in text
    assert "Cost: $4.00" in text
    assert "Cost: " not in told(Results([report(new[:1])], verdict=verdict))


def test_another_tools_configurations_are_all_counted():
    trials = [Row(case_id="a", configuration=name, status=status) for name, status in (("x", "FAIL"), ("y", "PASS"))]
    assert "FLAKY" in told(Results([Report(case_results=trials)]))


def test_long_output_is_cut_and_ends_with_the_verdict():
    lines = told(run_of("F" * 500)).splitlines()
    assert lines[0] == lines[-1] == "500 of 500 cases failed."
    assert len(lines) < 100
    assert any(each.endswith("and 472 more") for each in lines)


def test_colour_is_for_standard_output_unless_refused(monkeypatch):
    results = kinds_of_run("plain")["baseline"]
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b[31m" in TextReport(colour=True).render(results)
    monkeypatch.setenv("NO_COLOR", "1")
    assert TextReport(colour=True).render(results) == told(results)
