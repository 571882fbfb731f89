"""What the rows of a run's iterations show, and how surely."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from statistics import fmean
from typing import Literal, Self

from skilled.contract.coverage import activated, always_crashed, never_loaded
from skilled.contract.report import Row
from skilled.contract.scoring import by_judge, first_try_passed
from skilled.contract.statistics import (
    FEWEST_MOVED_CASES,
    CaseCounts,
    Estimate,
    Z,
    all_of_k,
    any_of_k,
    mean_of_cases,
    sign_flip_p,
    significant,
    stratified_p,
    wilson,
)
from skilled.contract.usage import Record

USUAL_KS = (1, 3, 5, 10)

RowsByCase = Mapping[str, Sequence[Row]]
MissingAs = Literal["passed", "failed", "alike"]
FILLINGS: tuple[MissingAs, ...] = ("passed", "failed", "alike")
"""Had the missing trials all passed, all failed, or gone like the others of their case and side."""
MissingAsBySide = tuple[MissingAs | None, MissingAs | None]
"""One for each side."""
EXTREMES: tuple[MissingAsBySide, ...] = (("passed", "failed"), ("failed", "passed"))
SUPPOSITIONS: tuple[MissingAsBySide, ...] = (*((way, way) for way in FILLINGS), *EXTREMES)
"""The outcomes of the missing trials that a conclusion must survive."""
Effect = Literal["helps", "hurts", "unclear"]


class Counts(Record):
    """One case on one side. `trials` leaves out the missing ones."""

    case_id: str
    passes: int
    trials: int
    missing: int
    rate: Estimate | None

    @classmethod
    def of(cls, case_id: str, outcomes: Sequence[bool | None]) -> Self:
        passes, missing = outcomes.count(True), outcomes.count(None)
        trials = len(outcomes) - missing
        return cls(case_id=case_id, passes=passes, trials=trials, missing=missing, rate=wilson(passes, trials))

    def filled(self, filling: MissingAs | None) -> tuple[int, int]:
        """Passes and trials, had the missing trials ended so. None leaves them out."""
        if filling is None or (filling == "alike" and not self.trials):
            return self.passes, self.trials
        rate = self.passes / self.trials if filling == "alike" else filling == "passed"
        return self.passes + round(self.missing * rate), self.trials + self.missing


class Tries(Record):
    """The chance that any, and that all, of `k` trials of a case pass, averaged over cases."""

    k: int
    any_passes: float
    """pass@k"""
    all_pass: float
    """pass^k"""


class Rates(Record):
    """One side's pass rates. `rate` is the mean of the cases' rates, None if nothing was measured.

    The case is the unit of its interval, which holds whether the missing trials would have passed or failed.
    """

    rate: Estimate | None
    passes: int
    trials: int
    missing: int
    cases: list[Counts]
    tries: list[Tries]
    """By rising k, up to the fewest trials that a measured case has."""
    flaky: list[str]


class BlindCheck(Record):
    """A check that always ended the same way, with the Skill and without."""

    case_id: str
    text: str
    passed: bool


class Lift(Record):
    """With the Skill less without it, over the cases measured on both sides. Both p are two-sided."""

    difference: Estimate | None
    cases: int
    moved: int
    p_these_cases: float
    p_new_tasks: float
    on_these_cases: Effect
    on_new_tasks: Effect
    """It is unclear exactly when the interval of `difference`, which is for new tasks too, holds zero."""
    too_small: bool
    """Too few cases moved for any result to say something about new tasks."""
    missing_could_change: bool
    """Some outcome of the missing trials would change one of the two conclusions."""
    never_loaded: bool
    """If so, the conclusions are not about the Skill's instructions."""
    baseline_crashed: bool = False
    """The agent crashed in every trial without the Skill, so there is nothing to compare with."""
    activation: Estimate | None
    blind_checks: list[BlindCheck]

    @property
    def is_of_the_skill(self) -> bool:
        """Whether the difference can be put down to the Skill's instructions at all."""
        return not (self.never_loaded or self.baseline_crashed)


class Triggers(Record):
    """The rates of the trigger tests. A "pass" is a firing: `recall` should be high and `false_fires` low."""

    recall: Rates | None
    false_fires: Rates | None


class Analysis(Record):
    """The statistics of one agent's run. A part is None if the run had no trials for it."""

    with_skill: Rates | None
    without_skill: Rates | None
    lift: Lift | None
    triggers: Triggers | None


