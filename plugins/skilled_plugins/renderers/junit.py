"""report.xml. A build that reads it fails for the same reasons as the command's exit code."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from skilled.contract.benchmark import tally
from skilled.contract.coverage import skill_went_untested
from skilled.contract.folders import MARK
from skilled.contract.repeats import by_case
from skilled.contract.report import Report, Row
from skilled.contract.totals import arms_to_keep_apart, part_of
from skilled.contract.verdict import Verdict
from skilled.errors import loggable
from skilled.plugin import Renderer, RepositoryResults, Results
from skilled_plugins.view_model import ReportView, run_view
from skilled_plugins.view_model.facts import incompleteness, setting
from skilled_plugins.view_model.parts import Table
from skilled_plugins.wording import (
    TRIGGER_TEST,
    excerpt,
    one_line,
    reasons,
    skipped_assertions,
    table_as_lines,
    trial_facts,
    trigger_tests,
)

if TYPE_CHECKING:
    from skilled.contract.matrix import Matrix

COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}
MAX_TEXT = 20_000
_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")
_PLAIN = re.compile(r"[\t\n -\"$-Z\\-~]*")  # ASCII with no control character, "#" or "[".


class JUnit(Renderer):
    """JUnit XML for CI systems: a test case for each trial with the Skill."""

    filename = "report.xml"
    one_for_each_run = True

    def render(self, results: Results) -> str:
        name = results.report.skill_name or "skilled"
        return _document(name, _of_run(name, results))

    def render_repository(self, results: RepositoryResults) -> str:
        return _document(results.summary.name, _of_repository(results))


def _document(name: str, suites: Iterable[Element]) -> str:
    root = _counted(_element("testsuites", name=name), suites)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n{MARK}\n'


def _of_run(name: str, results: Results) -> list[Element]:
    view = run_view(results, details=False)
    if results.verdict:
        suites = _against(name, results, results.verdict, view)
    elif matrix := results.matrix:
        suites = list(_matrix(name, results, matrix, view))
    else:
        titled = ((f"{name} ({number})" if number else name, report) for number, report in _numbered(results))
        suites = [suite for title, report in titled for suite in _iteration(title, report)]
        suites[0].append(_element("system-out", _opening(view)))
    if not results.verdict and skill_went_untested(results.reports):
        error = _element("error", type="incomplete", message="The Skill never loaded, so it was not tested.")
        suites += _suites(f"{name} (loading)", results.report, {}, before=[_test("(the Skill loaded)", 0, "", error)])
    return _with_answer(suites, view.headline)


def _of_repository(results: RepositoryResults) -> Iterator[Element]:
    """A suite that only holds the answer, and then those of each Skill. One that has no result is never a pass."""
    from skilled.contract.summary import NEED_ATTENTION
    from skilled_plugins.repository_wording import headline
    from skilled_plugins.view_model.choices import choice_tables
    from skilled_plugins.view_model.repository import skill_view

    blank = Report(case_results=[])
    [whole] = _with_answer(_suites(f"{results.summary.name} (all Skills)", blank, {}), headline(results.summary))
    if lines := _table_lines(choice_tables(results.skills.values())):
        whole.append(_element("system-out", "\n".join(lines)))
    yield whole
    for skill in results.summary.skills:
        own, is_urgent = results.skills.get(skill.name), skill.verdict in NEED_ATTENTION
        suites = _of_run(skill.name, own) if own and skill.verdict != "error" else []
        has_failed = any(suite.find("*/failure") is not None or suite.find("*/error") is not None for suite in suites)
        if not suites or (is_urgent and not has_failed):
            view = skill_view(skill, own)
            message = one_line(view.answer or view.label, 400)
            outcome = (
                _element("error", view.answer, message=message) if is_urgent else _element("skipped", message=message)
            )
            suites += _suites(skill.name, blank, {}, before=[_test("(the Skill was tested)", 0, "", outcome)])
        yield from suites


def _with_answer(suites: list[Element], answer: str) -> list[Element]:
    """It becomes the first property of the first suite."""
    _add_properties(suites[0], {"Answer": answer})
    return suites


def _add_properties(suite: Element, values: dict[str, str]) -> None:
    """They go before any that it has. An empty list of them is not valid."""
    if values and suite.find("properties") is None:
        suite.insert(0, Element("properties"))
    for name, value in reversed(values.items()):
        suite[0].insert(0, _element("property", name=name, value=value))


def _numbered(results: Results) -> list[tuple[str, Report]]:
    return [(f"iteration {n}" * (len(results.reports) > 1), report) for n, report in enumerate(results.reports, 1)]


def _opening(view: ReportView) -> str:
    """The answer, and what goes with it."""
    table = table_as_lines(view.measures or view.arms)
    more = (line for lines in view.leading_sections.values() for line in lines)
    lines = [view.headline, view.summary, *view.alerts, *view.findings, *table, view.caption, *more]
    lines += _table_lines(view.tables)
    return "\n".join(one_line(line, 2000) for line in lines if line)


def _table_lines(tables: dict[str, Table]) -> list[str]:
    return [one_line(line, 2000) for title, table in tables.items() for line in (f"{title}:", *table_as_lines(table))]


def _matrix(name: str, results: Results, matrix: "Matrix", view: ReportView) -> Iterator[Element]:
    """A suite for the answer, and one for each iteration of each arm that is under test."""
    from skilled.contract.matrix import short_names

    stopped = incompleteness(results.reports)
    outcome = _element("error", type="incomplete", message=stopped) if stopped else None
    yield from _suites(name, results.report, {}, before=[_test("(the matrix)", 0, _opening(view), outcome)])
    arms = {arm.id: arm for arm in arms_to_keep_apart(results.reports)}
    tested = [line for line in matrix.lines if line.role == "candidate"]
    # Without "with the Skill", so that a test keeps its name and its history when a baseline is added.
    labels = short_names([*arms.values()])
    for (number, report), line in product(_numbered(results), tested):
        part = part_of(report, [arms[arm] for arm in (line.arm, line.baseline) if arm])
        title = ", ".join(filter(None, [labels[line.arm], number]))
        yield from _suites(f"{name} ({title})", part, _trials(part, f" ({labels[line.arm]})"))


def _iteration(name: str, report: Report) -> list[Element]:
    ours, gaps = [row for row in report.case_results if not row.is_baseline], []
    if stopped := incompleteness([report]):
        gaps = [_test("(the run is complete)", 0, "", _element("error", type="incomplete", message=stopped))]
    elif not (tally(ours).graded or any(row.status == "ERROR" for row in ours)):
        gaps = [_test("(the run measured something)", 0, "", _element("error", message="Nothing was measured."))]
    return _suites(name, report, _trials(report), before=gaps)


def _trials(report: Report, suffix: str = "") -> dict[Element, str]:
    """A test for each trial with the Skill, and its case. A baseline row is only a line in its case's output."""
    baseline, tests = {row.case_id: row.status for row in report.case_results if row.is_baseline}, {}
    for row in (row for row in report.case_results if not row.is_baseline):
        facts = trial_facts(row) | ({"Without the Skill": baseline[row.case_id]} if row.case_id in baseline else {})
        facts |= {"Refused hosts": ", ".join(row.refused_hosts)} if row.refused_hosts else {}
        output = "\n".join([*(f"{name}: {value}" for name, value in facts.items()), "", row.response])
        tests[_test(row.case_id + suffix, row.duration_ms, output, _outcome(row))] = row.case_id
    return tests


