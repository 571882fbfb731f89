"""The view of a run on several arms. No figure or sentence in it pools them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from skilled.contract.benchmark import BASELINE_SIDES, tally
from skilled.contract.coverage import model_difference
from skilled.contract.matrix import ArmLine, Matrix, arms_to_keep_apart, rows_by_arm, short_names
from skilled.contract.repeats import analyse
from skilled.contract.report import Report, Row
from skilled.contract.usage import total
from skilled.plugin import Results
from skilled_plugins.matrix_wording import MatrixWords
from skilled_plugins.renderers.view_model import findings
from skilled_plugins.renderers.view_model.cases import case_label, case_note, lost_trials, planned_cases
from skilled_plugins.renderers.view_model.figures import facts, incompleteness, warnings
from skilled_plugins.renderers.view_model.parts import LABELS, NOT_RUN, Bar, CaseView, ReportView, Tone, trigger_mark
from skilled_plugins.wording import Reason, money

WORST_FIRST = [label for label in LABELS if label in ("failed", "error", "flaky", "missing", NOT_RUN, "passed")]


@dataclass(frozen=True)
class MatrixCaseView(CaseView):
    """A case on every arm. Its label is the worst of any arm that is under test."""

    arms: Mapping[str, CaseView] = field(default_factory=dict)
    """The case on each of those arms, by name."""

    @property
    def why(self) -> list[Reason]:
        """Every arm's first reason comes before any arm's second."""
        each = ([one._replace(what=f"{name}: {one.what}") for one in case.why] for name, case in self.arms.items())
        return [reason for reasons in zip_longest(*each) for reason in reasons if reason]

    @property
    def speaker(self) -> str:
        return next(name for name, case in self.arms.items() if any(row.status != "PASS" for row in case.subject))


def matrix_view(results: Results, matrix: Matrix) -> ReportView:
    words, stopped = MatrixWords(matrix), incompleteness(results.reports)
    arms, rows = arms_to_keep_apart(results.reports), results.rows
    planned, names = rows_by_arm(results.reports, arms), short_names(arms)
    ran = {line.arm: [row for row in rows if row.arm == line.arm] for line in matrix.lines}
    skilled = [line for line in matrix.lines if line.role != "baseline"]
    tested = {names[line.arm]: ran[line.arm] for line in matrix.lines if line.role == "candidate"}
    per_arm: dict[str, list[str]] = {}
    for line in skilled:
        for title, sentences in _about(line, matrix, planned, ran[line.arm]).items():
            per_arm.setdefault(title, []).extend(_of(names[line.arm], sentences))
    return ReportView(
        name=results.report.skill_name,
        tone=_tone(matrix, tested.values(), bool(stopped)),
        headline=f"{'Incomplete: ' if stopped else ''}{words.headline()}",
        summary=_failures(tested, "trial" if len(results.reports) > 1 else "case"),
        alerts=[
            *filter(None, [stopped]),
            *words.left_out(),
            *(alert for line in matrix.lines for alert in _of(line.name, _alerts(line, results.report, ran))),
        ],
        findings=words.findings(),
        arms=words.table() if matrix.cases else [],
        caption=words.caption() + " Trigger tests are left out." * bool(trigger_mark(rows)) if matrix.cases else "",
        bars=[
            Bar(line.name, line.pass_rate, is_reference=line.role != "candidate")
            for line in matrix.lines
            if line.pass_rate
        ],
        sides=[line.name for line in matrix.lines],
        cases=list(_cases(results.reports, matrix.lines, names)),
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


def _tone(matrix: Matrix, tested: Iterable[Sequence[Row]], stopped: bool) -> Tone:
    """Good only if the command exits with 0. Failures do not make a favourable answer look bad."""
    counts = [tally(rows) for rows in tested]
    answer = next((each.answer for each in matrix.substitutions if each.is_cheaper), "worse")
    if any(each.failed for each in counts):
        return "bad" if answer == "worse" else "warn"
    return "warn" if stopped or any(each.missing or not each.graded for each in counts) else "good"


def _failures(tested: Mapping[str, Sequence[Row]], noun: str) -> str:
    """Final verdicts, trigger tests too, which the exit code follows."""
    parts = [
        f"{counts.failed:,} of {counts.graded:,} on {name}" if counts.graded else f"none graded on {name}"
        for name, counts in zip(tested, map(tally, tested.values()), strict=True)
    ]
    return f"{noun.capitalize()}s that failed: {'; '.join(parts)}." if parts else ""


def _alerts(line: ArmLine, report: Report, ran: Mapping[str, Sequence[Row]]) -> Iterator[str]:
    rows = ran[line.arm]
    if line.baseline and (models := model_difference(rows, ran[line.baseline], BASELINE_SIDES)):
        yield models
    yield from findings.never_activated_warning(report, rows)
    yield from lost_trials(rows)


def _about(
    line: ArmLine, matrix: Matrix, planned: Mapping[str, Sequence[Row]], ran: Sequence[Row]
) -> dict[str, Iterable[str]]:
    """What a run of this arm alone would add, by heading. Figures of tasks are of the table's cases."""
    left_out, rows = set(matrix.cases_left_out), [*planned[line.arm], *planned.get(line.baseline or "", ())]
    analysis = analyse(row for row in rows if row.case_id not in left_out)
    return {
        "Activation": findings.activation(ran, always=analysis.lift is not None),
        "Trigger tests": findings.triggers(analysis),
        "Repeats": [*findings.repeats(analysis.with_skill, has_lift=True), *findings.retries(ran)],
        **findings.blind_checks(analysis),
    }


def _cases(reports: Sequence[Report], lines: Sequence[ArmLine], names: Mapping[str, str]) -> Iterator[CaseView]:
    found = [{(row.case_id, row.arm): row for row in report.case_results} for report in reports]
    for case_id in dict.fromkeys([*(case for each in found for case, _ in each), *planned_cases(reports)]):
        sides = [[each.get((case_id, line.arm)) for each in found] for line in lines]
        arms = {
            names[line.arm]: CaseView(case_id, case_label(rows), [], rows, case_note(case_id, trials))
            for line, trials in zip(lines, sides, strict=True)
            if line.role == "candidate"
            for rows in [list(filter(None, trials))]
        }
        rows = [row for case in arms.values() for row in case.subject]
        label = min((case.label for case in arms.values()), key=WORST_FIRST.index, default=NOT_RUN)
        alike: dict[str, list[str]] = {}
        for name, case in arms.items():
            alike.setdefault(case.note or case.label, []).append(name)
        notes = [f"{', '.join(those)}: {said}" for said, those in alike.items()]
        is_plain = label == "passed" and len(reports) == 1 and not findings.passed_on_retry(rows)
        note = "; ".join(filter(None, [trigger_mark(rows), *([] if is_plain else notes)]))
        yield MatrixCaseView(case_id, label, sides, rows, note, trigger_mark(rows), arms)
