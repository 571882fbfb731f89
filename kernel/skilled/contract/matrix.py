"""The statistics of a run on several arms: a line for each, and which differences are more than luck.

docs/matrix.md explains the choices.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations, product
from statistics import NormalDist, fmean
from typing import Literal, NamedTuple

from skilled.contract.benchmark import MEASURES, case_means
from skilled.contract.coverage import always_crashed, never_loaded, never_ran
from skilled.contract.repeats import (
    SUPPOSITIONS,
    Counts,
    allowing_for,
    by_case,
    count_passes,
    distinct,
    mean_difference,
    paired_tests,
    rates_of,
    tables,
)
from skilled.contract.report import ArmRecord, Report, Role, Row
from skilled.contract.scoring import first_try_passed
from skilled.contract.statistics import ALPHA, FEWEST_MOVED_CASES, ROUNDING, CaseCounts, Estimate, Z, holm, significant
from skilled.contract.totals import arms_to_keep_apart
from skilled.contract.usage import Record

WIDEST_USEFUL_BOUND = 0.5
Direction = Literal["better", "worse", "unclear"]
SubstitutionAnswer = Literal["better", "worse", "at_most_worse", "too_few_cases", "incomplete"]


class ArmLine(Record):
    """One arm's figures, over the matrix's `cases`. Each case weighs the same, and None is unknown."""

    arm: str
    name: str
    role: Role
    pass_rate: Estimate | None
    missing: int
    """Its trials of tasks that are missing or never ran."""
    baseline: str | None
    """The arm that `lift` is measured against."""
    lift: float | None = None
    never_loaded: bool
    always_crashed: bool = False
    activation_rate: float | None
    """Of the trials that say whether the Skill loaded. None for a baseline."""
    time_seconds: float | None
    tokens: float | None
    """The agent's for a trial, cached ones included."""
    tokens_are_partial: bool
    """Some trials did not report all of theirs, so `tokens` is a lower bound."""
    cost_usd: float | None
    """The agent's cost for a trial, without judges and simulated users."""
    cost_per_pass_usd: float | None
    """Also None if nothing passed."""
    cost_is_partial: bool
    """Some trials did not report a cost, so both costs are lower bounds."""


class ArmDifference(Record):
    """The first arm's pass rate less the second's."""

    first: str
    second: str
    difference: Estimate
    """Its interval is for new tasks, and holds zero unless `on_new_tasks` is clear."""
    p: float
    """For `on_these_cases`. It allows for all the comparisons, and for any outcome of the missing trials."""
    on_these_cases: Direction
    on_new_tasks: Direction
    missing_could_change: bool


class Substitution(Record):
    """Is one agent with the Skill as good as another without it?"""

    candidate: str
    baseline: str
    is_cheaper: bool
    """The candidate's agent is known to be the cheaper one. If neither is, the question is asked both ways."""
    answer: SubstitutionAnswer
    at_most_worse: float
    """How far its pass rate on new tasks could be below the other's, allowing for every such question."""


class Matrix(Record):
    """What a run on several arms shows. Arms are referred to by their ids."""

    iterations: int
    cases: list[str]
    """The tasks that every measured arm has a graded trial of. Trigger tests are in no figure."""
    cases_left_out: list[str]
    lines: list[ArmLine]
    differences: list[ArmDifference]
    """One for each pair of measured arms. They are one family, with 5% for any false claim among them."""
    substitutions: list[Substitution]
    """The cheapest agent against the dearest comes first."""


def arm_names(arms: Sequence[ArmRecord]) -> dict[str, str]:
    """What each arm is called: by its agent where that tells it from the others, and otherwise by its id."""
    alike = Counter((arm.agent, arm.role) for arm in arms)
    unnamed = {"", *(arm.id for arm in arms)}  # A plan's variants of a Skill are labelled with their ids.
    words = {"candidate": " with the Skill" * any(arm.role != "candidate" for arm in arms)}
    words |= {"baseline": " without the Skill", "reference": " with the reference Skill"}
    return {
        arm.id: arm.agent + words[arm.role] if arm.agent not in unnamed and alike[arm.agent, arm.role] == 1 else arm.id
        for arm in arms
    }


def short_names(arms: Sequence[ArmRecord]) -> dict[str, str]:
    """The names of the arms with a Skill, for where no baseline stands beside them."""
    return arm_names([arm for arm in arms if arm.role != "baseline"])