def _outcome(row: Row) -> Element | None:
    if row.status == "PASS":
        return None
    first, *others = reasons(row)
    message = one_line(str(first), 400) + f" (and {len(others)} more)" * bool(others)
    if row.status == "SKIP":
        return _element("skipped", message=message)
    if row.status == "ERROR":
        return _element("error", _why(row), message=message, type=row.error_kind or "error")
    return _element(
        "failure", _why(row), message=message, type="gate" if row.gates and not row.gates.passed else "assertion"
    )


def _why(row: Row) -> str:
    lines = [f"- {excerpt(str(reason), 2000)}" for reason in reasons(row)]
    if skipped := skipped_assertions(row):
        lines += [
            "",
            "Skipped, and so not checked:",
            *(f"- {one_line(item.expected or item.text)}" for item in skipped),
        ]
    return "\n".join(lines)


def _against(name: str, results: Results, verdict: Verdict, view: ReportView) -> list[Element]:
    """The test of each case is that it did not get worse. Single trials decide nothing."""
    from skilled_plugins.verdict_wording import case_counts

    tag, notes = {"regressed": "failure", "incomplete": "error"}.get(verdict.verdict), _opening(view)
    notes += "".join(f"\n\n{each.title}\n{each.diff}\n{each.summary}" for each in view.culprits)
    answer = _element(tag, notes, message=view.headline, type=verdict.verdict) if tag else None
    trials, tests = by_case(results.new_rows or results.rows), {}
    for case in verdict.cases:
        rows, counts, outcome = trials.get(case.case_id, []), case_counts(case), None
        if case.suspect and verdict.verdict == "regressed":
            why = next((_why(row) for row in rows if row.status != "PASS"), "")
            kind, message = ("confirmed", counts) if case.confirmed else ("suspect", f"suspected, not proven: {counts}")
            outcome = _element("failure", why, message=message, type=kind)
        elif not (case.new_trials and (case.old_trials or case.new_passes or case.spared)):
            outcome = _element("skipped", message="the two versions were not compared")
        elif not (case.could_fall or case.new_passes):
            outcome = _element("skipped", message="it failed outright before, so it could not show a regression")
        tests[_test(case.case_id, sum(row.duration_ms for row in rows), counts, outcome)] = case.case_id
    return _suites(name, results.report, tests, before=[_test("(the verdict)", 0, notes, answer)])


