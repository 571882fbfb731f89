"""What the trials of one agent show besides its pass rate, in words that an author can act on."""

from collections.abc import Iterator, Sequence

from skilled.contract.coverage import activated, has_skill, never_loaded
from skilled.contract.fingerprints import first_few
from skilled.contract.repeats import Analysis, Rates
from skilled.contract.report import Report, Row
from skilled.contract.scoring import first_try_passed
from skilled_plugins.view_model.parts import Bar, bars
from skilled_plugins.wording import count, one_line, percent, trigger_tests

RECALL, FALSE_FIRES = "Fired where it should (recall)", "Fired where it should not"


def triggers(analysis: Analysis) -> Iterator[str]:
    if analysis.triggers:
        yield from _firing("call", analysis.triggers.recall)
        yield from _firing("do not call", analysis.triggers.false_fires)


def _firing(call: str, rates: Rates | None) -> Iterator[str]:
    if rates and rates.trials:
        unmeasured = f" Unmeasured: {rates.missing} more." if rates.missing else ""
        trials = count(rates.trials, "trial")
        yield f"In trigger tests that {call} for the Skill, it fired in {rates.passes} of {trials}.{unmeasured}"
    elif rates:
        yield f"The trigger tests that {call} for the Skill were not measured."


def trigger_bars(analysis: Analysis) -> list[Bar]:
    rates = {RECALL: fired.recall, FALSE_FIRES: fired.false_fires} if (fired := analysis.triggers) else {}
    return bars(*((label, side.rate) for label, side in rates.items() if side))


def retries(ours: Sequence[Row]) -> Iterator[str]:
    if retried := passed_on_retry(ours):
        yield f"{count(retried, 'trial')} passed only on a retry. Tables and charts count the first try."
    # An agent can cause such a loss itself, and then has a second chance that no figure allows for.
    lost = (row for row in ours if any(attempt.error_cause == "infrastructure" for attempt in row.attempts))
    if rerun := [row for row in lost if row.status == "PASS"]:
        yield (
            f"{count(len(rerun), 'trial')} passed after an earlier try was lost, which is in no figure: "
            f"{first_few(dict.fromkeys(row.case_id for row in rerun))}."
        )


def methods(analysis: Analysis) -> Iterator[str]:
    """What repeats add to the intervals."""
    if (rates := analysis.with_skill) and rates.tries and (tries := rates.tries[-1]).k > 1:
        yield (
            f"Given {tries.k} tries, {percent(tries.any_passes)} of the tasks pass at least once (pass@{tries.k}) "
            f"and {percent(tries.all_pass)} pass every time (pass^{tries.k})."
        )
    if rates and len({case.trials for case in rates.cases if case.trials}) > 1:
        yield "Cases have different numbers of graded trials. In tables and charts each case weighs the same."


def passed_on_retry(rows: Sequence[Row]) -> int:
    return sum(row.status == "PASS" and not first_try_passed(row) for row in rows if row.attempts)


def never_activated_warning(report: Report, ours: Sequence[Row]) -> Iterator[str]:
    watched = _watched(ours)
    if has_skill(report) and never_loaded(row for row in ours if row.should_trigger is None):
        failed = sum(row.skill_activation == "failed" for row in watched)
        advice = f"It failed to load in {failed}." if failed else "Check that its description fits the prompts."
        yield (
            f"The Skill was installed but never activated in {count(len(watched), 'trial')}, "
            f"so these results say nothing about its instructions. {advice}"
        )


def blind_checks(analysis: Analysis) -> dict[str, list[str]]:
    """Two sections, on the checks that cannot tell whether the Skill is there."""
    return {
        "Checks that fail with the Skill and without": _blind_checks(analysis, passed=False),
        "Checks that pass even without the Skill": _blind_checks(analysis, passed=True),
    }


def _blind_checks(analysis: Analysis, passed: bool) -> list[str]:
    cases: dict[str, list[str]] = {}
    for check in analysis.lift.blind_checks if analysis.lift else ():
        if check.passed == passed:
            cases.setdefault(check.text, []).append(check.case_id)
    return [f"{one_line(text)} (in {first_few(dict.fromkeys(ids))})" for text, ids in cases.items()]


def _watched(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if activated(row) is not None and row.should_trigger is None and not row.is_missing]


def activation(report: Report, ours: Sequence[Row], always: bool) -> Iterator[str]:
    arms = {row.arm for row in ours}
    if {arm.engine for arm in report.arms if arm.id in arms} == {"chat"}:  # It is always sent the Skill's text.
        return
    watched = _watched(ours)
    used = sum(bool(activated(row)) for row in watched)
    if used and (always or used < len(watched)):
        scope = ", not counting trigger tests" if trigger_tests(ours) else ""
        yield f"The Skill activated in {used:,} of {count(len(watched), 'trial')}{scope}."
    elif watched and not used and not never_loaded(row for row in ours if row.should_trigger is None):
        yield f"The Skill activated in none of the {count(len(watched), 'trial')} in which the agent reported it."
    elif always and not watched and not all(row.is_missing for row in ours):
        yield "Whether the Skill activated is unknown: the agent did not report it."