def rows_by_arm(reports: Sequence[Report], arms: Sequence[ArmRecord]) -> dict[str, list[Row]]:
    """Each arm's rows, and one of status SKIP for each case that a stopped iteration did not reach on it."""
    rows = [*(row for report in reports for row in report.case_results), *never_ran(reports)]
    return {arm.id: [row for row in rows if row.arm == arm.id] for arm in arms}


def analyse_matrix(reports: Sequence[Report]) -> Matrix | None:
    """The statistics of a run's iterations, or None if it is no matrix."""
    if not (arms := arms_to_keep_apart(reports)):
        return None
    tasks = {
        arm: [row for row in distinct(rows) if row.should_trigger is None]
        for arm, rows in rows_by_arm(reports, arms).items()
    }
    counts = {arm: {case.case_id: case for case in count_passes(by_case(rows))} for arm, rows in tasks.items()}
    graded = {arm: {case.case_id for case in cases.values() if case.trials} for arm, cases in counts.items()}
    measured = [arm for arm in graded if graded[arm]]
    shared = set.intersection(*(graded[arm] for arm in measured)) if measured else set()
    names = arm_names(arms)
    lines = {arm.id: _line(arm, names[arm.id], _baseline_of(arm, arms), tasks[arm.id], shared) for arm in arms}
    for line in lines.values():
        if line.baseline and line.pass_rate and (without := lines[line.baseline].pass_rate):
            line.lift = line.pass_rate.value - without.value
    pairs = {(a, b): _paired(counts[a], counts[b], shared) for a, b in combinations(measured if shared else (), 2)}
    differences = _differences(pairs)
    cases = dict.fromkeys(case for each in counts.values() for case in each)
    return Matrix(
        iterations=len(reports),
        cases=[case for case in cases if case in shared],
        cases_left_out=[case for case in cases if case not in shared],
        lines=list(lines.values()),
        differences=differences,
        substitutions=list(_substitutions(arms, lines, differences, pairs)),
    )


def _same_agent(one: ArmRecord, other: ArmRecord) -> bool:
    """Labels do not tell, since a plan's variants of a Skill have one each."""
    return (one.engine, one.model, one.fingerprints.engine) == (other.engine, other.model, other.fingerprints.engine)


def _baseline_of(arm: ArmRecord, arms: Sequence[ArmRecord]) -> str | None:
    found = [other.id for other in arms if other.role == "baseline" != arm.role and _same_agent(arm, other)]
    return found[0] if len(found) == 1 else None


def _line(arm: ArmRecord, name: str, baseline: str | None, tasks: Sequence[Row], shared: set[str]) -> ArmLine:
    rows = [row for row in tasks if row.case_id in shared]
    graded = [row for row in rows if first_try_passed(row) is not None]
    known = [row.cost_usd is not None for row in graded]
    rates, on_all_cases = (rates_of(count_passes(by_case(some))) for some in (rows, tasks))
    rate = allowing_for(rates.rate, on_all_cases.rate) if rates and on_all_cases else None

    def mean(read: Callable[[Row], float | None]) -> float | None:
        return fmean(means.values()) if (means := case_means(read, rows)) else None

    cost = mean(lambda row: row.cost_usd or 0) if any(known) else None
    tokens = mean(lambda row: row.tokens_with_cached or 0) if any(row.usage_known for row in graded) else None
    return ArmLine(
        arm=arm.id,
        name=name,
        role=arm.role,
        pass_rate=rate,
        missing=on_all_cases.missing if on_all_cases else 0,
        baseline=baseline,
        never_loaded=never_loaded(tasks),
        always_crashed=always_crashed(tasks),
        activation_rate=None if arm.role == "baseline" else mean(MEASURES["activation_rate"]),
        time_seconds=mean(MEASURES["time_seconds"]),
        tokens=tokens,
        tokens_are_partial=bool(tokens) and any(row.usage_status == "partial" or not row.usage_known for row in graded),
        cost_usd=cost,
        cost_per_pass_usd=cost / rate.value if cost is not None and rate and rate.value else None,
        cost_is_partial=any(known) and not all(known),
    )


