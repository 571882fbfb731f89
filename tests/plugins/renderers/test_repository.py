"""The report of a repository's run, as text, Markdown and JUnit."""

import pytest
from junitparser import Error, Failure, JUnitXml, Skipped

from skilled.contract.summary import RepositorySummary, SkillSummary, by_urgency
from skilled.plugin import RepositoryResults
from skilled.testing.results import AWKWARD, kinds_of_run, row
from skilled_plugins.renderers.junit import JUnit
from skilled_plugins.renderers.markdown import Markdown
from skilled_plugins.renderers.text import TextReport
from support.reports import Page, run_of, single

READERS = {TextReport: str, Markdown: lambda text: Page.from_markdown(text).text}


def repository(*skills):
    """Each Skill is its name, its verdict, its results and any other fields."""
    listed = by_urgency(SkillSummary(name=name, verdict=verdict, **more) for name, verdict, _, more in skills)
    summary = RepositorySummary(run_id="r", name="kit", verdict=listed[0].verdict, start_time="now", skills=listed)
    return RepositoryResults(summary, {name: results for name, _, results, _ in skills if results})


def of_every_kind(text="plain"):
    return repository(
        ("helpful", "passed", run_of("P" * 8, "F" * 8), {}),
        ("young", "passed", run_of("PPP"), {"change": "new"}),
        ("worse", "regressed", kinds_of_run(text)["against"], {}),
        ("failing", "failed", single(*(row(f"case-{n}", False, f"wish {text}") for n in range(5))), {}),
        ("broken", "error", None, {"reason": f"eval.yaml:3: {text}"}),
        ("waiting", "incomplete", None, {}),
        ("same", "unchanged", None, {}),
        (f"bare {text}", "no_suite", None, {"change": "new"}),
    )


@pytest.mark.parametrize("renderer", READERS)
def test_the_answer_comes_first_and_then_what_needs_attention(renderer):
    text = READERS[renderer](renderer().render_repository(of_every_kind()))
    parts = [
        "4 of 8 Skills need attention",
        "passed 7 of 7 before and 0 of 7 now",
        "5 of 5 cases failed.",
        "not met: wish plain",
        "eval.yaml:3: plain",
        "It was not started",
        "The Skill helps: 100%",
        "young (new)",
        "Not changed: same",
        "No suite: bare plain (new)",
    ]
    assert sorted(parts, key=text.index) == parts
    assert "case-3, case-4" in text or "and 2 more cases" in text


def test_text_from_a_repository_stays_text():
    awkward, plain = (Page.from_markdown(Markdown().render_repository(of_every_kind(text))) for text in (AWKWARD, "a"))
    assert awkward.tags == plain.tags
    text = TextReport().render_repository(of_every_kind(AWKWARD))
    assert "\x1b" not in text and not any(line.lstrip().startswith("::") for line in text.splitlines())
    assert JUnitXml.fromstring(JUnit().render_repository(of_every_kind(AWKWARD)).encode()).errors == 2


def test_in_junit_a_skill_without_a_result_is_never_a_pass():
    answer, *suites = JUnitXml.fromstring(JUnit().render_repository(of_every_kind()).encode())
    assert next(answer.properties()).value.startswith("4 of 8 Skills need attention")
    assert {suite.name: {type(each) for test in suite for each in test.result} for suite in suites} == {
        "worse": {Failure},
        "failing": {Failure},
        "broken": {Error},
        "waiting": {Error},
        "helpful": set(),
        "young": set(),
        "same": {Skipped},
        "bare plain": {Skipped},
    }
    unfinished = repository(("killed", "incomplete", run_of("PP"), {}))
    assert JUnitXml.fromstring(JUnit().render_repository(unfinished).encode()).errors == 1


def test_a_hundred_failing_skills_fit_a_comment_and_each_is_named():
    results = single(*(row(f"case-{n}", False, "🙂" * 500) for n in range(5)))
    written = Markdown().render_repository(repository(*((f"skill-{n}", "failed", results, {}) for n in range(100))))
    assert len(written.encode()) <= 65_536
    assert all(f"`skill-{n}` 5 of 5 cases failed." in written for n in range(100))
