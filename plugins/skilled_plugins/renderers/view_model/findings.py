"""The statistics of a run, in words that an author can act on."""

from collections.abc import Iterator, Sequence

from skilled.contract.coverage import activated, has_skill, never_loaded
from skilled.contract.fingerprints import first_few
from skilled.contract.repeats import Analysis, Lift, Rates
from skilled.contract.report import Report, Row
from skilled.contract.scoring import first_try_passed
from skilled.contract.statistics import FEWEST_MOVED_CASES
from skilled_plugins.renderers.view_model.parts import WITH, WITHOUT, Bar, bars, trigger_mark
from skilled_plugins.verdict_wording import chance, points
from skilled_plugins.wording import count, one_line, percent

RECALL, FALSE_FIRES = "Recall", "False fires"


def of_run(analysis: Analysis, ours: Sequence[Row], *, stopped: bool, models_differ: bool) -> Iterator[str]:
    if analysis.lift:
        yield from _lift(analysis, analysis.lift, stopped, models_differ)
    yield from activation(ours, always=analysis.lift is not None)
    yield from repeats(analysis.with_skill, has_lift=analysis.lift is not None)
    yield from triggers(analysis)
    yield from retries(ours)


def triggers(analysis: Analysis) -> Iterator[str]:
    if analysis.triggers:
        yield from _firing(RECALL, "should", analysis.triggers.recall)
        yield from _firing("False-fire rate", "should not", analysis.triggers.false_fires)


def retries(ours: Sequence[Row]) -> Iterator[str]:
    if retried := passed_on_retry(ours):
        yield f"{count(retried, 'trial')} passed only on a retry. Intervals, lift and tests count the first try."


def chart(analysis: Analysis) -> list[Bar]:
    fired, lift = analysis.triggers, analysis.lift
    rates = {
        WITH if analysis.without_skill else "Pass rate of tasks" if fired else "Pass rate": analysis.with_skill,
        WITHOUT: analysis.without_skill,
        RECALL: fired.recall if fired else None,
        FALSE_FIRES: fired.false_fires if fired else None,
    }
    return [
        *bars(*((label, side.rate) for label, side in rates.items() if side)),
        *bars(("Activation", lift.activation if lift else None)),
        *bars(("Lift", lift.difference if lift and not lift.never_loaded else None), signed=True),
    ]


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
    return [f"{one_line(text)} (in {first_few(ids)})" for text, ids in cases.items()]


def _watched(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if activated(row) is not None and row.should_trigger is None and not row.is_missing]


def activation(ours: Sequence[Row], always: bool) -> Iterator[str]:
    watched = _watched(ours)
    used = sum(bool(activated(row)) for row in watched)
    if used and (always or used < len(watched)):
        scope = ", not counting trigger tests" if trigger_mark(ours) else ""
        yield f"The Skill activated in {used:,} of {count(len(watched), 'trial')}{scope}."
    elif watched and not used and not never_loaded(row for row in ours if row.should_trigger is None):
        yield f"The Skill activated in none of the {count(len(watched), 'trial')} in which the agent reported it."
    elif always and not watched and not all(row.is_missing for row in ours):
        yield "Whether the Skill activated is unknown: the agent did not report it."


def _lift(analysis: Analysis, lift: Lift, stopped: bool, models_differ: bool) -> Iterator[str]:
    if not (lift.difference and analysis.with_skill and analysis.without_skill):
        yield "The lift was not measured: no case has a graded trial both with the Skill and without."
        return
    size = lift.difference.value
    effect = f"{count(abs(int(points(size))), 'point')} {'higher' if size > 0 else 'lower'}"
    trials = count(analysis.with_skill.trials + analysis.without_skill.trials, "trial")
    seen = f"in {trials}, the pass rate was {'the same' if points(size) == '0' else effect} with it"
    if lift.never_loaded:
        yield f"Nothing can be said of the Skill's effect, since it never loaded: {seen} installed."
    elif lift.missing_could_change:
        lacking = "trials that are missing or never ran" if stopped else "missing trials"
        yield f"The verdict on the Skill is incomplete: {seen}, but the {lacking} could change the answer."
    else:
        subject = "The Skill, with its change of model," if models_differ else "The Skill"
        yield _on_these_cases(lift, subject, seen)
        yield _on_new_tasks(lift, Bar("", lift.difference, signed=True), len(analysis.with_skill.cases))


def _on_these_cases(lift: Lift, subject: str, seen: str) -> str:
    p = chance(lift.p_these_cases)
    if lift.on_these_cases != "unclear":
        return f"{subject} {lift.on_these_cases} on these cases: {seen}, more than luck would explain ({p})."
    if not lift.moved:
        return f"No effect on the pass rate was seen, which does not prove that there is none: {seen} in every case."
    luck = "which could be luck" + (f" ({p})" if round(lift.p_these_cases, 2) < 1 else "")
    return f"The Skill has no clear effect yet: {seen}, {luck}. More repeats (--iteration) may tell."


def _on_new_tasks(lift: Lift, bar: Bar, planned: int) -> str:
    if lift.on_new_tasks != "unclear":
        way = lift.on_new_tasks.removesuffix("s")
        return f"Expect it to {way} on new tasks like these, with a lift of {bar.interval} points (95% interval)."
    unclear = f"Its effect on new tasks like these is not clear: it could be {bar.interval} points (95% interval)."
    if not lift.too_small:
        return f"{unclear} More cases may tell."
    fault = "The suite is too small" if planned < FEWEST_MOVED_CASES else "Too few cases moved"
    return (
        f"{unclear} {fault} to tell: that takes {FEWEST_MOVED_CASES} cases whose result differs with the Skill, "
        f"and {lift.moved} of {lift.cases} did. Add cases that need the Skill."
    )


def repeats(rates: Rates | None, has_lift: bool) -> Iterator[str]:
    if not (rates and rates.rate) or all(case.trials < 2 for case in rates.cases):
        return
    if not has_lift:
        yield f"On new tasks like these, expect a pass rate of {Bar('', rates.rate).interval} (95% interval)."
    if (tries := rates.tries[-1]).k > 1:
        yield (
            f"Given {tries.k} tries, {percent(tries.any_passes)} of the tasks pass at least once (pass@{tries.k}) "
            f"and {percent(tries.all_pass)} pass every time (pass^{tries.k})."
        )
    if rates.flaky:
        yield f"Flaky, so that one run of them proves little: {first_few(rates.flaky)}."


def _firing(name: str, should: str, rates: Rates | None) -> Iterator[str]:
    if rates and rates.rate:
        rate, unmeasured = Bar(name, rates.rate), f" Unmeasured: {rates.missing} more." if rates.missing else ""
        yield (
            f"{name} {rate.value} (likely {rate.interval}): the Skill fired in {rates.passes} of "
            f"{count(rates.trials, 'trial')} that {should} trigger it.{unmeasured}"
        )
    elif rates:
        yield f"{name} unknown: no trial that {should} trigger the Skill was measured."
