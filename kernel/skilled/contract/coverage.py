"""What a run's trials did not put to the test: cases that never ran, a Skill that never loaded, one model alone."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from skilled.contract.fingerprints import first_few
from skilled.contract.report import WITH_SKILL, WITHOUT_SKILL, Report, Row
from skilled.contract.verdict import IncompleteReason

MAX_UNNAMED = 100_000  # A report can claim any number of planned trials.
MOST_UNEVEN_USE = 0.5  # By how much the sides may differ in the share of their trials that used one model.


def never_ran(reports: Sequence[Report]) -> list[Row]:
    """A row of status SKIP for each planned trial that has none. Without fingerprints, its case id may be made up."""
    if not (stopped := [report for report in reports if not report.complete]):
        return []
    kinds = {row.case_id: row.should_trigger for report in reports for row in report.case_results}
    return [row for report in stopped for row in _never_ran(report, report.trigger_tests | kinds)]


def _never_ran(report: Report, kinds: Mapping[str, bool | None]) -> list[Row]:
    rows, planned = report.case_results, report.planned_trials or 0
    cases = list(report.fingerprints.cases if report.fingerprints else kinds if report.arms else ())

    def gaps(ran: Sequence[Row], configuration: str, arm: str | None = None) -> list[Row]:
        done, is_baseline = {row.case_id for row in ran}, configuration == WITHOUT_SKILL
        return [
            Row(case_id=case, configuration=configuration, arm=arm, status="SKIP", should_trigger=kinds.get(case))
            for case in cases
            if case not in done and not (is_baseline and kinds.get(case) is not None)
        ]

    found = []
    if report.arms and all(row.arm for row in rows):
        for arm in report.arms:
            ran = [row for row in rows if row.arm == arm.id]
            most = None if arm.planned_trials is None else max(arm.planned_trials - len(ran), 0)
            found += gaps(ran, arm.configuration, arm.id)[:most]
    else:  # It says only how many trials it planned in all.
        for configuration in (WITH_SKILL, WITHOUT_SKILL)[: 1 + (planned > len(cases))]:
            found += gaps([row for row in rows if row.is_baseline is (configuration == WITHOUT_SKILL)], configuration)
    lacking = max(planned - len(rows), 0)
    unnamed = (f"(unnamed {number + 1})" for number in range(min(lacking - len(found), MAX_UNNAMED)))
    return [*found[:lacking], *(Row(case_id=case, configuration=WITH_SKILL, status="SKIP") for case in unnamed)]


def last_begun(reports: Sequence[Report]) -> Report:
    """The iteration to describe a run by. One that never began observed nothing."""
    return next((report for report in reversed(reports) if report.case_results), reports[-1])


def activated(row: Row) -> bool | None:
    return None if row.skill_activation in (None, "unknown") else row.skill_activation == "loaded"


def never_loaded(rows: Iterable[Row]) -> bool:
    """Whether the Skill is known to have loaded in none of the trials that call for it.

    An agent that crashed may not have said. One that finished without saying may well have loaded it.
    """
    called = [row for row in rows if not (row.is_baseline or row.is_missing or row.should_trigger is False)]
    states = {activated(row) for row in called if row.status != "ERROR" or activated(row) is not None}
    return states == {False}


def skill_went_untested(reports: Sequence[Report]) -> bool:
    """Whether a run has a Skill that never loaded, on its agent or on any one of a matrix. It then has no answer.

    A baseline asks about the tasks alone, so a trigger test does not settle it.
    """
    rows = [row for report in reports for row in report.case_results]
    others = {arm.id for report in reports for arm in report.arms if arm.role != "candidate"}
    has_baseline, by_arm = any(row.is_baseline for row in rows), dict[str | None, list[Row]]()
    for row in rows:
        if row.arm not in others and (row.should_trigger is None or not has_baseline):
            by_arm.setdefault(row.arm, []).append(row)
    return has_skill(reports[-1]) and any(map(never_loaded, by_arm.values()))


def unused_in_tasks(reports: Sequence[Report]) -> bool:
    """Whether a run has a Skill, and it loaded in none of the trials that test its instructions."""
    tasks = (row for report in reports for row in report.case_results if row.should_trigger is None)
    return has_skill(reports[-1]) and never_loaded(tasks)


def always_crashed(rows: Iterable[Row]) -> bool:
    """Whether the agent crashed in every measured trial. That shows a broken set-up, and not what it can do."""
    return {row.error_cause for row in rows if not row.is_missing} == {"crash"}


def has_skill(report: Report) -> bool:
    """Whether the run had a Skill under test. A suite may install none."""
    return not report.fingerprints or bool(report.fingerprints.skill)


def why_missing(rows: Iterable[Row]) -> IncompleteReason:
    causes = {row.error_cause for row in rows if row.is_missing}
    return "not_offered" if "not_offered" in causes else "missing_trials"


def model_difference(
    first: Iterable[Row], second: Iterable[Row], sides: tuple[str, str] = ("before", "now")
) -> str | None:
    """A warning if the sides ran on different models, in the cases that both measured and as far as both record."""
    measured = [[row for row in side if not row.is_missing] for side in (first, second)]
    shared = {row.case_id for row in measured[0]} & {row.case_id for row in measured[1]}
    measured = [[row for row in side if row.case_id in shared] for side in measured]
    used = [[row.models_used for row in side if row.models_used] for side in measured]
    if not all(used):
        used = [[[row.observed_model] for row in side if row.observed_model] for side in measured]
    counts = [Counter(model for models in side for model in set(models)) for side in used]
    if not all(counts):
        return None
    gaps = (abs(counts[0][name] / len(used[0]) - counts[1][name] / len(used[1])) for name in counts[0])
    if counts[0].keys() == counts[1].keys() and max(gaps) <= MOST_UNEVEN_USE:
        return None
    one, other = (
        f"{_models(count, len(trials))} {side}" for count, trials, side in zip(counts, used, sides, strict=True)
    )
    return f"The two sides ran on different models: {one}; {other}. A difference may come from the model alone."


def _models(counts: Counter[str], trials: int) -> str:
    return first_few(
        [name if n == trials else f"{name} (in {n} of {trials} trials)" for name, n in sorted(counts.items())]
    )
