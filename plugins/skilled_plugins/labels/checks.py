"""The checks of a trial that a person can label: its gates, and each thing that a judge looked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from skilled.contract.report import Gates, Grading, Row
from skilled.errors import SkilledError

Truth = Literal["pass", "fail"]
CheckKind = Literal["gate", "rule", "judge"]
"""`judge` is a model's verdict. `rule` is any other: that of a rule, a script or a trigger test."""


@dataclass(frozen=True)
class TrialCheck:
    """One check of one trial, with the machine's verdict."""

    id: str
    """It names the criterion, in whichever run and under whichever judge."""
    kind: CheckKind
    text: str
    verdict: Truth | None
    """None if it was skipped."""
    evidence: str = ""
    judge: str = ""
    """The id of the member of `judges` that made it."""
    settings: str | None = None
    """For a gate, whose id is only its name: a hash of what it asks for, if the run stored one."""


def checks_of(row: Row) -> list[TrialCheck]:
    """A trial's checks in the order that they were made. Two judges that share a criterion give two with one id."""
    members = [(member.id, member.result) for member in row.judge_results] or [("", row.grading)]
    checks = [check for judge, grading in members if grading for check in _assertions(grading, judge)]
    texts: dict[str, set[str]] = {}
    for check in checks:
        texts.setdefault(check.id, set()).add(check.text)
    # Scripts choose their own ids, and two of them may choose the same for different things.
    checks = [replace(each, id=f"{each.id}@{each.judge}") if len(texts[each.id]) > 1 else each for each in checks]
    return [*(_gates(row.gates) if row.gates else ()), *checks]


def _gates(gates: Gates) -> Iterator[TrialCheck]:
    found: dict[str, list[str]] = {rule: [] for rule in gates.configured_rules}
    for failure in gates.failures:
        found.setdefault(failure.rule, []).append(failure.detail)
    # A broken post-condition ends the trial before the other gates are looked at.
    otherwise: Truth | None = None if "post_condition" in found else "pass"
    for rule, details in found.items():
        verdict: Truth | None = "fail" if details else otherwise
        text, settings = gates.expectation(rule), gates.rule_ids.get(rule)
        yield TrialCheck(f"gate:{rule}", "gate", text, verdict, "; ".join(details), settings=settings)


def _assertions(grading: Grading, judge: str) -> Iterator[TrialCheck]:
    kind: CheckKind = "judge" if grading.judged_by else "rule"
    for each in grading.assertion_results:
        verdict: Truth | None = None if each.skipped else "pass" if each.passed else "fail"
        yield TrialCheck(each.id or each.text, kind, each.text, verdict, each.evidence or "", judge)


def choose_check(checks: Sequence[TrialCheck], name: str) -> TrialCheck:
    """The check with this number, counted from 1, or this id or text, or the only one whose text holds it."""
    if name.isascii() and name.isdigit() and len(name) < 6:
        found = list(checks[int(name) - 1 : int(name)]) if int(name) else []
    else:
        found = [each for each in checks if name in (each.id, each.text) or each.id == f"gate:{name}"]
        found = found or [each for each in checks if name.casefold() in each.text.casefold()]
    if len(found) == 1:
        return found[0]
    if not checks:
        raise SkilledError("this trial has no checks to label")
    numbers = ", ".join(str(checks.index(each) + 1) for each in found)
    problem = f"'{name}' fits the checks {numbers}" if found else f"this trial has no check '{name}'"
    raise SkilledError(f"{problem}. Give a number from 1 to {len(checks)}")
