"""Figures that stand together are of the same cases and add up, over seeded runs of every kind.

What they should be is worked out here from the rows, with none of the product's statistics.
"""

import random
import re
from fractions import Fraction

import pytest

from skilled.contract.compare import compare_runs
from skilled.contract.evidence import Attempt
from skilled.contract.report import ArmRecord
from skilled.contract.totals import with_rows
from skilled.plugin import Results
from skilled_plugins.headlines import run_headline
from skilled_plugins.view_model import comparison_view, failures, run_view
from support.random_runs import as_run, iterations, two_sides

STATISTICS = re.compile(r"\bp [=<]|interval|confiden|pass[@^]|[Rr]ecall|significan|\d+%? to [-+]?\d+")


def messy(rng, whole):
    """Trials get prices, and some crash or pass only on a retry."""
    for row in (row for each in whole for row in each):
        row.cost_usd, row.duration_ms = rng.randint(10, 90) / 100, 100
        if row.should_trigger is None and rng.random() < 0.05:
            row.attempts = [Attempt(error_kind="agent", error="timed out")]
        if row.should_trigger is None and row.status == "FAIL" and rng.random() < 0.2:
            row.status, row.error_kind = "ERROR", "agent"
    return whole


def generated(rng, rates, baseline, triggers, number=None):
    return as_run(messy(rng, iterations(rng, rates, baseline, triggers, number)), rng.choice([None, rng]))


def first_tries(rows):
    """Each case's pass rate."""
    cases = {}
    for row in rows:
        if row.attempts or not row.is_missing:
            cases.setdefault(row.case_id, []).append(row.status == "PASS" and not row.attempts)
    return {case: Fraction(sum(each), len(each)) for case, each in cases.items()}


def shared_rates(*sides):
    rates = [first_tries(side) for side in sides]
    shared = set.intersection(*map(set, rates))
    return len(shared), [float(100 * sum(side[case] for case in shared) / len(shared)) for side in rates if shared]


def of_kind(results, trigger=False, baseline=False):
    return [row for row in results.rows if bool(row.should_trigger) is trigger and row.is_baseline is baseline]


def number(cell):
    found = re.match(r"([-+]?)\$?([\d.]+)", cell)
    return float(found[1] + found[2]) if found else 0


def assert_rates(cells, wanted, sign=1):
    first, second, difference = map(number, cells)
    assert [first, second] == pytest.approx(wanted, abs=0.51)
    assert sign * (first - second) == difference


def assert_plain(view):
    """Statistics come only on request."""
    cases = (text for case in view.cases for text in (case.note, case.brief))
    tables = (cell for line in (*view.measures, *view.arms) for cell in line)
    sections = (line for each in (view.leading_sections, view.sections) for lines in each.values() for line in lines)
    for text in (view.headline, view.summary, view.caption, *view.alerts, *view.findings, *cases, *tables, *sections):
        assert not STATISTICS.search(text), text
    assert not re.search(r"\. [A-Z]", view.headline.partition(" Not measured: ")[0]), view.headline


