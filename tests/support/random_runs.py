"""Seeded runs of made-up agents, whole or with mishaps."""

from skilled.contract.report import Fingerprints
from skilled.plugin import Results
from skilled.testing.results import report
from support.rows import rows

RATES = (0, 0.1, 0.5, 0.9, 1, 1)


def two_sides(rng):
    """Each case's pass rate on two sides. A few cases, most or none differ, in one direction or in both."""
    first = rng.choices(rng.choice([RATES, (0, 0.1), (0.9, 1)]), k=rng.choice([1, 3, 6, 8, 12, 25]))
    share, others = rng.choice([0, 0.15, 0.6, 1]), rng.choice([RATES, [0], [1]])
    return first, [rng.choice(others) if rng.random() < share else rate for rate in first]


def trial(rng, case, rate, side="with_skill", **fields):
    return rows({f"c{case}": "P" if rng.random() < rate else "F"}, side, **fields)[0]


def iterations(rng, ours, theirs=(), triggers=0, number=None):
    """The rows of a whole run. Its last `triggers` cases are trigger tests."""

    def of_case(case):
        if case >= len(ours) - triggers:
            row = trial(rng, case, ours[case], should_trigger=True)
            return [row.model_copy(update={"skill_activation": "loaded" if row.status == "PASS" else "not_used"})]
        row = trial(rng, case, ours[case], skill_activation="loaded" if rng.random() < 0.9 else "not_used")
        return [row, *([trial(rng, case, theirs[case], "without_skill")] if theirs else [])]

    return [[row for case in range(len(ours)) for row in of_case(case)] for _ in range(number or rng.randint(1, 5))]


def as_run(whole, rng=None):
    """With `rng`, the run may be cut short and lose trials to outages."""
    planned = sum(map(len, whole))
    left, loss = (rng.choice([planned, rng.randint(1, planned)]), rng.choice([0, 0.1])) if rng else (planned, 0)
    lost, reports = {"status": "ERROR", "error_kind": "infrastructure"}, []
    for each in whole:
        ran = [row.model_copy(update=lost) if rng and rng.random() < loss else row for row in each[:left]]
        left -= len(ran)
        plan = {
            "planned_trials": len(each),
            "fingerprints": Fingerprints(skill={"SKILL.md": "1"}, cases={row.case_id: {} for row in each}),
            "trigger_tests": {row.case_id: True for row in each if row.should_trigger},
        }
        reports.append(report(ran, complete=len(ran) == len(each), **plan))
    return Results(reports)
