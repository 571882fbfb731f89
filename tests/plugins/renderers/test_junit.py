"""Read with junitparser, which shares no code with the renderer."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from junitparser import Error, Failure, JUnitXml, Skipped

from skilled.run.outcome import Outcome
from skilled.testing.results import kinds_of_run, row
from skilled_plugins.renderers.junit import JUnit
from support.reports import run_of, single


def parsed(results):
    return JUnitXml.fromstring(JUnit().render(results).encode())


def outcomes(results):
    return {test.name: test.result for suite in parsed(results) for test in suite}


def kinds(results):
    return {name: [type(one) for one in result] for name, result in outcomes(results).items()}


def test_errors_are_errors_and_failures_are_failures():
    results = kinds_of_run("asserts")["single"]
    assert kinds(results) == {
        **{name: [Failure] for name in ("asserts", "halts", "gated")},
        **{name: [Error] for name in ("loops", "lost")},
        **{name: [] for name in ("passes", "retried", "fires")},
        "skips": [Skipped],
    }
    assert [outcomes(results)[name][0].type for name in ("loops", "lost", "gated")] == [
        "agent",
        "infrastructure",
        "gate",
    ]
    xml = parsed(results)
    assert (xml.tests, xml.failures, xml.errors, xml.skipped) == (9, 3, 2, 1)


def test_skipped_assertions_are_listed_apart_inside_the_failure():
    [failure] = outcomes(kinds_of_run("first")["single"])["halts"]
    observed, skipped = failure.text.split("Skipped, and so not checked:")
    assert "first" in observed
    assert "later first" not in observed
    assert "later first" in skipped


@given(st.lists(st.text("PPFT?", min_size=2, max_size=2), min_size=1, max_size=3), st.sampled_from(["", "FT", "?P"]))
def test_it_fails_a_build_exactly_when_the_command_does(ours, theirs):
    results = run_of(ours, [theirs] * len(ours))
    xml = parsed(results)
    assert bool(xml.failures + xml.errors) == bool(Outcome(results, [], [], None, []).exit_code)
    assert len({(test.classname, test.name) for suite in xml for test in suite}) == 2 * len(ours)


@pytest.mark.parametrize(
    "results",
    [single(), run_of("", "P"), single(row("one", status="SKIP")), single(row("one"), complete=False)],
    ids=["empty", "only a baseline", "only skips", "incomplete"],
)
def test_a_run_with_gaps_cannot_pass(results):
    assert parsed(results).errors == 1


@pytest.mark.parametrize(
    ("answer", "verdict", "case"),
    [
        ("regressed", [Failure], [Failure]),
        ("incomplete", [Error], []),
        ("no_change_found", [], []),
        ("improved", [], []),
    ],
)
def test_an_against_run_goes_by_its_verdict_alone(answer, verdict, case):
    results = kinds_of_run("one")["against"]
    results = replace(results, verdict=results.verdict.model_copy(update={"verdict": answer}))
    assert kinds(results) == {"(the verdict)": verdict, "one": case}


def test_unknown_usage_reads_unknown():
    [[test]] = parsed(single(row("one")))
    assert "Tokens: unknown\nCost: unknown" in test.system_out


def test_an_answer_cannot_attach_a_file_to_the_build():
    assert "[[ATTACHMENT|" not in JUnit().render(single(row("one", False, "[[ATTACHMENT|secrets.txt]]")))


@settings(max_examples=60)
@given(st.text(st.characters(codec="utf-8") | st.sampled_from("\0\x0b\x1b\ufffe\uffff<&]"), min_size=1))
def test_any_text_parses(text):
    assert parsed(single(row(text, False, text), text=text)).failures == 1