def test_a_run():
    lifts = 0
    for rng in map(random.Random, range(250)):
        ours, theirs = two_sides(rng)
        results = generated(rng, ours, rng.choice([(), theirs]), rng.choice([0, len(ours) // 3]))
        view = run_view(results)
        assert_plain(view)
        assert (view.tone, view.headline) == ((headline := run_headline(results)).tone, headline.text)
        assert view.tone != "good" or all(row.status == "PASS" for row in results.rows if not row.is_baseline)

        opening, failed = f"{view.headline} {view.summary}", set()
        for trigger, noun in ((False, "(?:case|task)"), (True, "trigger test")):
            graded = [row for row in of_kind(results, trigger) if not row.is_missing]
            ids = {row.case_id for row in graded if row.status != "PASS"}
            said = re.findall(rf"(\d+) of (\d+) (?:graded )?{noun}", opening)
            assert said == [(str(len(ids)), str(len({row.case_id for row in graded})))] * bool(ids), opening
            failed |= ids
        assert {case.id for case in view.cases if "failed" in view.filters_of(case)} == failed
        assert {case.id for case in failures(results)} == failed

        if said := re.match(r"Pass rate(?: of tasks)? (\d+)%: (\d+) of (\d+)", view.summary):
            graded = [row.status == "PASS" for row in of_kind(results) if not row.is_missing]
            assert [*map(int, said.groups())] == pytest.approx(
                [100 * sum(graded) / len(graded), sum(graded), len(graded)], abs=0.51
            )
        if view.measures:
            lifts += 1
            cases, wanted = shared_rates(of_kind(results), of_kind(results, baseline=True))
            table = {label: cells for label, *cells in view.measures}
            assert_rates(table["Pass rate"], wanted)
            assert f"of the {cases} task" in view.caption
            assert re.findall(r"\d+%", view.headline) in ([], table["Pass rate"][:2])
            bars = {bar.label: bar.value for bar in view.bars}
            assert [bars["With the Skill"], bars["Without"], bars.get("Lift", table["Pass rate"][2])] == table[
                "Pass rate"
            ]
            one, other, difference = map(number, table["Cost per trial"])
            assert one - other == pytest.approx(difference, abs=0.0151)
    assert lifts > 80


def test_a_comparison():
    tables = 0
    for rng in map(random.Random, range(200)):
        old, new = two_sides(rng)
        triggers, repeats = rng.choice([0, len(old) // 3]), rng.choice([1, None])
        before, after = (generated(rng, rates, rng.choice([(), old]), triggers, repeats) for rates in (old, new))
        comparison = compare_runs(before.reports, after.reports)
        view = comparison_view(comparison, before, after)
        assert_plain(view)
        assert sum(map(int, re.findall(r"\d+", view.summary))) == len(view.cases)

        table = {label: cells for label, *cells in view.measures}
        for trigger, label in ((False, "Pass rate"), (True, "Trigger tests passed")):
            cases, wanted = shared_rates(of_kind(before, trigger), of_kind(after, trigger))
            assert (label in table) == bool(cases)
            if cases:
                tables += 1
                assert_rates(table[label], wanted, sign=-1)
                assert (f"Trigger tests ({cases})" if trigger else f"of the {cases} task") in view.caption
        assert [bar.value for bar in view.bars] in ([], table.get("Pass rate", [])[2:])

        if comparison.repeats:
            counts = re.findall(r"of (\d+) before and \d+ of (\d+) now", " ".join(case.note for case in view.cases))
            then, now = (sum(int(each[side]) for each in counts) for side in (0, 1))
            assert "not run" in view.summary or view.facts["Trials compared"] == f"{then} before, {now} now"
        elif view.headline.startswith("Regressed"):
            said = sum(map(int, re.findall(r"(\d+) of", view.headline)))
            assert said == sum(case.label == "did worse" for case in view.cases)
        assert comparison.repeats or not {"regressed", "improved"} & {case.label for case in view.cases}
    assert tables > 200


def matrix(rng):
    """Two agents with their baselines, some of whose trials are lost or never ran."""
    ours, theirs = two_sides(rng)
    triggers, repeats, arms, runs = rng.choice([0, len(ours) // 3]), rng.randint(1, 3), [], []
    for agent, rates in (("a", ours), ("b", theirs)):
        whole = messy(rng, iterations(rng, rates, theirs, triggers, repeats))
        for role in ("candidate", "baseline"):
            planned = sum(row.is_baseline is (role == "baseline") for row in whole[0])
            arms.append(
                ArmRecord(id=f"{agent}-{role}", role=role, engine="e", model=agent, agent=agent, planned_trials=planned)
            )
        for row in (row for each in whole for row in each):
            row.arm = f"{agent}-{'baseline' if row.is_baseline else 'candidate'}"
        runs.append(as_run(whole, rng.choice([None, rng])).reports)
    planned = sum(arm.planned_trials for arm in arms)
    return Results(
        [
            with_rows(one.model_copy(update={"arms": arms}), [*one.case_results, *other.case_results], planned, None)
            for one, other in zip(*runs, strict=True)
        ]
    )


def test_a_matrix():
    for rng in map(random.Random, range(40)):
        results = matrix(rng)
        view, lines = run_view(results), results.matrix.lines
        assert_plain(view)
        assert not any(line.missing for line in lines) or "too few cases" not in str([view.headline, view.findings])
        tasks = [[row for row in results.rows if row.arm == line.arm and not row.should_trigger] for line in lines]
        measured = [place for place, rows in enumerate(tasks) if first_tries(rows)]
        cases, wanted = shared_rates(*(tasks[place] for place in measured)) if measured else (0, [])
        if not cases:
            continue
        assert f"the same {cases} task" in view.caption
        table = view.arms[1:]
        assert [number(table[place][1]) for place in measured] == pytest.approx(wanted, abs=0.51)
        for ours, theirs in (table[:2], table[2:]):
            if "point" in ours[2]:
                assert number(ours[1]) - number(theirs[1]) == number(ours[2])
        assert set(re.findall(r"\d+%", view.headline)) <= {line[1] for line in table}
        assert {case.id for case in failures(results)} == {case.id for case in view.cases if case.has_failure}