def _test(name: str, duration_ms: int, output: str, outcome: Element | None) -> Element:
    test = _element("testcase", name=name, time=f"{duration_ms / 1000:.3f}")
    test.extend([] if outcome is None else [outcome])
    if output:
        SubElement(test, "system-out").text = _text(output)
    return test


def _suites(name: str, report: Report, tests: dict[Element, str], before: Sequence[Element] = ()) -> list[Element]:
    """Trigger tests get a suite of their own. They keep the class name, by which CI systems know a test."""
    triggers, about = {*report.trigger_tests, *trigger_tests(report.case_results)}, setting([report])
    tasks, probes = ([test for test, case in tests.items() if (case in triggers) is kind] for kind in (False, True))
    suites: list[Element] = []
    classname = _text(name)
    for title, members in {name: [*before, *tasks], f"{name}: {TRIGGER_TEST}s": probes}.items():
        if members or not (probes or suites):
            suite = _element("testsuite", name=title)
            _add_properties(suite, about)
            for test in members:
                test.set("classname", classname)
            suites.append(_counted(suite, members))
    return suites


def _counted(parent: Element, children: Iterable[Element]) -> Element:
    parent.extend(list(children))
    tests = list(parent.iter("testcase"))
    parent.set("tests", str(len(tests)))
    for attribute, tag in COUNTED.items():
        parent.set(attribute, str(sum(1 for _ in parent.iter(tag))))
    parent.set("time", f"{sum(float(test.attrib['time']) for test in tests):.3f}")
    return parent


def _element(tag: str, text: str = "", **attributes: str) -> Element:
    element = Element(tag, {name: _text(value) for name, value in attributes.items()})
    element.text = _text(text) or None
    return element


def _text(text: str) -> str:
    """XML cannot hold some characters even escaped. Jenkins and GitLab attach any file that output names."""
    if len(text) <= MAX_TEXT and "::" not in text and _PLAIN.fullmatch(text):
        return text
    shown = _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], loggable(excerpt(text, MAX_TEXT)))
    return shown.replace("[[ATTACHMENT|", "[\\[ATTACHMENT|")
