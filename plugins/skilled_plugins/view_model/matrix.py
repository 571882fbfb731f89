"""The view of a run on several arms. No figure or sentence in it pools them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from skilled.contract.benchmark import BASELINE_SIDES
from skilled.contract.coverage import model_difference
from skilled.contract.matrix import ArmLine, Matrix, rows_by_arm, short_names
from skilled.contract.repeats import Analysis, analyse
from skilled.contract.report import Report, Row
from skilled.contract.totals import arms_to_keep_apart
from skilled.contract.usage import total
from skilled.plugin import Results
from skilled_plugins.headlines import run_headline
from skilled_plugins.matrix_wording import MatrixWords
from skilled_plugins.view_model import findings
from skilled_plugins.view_model.cases import case_label, case_note, lost_trials, planned_cases
from skilled_plugins.view_model.facts import facts, incompleteness, warnings
from skilled_plugins.view_model.parts import LABELS, NOT_RUN, Bar, CaseView, ReportView
from skilled_plugins.wording import Reason, by_kind, money, trigger_tests

WORST_FIRST = [label for label in LABELS if label in ("failed", "error", "flaky", "missing", NOT_RUN, "passed")]


@dataclass(frozen=True)
class MatrixCaseView(CaseView):
    """A case on every arm. Its label is the worst of any arm that is under test."""

    arms: Mapping[str, CaseView] = field(default_factory=dict)
    """The case on each of those arms, by name."""

    @property
    def why(self) -> list[Reason]:
        """Each reason once, after the arms that have it. Every arm's first comes before any arm's second."""
        whose: dict[Reason, list[str]] = {}
        for reasons in zip_longest(*(case.why for case in self.arms.values())):
            for name, reason in zip(self.arms, reasons, strict=True):
                if reason:
                    whose.setdefault(reason, []).append(name)
        return [reason._replace(what=f"{', '.join(names)}: {reason.what}") for reason, names in whose.items()]

    @property
    def speaker(self) -> str:
        return next(name for name, case in self.arms.items() if any(row.status != "PASS" for row in case.subject))


def matrix_view(results: Results, matrix: Matrix) -> ReportView:
    headline, words, stopped = run_headline(results), MatrixWords(matrix), incompleteness(results.reports)
    arms, rows = arms_to_keep_apart(results.reports), results.rows
    planned, names = rows_by_arm(results.reports, arms), short_names(arms)
    ran = {line.arm: [row for row in rows if row.arm == line.arm] for line in matrix.lines}
    skilled = [line for line in matrix.lines if line.role != "baseline"]
    tested = {names[line.arm]: ran[line.arm] for line in matrix.lines if line.role == "candidate"}
    per_arm: dict[str, list[str]] = {}
    methods = words.methods()
    for line in skilled:
        analysis = _analysis(line, matrix, planned)
        methods += _of(names[line.arm], findings.methods(analysis))
        methods += _of(names[line.arm], map(_as_sentence, findings.trigger_bars(analysis)))
        for title, sentences in _about(results.report, analysis, ran[line.arm]).items():
            per_arm.setdefault(title, []).extend(_of(names[line.arm], sentences))
    return ReportView(
        name=results.report.skill_name,
        tone=headline.tone,
        headline=headline.text,
        summary=_failures(tested, is_repeated=len(results.reports) > 1),
        alerts=[
            *filter(None, [stopped]),
            *words.left_out(),
            *(alert for line in matrix.lines for alert in _of(line.name, _alerts(line, results.report, ran))),
        ],
        findings=words.findings(),
        methods=methods,
        arms=words.table() if matrix.cases else [],
        caption=words.caption() + " Trigger tests are left out." * bool(trigger_tests(rows)) if matrix.cases else "",
        bars=[
            Bar(line.name, line.pass_rate, is_reference=line.role != "candidate")
            for line in matrix.lines
            if line.pass_rate
        ],
        sides=[line.name for line in matrix.lines],
        cases=list(matrix_cases(results.reports, matrix)),
        leading_sections={
            "Differences that are more than luck": words.proven(),
            "One agent with the Skill against another without": words.other_substitutions(),
        },
        sections={**per_arm, "Warnings": warnings(results)},
        facts=facts(results, rows) | _judges_cost(rows),
    )


def _judges_cost(rows: Iterable[Row]) -> dict[str, str]:
    """The part of the run's cost that the table leaves out."""
    usage = total(row.judge_usage for row in rows)
    if usage is None or usage.known_usd is None:
        return {}
    return {"Of that, judges": "at least " * (usage.cost_usd is None) + money(usage.known_usd)}