def analyse(rows: Iterable[Row]) -> Analysis:
    """The statistics of one agent's rows. Give it those of `never_ran` too, so that the intervals allow for them."""
    samples = distinct(rows)
    tasks = [row for row in samples if row.should_trigger is None]
    ours, theirs = (by_case(row for row in tasks if row.is_baseline is side) for side in (False, True))
    with_skill, without_skill = rates_of(count_passes(ours)), rates_of(count_passes(theirs))
    return Analysis(
        with_skill=with_skill,
        without_skill=without_skill,
        lift=_lift(with_skill, without_skill, ours, theirs) if with_skill and without_skill else None,
        triggers=_triggers([row for row in samples if not row.is_baseline]),
    )


def distinct(rows: Iterable[Row]) -> list[Row]:
    """One row for each run of the agent: the last, if it was reused or regraded."""
    return list({(row.case_id, row.is_baseline, row.sample_id or n): row for n, row in enumerate(rows)}.values())


def by_case(rows: Iterable[Row]) -> dict[str, list[Row]]:
    cases = defaultdict(list)
    for row in rows:
        cases[row.case_id].append(row)
    return dict(cases)


def count_passes(cases: RowsByCase) -> list[Counts]:
    return [Counts.of(case, [first_try_passed(row) for row in rows]) for case, rows in cases.items()]


def tables(pairs: Iterable[tuple[Counts, Counts]], fillings: MissingAsBySide = (None, None)) -> list[CaseCounts]:
    return [CaseCounts(*first.filled(fillings[0]), *second.filled(fillings[1])) for first, second in pairs]


def rate_difference(pairs: Sequence[tuple[Counts, Counts]]) -> Estimate | None:
    """The first side's pass rate less the second's. The interval holds however the missing trials had gone."""
    ways = EXTREMES if any(first.missing or second.missing for first, second in pairs) else ()
    return allowing_for(*(mean_difference(tables(pairs, way)) for way in ((None, None), *ways)))


def mean_difference(counts: Iterable[CaseCounts], z: float = Z) -> Estimate | None:
    """The first side's pass rate less the second's, over the cases that both measured."""
    return mean_of_cases([(a * m - b * n) / (n * m) for a, n, b, m in counts if n and m], floor=-1, z=z)


def _mean_rate(cases: Iterable[Counts], filling: MissingAs | None) -> Estimate | None:
    return mean_of_cases([passes / trials for passes, trials in (case.filled(filling) for case in cases) if trials])


def allowing_for(measured: Estimate | None, *supposed: Estimate | None) -> Estimate | None:
    """What was measured, with an interval that holds the supposed ones too."""
    ends = [end for each in supposed if each for end in (each.low, each.high)]
    return measured.covering(*ends) if measured and ends else measured


def rates_of(cases: list[Counts]) -> Rates | None:
    """One side's rates, from the counts of its cases."""
    if not cases:
        return None
    measured = [case for case in cases if case.trials]
    fewest = min((case.trials for case in measured), default=0)
    return Rates(
        rate=allowing_for(_mean_rate(cases, None), _mean_rate(cases, "passed"), _mean_rate(cases, "failed")),
        passes=sum(case.passes for case in cases),
        trials=sum(case.trials for case in cases),
        missing=sum(case.missing for case in cases),
        cases=cases,
        tries=[_tries(measured, k) for k in sorted({*USUAL_KS, fewest}) if 0 < k <= fewest],
        flaky=[case.case_id for case in cases if 0 < case.passes < case.trials],
    )


def _tries(cases: Sequence[Counts], k: int) -> Tries:
    return Tries(
        k=k,
        any_passes=fmean(any_of_k(case.passes, case.trials, k) for case in cases),
        all_pass=fmean(all_of_k(case.passes, case.trials, k) for case in cases),
    )


def _triggers(rows: Sequence[Row]) -> Triggers | None:
    probes = (by_case(row for row in rows if row.should_trigger is wanted) for wanted in (True, False))
    recall, false_fires = (
        rates_of([Counts.of(case, [_fired(row) for row in rows]) for case, rows in cases.items()]) for cases in probes
    )
    return Triggers(recall=recall, false_fires=false_fires) if recall or false_fires else None


def _fired(row: Row) -> bool | None:
    return None if row.is_missing or activated(row) is None else row.skill_activation != "not_used"