class _Paired(NamedTuple):
    """Two arms' counts case by case: as measured, and as they could be with the missing trials and other cases."""

    measured: tuple[CaseCounts, ...]
    supposed: set[tuple[CaseCounts, ...]]

    def difference(self, z: float = Z) -> Estimate:
        found = allowing_for(*(mean_difference(counts, z) for counts in (self.measured, *self.supposed)))
        assert found, "arms are paired only on cases that both measured"
        return found

    def chances(self) -> tuple[float, float, float]:
        """The highest p on these cases and on new tasks, and the lowest on these cases."""
        tests, way = [paired_tests(counts) for counts in (self.measured, *self.supposed)], self.difference().value
        on_these, on_new = (max(p if lead * way > 0 else 1 for p, lead in kind) for kind in zip(*tests, strict=True))
        return on_these, max(on_these, on_new), min(p if lead else 1 for (p, lead), _ in tests)


def _paired(first: Mapping[str, Counts], second: Mapping[str, Counts], shared: set[str]) -> _Paired:
    pairs = [(case, second[case.case_id]) for case in first.values() if case.case_id in second]
    measured = tuple(tables(pair for pair in pairs if pair[0].case_id in shared))
    return _Paired(measured, {tuple(tables(pairs, way)) for way in SUPPOSITIONS} - {measured})


def _differences(pairs: Mapping[tuple[str, str], _Paired]) -> list[ArmDifference]:
    """A claim about new tasks needs the one about these cases, so the two kinds share one 5%."""
    adjusted = map(holm, zip(*(pair.chances() for pair in pairs.values()), strict=True))
    found = []
    for ((first, second), pair), p_these, p_new, p_lowest in zip(pairs.items(), *adjusted, strict=True):
        difference = pair.difference()
        way: Direction = "better" if difference.value > 0 else "worse"
        found.append(
            ArmDifference(
                first=first,
                second=second,
                difference=difference if significant(p_new) else difference.covering(0),
                p=p_these,
                on_these_cases=way if significant(p_these) else "unclear",
                on_new_tasks=way if significant(p_new) else "unclear",
                missing_could_change=significant(p_lowest) and not significant(p_these),
            )
        )
    return found


def _substitutions(
    arms: Sequence[ArmRecord],
    lines: Mapping[str, ArmLine],
    differences: Sequence[ArmDifference],
    pairs: Mapping[tuple[str, str], _Paired],
) -> Iterator[Substitution]:
    found = {frozenset((each.first, each.second)): each for each in differences}
    crossed = [
        (lines[one.id], lines[other.id])
        for one, other in product(arms, arms)
        if (one.role, other.role) == ("candidate", "baseline") and not _same_agent(one, other)
        if frozenset((one.id, other.id)) in found
    ]
    # Which are asked depends on what the run cost, so the one-sided bounds allow for all that might have been.
    z = NormalDist().inv_cdf(1 - ALPHA / max(len(crossed), 2))
    # An agent's price is what it costs without the Skill, which is alike for all.
    asked = [(ours, lines[ours.baseline or ours.arm], theirs) for ours, theirs in crossed]
    asked.sort(key=lambda each: (not _is_cheaper(*each[1:]), each[1].cost_usd or 0, -(each[2].cost_usd or 0)))
    for ours, price, theirs in asked:
        if _is_cheaper(theirs, price):
            continue
        compared = found[frozenset((ours.arm, theirs.arm))]
        pair, sign = pairs[compared.first, compared.second], 1 if compared.first == ours.arm else -1
        bound = _shortfall(pair.difference(z), sign)
        answer: SubstitutionAnswer
        if compared.on_these_cases != "unclear":
            answer = "better" if compared.difference.value * sign > 0 else "worse"
        elif _is_useful(bound, pair.measured):
            answer = "at_most_worse"
        else:
            hopeful = any(_is_useful(_shortfall(mean_difference(each, z), sign), each) for each in pair.supposed)
            answer = "incomplete" if hopeful or compared.missing_could_change else "too_few_cases"
        yield Substitution(
            candidate=ours.arm,
            baseline=theirs.arm,
            is_cheaper=_is_cheaper(price, theirs),
            answer=answer,
            at_most_worse=bound,
        )


def _shortfall(difference: Estimate | None, sign: int) -> float:
    """How far the first arm, or with a `sign` of -1 the second, could be behind."""
    return max(0.0, -sign * difference.low, -sign * difference.high) if difference else 1


def _is_useful(bound: float, cases: Sequence[CaseCounts]) -> bool:
    return len(cases) >= FEWEST_MOVED_CASES and bound <= WIDEST_USEFUL_BOUND


def _is_cheaper(one: ArmLine, other: ArmLine) -> bool:
    return one.cost_usd is not None and not one.cost_is_partial and one.cost_usd * ROUNDING < (other.cost_usd or 0)
