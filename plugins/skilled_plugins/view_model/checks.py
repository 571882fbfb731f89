"""The checks of one trial, each of them once."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from skilled.contract.report import Assertion, Gates, Grading, Row
from skilled.contract.scoring import GATE_FAILED
from skilled_plugins.wording import telling_evidence

CheckState = Literal["passed", "failed", "skipped"]


class CheckView(NamedTuple):
    """A gate or an assertion: what it expected, and what it found, if there is more to say than its state."""

    state: CheckState
    expected: str
    found: str = ""
    judge: str = ""
    """The id of its judge, if there are several."""
    assertion: Assertion | None = None
    gate: str = ""
    """The name of its rule, if it is a gate."""


class CheckGroup(NamedTuple):
    """A trial's gates, or one judge's assertions."""

    title: str
    checks: list[CheckView]
    notes: list[str]
    """Why the judge gave no verdict, or failed the trial whatever its checks say."""


def check_groups(row: Row) -> list[CheckGroup]:
    """The gates, then each judge. With several judges the row's own assertions only sum up theirs, so are left out."""
    groups = [CheckGroup("Gates", list(_gates(row.gates)), [])] if row.gates else []
    for member in row.judge_results:
        grading = member.result or Grading(skip_reason=member.skip_reason, error_reason=member.error)
        groups.append(_judged(f"Judge {member.id} ({member.type})", grading, member.id))
    if row.grading and not row.judge_results:
        groups.append(_judged("Checks", row.grading))
    return [group for group in groups if group.checks or group.notes]


def _gates(gates: Gates) -> Iterator[CheckView]:
    for each in gates.failures:
        yield CheckView("failed", each.expected or gates.expectation(each.rule), each.detail, gate=each.rule)
    broken = {failure.rule for failure in gates.failures}
    # A broken post-condition ends the trial before the other gates are looked at.
    state: CheckState = "skipped" if "post_condition" in broken else "passed"
    yield from (
        CheckView(state, gates.expectation(rule), gate=rule) for rule in gates.configured_rules if rule not in broken
    )


def _judged(title: str, grading: Grading, judge: str = "") -> CheckGroup:
    items = grading.assertion_results
    checks = [
        CheckView(_state(item), item.expected or item.text, telling_evidence(item), judge, item) for item in items
    ]
    passed = sum(item.passed for item in items)
    counts = f": {passed} of {len(items)} passed" + ", which is enough" * (
        grading.status == "PASS" and passed < len(items)
    )
    skipped = "a gate failed" if grading.skip_reason == GATE_FAILED else grading.skip_reason
    notes = [skipped and f"The judge did not run: {skipped}.", grading.fail_reason, grading.error_reason]
    return CheckGroup(title + counts * bool(items), checks, list(filter(None, notes)))


def _state(assertion: Assertion) -> CheckState:
    return "skipped" if assertion.skipped else "passed" if assertion.passed else "failed"