def _lift(with_skill: Rates, without_skill: Rates, ours: RowsByCase, theirs: RowsByCase) -> Lift:
    baseline = {case.case_id: case for case in without_skill.cases}
    pairs = [(case, baseline[case.case_id]) for case in with_skill.cases if case.case_id in baseline]
    differences = _differences(tables(pairs))
    (p_these, on_these), (p_new, on_new) = _conclusions(tables(pairs))
    ways = SUPPOSITIONS if with_skill.missing or without_skill.missing else ()
    fragile = any([word for _, word in _conclusions(tables(pairs, way))] != [on_these, on_new] for way in ways)
    difference = rate_difference(pairs)
    if difference and (fragile or on_new == "unclear"):
        difference = difference.covering(0)
    return Lift(
        difference=difference,
        cases=len(differences),
        moved=(moved := sum(map(bool, differences))),
        p_these_cases=p_these,
        p_new_tasks=p_new,
        on_these_cases=on_these,
        on_new_tasks=on_new if difference and difference.sign else "unclear",
        too_small=moved < FEWEST_MOVED_CASES,
        missing_could_change=fragile,
        never_loaded=never_loaded(row for rows in ours.values() for row in rows),
        baseline_crashed=always_crashed(row for rows in theirs.values() for row in rows),
        activation=_activation(ours),
        blind_checks=list(_blind_checks(ours, theirs)),
    )


def _differences(counts: Iterable[CaseCounts]) -> list[Fraction]:
    return [Fraction(a * m - b * n, n * m) for a, n, b, m in counts if n and m]


def paired_tests(counts: Sequence[CaseCounts]) -> list[tuple[float, float]]:
    """Whether two sides differ on these cases, and on new tasks: for each a p, and the first side's lead.

    Only the sign of a lead matters, and 0 allows no claim. One on new tasks needs the interval as well as the test.
    """
    surplus = sum((a * m - b * n) / (n + m) for a, n, b, m in counts if n and m)
    interval = mean_difference(counts)
    # With uneven numbers of trials, the passes and the mean of the cases can point different ways.
    lead = surplus if interval and interval.value * surplus > 0 else 0
    return [(stratified_p(counts), lead), (sign_flip_p(_differences(counts)), interval.sign if interval else 0)]


def _conclusions(counts: Sequence[CaseCounts]) -> list[tuple[float, Effect]]:
    tests = paired_tests(counts)
    return [(p, "unclear" if not (significant(p) and lead) else "helps" if lead > 0 else "hurts") for p, lead in tests]


def _activation(cases: RowsByCase) -> Estimate | None:
    seen = {case: [None if row.is_missing else activated(row) for row in rows] for case, rows in cases.items()}
    rates = rates_of([Counts.of(case, outcomes) for case, outcomes in seen.items()])
    return rates.rate if rates else None


def _blind_checks(ours: RowsByCase, theirs: RowsByCase) -> Iterator[BlindCheck]:
    for case, rows in ours.items():
        baseline = _check_outcomes(theirs.get(case, ()))
        for check, (text, outcomes) in _check_outcomes(rows).items():
            if len(outcomes) == 1 and check in baseline and baseline[check][1] == outcomes:
                yield BlindCheck(case_id=case, text=text, passed=True in outcomes)


def _check_outcomes(rows: Iterable[Row]) -> dict[str, tuple[str, set[bool]]]:
    """The checks that every measured trial reached. Any other may yet tell the sides apart."""
    trials = [_checks_made(row) for row in rows if not row.is_missing]
    return {
        check: (text, {trial[check][1] for trial in trials})
        for check, (text, _) in (trials[0].items() if trials else ())
        if all(check in trial for trial in trials)
    }


def _checks_made(row: Row) -> dict[str, tuple[str, bool]]:
    assertions = [(judge, item) for judge, grading in by_judge(row) for item in grading.assertion_results]
    # Gates are meant to hold on both sides, unless they are all that the case checks.
    if not (assertions or row.has_judge) and row.gates and row.gates.configured_rules:
        rules = row.gates.configured_rules
        return {" ".join(rules): (" and ".join(map(row.gates.expectation, rules)), row.gates.passed)}
    made = ((judge, item) for judge, item in assertions if not item.skipped)
    return {f"{judge}/{item.id or item.text}": (item.expected or item.text, item.passed) for judge, item in made}
