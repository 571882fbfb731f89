"""The scoring contract. Graders only find things; counts, verdicts and identities are decided here."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from skilled.contract.identity import digest
from skilled.contract.report import Assertion, Grading, JudgeResult, Row, Status, Summary
from skilled.contract.usage import Usage

SCORING_VERSION = "skilled/2"
GATE_FAILED = "expect_gate_failed"
MOST_UNMET = 3


@dataclass(frozen=True)
class Check:
    """One thing that a grader looked for, and whether it was found.

    `criterion` is JSON-like data that says what is looked for. The id is a hash of it, so it must not hold the outcome.
    """

    criterion: object
    text: str
    passed: bool
    evidence: str = ""
    skipped: bool = False
    id: str | None = None
    self_evident: bool = False
    """The evidence only repeats or negates the text, so reports for people leave it out if the check passed."""
    expected: str = ""
    """What it takes to pass, where `text` names what must not happen."""


@dataclass(frozen=True)
class Findings:
    """What a grader returns. `veto` fails the case whatever the checks say. `usage` is what its model calls took."""

    checks: Sequence[Check]
    veto: str | None = None
    usage: Usage | None = None
    warnings: Sequence[str] = ()
    model: str | None = None
    """The model that answered those calls, by its engine's own records."""


def rubric_id(rubric: object) -> str:
    return digest([SCORING_VERSION, rubric])


def score(rubric: str, findings: Findings, threshold: float = 1.0) -> Grading:
    assertions = list(_assertions(findings.checks))
    summary = Summary.of(assertions)
    passed = findings.veto is None and (not assertions or summary.pass_rate >= threshold)
    return Grading(
        status="PASS" if passed else "FAIL",
        scoring_version=SCORING_VERSION,
        rubric_id=rubric,
        fail_reason=findings.veto,
        warnings=list(findings.warnings),
        assertion_results=assertions,
        summary=summary,
    )


def _assertions(checks: Iterable[Check]) -> Iterable[Assertion]:
    seen: Counter[str] = Counter()
    for check in checks:
        name = check.id or digest(check.criterion)
        seen[name] += 1
        yield Assertion(
            id=name if seen[name] == 1 else f"{name}#{seen[name]}",
            text=check.text,
            passed=check.passed and not check.skipped,
            skipped=check.skipped,
            evidence=check.evidence,
            self_evident=check.self_evident,
            expected=check.expected,
        )


def not_judged(rubric: str, status: Status, reason: str) -> Grading:
    """The grading of a judge that was skipped or broke: no assertions are made up for it."""
    return Grading(
        status=status,
        scoring_version=SCORING_VERSION,
        rubric_id=rubric,
        skip_reason=reason if status == "SKIP" else None,
        error_reason=reason if status == "ERROR" else None,
        summary=Summary.of([]),
    )


def score_panel(rubric: str, members: Sequence[JudgeResult]) -> Grading:
    """One assertion for each member, so that its weight does not depend on how many it has itself."""
    grading = score(rubric, Findings([_member_check(member) for member in members]))
    if errors := [f"judge {member.id}: {member.error}" for member in members if member.status == "ERROR"]:
        return grading.model_copy(update={"status": "ERROR", "error_reason": "; ".join(errors)})
    return grading


def _member_check(member: JudgeResult) -> Check:
    result = member.result or Grading()
    assertions = result.assertion_results
    unmet = [
        f"not met: {item.expected or item.text}" + (f" (found: {item.evidence})" if item.evidence else "")
        for item in assertions
        if not (item.passed or item.skipped)
    ]
    more = [f"and {len(unmet) - MOST_UNMET} more"] if len(unmet) > MOST_UNMET else []
    passed = sum(item.passed for item in assertions)
    outcome = "; ".join([f"{passed} of {len(assertions)} passed", *unmet[:MOST_UNMET], *more])
    return Check(
        criterion=[member.id, result.rubric_id],
        text=f"judge {member.id} ({member.type})",
        passed=member.status == "PASS",
        evidence=member.error or result.fail_reason or outcome,
    )


def by_judge(row: Row) -> list[tuple[str, Grading]]:
    """The gradings that hold a trial's checks, each with its judge's id. A judge that is alone has none.

    With several judges, the row's own assertions only sum up theirs.
    """
    members = [(member.id, member.result) for member in row.judge_results if member.result]
    return members or ([("", row.grading)] if row.grading else [])


def first_try_passed(row: Row) -> bool | None:
    """The outcome that statistics use, so that retries cannot become best-of-N. None if it is missing."""
    if _failed_earlier(row):
        return False
    return row.status == "PASS" or (None if row.is_missing else False)


def _failed_earlier(row: Row) -> bool:
    return bool(row.attempts) and any(attempt.error_kind == "agent" for attempt in row.attempts)


def credit(row: Row) -> float | None:
    """A trial's share of the assertion benchmark. None leaves it out."""
    if first_try_passed(row) is None:
        return None
    if _failed_earlier(row) or row.status == "ERROR" or (row.gates and not row.gates.passed):
        has_judge = row.grading is not None if row.has_judge is None else row.has_judge
        return 0.0 if has_judge else None
    share = row.grading.score if row.grading else None
    # A script that failed with nothing but passes to show stopped half way, and must not outscore one that finished.
    return 0.0 if share == 1 and row.grading and row.grading.fail_reason else share