def _of(name: str, sentences: Iterable[str]) -> list[str]:
    return [f"{name}: {sentence}" for sentence in sentences]


def _as_sentence(bar: Bar) -> str:
    return f"{bar.label}: {bar.value}, and on new prompts {bar.interval} (95% interval)."


def _failures(tested: Mapping[str, Sequence[Row]], is_repeated: bool) -> str:
    """By final verdicts, which the exit code follows."""
    sentences = []
    for noun, trials in by_kind([row for rows in tested.values() for row in rows]).items():
        ids, parts = {row.case_id for row in trials}, []
        for name, rows in tested.items():
            graded = [row for row in rows if row.case_id in ids and not row.is_missing]
            failed, cases = {row.case_id for row in graded if row.status != "PASS"}, {row.case_id for row in graded}
            parts.append(f"{len(failed):,} of {len(cases):,} on {name}" if cases else f"none graded on {name}")
        sentences.append(f"{noun.capitalize()}s that failed{' at least once' * is_repeated}: {'; '.join(parts)}.")
    return " ".join(sentences)


def _alerts(line: ArmLine, report: Report, ran: Mapping[str, Sequence[Row]]) -> Iterator[str]:
    rows = ran[line.arm]
    if line.baseline and (models := model_difference(rows, ran[line.baseline], BASELINE_SIDES)):
        yield models
    yield from findings.never_activated_warning(report, rows)
    yield from lost_trials(rows)


def _analysis(line: ArmLine, matrix: Matrix, planned: Mapping[str, Sequence[Row]]) -> Analysis:
    """That of a run of this arm alone. Figures of tasks are of the table's cases."""
    left_out, rows = set(matrix.cases_left_out), [*planned[line.arm], *planned.get(line.baseline or "", ())]
    return analyse(row for row in rows if row.case_id not in left_out)


def _about(report: Report, analysis: Analysis, ran: Sequence[Row]) -> dict[str, Iterable[str]]:
    """What a run of one arm alone would add, by heading."""
    return {
        "Activation": findings.activation(report, ran, always=analysis.lift is not None),
        "Trigger tests": findings.triggers(analysis),
        "Retries": findings.retries(ran),
        **findings.blind_checks(analysis),
    }


def matrix_cases(reports: Sequence[Report], matrix: Matrix) -> Iterator[CaseView]:
    lines, names = matrix.lines, short_names(arms_to_keep_apart(reports))
    found = [{(row.case_id, row.arm): row for row in report.case_results} for report in reports]
    for case_id in dict.fromkeys([*(case for each in found for case, _ in each), *planned_cases(reports)]):
        sides = [[each.get((case_id, line.arm)) for each in found] for line in lines]
        arms = {
            names[line.arm]: CaseView(case_id, case_label(rows), [], rows, case_note(trials))
            for line, trials in zip(lines, sides, strict=True)
            if line.role == "candidate"
            for rows in [list(filter(None, trials))]
        }
        rows = [row for case in arms.values() for row in case.subject]
        label = min((case.label for case in arms.values()), key=WORST_FIRST.index, default=NOT_RUN)
        alike: dict[str, list[str]] = {}
        for name, case in arms.items():
            alike.setdefault(case.detail or case.label, []).append(name)
        notes = [f"{', '.join(those)}: {said}" for said, those in alike.items()]
        is_plain = label == "passed" and len(reports) == 1 and not findings.passed_on_retry(rows)
        detail, is_planned = "" if is_plain else "; ".join(notes), case_id in reports[-1].trigger_tests
        yield MatrixCaseView(case_id, label, sides, rows, detail, is_planned_trigger_test=is_planned, arms=arms)
