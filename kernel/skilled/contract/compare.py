"""Comparing two reports row by row, and two matrices agent by agent."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from skilled.contract.comparison import AgentComparison, CaseChange, ChangedSettings, Comparison, ScoreChange, Totals
from skilled.contract.contrast import Contrast, contrast, decide
from skilled.contract.coverage import has_skill, last_begun, model_difference, never_loaded, never_ran, why_missing
from skilled.contract.fingerprints import NOT_COVERED, attributed, differences, rechecked
from skilled.contract.pairing import pair_agents, split_run
from skilled.contract.report import Configuration, Grading, Report, Row
from skilled.contract.statistics import ALPHA, CaseCounts
from skilled.contract.verdict import Answer, IncompleteReason

NOT_PROOF = "A difference between two runs is evidence about these inputs, not proof of a cause or of general drift."
ONLY_FAILED = (
    "The later run has only cases that had failed, and those often pass by luck when they are run again. So one "
    "earlier failure of each is left out of the test for a rise. To test a fix, use: skilled run --against OLD"
)
GRAVEST_FIRST: tuple[Answer, ...] = ("regressed", "incomplete", "improved", "no_change_found")
_SETTING_NAMES = {"skill_name": "Skill's name", "observed model": "model that answered"}


class MatchedRows(NamedTuple):
    """The rows of one case and configuration on the two sides."""

    old: Row
    new: Row
    change: CaseChange


def compare_runs(before: Sequence[Report], after: Sequence[Report], alpha: float = ALPHA) -> Comparison:
    """Compare the iterations of two runs. Raises `SkilledError` for a matrix that shares no agent with the other."""
    old, new, only_failed = split_run(before), split_run(after), _has_only_failed_cases(before, after)
    if old.keys() == new.keys() == {""}:
        return _compare_agent(before, after, alpha, only_failed)
    pairs = pair_agents(old, new)
    alpha /= sum(None not in pair for pair in pairs)  # Each agent is another chance of a false alarm.
    return _of_agents(
        [
            AgentComparison(
                agent=now or then or "",
                before=then,
                after=now,
                comparison=None
                if then is None or now is None
                else _compare_agent(old[then], new[now], alpha, only_failed),
            )
            for then, now in pairs
        ]
    )


def _has_only_failed_cases(before: Sequence[Report], after: Sequence[Report]) -> bool:
    """Whether a filter, such as --failed, left the later run with only cases that had failed in the earlier one."""
    earlier, kept = _with_skill(before), {row.case_id for row in _with_skill(after)}
    ran, failed = {row.case_id for row in earlier}, {row.case_id for row in earlier if row.status != "PASS"}
    return not ran.isdisjoint(after[-1].filtered_out) and bool(kept & ran) and kept & ran <= failed


def _of_agents(agents: list[AgentComparison]) -> Comparison:
    whole = combined({each.agent: each.comparison for each in agents if each.comparison}, "agent")
    whole.warnings[:0] = [
        f"Only the {'before' if each.after is None else 'after'} run has {each.agent}, so it was not compared."
        for each in agents
        if not each.comparison
    ]
    return whole.model_copy(update={"agents": agents})


def combined(parts: Mapping[str, Comparison], kind: Literal["agent", "skill"]) -> Comparison:
    """The comparisons of several agents or Skills as one, which has the gravest of their answers."""
    gravest = min(parts.values(), key=lambda part: GRAVEST_FIRST.index(part.verdict))
    cases = [case.model_copy(update={kind: name}) for name, part in parts.items() for case in part.cases]
    changes = {name: part.input_changes for name, part in parts.items() if part.input_changes is not None}
    return Comparison(
        verdict=gravest.verdict,
        incomplete_reason=gravest.incomplete_reason,
        has_regressions=any(part.has_regressions for part in parts.values()),
        could_be_luck=all(part.could_be_luck for part in parts.values() if part.verdict == gravest.verdict),
        models_differ=any(part.models_differ for part in parts.values()),
        checks_differ=any(part.checks_differ for part in parts.values()),
        warnings=attributed({name: part.warnings for name, part in parts.items()}),
        input_changes=attributed(changes) if changes else None,
        summary=_totals(cases),
        cases=cases,
        limits=[limit.model_copy(update={kind: name}) for name, part in parts.items() for limit in part.limits],
    )


def without_answer(reason: IncompleteReason, why: str) -> Comparison:
    """The comparison of runs that have nothing to set side by side."""
    return Comparison(
        verdict="incomplete",
        incomplete_reason=reason,
        has_regressions=False,
        warnings=[why],
        input_changes=None,
        summary=_totals([]),
        cases=[],
    )


def _compare_agent(before: Sequence[Report], after: Sequence[Report], alpha: float, only_failed: bool) -> Comparison:
    if len(before) == len(after) == 1:
        return _compare(before, after, None, alpha, only_failed)
    old, new = ([row for report in run for row in report.case_results] for run in (before, after))
    repeats = contrast(
        old,
        new,
        complete=all(report.complete for report in (*before, *after)),
        never_ran=(never_ran(before), never_ran(after)),
        has_skill=has_skill(after[-1]),
        only_failed=only_failed,
        alpha=alpha,
    )
    comparison = _compare(before, after, repeats, alpha, only_failed)
    comparison.warnings[:0] = [ONLY_FAILED] * only_failed
    return comparison


def compare(before: Report, after: Report) -> Comparison:
    """Compare two runs of one iteration each."""
    return compare_runs([before], [after])


def _compare(
    earlier: Sequence[Report], later: Sequence[Report], repeats: Contrast | None, alpha: float, only_failed: bool
) -> Comparison:
    before, after = earlier[-1], later[-1]
    old, new = ({(row.case_id, row.configuration): row for row in side.case_results} for side in (before, after))
    mismatch = _report_mismatch(before, after)
    pairs = [MatchedRows(row, new[key], _pair(row, new[key], mismatch)) for key, row in old.items() if key in new]
    paired = (pair.change for pair in pairs)
    cases = [next(paired) if key in new else _alone(row, "removed") for key, row in old.items()]
    cases += [_alone(row, "added") for key, row in new.items() if key not in old]
    totals = _totals(cases)
    changes = (
        differences(before.fingerprints, after.fingerprints) if before.fingerprints and after.fingerprints else None
    )
    rows = _with_skill(earlier), _with_skill(later)
    models = model_difference(*rows)
    first, second = _setting(earlier), _setting(later)
    settings = {name: (first[name], second[name]) for name in first if first[name] or second[name]}
    judges_differ = _judges_differ(*rows)
    # The models may have their own warning. A judge that was never called is named only as it was asked for.
    explained = {"observed model": bool(models), "judge": not judges_differ}
    unexplained = {name: values for name, values in settings.items() if not explained.get(name)}
    both_observed = first["observed model"] and second["observed model"]
    models_differ = bool(models) or _differs(settings, "observed model" if both_observed else "model")
    if not (models_differ or judges_differ):
        _mark_same_inputs(before, after, pairs)
    if repeats:
        verdict, reason, could_be_luck = repeats.verdict, repeats.incomplete_reason, False
    else:
        verdict, reason = _answer(before, after, pairs, alpha, only_failed)
        could_be_luck = verdict in ("regressed", "improved") and verdict != _beyond_chance(pairs, alpha, only_failed)
    fell = not repeats and any(case.regression and not case.same_inputs for case in cases)
    return Comparison(
        verdict=verdict,
        incomplete_reason=reason,
        has_regressions=verdict == "regressed" or fell,
        could_be_luck=could_be_luck,
        models_differ=models_differ,
        checks_differ=_checks_differ(before, after) or judges_differ,
        settings=settings,
        warnings=[
            *filter(None, [models]),
            *_warnings(earlier, later, unexplained, bool(repeats.cases if repeats else pairs)),
            *(f"{line}." for line in changes or ()),
            NOT_COVERED,
            NOT_PROOF,
        ],
        input_changes=changes,
        summary=totals,
        cases=cases,
        repeats=repeats,
    )


def _mark_same_inputs(before: Report, after: Report, pairs: Iterable[MatchedRows]) -> None:
    """No edit of the Skill reaches a trial without it, none of a case another case, and none of a sibling a task."""
    if not ((old := before.fingerprints) and (new := after.fingerprints)):
        return
    if any(getattr(old, part) != getattr(new, part) for part in ("other_skills", "environment", "engine")):
        return
    if after.applied_configuration and after.applied_configuration.protocol == "http":
        return  # It is the user's own service, and no fingerprint tells whether that was changed.
    for _, row, change in pairs:
        same_skill = old.skill == new.skill and (row.should_trigger is None or old.siblings == new.siblings)
        first, second = ((side.cases.get(row.case_id), side.checks.get(row.case_id)) for side in (old, new))
        change.same_inputs = (same_skill or row.is_baseline) and None not in first and first == second


def _beyond_chance(pairs: Iterable[MatchedRows], alpha: float, only_failed: bool) -> Answer:
    """A sign test: did more of the measured rows move one way than chance explains?"""
    measured = (change for old, new, change in pairs if not (old.is_missing or new.is_missing))
    moves = [CaseCounts(each.regression, 1, each.improvement, 1) for each in measured if each.change == "changed"]
    return decide(moves, alpha, only_failed)


def _answer(
    before: Report, after: Report, pairs: Sequence[MatchedRows], alpha: float, only_failed: bool
) -> tuple[Answer, IncompleteReason | None]:
    """For single runs. Where an input differs, one row that did worse counts, unless it was cut off by a stop.

    Rows whose inputs are the same count only by a test, and a fall that it does not prove leaves no answer.
    """
    same, edited = ([pair for pair in pairs if pair.change.same_inputs is is_same] for is_same in (True, False))
    tested = _beyond_chance(same, alpha, only_failed)
    fell = any(pair.change.regression and (after.complete or not pair.new.is_missing) for pair in edited)
    if fell or tested == "regressed":
        return "regressed", None
    ours = [pair for pair in pairs if not pair.new.is_baseline]
    measured = [pair for pair in ours if not (pair.old.is_missing or pair.new.is_missing)]
    # Whatever the earlier trial did, one that passes now has not got worse.
    doubtful = [row for pair in ours if pair.new.status != "PASS" or not measured for row in (pair.old, pair.new)]
    unmatched = {row.case_id for row in _with_skill([after]) if row.status != "PASS"} - {p.new.case_id for p in ours}
    if not after.complete or (not before.complete and (unmatched or not ours)):
        return "incomplete", "stopped_early"
    if not ours:
        return "incomplete", "nothing_shared"
    if any(row.is_missing and row.status == "ERROR" for row in doubtful):
        return "incomplete", why_missing(doubtful)
    if has_skill(after) and never_loaded(pair.new for pair in ours):
        return "incomplete", "never_loaded"
    # A changed model, or an edit that no fingerprint covers, would look just like luck.
    if any(pair.change.regression for pair in measured):
        return "incomplete", "unproven_drop"
    if tested == "improved" or any(pair.change.improvement and not pair.change.same_inputs for pair in measured):
        return "improved", None
    if any(pair.old.status == "PASS" or (pair.change.score and pair.change.score.before) for pair in measured):
        return "no_change_found", None
    return "incomplete", "nothing_passed"


def _with_skill(run: Sequence[Report]) -> list[Row]:
    return [row for report in run for row in report.case_results if not row.is_baseline]


def _differs(settings: ChangedSettings, name: str) -> bool:
    """A side that does not record it may be the same."""
    old, new = settings.get(name, (None, None))
    return bool(old and new and old != new)


def _judges_differ(before: Sequence[Row], after: Sequence[Row]) -> bool:
    """Whether some case was judged on both sides, and by different models."""
    old = _judges_by_case(before)
    return bool(old) and any(judges != old.get(case, judges) for case, judges in _judges_by_case(after).items())


def _judges_by_case(rows: Sequence[Row]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for row in rows:
        for grading in row.gradings:
            if grading.judged_by:
                found.setdefault(row.case_id, set()).add(grading.judged_by.description)
    return found


def _checks_differ(before: Report, after: Report) -> bool:
    return bool(before.fingerprints and after.fingerprints and rechecked(before.fingerprints, after.fingerprints))


def _alone(row: Row, change: Literal["added", "removed"]) -> CaseChange:
    return CaseChange(
        case_id=row.case_id,
        configuration=row.configuration,
        change=change,
        before_status=row.status if change == "removed" else None,
        after_status=row.status if change == "added" else None,
    )


def _pair(old: Row, new: Row, mismatch: str | None) -> CaseChange:
    scores = _scores(old, new, mismatch)
    score_warning = f"Scores are not comparable: {scores}." if isinstance(scores, str) else None
    warnings = [score_warning] if score_warning else []
    warnings += [
        f"The {side} trial is missing data ({row.error_kind} error), which says nothing about the Skill."
        for side, row in (("before", old), ("after", new))
        if row.is_missing and row.error_kind
    ]
    score = None if isinstance(scores, str) else scores
    delta, moved = score.delta if score else 0.0, old.status != new.status
    return CaseChange(
        case_id=old.case_id,
        configuration=old.configuration,
        change="changed" if moved or delta else "unchanged",
        before_status=old.status,
        after_status=new.status,
        status_changed=moved,
        regression=(moved and old.status == "PASS") or delta < 0,
        improvement=(moved and new.status == "PASS") or delta > 0,
        score=score,
        score_warning=score_warning,
        warnings=warnings,
    )


def _scores(old: Row, new: Row, mismatch: str | None) -> ScoreChange | str:
    """The two scores, or why they cannot be set side by side."""
    if old.status not in ("PASS", "FAIL") or new.status not in ("PASS", "FAIL"):
        return "a side ended in neither PASS nor FAIL"
    first, second = old.grading, new.grading
    if not first or not second or (before := first.score) is None or (after := second.score) is None:
        return "a side's grading is absent, skipped or empty"
    if not old.prompt or old.prompt != new.prompt:
        return "the prompts differ" if old.prompt and new.prompt else "a prompt is not recorded"
    if (old.judge_results or new.judge_results) and _judges(old) != _judges(new):
        return "the judges differ"
    reason = mismatch or _rubric_mismatch(first, second)
    return reason or ScoreChange(before=before, after=after, delta=after - before)


def _judges(row: Row) -> list[tuple[str, str]]:
    return sorted((judge.id, judge.type) for judge in row.judge_results)


def _report_mismatch(before: Report, after: Report) -> str | None:
    if before.skill_name != after.skill_name:
        return "skill_name differs"
    return "schema_version differs" if before.schema_version != after.schema_version else None


def _is_legacy(grading: Grading) -> bool:
    return not grading.scoring_version and not grading.rubric_id


def _rubric_mismatch(old: Grading, new: Grading) -> str | None:
    if _is_legacy(old) and _is_legacy(new):
        first, second = (sorted(item.text for item in side.assertion_results) for side in (old, new))
        return None if first and first == second else "the assertion texts differ"
    if not (old.scoring_version and old.rubric_id and new.scoring_version and new.rubric_id):
        return "a side lacks scoring metadata"
    if old.scoring_version != new.scoring_version:
        return "scoring_version differs"
    if old.rubric_id != new.rubric_id:
        return "the rubric changed (rubric_id differs)"
    first, second = (sorted(item.id for item in side.assertion_results if item.id) for side in (old, new))
    return "the assertion ids differ" if first and second and first != second else None


def _totals(cases: Sequence[CaseChange]) -> Totals:
    changes = Counter(case.change for case in cases)
    return Totals(
        before=len(cases) - changes["added"],
        after=len(cases) - changes["removed"],
        matched=changes["changed"] + changes["unchanged"],
        added=changes["added"],
        removed=changes["removed"],
        changed=changes["changed"],
        unchanged=changes["unchanged"],
        status_changes=sum(case.status_changed for case in cases),
        regressions=sum(case.regression for case in cases),
        improvements=sum(case.improvement for case in cases),
        comparable_scores=sum(case.score is not None for case in cases),
    )


def _warnings(
    earlier: Sequence[Report], later: Sequence[Report], settings: ChangedSettings, matched: bool
) -> Iterator[str]:
    before, after = earlier[-1], later[-1]
    if not matched:
        yield "Nothing was compared: the reports have no case in common."
    for side, run in (("earlier", earlier), ("later", later)):
        if not all(report.complete for report in run):
            yield f"The {side} run is incomplete: a regression could hide in the trials that it lacks."
    for name, (old, new) in settings.items():
        if old != new:
            what = _SETTING_NAMES.get(name, name)
            yield f"The {what} differs: {old or 'not recorded'} before, {new or 'not recorded'} after."
    if not (before.fingerprints and after.fingerprints):
        yield "A report has no fingerprints, so changes to the Skill, fixtures and environment cannot be named."
    yield from _legacy_warnings([*before.case_results, *after.case_results])


def _setting(run: Sequence[Report]) -> dict[str, str | None]:
    report = last_begun(run)
    observed = report.observed_configuration or Configuration()
    return {
        "skill_name": report.skill_name or None,
        "engine": report.engine_name or None,
        "model": report.model_name or None,
        "observed model": observed.model,
        "engine version": observed.version,
        "effort": report.effort,
        "judge": report.judges or None,
    }


def _legacy_warnings(rows: Sequence[Row]) -> Iterator[str]:
    legacy = [row.grading for row in rows if row.grading and _is_legacy(row.grading)]
    if legacy:
        yield "Some rows are legacy, without scoring metadata. Regenerate both sides with one version of skilled."
    if any(item.text.startswith("expect.") for grading in legacy for item in grading.assertion_results):
        yield "Legacy rows mix gates (expect.*) into the rubric, so their scores count prerequisites as credit."
